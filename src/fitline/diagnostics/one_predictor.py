"""Models of a single predictor, for plots that show how the methods work."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.diagnostics.pairs import Pairs
from fitline.errors import FitlineError
from fitline.evaluation.metrics import errors
from fitline.linear.descent.brute import loss_surface
from fitline.linear.descent.gradient import descend
from fitline.linear.descent.history import (
    as_weights,
    centres_and_scales,
    in_data_units,
    in_scaled_units,
)
from fitline.linear.ols.solution import solve
from fitline.linear.summary.moments import Summary, summarize
from fitline.models.settings import whole_number
from fitline.neighbors.model import Question, check_k, largest_k
from fitline.neighbors.tuning import neighbors_of

_USUAL_KS = 1, 10, 70
_CURVE_POINTS = 600
_SURFACE_POINTS = 161
_ASPECT = 1.7
_GRID_STEPS = 16
_MOST_TRIED = 5000
_RATE, _STEPS = 0.1, 100
_FAR_FROM_ZERO = 5
"""In standard deviations. Past it, the valley of the loss is too narrow to see unstandardised."""


@dataclass(frozen=True)
class Line:
    intercept: float
    slope: float
    mse: float

    def at(self, x: Floats) -> Floats:
        return self.intercept + self.slope * x


@dataclass(frozen=True)
class NeighborCurves:
    x: Floats
    curves: dict[int, Floats]
    mean: float
    line: Line


@dataclass(frozen=True)
class Surface:
    """The loss of every line. Points are an intercept and a slope."""

    intercepts: Floats
    slopes: Floats
    losses: Floats
    grid: tuple[Floats, Floats]
    """The intercepts and the slopes that brute force tries."""
    brute: Floats
    exact: Floats
    path: Floats
    standardised: bool


def _summary(pairs: Pairs, x: Floats | None = None) -> Summary:
    x = pairs.x.values if x is None else x
    return summarize(x[:, None], pairs.y.values, pairs.weights)


def line_through(pairs: Pairs, intercept: float | None = None, slope: float | None = None) -> Line:
    """The given line, or else that of least squares."""
    if (intercept is None) != (slope is None):
        raise FitlineError("Give both intercept and slope, or neither for the best line.")
    if intercept is None or slope is None:
        intercept, slope = as_weights(solve(_summary(pairs)).fit).tolist()
    predictions = intercept + slope * pairs.x.values
    mse = errors(pairs.y.values, predictions[None], pairs.weights).metrics().mse
    return Line(intercept, slope, mse)


def neighbor_curves(pairs: Pairs, ks: Sequence[int] | None = None) -> NeighborCurves:
    """By default for k of 1, 10 and 70, as far as there are rows."""
    summary, x = _summary(pairs), pairs.x.values
    if ks is None:
        ks = [k for k in _USUAL_KS if k <= max(largest_k(summary.weight), 1)]
    for k in ks or [0]:
        whole_number("k", k)
        check_k(k, len(pairs), summary.weight)
    ks, grid = sorted(set(ks)), np.linspace(x.min(), x.max(), _CURVE_POINTS)
    model = neighbors_of(x[:, None], pairs.y.values, pairs.weights)
    means = model.predict(grid[:, None], Question.of(ks)).means[0, ..., 0]
    curves = dict(zip(ks, means.T, strict=True))
    return NeighborCurves(grid, curves, float(summary.y_mean[0]), line_through(pairs))


def surface(
    pairs: Pairs,
    path: Floats | None = None,
    path_is_standardised: bool = False,
    grid: tuple[Sequence[float] | None, Sequence[float] | None] = (None, None),
) -> Surface:
    """Without a `path`, that of plain descent from zero on the standardised predictor."""
    summary = _summary(pairs)
    if not (summary.x_sd[0] and summary.yy[0]):
        raise FitlineError(f"A loss surface needs {pairs.x.name} and {pairs.y.name} both to vary.")
    centres, scales = centres_and_scales(summary)
    is_far = bool(abs(centres[0]) > _FAR_FROM_ZERO * scales[0])
    standardised = (path_is_standardised or is_far) and grid[0] is None and grid[1] is None
    if path is None:
        descent = descend(summary, rate=_RATE, start=np.zeros(2), steps=_STEPS)
        path, path_is_standardised = descent.history.weights, True
    if path.shape[1] != 2:
        raise FitlineError(
            f"This descent has {path.shape[1] - 1} predictors. Fit it to {pairs.x.name} alone."
        )
    if standardised != path_is_standardised:
        path = (in_scaled_units if standardised else in_data_units)(path, centres, scales)
    if standardised:
        summary = _summary(pairs, (pairs.x.values - centres) / scales)
    exact, spread = as_weights(solve(summary).fit), math.sqrt(summary.yy[0] / summary.weight)
    margins = np.array([1, 1 / summary.x_sd[0]]) * spread
    lows = np.minimum(path.min(axis=0) - margins / 4, exact - margins)
    highs = np.maximum(path.max(axis=0) + margins / 4, exact + margins)
    if standardised:  # On about the same scale both ways, the bowl looks as round as it is.
        extra = max(0, _ASPECT * (highs[0] - lows[0]) - (highs[1] - lows[1])) / 2
        lows[1], highs[1] = lows[1] - extra, highs[1] + extra
    intercepts, slopes = (
        _round_steps(low, high) if given is None else _tried(given)
        for given, low, high in zip(grid, lows, highs, strict=True)
    )
    tried = loss_surface(summary, intercepts, slopes)
    row, column = np.unravel_index(tried.argmin(), tried.shape)
    fine = [
        np.linspace(min(low, values.min()), max(high, values.max()), _SURFACE_POINTS)
        for values, low, high in zip((intercepts, slopes), lows, highs, strict=True)
    ]
    brute = np.array([intercepts[row], slopes[column]])
    losses = loss_surface(summary, fine[0], fine[1])
    return Surface(fine[0], fine[1], losses, (intercepts, slopes), brute, exact, path, standardised)


def _tried(given: Sequence[float]) -> Floats:
    values = np.ravel(given).astype(float)
    if not (0 < len(values) <= _MOST_TRIED and np.isfinite(values).all()):
        raise FitlineError(f"Give from 1 to {_MOST_TRIED:,} finite intercepts and slopes to try.")
    return values


def _round_steps(low: float, high: float) -> Floats:
    """Values that someone might try by hand, chosen with no regard to the answer."""
    wanted = (high - low) / _GRID_STEPS
    unit = 10.0 ** math.floor(math.log10(wanted))
    step = max(factor * unit for factor in (1, 2, 5) if factor == 1 or factor * unit <= wanted)
    return np.asarray(np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step, float)
