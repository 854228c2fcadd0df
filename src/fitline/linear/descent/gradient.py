"""Batch gradient descent. It runs on a summary, so a step costs nothing for each row."""

import math
from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats
from fitline.linear.descent.history import (
    Descended,
    Recorder,
    as_fit,
    centres_and_scales,
    divergence,
    in_data_units,
)
from fitline.linear.summary.centring import centred_where_filled
from fitline.linear.summary.moments import Summary

MOST_STEPS = 100_000
TOLERANCE = 1e-11


class _SquaredLoss:
    """`J` and its gradient, for an intercept and coefficients on `(x - centres) / scales`."""

    def __init__(self, summary: Summary, centres: Floats, scales: Floats, intercept: bool) -> None:
        self.means = np.concatenate([[float(intercept)], (summary.x_mean - centres) / scales])
        self.y_mean, self.y_variance = summary.y_mean[0], summary.yy[0] / summary.weight
        factors = np.concatenate([[0], (summary.x_squares > 0) / scales])
        self.spread, self.pull = _covariances(summary, factors)
        variances = np.concatenate([[0], summary.x_squares / summary.weight]) * factors**2
        self.sizes = np.sqrt(variances + self.means**2)

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        bias, slope = self.means @ weights - self.y_mean, self.spread(weights) - self.pull
        loss = max(self.y_variance + weights @ (slope - self.pull), 0) + bias * bias
        return loss / 2, slope + bias * self.means

    def largest_curvature(self) -> float:
        """By power iteration. Rates above 2 over this diverge."""
        direction, size = np.random.default_rng(0).standard_normal(len(self.means)), 0.0
        for done in range(200):
            direction = self.spread(direction) + (self.means @ direction) * self.means
            before, size = size, math.hypot(*direction)
            if not size or (done > 8 and size < 1.001 * before):
                break
            direction /= size
        return max(size, self.sizes.max() ** 2) or 1.0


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
    standardise: bool = True,
    l1: float | Floats = 0.0,
    l2: float | Floats = 0.0,
    fit_intercept: bool = True,
    steps: int = MOST_STEPS,
    tolerance: float | None = TOLERANCE,
) -> Descended:
    """Minimise `J + Σ l1 |w| + Σ l2 w² / 2`. The result's fit is in the data's units.

    The rate, the start (intercept first), the penalties and the history refer to the standardised
    columns, or without `standardise` to those given. With a rate, the steps are the textbook's.
    Without one they are the largest safe ones, with Nesterov's momentum.
    """
    centres, scales = centres_and_scales(summary, fit_intercept)
    if not standardise:
        centres, scales = np.zeros_like(centres), np.ones_like(scales)
    loss_at = _SquaredLoss(summary, centres, scales, fit_intercept)
    l1s, l2s = np.zeros((2, summary.columns + 1))
    l1s[1:], l2s[1:] = l1, l2
    automatic, penalised = rate is None, bool(l1s.any() or l2s.any())
    rate = rate or 1 / loss_at.largest_curvature()
    weights = np.zeros(summary.columns + 1) if start is None else start.astype(float)
    if not fit_intercept or (automatic and start is None):
        weights[0] = fit_intercept * loss_at.y_mean
    # Stop when the slope along every column is a negligible share of the target's spread.
    y_size = math.sqrt(loss_at.y_variance + (not fit_intercept) * loss_at.y_mean**2)
    least_move = rate * (tolerance or 0) * y_size * np.where(loss_at.sizes > 0, loss_at.sizes, 1)

    def objective(weights: Floats) -> tuple[float, Floats]:
        loss, slope = loss_at(weights)
        return loss + float(penalised and l1s @ abs(weights) + l2s @ weights**2 / 2), slope

    recorder, (loss, slope) = Recorder(), objective(weights)
    recorder.add(0, weights, loss)
    lowest, rounding = loss, 1e-9 * (loss + loss_at.y_variance) + 1e-24 * loss_at.y_mean**2
    ahead, slope_ahead, run, converged, step = weights, slope, 0, False, 0
    with np.errstate(over="ignore", invalid="ignore"):
        while step < steps and not converged:
            moved = ahead - rate * slope_ahead
            if penalised:
                moved -= 0 if automatic else rate * l2s * ahead
                moved -= np.clip(moved, -rate * l1s, rate * l1s)
                moved /= 1 + rate * l2s if automatic else 1
            move, change, slope_before = moved - ahead, moved - weights, slope
            weights, step, (loss, slope) = moved, step + 1, objective(moved)
            recorder.add(step, weights, loss)
            converged = tolerance is not None and bool(
                (abs(move) <= least_move + 4e-16 * abs(weights)).all()
            )
            if automatic:
                run = run + 1 if move @ change > 0 else 0  # Momentum that misleads is dropped.
                push = run / (run + 3)
                ahead, slope_ahead = weights + push * change, slope + push * (slope - slope_before)
            elif loss <= lowest + rounding:  # At any rate that converges, no step raises it.
                ahead, slope_ahead, lowest = weights, slope, min(lowest, loss)
            else:
                raise divergence(rate, 1 / (loss_at.largest_curvature() + l2s.max()))
    fit = as_fit(in_data_units(weights[None], centres, scales)[0])
    return Descended(fit, recorder.history(), rate, step, converged)
