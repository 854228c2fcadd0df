"""Scores summed over the rows that share their keys, in key order and in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import inference as budgets
from fitline.execution.source import Source
from fitline.execution.spill import Spill

_FLOAT_SIZE = np.int64(2**63 - 1)
"""The bits of a float but for its sign."""
_MARKS_IN_A_RUN = 1000
"""Each batch may add a mark's worth to a run, so hundreds of batches leave it near its size."""


class KeyedScores(NamedTuple):
    """Each row's share of the gradient at the fit, (n, k), and one or two keys for it, (n, m)."""

    values: Floats
    keys: Ints

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, which: Array | slice) -> "KeyedScores":
        return KeyedScores(self.values[which], self.keys[which])

    def joined(self, *others: "KeyedScores") -> "KeyedScores":
        parts = [part for part in (self, *others) if len(part)] or [self]
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values.T for part in parts], axis=1).T
        return KeyedScores(values, np.concatenate([part.keys for part in parts]))

    def packed(self) -> "KeyedScores":
        """In arrays of its own, which are written to a file as they are."""
        return KeyedScores(np.array(self.values, order="F"), np.array(self.keys))

    def by(self, way: int) -> "KeyedScores":
        """With only one of the keys."""
        return KeyedScores(self.values, self.keys[:, way : way + 1])

    def summed(self) -> "KeyedScores":
        """One row for each distinct key, in rising order."""
        if not len(self):
            return self
        codes = reduce(lambda a, b: _dense(a * (int(b.max()) + 1) + b), map(_dense, self.keys.T))
        example = np.full(int(codes.max()) + 1, -1)
        example[codes] = np.arange(len(codes))
        used = np.flatnonzero(example >= 0)
        rows, totals = example[used], np.empty((self.values.shape[1], len(used)))
        for total, column in zip(totals, self.values.T, strict=True):
            total[:] = column[rows] if len(used) == len(codes) else np.bincount(codes, column)[used]
        return KeyedScores(totals.T, self.keys[rows])


def _dense(keys: Ints) -> Ints:
    """Small numbers from 0, in the keys' order. Keys that are close together need no sorting."""
    low = int(keys.min())
    if int(keys.max()) - low < 4 * len(keys):
        return keys - low
    return np.unique(keys, return_inverse=True)[1]


def number_keys(values: Array) -> Ints:
    """Keys that are equal where the numbers are, and the same in every batch."""
    if values.dtype.kind != "f":
        return values.astype(np.int64)
    values = values.astype(np.float64, copy=False)
    # Any other float that is not subnormal has bits which read as an integer past 2^52.
    whole = (values == np.floor(values)) & (abs(values) < 2**52)
    return np.where(whole, np.where(whole, values, 0).astype(np.int64), values.view(np.int64))


def order_keys(times: Array) -> Ints:
    """Keys in the order of the times."""
    if times.dtype.kind != "f":
        return times.astype(np.int64)
    bits = times.astype(np.float64, copy=False).view(np.int64)
    return np.where(bits < 0, -(bits & _FLOAT_SIZE), bits)


Runs: TypeAlias = Callable[[], Iterator[KeyedScores]]
"""Gives the totals of every key, in rising order and in runs, as often as it is called."""


@dataclass(frozen=True)
class KeyTotals:
    """The totals of the keys, for as long as the budget holds them. Those of batches merge."""

    pieces: tuple[KeyedScores, ...]
    """Empty once they are too many."""
    marks: tuple[Ints, ...]
    """Evenly spaced keys of each batch, which show how to cut all of them into runs."""

    @classmethod
    def of(cls, scores: KeyedScores) -> "KeyTotals":
        totals = scores.summed()
        gap = max(_most_keys(totals) // _MARKS_IN_A_RUN, 1)
        return cls((totals,), (totals.keys[::gap].copy(),))

    def merge(self, other: "KeyTotals") -> "KeyTotals":
        pieces = self.pieces + other.pieces if self.pieces and other.pieces else ()
        # Summing only when the pieces have doubled keeps the work in step with the rows.
        if pieces and sum(map(len, pieces)) > 2 * len(pieces[0]):
            whole = _summed(pieces)
            pieces = (whole,) if len(whole) <= _most_keys(whole) else ()
        return KeyTotals(pieces, self.marks + other.marks)

    def runs(self, batches: Source[KeyedScores]) -> Runs:
        """If the totals did not fit, one more pass sorts them into a temporary file."""
        if self.pieces:
            whole = _summed(self.pieces)
            return lambda: iter([whole])
        marks = np.sort(_comparable(np.concatenate(self.marks)))
        edges, spill = np.unique(marks[_MARKS_IN_A_RUN::_MARKS_IN_A_RUN]), Spill()

        def cut(scores: KeyedScores) -> list[KeyedScores]:
            totals = scores.summed()
            ends = [0, *np.searchsorted(_comparable(totals.keys), edges), len(totals)]
            return [totals.take(slice(*pair)).packed() for pair in pairwise(ends)]

        places = [list(map(spill.put, own)) for own in batches.stream(cut, "Sorting scores")]

        def read() -> Iterator[KeyedScores]:
            runs = (_summed(list(map(spill.get, own))) for own in zip(*places, strict=True))
            return filter(len, runs)

        return read


def _most_keys(scores: KeyedScores) -> int:
    return budgets.KEY_TOTAL_VALUES // (len(scores.values.T) + 2)


def _summed(pieces: Sequence[KeyedScores]) -> KeyedScores:
    """Of pieces that are each summed already."""
    return pieces[0] if len(pieces) == 1 else KeyedScores.joined(*pieces).summed()


def _comparable(keys: Ints) -> Array:
    """Each row of keys as one value, which sorts as they do."""
    rows = np.ascontiguousarray(keys)
    return rows.view([("", rows.dtype)] * rows.shape[1])[:, 0]
