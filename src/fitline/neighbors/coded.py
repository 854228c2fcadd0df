"""The search among rows whose last columns are the codes of categories.

A point that shares none of a query's levels is as far as its numbers say, plus a constant. So the
nearest points are among those that share a level, which an index lists, and those that are nearest
in their numbers alone, which any other search finds.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Array, Bools, Floats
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
    def __init__(self, points: Array, distance: Mismatches, by_numbers: Finder) -> None:
        grains = np.append(by_numbers.grains, np.zeros(len(distance.steps)))
        super().__init__(len(points), by_numbers.metric, grains)
        self._distance, self._by_numbers, self.batch = distance, by_numbers, by_numbers.batch
        self._sizes = distance.codes(points).max(axis=0) + 1
        self._points = self._coded(points, self._sizes.sum() + 1)
        levels = self._points.codes.ravel()
        self._members = np.argsort(levels, kind="stable") // len(self._sizes)
        self._starts = np.cumsum(np.bincount(levels + 1, minlength=self._sizes.sum() + 2))

    def _coded(self, rows: Array, no_level: int) -> CodedPoints:
        own, sizes = self._distance.codes(rows), self._sizes
        levels = np.where((own >= 0) & (own < sizes), own + np.cumsum(sizes) - sizes, no_level)
        return CodedPoints(self._distance.numbers(rows), levels.astype(np.int32, order="C"))

    def cost(self) -> float:
        sharers = np.sum(np.diff(self._starts) ** 2) / self.size
        return self._by_numbers.cost() + float(sharers) * (4 + len(self.grains))

    def set_blurs(self, bounds: Floats, queries: Floats) -> None:
        self._by_numbers.set_blurs(bounds, self._distance.numbers(queries))

    def collect(self, lists: Lists, queries: Floats) -> None:
        coded, costs = self._coded(queries, self._sizes.sum()), self._distance.steps**2
        points, farthest = self._points, float(costs.sum())
        codes.list_sharers(lists, self.metric, points, coded, costs, self._starts, self._members)
        if len(rows := np.flatnonzero(lists.bounds[:, LIMIT] >= farthest)):
            finder, numbers = self._by_numbers, coded.numbers[rows]
            room = lists.distances.shape[1] - SPARE
            nearest = empty_lists(len(rows), lists.wanted, room, finder.margin)
            finder.set_blurs(nearest.bounds, numbers)
            finder.fill(nearest, numbers)
            codes.list_strangers(
                lists, self.metric, points.codes, coded.codes, farthest, rows, nearest
            )

    def slacks(self, lists: Lists, queries: Any, marks: Bools) -> Floats:
        return self._by_numbers.slacks(lists, self._distance.numbers(queries), marks)
