"""The fits of one family to one training set's terms, and their standard errors."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints, weights_or_ones
from fitline.budgets.solvers import GLM_KEPT_VALUES
from fitline.execution.source import Source
from fitline.linear.categories.absorption import absorb
from fitline.linear.categories.fixed_effects import infer_slopes, passes_over
from fitline.linear.categories.inference import infer_absorbed, with_absorbed_errors
from fitline.linear.categories.summary import summarize_coded
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import Family
from fitline.linear.glm.fit import Glm, GlmFit
from fitline.linear.glm.in_memory import in_batches, rough_start, sample_size
from fitline.linear.glm.inference import GlmInference
from fitline.linear.glm.reweighting import Deviances, Observations, TargetTotals, reweighted
from fitline.linear.glm.steps import FromCodedSummary, FromSummary, StepSolver
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.sandwich import FittedRows, with_errors
from fitline.models.glm.terms import GlmTerms, observer
from fitline.models.least_squares import classical_inference, precise_summary
from fitline.training.rows import Rows


class GlmProblem:
    def __init__(self, terms: GlmTerms, family: Family, left_out: Ints | None = None) -> None:
        """`left_out` is -1 or 1 for an absorbed level that lies at the low or the high end."""
        self.terms, self.training, self.family = terms, terms.training, family
        self.left_out, self.rows_left_out = left_out, 0
        self._observe = observer(terms, None if left_out is None else left_out != 0)

    @cached_property
    def source(self) -> Source[Observations]:
        """Every step reads it, so the columns are made only once if they are small enough."""
        observe, rows = self._observe, self.terms.rows()
        if self.training.count * (len(self.terms.number_columns) + 4) > GLM_KEPT_VALUES:
            return rows.map(lambda _, batch: observe(batch))
        if self.training.dataset.in_memory and len(rows.parts) == 1:
            return in_batches(*rows.stream(observe))
        return rows.keep(lambda batch: (observe(batch), None), spill=False)[0]

    @cached_property
    def sample(self) -> Observations:
        """All the rows, unless they are so many that a fit should start from fewer."""
        size = sample_size(len(self.terms.names))
        return self._observe(self.training.sample(size if self.training.count > 4 * size else None))

    @cached_property
    def totals(self) -> TargetTotals:
        family = self.family
        return self.source.reduce(lambda rows: TargetTotals.of(rows, family), TargetTotals.merge)

    def fit(self, penalty: float, tolerance: float, start: LinearFit | None = None) -> GlmFit:
        glm, terms = self._glm(penalty), self.terms
        is_long = self.training.count > 4 * sample_size(len(terms.names))
        if start is None and is_long and not terms.layout:  # A sample says little of rare levels.
            start = self.rough_fit(penalty)
        solver: StepSolver = FromSummary(glm.ridge, terms.has_intercept, shortest=False)
        if terms.layout:
            solver = FromCodedSummary(np.asarray(glm.ridge))
        glm = replace(glm, tolerance=tolerance)
        return glm.fit(self.source, self.totals, start or len(terms.names), solver)

    def rough_fit(self, penalty: float) -> LinearFit | None:
        """To the sample. There is none if it is slow to converge."""
        return rough_start(self._glm(penalty), self.sample, self.totals)

    def _glm(self, penalty: float) -> Glm:
        """For `deviance / (2 Σ weight) + λ ‖b‖²`, with numbers standardised but not 0/1 columns.

        A rare level has a small spread, and standardised it would hardly be shrunk at all.
        """
        ridge: Floats | float = 0.0
        if penalty:
            (means, spreads), weight = self.terms.moments, self.training.summary.weight
            variances = spreads**2 * (1 - 1 / weight)
            is_flag = np.isclose(variances, means * (1 - means), 1e-9, 0) | (spreads == 0)
            ridge = 2 * penalty * self.totals.weight * np.where(is_flag, 1, spreads**2)
        return Glm(self.family, ridge, self.terms.has_intercept)

    def without_settled_levels(self) -> "GlmProblem":
        """Without the absorbed levels whose target is always at one end of its range.

        Their effects would be infinite, and their rows then say nothing of the other terms.
        """
        layout = self.terms.layout
        if not layout or not self.family.allows(0, 1):
            return self
        above, below = self._level_counts > 0
        ends = (layout.owners >= 0) * (above.astype(np.int64) - below)
        if not ends.any():
            return self
        ends = ends if self.left_out is None else ends + self.left_out
        fewer = GlmProblem(self.terms, self.family, ends)
        fewer.rows_left_out = self.rows_left_out + self.totals.count - fewer.totals.count
        # Leaving out a level of only ones may leave another with only zeros.
        return fewer.without_settled_levels()

    @cached_property
    def _level_counts(self) -> Floats:
        """For each level's column, its rows whose target is above 0, and below the highest."""
        highest = self.family.highest

        def step(rows: Observations) -> Floats:
            counts = weights_or_ones(rows.weights, len(rows.y)) > 0
            return np.asarray(1.0 * (np.array([rows.y > 0, rows.y < highest]) & counts) @ rows.x)

        return self.source.reduce(step, lambda earlier, later: earlier + later)

    def with_unfitted_levels(self, line: LinearFit) -> LinearFit:
        """A left-out level gets the lowest effect of its category or, if it is not 0, the highest.

        A level with no training rows gets the average.
        """
        layout, coefficients = self.terms.layout, line.coefficients.copy()
        if not layout:
            return line
        shares = self.terms.moments[0]
        for span in (category.span for category in layout.categories):
            own = coefficients[span]
            if self.left_out is not None:
                fitted = own[self._level_counts[:, span].any(axis=0)]
                ends = np.where(self.left_out[span] > 0, fitted.max(), fitted.min())
                np.copyto(own, ends, where=self.left_out[span] != 0)
            own[shares[span] == 0] = own @ shares[span]
        return replace(line, coefficients=coefficients)

    def deviances(self, fit: GlmFit) -> Deviances:
        family = self.family
        return self.source.reduce(
            lambda rows: Deviances.of(rows, family, rows.along(fit.line), fit.null), Deviances.merge
        )

    def inference(self, fit: GlmFit) -> GlmInference:
        """Of a fit without a penalty."""
        family, observe = self.family, self._observe

        def working(index: int, rows: Rows) -> FittedRows:
            own = observe(rows)
            _, problem = reweighted(own, family, own.along(fit.line), "expected")
            assert problem
            return FittedRows(problem.x, problem.y[:, 0], problem.weights, rows.keys)

        saturated = self.source.reduce(
            lambda rows: rows.total(family.saturated_log_likelihood(rows.y, rows.weights)),
            float.__add__,
        )
        return GlmInference.of(
            self._step_inference(self.terms.rows().map(working)),
            family,
            self.deviances(fit),
            saturated,
            self.terms.moments[1][self.terms.number_columns],
            weighted=self.training.dataset.sample.weights is not None,
        )

    def _step_inference(self, source: Source[FittedRows]) -> Inference:
        """That of least squares on the working rows."""
        terms, errors = self.terms, self.training.dataset.errors
        names = [terms.names[column] for column in terms.number_columns]
        if not terms.layout:
            summary = precise_summary(source, (self.training.count, len(names)))
            inference = classical_inference(summary, names, terms.has_intercept)
            return with_errors(inference, source, errors)
        one_pass = passes_over(source)
        fit = absorb(one_pass(summarize_coded), one_pass)
        if terms.is_written:
            return infer_slopes(fit, names, source, errors)
        return with_absorbed_errors(infer_absorbed(fit, names), fit, source, errors)
