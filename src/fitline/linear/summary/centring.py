"""Centring a sparse matrix without filling it.

Only a column that is mostly non-zero can have a mean larger than its spread. So iterative solvers
centre just those columns, which at most doubles what is stored.
"""

from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats


def mostly_filled(x: Any) -> Bools:
    """Judged from rows spread through the matrix; a column near the line does well either way."""
    if x.format == "csc":
        return np.asarray(np.diff(x.indptr) > x.shape[0] / 2)
    sample = x if x.shape[0] < 4000 else x[np.random.default_rng(0).integers(x.shape[0], size=2000)]
    return np.asarray(np.bincount(sample.indices, minlength=x.shape[1]) > sample.shape[0] / 2)


def with_columns_stored(x: Any, columns: Bools) -> Any:
    """`x` as CSR without duplicates, in which every row has an entry for each of `columns`."""
    x = x.tocsr()
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    rows = x.shape[0]
    if not columns.any() or np.count_nonzero(columns[x.indices]) == rows * columns.sum():
        return x
    entries, filled = x.tocoo(), np.flatnonzero(columns)
    places = (
        np.concatenate([entries.row, np.repeat(np.arange(rows), len(filled))]),
        np.concatenate([entries.col, np.tile(filled, rows)]),
    )
    values = np.concatenate([entries.data, np.zeros(rows * len(filled))])
    return type(x)((values, places), shape=x.shape)


def centred_where_filled(x: Any, means: Floats) -> tuple[Any, Floats]:
    """A float64 copy of `x` less the means of its filled columns, and the means that are left."""
    if not hasattr(x, "tocsr"):
        return np.asarray(x) - means, np.zeros_like(means)
    return centred_where_full(with_columns_stored(x, mostly_filled(x)).astype(np.float64), means)


def centred_where_full(x: Any, means: Floats) -> tuple[Any, Floats]:
    """The same in place, for the columns of float64 CSR or CSC that have an entry in every row."""
    x.sum_duplicates()
    by_columns = x.format == "csc"
    counts = np.diff(x.indptr) if by_columns else np.bincount(x.indices, minlength=len(means))
    taken = means * (counts == x.shape[0])
    if taken.any():
        x.data -= np.repeat(taken, counts) if by_columns else taken[x.indices]
    return x, means - taken
