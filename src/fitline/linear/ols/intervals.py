"""Confidence and prediction intervals of least squares, for new rows."""

from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.execution.threads import parallel_map
from fitline.linear.ols.inference import Inference, t_quantile
from fitline.linear.ols.records import IntervalTable
from fitline.linear.summary.columns import dense_rows


@np.errstate(divide="ignore", invalid="ignore")
def classical_intervals(
    inference: Inference, x: Any, level: float = 0.95, weights: Floats | None = None
) -> IntervalTable:
    """The rows have the average training weight, unless they have `weights`.

    A row that breaks a dependency among the training columns has no interval.
    """
    quantile, variance = t_quantile(level, inference.df_residual), inference.variance
    fitted, unit = np.empty(x.shape[0]), np.empty(x.shape[0])

    def fill(rows: slice) -> None:
        fitted[rows], whitened = inference.whiten(x, rows)
        np.einsum("kn,kn->n", whitened, whitened, out=unit[rows])
        if len(inference.redundant):
            unit[rows][inference.not_estimable(1, dense_rows(x, rows, inference.columns))] = np.nan

    parallel_map(fill, inference.blocks(len(fitted)))
    error = np.sqrt(variance * unit)
    own = inference.count / inference.weight if weights is None else 1 / weights
    narrow, wide = quantile * error, np.sqrt(quantile**2 * variance * (unit + own))
    return IntervalTable(
        fitted, error, fitted - narrow, fitted + narrow, fitted - wide, fitted + wide
    )
