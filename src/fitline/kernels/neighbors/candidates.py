"""Each query's list of candidates, which every search fills in the same way.

A point within the query's limit is appended. When enough have gathered, the limit is drawn in to
just past the wanted number, leaving room for ties, and the rest are dropped.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import helper, inlined, vector_kernel
from fitline.kernels.llvm.norms import Metric, add_term
from fitline.kernels.llvm.simd import (
    count_bits,
    larger,
    largest_lane,
    load,
    never_inline,
    not_above,
    smaller,
    smallest_lane,
    splat,
    store,
)
from fitline.kernels.neighbors.distances import coded_distance, root

Places: TypeAlias = NDArray[np.uint32]
"""Unsigned, so that kernels need not allow for indices that count from the end."""

_LANES = 8
BURST = 64
"""The most points that may be appended between two calls of `review`."""
SPARE = BURST + 2 * _LANES
"""The end of a list that is kept free for one burst and for padding."""
SHORT = 256
"""Longer lists are left for NumPy to sort."""
CROWDED = -1.0
"""The limit of a query whose ties do not fit in its list."""

SIZE, DUE = 0, 1
LIMIT, BLUR, CLEAR, NEAR_BLUR = 0, 1, 2, 3


class Lists(NamedTuple):
    """One row for each query."""

    distances: Floats
    points: Places
    counts: Places
    """The list's SIZE, and the size at which the next tightening is DUE."""
    bounds: Floats
    """The LIMIT, a reduced distance, and the BLUR: the most by which tied distances may differ.
    Up to the distance CLEAR, they differ by no more than NEAR_BLUR."""
    wanted: int
    margin: float
    """The limit's allowance for relative error in the listed distances."""


@inlined
def append(lists: Lists, query: int, point: int, distance: float) -> None:
    """List the point if it is within the limit."""
    size = lists.counts[query, SIZE]
    lists.distances[query, size] = distance
    lists.points[query, size] = point
    lists.counts[query, SIZE] = size + (distance <= lists.bounds[query, LIMIT])


@inlined
def review(lists: Lists, query: int, metric: Metric) -> None:
    if lists.counts[query, SIZE] >= lists.counts[query, DUE]:
        tighten(lists, query, metric)


@inlined
def _count_within(distances: Floats, size: int, bound: float) -> int:
    count = 0
    for i in range(0, size, _LANES):
        count += count_bits(not_above(load(distances, i, _LANES), bound))
    return count


@inlined
def _cutoff(distances: Floats, size: int, wanted: int) -> float:
    """A distance with `wanted` entries within it, or a few more. Counting needs no branches."""
    lows = highs = splat(distances[0], _LANES)
    store(distances, size, lows)
    for i in range(0, size, _LANES):
        lows = smaller(load(distances, i, _LANES), lows)
        highs = larger(load(distances, i, _LANES), highs)
    store(distances, size, splat(math.inf, _LANES))
    low, high = smallest_lane(lows), largest_lane(highs)
    below, within, leeway = 0, size, 1 + wanted // 8
    while within > wanted + leeway and low < high:
        share = (wanted + 0.5 * leeway - below) / (within - below)
        trial = low + (high - low) * smaller(larger(share, 0.2), 0.8)
        trial = trial if trial < high else low
        count = _count_within(distances, size, trial)
        before = after = trial
        if not below < count < within:  # Ties or a gap: move to the nearest entries.
            before, after = low, high
            for i in range(size):
                before = larger(distances[i] if distances[i] <= trial else low, before)
                after = smaller(distances[i] if distances[i] > trial else high, after)
        if count >= wanted:
            high, within = before, count
        else:
            low, below = after, count
    cutoff: float = high
    return cutoff


@helper
def tighten(lists: Lists, query: int, metric: Metric) -> None:
    never_inline()
    distances, points = lists.distances[query], lists.points[query]
    size = lists.counts[query, SIZE]
    reach = root(metric, _cutoff(distances, size, lists.wanted))
    near = reach * (1 + lists.margin) < lists.bounds[query, CLEAR]
    blur = lists.bounds[query, NEAR_BLUR if near else BLUR]
    reach = (reach + blur * metric.stretch) * (1 + lists.margin)
    limit = smaller(add_term(metric, 0.0, reach), lists.bounds[query, LIMIT])
    kept = np.uint32(0)
    for i in range(size):
        distance = distances[i]
        distances[kept], points[kept] = distance, points[i]
        kept = np.uint32(kept + (distance <= limit))
    due = kept + kept // 2 + 2
    if due > len(distances) - SPARE:
        kept, limit = np.uint32(0), CROWDED
    lists.counts[query, SIZE], lists.counts[query, DUE] = kept, due
    lists.bounds[query, LIMIT] = limit


@vector_kernel
def scan_rows(lists: Lists, metric: Metric, points: Array, queries: Floats, steps: Floats) -> None:
    """Measure every pair. The points are read from memory once."""
    for start in range(0, len(points), BURST):
        stop = start + BURST if start + BURST < len(points) else len(points)
        for query in range(len(queries)):
            own, limit = queries[query], lists.bounds[query, LIMIT]
            for point in range(start, stop):
                distance = coded_distance(metric, points[point], own, steps)
                if distance <= limit:
                    append(lists, query, point, distance)
            review(lists, query, metric)


@inlined
def close(lists: Lists, query: int, metric: Metric) -> None:
    """Drop the last surplus, once every point has been seen."""
    if lists.counts[query, SIZE] > lists.wanted + 2:
        tighten(lists, query, metric)


@vector_kernel
def scan_distances(lists: Lists, metric: Metric, distances: Floats) -> None:
    """Choose from distances that are already known."""
    for query in range(len(distances)):
        for point in range(distances.shape[1]):
            append(lists, query, point, distances[query, point])
            review(lists, query, metric)


@vector_kernel
def sort_lists(lists: Lists, metric: Metric, spare: Floats, slots: Places) -> int:
    """Turn reduced distances into true ones, sort the short lists by rank, and count the others."""
    unsorted = 0
    for query in range(len(lists.counts)):
        distances, points = lists.distances[query], lists.points[query]
        size = lists.counts[query, SIZE]
        for i in range(size):
            distances[i] = root(metric, distances[i]) / metric.stretch
        if size > SHORT:
            unsorted += 1
            continue
        for i in range(size):
            spare[i], slots[0, i], slots[1, i] = distances[i], points[i], i
        store(spare, size, splat(math.inf, _LANES))
        for i in range(size):
            rank = np.uint32(
                (_count_within(spare, size, spare[i]) if spare[i] < math.inf else size) - 1
            )
            place = slots[1, rank]  # Equal distances share a rank, and fill it downwards.
            slots[1, rank] -= 1
            distances[place], points[place] = spare[i], slots[0, i]
    return unsorted
