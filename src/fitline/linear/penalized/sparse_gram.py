"""Ridge, lasso and elastic net on a summary with so many levels that its products stay sparse."""

from functools import cached_property
from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.execution.threads import serial_blas
from fitline.kernels.solvers.sparse_lasso import descend_sparse
from fitline.linear.categories.summary import CodedSummary
from fitline.linear.penalized.lasso import Penalty
from fitline.linear.penalized.problem import Path, PenalizedProblem, standard_scale
from fitline.linear.penalized.spectrum import Spectrum

_KRYLOV_STEPS = 200
"""Standardised levels are nearly uncorrelated, so few are needed. Only weak λ feel the cap."""
_PATH_RESIDUAL, _FIT_RESIDUAL = 1e-6, 1e-11
"""Of ridge's equations, relative to their right side: for a path that is only scored, and a fit."""
_PATH_MOVES, _FIT_MOVES = 1e-7, 1e-20
"""The same for the lasso, as a sweep's squared moves over the target's variance. glmnet's default
allows the first to each column."""
_SWEEPS, _ROUNDS, _NEWTON_STEPS, _HALVINGS = 100, 200, 200, 40
_DAMPING = 1e-8
"""It keeps Newton's step finite where the columns in use are exactly dependent."""


class SparseGramProblem(PenalizedProblem):
    """Standardised. Its Gram matrix is the `sparse_part` less `means means'`."""

    def __init__(self, summary: CodedSummary) -> None:
        scale = standard_scale(summary)
        self.weight, self.count, self.centred = summary.weight, summary.count, True
        self.x_mean, self.y_mean, self.scale = summary.x_mean, summary.y_mean, scale
        self.xy, self.yy = summary.xy * scale[:, None] / self.weight, summary.yy / self.weight
        self.means = self.x_mean * scale * (summary.layout.owners >= 0)
        self.variances = summary.x_squares * scale**2 / self.weight
        self._summary = summary

    @cached_property
    def sparse_part(self) -> Any:
        products = self._summary.sparse_products()
        factors = np.repeat(self.scale / self.weight, np.diff(products.indptr))
        data = products.data * factors * self.scale[products.indices]
        return type(products)((data, products.indices, products.indptr), products.shape)

    def times(self, w: Floats) -> Floats:
        """The Gram matrix times `w`."""
        return np.asarray(self.sparse_part @ w - self.means * (self.means @ w))

    def solve(self, pulls: Floats, l2: float, used: Bools) -> tuple[Floats, bool]:
        """`(G + l2 I)⁻¹ pulls` on the `used` columns, and whether conjugate gradients met it."""
        from scipy.sparse.linalg import LinearOperator, cg

        shape = self.columns, self.columns
        operator = LinearOperator(shape, lambda w: self.times(w) * used + l2 * w, dtype=np.float64)
        with serial_blas():
            solution, unmet = cg(operator, pulls * used, rtol=_FIT_RESIDUAL)
        return solution, not unmet


def krylov_spectrum(problem: SparseGramProblem) -> Spectrum:
    """Lanczos's basis from `xy`. A ridge on the diagonal changes nothing, so it serves all λ."""
    xy = problem.xy[:, 0]
    steps, size = min(_KRYLOV_STEPS, len(xy)), float(np.linalg.norm(xy))
    basis, reduced = np.empty((steps, len(xy))), np.zeros((steps + 1, steps + 1))
    vector, length, pivot, residual, taken = xy, size, np.inf, float(size > 0), 0
    with serial_blas():
        while taken < steps and residual > _PATH_RESIDUAL:
            basis[taken] = vector / length
            vector = problem.times(basis[taken])
            along = basis[: taken + 1] @ vector
            vector -= along @ basis[: taken + 1]
            # The pivots of the tridiagonal matrix give the residual that λ = 0 would leave.
            pivot, length = along[-1] - length**2 / pivot, float(np.linalg.norm(vector))
            reduced[taken, taken], reduced[taken + 1, taken] = along[-1], length
            residual, taken = residual * length / pivot, taken + 1
        values, turns = np.linalg.eigh(reduced[:taken, :taken])
        real = values > 1e-13 * values.max(initial=0)
        right = basis[:taken].T @ turns[:, real]
    return Spectrum(problem, values[real], right.T @ problem.xy / values[real, None] ** 0.5, right)


def sparse_ridge(problem: SparseGramProblem, l2: float) -> Path:
    """The minimiser of `J + ½ l2 ‖w‖₂²`."""
    w, converged = problem.solve(problem.xy[:, 0], l2, problem.variances > 0)
    return problem.path(w[None], 0, converged=converged)


class SparseLasso:
    """Each call starts from where the last one ended."""

    def __init__(self, problem: SparseGramProblem, penalty: Penalty) -> None:
        self._problem, self._penalty = problem, penalty
        self._now, self._before = np.zeros((2, 2, problem.columns))

    def advance(self, strengths: Floats, moves: float = _PATH_MOVES) -> Path:
        """Fits for falling strengths, by default near enough for their errors to be compared."""
        values, converged = np.empty((len(strengths), self._problem.columns)), True
        for row, strength in zip(values, strengths, strict=True):
            converged &= self._solve(strength, moves)
            row[:] = self._now[0]
        return self._problem.path(values, 0, converged=converged)

    def finish(self, strength: float) -> Path:
        """One fit, to the last digits that matter."""
        return self.advance(np.array([strength]), _FIT_MOVES)

    def _solve(self, strength: float, moves: float) -> bool:
        for _ in range(_ROUNDS):
            if self._descend(strength, moves):
                return True
            # A sweep between two steps would bring back the columns that the first had dropped.
            for _ in range(_NEWTON_STEPS):
                if self._take_newtons_step(strength):
                    break
            self._before[:] = self._now
        return False

    def _descend(self, strength: float, moves: float) -> bool:
        problem = self._problem
        matrix, xy = problem.sparse_part, problem.xy[:, 0].copy()
        l1, l2 = float(self._penalty.l1 * strength), float(self._penalty.l2 * strength)
        # Leaps magnify the rounding errors that the pulls gather, so those are made afresh.
        for w, pulls in self._now, self._before:
            pulls[:] = xy - matrix @ w
        return descend_sparse(
            (matrix.indptr, matrix.indices, matrix.data), problem.means, problem.variances, xy,
            l1, l2, moves * float(problem.yy[0]), _SWEEPS, self._now, self._before,
        )  # fmt: skip

    def _take_newtons_step(self, strength: float) -> bool:
        """On the columns in use, as sweeps crawl where they are alike. False if it drops any."""
        problem, w, signs = self._problem, self._now[0], np.sign(self._now[0])
        l1, l2 = self._penalty.l1 * strength, self._penalty.l2 * strength
        pulls = problem.xy[:, 0] - problem.times(w) - l1 * signs - l2 * w
        step, _ = problem.solve(pulls, l2 + _DAMPING, signs != 0)
        zero_at = np.divide(-w, step, out=np.full_like(w, np.inf), where=signs * step < 0)
        # Going as far as the first zero always helps. Going further drops many columns at once.
        first, shares = min(zero_at.min(), 1), 0.5 ** np.arange(_HALVINGS)
        for share in *shares[shares > first], first:
            move = np.where(zero_at <= share, -w, share * step)
            if share == first or move @ (problem.times(move) + l2 * move) < 2 * move @ pulls:
                w += move
                break
        return bool(first == 1)
