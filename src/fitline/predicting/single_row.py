"""Predict one row in microseconds, where arrays and tables would cost more than the model does.

The model's graph is followed with plain floats. No source text is made, so nothing of a model file
is ever run.
"""

import math
import operator
from bisect import bisect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.models.expression import BrokenLine, Call, Expression
from fitline.predicting.graph import COMPARISONS, Lowering, Node, in_order
from fitline.predicting.model import Predictor
from fitline.tables.design.design import Block
from fitline.tables.design.plain_row import NotPlain, PlainRows, measure

_Step: TypeAlias = Callable[[list[float]], float]
"""From the values of the blocks and of the earlier nodes to that of one more."""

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
        self._subjects = [predictor.subjects.block] if predictor.subjects else []

    @cached_property
    def _steps(self) -> list[_Step]:
        """Empty for a model that has no expression."""
        expression, blocks = self._predictor.expression(), self._predictor.design.blocks
        return [] if expression is None else _steps_of(expression, [*blocks, *self._subjects])

    def predict(self, row: Mapping[Any, Any]) -> tuple[Floats, list[str]] | None:
        """The prediction and the notices, or nothing if the row has to be read as a table."""
        try:
            cells = self._rows.cells(row)
        except NotPlain:
            return None
        values, surprises = self._rows.measured(cells)
        places = [measure(block, cells[block.source]) for block in self._subjects]
        if self._steps and math.isfinite(prediction := self._follow([*values, *places])):
            return np.array([prediction]), surprises.notices()
        x = self._predictor.design.encode_row(values)
        predictions, surprises = self._predictor.predicted(x, np.array(places), surprises)
        return predictions, surprises.notices()

    def _follow(self, values: list[float]) -> float:
        """NaN where a term is undefined or held, which only the model itself can account for."""
        try:
            for step in self._steps:
                values.append(step(values))
        except (ArithmeticError, ValueError):
            return math.nan
        return float(values[-1])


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


def _steps_of(expression: Expression, blocks: Sequence[Block]) -> list[_Step]:
    """The last one gives the prediction."""
    lowering = _WithinLimits()
    root = lowering.graph(expression)
    nodes = in_order(Node("first", (root, *lowering.checks)))
    # A model that was loaded may hold blocks of its own, equal to the design's.
    inputs = {(block.source, block.start): place for place, block in enumerate(blocks)}
    places = {node: place for place, node in enumerate(nodes, len(blocks))}

    def arguments(node: Node) -> list[int]:
        if node.block:
            return [inputs[node.block.source, node.block.start]]
        return [places[argument] for argument in node.arguments]

    return [_step(node, arguments(node)) for node in nodes]


def _step(node: Node, places: Sequence[int]) -> _Step:
    """`places` are those of the node's arguments among the values, or that of its block."""
    numbers, first = node.numbers, places[0] if places else 0
    match node.operation:
        case "constant":
            return lambda values: numbers[0]
        case "number" | "first":
            return operator.itemgetter(first)
        case "levels":
            return lambda values: numbers[max(int(values[first]), -1)]
        case "within":
            return lambda values: _within(values[first], *numbers)
        case "broken line":
            knots, heights = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
            return lambda values: _interpolated(values[first], knots, heights)
    arguments = operator.itemgetter(*places, first)  # A tuple, even of one; the last is dropped.
    if node.operation == "sum":
        intercept, slopes = numbers[0], numbers[1:]
        return lambda values: sum(map(operator.mul, slopes, arguments(values)), intercept)
    function = _ON_FLOATS.get(node.operation) or partial(_by_numpy, node)
    return lambda values: function(*arguments(values)[:-1])


def _within(value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise ValueError("the value would be held")
    return value


def _interpolated(value: float, knots: Sequence[float], heights: Sequence[float]) -> float:
    after = bisect(knots, value, 1, len(knots) - 1)
    share = (value - knots[after - 1]) / (knots[after] - knots[after - 1])
    return heights[after - 1] + min(max(share, 0), 1) * (heights[after] - heights[after - 1])


def _by_numpy(node: Node, *arguments: float) -> float:
    return _within(float(node.of(arguments)), -math.inf, math.inf)
