"""A formula with its coefficients, however they were found. Nothing in it is ever clamped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.linear.categories.matrix import Matrix
from fitline.linear.fits import LinearFit
from fitline.linear.ols.inference import Inference
from fitline.models.expression import Equation, Expression, Sum, Summand, call
from fitline.models.formula.coding import CodedFormula
from fitline.models.formula.computation import Computation, column
from fitline.models.formula.matrix import ModelMatrix, evaluated
from fitline.models.formula.target import FITTED
from fitline.models.method import Chosen, Fitted
from fitline.tables.design.design import Design

_STEP = 1e-6
"""Relative. A central difference then has ten digits."""


@dataclass(frozen=True)
class FittedFormula(Fitted):
    matrix: ModelMatrix
    line: LinearFit
    """On the matrix's columns. With absorbed categories, its intercept is for an average level."""
    level_effects: Floats | None
    """For each of the design's columns, what it adds as an absorbed level."""
    back: Computation
    """From the line's value, which is the column `FITTED`, to the prediction."""
    response: str
    """The left side of the equation."""
    redundant: tuple[str, ...] = ()
    inference: Inference | None = None
    sentences: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.line.coefficients.shape != (len(self.matrix.names),):
            raise ValueError("the formula needs one coefficient for each column")

    @classmethod
    def of(
        cls,
        coded: CodedFormula,
        line: LinearFit,
        redundant: Bools,
        inference: Inference | None,
        level_effects: Floats | None = None,
    ) -> Self:
        """`level_effects` are those of the absorbed categories, in one run."""
        matrix, spread = coded.matrix, None
        if level_effects is not None:
            spread = np.zeros(len(coded.design.names))
            runs = [np.arange(span.start, span.start + span.size) for span in matrix.absorbed]
            spread[np.concatenate(runs)] = level_effects
        return cls(
            matrix,
            line,
            spread,
            coded.scale.back,
            coded.parsed.response.name,
            tuple(compress(matrix.names, redundant)),
            inference and replace(inference, layout=coded.layout),
        )

    def line_values(self, x: Matrix) -> Floats:
        """On the scale of the left side, with the offset and the absorbed effects."""
        values = np.empty(len(x))
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in self.matrix.blocks(len(x)):
                values[rows] = self.line.predict(self.matrix.numbers(x[rows]))
            if self.level_effects is not None:
                values += x @ self.level_effects
            return values + self.matrix.offsets(x)

    def predict(self, x: Matrix) -> Floats:
        """NaN where a term is undefined."""
        values = self.line_values(x)
        predictions = evaluated(self.back, x, {FITTED: values})
        return np.where(np.isfinite(values) & np.isfinite(predictions), predictions, np.nan)

    def extremes(self, x: Matrix) -> Floats:
        return np.tile(self.predict(x), (2, 1))

    def line_rows(self, x: Matrix) -> Floats:
        numbers = self.matrix.numbers(x)
        # The level effects are fitted about the means, so a slope turns the line around those.
        return (
            numbers - self.inference.x_mean if self.matrix.absorbed and self.inference else numbers
        )

    def link_slopes(self, x: Matrix, predictions: Floats) -> Floats:
        if self.back == column(FITTED):
            return np.ones(len(x))
        values = self.line_values(x)
        step = _STEP * (abs(values) + (abs(values).mean() or 1))
        above, below = (evaluated(self.back, x, {FITTED: values + by}) for by in (step, -step))
        return np.asarray((above - below) / (2 * step))

    def settings(self, design: Design) -> Chosen:
        return {}

    def statistics(self) -> Inference | None:
        return self.inference

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        return self.sentences

    def equation(self) -> Equation:
        slopes = zip(self.matrix.names, self.line.coefficients.tolist(), strict=True)
        kept = {name: slope for name, slope in slopes if name not in self.redundant}
        return Equation(float(self.line.intercept), kept, self.response)

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression:
        matrix, inputs = self.matrix, dict(enumerate(columns))
        values = (computation.expression(inputs) for computation in matrix.columns)
        terms = map(Summand, matrix.names, self.line.coefficients.tolist(), values)
        parts: list[Expression] = [Sum(float(self.line.intercept), tuple(terms))]
        if self.level_effects is not None:
            effects = map(Summand, design.names, self.level_effects.tolist(), columns)
            parts.append(Sum(0.0, tuple(effect for effect in effects if effect.coefficient)))
        if matrix.offset:
            parts.append(matrix.offset.expression(inputs))
        line = call("add", *parts) if len(parts) > 1 else parts[0]
        return self.back.expression(inputs | {FITTED: line})
