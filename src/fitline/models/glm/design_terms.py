"""A design's columns as the terms of a generalised linear model, and the model that results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.budgets import samples
from fitline.execution.source import Source
from fitline.linear.categories.absorption import Absorbed
from fitline.linear.categories.inference import infer_absorbed, with_absorbed_errors
from fitline.linear.categories.matrix import CodedMatrix, Matrix
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import BINOMIAL, Family
from fitline.linear.glm.inference import GlmInference
from fitline.linear.glm.reweighting import Deviances, Observations
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.sandwich import FittedRows
from fitline.linear.summary.maps import LinearMap
from fitline.models.expression import Expression, Sum, Summand, call, clamped
from fitline.models.formula.coding import piece_of
from fitline.models.glm.ratios import Ratio, deviance_sentences, largest_ratios
from fitline.models.glm.terms import NO_CEILING, Estimate, GlmTerms, exposures_in
from fitline.models.method import Chosen, Fitted
from fitline.models.ols import term_columns, term_layout
from fitline.tables.design.design import Design
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import listed, number


@dataclass(frozen=True)
class FittedGlm(Fitted):
    line: LinearFit
    """The linear predictor, for an exposure of 1."""
    is_logistic: bool
    """Otherwise the link is the log."""
    columns: Ints
    """The design's columns that are terms."""
    chosen: Chosen
    exposure: int | None = None
    """The design's column that multiplies the mean."""
    ceiling: float = NO_CEILING
    references: tuple[str, ...] = ()
    absorbed: tuple[str, ...] = ()
    deviances: Deviances | None = None
    ratios: tuple[Ratio, ...] = ()
    inference: GlmInference | None = None
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.exposure is not None and not 0 <= self.exposure < len(self.line.coefficients):
            raise ValueError("the exposure is not among the columns")

    def predict(self, x: Matrix) -> Floats:
        if self.is_logistic:
            return BINOMIAL.mean(self.line.predict(x))
        rates = np.exp(np.minimum(self.line.predict(x), self.ceiling))
        return rates if self.exposure is None else rates * exposures_in(x, self.exposure)

    def held(self, x: Matrix) -> Bools:
        return (self.line.predict(x) > self.ceiling) & (not self.is_logistic)

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0 if self.is_logistic else math.inf

    def link_slopes(self, x: Matrix, predictions: Floats) -> Floats:
        return predictions * (1 - predictions) if self.is_logistic else predictions

    def settings(self, design: Design) -> Chosen:
        return self.chosen

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression:
        slopes = self.line.coefficients.tolist()
        terms = tuple(Summand(design.names[j], slopes[j], columns[j]) for j in self.columns)
        eta = Sum(float(self.line.intercept), terms)
        if self.is_logistic:
            return call("logistic", eta)
        rate = call("exp", clamped(eta, -np.inf, self.ceiling))
        return rate if self.exposure is None else call("multiply", rate, columns[self.exposure])

    def statistics(self) -> GlmInference | None:
        return self.inference

    def deviance(self) -> Deviances | None:
        return self.deviances

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        per_unit = f" per unit of {design.exposure}" if self.exposure is not None else ""
        what = f"the odds of {target}" if self.is_logistic else f"the expected {target}"
        sentences = [ratio.sentence(what + per_unit) for ratio in self.ratios]
        if self.references:
            sentences.append(f"Levels are measured from {listed(self.references)}.")
        if self.absorbed:
            sentences.append(
                f"The levels of {listed(self.absorbed)} are absorbed: each has its own effect, but "
                "no test."
            )
        sentences += deviance_sentences(self.deviances)
        if self.ceiling < NO_CEILING:
            sentences.append(
                f"So that an extreme row cannot blow up, predictions{per_unit} stop at "
                f"{number(math.exp(self.ceiling), 3)}. Named with --model, it has no such limit."
            )
        return tuple(sentences)

    def notices(self) -> tuple[str, ...]:
        return self.warnings


class DesignTerms(GlmTerms):
    """A penalty treats all of a category's levels alike, so that none is then the reference."""

    def __init__(self, training: TrainingSet, *, is_penalised: bool, has_exposure: bool) -> None:
        super().__init__(training, has_exposure=has_exposure)
        design, layout = training.design, training.design.layout
        columns, self._references = np.flatnonzero(training.summary.x_squares), list[int]()
        if not is_penalised:
            columns, self._references = term_columns(training)
        # As in least squares, few coded levels become columns only where they are to be tested.
        is_coded = layout and (is_penalised or design.has_many_levels or not training.final)
        if layout and is_coded:
            columns = np.union1d(columns, layout.level_columns)
            self._references = [j for j in self._references if layout.owners[j] < 0]
        if self.exposure is not None:
            columns = np.setdiff1d(columns, design.columns_of(design.exposure))
        self._columns, self._selection = columns, LinearMap.select(len(design.names), columns)
        if layout and is_coded and (on_numbers := self._selection.on_numbers(layout)):
            self.layout = on_numbers[1]
        self.names = tuple(design.names[column] for column in columns)
        self.read = partial(_read, self._selection, self.layout is not None)

    def rows(self) -> Source[Rows]:
        source = self.training.source()
        size = self.training.count / len(source.parts) * len(self.number_columns)
        pieces = math.ceil(size / samples.PIECE_VALUES) if self.training.design.layout else 1
        return source.divided(pieces, piece_of) if pieces > 1 else source

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        summary = self.training.summary
        return summary.x_mean[self._columns], summary.x_sd[self._columns]

    def absorbed_inference(self, fit: Absorbed, source: Source[FittedRows]) -> Inference:
        inference = infer_absorbed(fit, self.number_names)
        return with_absorbed_errors(inference, fit, source, self.training.dataset.errors)

    def fitted(self, family: Family, estimate: Estimate) -> FittedGlm:
        training, design, inference = self.training, self.training.design, estimate.inference
        line = training.with_absent_at_average(self._selection.pull_back(estimate.line))
        fitted = FittedGlm(
            line,
            family == BINOMIAL,
            self._columns,
            estimate.chosen,
            self.exposure,
            estimate.ceiling,
        )
        if not training.final:
            return fitted
        known, absorbed = np.ones(len(design.names), np.bool_), tuple[str, ...]()
        if inference:
            tested = self._columns[self.number_columns]
            inference = replace(inference, columns=tested, layout=term_layout(design, tested))
            known[tested] = inference.identified[inference.has_intercept :]
            absorbed = tuple(block.label for block in design.blocks if block.coded and self.layout)
        return replace(
            fitted,
            references=tuple(design.names[column] for column in self._references),
            absorbed=absorbed,
            deviances=estimate.deviances,
            ratios=largest_ratios(design, training.summary, line.coefficients, known),
            inference=inference,
            warnings=estimate.warnings,
        )


def _read(selection: LinearMap, keeps_codes: bool, rows: Rows) -> Observations:
    if isinstance(rows.x, CodedMatrix) and not keeps_codes:
        return Observations(rows.x[:, selection.sources], rows.y)
    return Observations(selection.apply(rows.x), rows.y)
