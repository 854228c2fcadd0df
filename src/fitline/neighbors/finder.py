"""What every way of searching provides, and the two that look at every point."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.budgets.memory import BLOCK_VALUES
from fitline.budgets.solvers import KNN_SHORTCUTS_FROM_ROWS
from fitline.errors import FitlineError
from fitline.kernels.neighbors import candidates, ties
from fitline.kernels.neighbors.candidates import (
    BLUR,
    CLEAR,
    DUE,
    LIMIT,
    NEAR_BLUR,
    SHORT,
    SIZE,
    SPARE,
    Lists,
)
from fitline.kernels.neighbors.distances import Metric, minkowski

EPSILON = 2.0**-52
GRAIN = 4 * EPSILON
"""The "few ulps": a coordinate may be off by this share of its size."""
NO_FLOATS = np.empty(0)


def empty_lists(count: int, wanted: int, room: int, margin: float) -> Lists:
    counts, bounds = np.zeros((count, 2), np.uint32), np.zeros((count, 4))
    counts[:, DUE], bounds[:, LIMIT] = wanted, np.inf
    shape = count, (room + SPARE) | 8  # Rows a power of two apart would share the cache badly.
    return Lists(np.empty(shape), np.empty(shape, np.uint32), counts, bounds, wanted, margin)


class Finder(ABC):
    """Fills lists of candidates for queries, which come a batch at a time."""

    batch = 4096
    """The most queries worth taking at once."""

    def __init__(self, size: int, metric: Metric, grains: Floats) -> None:
        self.size = size
        self.metric = metric
        self.grains = grains
        """GRAIN, or 0 for a constant column: its rounding moves all the distances together."""
        self.rounding = (16 + len(grains) / 2) * EPSILON
        """The share by which arithmetic may part two equal distances."""
        self.margin = 2 * self.rounding

    def cost(self) -> float:
        """About how many nanoseconds a query takes."""
        return self.size * (2 + len(self.grains) / 4)

    def prepared(self, queries: Any) -> Any:
        dense = queries if isinstance(queries, np.ndarray) else queries.toarray()
        return np.ascontiguousarray(dense, np.float64)

    def order(self, queries: Any, n_jobs: int | None) -> Ints:
        """An order of the queries in which each finds the last one's points still in the cache."""
        return np.arange(queries.shape[0])

    def set_blurs(self, bounds: Floats, queries: Any) -> None:
        """A blur is at least the slack of any candidate."""
        bounds[:, BLUR] = abs(queries) @ self.grains

    def search(self, queries: Any, wanted: int, room: int) -> Lists:
        """List each query's wanted points, and all that may tie with them, nearest first."""
        lists = empty_lists(queries.shape[0], wanted, room, self.margin)
        self.set_blurs(lists.bounds, queries)
        self.collect(lists, queries)
        self.sort(lists)
        return lists

    def sort(self, lists: Lists) -> None:
        spare, slots = np.empty(SHORT + SPARE), np.empty((2, SHORT), np.uint32)
        if not candidates.sort_lists(lists, self.metric, spare, slots):
            return
        for query in (lists.counts[:, SIZE] > SHORT).nonzero()[0].tolist():
            listed = query, slice(lists.counts[query, SIZE])
            distances, points = lists.distances[listed], lists.points[listed]
            order = distances.argsort()
            distances[:], points[:] = distances[order], points[order]

    @abstractmethod
    def collect(self, lists: Lists, queries: Any) -> None:
        """Fill the lists with reduced distances, in any order."""

    def slacks(self, lists: Lists, queries: Any, marks: Bools) -> Floats:
        """How far the rounding of coordinates may have moved each distance of the marked lists."""
        return np.zeros(lists.distances.shape)


class Scan(Finder):
    """Measures every pair. It needs no building, so it serves small jobs and a few queries."""

    def __init__(
        self, points: Array, metric: Metric, grains: Floats, steps: Floats = NO_FLOATS
    ) -> None:
        """With `steps`, the last columns are codes; see `Mismatches`."""
        super().__init__(len(points), metric, grains)
        self.points, self.steps = points, steps

    @cached_property
    def _coarse(self) -> dict[int, Floats]:
        """The values of each column whose rounding rivals another's spread, as timestamps' can."""
        sample = self.points[:: 1 + self.size // 64]
        spreads = sample.std(axis=0, dtype=np.float64)
        narrowest = spreads.min(where=spreads > 0, initial=np.inf)
        coarse = (abs(sample).max(axis=0) * self.grains > 1e-4 * narrowest) & (spreads > narrowest)
        ends = [-np.inf, np.inf]
        return {j: np.unique(np.append(self.points[:, j], ends)) for j in coarse.nonzero()[0]}

    def set_blurs(self, bounds: Floats, queries: Floats) -> None:
        """A coarse column blurs only distances long enough for a point to differ in it."""
        super().set_blurs(bounds, queries)
        if self.size <= KNN_SHORTCUTS_FROM_ROWS or not self._coarse:
            return
        fine, clear = self.grains.copy(), np.full(len(queries), np.inf)
        for column, values in self._coarse.items():
            own, fine[column] = queries[:, column], 0
            below, above = values.searchsorted(own) - 1, values.searchsorted(own, "right")
            clear = np.minimum(clear, np.minimum(own - values[below], values[above] - own))
        bounds[:, CLEAR], bounds[:, NEAR_BLUR] = clear - 2 * bounds[:, BLUR], abs(queries) @ fine

    def collect(self, lists: Lists, queries: Floats) -> None:
        candidates.scan_rows(lists, self.metric, self.points, queries, self.steps)

    def slacks(self, lists: Lists, queries: Floats, marks: Bools) -> Floats:
        slacks = np.empty(lists.distances.shape)
        ties.measure_slacks(lists, self.metric, self.points, queries, self.grains, marks, slacks)
        return slacks


class Measured(Finder):
    """Any other distance, as a function from queries and points to a matrix."""

    def __init__(self, points: Any, measure: Callable[[Any, Any], Array]) -> None:
        super().__init__(points.shape[0], minkowski(1, 1), np.zeros(points.shape[1]))
        self.points, self.measure = points, measure
        self.batch = max(1, BLOCK_VALUES // self.size)

    def prepared(self, queries: Any) -> Any:
        return queries if isinstance(queries, np.ndarray) else queries.tocsr()

    def set_blurs(self, bounds: Floats, queries: Any) -> None:
        """Nothing is known of what the rounding of coordinates does to this distance."""

    def collect(self, lists: Lists, queries: Any) -> None:
        distances = np.array(self.measure(queries, self.points), np.float64, order="C")
        if distances.shape != (queries.shape[0], self.size) or not (distances >= 0).all():
            raise FitlineError(
                "The metric must give each query a distance of at least 0 to each training row, "
                "but some are negative or undefined. Choose another metric, or drop those rows."
            )
        candidates.scan_distances(lists, self.metric, distances)
