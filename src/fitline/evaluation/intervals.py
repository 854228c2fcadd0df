"""Prediction intervals for any model, from the quantiles of its scaled held-out errors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.errors import FitlineError
from fitline.evaluation.chance import t_quantile
from fitline.evaluation.horizon import Horizon
from fitline.evaluation.spread import Spread, fit_spread

_CHANCE = 0.03
_BAND_ROWS = 120
_BAND_DEPTH = 3
_CUTS = 20
_DISTINCT_SHAPES = 2.2
"""A Kolmogorov-Smirnov statistic that the best of the cuts seldom reaches by chance."""
_VISIBLE_GAP = 0.05
_ROWS_FOR_A_SIGN = 30
FEW_ERRORS = 40
"""With fewer independent errors, their quantiles are too rough, and a normal curve stands in."""
_MASS = 0.1
"""The share of the rows at one value from which an interval has to reckon with that value."""
_MASS_ROWS, _MOST_MASS_BINS = 100, 20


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
class Mass:
    """A value that much of the target has, such as 0 for claims, and its share by prediction."""

    value: float
    side: int
    """-1 if it is the lowest value, 1 if the highest, and else 0."""
    predictions: Floats
    shares: Floats

    def share_at(self, predictions: Floats) -> Floats:
        return np.interp(predictions, self.predictions, self.shares)


@dataclass(frozen=True)
class Calibration:
    spread: Spread
    bands: tuple[Band, ...]
    positive_from: float | None = None
    """Where the target was never negative: the lowest prediction at which that is relied on."""
    widens: bool = False
    """Intervals allow for new levels, for curves past the range, and for few errors."""
    horizon: Horizon | None = None
    freedom: float = math.inf
    """Of the errors' size, if they are few or run together."""
    masses: tuple[Mass, ...] = ()
    is_classical: bool = False
    """The model's own theory gives its intervals."""

    def __post_init__(self) -> None:
        if not self.count:
            raise ValueError("a calibration needs errors")

    @property
    def count(self) -> int:
        return sum(len(band.scores) for band in self.bands)

    def check(self, level: float) -> None:
        """A new error is larger than all of n others once in n + 1 times, whatever their shape."""
        needed = math.ceil(level / (1 - level) - 1e-9)
        if self.count < needed and self.freedom >= FEW_ERRORS:
            highest = math.floor(1000 * self.count / (self.count + 1)) / 1000
            raise FitlineError(
                f"A {100 * level:.10g}% interval needs the errors of at least {needed:,} held-out "
                f"rows, but this model has {self.count:,}. Use --interval {highest:g} or less, or "
                "fit on more rows."
            )

    def bounds(
        self,
        x: Floats,
        predictions: Floats,
        level: float,
        doubt: Floats,
        scale: Floats | float = 1.0,
    ) -> tuple[Floats, Floats]:
        """`doubt` is a margin for the prediction's own error, independent of the usual one.

        `scale` is what each row's error is expected to be multiplied by, as by the horizon.
        """
        spread = self.spread.at(x, predictions)

        def ends(level: float) -> Floats:
            reach = np.abs(spread * scale * self._reach(np.array([predictions, spread]), level))
            down, up = np.hypot(reach, doubt) if doubt.any() else reach
            return np.array([predictions - down, predictions + up])

        lower, upper = self._with_masses(ends, predictions, level) if self.masses else ends(level)
        if self.positive_from is not None:
            floor = np.minimum(predictions, 0)
            lower = np.where(predictions >= self.positive_from, np.maximum(lower, floor), lower)
        return lower, upper

    def _reach(self, places: Floats, level: float) -> Floats:
        every = np.sort(np.concatenate([band.scores for band in self.bands]))
        if self.freedom < FEW_ERRORS:
            size = t_quantile(self.freedom, level) * math.sqrt(np.mean(every**2))
            return np.array([[-size], [size]])
        reach = np.zeros(places.shape)
        for band in self.bands:
            scores = band.scores if _has_both_tails(band.scores, level) else every
            np.copyto(reach, _reach(scores, level)[:, None], where=band.holds(places))
        return reach

    def _with_masses(
        self, ends: Callable[[float], Floats], predictions: Floats, level: float
    ) -> Floats:
        """A likely value is taken in. If it is an end, all misses fall in the other tail."""
        if len(self.masses) == 2 and np.allclose(self.masses[0].shares + self.masses[1].shares, 1):
            likely = [
                np.where(m.share_at(predictions) > 1 - level, m.value, predictions)
                for m in self.masses
            ]
            return np.array(
                [np.minimum(likely[0], predictions), np.maximum(likely[1], predictions)]
            )
        bounds, one_sided = ends(level), ends(max(2 * level - 1, 0.01))
        likely = [mass.share_at(predictions) > (1 - level) / 2 for mass in self.masses]
        for mass, rows in zip(self.masses, likely, strict=True):
            if mass.side:
                bounds[int(mass.side < 0), rows] = one_sided[int(mass.side < 0), rows]
        for mass, rows in zip(self.masses, likely, strict=True):
            np.minimum(bounds[0], mass.value, out=bounds[0], where=rows)
            np.maximum(bounds[1], mass.value, out=bounds[1], where=rows)
        return bounds


def calibrate(
    x: Floats,
    columns: Ints,
    predictions: Floats,
    y: Floats,
    scale: Floats | float = 1.0,
    freedom: float = math.inf,
    units: Ints | None = None,
) -> Calibration:
    """From predictions made without their rows. The width may follow any of `columns`.

    `scale` is as in `Calibration.bounds`. `freedom` is given where the errors run together in
    time, and `units` where those of a subject do.
    """
    residuals, freedom = (y - predictions) / scale, min(freedom, max(len(y) - 1, 1))
    if freedom < FEW_ERRORS:
        spread, depth = Spread(float(np.abs(residuals).mean()) or 1.0), 0
    else:
        spread = fit_spread(x, columns, predictions, residuals, _CHANCE, units)
        depth = _BAND_DEPTH
    sizes = spread.at(x, predictions)
    order = np.argsort(residuals / sizes)
    everywhere = Band(np.full(2, -np.inf), np.full(2, np.inf), (residuals / sizes)[order])
    bands = tuple(_bands(everywhere, np.array([predictions, sizes])[:, order], depth))
    found = Calibration(spread, bands, widens=True, freedom=freedom)
    if len(y) < _ROWS_FOR_A_SIGN:
        return found
    positive_from = None if y.min() < 0 else float(predictions.min() - 0.1 * np.ptp(predictions))
    return replace(found, positive_from=positive_from, masses=_masses(predictions, y))


def _masses(predictions: Floats, y: Floats) -> tuple[Mass, ...]:
    """The ends at which rows pile up, and any value that most rows have."""
    values, counts = np.unique(y, return_counts=True)
    sides = (values == values[-1]).astype(int) - (values == values[0])
    piled = (counts >= len(y) * np.where(sides, _MASS, 0.5)) | (len(values) == 2)
    runs = np.array_split(
        np.argsort(predictions), int(np.clip(len(y) // _MASS_ROWS, 1, _MOST_MASS_BINS))
    )
    middles = np.array([predictions[run].mean() for run in runs])
    return tuple(
        Mass(float(value), int(side), middles, np.array([np.mean(y[run] == value) for run in runs]))
        for value, side in zip(values[piled], sides[piled], strict=True)
    )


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
