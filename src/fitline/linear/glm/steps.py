"""The ways to solve the least-squares problem of one step, all of them least squares' own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.execution.source import Source
from fitline.linear.fits import LinearFit
from fitline.linear.glm.reweighting import Observations, Progress
from fitline.linear.ols.solution import solve
from fitline.linear.ols.sparse import NormalEquations
from fitline.linear.penalized.ridge import ridge_of_rows
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, summarize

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

    def _note_spreads(self, summary: Summary) -> None:
        if isinstance(self.spreads, float):
            self.spreads = summary.x_sd


class FromSummary(StepSolver):
    """Each batch is reduced to a summary, so memory is flat and the rows may be anywhere."""

    def __init__(
        self, ridge: float | Floats, fit_intercept: bool, *, shortest: bool = True
    ) -> None:
        super().__init__(ridge, fit_intercept)
        self._shortest, self._exact = shortest, False

    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        exact = self._exact

        def step(rows: Observations) -> tuple[Progress, Summary | None]:
            progress, problem = reweigh(rows)
            return progress, problem and summarize(*problem, exact=exact)

        progress, summary = source.reduce(step, _merge, "Reweighting")
        if summary is None:
            return progress, None
        self._note_spreads(summary)

        def solved() -> LinearFit:
            solution = solve(
                summary, fit_intercept=self.fit_intercept, ridge=self.ridge, shortest=self._shortest
            )
            if exact or not solution.factor or solution.factor.coefficients_trusted:
                return solution.fit
            self._exact = True
            _, again = self.run(source, reweigh, line)
            assert again
            return again()

        return progress, solved


class FromRows(StepSolver):
    """For one batch in memory that is wide, or sparse with too many columns to factor quickly."""

    def __init__(self, ridge: float, fit_intercept: bool, tolerance: float) -> None:
        super().__init__(ridge, fit_intercept)
        self._ridge, self._tolerance, self._iterates = ridge, tolerance, True

    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        ((progress, problem),) = source.stream(reweigh)
        return progress, problem and (lambda: self._solved(problem, line))

    def _solved(self, problem: WeightedRows, line: LinearFit) -> LinearFit:
        summary, ridge = summarize(*problem, wide=True), self._ridge
        self._note_spreads(summary)
        if self._iterates and is_sparse(problem.x) and summary.count > summary.columns:
            equations = NormalEquations(summary, self.fit_intercept)
            diagonal, steps = equations.squares + ridge, equations.budget()
            found, self._iterates = equations.solve(
                0, diagonal, self._tolerance, steps, ridge, line.coefficients
            )
            if self._iterates:
                return LinearFit(float(equations.y_means[0] - found @ equations.means), found)
        alphas = np.array([ridge])
        if ridge and (fit := ridge_of_rows(problem, alphas, fit_intercept=self.fit_intercept)):
            return LinearFit(float(fit.intercepts[0]), fit.coefficients[0])
        return solve(summary, fit_intercept=self.fit_intercept, ridge=ridge).fit


def _merge(
    earlier: tuple[Progress, Summary | None], later: tuple[Progress, Summary | None]
) -> tuple[Progress, Summary | None]:
    return earlier[0].merge(later[0]), earlier[1] and later[1] and earlier[1].merge(later[1])
