"""A design's columns as the terms of a generalised linear model, and the model that results."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.budgets import samples
from fitline.execution.source import Source
from fitline.linear.categories.matrix import CodedMatrix, Matrix
from fitline.linear.glm.families import BINOMIAL, Family
from fitline.linear.glm.inference import GlmInference
from fitline.linear.glm.reweighting import Deviances, Observations
from fitline.linear.summary.maps import LinearMap
from fitline.models.expression import Expression, call, clamped
from fitline.models.formula.coding import cut_up
from fitline.models.glm.ratios import Ratio, deviance_sentences, largest_ratios
from fitline.models.glm.terms import NO_CEILING, Estimate, GlmTerms, exposures_in
from fitline.models.method import Fitted
from fitline.models.ols import FittedColumns, absorbs_levels, names_at, on_columns, term_columns
from fitline.tables.design.design import Design
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import number


@dataclass(frozen=True, kw_only=True)
class FittedGlm(FittedColumns):
    """Its line is the linear predictor, for an exposure of 1."""

    is_logistic: bool
    """Otherwise the link is the log."""
    exposure: int | None = None
    """The design's column that multiplies the mean."""
    ceiling: float = NO_CEILING
    deviances: Deviances | None = None
    ratios: tuple[Ratio, ...] = ()
    inference: GlmInference | None = None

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

    def as_linear(self) -> None:
        return None

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression:
        eta = super().expression(design, columns)
        if self.is_logistic:
            return call("logistic", eta)
        rate = call("exp", clamped(eta, -np.inf, self.ceiling))
        return rate if self.exposure is None else call("multiply", rate, columns[self.exposure])

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        per_unit = f" per unit of {design.exposure}" if self.exposure is not None else ""
        what = f"the odds of {target}" if self.is_logistic else f"the expected {target}"
        sentences = [ratio.sentence(what + per_unit) for ratio in self.ratios]
        sentences += [*self.level_sentences(), *deviance_sentences(self.deviances)]
        if self.ceiling < NO_CEILING:
            sentences.append(
                f"So that an extreme row cannot blow up, predictions{per_unit} stop at "
                f"{number(math.exp(self.ceiling), 3)}. Named with --model, it has no such limit."
            )
        return tuple(sentences)


class DesignTerms(GlmTerms):
    """A penalty treats all of a category's levels alike, so that none is then the reference."""

    def __init__(self, training: TrainingSet, *, is_penalised: bool, has_exposure: bool) -> None:
        super().__init__(training, has_exposure=has_exposure)
        design, layout = training.design, training.design.layout
        columns, self._references = np.flatnonzero(training.summary.x_squares), list[int]()
        if not is_penalised:
            columns, self._references = term_columns(training)
        is_coded = is_penalised or absorbs_levels(training)
        if layout and is_coded:
            columns = np.union1d(columns, layout.level_columns)
            self._references = [j for j in self._references if layout.owners[j] < 0]
        if self.exposure is not None:
            columns = np.setdiff1d(columns, design.columns_of(design.exposure))
        self._columns, self._selection = columns, LinearMap.select(len(design.names), columns)
        if layout and is_coded and (on_numbers := self._selection.on_numbers(layout)):
            self.layout = on_numbers[1]
        self.names = names_at(design, columns)
        self.read = partial(_read, self._selection, self.layout is not None)

    def rows(self) -> Source[Rows]:
        source = self.training.source()
        size = self.training.count / len(source.parts) * len(self.number_columns)
        pieces = math.ceil(size / samples.PIECE_VALUES) if self.training.design.layout else 1
        return cut_up(source, pieces)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        summary = self.training.summary
        return summary.x_mean[self._columns], summary.x_sd[self._columns]

    def fitted(self, family: Family, estimate: Estimate) -> FittedGlm:
        training, design, inference = self.training, self.training.design, estimate.inference
        line = training.with_absent_at_average(self._selection.pull_back(estimate.line))
        known, absorbed = np.ones(len(design.names), np.bool_), tuple[str, ...]()
        if inference:
            inference = on_columns(inference, design, self._columns[self.number_columns])
            known[inference.columns] = inference.identified[inference.has_intercept :]
            absorbed = tuple(block.label for block in design.blocks if block.coded and self.layout)
        summary, slopes = training.summary, line.coefficients
        return FittedGlm(
            line,
            estimate.chosen,
            self._columns,
            names_at(design, self._references),
            absorbed,
            warnings=estimate.warnings,
            is_logistic=family == BINOMIAL,
            exposure=self.exposure,
            ceiling=estimate.ceiling,
            deviances=estimate.deviances,
            ratios=largest_ratios(design, summary, slopes, known) if training.final else (),
            inference=inference,
        )


def _read(selection: LinearMap, keeps_codes: bool, rows: Rows) -> Observations:
    if isinstance(rows.x, CodedMatrix) and not keeps_codes:
        return Observations(rows.x[:, selection.sources], rows.y)
    return Observations(selection.apply(rows.x), rows.y)
