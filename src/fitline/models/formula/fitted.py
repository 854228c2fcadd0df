"""A formula with its coefficients, however they were found. Nothing in it is ever clamped."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fitline.arrays import Floats, runs_of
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
from fitline.wording import counted, listed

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
        inference: Inference | None,
        rows: int,
        level_effects: Floats | None = None,
    ) -> Self:
        """`rows` took part. `level_effects` are those of the absorbed categories, in one run."""
        matrix, spread = coded.matrix, None
        if level_effects is not None:
            spread = np.zeros(len(coded.design.names))
            spread[matrix.level_columns] = level_effects
        redundant = tuple(matrix.names[j] for j in inference.redundant) if inference else ()
        said = tuple(_sentences(coded, redundant, rows - inference.count if inference else 0))
        inference = inference and replace(inference, layout=coded.layout)
        response = coded.parsed.response.name
        return cls(matrix, line, spread, coded.scale.back, response, redundant, inference, said)

    def line_values(self, x: Matrix) -> Floats:
        """On the scale of the left side, with the offset and the absorbed effects."""
        matrix, values = self.matrix, np.empty(len(x))
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in runs_of(len(x), matrix.block_rows):
                values[rows] = self.line.predict(matrix.numbers(x[rows]))
            if self.level_effects is not None:
                values += x @ self.level_effects
            return values + evaluated(matrix.offset, x) if matrix.offset else values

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


def _sentences(coded: CodedFormula, redundant: Sequence[str], singletons: int) -> Iterator[str]:
    """What a reader of the coefficients needs to be told."""
    if coded.bases:
        yield f"Levels are measured from {listed(coded.bases)}; --reference picks others."
    if absorbed := coded.layout.absorbed:
        each = [f"{name} ({counted(levels, 'level')})" for name, levels in absorbed.items()]
        yield f"Absorbed: an effect for each {listed(each)}. A new level gets the average effect."
    if singletons:
        yield (
            f"The tests leave out {counted(singletons, 'singleton')}: a row that has an absorbed "
            "level to itself says nothing about the coefficients."
        )
    if redundant:
        given = "the absorbed effects and " * bool(absorbed)
        yield f"Left out as redundant, given {given}the earlier terms: {listed(redundant)}."
