"""Kernel ridge regression on overlapping leaves of a fixed size, so that its cost is linear.

The rows are halved along their main axis until the cells are small. A leaf is a cell with the
rows nearest to it, and has its own exact fit. Its say in a prediction fades from the cell's edge
to its farthest row, so predictions do not jump from one leaf to the next.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import kernel as budget
from fitline.execution.threads import parallel_map
from fitline.models.kernel.distance import Distance
from fitline.models.kernel.system import RidgeSystem

_CANDIDATES = 3
"""A branch keeps this many times its own rows in view, so that no leaf looks at them all."""


@dataclass(frozen=True)
class Leaf:
    normals: Floats
    offsets: Floats
    """The cell is where `layout @ normals <= offsets`."""
    reach: float
    """How far outside the cell its rows go."""
    rows: Ints
    coefficients: Array

    def say(self, layout: Array) -> Floats:
        outside = np.linalg.norm(np.maximum(layout @ self.normals - self.offsets, 0), axis=1)
        say: Floats = np.maximum(1 - outside / self.reach, 0) ** 2
        return say


@dataclass(frozen=True)
class Leaves:
    points: Array
    """The distinct training rows, as the distance places them."""
    leaves: tuple[Leaf, ...]

    def __post_init__(self) -> None:
        def is_sound(leaf: Leaf) -> bool:
            return bool(
                leaf.normals.shape == (self.points.shape[1], len(leaf.offsets))
                and leaf.rows.shape == leaf.coefficients.shape
                and 0 <= leaf.rows.min() <= leaf.rows.max() < len(self.points)
                and leaf.reach > 0
            )

        is_typed = self.points.ndim == 2 and self.points.dtype == np.float32
        if not (is_typed and self.leaves and all(map(is_sound, self.leaves))):
            raise ValueError("the kernel model's leaves do not match its rows")

    def predict(self, distance: Distance, points: Array) -> Floats:
        layout, (sums, says) = distance.laid_out(points), np.zeros((2, len(points)))
        for leaf in self.leaves:
            say, own = leaf.say(layout), self.points[leaf.rows]
            near = np.flatnonzero(say)
            for start in range(0, len(near), budget.PREDICTED_AT_ONCE):
                rows = near[start : start + budget.PREDICTED_AT_ONCE]
                similarities = distance.similarities(distance.squares(points[rows], own))
                # Unlike a matrix product, this rounds a row the same way in any batch.
                sums[rows] += say[rows] * np.vecdot(similarities, leaf.coefficients)
            says += say
        predictions: Floats = sums / says
        return predictions


def fit_leaves(
    distance: Distance, points: Array, y: Floats, weights: Floats, penalty: float
) -> Leaves:
    """`y` is centred and scaled."""
    # Equal rows act as one row with their total weight and their mean target.
    keys = points.view(f"V{points[0].nbytes}").ravel()
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(places, weights)
    points, y = points[firsts], np.bincount(places, weights * y) / totals
    layout = distance.laid_out(points)

    def solved(cell: _Cell) -> Leaf:
        rows, outside = cell.rows[: budget.LEAF_ROWS], cell.outside[: budget.LEAF_ROWS]
        similarities = distance.similarities(distance.squares(points[rows], points[rows]))
        coefficients = RidgeSystem(similarities, penalty / totals[rows]).solve(y[rows])
        reach = max(math.sqrt(outside[-1]), float(np.finfo(np.float32).eps))
        return Leaf(cell.normals, cell.offsets, reach, rows, coefficients)

    count = len(points)
    root = _Cell(np.empty((layout.shape[1], 0)), np.empty(0), np.arange(count), count, 0 * y)
    cells = 1 if count <= budget.LEAF_ROWS else math.ceil(count / budget.CELL_ROWS)
    leaves = parallel_map(solved, list(root.divided(layout, cells)))
    return Leaves(points, tuple(leaves))


@dataclass(frozen=True)
class _Cell:
    normals: Floats
    offsets: Floats
    rows: Ints
    """Its `own` rows, and then others from the nearest."""
    own: int
    outside: Floats
    """For each of the rows, the sum of its squared distances beyond the cell's faces."""

    def divided(self, layout: Array, cells: int) -> Iterator["_Cell"]:
        """Into cells of equally many rows."""
        if cells == 1:
            yield self
            return
        sample = layout[self.rows[: self.own : 1 + self.own // budget.AXES_ROWS]]
        sample = sample - sample.mean(axis=0)
        axis = np.linalg.eigh(sample.T @ sample)[1][:, -1]
        along = layout[self.rows] @ axis
        order = np.argsort(along[: self.own], kind="stable")
        lower = self.own * (cells // 2) // cells
        cut = along[order[lower - 1 : lower + 1]].mean()
        halves = (1, order[:lower], cells // 2), (-1, order[lower:], cells - cells // 2)
        for side, own, share in halves:
            outside = self.outside + np.maximum(side * (along - cut), 0) ** 2
            outside[own] = -1  # Before rows that only tie with them.
            kept = np.argsort(outside, kind="stable")[: _CANDIDATES * len(own)]
            faces = np.c_[self.normals, side * axis], np.r_[self.offsets, side * cut]
            half = _Cell(*faces, self.rows[kept], len(own), np.maximum(outside[kept], 0))
            yield from half.divided(layout, share)
