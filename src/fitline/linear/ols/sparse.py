"""Least squares and ridge on a sparse matrix with too many columns to factor quickly."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from fitline.arrays import Floats, weights_or_ones
from fitline.budgets.solvers import LARGEST_FACTORED_SIDE, QUICKLY_FACTORED_SIDE
from fitline.budgets.threads import GATHERED_VALUES_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map, serial_blas, thread_count
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.summary.sparse_products import (
    add_column_sums,
    add_normal_product,
    conjugate_step,
)
from fitline.linear.fits import LinearFit, TargetFits
from fitline.linear.summary.centring import centred_where_full
from fitline.linear.summary.columns import check_finite, dense_rows, refuse_overflow
from fitline.linear.summary.moments import WeightedRows, kept_rows

R = TypeVar("R")

_MOST_CANCELLATION = 1e3
"""Columns are shifted if centring would take more than this factor off the squares of one."""


class NormalEquations:
    """Conjugate gradients on `X'X + ridge I`, with `X` centred, without making `X'X`."""

    def __init__(self, rows: WeightedRows, fit_intercept: bool, n_jobs: int | None = None) -> None:
        check_finite(rows.y, "y")
        x, y, weights = kept_rows(*rows)
        self._weights = weights = weights_or_ones(weights, len(y))
        self.weight, self._fit_intercept = float(weights.sum()), fit_intercept
        # Each thread fills a vector of its own, which must be worth merging.
        threads = 1 + x.nnz // max(GATHERED_VALUES_FOR_A_THREAD, 4 * x.shape[1])
        self._runs = even_slices(len(y), min(thread_count(n_jobs), threads))
        # Measured from one of its own values, a constant is exactly zero.
        anchor, self._origins = int(weights.argmax()), np.zeros(x.shape[1])
        with serial_blas():
            self._y_means = (y[anchor] + weights @ (y - y[anchor]) / self.weight) * fit_intercept
            if not self._measure(x, y - self._y_means):
                row = dense_rows(x, slice(anchor, anchor + 1))[0]
                x, left = centred_where_full(x.copy(), row)
                self._origins = row - left
                self._measure(x, y - self._y_means)
        self.is_tall = len(y) > x.shape[1]
        # Wide rows leave many eigenvalues at the ridge itself. Scaling short columns spreads them.
        floor = 0 if self.is_tall else np.sort(self.squares)[: -len(y)].sum() / len(y)
        self.diagonal = np.maximum(self.squares, floor)
        """With the ridge, it is the preconditioner."""
        can_be_dense = x.shape[0] * x.shape[1] <= LARGEST_FACTORED_SIDE**2
        self.side: int = min(x.shape) if can_be_dense else x.shape[1]
        """Of the matrix that would be factored instead."""
        self.steps, self.converged = 0, True

    def _measure(self, x: Any, y: Floats) -> bool:
        """Take `x` and its columns' moments, and say whether centring left them enough digits."""
        self._x, parts = x, np.zeros((len(self._runs), x.shape[1], 2 + y.shape[1]))
        self._on_threads(add_column_sums, np.ascontiguousarray(y), parts=parts)
        sums = parts.sum(axis=0).T
        if not np.isfinite(sums).all():
            refuse_overflow(x, y)
        self._means = sums[0] * (self._fit_intercept / self.weight)
        squares = sums[1] - sums[0] * self._means
        self.squares = np.where(squares > 1e-14 * sums[1], squares, 0)
        self._xy = sums[2:] - np.outer(self._weights @ y, self._means)
        return bool((sums[1] <= _MOST_CANCELLATION * squares).all())

    def _on_threads(self, kernel: Callable[..., R], *arguments: Any, parts: Floats) -> list[R]:
        """Run a kernel over the rows. Each thread adds to its own of the `parts`."""
        matrix = read_only(self._x.indptr), read_only(self._x.indices), read_only(self._x.data)
        weights, runs = read_only(self._weights), self._runs
        return parallel_map(
            lambda i: kernel(matrix, weights, runs[i].start, runs[i].stop, *arguments, parts[i]),
            range(len(runs)),
        )

    def _budget(self) -> int:
        """About as many steps as factoring would cost."""
        if self.side > LARGEST_FACTORED_SIDE:
            return 20_000
        return max(100, int(self.side**3 // (100 * self._x.nnz + 10**6)))

    def solve(
        self, target: int, ridge: float, tolerance: float, steps: int | None = None,
        start: Floats | None = None,
    ) -> LinearFit:  # fmt: skip
        """One target's fit. Running out of `steps`, by default the budget, clears `converged`."""
        means, scales = self._means, 1 / np.where(self.squares > 0, self.diagonal + ridge, np.inf)
        state, parts = np.zeros((3, len(means))), np.zeros((len(self._runs), len(means)))
        solution, residual, direction = state

        def multiply(vector: Floats) -> float:
            offset = float(means @ vector)
            return sum(self._on_threads(add_normal_product, vector, offset, parts=parts))

        with serial_blas():
            residual[:] = self._xy[target]
            enough = tolerance**2 * (scales * residual) @ residual
            if start is not None and enough:
                solution[:] = start
                residual += multiply(solution) * means - ridge * solution - parts.sum(axis=0)
                parts[:] = 0
            direction[:] = scales * residual
            size, limit = float(direction @ residual), self.steps + (steps or self._budget())
            while size > enough and self.steps < limit:
                size = conjugate_step(
                    parts, multiply(direction), means, float(ridge), scales, state
                )
                self.steps += 1
            self.converged &= bool(size <= enough)
            intercept = self._y_means[target] - solution @ (self._origins + means)
        return LinearFit(float(intercept), solution.copy())

    def solve_all(
        self, ridges: Floats, tolerance: float, steps: int | None = None
    ) -> TargetFits | None:
        """With a ridge for each target. Nothing if factoring turns out to be the better way."""
        fits = []
        for target, ridge in enumerate(ridges):
            fits.append(self.solve(target, ridge, tolerance, steps))
            if not (self.converged or steps) and self.side <= LARGEST_FACTORED_SIDE:
                return None
        return TargetFits.of(fits, converged=self.converged, steps=self.steps)


def solve_by_iteration(
    rows: WeightedRows, fit_intercept: bool, tolerance: float | None, n_jobs: int | None
) -> TargetFits | None:
    """Least squares, or nothing if factoring is the better way.

    Conjugate gradients from zero reach the shortest solution. Where columns differ much in length
    that takes too long, so they are scaled, and it is the shortest in the scaled columns. A wide
    problem is never scaled, since there the choice decides the predictions.
    """
    equations = NormalEquations(rows, fit_intercept, n_jobs)
    squares, no_ridges = equations.squares, np.zeros(rows.y.shape[1])
    spread = max(squares.max() / np.where(squares > 0, squares, np.inf).min(), 1)
    if spread > 100 and equations.is_tall:
        is_large = equations.side > QUICKLY_FACTORED_SIDE
        return equations.solve_all(no_ridges, tolerance or 1e-11) if is_large else None
    equations.diagonal[:] = 1
    # Unscaled, the longest columns could meet the tolerance on their own.
    return equations.solve_all(no_ridges, tolerance or min(1e-10, 1e-7 / spread**0.5))
