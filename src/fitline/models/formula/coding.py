"""Codes a formula's terms as columns, with treatment contrasts as R's `model.matrix` does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import inference as budgets
from fitline.errors import FitlineError
from fitline.evaluation.folds import FoldParts
from fitline.execution.source import Source
from fitline.linear.categories.matrix import CodedMatrix, Matrix
from fitline.linear.ols.records import TermLayout
from fitline.linear.summary.moments import Summary, summarize
from fitline.models.formula.computation import (
    STATISTICS,
    Computation,
    column,
    complement,
    computed,
    constant,
    standardised,
)
from fitline.models.formula.matrix import LevelSpan, ModelMatrix, evaluated
from fitline.models.formula.parsing import ParsedFormula
from fitline.models.formula.target import TARGET, TargetScale
from fitline.models.formula.variables import Category, Quantity, Variable
from fitline.tables.design.design import Block, Design
from fitline.tables.design.powers import LARGEST
from fitline.tables.design.references import level_place
from fitline.tables.values.names import distinct, quoted
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows
from fitline.wording import listed

_Columns = list[tuple[str, Computation]]


@dataclass(frozen=True)
class CodedFormula:
    """All that a way of fitting needs to know of a formula."""

    parsed: ParsedFormula
    matrix: ModelMatrix
    scale: TargetScale
    layout: TermLayout
    bases: tuple[str, ...]
    """The levels that others are measured from, as terms."""
    design: Design

    @cached_property
    def is_design(self) -> bool:
        """Whether the design's own columns and target are the formula's, as they stand."""
        matrix, columns = self.matrix, np.arange(len(self.design.names))
        return (
            self.scale.is_own
            and not matrix.offset
            and matrix.columns == tuple(map(column, range(len(matrix.columns))))
            and np.array_equal(matrix.level_columns, columns[len(matrix.columns) :])
        )

    def source(self, dataset: Dataset, parts: FoldParts | None = None) -> Source[Rows]:
        """The rows of these parts, in batches small enough to make the formula's columns of.

        They miss no value and have no unseen level, so a training set's preparation is not needed.
        """
        source = dataset.source
        pieces = math.ceil(dataset.count / len(source.parts) / self.matrix.block_rows)
        source = cut_up(source, pieces)
        return source if parts is None else source.map(lambda _, rows: rows.take(rows.among(parts)))

    def columns(self, rows: Rows) -> Matrix:
        """For training rows: the formula's columns, with the codes of any absorbed categories."""
        matrix = self.matrix
        numbers = self._defined(rows, matrix.numbers(rows.x), matrix.names, matrix.columns)
        if not matrix.absorbed:
            return numbers
        codes = [rows.x.codes[:, rows.x.layout.owners[span.start]] for span in matrix.absorbed]
        return CodedMatrix.of(numbers, codes, [span.size for span in matrix.absorbed])

    def response(self, rows: Rows) -> Floats:
        """The left side, for training rows."""
        return self._one(rows, self.parsed.response.name, self.scale.forward)

    def offsets(self, rows: Rows) -> Floats | float:
        return self._one(rows, "offset()", self.matrix.offset) if self.matrix.offset else 0.0

    def _one(self, rows: Rows, name: str, computation: Computation) -> Floats:
        values = evaluated(computation, rows.x, {TARGET: rows.y})
        return self._defined(rows, values[:, None], [name], [computation])[:, 0]

    def _defined(
        self, rows: Rows, values: Floats, names: Sequence[str], columns: Sequence[Computation]
    ) -> Floats:
        """To drop the rows at which a term is undefined would choose them by their values."""
        if not values.size or -LARGEST < values.min() <= values.max() < LARGEST:
            return values
        row, place = np.argwhere(~(abs(values) < LARGEST))[0].tolist()
        there = [
            f"{self.parsed.target} is {rows.y[row]:g}"
            if used == TARGET
            else f"{self.design.names[used]} is {rows.x[row, used]:g}"
            for used in dict.fromkeys(columns[place].columns)
        ]
        raise FitlineError(
            f"{quoted(names[place])} is undefined or too large in row {rows.positions[row] + 1:,}, "
            f"where {listed(there)}. Leave out such rows, or change the term, as in log(x + 1)."
        )


