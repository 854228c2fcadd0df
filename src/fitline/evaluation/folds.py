"""Which rows a model learns from and which it is scored on.

Every row falls in one fold part, and every training set and held-out set is a union of parts. So
one summary of each part serves all the folds, and the tuning inside each of them.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import samples

FoldParts: TypeAlias = tuple[int, ...]

INNER_FOLDS = 5
_PARTS_PER_PERIOD = 3


@dataclass(frozen=True)
class Split:
    train: FoldParts
    test: FoldParts


@dataclass(frozen=True)
class Plan:
    """How parts make up the splits. No part is held out twice."""

    parts: int
    splits: tuple[Split, ...]
    final: FoldParts
    """What the final model learns from."""
    in_time_order: bool = False
    has_copies: bool = False
    """Rows repeat beyond chance, so that a copy is no further evidence."""
    is_shuffled: bool = False
    """Each row was dealt on its own, so the rows may be dealt again."""

    def inner(self, parts: FoldParts) -> list[Split]:
        """Splits of a training set, for tuning."""
        periods = sorted({part // _PARTS_PER_PERIOD for part in parts})
        if self.in_time_order and len(periods) > 1:
            return [_up_to(period) for period in periods[1:][-INNER_FOLDS:]]
        return _rotate(parts, min(INNER_FOLDS, len(parts))) if len(parts) > 1 else []


def _rotate(parts: FoldParts, folds: int) -> list[Split]:
    tests = [parts[fold::folds] for fold in range(folds)]
    return [Split(tuple(sorted(set(parts) - set(test))), test) for test in tests]


def _up_to(period: int) -> Split:
    first = period * _PARTS_PER_PERIOD
    return Split(tuple(range(first)), tuple(range(first, first + _PARTS_PER_PERIOD)))


def fold_plan(folds: int, units: int) -> Plan:
    """`units` counts the rows or groups. Few folds are cut finer, to leave parts to tune on."""
    parts = tuple(range(min(units, folds * math.ceil((INNER_FOLDS - 1) / (folds - 1)))))
    return Plan(len(parts), tuple(_rotate(parts, folds)), parts)


def holdout_plan() -> Plan:
    train = tuple(range(INNER_FOLDS))
    return Plan(INNER_FOLDS + 1, (Split(train, (INNER_FOLDS,)),), train)


def time_plan(periods: int, holdout: bool, first: int = 1) -> Plan:
    """Each period from the `first` is predicted from earlier ones; with `holdout`, the last."""
    parts = periods * _PARTS_PER_PERIOD
    splits = tuple(_up_to(period) for period in range(periods - 1 if holdout else first, periods))
    return Plan(parts, splits, splits[0].train if holdout else tuple(range(parts)), True)


def draws(keys: Array, seed: int) -> Floats:
    """A seeded uniform number for each integer key: the SplitMix64 generator at that position."""
    state = keys.astype(np.uint64)
    state += np.uint64(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
    for multiplier, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27):
        state *= np.uint64(multiplier)
        state ^= state >> np.uint64(shift)
    state *= np.uint64(0x94D049BB133111EB)
    return np.asarray((state >> np.uint64(11)).view(np.int64) * 2.0**-53, np.float64)


def drawn_parts(keys: Array, parts: int, holdout: float | None, seed: int) -> Ints:
    """Parts for rows or groups too many to deal out evenly."""
    chance = draws(keys, seed)
    if holdout is None:
        return (chance * parts).astype(np.int64)
    return np.minimum((chance / (1 - holdout) * INNER_FOLDS).astype(np.int64), INNER_FOLDS)


def held_out_count(holdout: float, rows: int) -> int:
    return math.ceil(holdout * rows)


@dataclass(frozen=True)
class RowParts:
    """Gives rows their parts from their places alone."""

    rows: int
    parts: int
    holdout: float | None
    seed: int
    shuffle_limit: int = samples.SHUFFLED_HOLDOUT_ROWS

    def between(self, start: int, stop: int) -> Ints:
        if self.rows > (samples.BALANCED_ROWS if self.holdout is None else self.shuffle_limit):
            return drawn_parts(np.arange(start, stop), self.parts, self.holdout, self.seed)
        return _dealt(self)[start:stop].astype(np.int64)


@lru_cache(maxsize=1)
def _dealt(rule: RowParts) -> Array:
    order = np.arange(rule.rows, dtype=np.int32)
    np.random.RandomState(rule.seed).shuffle(order)
    parts = np.empty(rule.rows, np.int16)
    among = rule.parts if rule.holdout is None else INNER_FOLDS
    parts[order] = np.resize(np.arange(among, dtype=np.int16), rule.rows)
    if rule.holdout is not None:
        parts[order[: held_out_count(rule.holdout, rule.rows)]] = INNER_FOLDS
    return parts


def group_parts(sizes: Sequence[int], parts: int, holdout: float | None, seed: int) -> Ints:
    """A part for each group. In a shuffled order, each goes where there are fewest rows so far."""
    wanted = 0 if holdout is None else held_out_count(holdout, sum(sizes))
    lightest = [(0, part) for part in range(parts if holdout is None else INNER_FOLDS)]
    result = np.empty(len(sizes), np.int64)
    for place, group in enumerate(np.random.RandomState(seed).permutation(len(sizes))):
        if wanted > 0 and len(sizes) - place > 2:  # Two groups are left to tune on.
            wanted -= sizes[group]
            result[group] = INNER_FOLDS
        else:
            rows, part = lightest[0]
            heapq.heapreplace(lightest, (rows + sizes[group], part))
            result[group] = part
    return result


def period_starts(
    times: Array, folds: int, holdout: float | None, tested: float | None = None
) -> Array:
    """The time at which each period after the first begins. Equal times stay together.

    With `tested`, the folds share that much of the rows, and two periods come before them.
    """
    times = np.sort(times)
    if holdout is not None:
        training = len(times) - held_out_count(holdout, len(times))
        places = np.arange(1, INNER_FOLDS + 1) * training // INNER_FOLDS
    elif tested is not None:
        shares = np.append(0.7 * (1 - tested), 1 - tested * np.arange(folds, 0, -1) / folds)
        places = (shares * len(times) + 1e-9).astype(np.int64)
    else:
        places = np.arange(1, folds + 1) * len(times) // (folds + 1)
    second = np.searchsorted(times, times[0], side="right")
    return np.unique(times[np.maximum(places, second)]) if second < len(times) else times[:0]


def time_parts(times: Floats, starts: Floats, y: Floats) -> Ints:
    """Within a period a row's part follows from its values, whatever order the rows come in.

    Rows with no time count as the earliest, so they are learned from and never scored.
    """
    times = np.nan_to_num(times, nan=-np.inf)
    keys = (times + 0.0).view(np.uint64) ^ ((y + 0.0).view(np.uint64) >> np.uint64(7))
    within = (draws(keys, 0) * _PARTS_PER_PERIOD).astype(np.int64)
    return np.searchsorted(starts, times, side="right") * _PARTS_PER_PERIOD + within
