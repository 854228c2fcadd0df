"""Runs the kernels that sum products: their working space, threads, shifts and input errors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Array, Floats, Ints, cache_aligned
from fitline.budgets.memory import BLOCK_VALUES, TILE_ROWS
from fitline.budgets.threads import SUMMARY_WORK_FOR_A_THREAD
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.kernels.doubled import Pair
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.llvm.reading import block_table
from fitline.kernels.llvm.stacks import LANES
from fitline.kernels.summary.centring import centre
from fitline.kernels.summary.products import EXTRA, NOISE, add_dense
from fitline.kernels.summary.sparse_products import add_sparse
from fitline.linear.summary.columns import (
    blocks_of,
    dense_rows,
    is_sparse,
    reads_in_place,
    refuse_overflow,
)

_LONGEST_RUN = 1 << 20  # Rows summed one after another; rounding errors grow with them.
_COMPENSATED_UP_TO = 32  # Columns, for which even plain sums are totalled in double-double.
_MOST_PAIRED = 25_000
_SPARSE_SHARE = 0.1
_LARGEST_LOSS = 64.0
_NO_WEIGHTS, _NO_GROUPS = read_only(np.empty(0)), read_only(np.empty(0, np.int64))


@dataclass(frozen=True)
class Moments:
    """The numbers of a summary. All but the probes are double-double, the products if exact."""

    count: int
    weight: Pair
    log_weight: float
    """The sum of the logarithms of the positive weights, for the likelihood."""
    means: Floats
    squares: Floats
    probes: Floats
    """Two sums of the centred rows, each row with a random factor.

    Times some coefficients, they give the rough length of the residual without squaring anything,
    and so tell a redundant column from a nearly redundant one where products cannot.
    """
    products: Floats
    """Of every predictor and target (first axis) with every predictor (last axis)."""
    rounding: Floats | None = None
    """The length of each column's errors, if it is what was left of a longer column."""


class SumTask(NamedTuple):
    x: Any
    y: Floats
    weights: Floats | None
    groups: Ints | None
    group_count: int
    exact: bool
    paired: int
    """How many predictors get products: all, or none."""


def check_paired(columns: int) -> None:
    """Refuse to make a square matrix that would not fit in memory."""
    if columns > _MOST_PAIRED:
        raise FitlineError(
            f"There are {columns:,} columns, and the limit for a matrix of their products is "
            f"{_MOST_PAIRED:,}. Use fewer columns, or fit a sparse matrix in one call."
        )


