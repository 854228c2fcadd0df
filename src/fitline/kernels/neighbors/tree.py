"""A k-d tree over points stored by column, each leaf a run of positions."""

import math
from typing import NamedTuple

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import helper, inlined, vector_kernel
from fitline.kernels.llvm.norms import Metric, add_term
from fitline.kernels.llvm.simd import (
    larger,
    largest_lane,
    load,
    lowest_bit,
    not_above,
    smaller,
    smallest_lane,
    splat,
    store,
)
from fitline.kernels.neighbors.candidates import LIMIT, SIZE, Lists, Places, close, review
from fitline.kernels.neighbors.distances import any_power, distance_to_box

LANES = 32
"""Points measured at once. Columns are padded by as many."""
START, STOP, CHILD, COLUMN = 0, 1, 2, 3


class Nodes(NamedTuple):
    links: Places
    """START, STOP, the first of two adjacent children (CHILD, 0 in a leaf) and the cut COLUMN."""
    cuts: Floats
    """Points below the cut are in the first child."""
    boxes: Floats
    """The least and the greatest coordinates."""
    parents: Places


@helper
def _sampled_cut(columns: Floats, start: int, stop: int) -> tuple[int, float]:
    """The mean of the column that varies most. Unlike a median, it falls between clusters."""
    step = 4 if stop - start < 128 else (stop - start) // 32
    step = step if step < 64 else step // 8
    count = (stop - start) // step
    best, widest, cut = 0, -1.0, 0.0
    for j in range(len(columns) - 1):
        total = squares = 0.0
        for i in range(count):
            value = columns[j, np.uint64(start + i * step)] - columns[j, start]
            total += value
            squares += value * value
        spread = squares - total * total / count
        if spread > widest:
            best, widest, cut = j, spread, columns[j, start] + total / count
    return best, cut


@helper
def _middle_cut(columns: Floats, start: int, stop: int) -> tuple[int, float]:
    """The middle of the widest range, which parts any points that are not all the same."""
    best, widest, cut = 0, -1.0, 0.0
    for j in range(len(columns) - 1):
        low = high = columns[j, start]
        for i in range(start, stop):
            low, high = smaller(columns[j, i], low), larger(columns[j, i], high)
        if high - low > widest:
            middle = 0.5 * low + 0.5 * high
            best, widest, cut = j, high - low, middle if low < middle <= high else high
    return best, cut


@helper
def _partition(
    columns: Floats, start: int, stop: int, column: int, cut: float, wrong: Places
) -> int:
    """List the points that are on the wrong side, without branching, then swap them in pairs."""
    values, middle, count = columns[column, start:stop], 0, 0
    for i in range(len(values)):
        middle += values[i] < cut
    for i in range(middle):
        wrong[np.uint64(count)] = i
        count += values[i] >= cut
    pairs = count
    for i in range(np.uint64(middle), np.uint64(len(values))):
        wrong[np.uint64(count)] = i
        count += values[i] < cut
    partners = wrong[pairs:]
    for j in range(len(columns)):
        values = columns[j, start:stop]
        for i in range(pairs):
            a, b = wrong[i], partners[i]
            values[a], values[b] = values[b], values[a]
    return start + middle


@vector_kernel
def grow(
    columns: Floats, links: Places, cuts: Floats, leaf: int, stack: Places, wrong: Places
) -> int:
    """Split node 0 until no leaf is larger than `leaf`, and count the nodes.

    The last row of `columns` holds the points' numbers, and moves with them.
    """
    stack[0], waiting, count = 0, 1, 1
    while waiting:
        waiting -= 1
        node = stack[waiting]
        start, stop = links[node, START], links[node, STOP]
        links[node, CHILD] = links[node, COLUMN] = cuts[node] = 0
        if stop - start <= leaf:
            continue
        column, cut = _sampled_cut(columns, start, stop)
        middle = _partition(columns, start, stop, column, cut, wrong)
        if not start < middle < stop:
            column, cut = _middle_cut(columns, start, stop)
            middle = _partition(columns, start, stop, column, cut, wrong)
        if start < middle < stop:
            links[node, CHILD], links[node, COLUMN], cuts[node] = count, column, cut
            links[count, START], links[count, STOP] = start, middle
            links[count + 1, START], links[count + 1, STOP] = middle, stop
            stack[waiting], stack[waiting + 1] = count + 1, count
            waiting += 2
            count += 2
    return count


