"""The search for rows that are too sparse to hold densely."""

from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.kernels.neighbors import sparse
from fitline.kernels.neighbors.candidates import Lists
from fitline.kernels.neighbors.distances import Metric
from fitline.neighbors.finder import EPSILON, Finder


def tidy_rows(matrix: Any) -> Any:
    """A CSR copy with sorted indices, and no zero or repeated entry."""
    from scipy.sparse import csr_array

    rows = csr_array(matrix, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def _compressed(matrix: Any) -> sparse.Compressed:
    starts, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return sparse.Compressed(starts, indices, matrix.data)


def _longest(rows: sparse.Compressed) -> int:
    return int(np.diff(rows.starts).max())


class Sparse(Finder):
    def __init__(self, points: Any, metric: Metric, grains: Floats) -> None:
        super().__init__(points.shape[0], metric, grains)
        self._rows, self._columns = _compressed(points), _compressed(points.tocsc())
        self._longest = _longest(self._rows)
        self._norms = (points.power(2) if metric.norm == 2 else abs(points)).sum(axis=1)
        self.rounding = (16 + self._longest) * EPSILON
        self.margin = 2 * self.rounding

    def cost(self) -> float:
        return self.size

    def prepared(self, queries: Any) -> Any:
        return tidy_rows(queries)

    def collect(self, lists: Lists, queries: Any) -> None:
        rows = _compressed(queries)
        length = self._longest + _longest(rows)
        sparse.search_sparse(
            lists,
            self.metric,
            self._rows,
            self._columns,
            self._norms,
            4 * (length + 8) * EPSILON,
            rows,
            np.empty(self.size),
            np.empty((2, length)),
        )

    def slacks(self, lists: Lists, queries: Any, marks: Bools) -> Floats:
        rows, slacks = _compressed(queries), np.empty(lists.distances.shape)
        sparse.measure_sparse_slacks(
            lists, self.metric, self._rows, rows, self.grains, marks, slacks
        )
        return slacks
