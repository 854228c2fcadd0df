"""Rows as the methods see them: numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Bools, Floats, Ints, weights_at, weights_or_ones
from fitline.evaluation.folds import FoldParts
from fitline.linear.categories.matrix import Matrix, rows_of, stacked


@dataclass(frozen=True)
class Rows:
    """Treat the arrays as read-only: they are shared. `x` is in Fortran order."""

    x: Matrix
    y: Floats
    weights: Floats | None
    parts: Ints
    positions: Ints
    """Each row's place in the input, from 0."""
    keys: Ints | None = None
    """For standard errors, a column for each way of clustering, or the series and the time."""

    def __len__(self) -> int:
        return len(self.y)

    @property
    def each_weight(self) -> Floats:
        """1 for every row, if they have none."""
        return weights_or_ones(self.weights, len(self))

    @property
    def units(self) -> Ints | None:
        """Each row's cluster, numbered from 0, if any cluster has several rows."""
        if self.keys is None:
            return None
        clusters, units = np.unique(self.keys[:, 0], return_inverse=True)
        return units if len(clusters) < len(self) else None

    def with_x(self, x: Matrix) -> "Rows":
        return replace(self, x=x)

    def among(self, parts: FoldParts) -> Bools:
        wanted = np.zeros(max(max(parts, default=0), self.parts.max(initial=0)) + 1, bool)
        wanted[list(parts)] = True
        return wanted[self.parts]

    def first_copies(self) -> Ints:
        """The rows that repeat no earlier one, since a copy is no further evidence."""
        mixed = self.x @ np.random.default_rng(0).uniform(1, 2, self.x.shape[1])
        return np.sort(np.unique(mixed.astype(np.float32) + 1j * self.y, return_index=True)[1])

    def take(self, which: Bools | Ints) -> "Rows":
        if which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)
        weights = weights_at(self.weights, which)
        x = rows_of(self.x, which)
        keys = None if self.keys is None else self.keys[which]
        return Rows(x, self.y[which], weights, self.parts[which], self.positions[which], keys)


def joined(batches: Sequence[Rows]) -> Rows:
    if len(batches) == 1:
        return batches[0]

    def join(name: str) -> Matrix:
        return stacked([getattr(rows, name) for rows in batches])

    weights = None if batches[0].weights is None else join("weights")
    keys = None if batches[0].keys is None else join("keys")
    return Rows(join("x"), join("y"), weights, join("parts"), join("positions"), keys)
