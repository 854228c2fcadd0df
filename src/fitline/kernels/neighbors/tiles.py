"""Many columns: float32 tiles rule points out, and float64 measures the few that are left.

Each leaf of a coarse tree is a *cell*, stored about its own centre and in its own unit, so that
offsets and far-apart clusters cost no precision. With `a` and `b` the reduced norms of a query and
a point there, the float32 reduced distance errs by less than `TreeCells.error * (a + b)`.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import helper, inlined, vector_kernel
from fitline.kernels.llvm.norms import Metric, add_column, add_term
from fitline.kernels.llvm.processor import REGISTER_BYTES
from fitline.kernels.llvm.simd import (
    larger,
    load,
    lowest_bit,
    never_inline,
    not_above,
    smaller,
    store,
)
from fitline.kernels.neighbors.candidates import LIMIT, SIZE, Lists, Places, append, close, review
from fitline.kernels.neighbors.distances import distance_to_box, fetch_row, reduced_distance, root
from fitline.kernels.neighbors.tree import CHILD, COLUMN, START, STOP, Nodes

LANES = 64 if REGISTER_BYTES == 64 else 16
TEAM = 6
"""A tile is LANES points by TEAM queries: as many sums as the registers hold."""
_HUGE = 1e30
_Tile: TypeAlias = tuple[int, int, int, int]
"""Its first point and the end of the cell's, then its first query and the end of the group's."""


class TreeCells(NamedTuple):
    points: Array
    panels: Array
    """float32 blocks of LANES points: a row for each column, then the value that sums start at."""
    firsts: Ints
    """Each node's first block."""
    order: Places
    centres: Floats
    scales: Floats
    """The factor that brings a cell into its unit, and its largest reduced norm in that unit."""
    error: float


class Group(NamedTuple):
    """The queries that visit one cell, in that cell's terms."""

    queries: Floats
    """All of the batch, as they were given."""
    members: Places
    packed: Array
    norms: Floats
    thresholds: Array
    sums: Array


