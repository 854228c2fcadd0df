"""Rows with categories: the points that share a level with a query, and the nearest of the rest.

`listed[query, category]` says whether the points that have the query's level there are listed.
"""

from fitline.arrays import Bools, Floats, Ints
from fitline.kernels.llvm.compiler import inlined, vector_kernel
from fitline.kernels.llvm.norms import Metric
from fitline.kernels.neighbors.candidates import CROWDED, LIMIT, SIZE, Lists, append, close, review
from fitline.kernels.neighbors.distances import coded_distance


@inlined
def _first_shared(point: Floats, query: Floats, listed: Bools) -> int:
    numbers = len(point) - len(listed)
    for category in range(len(listed)):
        if listed[category] & (point[numbers + category] == query[numbers + category]):
            return category
    return -1


@vector_kernel
def list_sharers(
    lists: Lists, metric: Metric, points: Floats, queries: Floats, steps: Floats, listed: Bools,
    levels: Ints, starts: Ints, members: Ints,
) -> None:  # fmt: skip
    """Each level's `members` begin at its `starts`."""
    for query, own in enumerate(queries):
        for category, level in enumerate(levels[query]):
            for point in members[starts[level] : starts[level + 1]]:
                if _first_shared(points[point], own, listed[query]) == category:
                    append(lists, query, point, coded_distance(metric, points[point], own, steps))
                    review(lists, query, metric)
        close(lists, query, metric)


@vector_kernel
def list_strangers(
    lists: Lists, metric: Metric, points: Floats, queries: Floats, steps: Floats, listed: Bools,
    rows: Ints, nearest: Lists,
) -> None:  # fmt: skip
    """For some `rows`, add those of the `nearest` by numbers alone that share no level."""
    for row, query in enumerate(rows):
        if nearest.bounds[row, LIMIT] == CROWDED:
            lists.counts[query, SIZE], lists.bounds[query, LIMIT] = 0, CROWDED
        own = queries[query]
        for point in nearest.points[row, : nearest.counts[row, SIZE]]:
            if _first_shared(points[point], own, listed[query]) < 0:
                append(lists, query, point, coded_distance(metric, points[point], own, steps))
                review(lists, query, metric)
        close(lists, query, metric)
