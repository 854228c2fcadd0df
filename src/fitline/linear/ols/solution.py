"""Ordinary least squares, solved from a summary."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.linear.fits import LinearFit
from fitline.linear.ols.factorization import Factorization, factorize
from fitline.linear.ols.wide import centred_rows, shortest_solution
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.moments import Summary, WeightedRows

_NEGLIGIBLE = 1e-9  # A column's share in a dependency, below which it takes no part.


@dataclass(frozen=True)
class Solution:
    """`intercepts` (t,) and `coefficients` (t, p), for t targets."""

    intercepts: Floats
    coefficients: Floats
    rank: int
    """Of the predictors, not counting the intercept."""
    redundant: Bools
    """The columns that the intercept and earlier columns explain."""
    identified: Bools
    """The coefficients that are the same in every best fit."""
    factor: Factorization | None
    """A wide problem, solved from its rows, has none, and no column is singled out as redundant."""

    @property
    def fit(self) -> LinearFit:
        """The model of the first target."""
        return LinearFit(float(self.intercepts[0]), self.coefficients[0])

    @property
    def trusted(self) -> bool:
        """False when the rows should be summarised again with `exact=True`."""
        return self.factor is None or self.factor.trusted


def solve(
    summary: Summary,
    *,
    fit_intercept: bool = True,
    ridge: float | Floats = 0.0,
    shortest: bool = True,
) -> Solution:
    """Minimise `Σ w (y - intercept - x @ b)² + Σ ridge b²`.

    Of equally good fits it gives the one with the `shortest` coefficients, or otherwise the one
    that leaves the redundant columns at 0.
    """
    if not summary.count:
        raise FitlineError("There are no rows of positive weight to fit.")
    columns = summary.columns
    if summary.rows and summary.count <= columns and not np.any(ridge):
        intercepts, coefficients, rank = shortest_solution(summary, fit_intercept)
        nothing = np.zeros(columns, np.bool_)
        return Solution(intercepts, coefficients, rank, nothing, nothing, None)
    factor = factorize(summary.moments, fit_intercept=fit_intercept, ridge=ridge)
    redundant = ~factor.kept
    count = int(np.count_nonzero(redundant))
    intercepts, coefficients = factor.intercepts[count:], factor.coefficients[count:]
    if not count:
        return Solution(intercepts, coefficients, columns, redundant, factor.kept, factor)
    moves = dependencies(summary, factor)
    involved = np.count_nonzero(moves[:, 1:], axis=0) > 0
    if shortest:
        moves = moves[np.count_nonzero(moves[:, 1:], axis=1) > 1]  # Constants are at 0 already.
        q, r = np.linalg.qr(moves[:, 1:][:, involved].T)
        change = np.linalg.solve(r, q.T @ coefficients[:, involved].T).T @ moves
        intercepts, coefficients = intercepts - change[:, 0], coefficients - change[:, 1:]
    return Solution(intercepts, coefficients, columns - count, redundant, ~involved, factor)


def dependencies(summary: Summary, factor: Factorization) -> Floats:
    """For each redundant column, factors of 1 and the columns whose sum is 0 in every row."""
    redundant = (~factor.kept).nonzero()[0]
    if not len(redundant):
        return np.empty((0, 1 + summary.columns))
    lengths = factor.lengths[: summary.columns]
    directions = -factor.coefficients[: len(redundant)]
    # What the mean of a column with an offset lacks in digits shows up in all the others.
    floor = 1e-15 * np.sqrt(summary.weight) * abs(summary.x_mean)
    doubts = _NEGLIGIBLE * lengths[redundant] + floor[redundant] + abs(directions) @ floor
    negligible = abs(directions) * lengths <= doubts[:, None]
    lifts = factor.intercepts[: len(redundant)].copy()
    if lifts.any():
        lifts -= (directions * negligible) @ summary.x_mean
    directions[negligible] = 0
    directions[np.arange(len(redundant)), redundant] = 1
    sizes = abs(directions) @ (abs(summary.x_mean) * 1e-13 + _NEGLIGIBLE * summary.x_sd)
    return np.column_stack([np.where(abs(lifts) > sizes, -lifts, 0.0), directions])


def measured_squares(
    summary: Summary, solution: Solution, rows: WeightedRows, n_jobs: int | None
) -> Floats | None:
    """Each target's sum of squared residuals, from the rows themselves.

    For a nearly exact fit that is much quicker than an exact summary. It gives nothing if the
    coefficients are in doubt too, or if rounding the predictions would blur the residuals.
    """
    if not (solution.factor and solution.factor.coefficients_trusted):
        return None
    residuals = predict_rows(rows.x, solution.coefficients, solution.intercepts, n_jobs)
    residuals -= rows.y
    weighted = residuals if rows.weights is None else residuals * rows.weights[:, None]
    squares: Floats = np.einsum("nt,nt->t", weighted, residuals)
    sizes = abs(solution.coefficients) @ (abs(summary.x_mean) + summary.x_sd) + abs(summary.y_mean)
    return squares if (squares > summary.weight * (1e-9 * sizes) ** 2).all() else None


def singular_directions(
    summary: Summary, solution: Solution, fit_intercept: bool
) -> tuple[Floats, Floats]:
    """The singular values of the weighted, centred predictors, and a row for each direction."""
    factor = solution.factor
    if factor is None:
        matrix = centred_rows(summary, fit_intercept)[0]
    else:  # The triangle of a QR decomposition, which has the same ones.
        matrix = np.empty((solution.rank, summary.columns))
        matrix[:, factor.kept] = np.linalg.inv(factor.inverse().root[:, factor.kept].T)
        repeats = factor.coefficients[: summary.columns - solution.rank, factor.kept]
        matrix[:, ~factor.kept] = matrix[:, factor.kept] @ repeats.T
    _, values, directions = np.linalg.svd(matrix, full_matrices=False)
    return values, directions


def truncated(
    summary: Summary, solution: Solution, tolerance: float, fit_intercept: bool
) -> tuple[Floats, Floats, int]:
    """The intercepts, coefficients and rank without the directions of small singular value."""
    values, directions = singular_directions(summary, solution, fit_intercept)
    strong = directions[values > tolerance * values.max(initial=0)]
    if len(strong) >= solution.rank:
        return solution.intercepts, solution.coefficients, solution.rank
    coefficients = solution.coefficients @ strong.T @ strong
    intercepts = (summary.y_mean - coefficients @ summary.x_mean) * fit_intercept
    return intercepts, coefficients, len(strong)