@vector_kernel
def pack_cell(metric: Metric, nodes: Nodes, cells: TreeCells, node: int) -> None:
    """Fill in a leaf's box, centre, scale and panels."""
    members = cells.order[nodes.links[node, START] : nodes.links[node, STOP]]
    low, high, centre = nodes.boxes[node, 0], nodes.boxes[node, 1], cells.centres[node]
    points, width = cells.points, len(centre)
    for j in range(width):
        low[j], high[j], centre[j] = math.inf, -math.inf, 0.0
    for i in range(len(members)):
        fetch_row(points, members[i + 8 if i + 8 < len(members) else i])
        row = points[members[i]]
        for j in range(width):
            value = np.float64(row[j])
            low[j], high[j] = smaller(value, low[j]), larger(value, high[j])
            centre[j] += value
    reach = 0.0
    for j in range(width):
        centre[j] = smaller(larger(centre[j] / len(members), low[j]), high[j])
        reach = add_term(metric, reach, larger(high[j] - centre[j], centre[j] - low[j]))
    scale = 1 / larger(root(metric, reach), 1e-100)
    largest = 0.0
    for i in range(-(-len(members) // LANES) * LANES):
        row = points[members[i if i < len(members) else 0]]
        panel, norm = cells.panels[cells.firsts[node] + i // LANES], 0.0
        for j in range(width):
            panel[j, i % LANES] = (row[j] - centre[j]) * scale
        for j in range(width):
            norm = add_term(metric, norm, (row[j] - centre[j]) * scale)
        panel[width, i % LANES] = norm if metric.norm == 2 else 0.0
        largest = larger(norm, largest)
    cells.scales[node, 0], cells.scales[node, 1] = scale, largest


@inlined
def _error(cells: TreeCells, node: int, norm: float, limit: float) -> float:
    """The most by which the tile errs for any point within the limit, in the cell's unit."""
    error: float = cells.error * (norm + smaller(3 * (norm + limit), cells.scales[node, 1]))
    return error + 1 / _HUGE


@inlined
def _threshold(metric: Metric, cells: TreeCells, node: int, norm: float, limit: float) -> float:
    limit *= add_term(metric, 0.0, cells.scales[node, 0])
    threshold = limit + _error(cells, node, norm, limit) - (norm if metric.norm == 2 else 0.0)
    return threshold + 2e-7 * abs(threshold) if norm < _HUGE else math.inf


@helper
def _take_hits(
    lists: Lists, metric: Metric, cells: TreeCells, group: Group, node: int, tile: _Tile
) -> None:
    """List a tile's hits: as estimated where that is within the lists' margin, else measured."""
    never_inline()
    first, stop, team, visitors = tile
    unit = add_term(metric, 0.0, cells.scales[node, 0])
    present = (1 << (stop - first)) - 1 if stop - first < LANES else -1
    for place in range(team, team + TEAM if team + TEAM < visitors else visitors):
        hits = present & not_above(
            load(group.sums, (place - team, 0), LANES), group.thresholds[place]
        )
        if not hits:
            continue
        query: Any = np.int64(group.members[place])  # Another type would compile `tighten` again.
        norm, limit = group.norms[place], lists.bounds[query, LIMIT]
        trusted = _error(cells, node, norm, limit * unit) / lists.margin
        trusted *= 1.25 if metric.norm == 2 else 2.5
        while hits:
            lane = lowest_bit(hits)
            hits &= hits - 1
            point = cells.order[first + lane]
            estimate = group.sums[place - team, lane] + (norm if metric.norm == 2 else 0.0)
            if trusted <= estimate < _HUGE and metric.power == metric.norm:
                distance = estimate / unit
            else:
                distance = reduced_distance(metric, cells.points[point], group.queries[query])
            append(lists, query, point, distance)
        review(lists, query, metric)
        if lists.bounds[query, LIMIT] < limit:
            limit = lists.bounds[query, LIMIT]
            group.thresholds[place] = _threshold(metric, cells, node, norm, limit)


@helper
def _visit(
    lists: Lists, metric: Metric, nodes: Nodes, cells: TreeCells, group: Group, node: int, size: int
) -> None:
    """Compare the first `size` of the group's members with every point of a cell."""
    never_inline()
    width, centre, scale = group.queries.shape[1], cells.centres[node], cells.scales[node, 0]
    packed, bounds, factor = group.packed, group.thresholds, -2.0 if metric.norm == 2 else 1.0
    for place in range(size):
        query, norm = group.members[place], 0.0
        for j in range(width):
            value = (group.queries[query, j] - centre[j]) * scale
            packed[place, j] = factor * value
            norm = add_term(metric, norm, value)
        group.norms[place] = norm
        bounds[place] = _threshold(metric, cells, node, norm, lists.bounds[query, LIMIT])
    for place in range(size, size + TEAM):
        bounds[place] = -math.inf
    start, stop = nodes.links[node, START], nodes.links[node, STOP]
    for first in range(start, stop, LANES):
        panel = cells.panels[cells.firsts[node] + (first - start) // LANES]
        for team in range(0, size, TEAM):
            a = b = c = d = e = f = load(panel, (width, 0), LANES)
            rows = packed[team:]
            for j in range(width):
                column = load(panel, (j, 0), LANES)
                a = add_column(metric, a, column, rows[0, j])
                b = add_column(metric, b, column, rows[1, j])
                c = add_column(metric, c, column, rows[2, j])
                d = add_column(metric, d, column, rows[3, j])
                e = add_column(metric, e, column, rows[4, j])
                f = add_column(metric, f, column, rows[5, j])
            hits = not_above(a, bounds[team]) | not_above(b, bounds[team + 1])
            hits |= not_above(c, bounds[team + 2]) | not_above(d, bounds[team + 3])
            if hits | not_above(e, bounds[team + 4]) | not_above(f, bounds[team + 5]):
                for row, sums in enumerate((a, b, c, d, e, f)):
                    store(group.sums, (row, 0), sums)
                _take_hits(lists, metric, cells, group, node, (first, stop, team, size))


@vector_kernel
def search_cells(
    lists: Lists,
    metric: Metric,
    nodes: Nodes,
    cells: TreeCells,
    group: Group,
    homes: Places,
    active: Places,
    stack: Places,
) -> None:
    """Each query visits its own cell, then all go down the tree together while boxes allow."""
    points, queries = cells.points, group.queries
    visitors: Any = np.int64(0)  # A plain 0 would compile `_visit` twice.
    for query in range(len(queries)):
        active[query] = group.members[visitors] = query
        visitors += 1
        if query + 1 == len(queries) or homes[query + 1] != homes[query]:
            _visit(lists, metric, nodes, cells, group, homes[query], visitors)
            visitors = np.int64(0)
    stack[0, 0], stack[0, 1], waiting = 0, len(queries), 1
    while waiting:
        waiting -= 1
        node, count, visitors = stack[waiting, 0], 0, np.int64(0)
        for i in range(stack[waiting, 1]):
            query = active[i]
            floor = distance_to_box(metric, nodes.boxes, node, queries, query)
            if floor <= lists.bounds[query, LIMIT]:
                active[i], active[count] = active[count], query
                count += 1
                group.members[visitors] = query
                visitors += homes[query] != node
        child = nodes.links[node, CHILD]
        if child and count:
            beyond = queries[active[count // 2], nodes.links[node, COLUMN]] >= nodes.cuts[node]
            stack[waiting, 0], stack[waiting + 1, 0] = child + 1 - beyond, child + beyond
            stack[waiting, 1] = stack[waiting + 1, 1] = count
            waiting += 2
        elif visitors:
            _visit(lists, metric, nodes, cells, group, node, visitors)
    for query in range(len(queries)):
        close(lists, query, metric)
        for i in range(lists.counts[query, SIZE]):
            fetch_row(points, lists.points[query, i])
        for i in range(lists.counts[query, SIZE]):
            row = points[lists.points[query, i]]
            lists.distances[query, i] = reduced_distance(metric, row, queries[query])
