"""Fits a generalised linear model: minimise `½ Σ weight × deviance + ½ Σ ridge b²`.

Each of Newton's steps is a weighted least-squares problem (Nelder and Wedderburn, 1972), and so
takes one summary. The same pass judges the step before it, so a fit takes one pass for each step.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import Family
from fitline.linear.glm.reweighting import (
    Curvature,
    Observations,
    Progress,
    TargetTotals,
    movement,
    reweighted,
)
from fitline.linear.glm.steps import FromSummary, StepSolver
from fitline.linear.summary.moments import WeightedRows
from fitline.wording import listed

MOST_STEPS = 100
FULL_PRECISION = 1e-12
_NEAR = 0.5  # Over a move this short in `eta`, the curvature changes too little to mislead a step.
_LONGEST_RETRY = 4.0  # After a step has failed, no row's mean is moved by more than e to this.
_MOST_RETRIES = 40
_ROUNDING = 1e-12
_UNRESISTED = 1e-8  # Rounding lies well below, and a merely far-off row well above.


class Separation(FitlineError):
    """Some columns predict some rows perfectly, so their best coefficients are infinite."""

    def __init__(self, columns: Ints) -> None:
        super().__init__(columns)
        self.columns = columns

    def described(self, names: Sequence[str], family: Family, target: str) -> str:
        culprits = listed(list(dict.fromkeys(names[column] for column in self.columns)))
        ends = "always 0, or always 1" if family.highest == 1 else "always 0"
        return (
            f"Separation: the values of {culprits} mark out rows where {target} is {ends}, so the "
            "best coefficients are infinite and there is no fit."
        )


@dataclass(frozen=True)
class GlmFit:
    line: LinearFit
    """The linear predictor, without the offset."""
    null: float
    """The intercept of the model that has nothing else."""
    steps: int
    converged: bool


class _Point(NamedTuple):
    line: LinearFit
    objective: float
    progress: Progress
    solve: Callable[[], LinearFit] | None
    """Gives the end of a whole step from here. There is none where the loss is infinite."""


@dataclass(frozen=True)
class Glm:
    family: Family
    ridge: float | Floats = 0.0
    fit_intercept: bool = True
    tolerance: float = FULL_PRECISION
    """Stop when no row's `eta` is likely to be further than this from its limit."""
    most_steps: int = MOST_STEPS
    wanted: float = math.inf
    """A finer tolerance, which is sought for as long as the steps allowed keep shrinking."""

    def totals(self, source: Source[Observations]) -> TargetTotals:
        """One pass over the target, which is refused if the family cannot fit it."""
        family = self.family
        totals = source.reduce(lambda rows: TargetTotals.of(rows, family), TargetTotals.merge)
        check_target(family, totals, "y", has_intercept=self.fit_intercept)
        return totals

    def fit(
        self,
        source: Source[Observations],
        totals: TargetTotals,
        start: LinearFit | int,
        solver: StepSolver | None = None,
    ) -> GlmFit:
        """From a `start` near the answer or, given only the number of columns, from the mean.

        Raises `Separation`. The caller must not pass off a fit that has not `converged`.
        """
        solver = solver or FromSummary(self.ridge, self.fit_intercept)
        null = self.family.link(totals.rate)
        point, curvature = self._first_point(source, solver, start, null)
        # The identity link leaves `eta` in the target's units.
        unit = max(-totals.smallest, totals.largest) or 1 if self.family.is_linear else 1
        is_quadratic = self.family.is_linear and self.family.is_convex
        before, remaining = math.inf, 0.0 if is_quadratic else math.inf
        for steps in range(1, self.most_steps + 1):
            assert point.solve
            line = point.solve()
            is_last = remaining <= self.wanted or remaining >= before or steps == self.most_steps
            if remaining <= self.tolerance and is_last:
                return GlmFit(line, null, steps, converged=True)
            was_newton = curvature == "observed"
            curvature = self._curvature(is_near=steps > 1 and point.progress.moved <= 2 * _NEAR)
            curvature = "observed" if was_newton and steps == 1 else curvature
            after, is_whole = self._advance(source, solver, point, line, curvature)
            if after is None:
                break
            moved = after.progress.moved
            if moved > _NEAR and after.progress.resisted <= _UNRESISTED * moved:
                pulls = abs(after.line.coefficients - point.line.coefficients) * solver.spreads
                raise Separation(np.flatnonzero(pulls > 1e-4 * pulls.max()))
            before, remaining = remaining, moved / unit if is_whole and moved < unit else math.inf
            if was_newton and curvature == "observed":
                # Each of Newton's steps takes an error e to e² / 2, and one more is yet to come.
                remaining = remaining**4 / 8
            point = after
        return GlmFit(point.line, null, steps, converged=False)

    def _first_point(
        self, source: Source[Observations], solver: StepSolver, start: LinearFit | int, null: float
    ) -> tuple[_Point, Curvature]:
        if isinstance(start, LinearFit):
            curvature = self._curvature(is_near=True)
            point = self._measure(source, solver, start, None, curvature)
            if point.solve:
                return point, curvature
            start = len(start.coefficients)
        line = LinearFit(null if self.fit_intercept else 0.0, np.zeros(start))
        curvature = self._curvature(is_near=False)
        point = self._measure(source, solver, line, None, curvature)
        if not point.solve:
            raise FitlineError(
                "The deviance is infinite where the fit starts, with every coefficient at 0. "
                "Fit an intercept, or use the log link."
            )
        return point, curvature

    def _curvature(self, *, is_near: bool) -> Curvature:
        if not self.family.is_convex:
            return "expected"
        return "observed" if is_near or self.family.is_canonical else "larger"

    def _advance(
        self, source: Source[Observations], solver: StepSolver, point: _Point, line: LinearFit,
        curvature: Curvature,
    ) -> tuple[_Point | None, bool]:  # fmt: skip
        """Go to `line`, or as far towards it as lowers the objective; and say if that was all."""
        origin, family = point.line, self.family
        for retries in range(_MOST_RETRIES):
            after = self._measure(source, solver, line, origin, curvature)
            moved = after.progress.moved
            is_safe = family.is_convex and moved <= _NEAR  # Whatever rounding makes of the loss.
            most = point.objective + _ROUNDING * abs(point.objective)
            if after.solve and (is_safe or after.objective <= most):
                return after, not retries
            share = 0.5 if family.is_linear else _LONGEST_RETRY / max(moved, 2 * _LONGEST_RETRY)
            line = LinearFit(
                origin.intercept + share * (line.intercept - origin.intercept),
                origin.coefficients + share * (line.coefficients - origin.coefficients),
            )
        return None, False

    def _measure(
        self, source: Source[Observations], solver: StepSolver, line: LinearFit,
        origin: LinearFit | None, curvature: Curvature,
    ) -> _Point:  # fmt: skip
        """One pass at `line`, which a step from `origin` has reached."""
        family = self.family
        may_separate = not (np.any(self.ridge) or family.is_linear)

        def step(rows: Observations) -> tuple[Progress, WeightedRows | None]:
            fitted = rows.along(line)
            loss, problem = reweighted(rows, family, fitted, curvature)
            if origin is None:
                return Progress(loss), problem
            change = fitted - rows.along(origin)
            moved, resisted = movement(rows, family, change, may_separate=may_separate)
            return Progress(loss, moved, resisted), problem

        progress, solve = solver.run(source, step, line)
        objective = progress.loss + float(np.sum(self.ridge * line.coefficients**2)) / 2
        return _Point(line, objective, progress, solve)


def check_target(
    family: Family, totals: TargetTotals, target: str, *, has_intercept: bool = True
) -> None:
    if not totals.count:
        raise FitlineError("There are no rows of positive weight to fit.")
    if not family.allows(totals.smallest, totals.largest):
        raise FitlineError(
            f"Some values of {target} are out of the valid range of this model: they must be "
            f"{family.support}, but run from {totals.smallest:g} to {totals.largest:g}."
        )
    if has_intercept and math.isinf(family.link(totals.rate)):
        raise FitlineError(
            f"The mean of {target} is {totals.rate:g} in the rows to be fitted, which this model "
            "can reach only with an infinite intercept. Use least squares."
        )
