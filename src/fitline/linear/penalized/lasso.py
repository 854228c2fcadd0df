"""The lasso and the elastic net: `J + l1 ‖w‖₁ + ½ l2 ‖w‖₂²` along a falling path of penalties.

On rows, only a working set of columns is solved for. One matrix product then checks the other
columns for a whole run of penalties, and any that were wrongly left out join the set.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.solvers import LARGEST_ACTIVE_SET, QUICKLY_FACTORED_SIDE
from fitline.execution.threads import serial_blas
from fitline.linear.fits import TargetFits
from fitline.linear.penalized import active_set
from fitline.linear.penalized.centred import CentredColumns
from fitline.linear.penalized.coordinate import CoordinateDescent, duality_gap
from fitline.linear.penalized.dual import DualNewton
from fitline.linear.penalized.problem import (
    NO_LIMITS,
    GramProblem,
    Path,
    PenalizedProblem,
    RowsProblem,
    SolverLimits,
    problem_of,
)
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, is_wide

_TOLERANCE = 1e-6
_SWEEPS = 10_000
_DENSE_RUN, _SPARSE_RUN = 25, 6
_SPARE_COLUMNS = 100


@dataclass(frozen=True)
class Penalty:
    """The `l1` and `l2` that a strength of 1 stands for."""

    l1: float = 1.0
    l2: float = 0.0
    positive: bool = False


def prefers_rows(x: Any, solves: int) -> bool:
    """Whether working sets cost less than the whole Gram matrix, for this many solutions."""
    rows, columns = x.shape
    if is_sparse(x):
        return bool(columns > min(rows, 1000 if solves > 10 else 500))
    # Measured. Picking columns out of many rows is slow, and their products run at full speed.
    most = solves * (500 if rows > 4 * columns else 300)
    return bool(is_wide(rows, columns) or columns > min(most, QUICKLY_FACTORED_SIDE))


class LassoSolver:
    """Each call of `advance` starts from where the last one ended."""

    def __init__(
        self,
        problem: PenalizedProblem,
        penalty: Penalty,
        *,
        target: int = 0,
        start: Floats | None = None,
        limits: SolverLimits = NO_LIMITS,
    ) -> None:
        self._problem, self._penalty, self._target = problem, penalty, target
        self._tolerance, self._sweeps = limits.tolerance or _TOLERANCE, limits.steps or _SWEEPS
        self._w = np.zeros(problem.columns) if start is None else np.array(start, np.float64)
        if penalty.positive:
            self._w = np.maximum(self._w, 0)
        self._next_gradients = problem.xy[:, target]
        """The gradients expected at the end of the next run."""
        self._descent_is_slow = False
        self.steps = 0
        self.converged = True

    def advance(self, strengths: Floats) -> Path:
        l1, l2 = self._penalty.l1 * strengths, self._penalty.l2 * strengths
        problem, target = self._problem, self._target
        if isinstance(problem, RowsProblem):
            with serial_blas():
                return self._on_rows(problem, l1, l2)
        assert isinstance(problem, GramProblem)
        values = self._by_active_set(problem.gram, problem.xy[:, target], l1, l2, self._w)
        self._w = values[-1]
        return problem.path(values, target)

    def gaps(self, path: Path, strengths: Floats) -> Floats:
        """The duality gaps of what `advance` has just returned, on a problem that is not scaled."""
        problem, penalty, coefficients = self._problem, self._penalty, path.coefficients
        known = len(strengths) == 1 and isinstance(problem, RowsProblem)
        target = self._target
        gradients = [self._next_gradients] if known else problem.gradients(coefficients, target)
        gaps = np.zeros(len(strengths))
        for at in np.flatnonzero(strengths):
            w, gradient = coefficients[at], gradients[at]
            errors = problem.yy[target] - w @ (problem.xy[:, target] + gradient)
            l1, l2 = penalty.l1 * strengths[at], penalty.l2 * strengths[at]
            gaps[at] = duality_gap(w, gradient, max(errors, 0), l1, l2, penalty.positive)[0]
        return gaps

    def _by_active_set(
        self, gram: Floats, xy: Floats, l1: Floats, l2: Floats, start: Floats
    ) -> Floats:
        start = np.where(gram.diagonal() > 0, start, 0)
        values, steps = active_set.solve(gram, xy, l1, l2, start, positive=self._penalty.positive)
        self.steps += steps
        return values

    def _kkt_scores(self, gradients: Floats) -> Floats:
        """A column belongs in the fit when this exceeds `l1`: the KKT condition."""
        return gradients if self._penalty.positive else np.abs(gradients)

    def _on_rows(self, problem: RowsProblem, l1: Floats, l2: Floats) -> Path:
        y = problem.y[:, self._target]
        runs: list[tuple[Ints, Floats]] = []
        run = _SPARSE_RUN if problem.sparse else _DENSE_RUN
        done, kept = 0, np.flatnonzero(self._w)
        while done < len(l1):
            working = self._working_set(problem, kept, min(run, len(l1) - done))
            stop = len(l1) if len(working) == problem.columns else min(done + run, len(l1))
            block = problem.block(working)
            values = self._on_block(block, y, l1[done:stop], l2[done:stop], self._w[working])
            checked = values[-1:] if len(working) == problem.columns else values
            gradients = problem.correlations(y - block.times(checked))
            # A column that only ties must join too, to get its share.
            bounds = (1 - 1e-10) * l1[stop - len(checked) : stop, None]
            missed = self._kkt_scores(gradients) > bounds
            missed[:, working] = False
            wrong = missed.any(axis=1)
            right = int(wrong.argmax()) if wrong.any() else len(values)
            self._w = np.zeros(problem.columns)
            self._w[working] = values[min(right, len(values) - 1)]
            self._next_gradients = gradients[-1]
            # A set that made no progress only grows, so the search ends.
            kept = working[values[max(right - 1, 0) :].any(axis=0)] if right else working
            if right:
                nonzero = values[:right].any(axis=0)
                runs.append((working[nonzero], values[:right, nonzero]))
                done += right
            if right < len(values):
                pull = np.where(missed[right], self._kkt_scores(gradients[right]), 0)
                # Correlated columns stand in for one another, so most that pull are not needed.
                nearly_all_used = np.count_nonzero(self._w) > 0.9 * max(len(working), 300)
                growth = 20 if nearly_all_used else 1
                kept = np.union1d(kept, _largest(pull, growth * max(len(kept), _SPARE_COLUMNS)))
            elif done < len(l1) and l1[done - right] > l1[done - 1]:
                ahead = l1[done - 1] - l1[min(done + run, len(l1)) - 1]
                slope = (gradients[-1] - gradients[0]) / (l1[done - right] - l1[done - 1])
                self._next_gradients = gradients[-1] + slope * ahead
        used = np.unique(np.concatenate([columns for columns, _ in runs]))
        path, done = np.zeros((len(l1), len(used))), 0
        for columns, values in runs:
            path[done : done + len(values), np.searchsorted(used, columns)] = values
            done += len(values)
        return problem.path(path, self._target, used, converged=self.converged)

    def _working_set(self, problem: RowsProblem, kept: Ints, run: int) -> Ints:
        size = len(kept) + max(_SPARE_COLUMNS + 10 * run, int(np.count_nonzero(self._w)))
        gram_is_cheap = (len(problem.y) + 100) * problem.columns**2 < 1e8
        if gram_is_cheap or size > 0.7 * problem.columns:
            return np.arange(problem.columns)
        pull = self._kkt_scores(self._next_gradients).copy()
        pull[kept] = np.inf
        return np.sort(np.argpartition(pull, -size)[-size:])

    def _on_block(
        self, block: CentredColumns, y: Floats, l1: Floats, l2: Floats, w: Floats
    ) -> Floats:
        """Iterate while that is cheaper than the active-set method, and then turn to that."""
        values, done = np.empty((len(l1), len(w))), 0
        budget = _sweeps_worth_a_solve(block, ridged=bool(l2.any()))
        positive = self._penalty.positive
        if budget and l2.all() and not block.sparse and len(w) > 1.5 * len(y):
            newton = DualNewton(block.x, y, w, positive=positive)
            while done < len(l1) and newton.solve(w, l1[done], l2[done]):
                values[done] = w
                done += 1
            self.steps += newton.steps
        too_large = len(w) > LARGEST_ACTIVE_SET
        if done < len(l1) and (too_large or (budget > 30 * len(l1) and not self._descent_is_slow)):
            descent = CoordinateDescent(block, y, positive=positive)
            while done < len(l1):
                limit = descent.sweeps + self._sweeps if too_large else budget
                met = descent.solve(w, l1[done], l2[done], self._tolerance, limit)
                if not (met or too_large):
                    self._descent_is_slow = True
                    break
                self.converged &= met
                values[done] = w
                done += 1
            self.steps += descent.sweeps
        if done < len(l1):
            xy = block.correlations(y)
            values[done:] = self._by_active_set(block.gram(), xy, l1[done:], l2[done:], w)
        return values


def _largest(values: Floats, count: int) -> Ints:
    found = np.flatnonzero(values)
    return found if len(found) <= count else found[np.argpartition(values[found], -count)[-count:]]


def _sweeps_worth_a_solve(block: CentredColumns, *, ridged: bool) -> int:
    """From rough costs in nanoseconds. A solve that nobody would notice is always worth it."""
    rows, columns = block.x.shape
    factoring = (columns if ridged else min(rows, columns)) ** 3 / 36
    if block.sparse:
        sweep = 3 * block.x.nnz + 10 * columns
        solve = factoring + 10 * (block.x.nnz**2 / rows + columns**2)
    else:
        sweep, solve = rows * columns / 2, factoring + rows * columns**2 / 70
    return int(solve / sweep) if solve > 3e7 else 0


def fit_nonnegative(
    data: Summary | WeightedRows,
    alphas: Floats,
    fit_intercept: bool,
    limits: SolverLimits = NO_LIMITS,
) -> TargetFits:
    """Ridge with no negative coefficient, given each target's alpha. At 0 it is least squares."""
    problem, penalty = problem_of(data, fit_intercept=fit_intercept), Penalty(0, 1, positive=True)
    paths = [
        LassoSolver(problem, penalty, target=target, limits=limits).advance(l2)
        for target, l2 in enumerate(alphas[:, None] / problem.weight)
    ]
    return TargetFits.of([path.last for path in paths], converged=all(p.converged for p in paths))
