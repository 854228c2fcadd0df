"""One column: the neighbours lie to either side in a sorted array."""

import math

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import vector_kernel
from fitline.kernels.neighbors.candidates import BLUR, CROWDED, LIMIT, SIZE, Lists, Places


@vector_kernel
def search_line(lists: Lists, values: Floats, order: Places, queries: Floats, places: Ints) -> None:
    """List true distances in rising order. `values` has an infinity at each end."""
    room = lists.distances.shape[1]
    for query in range(len(queries)):
        centre, right = queries[query, 0], places[query]
        left, size, limit = right - 1, 0, math.inf
        while size < len(order) and size < room:
            before, after = centre - values[left], values[right] - centre
            leftward = (before <= after) & (left > 0)
            distance = before if leftward else after
            if distance > limit:
                break
            lists.distances[query, size] = distance
            lists.points[query, size] = (left if leftward else right) - 1
            left -= leftward
            right += 1 - leftward
            size += 1
            if size == lists.wanted:
                limit = (distance + lists.bounds[query, BLUR]) * (1 + lists.margin)
        if size == room:
            size, lists.bounds[query, LIMIT] = 0, CROWDED
        for i in range(size):
            lists.points[query, i] = order[lists.points[query, i]]
        lists.counts[query, SIZE] = size
