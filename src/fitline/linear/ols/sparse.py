"""Least squares on a sparse matrix with too many columns to factor quickly."""

import numpy as np

from fitline.arrays import Floats, weights_or_ones
from fitline.budgets.solvers import LARGEST_FACTORED_SIDE, QUICKLY_FACTORED_SIDE
from fitline.budgets.threads import VALUES_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map, serial_blas, thread_count
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.summary.sparse_products import add_normal_product, conjugate_step
from fitline.linear.summary.centring import centred_where_full
from fitline.linear.summary.moments import Summary


class NormalEquations:
    """Conjugate gradients on `X'X + ridge I` for a wide summary, without making `X'X`."""

    def __init__(self, summary: Summary, fit_intercept: bool, n_jobs: int | None = None) -> None:
        assert summary.rows
        x, self._y, self._weights = summary.rows
        self.means, self.y_means = summary.x_mean * fit_intercept, summary.y_mean * fit_intercept
        self.squares = summary.x_squares + summary.weight * (summary.x_mean - self.means) ** 2
        far = summary.weight * self.means**2 > 1e3 * self.squares
        self._x, self._left = x, self.means
        if far.any():
            self._x, self._left = centred_where_full(x.copy(), self.means)
        # Each thread fills a vector of its own, which must be worth merging.
        threads = min(thread_count(n_jobs), x.nnz // max(VALUES_FOR_A_THREAD, 8 * x.shape[1]))
        self._runs, self._n_jobs = even_slices(len(self._y), threads), n_jobs
        can_be_dense = x.shape[0] * x.shape[1] <= LARGEST_FACTORED_SIDE**2
        self.side: int = min(x.shape) if can_be_dense else x.shape[1]
        """Of the matrix that would be factored instead."""
        self.steps = 0

    def budget(self) -> int:
        """About as many steps as factoring would cost."""
        if self.side > LARGEST_FACTORED_SIDE:
            return 20_000
        return max(100, int(self.side**3 // (100 * self._x.nnz + 10**6)))

    def solve(
        self, target: int, diagonal: Floats, tolerance: float, steps: int, ridge: float = 0.0,
        start: Floats | None = None,
    ) -> tuple[Floats, bool]:  # fmt: skip
        """The coefficients, and whether they converged. `diagonal` is the preconditioner."""
        x, left, weights, runs = self._x, self._left, self._weights, self._runs
        matrix = read_only(x.indptr), read_only(x.indices), read_only(x.data)
        row_weights = read_only(np.empty(0) if weights is None else weights)
        scales = 1 / np.where(self.squares > 0, diagonal, np.inf)
        state, parts = np.zeros((3, len(left))), np.zeros((len(runs), len(left)))
        solution, residual, direction = state

        def multiply(vector: Floats) -> float:
            offset = float(left @ vector)

            def add(i: int) -> float:
                return add_normal_product(
                    matrix, row_weights, runs[i].start, runs[i].stop, vector, offset, parts[i]
                )

            return sum(parallel_map(add, range(len(runs)), self._n_jobs))

        y = (self._y[:, target] - self.y_means[target]) * weights_or_ones(weights, x.shape[0])
        with serial_blas():
            residual[:] = y @ x - y.sum() * left
            enough = tolerance**2 * (scales * residual) @ residual
            if start is not None and enough:
                solution[:] = start
                residual += multiply(solution) * left - ridge * solution - parts.sum(axis=0)
                parts[:] = 0
            direction[:] = scales * residual
            size, limit = float(direction @ residual), self.steps + steps
            while size > enough and self.steps < limit:
                size = conjugate_step(parts, multiply(direction), left, ridge, scales, state)
                self.steps += 1
        return solution.copy(), bool(size <= enough)


def solve_by_iteration(
    summary: Summary, fit_intercept: bool, tolerance: float | None, n_jobs: int | None
) -> tuple[Floats, Floats, bool] | None:
    """Intercepts, coefficients and whether they converged; nothing if factoring is the better way.

    Conjugate gradients from zero reach the shortest solution. Where columns differ much in length
    that takes too long, so they are scaled, and it is the shortest in the scaled columns. A wide
    problem is never scaled, since there the choice decides the predictions.
    """
    equations = NormalEquations(summary, fit_intercept, n_jobs)
    squares, y_means = equations.squares, equations.y_means
    spread = max(squares.max() / squares.min(initial=np.inf, where=squares > 0), 1)
    scaled = spread > 100 and summary.count > summary.columns
    if scaled and equations.side <= QUICKLY_FACTORED_SIDE:
        return None
    diagonal = squares if scaled else np.ones(len(squares))
    # Unscaled, the longest columns could meet the tolerance on their own.
    tolerance = tolerance or (1e-11 if scaled else min(1e-10, 1e-7 / spread**0.5))
    coefficients, converged = np.empty((len(y_means), len(squares))), True
    for target, found in enumerate(coefficients):
        found[:], met = equations.solve(target, diagonal, tolerance, equations.budget())
        if not met and equations.side <= LARGEST_FACTORED_SIDE:
            return None
        converged &= met
    return y_means - coefficients @ equations.means, coefficients, converged
