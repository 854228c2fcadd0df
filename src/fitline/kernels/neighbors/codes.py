"""Rows with categories: the points that share a level with a query, and the nearest of the rest."""

from typing import NamedTuple

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import inlined, vector_kernel
from fitline.kernels.llvm.norms import Metric
from fitline.kernels.neighbors.candidates import CROWDED, LIMIT, SIZE, Lists, append, close, review


class CodedPoints(NamedTuple):
    numbers: Floats
    codes: Array
    """Levels are numbered in one run over the categories. The last number is for no level."""


@inlined
def _first_shared(points: Array, point: int, queries: Array, query: int) -> int:
    for category in range(points.shape[1]):
        if points[point, category] == queries[query, category]:
            return category
    return -1


@vector_kernel
def list_sharers(
    lists: Lists, metric: Metric, points: CodedPoints, queries: CodedPoints, costs: Floats,
    starts: Ints, members: Ints,
) -> None:  # fmt: skip
    """Each level's `members` begin at its `starts`. A category that differs adds its cost."""
    for query in range(len(lists.counts)):
        for category in range(len(costs)):
            level = queries.codes[query, category]
            for at in range(starts[level], starts[level + 1]):
                point, distance = members[at], 0.0
                if _first_shared(points.codes, point, queries.codes, query) == category:
                    for j in range(len(costs)):
                        distance += costs[j] * (points.codes[point, j] != queries.codes[query, j])
                    for j in range(points.numbers.shape[1]):
                        distance += (points.numbers[point, j] - queries.numbers[query, j]) ** 2
                    append(lists, query, point, distance)
                    review(lists, query, metric)
        close(lists, query, metric)


@vector_kernel
def list_strangers(
    lists: Lists, metric: Metric, points: Array, queries: Array, cost: float, rows: Ints,
    nearest: Lists,
) -> None:  # fmt: skip
    """For some `rows`, add those of the `nearest` by numbers alone that share no level."""
    for row, query in enumerate(rows):
        if nearest.bounds[row, LIMIT] == CROWDED:
            lists.counts[query, SIZE], lists.bounds[query, LIMIT] = 0, CROWDED
        for at in range(nearest.counts[row, SIZE]):
            point = nearest.points[row, at]
            if _first_shared(points, point, queries, query) < 0:
                append(lists, query, point, nearest.distances[row, at] ** 2 + cost)
                review(lists, query, metric)
        close(lists, query, metric)
