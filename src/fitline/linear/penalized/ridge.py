"""Ridge at a given penalty: `Σ weight × residual² + alpha ‖w‖₂²`, by the solver that suits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.solvers import SPARSE_RIDGE_ITERATES_FROM_SIDE
from fitline.execution.threads import serial_blas
from fitline.linear.fits import TargetFits
from fitline.linear.ols.solution import Solution, solve
from fitline.linear.ols.sparse import NormalEquations
from fitline.linear.ols.wide import by_row_products
from fitline.linear.penalized.problem import (
    NO_LIMITS,
    Path,
    SolverLimits,
    as_matrix,
    problem_of,
)
from fitline.linear.penalized.spectrum import Spectrum, decompose
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, is_wide, summarize

_REFINEMENTS, _SETTLED = 2, 1e-6
"""A correction of this relative size leaves about its square."""
_TOLERANCE = 1e-9
_PATH_TOLERANCE, _PATH_STEPS = 1e-5, 1000
"""A path is only scored, and its errors need few digits."""


def needs_gradients(x: Any) -> bool:
    """Whether `x` is sparse, and too large on both sides for a direct solve to be quick."""
    return is_sparse(x) and min(x.shape) > SPARSE_RIDGE_ITERATES_FROM_SIDE


def ridge_of_summary(
    summary: Summary,
    alphas: Floats,
    *,
    fit_intercept: bool = True,
    standardize: bool = False,
    rows: WeightedRows | None = None,
) -> TargetFits:
    """`alphas` has an entry for each target. The `rows` can make up for a float64 summary."""
    if summary.rows and alphas.any():
        problem = problem_of(summary, fit_intercept=fit_intercept, standardize=standardize)
        return each_target(decompose(problem), alphas)
    intercepts, coefficients = np.empty(len(alphas)), np.empty((len(alphas), summary.columns))
    trusted = True
    for alpha in set(alphas.tolist()):
        ridge = alpha * summary.x_sd**2 if standardize else alpha
        solution, same = solve(summary, fit_intercept=fit_intercept, ridge=ridge), alphas == alpha
        if rows and alpha and not solution.trusted:
            solution = _refined(solution, summary, rows, ridge, fit_intercept)
        intercepts[same] = solution.intercepts[same]
        coefficients[same] = solution.coefficients[same]
        trusted &= solution.trusted
    return TargetFits(intercepts, coefficients, trusted)


def _refined(
    solution: Solution, summary: Summary, rows: WeightedRows, ridge: float | Floats, centred: bool
) -> Solution:
    """Correct the coefficients by the slope that the rows leave. It is trusted if that settles.

    Where columns are exactly dependent, the penalty alone decides their coefficients, and rounding
    in the products can rival it. Only the residuals' products are needed in double-double.
    """
    factor, coefficients = solution.factor, solution.coefficients
    if not (factor and factor.kept.all()) or is_sparse(rows.x):
        return solution
    lengths = factor.lengths[: summary.columns]
    for _ in range(_REFINEMENTS):
        intercepts = (summary.y_mean - coefficients @ summary.x_mean) * centred
        residuals = rows.y - predict_rows(rows.x, coefficients, intercepts)
        # With the roles swapped, the columns are not multiplied with each other.
        swapped = summarize(residuals, rows.x, rows.weights, exact=True)
        slopes = swapped.xy - ridge * coefficients
        if not centred:
            slopes += np.outer(swapped.x_mean, swapped.y_mean * swapped.weight)
        change = factor.solve(slopes)
        coefficients = coefficients + change
        sizes = np.linalg.norm(coefficients * lengths, axis=1)
        if (np.linalg.norm(change * lengths, axis=1) <= _SETTLED * sizes).all():
            intercepts = (summary.y_mean - coefficients @ summary.x_mean) * centred
            return replace(solution, intercepts=intercepts, coefficients=coefficients, factor=None)
    return solution


def ridge_of_rows(
    rows: WeightedRows, alphas: Floats, *, fit_intercept: bool, limits: SolverLimits = NO_LIMITS
) -> TargetFits | None:
    """The fit to wide or large sparse rows, or nothing when a summary is the better way."""
    if needs_gradients(rows.x):
        equations = NormalEquations(rows, fit_intercept)
        if fits := equations.solve_all(alphas, limits.tolerance or _TOLERANCE, limits.steps):
            return fits
    if not is_wide(*rows.x.shape):
        return None
    rows = rows._replace(x=as_matrix(rows.x))
    with serial_blas():
        fits = None if np.ptp(alphas) else by_row_products(rows, alphas[0], fit_intercept)
        return fits or each_target(decompose(problem_of(rows, fit_intercept=fit_intercept)), alphas)


def each_target(spectrum: Spectrum, alphas: Floats) -> TargetFits:
    l2 = alphas[:, None] / spectrum.problem.weight
    return TargetFits.of([spectrum.solve(own, target).last for target, own in enumerate(l2)])


def path_solver(data: Summary | WeightedRows, fit_intercept: bool) -> Callable[[Floats, int], Path]:
    """From alphas and the number of a target to its fits."""
    if isinstance(data, WeightedRows) and needs_gradients(data.x):
        return partial(_path_by_gradients, NormalEquations(data, fit_intercept))
    spectrum = decompose(problem_of(data, fit_intercept=fit_intercept))
    return lambda alphas, target: spectrum.solve(alphas / spectrum.problem.weight, target)


def _path_by_gradients(equations: NormalEquations, alphas: Floats, target: int) -> Path:
    """Each fit starts from that of the next stronger penalty."""
    fits, start = {}, None
    for alpha in sorted(alphas, reverse=True):
        fits[alpha] = equations.solve(target, alpha, _PATH_TOLERANCE, _PATH_STEPS, start)
        start = fits[alpha].coefficients
    return Path.of(TargetFits.of([fits[alpha] for alpha in alphas]))