def accumulate(task: SumTask, n_jobs: int | None) -> list[list[Moments]]:
    """The moments of each group, for each of some consecutive runs of rows."""
    rows, columns = task.x.shape
    lines = columns + task.y.shape[1]
    check_paired(task.paired)
    if is_sparse(task.x):
        task = task._replace(x=task.x.tocsr())
        lines = min(lines, 4 * task.x.nnz // max(rows, 1) + 8)
    work = rows * lines * (min(task.paired, lines) / 8 + 8) * (4 if task.exact else 1)
    runs = 1
    if work > SUMMARY_WORK_FOR_A_THREAD:
        # Each run has its own sums, which should stay smaller than the rows.
        size = task.group_count * (columns + 1) * (task.paired + 8)
        most = max(2 if task.paired else 1, rows * lines // size)
        threads = min(thread_count(n_jobs), most, math.ceil(work / SUMMARY_WORK_FOR_A_THREAD))
        runs = threads * math.ceil(rows / threads / _LONGEST_RUN)
    return parallel_map(lambda run: _moments(task, run), even_slices(rows, runs), n_jobs)


def _moments(task: SumTask, run: slice) -> list[Moments]:
    columns = task.x.shape[1] + task.y.shape[1]
    parts, shifts = 2 if task.exact else 1, np.zeros((task.group_count, columns))
    thin = is_sparse(task.x) and task.x.nnz < _SPARSE_SHARE * math.prod(task.x.shape)
    add: Callable[..., None] = _add_sparse if thin else _add_dense
    log_weights = _log_weights(task, run)
    for attempt in range(4):
        counts = np.zeros(task.group_count, np.int64)
        height, width = _round_up(EXTRA + columns, 3), _round_up(EXTRA + task.paired, 4) + 4
        sums = np.zeros(
            (task.group_count, height, 2 if columns <= _COMPENSATED_UP_TO else parts, width)
        )
        add(task, run, attempt == 0, shifts, sums, counts)
        found, settled = [], True
        for group, count in enumerate(counts.tolist()):
            products, vectors = np.empty((columns, parts, task.paired)), np.zeros((4, 2, columns))
            high, low, loss = centre(sums[group], shifts[group], products, vectors)
            if math.isnan(loss):
                refuse_overflow(task.x[run], task.y[run])
            means, squares, probes = vectors[0], vectors[1], vectors[2]
            found.append(
                Moments(count, (high, low), log_weights[group], means, squares, probes, products)
            )
            if loss > _LARGEST_LOSS:  # The first rows were a poor guide to the means.
                far = high * vectors[3, 0] ** 2 > squares[0]
                shifts[group, far], settled = means[0, far], False
        if settled:
            break
    return found


def _add_dense(
    task: SumTask, run: slice, choose_shifts: bool, shifts: Floats, sums: Floats, counts: Ints
) -> None:
    lines = (EXTRA + shifts.shape[1] + 3) * (2 if task.exact else 1)
    # A tile should fit the second-level cache. With very few lines, height spreads the fixed costs.
    height = TILE_ROWS if lines <= 10 else TILE_ROWS // (4 if task.exact and lines > 400 else 2)
    height = min(height, _round_up(run.stop - run.start + 1, 2 * LANES))
    tile = cache_aligned((lines, height + LANES), np.float64)
    queues = np.zeros((task.group_count, height + 1), np.int64)
    for rows, blocks in _readable(task, run):
        weights = _NO_WEIGHTS if task.weights is None else task.weights[rows]
        groups = _NO_GROUPS if task.groups is None else task.groups[rows]
        add_dense(
            block_table(blocks), weights, groups, rows.start, rows.stop - rows.start,
            lines // 2 * task.exact, _noise(), choose_shifts, shifts, sums, counts, queues, tile,
        )  # fmt: skip


def _readable(task: SumTask, run: slice) -> Iterator[tuple[slice, list[Array]]]:
    """The run as it lies in memory, or converted a little at a time."""
    if reads_in_place(task.x):
        yield run, [*blocks_of(task.x[run]), task.y[run]]
        return
    size = max(TILE_ROWS, BLOCK_VALUES // (task.x.shape[1] + 1))
    for start in range(run.start, run.stop, size):
        rows = slice(start, min(start + size, run.stop))
        yield rows, [dense_rows(task.x, rows), task.y[rows]]


def _add_sparse(
    task: SumTask, run: slice, choose_shifts: bool, shifts: Floats, sums: Floats, counts: Ints
) -> None:
    x = task.x
    matrix = read_only(x.indptr), read_only(x.indices), read_only(np.asarray(x.data, np.float64))
    y = read_only(np.ascontiguousarray(task.y))
    weights = _NO_WEIGHTS if task.weights is None else task.weights
    for group in range(task.group_count):
        rows = np.arange(run.start, run.stop)
        if task.groups is not None:
            rows = rows[task.groups[run] == group]
        if not len(rows):
            continue
        counts[group] = len(rows) if task.weights is None else np.count_nonzero(weights[rows])
        if choose_shifts:  # The middle of three values is 0 in nearly every sparse column.
            few = rows[[0, len(rows) // 2, -1]]
            a, b, c = np.hstack([x[few].toarray(), y[few]])
            shifts[group] = np.clip(a, np.minimum(b, c), np.maximum(b, c))
        add_sparse(
            matrix, y, weights, rows, EXTRA + task.paired, _noise(), shifts[group], sums[group]
        )


def _log_weights(task: SumTask, run: slice) -> list[float]:
    if task.weights is None:
        return [0.0] * task.group_count
    weights = task.weights[run]
    logs = np.log(weights if weights.all() else np.where(weights > 0, weights, 1.0))
    if task.groups is None:
        return [float(logs.sum())]
    totals: list[float] = np.bincount(task.groups[run] + 1, logs, task.group_count + 1).tolist()
    return totals[1:]


@cache
def _noise() -> Floats:
    """Fixed random numbers of variance 1, made without importing `numpy.random`."""
    uniform = np.sin(np.arange(1.0, NOISE + TILE_ROWS + 1) ** 2) * 1e5 % 1
    return (uniform - 0.5) * math.sqrt(12)


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
