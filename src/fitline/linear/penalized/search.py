"""Chooses the strength of a penalty by its error on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.threads import COLUMNS_FOR_THREADED_SPLITS
from fitline.evaluation.curve import ErrorCurve
from fitline.execution.threads import parallel_map, serial_blas
from fitline.linear.penalized.lasso import Penalty
from fitline.linear.penalized.problem import Path, PenalizedProblem
from fitline.linear.summary.moments import Summary, WeightedRows, is_wide

T = TypeVar("T")
R = TypeVar("R")

HeldOut: TypeAlias = Summary | WeightedRows

POINTS = 100
_WIDEST = 1e12
_MANY_COLUMNS = 1000
_WORTH_WIDENING = 1e-5
"""The share by which the error must still fall, in one step of the grid, at its edge."""
_ROUNDING = 1e-12


def continued(curve: ErrorCurve, errors_at: Callable[[Floats], Floats], points: int) -> ErrorCurve:
    """With more points at the weak end of a falling geometric grid, or if negative at the other."""
    if not points:
        return curve
    grid, step = curve.values, curve.values[1] / curve.values[0]
    new = grid[-1 if points > 0 else 0] * step ** (np.sign(points) * np.arange(1, abs(points) + 1))
    values, errors = np.hstack([grid, new]), np.hstack([curve.errors, errors_at(new)])
    order = np.argsort(-values)
    return replace(curve, values=values[order], errors=errors[:, order])


def falling(high: float, low: float, points: int = POINTS) -> Floats:
    grid: Floats = high * (low / high) ** (np.arange(points) / max(points - 1, 1))
    return grid


def widened(
    errors_at: Callable[[Floats], Floats],
    grid: Floats,
    shares: Floats | None = None,
    *,
    upward: bool = False,
) -> ErrorCurve:
    """The errors on a geometric grid, continued for as long as they fall at its edge."""
    curve = ErrorCurve(grid, errors_at(grid), shares)
    more = len(grid) // 4
    while more:
        strengths, mean, best = curve.values, curve.mean, curve.best()
        falls = mean[1 if best == 0 else best - 1] - mean[best] > _WORTH_WIDENING * abs(mean[best])
        falls &= abs(mean[best]) > _ROUNDING * np.abs(mean).max()
        if falls and best == len(mean) - 1 and strengths[-1] > grid[-1] / _WIDEST:
            curve = continued(curve, errors_at, more)
        elif falls and best == 0 and upward and strengths[0] < grid[0] * _WIDEST:
            curve = continued(curve, errors_at, -more)
        else:
            break
    return curve


def over_splits(
    function: Callable[[T], R], items: Sequence[T], columns: int, n_jobs: int | None = None
) -> list[R]:
    n_jobs = n_jobs if columns >= COLUMNS_FOR_THREADED_SPLITS else 1
    with serial_blas():
        return parallel_map(function, items, n_jobs)


def strongest(problem: PenalizedProblem, penalty: Penalty) -> float:
    """The weakest strength at which every coefficient is zero, but never 0 itself."""
    xy = problem.xy[:, 0]
    pull = float((xy if penalty.positive else np.abs(xy)).max(initial=0))
    return pull / penalty.l1 or float(np.finfo(np.float64).resolution)


def lasso_grid(
    problem: PenalizedProblem, penalty: Penalty, ratio: float | None = None, points: int = POINTS
) -> Floats:
    """From the strength that leaves no column down to `ratio` of it.

    Without `ratio` it goes on until the columns in the smallest units have had their chance.
    """
    highest = strongest(problem, penalty)
    if ratio is not None:
        return falling(highest, highest * ratio, points)
    grid = falling(highest, highest * 1e-3, points)
    sd = np.sqrt(problem.variances)
    varying = sd > 0
    if not varying.any() or points < 2:
        return grid
    # Among very many columns some are always nearly constant, and a path down to them is long.
    # Only the shape may decide, since the same numbers must give one grid however they are stored.
    many = is_wide(problem.count, problem.columns) or problem.columns > _MANY_COLUMNS
    small = np.median(sd[varying]) if many else sd[varying].min()
    lowest = 0.01 * small * np.abs(problem.xy[varying, 0] / sd[varying]).max() / penalty.l1
    if penalty.l2:
        lowest = min(lowest, small**2 / penalty.l2)
    if not 0 < lowest < grid[-1]:
        return grid
    step = grid[1] / grid[0]
    more: Floats = grid[-1] * step ** np.arange(1, np.log(lowest / grid[-1]) / np.log(step) + 1)
    return np.concatenate([grid, more])


def ridge_grid(problem: PenalizedProblem, points: int = POINTS) -> Floats:
    """Values of `l2` from far above every eigenvalue to far below the smallest variance."""
    variances = problem.variances[problem.variances > 0]
    if not len(variances):
        return np.ones(1)
    lowest = float(variances.min()) / max(problem.weight, 1e3) / 100
    return falling(1e3 * float(variances.sum()), lowest, points)


def held_out_errors(
    solvers: Sequence[Callable[[Floats], Path]],
    tests: Sequence[HeldOut],
    columns: int,
    n_jobs: int | None = None,
) -> Callable[[Floats], Floats]:
    """From strengths to each split's mean squared errors, given its solver of a path."""

    def errors_at(strengths: Floats) -> Floats:
        def errors(split: int) -> Floats:
            return solvers[split](strengths).mean_squared_errors(tests[split])

        return np.array(over_splits(errors, range(len(tests)), columns, n_jobs))

    return errors_at
