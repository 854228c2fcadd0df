"""A formula's columns as the terms of a generalised linear model, and the model that results."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.categories.matrix import CodedMatrix, Matrix
from fitline.linear.categories.summary import summarize_coded
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import BINOMIAL, Family
from fitline.linear.glm.inference import GlmInference
from fitline.linear.glm.reweighting import Deviances, Observations
from fitline.linear.summary.moments import Summary, summarize
from fitline.models.formula.coding import CodedFormula, code_formula
from fitline.models.formula.computation import column, computed
from fitline.models.formula.fitted import FittedFormula
from fitline.models.formula.parsing import ParsedFormula
from fitline.models.formula.target import FITTED
from fitline.models.glm.ratios import deviance_sentences
from fitline.models.glm.terms import Estimate, GlmTerms, exposures_in
from fitline.models.method import Chosen
from fitline.tables.design.design import Design
from fitline.tables.values.names import quoted
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet


@dataclass(frozen=True)
class FittedGlmFormula(FittedFormula):
    """Its way `back` undoes the link, and multiplies by the exposure."""

    inference: GlmInference | None = None
    chosen: Chosen = field(default_factory=dict)
    exposure: int | None = None
    deviances: Deviances | None = None
    warnings: tuple[str, ...] = ()

    def predict(self, x: Matrix) -> Floats:
        if self.exposure is not None:
            exposures_in(x, self.exposure)
        return super().predict(x)

    def support(self) -> tuple[float, float]:
        ends = {"logistic": (0.0, 1.0), "exp": (0.0, np.inf)}
        mean = self.back if self.exposure is None else self.back.arguments[0]
        return ends.get(mean.function) or super().support()  # The left side may be rescaled.

    def settings(self, design: Design) -> Chosen:
        return self.chosen


class FormulaTerms(GlmTerms):
    is_written = True

    def __init__(self, training: TrainingSet, parsed: ParsedFormula) -> None:
        super().__init__(training, has_exposure=True)
        self._coded = coded = code_formula(parsed, training.dataset)
        if coded.scale.correction is not None:
            raise FitlineError(
                "A family transforms the mean itself, so the left side cannot be "
                f"{quoted(parsed.response.name)}. Make it {parsed.target}, or leave out --family."
            )
        matrix, self.has_intercept = coded.matrix, parsed.has_intercept
        levels = [training.design.names[j] for j in matrix.level_columns]
        self.names, self.read = (*matrix.names, *levels), partial(_read, coded)
        self.target = parsed.response.name
        if matrix.absorbed:
            no_codes = [np.empty(0, np.int64)] * len(matrix.absorbed)
            sizes = [span.size for span in matrix.absorbed]
            self.layout = CodedMatrix.of(np.empty((0, len(matrix.names))), no_codes, sizes).layout

    def rows(self) -> Source[Rows]:
        return self._coded.source(self.training.dataset, self.training.parts)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        coded = self._coded

        def step(rows: Rows) -> Summary:
            given = coded.columns(rows), rows.y, rows.weights
            return summarize_coded(*given) if coded.matrix.absorbed else summarize(*given)

        summary = self.rows().reduce(step, lambda earlier, later: earlier.merge(later))
        return summary.x_mean, summary.x_sd

    def fitted(self, family: Family, estimate: Estimate) -> FittedGlmFormula:
        coded, inference, count = self._coded, estimate.inference, len(self._coded.matrix.names)
        slopes, levels = np.split(estimate.line.coefficients, [count])
        line, effects = LinearFit(estimate.line.intercept, slopes), levels if self.layout else None
        fitted = FittedGlmFormula.of(coded, line, inference, estimate.rows, effects)
        function, link = ("logistic", "logit") if family == BINOMIAL else ("exp", "log")
        mean, response = computed(function, column(FITTED)), fitted.response
        if self.exposure is not None:
            mean = computed("multiply", mean, column(self.exposure))
            response = f"{response} / {self.training.design.exposure}"
        return replace(
            fitted,
            back=fitted.back.substituted({FITTED: mean}),
            response=f"{link}({response})",
            sentences=(*fitted.sentences, *deviance_sentences(estimate.deviances)),
            chosen=estimate.chosen,
            exposure=self.exposure,
            deviances=estimate.deviances,
            warnings=estimate.warnings,
        )


def _read(coded: CodedFormula, rows: Rows) -> Observations:
    offset = np.asarray(coded.offsets(rows)) if coded.matrix.offset else None
    return Observations(coded.columns(rows), coded.response(rows), None, offset)
