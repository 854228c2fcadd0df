"""Ridge at a given penalty: `Σ weight × residual² + alpha ‖w‖₂²`, by the solver that suits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.solvers import LARGEST_FACTORED_SIDE, SPARSE_RIDGE_ITERATES_FROM_SIDE
from fitline.execution.threads import serial_blas
from fitline.linear.ols.solution import Solution, solve
from fitline.linear.ols.sparse import NormalEquations
from fitline.linear.penalized.centred import products_of
from fitline.linear.penalized.problem import Path, RowsProblem, SolverLimits, problem_of
from fitline.linear.penalized.spectrum import Spectrum, decompose
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, is_wide, summarize

_WORST_CONDITION = 1e7
_REFINEMENTS, _SETTLED = 2, 1e-6
"""A correction of this relative size leaves about its square."""
_TOLERANCE = 1e-9
_PATH_STOPPING = SolverLimits(1e-5, 1000)


@dataclass(frozen=True)
class RidgeFit:
    """`intercepts` (t,) and `coefficients` (t, p), for t targets."""

    intercepts: Floats
    coefficients: Floats
    trusted: bool = True
    """False when the rows should be summarised again with `exact=True`."""
    steps: int = 0
    """Of conjugate gradients, if they were used."""
    converged: bool = True

    @classmethod
    def of(cls, paths: Sequence[Path], *, converged: bool = True) -> Self:
        """From a path of one fit for each target."""
        intercepts = np.concatenate([path.intercepts for path in paths])
        return cls(
            intercepts, np.vstack([path.coefficients for path in paths]), converged=converged
        )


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
) -> RidgeFit:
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
    return RidgeFit(intercepts, coefficients, trusted)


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
    root, lengths = factor.inverse().root, factor.lengths[: summary.columns]
    for _ in range(_REFINEMENTS):
        intercepts = (summary.y_mean - coefficients @ summary.x_mean) * centred
        residuals = rows.y - predict_rows(rows.x, coefficients, intercepts)
        # With the roles swapped, the columns are not multiplied with each other.
        swapped = summarize(residuals, rows.x, rows.weights, exact=True)
        slopes = swapped.xy - ridge * coefficients
        if not centred:
            slopes += np.outer(swapped.x_mean, swapped.y_mean * swapped.weight)
        change = slopes @ root.T @ root
        coefficients = coefficients + change
        sizes = np.linalg.norm(coefficients * lengths, axis=1)
        if (np.linalg.norm(change * lengths, axis=1) <= _SETTLED * sizes).all():
            intercepts = (summary.y_mean - coefficients @ summary.x_mean) * centred
            return replace(solution, intercepts=intercepts, coefficients=coefficients, factor=None)
    return solution


def ridge_of_rows(
    rows: WeightedRows,
    alphas: Floats,
    *,
    fit_intercept: bool = True,
    stopping: SolverLimits | None = None,
) -> RidgeFit | None:
    """The fit to wide or large sparse rows, or nothing when a summary is the better way."""
    if needs_gradients(rows.x):
        solver = Gradients(rows, fit_intercept, stopping or SolverLimits())
        fit = each_target(solver, alphas)
        if solver.converged or not solver.may_give_up:
            return replace(fit, steps=solver.equations.steps, converged=solver.converged)
    if not is_wide(*rows.x.shape):
        return None
    problem = RowsProblem(rows, fit_intercept=fit_intercept)
    with serial_blas():
        return _by_row_products(problem, alphas) or each_target(decompose(problem), alphas)


class Gradients:
    """Ridge on large sparse rows, by conjugate gradients."""

    def __init__(self, rows: WeightedRows, fit_intercept: bool, stopping: SolverLimits) -> None:
        summary = summarize(*rows, wide=True)
        self.equations = equations = NormalEquations(summary, fit_intercept)
        self.weight, self.converged = summary.weight, True
        self.may_give_up = not stopping.steps and equations.side <= LARGEST_FACTORED_SIDE
        self._tolerance = stopping.tolerance or _TOLERANCE
        self._steps = stopping.steps or equations.budget()
        # Wide rows leave many eigenvalues at the ridge itself. Scaling short columns spreads them.
        squares = np.sort(equations.squares)
        floor = squares[: -summary.count].sum() / summary.count
        self._diagonal = np.maximum(equations.squares, floor)

    def solve(self, l2: Floats, target: int = 0) -> Path:
        """The minimisers of `J + ½ l2 ‖w‖₂²`, each starting from the next stronger one."""
        equations, last = self.equations, None
        values = np.empty((len(l2), len(self._diagonal)))
        for at in np.argsort(-l2):
            ridge = l2[at] * self.weight
            last, met = equations.solve(
                target, self._diagonal + ridge, self._tolerance, self._steps, ridge, last
            )
            values[at], self.converged = last, self.converged and met
        intercepts = equations.y_means[target] - values @ equations.means
        return Path(intercepts, values, np.arange(values.shape[1]), values.shape[1])


def path_solver(data: Summary | WeightedRows, fit_intercept: bool) -> Spectrum | Gradients:
    if isinstance(data, WeightedRows) and needs_gradients(data.x):
        return Gradients(data, fit_intercept, _PATH_STOPPING)
    return decompose(problem_of(data, fit_intercept=fit_intercept))


def each_target(solver: Spectrum | Gradients, alphas: Floats) -> RidgeFit:
    l2 = alphas[:, None] / solver.weight
    return RidgeFit.of([solver.solve(penalty, target) for target, penalty in enumerate(l2)])


def _by_row_products(problem: RowsProblem, alphas: Floats) -> RidgeFit | None:
    """Cholesky's method on `XX'`, with no copy of `X`. Nothing if that would lose many digits."""
    from scipy.linalg import lapack

    if np.ptp(alphas):
        return None
    products, roots = products_of(problem.x.T), problem.roots
    products *= np.outer(roots, roots)
    norm = np.abs(products).sum(axis=0).max()
    if problem.centred:
        # The direction that centring empties gets a middling eigenvalue, on which nothing depends.
        cross = products @ roots
        cross -= (roots @ cross + products.trace() / len(roots)) / 2 * roots
        products -= np.outer(cross, roots) + np.outer(roots, cross)
    products[np.diag_indices_from(products)] += alphas[0] / problem.weight
    factor, failed = lapack.dpotrf(products)
    if failed or lapack.dpocon(factor, norm)[0] * _WORST_CONDITION < 1:
        return None
    coefficients = problem.correlations(lapack.dpotrs(factor, problem.y)[0].T)
    return RidgeFit(problem.y_mean - coefficients @ problem.x_mean, coefficients)
