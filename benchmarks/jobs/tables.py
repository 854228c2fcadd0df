"""Reading: a file to a table with its roles and statistics, beside pandas' read and describe."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import fitline
from benchmarks.job import Contest, Job, linear_data, reference_file, scratch


def numbers(rows: int, columns: int, suffix: str = "csv") -> Path:
    path, frame = scratch() / f"numbers.{suffix}", pl.DataFrame(linear_data(rows, columns)[0])
    if suffix == "csv":
        frame.write_csv(path, float_precision=5)
    else:
        frame.write_parquet(path)
    return path


def describing(path: Path) -> Contest:
    def ours() -> list[object]:
        columns = fitline.describe(path).columns.values()
        return [column.mean for column in columns if column.sd is not None]

    def pandas() -> np.ndarray:
        import pandas as pd

        read: Callable[..., pd.DataFrame] = getattr(pd, f"read_{path.suffix[1:]}")
        means = read(path).describe(percentiles=[], include="all").loc["mean"]
        return np.array(means.dropna(), float)

    return Contest(ours, {"pandas": pandas})


JOBS = [
    Job("describe Ames", lambda: describing(reference_file("wild/AmesHousing.csv"))),
    Job("describe CSV 1M x 20", lambda: describing(numbers(1_000_000, 20))),
    Job("describe CSV 500 x 5k", lambda: describing(numbers(500, 5000)), wide=True),
    Job(
        "describe Parquet 1M x 20",
        lambda: describing(numbers(1_000_000, 20, "parquet")),
        wide=True,
    ),
]
