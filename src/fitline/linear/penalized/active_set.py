"""Exact lasso and elastic net solutions from a Gram matrix.

When columns are exactly collinear the lasso has many solutions. The one returned is the shortest,
which is the limit of the elastic net, and does not depend on the order of the columns.
"""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.execution.threads import serial_blas
from fitline.kernels.solvers.active_set import follow_path

_SAME = 1e-12


def solve(
    gram: Floats, xy: Floats, l1: Floats, l2: Floats, start: Floats, *, positive: bool
) -> tuple[Floats, int]:
    """A row of coefficients for each pair of falling penalties, and the steps that it took."""
    path, ties, steps = _follow(gram, xy, l1, l2, start, positive)
    if ties.any():
        independent = np.count_nonzero(path, axis=1)
        _share_among_twins(gram, path, ties, positive)
        with serial_blas():
            _share_among_dependents(gram, path, ties, independent)
    return path, steps


def _follow(
    gram: Floats, xy: Floats, l1: Floats, l2: Floats, start: Floats, positive: bool
) -> tuple[Floats, Floats, int]:
    columns = len(xy)
    path, ties = np.empty((len(l1), columns)), np.zeros((len(l1), columns))
    # Rows of odd length keep a column of the factor from landing in one set of the cache.
    factor = np.empty((columns + 1, columns | 1))
    steps = follow_path(
        np.ascontiguousarray(gram), np.array(xy), np.array(l1), np.array(l2), bool(positive),
        np.array(start), path, ties, factor, np.empty(columns, np.int64), np.zeros((7, columns)),
    )  # fmt: skip
    return path, ties, steps


def _share_among_twins(gram: Floats, path: Floats, ties: Floats, positive: bool) -> None:
    """The usual tie, as between the dummies of two levels: columns equal but for their sign."""
    squares = gram.diagonal()
    waiting = np.count_nonzero(ties, axis=0)
    for column in np.flatnonzero(waiting):
        if waiting[column]:
            apart = np.maximum(abs(abs(gram[column]) - squares), abs(squares - squares[column]))
            twins = np.flatnonzero(apart <= _SAME * squares[column])
            waiting[twins] = 0
            signs, values = np.sign(gram[column, twins]), path[:, twins]
            sharing = ((values != 0) | (ties[:, twins] != 0)) & values.any(axis=1, keepdims=True)
            if positive:  # Without a penalty, a twin of the other sign ties too.
                sharing &= np.outer(values @ signs, signs) > 0
            share = values @ signs / np.maximum(sharing.sum(axis=1), 1)
            path[:, twins] = np.where(sharing, share[:, None] * signs, 0)
            ties[:, twins] *= ~sharing


class _NullSpace(NamedTuple):
    """The moves of some coefficients that change no fitted value."""

    columns: Ints
    basis: Floats
    """Orthonormal, with a line for each of the `columns`."""


def _share_among_dependents(gram: Floats, path: Floats, ties: Floats, independent: Ints) -> None:
    """At each point of the path, at least so many of the columns in use are `independent`."""
    signs, norms = np.sign(path) + ties, np.sqrt(gram.diagonal())
    null = _NullSpace(np.empty(0, np.int64), np.empty((0, 0)))
    for _, run in groupby(np.flatnonzero(ties.any(axis=1)), lambda at: signs[at].tobytes()):
        rows = list(run)
        turn, used = signs[rows[0]], np.flatnonzero(signs[rows[0]])
        # Most columns come and go along the path without touching a dependency.
        if not turn[null.columns].all() or null.basis.shape[1] < len(used) - independent[rows[0]]:
            null = _null_space(gram, used)
        if len(null.columns):
            pulls = gram[null.columns][:, used] / norms[used]
            for row in rows:
                _shorten(path[row], null, turn[null.columns], pulls, norms)


def _null_space(gram: Floats, used: Ints) -> _NullSpace:
    from scipy.linalg import lapack

    norms, scaled = np.sqrt(gram.diagonal()[used]), gram[used][:, used]
    scaled /= norms
    scaled /= norms[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(scaled.T, tol=_SAME, overwrite_a=True)
    null = np.empty((len(used), len(used) - rank))
    null[pivots[:rank] - 1] = -lapack.dtrtrs(factor[:rank, :rank], factor[:rank, rank:])[0]
    null[pivots[rank:] - 1] = np.eye(len(used) - rank)
    null[abs(null) < 1e-9] = 0
    involved = null.any(axis=1)
    return _NullSpace(used[involved], np.linalg.qr((null / norms[:, None])[involved])[0])


def _shorten(w: Floats, null: _NullSpace, signs: Floats, pulls: Floats, norms: Floats) -> None:
    """Move `w` to the shortest coefficients of the same signs that fit the same values."""
    basis, sizes, zero = null.basis * signs[:, None], w[null.columns] * signs, np.zeros(1)
    values = sizes - basis @ (sizes @ basis)
    if values.min() < 0:  # The dual of this problem is itself non-negative least squares.
        projector = basis @ basis.T
        values += projector @ _follow(projector, -values, zero, zero, 0 * values, True)[0][0]
    values[values <= _SAME * values.max()] = 0
    # Columns that are only nearly dependent would shift the gradient.
    move = values - sizes
    if np.abs(move * signs @ pulls).max() <= _SAME * (abs(w) @ norms + move @ norms[null.columns]):
        w[null.columns] = values * signs + 0.0
