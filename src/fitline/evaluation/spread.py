"""How the size of a model's errors changes with its prediction and with its columns."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.evaluation.chance import chi_squared_limit
from fitline.evaluation.smoothing import (
    PREDICTION,
    coefficients_of,
    hats,
    knots_of,
    promising,
    score_statistic,
)

FEWEST_ROWS = 40
_ROWS_FOR_A_TREND = 40
_MOST_TRENDS = 6
_CANDIDATES = 10
_FEWEST_IN_A_GROUP = 12
_WILDEST = 6.0
"""An error counts as at most this many times the usual size there."""
_STEPS = 8
_SLIGHTEST = 0.002
"""The share of the variation in the errors' sizes that a trend must explain."""


@dataclass(frozen=True)
class Trend:
    """A broken line in one column, or in the prediction. It is flat beyond its knots."""

    column: int
    knots: Floats
    logs: Floats

    def __post_init__(self) -> None:
        if not (self.knots.ndim == 1 and len(self.knots) and self.knots.shape == self.logs.shape):
            raise ValueError("a trend needs a height for each knot")

    def at(self, x: Floats, predictions: Floats) -> Floats:
        return np.interp(_along(self.column, x, predictions), self.knots, self.logs)


@dataclass(frozen=True)
class Spread:
    """The usual size of an error is `size × exp(Σ trends)`. The clearest trend comes first."""

    size: float
    trends: tuple[Trend, ...] = ()

    def at(self, x: Floats, predictions: Floats) -> Floats:
        logs = sum((trend.at(x, predictions) for trend in self.trends), np.zeros(len(predictions)))
        return self.size * np.exp(logs)


def fit_spread(
    x: Floats,
    columns: Ints,
    predictions: Floats,
    residuals: Floats,
    chance: float,
    units: Ints | None = None,
) -> Spread:
    """A gamma regression of the absolute residuals, which takes on one trend at a time.

    With an even spread, it finds a trend with about twice the probability `chance`. The rows of
    each of `units` count as one piece of evidence.
    """
    sizes = np.abs(residuals)
    size = float(np.median(sizes) or sizes.mean())
    if not size or len(sizes) < FEWEST_ROWS:
        return Spread(size or 1.0)
    sizes = sizes / size + 0.02  # Errors of exactly 0 would take a logarithm down without end.
    chosen: dict[int, Floats] = {}
    basis, logs = np.empty((len(sizes), 0)), np.zeros(len(sizes))
    while len(chosen) < min(_MOST_TRENDS, len(sizes) // _ROWS_FOR_A_TREND):
        # The root makes the sizes nearly symmetric, as the test needs.
        signal = np.sqrt(np.minimum(sizes / np.exp(logs), 2 * _WILDEST))
        candidates = [PREDICTION, *promising(x, columns, signal, _CANDIDATES).tolist()]
        found = []
        for column in (column for column in candidates if column not in chosen):
            own_chance = chance / (1 if column == PREDICTION else len(columns))
            values = _along(column, x, predictions)
            found.append((*_evidence(values, signal, own_chance, units), column))
        margin, knots, column = max(found, key=lambda each: each[0], default=(0, logs, 0))
        if margin <= 0:
            break
        chosen[column] = knots
        basis = np.hstack([basis, hats(_along(column, x, predictions), knots)])
        heights = _gamma_regression(basis, sizes)
        logs = basis @ heights
    if not chosen:
        return Spread(size)
    parts = np.split(heights, np.cumsum([len(knots) for knots in chosen.values()]))
    return Spread(size, tuple(map(Trend, chosen, chosen.values(), parts)))


def _along(column: int, x: Floats, predictions: Floats) -> Floats:
    return predictions if column == PREDICTION else x[:, column]


def _evidence(
    values: Floats, signal: Floats, chance: float, units: Ints | None
) -> tuple[float, Floats]:
    """By how much a trend's score statistic passes its limit, and the trend's knots."""
    knots = knots_of(values)
    if len(knots) == 1:  # A rare level, or a number that is mostly 0.
        others = values[values != knots[0]]
        if len(others) < _FEWEST_IN_A_GROUP:
            return 0.0, knots
        knots = np.unique([knots[0], np.sort(others)[len(others) // 2]])
    basis, centred = hats(values, knots), signal - signal.mean()
    share = float(centred @ basis @ coefficients_of(basis, centred) / (centred @ centred or 1))
    if share < _SLIGHTEST:
        return 0.0, knots
    statistic = share * len(signal)
    if units is not None:
        statistic = score_statistic((basis - basis.mean(axis=0))[:, 1:], centred, units)
    return statistic - chi_squared_limit(len(knots) - 1, chance), knots


def _gamma_regression(basis: Floats, sizes: Floats) -> Floats:
    """Fisher scoring, whose weights are constant under a log link."""
    products = basis.T @ basis
    # The trends share a constant, which any small penalty divides among them.
    inverse = np.linalg.inv(products + 1e-6 * np.eye(len(products)))
    heights: Floats = inverse @ (np.log(sizes) @ basis)
    for _ in range(_STEPS):
        ratios = np.minimum(sizes / np.exp(basis @ heights), _WILDEST)
        heights += inverse @ ((ratios - 1) @ basis)
    return heights
