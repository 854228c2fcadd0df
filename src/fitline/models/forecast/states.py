"""Where each series has got to, and where it is heading, by exponential smoothing.

No single rule is trusted. Each kind of rule forecasts the series' own past from earlier entries,
and counts in the average by how well it did. So a trend goes on as far as that has worked before.
"""

from dataclasses import dataclass
from itertools import product, starmap

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.models.smoothing import follow_season, follow_trends
from fitline.models.forecast.history import SeriesRows, with_average

_ALPHAS = 1.0, 0.7, 0.4, 0.2, 0.08, 0.02
_RETURNS = 0.5, 0.85, 0.97
_DAMPINGS = 0.85, 0.98
RATES = np.array([0.5, 0.85, 0.97, 0.98])
"""Every φ and ρ."""
_KINDS = (
    [(alpha, 0, 0.5, 1, 0) for alpha in _ALPHAS],  # A level alone.
    [(alpha, 0, 0.5, 1, 0.5) for alpha in _ALPHAS],  # With half the slope: the theta method.
    [(alpha, 0, 0.5, 1, 1) for alpha in _ALPHAS],  # With all of it.
    [(*gains, 1, 0) for gains in product(_ALPHAS[:5], (0.03, 0.12, 0.4), _DAMPINGS)],  # Holt's.
    [
        (alpha, 0, 0.5, rho, 0) for alpha, rho in product(_ALPHAS[::2], _RETURNS)
    ],  # Back to the mean.
    [
        (alpha, 0, 0.5, rho, 1) for alpha, rho in product(_ALPHAS[::2], _RETURNS)
    ],  # Back to the line.
)
_RULES = np.array([rule for kind in _KINDS for rule in kind], float)
_SHARPNESS = 6.0
"""A kind's weight is its mean squared error to minus this power."""
_ORIGINS = 200
_SEASON_GAINS = (0, 0), (0, 0.5), (0, 1), (0.1, 0), (0.2, 0.5), (0.35, 0), (0.35, 1), (0.6, 0.5)
_CLEARLY = 6.0
"""The deviance that a changing season must save."""
_PAST_KNOTS = 25


@dataclass(frozen=True)
class States:
    """A row for each series, and one for a new series. Steps are counted from the end."""

    ends: Floats
    """The series' own last step."""
    levels: Floats
    drifts: Floats
    bends: Floats
    """For each of `rates`, the change that is approached as `1 − rate ** steps`."""
    rates: Floats
    profiles: Floats
    """What each step of the season adds to the shared cycles."""
    past: Floats
    """The local means at evenly spaced steps from `start` to the series' end."""
    start: float

    def at(self, series: Ints, steps: Floats) -> Floats:
        phases = np.mod(steps.round(), self.profiles.shape[1]).astype(np.int64)
        return np.asarray(self.level_at(series, steps) + self.profiles[series, phases])

    def level_at(self, series: Ints, steps: Floats) -> Floats:
        ahead = steps - self.ends[series]
        later = np.maximum(ahead, 0)
        values = self.levels[series] + self.drifts[series] * later
        values += np.einsum("ij,ij->i", self.bends[series], 1 - self.rates ** later[:, None])
        if (earlier := ahead < 0).any():
            own, last = series[earlier], self.past.shape[1] - 1
            places = last * np.clip(
                1 - ahead[earlier] / np.minimum(self.start - self.ends[own], -1), 0, 1
            )
            left = np.minimum(places.astype(np.int64), last - 1)
            share = places - left
            values[earlier] = (1 - share) * self.past[own, left] + share * self.past[own, left + 1]
        return values


def follow(history: SeriesRows, values: Floats, period: int) -> States:
    """From each entry's value, with what the regression explains taken out."""
    profiles, values = _season(history, values, period)
    count, lengths = len(history.starts) - 1, np.diff(history.starts)
    reach = max(float(np.median(lengths)) / 6, 2)
    leads = np.unique(np.ceil([1, reach / 4, reach / 2, reach])).astype(np.int64)
    errors, states = np.zeros((count, len(_RULES), len(leads))), np.zeros((count, len(_RULES), 4))
    stride = max(1, len(values) // (_ORIGINS * int(np.sqrt(count))))
    stride = min(stride, max(1, int(np.median(lengths)) // 8))
    follow_trends(values, history.steps, history.starts, _RULES, leads, stride, errors, states)
    states *= _weights(errors)[..., None]
    levels, drifts = states[..., :2].sum(axis=1).T
    bends = states[..., 2] @ (_RULES[:, 2, None] == RATES) + states[..., 3] @ (
        _RULES[:, 3, None] == RATES
    )
    ends = history.steps[history.starts[1:] - 1].astype(float)
    past = _past(history, values, ends, levels)
    ends, levels, drifts, bends, profiles, past = map(
        with_average, (ends, levels, drifts, bends, profiles, past)
    )
    return States(ends, levels, drifts, bends, RATES, profiles, past, 1.0 - history.span)


def _weights(errors: Floats) -> Floats:
    """For each series and rule. Within a kind the best rule has all the weight."""
    floor = 1e-12 * errors.max(axis=(1, 2), keepdims=True) + 1e-300
    losses = np.log(errors + floor).mean(axis=2)
    losses -= losses.min(axis=1, keepdims=True)
    losses = (losses + losses.mean(axis=0)) / 2  # Series in one table tend to be alike.
    weights, first = np.zeros_like(losses), 0
    for kind in _KINDS:
        best = first + losses[:, first : first + len(kind)].argmin(axis=1)
        rows = np.arange(len(best))
        weights[rows, best] = np.exp(-_SHARPNESS * (losses[rows, best] - losses.min(axis=1)))
        first += len(kind)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _season(history: SeriesRows, values: Floats, period: int) -> tuple[Floats, Floats]:
    """Each series' own departure from the shared season, if it has one, and the values without."""
    count, phases = len(history.starts) - 1, history.steps % period
    if period == 1:
        return np.zeros((count, 1)), values
    # Without its overall slope, so that the season does not take up the level's lag.
    slope = np.polyfit(history.steps, values, 1)[0] if count == 1 else 0.0
    level = values - slope * history.steps

    def trial(alpha: float, gains: tuple[float, float]) -> tuple[float, Floats, Floats]:
        profiles, adjusted = np.zeros((count, period)), np.empty(len(values))
        rule = np.array([alpha, *gains], float)
        squares = follow_season(level, phases, history.starts, rule, profiles, adjusted)
        return len(values) * np.log(squares + 1e-300) + _CLEARLY * any(gains), profiles, adjusted

    trials = starmap(trial, product((0.9, *_ALPHAS[1:]), _SEASON_GAINS))
    _, profiles, adjusted = min(trials, key=lambda each: each[0])
    return profiles, adjusted + slope * history.steps


def _past(history: SeriesRows, values: Floats, ends: Floats, levels: Floats) -> Floats:
    """For rows within the training period, which need no forecast."""
    knots, start = int(np.clip(history.span // 4, 2, _PAST_KNOTS)), 1 - history.span
    series = history.series[history.firsts]
    places = (history.steps - start) / np.maximum(ends[series] - start, 1) * (knots - 1)
    bins, size = series * knots + places.round().astype(np.int64), len(ends) * knots
    counts = np.bincount(bins, minlength=size).reshape(-1, knots)
    sums = np.bincount(bins, values, size).reshape(-1, knots)
    overall = sums.sum(axis=1, keepdims=True) / counts.sum(axis=1, keepdims=True)
    past = np.where(counts > 0, sums / np.maximum(counts, 1), overall)
    past[:, -1] = levels
    return past
