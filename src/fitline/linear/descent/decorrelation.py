"""Uncorrelated axes for online descent, which hardly moves between nearly equal columns."""

import math
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.linear.descent.history import centres_and_scales
from fitline.linear.fits import LinearFit
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import summarize

_MOST_COLUMNS = 100
_SAMPLE_ROWS = 1000


class Axes(NamedTuple):
    centres: Floats
    directions: Floats
    """By column and axis. The rows have a variance of 1 along each."""

    def coordinates(self, x: Any, rows: Ints) -> Floats:
        block = x[rows].toarray() if is_sparse(x) else x[rows]
        return np.asarray((block - self.centres) @ self.directions)

    def added(self, fit: LinearFit, along_axes: LinearFit) -> LinearFit:
        change = self.directions @ along_axes.coefficients
        intercept = fit.intercept + along_axes.intercept - float(change @ self.centres)
        return LinearFit(intercept, fit.coefficients + change)


def helpful_axes(x: Any, weights: Floats | None, fit_intercept: bool) -> Axes | None:
    """`None` if descent does well on the columns as they are, or they are too many to turn."""
    rows, columns = x.shape
    if not 1 < columns <= _MOST_COLUMNS:
        return None
    # At the automatic rate, one pass settles the directions of a larger variance than this.
    settled = min(0.05, 3 * math.sqrt(columns / rows))
    if rows > 2 * _SAMPLE_ROWS:
        usable = rows if weights is None else np.flatnonzero(weights)
        sample = np.random.default_rng(0).choice(usable, _SAMPLE_ROWS)
        shares = None if weights is None else weights[sample]
        if _principal_axes(x[sample], shares, fit_intercept, settled) is None:
            return None
    return _principal_axes(x, weights, fit_intercept, settled)


def _principal_axes(
    x: Any, weights: Floats | None, fit_intercept: bool, settled: float
) -> Axes | None:
    summary = summarize(x, np.zeros(x.shape[0]), weights)
    centres, scales = centres_and_scales(summary, fit_intercept)
    means = summary.x_mean - centres
    products = summary.xx / summary.weight + np.outer(means, means)
    variances, turns = np.linalg.eigh(products / scales / scales[:, None])
    real = variances > 1e-13 * variances[-1]  # The others are redundant columns.
    if not (variances[real] < settled).any():
        return None
    return Axes(centres, turns[:, real] / np.sqrt(variances[real]) / scales[:, None])
