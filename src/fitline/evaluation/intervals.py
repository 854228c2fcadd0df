"""Prediction intervals for any model, from the quantiles of its scaled held-out errors."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.errors import FitlineError
from fitline.evaluation.spread import Spread, fit_spread

_CHANCE = 0.03
_BAND_ROWS = 120
_BAND_DEPTH = 3
_CUTS = 20
_DISTINCT_SHAPES = 2.2
"""A Kolmogorov-Smirnov statistic that the best of the cuts seldom reaches by chance."""
_VISIBLE_GAP = 0.05
_ROWS_FOR_A_SIGN = 30


@dataclass(frozen=True)
class Band:
    """Rows whose scaled errors share a shape: those with `low <= (prediction, spread) < high`."""

    low: Floats
    high: Floats
    scores: Floats
    """Each held-out error over the spread at its row, rising."""

    def __post_init__(self) -> None:
        if not (self.low.shape == self.high.shape == (2,) and self.scores.ndim == 1):
            raise ValueError("a band's parts do not match")

    def holds(self, places: Floats) -> Bools:
        inside = (self.low[:, None] <= places) & (places < self.high[:, None])
        return np.asarray(inside.all(axis=0))


@dataclass(frozen=True)
class Calibration:
    spread: Spread
    bands: tuple[Band, ...]
    positive_from: float | None = None
    """Where the target was never negative: the lowest prediction at which that is relied on."""

    def __post_init__(self) -> None:
        if not self.count:
            raise ValueError("a calibration needs errors")

    @property
    def count(self) -> int:
        return sum(len(band.scores) for band in self.bands)

    def check(self, level: float) -> None:
        """A new error is larger than all of n others once in n + 1 times, whatever their shape."""
        needed = math.ceil(level / (1 - level) - 1e-9)
        if self.count < needed:
            highest = math.floor(1000 * self.count / (self.count + 1)) / 1000
            raise FitlineError(
                f"A {100 * level:.10g}% interval needs the errors of at least {needed:,} held-out "
                f"rows, but this model has {self.count:,}. Use --interval {highest:g} or less, or "
                "fit on more rows."
            )

    def bounds(
        self, x: Floats, predictions: Floats, level: float, doubt: Floats
    ) -> tuple[Floats, Floats]:
        """`doubt` is a margin for the prediction's own error, independent of the usual one."""
        spread = self.spread.at(x, predictions)
        reach, places = np.zeros((2, len(predictions))), np.array([predictions, spread])
        for band in self.bands:
            scores = band.scores
            if not _has_both_tails(scores, level):
                scores = np.sort(np.concatenate([band.scores for band in self.bands]))
            np.copyto(reach, _reach(scores, level)[:, None], where=band.holds(places))
        down, up = np.hypot(spread * reach, doubt) if doubt.any() else np.abs(spread * reach)
        lower, upper = predictions - down, predictions + up
        if self.positive_from is not None:
            floor = np.minimum(predictions, 0)
            lower = np.where(predictions >= self.positive_from, np.maximum(lower, floor), lower)
        return lower, upper


def calibrate(x: Floats, columns: Ints, predictions: Floats, y: Floats) -> Calibration:
    """From predictions made without their rows. The width may follow any of `columns`."""
    spread = fit_spread(x, columns, predictions, y - predictions, _CHANCE)
    sizes = spread.at(x, predictions)
    scores = (y - predictions) / sizes
    order = np.argsort(scores)
    everywhere = Band(np.full(2, -np.inf), np.full(2, np.inf), scores[order])
    bands = tuple(_bands(everywhere, np.array([predictions, sizes])[:, order], _BAND_DEPTH))
    if len(y) < _ROWS_FOR_A_SIGN or y.min() < 0:
        return Calibration(spread, bands)
    return Calibration(spread, bands, float(predictions.min() - 0.1 * np.ptp(predictions)))


def _bands(band: Band, places: Floats, depth: int) -> Iterator[Band]:
    """Cut in two, again and again, while the two sides' errors clearly differ in shape."""
    count, best = len(band.scores), (_DISTINCT_SHAPES, -1, 0.0)
    if depth and count >= 2 * _BAND_ROWS:
        ranks = np.linspace(_BAND_ROWS, count - _BAND_ROWS, _CUTS).astype(np.int64)
        ends = np.append(np.diff(band.scores) > 0, True)  # Equal scores count together.
        for axis, values in enumerate(places):
            for cut in np.unique(np.sort(values)[ranks]):
                below = np.cumsum(values < cut)
                left, right = int(below[-1]), count - int(below[-1])
                if left >= _BAND_ROWS:
                    gaps = below / left - (np.arange(1, count + 1) - below) / right
                    if (gap := np.abs(gaps[ends]).max()) > _VISIBLE_GAP:
                        best = max(best, (gap * math.sqrt(left * right / count), axis, cut))
    _, axis, cut = best
    if axis < 0:
        yield band
        return
    along, first = np.arange(2) == axis, places[axis] < cut
    lower = Band(band.low, np.where(along, cut, band.high), band.scores[first])
    upper = Band(np.where(along, cut, band.low), band.high, band.scores[~first])
    yield from _bands(lower, places[:, first], depth - 1)
    yield from _bands(upper, places[:, ~first], depth - 1)


def _has_both_tails(scores: Floats, level: float) -> bool:
    return (1 - level) * (len(scores) + 1) >= 2 - 1e-9


def _reach(scores: Floats, level: float) -> Floats:
    """How far down and up. The i-th of n scores has, on average, i / (n + 1) of new ones below."""
    count = len(scores)
    ranks, width = np.arange(1, count + 1), level * (count + 1)
    if not _has_both_tails(scores, level):
        size = np.interp(width, ranks, np.sort(np.abs(scores)))
        return np.array([-size, size])
    # The tails are equal, unless that would leave the prediction outside its own interval.
    zero = float(np.interp(0, scores, ranks))
    first = np.clip((count + 1 - width) / 2, zero - width, zero)
    low, high = np.interp([first, first + width], ranks, scores)
    return np.array([min(low, 0), max(high, 0)])
