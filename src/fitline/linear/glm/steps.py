"""The ways to solve the least-squares problem of one step, all of them least squares' own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.execution.source import Source
from fitline.linear.categories.absorption import absorb
from fitline.linear.categories.equations import LevelEquations
from fitline.linear.categories.summary import CodedSummary, summarize_coded
from fitline.linear.fits import LinearFit
from fitline.linear.glm.reweighting import Observations, Progress
from fitline.linear.ols.solution import solve
from fitline.linear.ols.sparse import NormalEquations
from fitline.linear.penalized.ridge import ridge_of_rows
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import WeightedRows, summarize

Reweigh: TypeAlias = Callable[[Observations], tuple[Progress, WeightedRows | None]]
Pass: TypeAlias = tuple[Progress, Callable[[], LinearFit] | None]
"""The progress of all the rows and, unless their loss is infinite, what solves their problem."""


class StepSolver(ABC):
    """Serves one fit, and may learn from its earlier steps."""

    def __init__(self, ridge: float | Floats, fit_intercept: bool) -> None:
        self.ridge, self.fit_intercept = ridge, fit_intercept
        self.spreads: Floats | float = 1.0
        """Of the columns, before any row's weight had vanished. They make coefficients alike."""

    @abstractmethod
    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        """One pass over the rows, which `reweigh` weighs at `line`."""

    def _note_spreads(self, spreads: Floats) -> None:
        if isinstance(self.spreads, float):
            self.spreads = spreads


class FromSummary(StepSolver):
    """Each batch is reduced to a summary, so memory is flat and the rows may be anywhere."""

    def __init__(
        self, ridge: float | Floats, fit_intercept: bool, *, shortest: bool = True
    ) -> None:
        super().__init__(ridge, fit_intercept)
        self._solve = partial(solve, fit_intercept=fit_intercept, ridge=ridge, shortest=shortest)
        self._summarize: Callable[..., Any] = summarize

    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        progress, summary = _summarized(source, reweigh, self._summarize)
        if summary is None:
            return progress, None
        self._note_spreads(summary.x_sd)
        again = partial(_summarized, source, reweigh)
        return progress, partial(self._solved, summary, lambda step: again(step)[1])

    def _solved(self, summary: Any, one_pass: Callable[..., Any]) -> LinearFit:
        solution = self._solve(summary)
        if solution.factor and not solution.factor.coefficients_trusted:
            self._summarize = partial(summarize, exact=True)
            solution = self._solve(one_pass(self._summarize))
        return solution.fit


class FromCodedSummary(FromSummary):
    """For a `CodedMatrix`. A penalty must be on every column or on none."""

    def __init__(self, ridge: Floats) -> None:
        super().__init__(ridge, fit_intercept=True)
        self._summarize = summarize_coded

    def _solved(self, summary: Any, one_pass: Callable[..., Any]) -> LinearFit:
        ridge = np.asarray(self.ridge)
        return _shrunk(summary, ridge) if ridge.any() else absorb(summary, one_pass).line


class FromRows(StepSolver):
    """For one batch in memory that is wide, or sparse with too many columns to factor quickly."""

    def __init__(self, ridge: float, fit_intercept: bool, tolerance: float) -> None:
        super().__init__(ridge, fit_intercept)
        self._tolerance, self._iterates = tolerance, True

    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        ((progress, problem),) = source.stream(reweigh)
        return progress, problem and partial(self._solved, problem, line)

    def _solved(self, problem: WeightedRows, line: LinearFit) -> LinearFit:
        ridge, centred = float(self.ridge), self.fit_intercept
        if self._iterates and is_sparse(problem.x):
            equations = NormalEquations(problem, centred)
            self._note_spreads(np.sqrt(equations.squares))
            if equations.is_tall:
                fit = equations.solve(0, ridge, self._tolerance, start=line.coefficients)
                if equations.converged:
                    return fit
            self._iterates = False
        if ridge and (fits := ridge_of_rows(problem, np.array([ridge]), fit_intercept=centred)):
            return LinearFit(float(fits.intercepts[0]), fits.coefficients[0])
        summary = summarize(*problem, wide=True)
        self._note_spreads(summary.x_sd)
        return solve(summary, fit_intercept=centred, ridge=ridge).fit


def _summarized(
    source: Source[Observations], reweigh: Reweigh, summarize: Callable[..., Any]
) -> tuple[Progress, Any]:
    """One pass: the progress and, unless the loss is infinite, the summary of the next step."""

    def step(rows: Observations) -> tuple[Progress, Any]:
        progress, problem = reweigh(rows)
        return progress, problem and summarize(*problem)

    def merge(a: tuple[Progress, Any], b: tuple[Progress, Any]) -> tuple[Progress, Any]:
        return a[0].merge(b[0]), a[1] and b[1] and a[1].merge(b[1])

    return source.reduce(step, merge, "Reweighting")


def _shrunk(summary: CodedSummary, ridge: Floats) -> LinearFit:
    """Ridge with the levels eliminated, which leaves the intercept and the numbers to solve for."""
    layout, numbers = summary.layout, summary.numbers
    on_levels, first = ridge[layout.level_columns], layout.levels_of(0)
    sums = np.column_stack([summary.level_weights, summary.level_sums])
    effects = LevelEquations(summary, on_levels).solve(sums)
    system = -sums[:, :-1].T @ effects
    system[1:, 1:] += np.hstack([numbers.xx + np.diag(ridge[layout.number_columns]), numbers.xy])
    # The constant's line, from the sum of one category's own equations, in which nothing cancels.
    system[0] = on_levels[first] @ effects[first]
    scales = abs(system.diagonal()) ** -0.5
    found = scales * np.linalg.solve(
        system[:, :-1] * np.outer(scales, scales), system[:, -1] * scales
    )
    intercept = numbers.y_mean[0] + found[0] - numbers.x_mean @ found[1:]
    levels = effects[:, -1] - effects[:, :-1] @ found
    return LinearFit(float(intercept), layout.spread(found[1:], levels))
