"""Ridge by preconditioned conjugate gradients, for sparse rows with no Gram matrix to spare."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.execution.threads import parallel_map, serial_blas, thread_count
from fitline.linear.problem import Block, Path, RowsProblem, Stopping

_TOLERANCE = 1e-9
_STEPS = 5000
_VALUES_PER_THREAD = 200_000


class ConjugateGradients:
    """Works on `X'X` or on `XX'`, whichever is smaller."""

    def __init__(self, problem: RowsProblem, stopping: Stopping | None = None) -> None:
        self.problem, stopping = problem, stopping or Stopping()
        self._tolerance, self._limit = stopping.tolerance or _TOLERANCE, stopping.steps or _STEPS
        self._block = block = problem.block()
        self._dual = problem.count < problem.columns
        self._parts = _column_runs(block)
        self._diagonal = block.row_squares() if self._dual else block.squares()
        self.steps = 0
        self.converged = True

    def solve(self, l2: Floats, target: int = 0) -> Path:
        """The minimisers of `J + ½ l2 ‖w‖₂²`, each starting from the one before."""
        y = self.problem.y[:, target]
        right = y if self._dual else self._block.correlations(y)
        solutions, last = np.empty((len(l2), self.problem.columns)), np.zeros(len(right))
        with serial_blas():
            for at in np.argsort(-l2):
                last = self._solve(right, last, l2[at])
                solutions[at] = self._block.correlations(last) if self._dual else last
        return self.problem.path(solutions, target)

    def _product(self, vector: Floats) -> Floats:
        def both_ways(part: tuple[slice, Block]) -> Floats:
            return part[1].times(part[1].correlations(vector) if self._dual else vector[part[0]])

        fitted: Floats = np.sum(parallel_map(both_ways, self._parts), axis=0)
        if self._dual:
            return fitted
        return np.concatenate(parallel_map(lambda part: part[1].correlations(fitted), self._parts))

    def _solve(self, right: Floats, start: Floats, l2: float) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        # Scaled to a unit diagonal, so that the tolerance means the same for columns in any units.
        scale = 1 / np.sqrt(np.where(self._diagonal > 0, self._diagonal + l2, np.inf))

        def product(vector: Floats) -> Floats:
            self.steps += 1
            vector = scale * vector
            return scale * (self._product(vector) + l2 * vector)

        operator = LinearOperator((len(right),) * 2, product, dtype=np.float64)
        start = start / np.where(scale > 0, scale, 1)
        found, failed = cg(
            operator, scale * right, start, rtol=self._tolerance, maxiter=self._limit
        )
        self.converged &= not failed
        return scale * np.asarray(found)


def _column_runs(block: Block) -> list[tuple[slice, Block]]:
    """One for each thread, with equal numbers of values."""
    threads = min(thread_count(), block.x.size // _VALUES_PER_THREAD)
    if threads < 2 or not block.sparse:
        return [(slice(None), block)]
    edges = np.searchsorted(block.x.indptr, np.arange(threads) * block.x.nnz // threads)
    runs = map(slice, edges, [*edges[1:], None])
    return [(run, replace(block, x=block.x[:, run], means=block.means[run])) for run in runs]
