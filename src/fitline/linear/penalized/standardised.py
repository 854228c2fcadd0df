"""Ridge, lasso and elastic net on standardised columns: `J + λ (r ‖w‖₁ + (1 − r) ‖w‖₂²)`.

`r` is `l1_ratio`: 0 for ridge and 1 for the lasso. Coefficients come back in the data's units.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.memory import PATH_VALUES
from fitline.budgets.solvers import DENSE_LEVELS
from fitline.evaluation.curve import ErrorCurve
from fitline.linear.categories.absorption import absorb
from fitline.linear.categories.summary import CodedSummary
from fitline.linear.fits import TargetFits
from fitline.linear.penalized import search
from fitline.linear.penalized.lasso import LassoSolver, Penalty
from fitline.linear.penalized.problem import Path, PenalizedProblem, problem_of
from fitline.linear.penalized.ridge import ridge_of_summary
from fitline.linear.penalized.sparse_gram import (
    SparseGramProblem,
    SparseLasso,
    krylov_spectrum,
    sparse_ridge,
)
from fitline.linear.penalized.spectrum import decompose
from fitline.linear.summary.moments import Summary

_UNTUNED = 0.1
"""With nothing to tune on, λ is this share of the strongest that is worth trying."""
_SPARSE_POINTS = 50
"""With very many levels each λ has a real cost, and the error changes slowly with it."""


def fit_penalized(summary: Summary, l1_ratio: float, strength: float) -> Path:
    """A path of one fit. The caller must not pass off one that has not `converged`."""
    if _stays_sparse(summary):
        return _fit_sparse(summary, l1_ratio, strength)
    if l1_ratio and strength:
        return penalized_path(summary, l1_ratio, np.array([strength]))
    fits = ridge_of_summary(summary, np.array([2 * summary.weight * strength]), standardize=True)
    return _with_absent_levels(summary, Path.of(fits))


def _stays_sparse(summary: Summary) -> TypeGuard[CodedSummary]:
    return isinstance(summary, CodedSummary) and len(summary.totals) > DENSE_LEVELS


def _fit_sparse(summary: CodedSummary, l1_ratio: float, strength: float) -> Path:
    if not strength:
        return Path.of(TargetFits.of([absorb(summary).line]))
    problem = SparseGramProblem(summary)
    if not l1_ratio:
        return _with_absent_levels(summary, sparse_ridge(problem, 2 * strength))
    solver = SparseLasso(problem, _penalty(l1_ratio))
    solver.advance(search.falling(search.strongest(problem, _penalty(l1_ratio)), strength, 10))
    return _with_absent_levels(summary, solver.finish(strength))


def _with_absent_levels(summary: Summary, path: Path) -> Path:
    if not isinstance(summary, CodedSummary):
        return path
    return replace(path, values=summary.with_absent_at_average(path.values))


def best_strength(
    summary: Summary, splits: Sequence[tuple[Summary, Summary]], l1_ratio: float
) -> float:
    """Choose λ on (training, validation) pairs."""
    if not splits:
        return _UNTUNED * (float(penalty_grid(summary, l1_ratio)[0]) if l1_ratio else 1)
    curve = penalized_curve(summary, splits, l1_ratio)
    return float(curve.values[curve.best()])


def penalized_curve(
    summary: Summary, splits: Sequence[tuple[Summary, Summary]], l1_ratio: float
) -> ErrorCurve:
    """Each split's mean squared error over a range of λ that is taken from the data."""
    trains, tests = zip(*splits, strict=True)
    grid, shares = penalty_grid(summary, l1_ratio), np.array([test.weight for test in tests])
    solvers = search.over_splits(lambda s: _path_solver(s, l1_ratio), trains, summary.columns)
    errors_at = search.held_out_errors(solvers, tests, summary.columns)
    # Scoring a path takes several arrays of its size, which many levels make large.
    at_once = 1 + PATH_VALUES // summary.columns if _stays_sparse(summary) else len(grid)

    def in_runs(strengths: Floats) -> Floats:
        runs = np.split(strengths, range(at_once, len(strengths), at_once))
        return np.hstack(list(map(errors_at, runs)))

    return search.widened(in_runs, grid, shares, upward=not l1_ratio)


def penalty_grid(summary: Summary, l1_ratio: float) -> Floats:
    """Falling values of λ that are worth trying."""
    problem = _problem(summary)
    points = _SPARSE_POINTS if _stays_sparse(summary) else search.POINTS
    if not l1_ratio:
        return search.ridge_grid(problem, points) / 2
    penalty, ratio = _penalty(l1_ratio), 1e-2 if summary.columns >= summary.count else 1e-3
    highest = search.strongest(problem, penalty)
    # The squared part does not scale with the target, so it must become small in its own right.
    lowest = ratio * min(highest, 10 / penalty.l2 if penalty.l2 else np.inf)
    return search.falling(highest, lowest, points)


def penalized_path(summary: Summary, l1_ratio: float, strengths: Floats) -> Path:
    """A fit for each λ, in any order."""
    order = np.argsort(-strengths)
    path, back = _path_solver(summary, l1_ratio)(strengths[order]), np.argsort(order)
    return replace(path, intercepts=path.intercepts[back], values=path.values[back])


def _problem(summary: Summary) -> PenalizedProblem:
    if _stays_sparse(summary):
        return SparseGramProblem(summary)
    return problem_of(summary, standardize=True)


def _penalty(l1_ratio: float) -> Penalty:
    return Penalty(l1_ratio, 2 * (1 - l1_ratio))


def _path_solver(summary: Summary, l1_ratio: float) -> Callable[[Floats], Path]:
    problem, penalty = _problem(summary), _penalty(l1_ratio)
    sparse = problem if isinstance(problem, SparseGramProblem) else None
    if l1_ratio:
        lasso = SparseLasso(sparse, penalty) if sparse else LassoSolver(problem, penalty)
        return lambda strengths: _with_absent_levels(summary, lasso.advance(strengths))
    spectrum = krylov_spectrum(sparse) if sparse else decompose(problem)
    return lambda strengths: _with_absent_levels(summary, spectrum.solve(2 * strengths))
