"""Held-out RMSE of the default pick on seven public tables: `python -m benchmarks.accuracy`.

The whole of `fitline.fit` runs inside each of five folds, so the pick never sees the rows that it
is scored on. The peers' figures were recorded on the same folds: the best of plain OLS, ridge,
lasso and kNN; R's earth at degree 2; and scikit-learn's histogram boosting at its defaults.
"""

import argparse
import statistics
import time
import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from rich.console import Console
from rich.table import Table

import fitline
from benchmarks.job import reference_file

FOLDS = 5
TARGET_RATIO = 1.05


@dataclass(frozen=True)
class Case:
    file: str
    target: str | None
    """`None` for the last column."""
    peers: tuple[float, float, float]
    without: tuple[str, ...] = ()

    def read(self) -> pl.DataFrame:
        path = reference_file(self.file)
        if path.suffix != ".csv":
            return pl.read_excel(path).drop(self.without)
        options: dict[str, Any] = {"infer_schema_length": None, "null_values": ["?", "NA", ""]}
        separator = ";" if "wine" in self.file else ","
        return pl.read_csv(path, separator=separator, **options).drop(self.without)


CASES = {
    "advertising": Case("textbook/Advertising.csv", "sales", (1.364, 0.422, 1.082), ("",)),
    "insurance": Case("wild/insurance.csv", "charges", (6088, 4679, 4888)),
    "auto": Case("textbook/Auto.csv", "mpg", (3.082, 2.856, 2.716), ("name",)),
    "concrete": Case("wild/Concrete_Data.xls", None, (8.661, 5.784, 4.644)),
    "energy": Case("wild/ENB2012_data.xlsx", "Y1", (2.189, 0.480, 0.583), ("Y2",)),
    "wine": Case("wild/winequality-red.csv", "quality", (0.653, 0.651, 0.602)),
    "ames": Case("wild/AmesHousing.csv", "SalePrice", (28800, 38620, 24480), ("Order", "PID")),
}


def held_out_error(table: pl.DataFrame, target: str) -> tuple[float, Counter[str], float]:
    """The RMSE over all rows, how often each model was picked, and the median time of a fit."""
    folds = np.random.RandomState(7).permutation(table.height) % FOLDS
    errors, picks, seconds = table[target].to_numpy().astype(float), Counter[str](), []
    for fold in range(FOLDS):
        start = time.perf_counter()
        result = fitline.fit(table.filter(folds != fold), target)
        seconds.append(time.perf_counter() - start)
        picks[result.comparison.best] += 1
        errors[folds == fold] -= result.best.predict(table.filter(folds == fold).drop(target))
    return float(np.sqrt(np.mean(errors**2))), picks, statistics.median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of: {', '.join(CASES)}")
    names = parser.parse_args().tables or list(CASES)
    if unknown := set(names) - set(CASES):
        parser.error(f"no such table: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore", fitline.FitlineWarning)
    headings = "Table", "fitline", "Plain", "earth", "Boosting", "Ratio", "Fit (s)", "Picked"
    shown, ratios = Table(*headings, box=None), []
    for name in names:
        case = CASES[name]
        table = case.read()
        error, picks, seconds = held_out_error(table, case.target or table.columns[-1])
        ratios.append(error / min(case.peers))
        errors = [
            f"{value:.4g}" if value < 1000 else f"{value:,.0f}" for value in (error, *case.peers)
        ]
        picked = ", ".join(f"{model} {count}" for model, count in picks.most_common())
        shown.add_row(name, *errors, f"{ratios[-1]:.3f}", f"{seconds:.1f}", picked)
    ratio = statistics.geometric_mean(ratios)
    Console(width=110).print(shown)
    print(f"Geometric mean of the ratio to the best peer: {ratio:.3f} (target {TARGET_RATIO})")
    return int(ratio > TARGET_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
