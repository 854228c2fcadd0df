"""Exact lasso and elastic net solutions from a Gram matrix.

When columns are exactly collinear the lasso has many solutions. The one returned is the shortest,
which is the limit of the elastic net, and does not depend on the order of the columns.
"""

from itertools import groupby

import numpy as np

from fitline.arrays import Floats
from fitline.execution.threads import serial_blas
from fitline.kernels.active_set import follow_path

_SAME = 1e-12


def solve(
    gram: Floats, xy: Floats, l1: Floats, l2: Floats, start: Floats, *, positive: bool
) -> tuple[Floats, int]:
    """A row of coefficients for each pair of falling penalties, and the steps that it took."""
    path, ties, steps = _follow(gram, xy, l1, l2, start, positive)
    if ties.any():
        _share_among_twins(gram, path, ties, positive)
        with serial_blas():
            _share_among_dependents(gram, path, ties)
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


def _share_among_dependents(gram: Floats, path: Floats, ties: Floats) -> None:
    signs = np.sign(path) + ties
    for _, run in groupby(np.flatnonzero(ties.any(axis=1)), lambda at: signs[at].tobytes()):
        rows = list(run)
        used = np.flatnonzero(signs[rows[0]])
        turn = signs[rows[0], used]
        block = gram[np.ix_(used, used)] * np.outer(turn, turn)
        path[np.ix_(rows, used)] = _shortest(block, path[np.ix_(rows, used)] * turn) * turn


def _shortest(gram: Floats, solutions: Floats) -> Floats:
    """For each row, the shortest non-negative coefficients that fit the same values."""
    from scipy.linalg import lapack, solve_triangular

    norms = np.sqrt(gram.diagonal())
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(norms, norms), tol=_SAME)
    null = np.empty((len(gram), len(gram) - rank))
    null[pivots[:rank] - 1] = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
    null[pivots[rank:] - 1] = np.eye(len(gram) - rank)
    null[abs(null) < 1e-9] = 0
    involved = np.flatnonzero(null.any(axis=1))
    if not len(involved):
        return solutions
    basis = np.linalg.qr((null / norms[:, None])[involved])[0]
    projector, pulls, zero = basis @ basis.T, gram[involved] / norms, np.zeros(1)
    for solution in solutions:
        values = solution[involved] - projector @ solution[involved]
        if values.min() < 0:  # The dual of this problem is itself non-negative least squares.
            values += projector @ _follow(projector, -values, zero, zero, 0 * values, True)[0][0]
        values[values <= _SAME * values.max()] = 0
        # Columns that are only nearly dependent would shift the gradient.
        move = values - solution[involved]
        if np.abs(move @ pulls).max() <= _SAME * (solution @ norms + move @ norms[involved]):
            solution[involved] = values
    return solutions
