"""Exact effects, from a model's expression."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.predicting.explain.average import average_row
from fitline.predicting.graph import Lowering, Node, in_order
from fitline.predicting.model import Predictor

_UNMOVED, _NUDGE = 1e-12, 1e-7
"""As shares of a value. A secant over less than the first is rounding, so it spans the second."""


class ByStructure:
    """Each node hands its change from the average row down to its arguments, until one column is
    left. This is DeepLIFT's chain rule (Shrikumar and others, 2017), with Shapley values at a node.
    """

    notices: tuple[str, ...] = ()

    def __init__(self, root: Node, predictor: Predictor) -> None:
        self._root, self._nodes = root, in_order(root)
        self.values_per_row = len(self._nodes)
        row, self._average = average_row(predictor), dict[Node, Floats]()
        for node in self._nodes:
            if node.block is None:
                self._average[node] = node.of([self._average[a] for a in node.arguments])
            elif node.operation == "number":
                self._average[node] = np.asarray(row[node.block.start])
            else:
                # The rest of the shares, and all of a subject's, go to the row with no place.
                shares = row[node.block.span]
                own, rest = np.array(node.numbers[: len(shares)]), node.numbers[-1]
                self._average[node] = np.asarray(rest + shares @ (own - rest))
        self.baseline = float(self._average[root])

    @classmethod
    def of(cls, predictor: Predictor) -> "ByStructure | None":
        expression = predictor.expression()
        return None if expression is None else cls(Lowering().graph(expression), predictor)

    def parts(self, frame: pl.DataFrame) -> Iterator[tuple[str, Floats]]:
        values, average = dict[Node, Floats](), self._average
        for node in self._nodes:
            values[node] = _value(node, frame, values)
        # What the prediction gains for each unit that a node has moved.
        rates: dict[Node, Floats | float] = defaultdict(float, {self._root: 1.0})
        for node in reversed(self._nodes):
            if node not in rates or not node.sources:
                continue
            rate = rates.pop(node)
            if len(node.sources) == 1:
                yield min(node.sources), _times(rate, values[node] - average[node])
                continue
            for argument, slope in zip(node.arguments, _slopes(node, values, average), strict=True):
                rates[argument] = rates[argument] + _times(rate, slope)


def _times(rate: Floats | float, change: Floats | float) -> Floats:
    """0 where the rate is, since a branch that was not chosen may be undefined."""
    return rate * np.where(rate == 0, 0.0, change)


def _value(node: Node, frame: pl.DataFrame, values: Mapping[Node, Floats]) -> Floats:
    block = node.block
    if block is None:
        return node.of([values[argument] for argument in node.arguments])
    if node.operation == "number":
        return block.values(frame[block.source])
    if block.source not in frame.columns:  # New rows need not name their subjects.
        return np.asarray(node.numbers[-1])
    return np.asarray(node.numbers)[np.maximum(block.places(frame[block.source]), -1)]


def _slopes(
    node: Node, values: Mapping[Node, Floats], average: Mapping[Node, Floats]
) -> Sequence[Floats | float]:
    """For each argument, its share of the node's change over its own change."""
    if node.operation == "sum":
        return node.numbers[1:]
    now, before = ([known[a] for a in node.arguments] for known in (values, average))
    with np.errstate(all="ignore"):
        if node.operation == "choose":
            # The branch that a row takes explains its own change, and the condition the switch.
            is_first = now[2] > 0
            start = np.where(is_first, before[0], before[1])
            is_defined = np.isfinite(start)
            jump = np.where(is_defined, start, values[node]) - average[node]
            switch = np.where(jump == 0, 0.0, jump / (now[2] - before[2]))
            return [1.0 * (is_first & is_defined), 1.0 * (~is_first & is_defined), switch]
        moving = [place for place, argument in enumerate(node.arguments) if argument.sources]
        return [
            _shapley_slope(node, now, before, place, moving) if place in moving else 0.0
            for place in range(len(now))
        ]


def _shapley_slope(
    node: Node, now: list[Floats], before: list[Floats], place: int, moving: list[int]
) -> Floats:
    """The secant along one argument, averaged over the orders in which the arguments can move."""
    start, others = before[place], [other for other in moving if other != place]
    size = abs(float(start)) or 1.0
    is_unmoved = np.abs(now[place] - start) <= _UNMOVED * abs(start)
    end, rise = np.where(is_unmoved, start + _NUDGE * size, now[place]), np.zeros(1)
    for count in range(len(moving)):
        for moved in itertools.combinations(others, count):
            mixed = [now[at] if at in moved else before[at] for at in range(len(now))]
            low = node.of(mixed)
            mixed[place] = end
            rise = rise + (node.of(mixed) - low) / math.comb(len(others), count)
    return rise / len(moving) / (end - start)
