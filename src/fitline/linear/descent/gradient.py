"""Batch gradient descent. It runs on a summary, so a step costs nothing for each row."""

import math
from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats
from fitline.kernels.solvers import gradient as kernel
from fitline.linear.descent.history import (
    Descended,
    Recorder,
    Scaling,
    as_fit,
    centres_and_scales,
    divergence,
    in_data_units,
)
from fitline.linear.summary.centring import centred_where_filled
from fitline.linear.summary.moments import Summary

MOST_STEPS = 100_000
TOLERANCE = 1e-11


def _largest_curvature(spread: Callable[[Floats], Floats], means: Floats, sizes: Floats) -> float:
    """By power iteration. Rates above 2 over this diverge."""
    direction, size = np.random.default_rng(0).standard_normal(len(means)), 0.0
    for done in range(200):
        direction = spread(direction) + (means @ direction) * means
        before, size = size, math.hypot(*direction.tolist())
        if not size or (done > 8 and size < 1.001 * before):
            break
        direction /= size
    return max(size, float(sizes.max()) ** 2) or 1.0


def _covariances(summary: Summary, factors: Floats) -> tuple[Callable[[Floats], Floats], Floats]:
    """Of the columns times `factors`, after one for the intercept: with each other, and with y."""
    if summary.rows is None:
        matrix = np.zeros((len(factors), len(factors)))
        matrix[1:, 1:] = summary.xx / summary.weight * factors[1:] * factors[1:, None]
        return matrix.dot, np.concatenate([[0], summary.xy[:, 0]]) / summary.weight * factors
    x, y, weights = summary.rows
    centred, offsets = centred_where_filled(x, summary.x_mean)
    shares = (1 if weights is None else weights) / summary.weight

    def with_columns(values: Floats) -> Floats:
        return np.asarray(np.append(0.0, centred.T @ (shares * values)) * factors)

    def spread(coefficients: Floats) -> Floats:
        scaled = (coefficients * factors)[1:]
        return with_columns(centred @ scaled - offsets @ scaled)

    return spread, with_columns(y[:, 0] - summary.y_mean[0])


def descend(
    summary: Summary,
    *,
    rate: float | None = None,
    start: Floats | None = None,
    scaling: Scaling | None = None,
    l1: float | Floats = 0.0,
    l2: float | Floats = 0.0,
    fit_intercept: bool = True,
    steps: int = MOST_STEPS,
    tolerance: float | None = TOLERANCE,
) -> Descended:
    """Minimise `J + Σ l1 |w| + Σ l2 w² / 2`. The result's fit is in the data's units.

    The rate, the start (intercept first), the penalties and the history refer to the columns after
    the `scaling`, which by default standardises them. With a rate, the steps are the textbook's.
    Without one they are the largest safe ones, with Nesterov's momentum.
    """
    centres, scales = scaling or centres_and_scales(summary, fit_intercept)
    table = np.zeros((kernel.TABLE_SIZE, summary.columns + 1))
    means, factors = table[kernel.MEAN], np.append(0.0, (summary.x_squares > 0) / scales)
    means[0], means[1:] = fit_intercept, (summary.x_mean - centres) / scales
    spread, table[kernel.PULL] = _covariances(summary, factors)
    table[kernel.L1, 1:], table[kernel.L2, 1:] = l1, l2
    sizes = np.sqrt(np.append(0.0, summary.x_squares / summary.weight) * factors**2 + means**2)
    y_mean, y_variance = float(summary.y_mean[0]), float(summary.yy[0] / summary.weight)
    automatic, rate = rate is None, float(rate or 1 / _largest_curvature(spread, means, sizes))
    # Stop when the slope along every column is a negligible share of the target's spread.
    y_size = math.sqrt(y_variance + (not fit_intercept) * y_mean**2)
    table[kernel.LEAST_MOVE] = rate * (tolerance or 0) * y_size * np.where(sizes > 0, sizes, 1)

    weights = np.zeros(summary.columns + 1) if start is None else start.astype(float)
    if not fit_intercept or (automatic and start is None):
        weights[0] = fit_intercept * y_mean
    recorder, lowest, run, converged = Recorder(), math.inf, 0, False
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(steps + 1):
            moved = np.empty(len(weights))
            loss, run, is_still = kernel.take_step(
                table, weights, spread(weights), moved, y_mean, y_variance, rate, automatic, run
            )
            recorder.add(step, weights, loss)
            if not step:
                rounding = 1e-9 * (loss + y_variance) + 1e-24 * y_mean**2
            # A rate that converges never raises the loss.
            if not (automatic or loss <= lowest + rounding):
                raise divergence(rate, 1 / (_largest_curvature(spread, means, sizes) + np.max(l2)))
            if converged or step == steps:
                break
            weights, lowest = moved, min(lowest, loss)
            converged = is_still and tolerance is not None
    fit = as_fit(in_data_units(weights[None], centres, scales)[0])
    return Descended(fit, recorder.history(), rate, step, converged)
