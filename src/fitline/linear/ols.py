"""Ordinary least squares, solved from a summary."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.linear.factor import Factor, factorize
from fitline.linear.fits import LinearFit
from fitline.linear.summary import Summary
from fitline.linear.wide import shortest_solution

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
    intercept_identified: bool
    factor: Factor | None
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
        return Solution(intercepts, coefficients, rank, nothing, nothing, False, None)
    factor = factorize(summary.moments, fit_intercept=fit_intercept, ridge=ridge)
    redundant = ~factor.kept
    count = int(np.count_nonzero(redundant))
    intercepts, coefficients = factor.intercepts[count:], factor.coefficients[count:]
    if not count:
        return Solution(intercepts, coefficients, columns, redundant, factor.kept, True, factor)
    directions, lifts = dependencies(summary, factor)
    involved = directions.any(axis=0)
    if shortest:
        # Constant columns are at 0 already.
        tied = np.count_nonzero(directions, axis=1) > 1
        q, r = np.linalg.qr(directions[tied][:, involved].T)
        steps = np.linalg.solve(r, q.T @ coefficients[:, involved].T).T
        coefficients = coefficients - steps @ directions[tied]
        intercepts = intercepts + steps @ lifts[tied]
    rank = columns - count
    return Solution(intercepts, coefficients, rank, redundant, ~involved, not lifts.any(), factor)


def dependencies(summary: Summary, factor: Factor) -> tuple[Floats, Floats]:
    """A row of `directions` for each redundant column, such that `x @ direction == lift`."""
    redundant = np.flatnonzero(~factor.kept)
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
    return directions, np.where(abs(lifts) > sizes, lifts, 0.0)