@vector_kernel
def enclose_points(nodes: Nodes, columns: Floats, leaves: Ints) -> None:
    for leaf in leaves:
        start, stop = nodes.links[leaf, START], nodes.links[leaf, STOP]
        for j in range(len(columns) - 1):
            lows = highs = splat(columns[j, start], 4)
            for i in range(start, stop - 3, 4):
                values = load(columns, (j, i), 4)
                lows, highs = smaller(values, lows), larger(values, highs)
            low, high = smallest_lane(lows), largest_lane(highs)
            for i in range(stop - 3 if stop - 3 > start else start, stop):
                low, high = smaller(columns[j, i], low), larger(columns[j, i], high)
            nodes.boxes[leaf, 0, j], nodes.boxes[leaf, 1, j] = low, high


@vector_kernel
def enclose_children(nodes: Nodes) -> None:
    """Fill in the boxes above the leaves. Children follow their parents."""
    boxes = nodes.boxes
    for node in range(len(boxes) - 1, -1, -1):
        child = nodes.links[node, CHILD]
        if not child:
            continue
        nodes.parents[child] = nodes.parents[child + 1] = node
        for j in range(boxes.shape[2]):
            boxes[node, 0, j] = smaller(boxes[child, 0, j], boxes[child + 1, 0, j])
            boxes[node, 1, j] = larger(boxes[child, 1, j], boxes[child + 1, 1, j])


@vector_kernel
def find_homes(nodes: Nodes, queries: Floats, homes: Places) -> None:
    """Each query's own leaf. Queries descend together, so that their waits overlap."""
    for first in range(0, len(queries), 16):
        last = first + 16 if first + 16 < len(queries) else len(queries)
        for query in range(first, last):
            homes[query] = 0
        moving = True
        while moving:
            moving = False
            for query in range(first, last):
                node = homes[query]
                child = nodes.links[node, CHILD]
                beyond = queries[query, nodes.links[node, COLUMN]] >= nodes.cuts[node]
                homes[query] = np.uint32(child + beyond) if child else node
                moving |= child > 0


@inlined
def _scan_run(
    lists: Lists,
    metric: Metric,
    columns: Floats,
    points: Array,
    queries: Floats,
    query: int,
    start: int,
    stop: int,
    spare: Floats,
) -> None:
    width, distances, listed = queries.shape[1], lists.distances[query], lists.points[query]
    for first in range(start, stop, LANES):
        total = splat(0.0, LANES)
        for j in range(width):
            gaps = load(columns, (j, first), LANES) - splat(queries[query, j], LANES)
            total = add_term(metric, total, gaps)
        hits = not_above(total, lists.bounds[query, LIMIT])
        if stop - first < LANES:
            hits &= (1 << (stop - first)) - 1
        store(spare, 0, total)
        size, numbers = lists.counts[query, SIZE], columns[width, first:]
        while hits:
            lane = lowest_bit(hits)
            hits &= hits - 1
            distances[size], listed[size] = spare[lane], numbers[lane]
            if metric.power != metric.norm:
                distances[size] = any_power(metric, points[listed[size]], queries[query])
            size = np.uint32(size + 1)
        lists.counts[query, SIZE] = size
        # Two rounds make a burst, so a leaf of the usual size is reviewed only at its end.
        if first + LANES >= stop or (first - start) % (2 * LANES):
            review(lists, query, metric)


@vector_kernel
def search_tree(
    lists: Lists,
    metric: Metric,
    nodes: Nodes,
    columns: Floats,
    points: Array,
    queries: Floats,
    homes: Places,
    stack: Places,
    spare: Floats,
) -> None:
    """Climb from the query's own leaf, and enter each branch whose box is within the limit."""
    links = nodes.links
    for query in range(len(queries)):
        top = stack[0] = homes[query]
        waiting, limit = 1, math.inf
        while True:
            while top and not waiting:
                # Children are adjacent, the first at an odd place.
                stack[0], top = top - 1 + 2 * (top & 1), nodes.parents[top]
                gap = queries[query, links[top, COLUMN]] - nodes.cuts[top]
                if add_term(metric, 0.0, gap) <= limit:
                    waiting = 1
            if not waiting:
                break
            waiting -= 1
            node = stack[waiting]
            while distance_to_box(metric, nodes.boxes, node, queries, query) <= limit:
                child = links[node, CHILD]
                if not child:
                    start, stop = links[node, START], links[node, STOP]
                    _scan_run(lists, metric, columns, points, queries, query, start, stop, spare)
                    limit = lists.bounds[query, LIMIT]
                    break
                gap = queries[query, links[node, COLUMN]] - nodes.cuts[node]
                node, stack[waiting] = np.uint32(child + (gap >= 0)), child + (gap < 0)
                waiting += add_term(metric, 0.0, gap) <= limit
        close(lists, query, metric)