def cut_up(source: Source[Rows], pieces: int) -> Source[Rows]:
    """With each batch in so many pieces."""

    def piece_of(rows: Rows, piece: int, pieces: int) -> Rows:
        return rows.take(np.arange(*(len(rows) * edge // pieces for edge in (piece, piece + 1))))

    return source.divided(pieces, piece_of) if pieces > 1 else source


def code_formula(parsed: ParsedFormula, dataset: Dataset) -> CodedFormula:
    """It is made once for all the folds, since no prediction depends on a base or a basis."""
    return dataset.shared("formula", lambda: _coded(parsed, dataset))


def _coded(parsed: ParsedFormula, dataset: Dataset) -> CodedFormula:
    coder = _Coder(parsed, dataset)
    columns: _Columns = []
    groups, steps = {}, list[float]()
    for term, in_full in zip(parsed.terms, _coded_in_full(parsed), strict=True):
        each = [coder.columns(variable, variable in in_full) for variable in term]
        if len(columns) + math.prod(map(len, each)) > budgets.FORMULA_COLUMNS:
            raise FitlineError(
                f"With {quoted(':'.join(v.name for v in term))} the formula makes over "
                f"{budgets.FORMULA_COLUMNS:,} columns, which is the limit. To allow for a large "
                "category without listing its levels, absorb it: y ~ x | category."
            )
        start = len(columns)
        for chosen in product(*reversed(each)):  # The first variable changes fastest.
            names, values = zip(*reversed(chosen), strict=True)
            columns.append((":".join(names), computed("multiply", *values)))
        if len(columns) > start + 1 or any(isinstance(v, Category) for v in term):
            groups[":".join(v.name for v in term)] = tuple(range(start, len(columns)))
        steps += [_step(term)] * (len(columns) - start)
    blocks = [coder.block(category) for category in parsed.absorbed]
    matrix = ModelMatrix(
        distinct(name for name, _ in columns),
        tuple(value for _, value in columns),
        coder.bound(parsed.offset) if parsed.offset else None,
        tuple(LevelSpan(block.start, len(block.names)) for block in blocks),
    )
    layout = TermLayout(
        {name: group for name, group in groups.items() if group},
        tuple(steps),
        parsed.response.log_base,
        {block.label: len(block.names) for block in blocks},
        is_written=True,
    )
    scale = TargetScale.of(coder.bound(parsed.response.value), parsed.response.name)
    return CodedFormula(parsed, matrix, scale, layout, tuple(coder.bases), dataset.design)


def _step(term: Sequence[Variable]) -> float:
    """The rise in the term that its effect is quoted for. See `TermLayout.steps`."""
    quantities = [variable for variable in term if isinstance(variable, Quantity)]
    if any(quantity.degree for quantity in quantities):
        return 0.0
    logs = [quantity.log_base for quantity in quantities if quantity.log_base]
    return math.log(1.01) / logs[0] if len(logs) == 1 else 1.0


def _coded_in_full(parsed: ParsedFormula) -> list[set[Variable]]:
    """For each term, the categories that get a column for every level, the base included.

    A category loses its base where the term without it lies within an earlier term. With no
    intercept, the formula's first category keeps all its levels.
    """
    earlier: list[set[Variable]] = [set()]
    earlier += [{category} for category in parsed.absorbed]
    found, stands_in = [], not parsed.has_intercept
    for term in parsed.terms:
        levelled = [v for v in term if isinstance(v, Category) or v.is_yes_no]
        in_full = {v for v in levelled if not any(({*term} - {v}) <= other for other in earlier)}
        if stands_in and levelled:
            in_full.add(levelled[0])
            stands_in = False
        found.append(in_full)
        earlier.append({*term})
    return found


class _Coder:
    def __init__(self, parsed: ParsedFormula, dataset: Dataset) -> None:
        self._dataset, self._inputs = dataset, parsed.inputs
        self._statistics = cache(self._summary)
        self._polynomials = cache(self._orthogonal)
        self.bases: dict[str, None] = {}

    @cached_property
    def _shares(self) -> Floats:
        return self._dataset.summary(self._dataset.plan.final).x_mean

    def block(self, category: Category) -> Block:
        blocks = self._dataset.design.blocks_of(category.source)
        return next(b for b in blocks if b.kind == "levels" and b.part == category.part)

    def bound(self, value: Computation) -> Computation:
        """In the design's columns, and with the training rows' statistics filled in."""

        def bind(node: Computation) -> Computation:
            if node.function in STATISTICS:
                summary = self._statistics(node.arguments[0])
                return constant((summary.x_mean if node.function == "mean" else summary.x_sd)[0])
            if node.function != "column" or node.number == TARGET:
                return node
            source, level = self._inputs[int(node.number)]
            if level is None:
                blocks = self._dataset.design.blocks_of(source)
                return column(next(block.start for block in blocks if block.kind != "levels"))
            block = self.block(Category(source))
            return column(block.start + level_place(block, level))

        return value.rewritten(bind)

    def columns(self, variable: Variable, in_full: bool) -> _Columns:
        if isinstance(variable, Category):
            block = self.block(variable)
            # A level may have only held-out rows, or rows of no weight.
            present = self._shares[block.span] > 0
            if not in_full:
                if variable.base is None or block.label in self._dataset.bases:
                    base = self._dataset.base_level(block, present)
                else:
                    base = level_place(block, variable.base)
                self.bases[block.names[base]], present[base] = None, False
            places = np.flatnonzero(present).tolist()
            return [(block.names[place], column(block.start + place)) for place in places]
        name, value = variable.name, self.bound(variable.value)
        if variable.is_yes_no:
            both = [(f"not {name}", complement(value)), (name, value)]
            return both if in_full else [both[1 - self._dataset.bases.get(name, 0)]]
        if not variable.degree:
            if name in self._dataset.design.sources and value.function == "column":
                name = self._dataset.design.names[value.columns[0]]  # A date's says its unit.
            return [(name, value)]
        powers = range(1, variable.degree + 1)
        values = (
            [computed("power", value, power) for power in powers]
            if variable.is_raw
            else self._polynomials(variable)
        )
        return [(f"{name}{power}", each) for power, each in zip(powers, values, strict=True)]

    def _summary(self, value: Computation) -> Summary:
        """Unweighted, as in R. Rows where the value is undefined are refused later, by name."""

        def step(rows: Rows) -> Summary:
            values = evaluated(value, rows.x, {TARGET: rows.y})
            values = values[abs(values) < LARGEST]
            return summarize(values[:, None], values)

        return self._dataset.source.reduce(step, Summary.merge)

    def _orthogonal(self, variable: Quantity) -> list[Computation]:
        """R's `poly`: of length 1 over the rows, and orthogonal to each other and to a constant."""
        degree, value = variable.degree, self.bound(standardised(variable.value))

        def triangle(lines: Floats) -> Floats:
            return np.asarray(np.linalg.qr(lines, mode="r"))

        def step(rows: Rows) -> Floats:
            values = evaluated(value, rows.x)
            powers = np.vander(values[np.isfinite(values)], degree + 1, increasing=True)
            return triangle(np.vstack([powers, np.zeros((degree + 1, degree + 1))]))

        root = self._dataset.source.reduce(step, lambda a, b: triangle(np.vstack([a, b])))
        if (abs(root.diagonal()) <= 1e-9 * np.linalg.norm(root, axis=0)).any():
            raise FitlineError(
                f"{quoted(variable.name)} needs more distinct values than its degree. Lower it."
            )
        polynomials = []
        for power, factors in enumerate((np.linalg.inv(root) * np.sign(root.diagonal())).T):
            total = constant(factors[power])
            for factor in factors[:power][::-1]:  # Horner's rule.
                total = computed("add", computed("multiply", total, value), factor)
            polynomials.append(total)
        return polynomials[1:]
