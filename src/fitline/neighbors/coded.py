"""The search among rows whose last columns are the codes of categories.

A point that shares none of a query's levels is as far as its numbers say, plus a constant. So the
nearest points are among those that share a level, which an index lists, and those that are nearest
in their numbers alone, which any other search finds.

A common level has too many points to list, so it becomes a dummy among the numbers, and is not
counted as shared. Its category's rare levels have one dummy for the points and another for the
queries, which keeps every such pair a whole step apart.
"""

import math
from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.neighbors import COMMON_LEVEL_SHARE
from fitline.kernels.neighbors import codes
from fitline.kernels.neighbors.candidates import LIMIT, SPARE, Lists
from fitline.neighbors.finder import Finder, Scan

_RARE_POINT, _RARE_QUERY = -1, -2


class SharedLevels(Scan):
    def __init__(self, scan: Scan, finder_for: Callable[[Floats], Finder]) -> None:
        super().__init__(scan.points, scan.metric, scan.grains, scan.steps)
        self._sizes = self._codes(self.points).max(axis=0) + 1
        self._firsts = 1 + self._sizes.cumsum() - self._sizes
        levels = self._levels(self.points)
        counts = np.bincount(levels.ravel())
        self._is_rare = counts <= COMMON_LEVEL_SHARE * self.size

        places = np.flatnonzero(self._is_rare[levels])
        self._members = places[levels.ravel()[places].argsort(kind="stable")] // len(self.steps)
        self._starts = np.append(0, np.cumsum(counts * self._is_rare))

        commons = [np.unique(own[~self._is_rare[own]]).tolist() for own in levels.T]
        dummies = [[*common, _RARE_POINT, _RARE_QUERY] if common else [] for common in commons]
        self._dummy_levels = np.concatenate(dummies)
        self._dummy_categories = np.repeat(range(len(dummies)), list(map(len, dummies)))
        self._by_numbers = finder_for(self._with_dummies(self.points, levels, _RARE_POINT))
        self.batch = self._by_numbers.batch

    def _codes(self, rows: Floats) -> Ints:
        return np.rint(rows[:, -len(self.steps) :] / self.steps).astype(np.int64)

    def _levels(self, rows: Floats) -> Ints:
        """Numbered from 1 in one run over the categories. 0 is a level that no point has."""
        own = self._codes(rows)
        return np.where((own >= 0) & (own < self._sizes), own + self._firsts, 0)

    def _with_dummies(self, rows: Floats, levels: Ints, rare: int) -> Floats:
        levels = np.where(self._is_rare[levels], rare, levels).take(self._dummy_categories, axis=1)
        dummies = (levels == self._dummy_levels) * self.steps[self._dummy_categories] / math.sqrt(2)
        numbers = np.concatenate([rows[:, : -len(self.steps)], dummies], axis=1)
        return numbers if numbers.size else np.zeros((len(rows), 1))

    def cost(self) -> float:
        sizes = self._starts[1:] - self._starts[:-1]
        return self._by_numbers.cost() + float(sizes @ sizes) / self.size * (4 + len(self.grains))

    def collect(self, lists: Lists, queries: Floats) -> None:
        levels = self._levels(queries)
        listed = self._is_rare[levels]
        search = lists, self.metric, self.points, queries, self.steps, listed
        codes.list_sharers(*search, levels, self._starts, self._members)
        # A stranger differs in every listed level, which may already put it past the limit.
        rows = (lists.bounds[:, LIMIT] >= listed @ self.steps**2).nonzero()[0]
        if len(rows):
            numbers = self._with_dummies(queries, levels, _RARE_QUERY)[rows]
            room = lists.distances.shape[1] - SPARE
            codes.list_strangers(
                *search, rows, self._by_numbers.search(numbers, lists.wanted, room)
            )
