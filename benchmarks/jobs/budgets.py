"""Whole commands that have no peer, against the time that a user should have to wait."""

import os
import sys
import tempfile
from functools import partial
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.job import (
    Contest,
    Job,
    fitline_command,
    linear_data,
    process,
    reference_file,
    scratch,
)

_BASIC = [f"--model={name}" for name in ("mean", "ols", "ridge", "lasso", "knn")]
_LINEAR = _BASIC[:-1]
_ADVERTISING = "textbook/Advertising.csv", "sales"
_AMES = "wild/AmesHousing.csv", "SalePrice"
_ROWS_AT_ONCE = 1_000_000


def command(*arguments):
    return Contest(partial(fitline_command, *arguments), {})


def first_run():
    def compiling():
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            return fitline_command("demo")

    imports = partial(process, sys.executable, "-c", "import pandas, sklearn.linear_model")
    return Contest(compiling, {"importing pandas and scikit-learn": imports}, lambda *_: None)


def public(file, target, *options):
    return command("fit", reference_file(file), "--target", target, *options)


def report(file, target):
    return public(file, target, "--report", scratch() / "report.html")


def generated_file(rows, columns):
    """A CSV file whose target has a line, a curve and a product."""
    path = scratch() / "generated.csv"
    with path.open("wb") as file:
        for start in range(0, rows, _ROWS_AT_ONCE):
            x, _ = linear_data(min(rows - start, _ROWS_AT_ONCE), columns + 1, seed=start)
            x[:, -1] += x[:, :-1].sum(axis=1) + np.abs(x[:, 0]) + x[:, 1] * x[:, 2]
            table = pl.DataFrame(x, [*(f"x{column}" for column in range(columns)), "y"])
            table.write_csv(file, float_precision=5, include_header=not start)
    return path


def generated(rows, columns, *options):
    return command("fit", generated_file(rows, columns), "--target", "y", *options)


def categories_file(rows, columns, levels):
    """A CSV file in which every level of every column has its own effect."""
    random, path = np.random.default_rng(0), scratch() / f"categories_{levels}.csv"
    codes = random.integers(levels, size=(columns, rows))
    y = random.normal(size=rows) + sum(random.normal(size=levels)[own] for own in codes)
    labels = {f"c{j}": [f"kind {code}" for code in own] for j, own in enumerate(codes)}
    pl.DataFrame({**labels, "y": y}).write_csv(path, float_precision=5)
    return path


def categories(*shape):
    return command("fit", categories_file(*shape), "--target", "y")


JOBS = [
    Job("--help", partial(command, "--help"), budget=0.3),
    Job("demo, first run", first_run, target=1 / 4),
    Job("default fit, Advertising", partial(public, *_ADVERTISING), budget=2),
    Job("default fit, Ames", partial(public, *_AMES), budget=10),
    Job("five basic models, Ames", partial(public, *_AMES, *_BASIC), budget=5),
    Job("default fit, 20k x 10", partial(generated, 20_000, 10), budget=15),
    Job("default fit, 4k x 6 of 8 levels", partial(categories, 4000, 6, 8), budget=5),
    Job("default fit, 4k x 6 of 200 levels", partial(categories, 4000, 6, 200), budget=15),
    Job("report, Advertising", partial(report, *_ADVERTISING), budget=5),
    Job("report, Ames", partial(report, *_AMES), budget=15),
    Job("default fit, 10M x 10", partial(generated, 10_000_000, 10), budget=180, wide=True),
    Job("linear fit, 3M x 20", partial(generated, 3_000_000, 20, *_LINEAR), budget=6, wide=True),
    Job("linear fit, 30M x 20", partial(generated, 30_000_000, 20, *_LINEAR), budget=60, wide=True),
]
