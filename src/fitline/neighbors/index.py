"""Chooses how to search a set of points, and runs the search on all threads."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.budgets.memory import CANDIDATE_LIST_ENTRIES, LARGE_BLOCK_VALUES
from fitline.budgets.solvers import KNN_SCANS_PER_BUILD, KNN_SETUP_NANOSECONDS, KNN_TREE_COLUMNS
from fitline.budgets.threads import SEARCH_NANOSECONDS_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.kernels.neighbors import ties
from fitline.kernels.neighbors.candidates import CROWDED, LIMIT, SPARE, Lists
from fitline.kernels.neighbors.distances import minkowski
from fitline.neighbors.coded import SharedLevels
from fitline.neighbors.finder import GRAIN, Finder, Measured, Scan
from fitline.neighbors.line import SortedLine
from fitline.neighbors.sparse import Sparse
from fitline.neighbors.tiles import Tiles
from fitline.neighbors.tree import Tree


@dataclass(frozen=True)
class Mismatches:
    """A Euclidean distance, in which two levels of a category are always the same step apart.

    The last columns hold whole multiples of their `steps`. A negative one is no known level.
    """

    steps: Floats


Algorithm: TypeAlias = Literal["auto", "scan", "tree", "tiles"]
Distance: TypeAlias = float | Mismatches | Callable[[Any, Any], Array]
"""A Minkowski power, one for codes, or a function from queries and points to their distances."""


class Found(NamedTuple):
    """Sorted candidates for some of the queries."""

    rows: Ints
    """Which queries. A list that is empty did not fit, and will come again."""
    lists: Lists
    finder: Finder
    queries: Any

    def slacks(self, marks: Bools) -> Floats:
        return self.finder.slacks(self.lists, self.queries, marks)

    def joined(self) -> Lists:
        """The lists, with tied distances made equal."""
        marks = np.empty(len(self.rows), bool)
        if ties.mark_close_calls(self.lists, self.finder.rounding, marks):
            ties.join_ties(self.lists, self.slacks(marks), self.finder.rounding, marks)
        return self.lists


Use: TypeAlias = Callable[[Found], Bools | None]
"""Takes what was found, and may mark queries to be tried again with more points wanted."""


class Index:
    """Points to search among: C-ordered floats or tidy CSR, which nobody changes afterwards."""

    def __init__(self, points: Any, distance: Distance, algorithm: Algorithm, shard: bool) -> None:
        self.points, self.distance, self.algorithm = points, distance, algorithm
        self._shard = shard
        """Whether there are other points elsewhere, so that no column is known to be constant."""
        self.size: int = points.shape[0]
        self.unit = 1.0 if callable(distance) or isinstance(distance, Mismatches) else _unit(points)
        """What listed distances are measured in: a power of two that keeps squares in range."""
        self._plain = self._plain_finder(points if self.unit == 1 else points / self.unit, distance)
        self._built: Finder | None = None
        self._asked = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        # What is built depends on the processor, and is quick to build again.
        return Index, (self.points, self.distance, self.algorithm, self._shard)

    def _plain_finder(self, points: Any, distance: Distance) -> Finder:
        """One that looks at every point."""
        if callable(distance):
            return Measured(points, distance)
        width = points.shape[1]
        grains = GRAIN * (np.ones(width) if self._shard else _varying(points))
        if isinstance(distance, Mismatches):
            grains[-len(distance.steps) :] = 0
            return Scan(points, minkowski(2, width), grains, distance.steps)
        kind = Scan if isinstance(points, np.ndarray) else Sparse
        return kind(points, minkowski(distance, width), grains)

    def finder(self, queries: int, n_jobs: int | None) -> Finder:
        """Nothing is built until scanning would have cost as much, or used where that is sooner."""
        scan, self._asked = self._plain, self._asked + queries
        is_small = self.algorithm == "auto" and queries * scan.cost() < KNN_SETUP_NANOSECONDS
        if is_small or self._asked < KNN_SCANS_PER_BUILD:
            return scan
        with self._lock:
            self._built = self._built or self._quicker_than(scan, n_jobs)
            return self._built

    def _quicker_than(self, scan: Finder, n_jobs: int | None) -> Finder:
        automatic, width = self.algorithm == "auto", len(scan.grains)
        is_enough = self.algorithm == "scan" or (automatic and self.size <= 64)
        if is_enough or not isinstance(scan, Scan):
            return scan
        if len(scan.steps):
            return SharedLevels(
                scan, lambda rows: self._quicker_than(self._plain_finder(rows, 2.0), n_jobs)
            )
        parts = scan.points, scan.metric, scan.grains
        if automatic and width == 1:
            return SortedLine(*parts)
        if self.algorithm == "tree" or (automatic and width <= KNN_TREE_COLUMNS):
            return Tree(*parts, n_jobs)
        return Tiles(*parts, n_jobs)

    def search(self, queries: Any, wanted: int, use: Use, n_jobs: int | None) -> None:
        """Find at least the `wanted` nearest points of every query, and pass them to `use`."""
        count, width = queries.shape
        finder = self.finder(count, n_jobs)
        least = count if isinstance(finder, Sparse) else finder.batch
        step = max(LARGE_BLOCK_VALUES // width, least)
        for start in range(0, count, max(step, 1)):
            block = finder.prepared(queries if step >= count else queries[start : start + step])
            block = block if self.unit == 1 else block / self.unit
            _Search(finder, block, start, use).run(min(wanted, self.size), n_jobs)


class _Search(NamedTuple):
    finder: Finder
    queries: Any
    start: int
    use: Use

    def run(self, wanted: int, n_jobs: int | None) -> None:
        count, room = self.queries.shape[0], 2 * wanted + 28
        order = self.finder.order(self.queries, n_jobs) if count > 100 else np.arange(count)
        shares = int(count * (self.finder.cost() + 15 * wanted) / SEARCH_NANOSECONDS_FOR_A_THREAD)
        threads = min(shares, thread_count(n_jobs)) if shares > 1 else 1
        parts = -(-count // (self._batch(room) * threads)) * threads
        if parts == 1:
            self._attempt(order, wanted, room)
        else:
            runs = even_slices(count, parts)
            parallel_map(lambda run: self._attempt(order[run], wanted, room), runs, threads)

    def _batch(self, room: int) -> int:
        return max(1, min(self.finder.batch, CANDIDATE_LIST_ENTRIES // (room + SPARE)))

    def _attempt(self, rows: Ints, wanted: int, room: int) -> None:
        """Queries with more ties than room, or too little weight, are tried again with more."""
        finder, step = self.finder, self._batch(room)
        if len(rows) > step:
            for start in range(0, len(rows), step):
                self._attempt(rows[start : start + step], wanted, room)
            return
        dense = isinstance(self.queries, np.ndarray)
        queries = self.queries.take(rows, axis=0) if dense else self.queries[rows]
        lists = finder.search(queries, wanted, room)
        short = self.use(Found(rows + self.start, lists, finder, queries))
        crowded = lists.bounds[:, LIMIT] == CROWDED
        again = rows[crowded]
        short = None if short is None or wanted == finder.size else rows[short & ~crowded]
        del lists, queries
        if len(again):
            self._attempt(again, wanted, min(6 * room, 2 * finder.size + 2))
        if short is not None and len(short):
            wanted = min(3 * wanted, finder.size)
            self._attempt(short, wanted, max(room, 2 * wanted + 2))


def _unit(points: Any) -> float:
    values = points.reshape(-1) if isinstance(points, np.ndarray) else points.data
    sample = points[:: 1 + len(points) // 64] if isinstance(points, np.ndarray) else values
    largest = abs(sample).max(initial=0) or abs(values).max(initial=0)
    exponent = math.frexp(largest)[1]
    return math.ldexp(1, exponent - 1) if abs(exponent) > 200 else 1.0


def _varying(points: Any) -> Any:
    if not isinstance(points, np.ndarray):
        return (points.min(axis=0).toarray() < points.max(axis=0).toarray()).ravel()
    varying = points[-1] != points[0]
    for rows in points[:: 1 + len(points) // 64], points:
        if len(alike := (~varying).nonzero()[0]) == 0:
            break
        varying[alike] = (rows[:, alike] != points[0, alike]).any(axis=0)
    return varying
