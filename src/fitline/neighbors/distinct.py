"""Repeated rows are searched for, and searched among, only once."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from fitline.arrays import Array, Ints
from fitline.budgets.solvers import KNN_SHORTCUTS_FROM_ROWS
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.neighbors.distinct import label_rows


def distinct_rows(x: Any) -> tuple[Ints, Ints] | None:
    """Where each distinct row first appears, and every row's label; `None` if repeats are rare.

    This only saves time: rows that are left apart tie in the search.
    """
    size = x.shape[0]
    if size < KNN_SHORTCUTS_FROM_ROWS:
        return None
    drawn = _drawn(size)
    sample = _comparable(x[drawn])
    # When every row has one twin, about 18 pairs are drawn.
    if sample is None or len(drawn) - len(_labelled(sample)[0]) < 10:
        return None
    rows = _comparable(x)
    return None if rows is None else _labelled(rows)


@lru_cache(16)  # Folds and batches come in few sizes.
def _drawn(size: int) -> Ints:
    return np.unique(np.random.default_rng(0).integers(size, size=6 * math.isqrt(size)))


def _comparable(x: Any) -> Array | None:
    """Dense rows that are equal where those of `x` are, unless they would take too much room."""
    if isinstance(x, np.ndarray):
        return x
    x = x.tocsr()
    lengths = np.diff(x.indptr)
    if lengths.max() > 4 * lengths.mean() + 8:
        return None
    rows = np.zeros((len(lengths), 2, lengths.max()))
    present = np.arange(lengths.max()) < lengths[:, None]
    rows[:, 0][present], rows[:, 1][present] = x.indices, x.data
    return rows.reshape(len(rows), -1)


def _labelled(x: Array) -> tuple[Ints, Ints]:
    bits = read_only(np.ascontiguousarray(x).view(f"u{x.itemsize}"))
    table = np.zeros(1 << (3 * len(x) // 2).bit_length(), np.uint32)
    labels, firsts = np.empty(len(x), np.int64), np.empty(len(x), np.int64)
    return firsts[: label_rows(bits, table, labels, firsts)], labels
