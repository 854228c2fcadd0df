"""Predict one row in microseconds, where arrays and tables would cost more than the model does.

The model's graph is followed with plain floats. No source text is made, so nothing of a model file
is ever run. A model that has no graph, such as kNN, is given the row as an array.
"""

import math
import operator
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.linear.categories.matrix import NO_LEVEL, CodedMatrix, Matrix
from fitline.models.combination import FittedCombination
from fitline.models.expression import (
    COMPARISONS,
    BrokenLine,
    Call,
    Expression,
    Number,
    call,
    prepared_columns,
)
from fitline.models.method import Fitted
from fitline.predicting.graph import Lowering, Node, in_order
from fitline.predicting.model import Predictor
from fitline.tables.design.design import Block, Design
from fitline.tables.design.plain_row import NotPlain, PlainRows, measure

_Step: TypeAlias = Callable[[list[float]], float]
"""From the values of the blocks and of the earlier nodes to that of one more."""
_Member: TypeAlias = Callable[[list[float]], float]
"""From the values of the blocks to a model's prediction."""

_ON_FLOATS: dict[str, Callable[..., float]] = {
    **{name: getattr(math, name) for name in ("log", "exp", "floor")},
    "max": max,
    "min": min,
    "power": math.pow,
    "divide": operator.truediv,
    **COMPARISONS,
    "multiply": lambda *factors: math.prod(factors),
    "choose": lambda a, b, condition: a if condition > 0 else b,
    "fill": lambda value, default: value if value == value else default,
    "is_missing": math.isnan,
}
"""The common operations, without NumPy's microsecond for each. Any other goes to `Node.of`."""


class PlainRowPredictor:
    """Gives for a dict of plain values what `Predictions` gives for a table of that row."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._rows = predictor, PlainRows(predictor.design)

    @cached_property
    def _members(self) -> list[tuple[float, _Member]]:
        design, fitted = self._predictor.design, self._predictor.fitted
        columns = prepared_columns(design, self._predictor.preparation)
        members = fitted.members() if isinstance(fitted, FittedCombination) else [(1.0, fitted)]
        return [(weight, _on_floats(member, design, columns)) for weight, member in members]

    def predict(self, row: Mapping[Any, Any]) -> tuple[Floats, list[str]] | None:
        """The prediction and the notices, or nothing if the row has to be read as a table."""
        try:
            cells = self._rows.cells(row)
        except NotPlain:
            return None
        predictor, (values, surprises) = self._predictor, self._rows.measured(cells)
        subjects, (low, high) = predictor.subjects, predictor.bounds
        place = int(measure(subjects.block, cells[subjects.block.source])) if subjects else -1
        prediction, members = math.nan, self._members
        with suppress(ArithmeticError, ValueError):
            prediction = sum(weight * member(values) for weight, member in members)
        if math.isfinite(prediction):
            effect = subjects.effects[place] if subjects and place >= 0 else 0.0
            prediction = min(max(min(max(prediction, low), high) + effect, low), high)
            return np.array([prediction]), surprises.notices()
        # A term is undefined or held, which only the model itself can account for.
        x = predictor.design.encode_row(values)
        predictions, surprises = predictor.predicted(x, np.array([place]), surprises)
        return predictions, surprises.notices()


def _on_floats(fitted: Fitted, design: Design, columns: Sequence[Expression]) -> _Member:
    """A model that has no expression gets its one prepared row from those of the `columns`."""
    if (expression := fitted.expression(design, columns)) is not None:
        follow = _follower([expression], design.blocks)
        return lambda values: follow(values)[0]
    layout = design.layout
    numbers = [columns[column] for column in layout.number_columns] if layout else columns
    codes = [call("max", Number(block), float(NO_LEVEL)) for block in design.blocks if block.coded]
    follow = _follower([*numbers, *codes], design.blocks)

    def predict(values: list[float]) -> float:
        x: Matrix = np.array([follow(values)], float)
        if layout:
            x = CodedMatrix(x[:, : len(numbers)], x[:, len(numbers) :].astype(np.int32), layout)
        return math.nan if fitted.held(x)[0] else float(fitted.predict(x)[0])

    return predict


class _WithinLimits(Lowering):
    """The graph for rows that no limit holds back, with a `within` node to check each limit."""

    def __init__(self) -> None:
        super().__init__()
        self.checks: dict[Node, None] = {}

    def _lower(self, expression: Expression) -> Any:
        match expression:
            case Call("clamp", (value, float(low), float(high))):
                self._check(value, low, high)
                return self._form(value)
            case BrokenLine(value, knots, _):
                self._check(value, knots[0], knots[-1])
        return super()._lower(expression)

    def _check(self, value: Expression, low: float, high: float) -> None:
        self.checks[self.node("within", self.graph(value), numbers=(low, high))] = None


def _follower(
    expressions: Sequence[Expression], blocks: Sequence[Block]
) -> Callable[[list[float]], list[float]]:
    """From the values of the blocks to those of the expressions."""
    lowering = _WithinLimits()
    roots = [lowering.graph(expression) for expression in expressions]
    nodes = in_order(Node("all", (*roots, *lowering.checks)))[:-1]
    # A model that was loaded may hold blocks of its own, equal to the design's.
    inputs = {(block.source, block.start): place for place, block in enumerate(blocks)}
    read = {node: inputs[node.block.source, node.block.start] for node in nodes if node.block}
    constants = [node for node in nodes if node.operation == "constant"]
    computed = [node for node in nodes if node.operation not in ("constant", "number")]
    places = read | {node: at for at, node in enumerate(constants + computed, len(blocks))}
    steps = [
        _step(node, [read[node]] if node.block else [places[each] for each in node.arguments])
        for node in computed
    ]
    fixed, wanted = [node.numbers[0] for node in constants], [places[root] for root in roots]

    def follow(measured: list[float]) -> list[float]:
        values = measured + fixed
        for step in steps:
            values.append(step(values))
        return [values[place] for place in wanted]

    return follow


def _step(node: Node, places: Sequence[int]) -> _Step:
    """`places` are those of the node's arguments among the values, or that of its block."""
    numbers, first = node.numbers, places[0]
    function = _ON_FLOATS.get(node.operation) or partial(_by_numpy, node)
    arguments = operator.itemgetter(*places)
    match node.operation, len(places):
        case "levels", _:
            return lambda values: numbers[int(values[first]) if values[first] >= 0 else -1]
        case "within", _:
            low, high = numbers
            return lambda values: _within(values[first], low, high)
        case "broken line", _:
            knots, heights = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
            return lambda values: _interpolated(values[first], knots, heights)
        case "sum", 1:
            return lambda values: numbers[0] + numbers[1] * values[first]
        case "sum", _:
            intercept, slopes = numbers[0], numbers[1:]
            return lambda values: sum(map(operator.mul, slopes, arguments(values)), intercept)
        case _, 1:
            return lambda values: function(values[first])
    return lambda values: function(*arguments(values))


def _within(value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError("the value would be held")
    return value


def _interpolated(value: float, knots: Sequence[float], heights: Sequence[float]) -> float:
    if not 0 < (after := bisect(knots, value)) < len(knots):
        return heights[-1 if after else 0] if value == value else value
    share = (value - knots[after - 1]) / (knots[after] - knots[after - 1])
    return heights[after - 1] + share * (heights[after] - heights[after - 1])


def _by_numpy(node: Node, *arguments: float) -> float:
    return _within(float(node.of(arguments)), -math.inf, math.inf)
