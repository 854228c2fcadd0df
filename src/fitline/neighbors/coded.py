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
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Array, Bools, Floats
from fitline.budgets.neighbors import COMMON_LEVEL_SHARE
from fitline.kernels.neighbors import codes
from fitline.kernels.neighbors.candidates import LIMIT, SPARE, Lists
from fitline.kernels.neighbors.codes import CodedPoints
from fitline.neighbors.finder import Finder, empty_lists


@dataclass(frozen=True)
class Mismatches:
    """A Euclidean distance, in which two levels of a category are always the same step apart.

    The last columns hold whole multiples of their `steps`. A negative one is no known level.
    """

    steps: Floats

    def numbers(self, rows: Array) -> Floats:
        """The other columns, or zeros if there are none."""
        numbers = np.ascontiguousarray(rows[:, : -len(self.steps)])
        return numbers if numbers.shape[1] else np.zeros((len(rows), 1))

    def codes(self, rows: Array) -> Array:
        return np.rint(rows[:, -len(self.steps) :] / self.steps).astype(np.int32, order="C")


class SharedLevels(Finder):
    def __init__(
        self, points: Array, distance: Mismatches, finder_for: Callable[[Floats], Finder]
    ) -> None:
        self._distance, own = distance, distance.codes(points)
        self._sizes = own.max(axis=0) + 1
        self._unknown = int(self._sizes.sum())
        """The level of a query that no point has. The next number is no query's level."""
        levels = self._levels(points)
        counts = np.bincount(levels.ravel(), minlength=self._unknown + 1)
        self._is_rare = counts <= COMMON_LEVEL_SHARE * len(points)
        self._common = [np.unique(each[~self._is_rare[each]]) for each in levels.T]
        self._by_numbers = by_numbers = finder_for(self._with_dummies(points, are_queries=False))
        grains = np.append(by_numbers.grains, np.zeros(len(distance.steps)))
        super().__init__(len(points), by_numbers.metric, grains)
        self.batch = by_numbers.batch

        self._points = self._coded(points, self._unknown + 1)
        self._listed = np.ascontiguousarray(self._points.codes[:, : len(self._sizes)])
        places = np.flatnonzero(self._is_rare[levels])
        rare = levels.ravel()[places]
        self._members = places[np.argsort(rare, kind="stable")] // len(self._sizes)
        self._starts = np.cumsum(np.bincount(rare + 1, minlength=2 * self._unknown + 4))

    def _levels(self, rows: Array) -> Array:
        """Numbered in one run over the categories."""
        own, sizes = self._distance.codes(rows), self._sizes
        return np.where((own >= 0) & (own < sizes), own + np.cumsum(sizes) - sizes, self._unknown)

    def _coded(self, rows: Array, unlisted: int) -> CodedPoints:
        """Each category comes twice: with its rare levels, to be listed, and with all its levels,
        numbered past any that is listed, to be measured."""
        levels = self._levels(rows)
        both = np.where(self._is_rare[levels], levels, unlisted), levels + self._unknown + 2
        return CodedPoints(
            self._distance.numbers(rows), np.hstack(both).astype(np.int32, order="C")
        )

    def _with_dummies(self, rows: Array, *, are_queries: bool = True) -> Floats:
        columns, steps = [self._distance.numbers(rows)], self._distance.steps
        for levels, common, step in zip(self._levels(rows).T, self._common, steps, strict=True):
            if len(common):
                is_rare = self._is_rare[levels, None] & [are_queries, not are_queries]
                columns.append(np.c_[levels[:, None] == common, is_rare] * (step / math.sqrt(2)))
        return np.ascontiguousarray(np.hstack(columns))

    def cost(self) -> float:
        sharers = np.sum(np.diff(self._starts) ** 2) / self.size
        return self._by_numbers.cost() + float(sharers) * (4 + len(self.grains))

    def set_blurs(self, bounds: Floats, queries: Floats) -> None:
        self._by_numbers.set_blurs(bounds, self._with_dummies(queries))

    def collect(self, lists: Lists, queries: Floats) -> None:
        coded, costs = self._coded(queries, self._unknown), self._distance.steps**2
        index = np.append(0 * costs, costs), self._starts, self._members
        codes.list_sharers(lists, self.metric, self._points, coded, *index)
        listed = np.ascontiguousarray(coded.codes[:, : len(costs)])
        has_dummies = np.array([len(common) > 0 for common in self._common])
        least = self._is_rare[self._levels(queries)] @ costs
        if len(rows := np.flatnonzero(lists.bounds[:, LIMIT] >= least)):
            finder, numbers = self._by_numbers, self._with_dummies(queries[rows])
            room = lists.distances.shape[1] - SPARE
            nearest = empty_lists(len(rows), lists.wanted, room, finder.margin)
            finder.set_blurs(nearest.bounds, numbers)
            finder.fill(nearest, numbers)
            constant = float(costs[~has_dummies].sum())
            codes.list_strangers(lists, self.metric, self._listed, listed, constant, rows, nearest)

    def slacks(self, lists: Lists, queries: Any, marks: Bools) -> Floats:
        return self._by_numbers.slacks(lists, self._with_dummies(queries), marks)
