"""Sparse rows: only the columns that a point shares with the query change its estimate."""

from typing import NamedTuple

from fitline.arrays import Bools, Floats, Ints
from fitline.kernels.llvm.compiler import helper, vector_kernel
from fitline.kernels.llvm.norms import Metric, add_term
from fitline.kernels.neighbors.candidates import LIMIT, SIZE, Lists, append, close, review
from fitline.kernels.neighbors.distances import reduced_distance, root


class Compressed(NamedTuple):
    """A matrix by rows or by columns, with sorted indices."""

    starts: Ints
    indices: Ints
    values: Floats


@helper
def _measure(
    metric: Metric, points: Compressed, point: int, queries: Compressed, query: int, pair: Floats
) -> float:
    """Lay the two rows side by side on the columns that either has, and measure them there."""
    i, last = points.starts[point], points.starts[point + 1]
    j, end = queries.starts[query], queries.starts[query + 1]
    length = 0
    while i < last or j < end:
        from_point = i < last and (j == end or points.indices[i] <= queries.indices[j])
        from_query = j < end and (i == last or queries.indices[j] <= points.indices[i])
        pair[0, length] = points.values[i] if from_point else 0.0
        pair[1, length] = queries.values[j] if from_query else 0.0
        i += from_point
        j += from_query
        length += 1
    return reduced_distance(metric, pair[0, :length], pair[1])


@vector_kernel
def search_sparse(
    lists: Lists,
    metric: Metric,
    points: Compressed,
    columns: Compressed,
    norms: Floats,
    error: float,
    queries: Compressed,
    floors: Floats,
    pair: Floats,
) -> None:
    """`norms` are the points' reduced norms. No sum bounds the largest difference from below."""
    for query in range(len(lists.counts)):
        norm = 0.0
        for point in range(len(norms)):
            floors[point] = norms[point] * (1 - error)
        for j in range(queries.starts[query], queries.starts[query + 1]):
            column, value = queries.indices[j], queries.values[j]
            norm = add_term(metric, norm, value)
            for i in range(columns.starts[column], columns.starts[column + 1]):
                apart = add_term(metric, add_term(metric, 0.0, value), columns.values[i])
                floors[columns.indices[i]] += add_term(metric, -apart, value - columns.values[i])
        for point in range(len(norms)):
            if (
                metric.norm > 2
                or not floors[point] + norm * (1 - error) > lists.bounds[query, LIMIT]
            ):
                append(lists, query, point, _measure(metric, points, point, queries, query, pair))
                review(lists, query, metric)
        close(lists, query, metric)


@vector_kernel
def measure_sparse_slacks(
    lists: Lists,
    metric: Metric,
    points: Compressed,
    queries: Compressed,
    grains: Floats,
    marks: Bools,
    slacks: Floats,
) -> None:
    """As `ties.measure_slacks`."""
    for query in range(len(marks)):
        for place in range(lists.counts[query, SIZE] * marks[query]):
            point, slack = lists.points[query, place], 0.0
            i, last = points.starts[point], points.starts[point + 1]
            for j in range(queries.starts[query], queries.starts[query + 1]):
                column, value = queries.indices[j], queries.values[j]
                while i < last and points.indices[i] < column:
                    i += 1
                if not (i < last and points.indices[i] == column and points.values[i] == value):
                    slack = add_term(metric, slack, grains[column] * value)
            slacks[query, place] = root(metric, slack)
