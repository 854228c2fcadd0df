"""Makes distances that differ only by the rounding of coordinates exactly equal."""

from fitline.arrays import Array, Bools, Floats
from fitline.kernels.llvm.compiler import vector_kernel
from fitline.kernels.llvm.norms import Metric, add_term
from fitline.kernels.llvm.simd import larger
from fitline.kernels.neighbors.candidates import BLUR, SIZE, Lists
from fitline.kernels.neighbors.distances import root


@vector_kernel
def mark_close_calls(lists: Lists, rounding: float, marks: Bools) -> int:
    """Mark the sorted lists in which two unequal distances may be tied, and count them."""
    marked = 0
    for query in range(len(marks)):
        close = False
        for i in range(1, lists.counts[query, SIZE]):
            distance = lists.distances[query, i]
            gap = distance - lists.distances[query, i - 1]
            close |= (gap > 0) & (gap <= lists.bounds[query, BLUR] + rounding * distance)
        marks[query] = close
        marked += close
    return marked


@vector_kernel
def measure_slacks(
    lists: Lists,
    metric: Metric,
    points: Array,
    queries: Floats,
    grains: Floats,
    marks: Bools,
    slacks: Floats,
) -> None:
    """How far rounding may have moved each distance. Equal coordinates were rounded alike."""
    for query in range(len(marks)):
        own = queries[query]
        for i in range(lists.counts[query, SIZE] * marks[query]):
            other, slack = points[lists.points[query, i]], 0.0
            for j in range(len(grains)):
                slack = add_term(metric, slack, grains[j] * own[j] if other[j] != own[j] else 0.0)
            slacks[query, i] = root(metric, slack)


@vector_kernel
def join_ties(lists: Lists, slacks: Floats, rounding: float, marks: Bools) -> None:
    """From the nearest on, a distance within the slack of a tie's first distance joins that tie."""
    for query in range(len(marks)):
        distances, size = lists.distances[query], lists.counts[query, SIZE] * marks[query]
        first, shared, start = distances[0], 0.0, 0
        while start < size:
            distance, slack, stop = distances[start], slacks[query, start], start + 1
            while stop < size and distances[stop] == distance:
                slack = larger(slacks[query, stop], slack)
                stop += 1
            shared = larger(shared, slack)
            if not distance * (1 - rounding) <= first + shared:
                first, shared = distance, slack
            for i in range(start, stop):
                distances[i] = first
            start = stop
