"""Centring a sparse matrix without filling it.

Only a column that is mostly non-zero can have a mean larger than its spread. So iterative solvers
centre just those columns, which at most doubles what is stored.
"""

from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats, Ints


def _stored(x: Any) -> Ints:
    return np.bincount(x.indices, minlength=x.shape[1]) if x.format == "csr" else np.diff(x.indptr)


def mostly_filled(x: Any) -> Bools:
    return np.asarray(_stored(x) > x.shape[0] / 2)


def with_columns_stored(x: Any, columns: Bools) -> Any:
    """`x` as CSR without duplicates, in which every row has an entry for each of `columns`."""
    from scipy import sparse

    x = sparse.csr_array(x)
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    if not columns.any():
        return x
    rows, short = x.shape[0], np.flatnonzero(columns & (_stored(x) < x.shape[0]))
    if not len(short):
        return x
    entries = x.tocoo()
    places = (
        np.concatenate([entries.row, np.repeat(np.arange(rows), len(short))]),
        np.concatenate([entries.col, np.tile(short, rows)]),
    )
    values = np.concatenate([entries.data, np.zeros(rows * len(short))])
    return sparse.csr_array((values, places), shape=x.shape)


def centred_where_filled(x: Any, means: Floats) -> tuple[Any, Floats]:
    """A float64 copy of `x` less the means of its filled columns, and the means that are left."""
    if not hasattr(x, "tocsr"):
        return np.asarray(x) - means, np.zeros_like(means)
    filled = mostly_filled(x)
    x = with_columns_stored(x, filled).astype(np.float64)
    x.data -= (means * filled)[x.indices]
    return x, means * ~filled
