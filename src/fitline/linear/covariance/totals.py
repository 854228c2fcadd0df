"""Scores summed over the rows that share their keys, in key order and in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import inference as budgets

_FLOAT_SIZE = np.int64(2**63 - 1)
"""The bits of a float but for its sign."""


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
        return KeyedScores(
            np.concatenate([p.values for p in parts]), np.concatenate([p.keys for p in parts])
        )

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
        totals = np.empty((self.values.shape[1], len(used)))
        for total, column in zip(totals, self.values.T, strict=True):
            total[:] = np.bincount(codes, column)[used]
        return KeyedScores(totals.T, self.keys[example[used]])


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


After: TypeAlias = tuple[int, ...] | None
"""The last key that an earlier pass dealt with."""


@dataclass(frozen=True)
class KeyTotals:
    """The totals of the lowest keys, as many as the budget holds. Those of batches merge.

    A key that is among the lowest of all is so in every batch, so its total is whole.
    """

    pieces: tuple[KeyedScores, ...]
    is_cut: bool = False

    @classmethod
    def of(cls, scores: KeyedScores, after: After = None) -> "KeyTotals":
        if after is not None:
            first, last = scores.keys[:, 0], scores.keys[:, -1]
            scores = scores.take((first > after[0]) | ((first == after[0]) & (last > after[-1])))
        totals = scores.summed()
        most = max(budgets.KEY_TOTAL_VALUES // (totals.values.shape[1] + 2), 1)
        return cls((totals,)) if len(totals) <= most else cls((totals.take(np.arange(most)),), True)

    def merge(self, other: "KeyTotals") -> "KeyTotals":
        both = KeyTotals(self.pieces + other.pieces, self.is_cut or other.is_cut)
        # Summing only when the pieces have doubled keeps the work in step with the rows.
        sizes = list(map(len, both.pieces))
        return both.settled() if sum(sizes) > 2 * sizes[0] else both

    def settled(self) -> "KeyTotals":
        if len(self.pieces) == 1:
            return self
        whole = KeyTotals.of(KeyedScores.joined(*self.pieces))
        return KeyTotals(whole.pieces, whole.is_cut or self.is_cut)

    def runs(self, next_pass: Callable[[After], "KeyTotals"]) -> Iterator[KeyedScores]:
        """The totals of every key. Those that did not fit come from further passes."""
        found = self.settled()
        while found.is_cut:
            yield found.pieces[0]
            found = next_pass(tuple(found.pieces[0].keys[-1].tolist())).settled()
        yield found.pieces[0]
