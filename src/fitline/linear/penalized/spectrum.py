"""The eigenvalues of a problem, after which ridge costs next to nothing for each penalty."""

from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.threads import EIGEN_SIDE_FOR_BLAS_THREADS
from fitline.execution.threads import serial_blas
from fitline.linear.penalized.centred import CentredColumns
from fitline.linear.penalized.problem import GramProblem, Path, PenalizedProblem, RowsProblem

_NOISE = 1e-14
"""Eigenvalues below this share of the largest are rounding error."""
_TRUSTED = 1e-8
_UNEVEN = 1e3
"""Past this ratio of variances, small eigenvalues may come from units and not from collinearity."""
LARGEST_SIDE = 15_000
"""The stated limit of leave-one-out: a square matrix of this side takes 1.8 GB."""


@dataclass(frozen=True)
class Spectrum:
    """The scaled rows are `left @ diag(sqrt(values)) @ right.T`; one side may be left implicit."""

    problem: PenalizedProblem
    values: Floats
    projections: Floats
    """`left.T @ y`, a column for each target."""
    right: Floats | None = None
    left: Floats | None = None
    block: CentredColumns | None = None

    def solve(self, l2: Floats, target: int = 0) -> Path:
        """The minimisers of `J + ½ l2 ‖w‖₂²`."""
        shrunk = self.projections[:, target] / (self.values + l2[:, None])
        if self.right is not None:
            return self.problem.path(shrunk * np.sqrt(self.values) @ self.right.T, target)
        assert self.block is not None and self.left is not None
        return self.problem.path(self.block.correlations(shrunk @ self.left.T), target)


def decompose(problem: PenalizedProblem) -> Spectrum:
    small = min(problem.count, problem.columns) < EIGEN_SIDE_FOR_BLAS_THREADS
    with serial_blas() if small else nullcontext():
        if isinstance(problem, RowsProblem):
            return _of_rows(problem)
        assert isinstance(problem, GramProblem)
        return _of_gram(problem)


def _of_gram(problem: GramProblem) -> Spectrum:
    # The eigenvalues lie at least as far apart as the variances.
    is_graded = problem.columns and _is_uneven(problem.variances, 1 / _TRUSTED)
    if not is_graded:
        values, right = np.linalg.eigh(problem.gram)
        is_graded = (
            values.size and values[0] < _TRUSTED * values[-1] and _is_uneven(problem.variances)
        )
        values, right = _without_noise(values, right)
    if is_graded:
        root = _pivoted_cholesky(problem.gram)
        right, singular, _ = np.linalg.svd(root, full_matrices=False)
        values = singular**2
        if singular[-1] < _TRUSTED * singular[0]:
            right, values, _ = _graded_svd(root)
    return Spectrum(problem, values, right.T @ problem.xy / np.sqrt(values)[:, None], right)


def _of_rows(problem: RowsProblem) -> Spectrum:
    block = problem.block()
    if len(problem.y) > problem.columns and not block.sparse:
        both = np.vstack([block.x.T, problem.y.T]).T
        triangle = np.asarray(np.linalg.qr(both, mode="r"))[: problem.columns]
        right, values, left = _singular_parts(triangle[:, : problem.columns])
        return Spectrum(problem, values, left.T @ triangle[:, problem.columns :], right)
    values, left = np.linalg.eigh(block.row_products())
    trusted = np.count_nonzero(values > _TRUSTED * values[-1])
    if trusted < problem.count - problem.centred and not block.sparse:
        doubtful = np.count_nonzero(values > _NOISE * values[-1]) > trusted
        if doubtful or _is_uneven(block.squares()):
            right, values, left = _singular_parts(block.x)
            return Spectrum(problem, values, left.T @ problem.y, right, left)
    values, left = _without_noise(values, left)
    return Spectrum(problem, values, left.T @ problem.y, None, left, block)


def _singular_parts(x: Floats) -> tuple[Floats, Floats, Floats]:
    """`right, values, left`, without squaring the condition. Units play no part in the rank."""
    norms = np.linalg.norm(x, axis=0)
    even = np.linalg.svd(x / np.where(norms > 0, norms, 1), compute_uv=False)
    rank = np.count_nonzero(even > 10 * _NOISE * even[0])
    right, values, left = _graded_svd(x.T)
    return right[:, :rank], values[:rank], left[:, :rank]


def _is_uneven(variances: Floats, ratio: float = _UNEVEN) -> bool:
    return bool(variances.max() > ratio * variances.min(where=variances > 0, initial=np.inf))


def _without_noise(values: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    noise = np.count_nonzero(values <= _NOISE * values.max(initial=0))
    return values[noise:], vectors[:, noise:]


def _pivoted_cholesky(gram: Floats) -> Floats:
    """A (columns, rank) matrix `a` with `a @ a.T == gram`. Units play no part in the rank."""
    from scipy.linalg import lapack

    norms = np.sqrt(gram.diagonal())
    safe = np.where(norms > 0, norms, 1)
    factor, pivots, rank, _ = lapack.dpstrf(gram / np.outer(safe, safe), tol=10 * _NOISE)
    root = np.empty((len(gram), rank))
    root[pivots - 1] = np.triu(factor[:rank]).T
    return root * norms[:, None]


def _graded_svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """`u, s², v` by Jacobi rotations, which keep small values whatever the scale of each row."""
    from scipy.linalg import lapack

    if len(matrix) < matrix.shape[1]:
        v, squares, u = _graded_svd(matrix.T)
        return u, squares, v
    # The largest rows must come first. LAPACK's own way to sort them takes quadratic time.
    order = np.argsort(-np.abs(matrix).max(axis=1))
    singular, u, v, work, _, _ = lapack.dgejsv(matrix[order], joba=0, jobr=0, jobp=0)
    return u[np.argsort(order)], (singular * (work[0] / work[1])) ** 2, v
