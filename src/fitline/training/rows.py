"""Rows as the methods see them: numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.evaluation.folds import FoldParts


@dataclass(frozen=True)
class Rows:
    """Treat the arrays as read-only: they are shared. `x` is in Fortran order."""

    x: Floats
    y: Floats
    weights: Floats | None
    cells: Ints
    positions: Ints
    """Each row's place in the input, from 0."""

    def __len__(self) -> int:
        return len(self.y)

    def with_x(self, x: Floats) -> "Rows":
        return replace(self, x=x)

    def among(self, cells: FoldParts) -> Bools:
        wanted = np.zeros(max(max(cells, default=0), self.cells.max(initial=0)) + 1, bool)
        wanted[list(cells)] = True
        return wanted[self.cells]

    def take(self, which: Bools | Ints) -> "Rows":
        if which.dtype == bool:
            if which.all():
                return self
            which = np.flatnonzero(which)
        weights = None if self.weights is None else self.weights[which]
        x = self.x.T.take(which, axis=1).T
        return Rows(x, self.y[which], weights, self.cells[which], self.positions[which])


def joined(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]

    def join(name: str) -> Array:
        return np.concatenate([getattr(part, name).T for part in parts], axis=-1).T

    weights = None if parts[0].weights is None else join("weights")
    return Rows(join("x"), join("y"), weights, join("cells"), join("positions"))
