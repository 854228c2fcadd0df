"""Kernel ridge regression on overlapping leaves of a fixed size, so that its cost is linear.

The rows are halved along their main axis until the cells are small. A leaf is a cell with the
rows nearest to it, and has its own exact fit. Its say in a prediction fades from the cell's edge
to its farthest row, so predictions do not jump from one leaf to the next.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import kernel as budget
from fitline.budgets.memory import LARGE_BLOCK_VALUES
from fitline.execution.threads import even_slices, parallel_map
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

    @cached_property
    def _own_points(self) -> list[Array]:
        return [np.asfortranarray(self.points[leaf.rows]) for leaf in self.leaves]

    @cached_property
    def _faces(self) -> tuple[Floats, Floats]:
        """Normals and offsets by face and leaf, in units of its reach. One it lacks has zeros."""
        shape = max(len(leaf.offsets) for leaf in self.leaves), len(self.leaves)
        normals, offsets = np.zeros((*shape, self.points.shape[1])), np.zeros((*shape, 1))
        for place, leaf in enumerate(self.leaves):
            own = slice(len(leaf.offsets)), place
            normals[own], offsets[*own, 0] = leaf.normals.T / leaf.reach, leaf.offsets / leaf.reach
        return normals, offsets

    def predict(self, distance: Distance, points: Array) -> Floats:
        normals, offsets = self._faces
        if len(points) > 1 and len(points) * offsets.size > LARGE_BLOCK_VALUES:
            halves = even_slices(len(points), 2)
            return np.concatenate([self.predict(distance, points[half]) for half in halves])
        outside = normals @ distance.laid_out(points).T
        outside -= offsets
        np.maximum(outside, 0, out=outside)
        says = np.maximum(1 - np.sqrt(np.einsum("flr,flr->lr", outside, outside)), 0) ** 2
        fits = np.zeros(says.shape)
        for place in says.any(axis=1).nonzero()[0].tolist():
            near, own = says[place].nonzero()[0], self._own_points[place]
            for start in range(0, len(near), budget.PREDICTED_AT_ONCE):
                rows = near[start : start + budget.PREDICTED_AT_ONCE]
                similarities = distance.similarities(distance.squares(points.take(rows, 0), own))
                # Unlike a matrix product, this rounds a row the same way in any batch.
                fits[place][rows] = np.vecdot(similarities, self.leaves[place].coefficients)
        predictions: Floats = (says * fits).sum(axis=0) / says.sum(axis=0)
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
