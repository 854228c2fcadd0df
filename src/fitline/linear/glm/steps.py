"""The ways to solve the least-squares problem of one step, all of them least squares' own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.execution.source import Source
from fitline.linear.categories.absorption import SummaryStep, absorb
from fitline.linear.categories.equations import LevelEquations
from fitline.linear.categories.summary import CodedSummary, summarize_coded
from fitline.linear.fits import LinearFit
from fitline.linear.glm.reweighting import Observations, Progress
from fitline.linear.ols.solution import solve
from fitline.linear.ols.sparse import NormalEquations
from fitline.linear.penalized.ridge import ridge_of_rows
from fitline.linear.summary.accumulation import Moments
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, summarize

_MOST_CANCELLATION = 1e6  # The sums of squares only scale the iterations, so few digits will do.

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
        self._squared: Any = None

    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        ((progress, problem),) = source.stream(reweigh)
        return progress, problem and (lambda: self._solved(problem, line))

    def _solved(self, problem: WeightedRows, line: LinearFit) -> LinearFit:
        summary, ridge = self._diagonal_summary(problem), self._ridge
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

    def _diagonal_summary(self, problem: WeightedRows) -> Summary:
        """For sparse rows, from two products, unless subtracting their sums would cancel."""
        x, y, weights = problem
        if is_sparse(x) and weights is not None:
            if self._squared is None:
                self._squared = type(x)((x.data**2, x.indices, x.indptr), x.shape)
            weight = float(weights.sum())
            means = np.append(weights @ x, weights @ y) / weight
            raw = np.append(weights @ self._squared, weights @ y**2)
            squares = raw - weight * means**2
            if np.isfinite(raw).all() and (raw <= _MOST_CANCELLATION * squares)[:-1].all():
                means, squares = np.outer([1, 0], means), np.outer([1, 0], squares)
                count, no_products = int(np.count_nonzero(weights)), np.empty((len(raw), 1, 0))
                moments = Moments(count, (weight, 0.0), 0.0, means, squares, 0 * means, no_products)
                return Summary(moments, x.shape[1], problem)
        return summarize(*problem, wide=True)


class FromCodedSummary(StepSolver):
    """As `FromSummary`, for a `CodedMatrix`. A penalty must be on every column or on none."""

    def __init__(self, ridge: Floats) -> None:
        super().__init__(ridge, fit_intercept=True)
        self._ridge = ridge

    def run(self, source: Source[Observations], reweigh: Reweigh, line: LinearFit) -> Pass:
        def one_pass(summarized: SummaryStep) -> tuple[Progress, Any]:
            def step(rows: Observations) -> tuple[Progress, Summary | None]:
                progress, problem = reweigh(rows)
                if problem is None:
                    return progress, None
                return progress, summarized(problem.x, problem.y[:, 0], problem.weights)

            return source.reduce(step, _merge, "Reweighting")

        progress, summary = one_pass(summarize_coded)
        if summary is None:
            return progress, None
        self._note_spreads(summary)
        if self._ridge.any():
            return progress, lambda: _shrunk(summary, self._ridge)
        return progress, lambda: absorb(summary, lambda step: one_pass(step)[1]).line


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


def _merge(
    earlier: tuple[Progress, Summary | None], later: tuple[Progress, Summary | None]
) -> tuple[Progress, Summary | None]:
    return earlier[0].merge(later[0]), earlier[1] and later[1] and earlier[1].merge(later[1])
