"""Least squares on a sparse matrix with too many columns to factor quickly."""

from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.execution.threads import even_slices, parallel_map, serial_blas, thread_count
from fitline.kernels.compiler import read_only
from fitline.kernels.sparse_products import add_normal_product
from fitline.linear.summary import Summary

ITERATE_FROM = 700
"""The number of columns from which iterating is tried first."""
MOST_FACTORED = 10_000
"""The longest side of a matrix of products that may be made in its place."""
_QUICKLY_FACTORED = 2500
_VALUES_FOR_A_THREAD = 150_000


def solve_by_iteration(
    summary: Summary, fit_intercept: bool, tolerance: float | None, n_jobs: int | None
) -> tuple[Floats, Floats, bool] | None:
    """Intercepts, coefficients and whether they converged; nothing if factoring is the better way.

    Conjugate gradients from zero reach the shortest solution. Where columns differ much in length
    that takes too long, so they are scaled, and it is the shortest in the scaled columns.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    assert summary.rows
    x, y, weights = summary.rows
    means, y_means = summary.x_mean * fit_intercept, summary.y_mean * fit_intercept
    squares = summary.x_squares + summary.weight * (summary.x_mean - means) ** 2
    used = squares > 0
    uneven = squares.max() > 1e3 * squares.min(initial=np.inf, where=used)
    side = min(x.shape) if x.shape[0] * x.shape[1] <= MOST_FACTORED**2 else x.shape[1]
    if uneven and side <= _QUICKLY_FACTORED:
        return None
    scales = np.where(used, squares if uneven else 1, np.inf) ** -0.5
    x, left = _without_offsets(x, means, summary.weight * means**2 > 1e3 * squares)
    matrix = read_only(x.indptr), read_only(x.indices), read_only(x.data)
    row_weights = read_only(np.empty(0) if weights is None else weights)
    runs = even_slices(len(y), min(thread_count(n_jobs), x.nnz // _VALUES_FOR_A_THREAD))

    def product(scaled: Floats) -> Floats:
        vector = scales * scaled

        def part(run: slice) -> Floats:
            result = np.zeros(len(vector))
            total = add_normal_product(
                matrix, row_weights, run.start, run.stop, vector, left @ vector, result
            )
            return result - total * left

        return np.asarray(scales * sum(parallel_map(part, runs, n_jobs)))

    operator = LinearOperator((len(means),) * 2, product, dtype=np.float64)
    # About as many steps as factoring would cost.
    steps = max(100, side**3 // (100 * x.nnz + 10**6)) if side <= MOST_FACTORED else 20_000
    coefficients, converged = np.empty((len(y_means), len(means))), True
    with serial_blas():
        for found, target in zip(coefficients, (y - y_means).T, strict=True):
            target = target if weights is None else weights * target
            pull = scales * (target @ x - target.sum() * left)
            scaled, failed = cg(operator, pull, rtol=tolerance or 1e-11, maxiter=steps)
            if failed and side <= MOST_FACTORED:
                return None
            found[:], converged = scales * scaled, converged and not failed
    return y_means - coefficients @ means, coefficients, converged


def _without_offsets(x: Any, means: Floats, far: Any) -> tuple[Any, Floats]:
    """Centre the full columns whose means are `far` from 0. Also gives the means that are left."""
    if not (far & (means != 0)).any():
        return x, means
    x = x.copy()
    x.sum_duplicates()
    taken = np.where(far & (np.bincount(x.indices, minlength=len(means)) == x.shape[0]), means, 0)
    x.data -= taken[x.indices]
    return x, means - taken
