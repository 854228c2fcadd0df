"""Why a row gets its prediction: a baseline, and each column's effect, which add up to it.

The baseline is the prediction for the average row, and an effect is a column's share of the way
from there. See docs/export.md.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.budgets import samples
from fitline.budgets.explaining import MOST_NEAREST_ROWS, PREDICTIONS_PER_ROW
from fitline.errors import FitlineError
from fitline.linear.categories.matrix import NO_LEVEL, CodedMatrix, Matrix
from fitline.predicting.graph import Lowering, Node, in_order
from fitline.predicting.model import Predictor
from fitline.tables.values.names import name_key
from fitline.wording import counted

BASELINE, EFFECT = "baseline", "effect: "
_UNMOVED, _NUDGE = 1e-12, 1e-7
"""As shares of a value. A secant over less than the first is rounding, so it spans the second."""


@dataclass(frozen=True)
class Explanation:
    """Of one row."""

    baseline: float
    prediction: float
    effects: tuple[tuple[str, float], ...]
    """Each column with its cell, such as "rooms = 4", and its effect. The largest come first."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Explanation":
        """From a row as `predict` writes it."""
        cells, names, effects = {name_key(name): row[name] for name in row}, list(row), []
        for name in (n for n in names[names.index(BASELINE) :] if n.startswith(EFFECT)):
            source = name.removeprefix(EFFECT)
            cell = cells.get(name_key(f"{source} (input)"), cells.get(name_key(source)))
            if cell is None or cell != cell or cell == "":
                effects.append((f"{source} is missing", row[name]))
            else:
                shown = f"{cell:.6g}" if isinstance(cell, float) else str(cell)
                effects.append((f"{source} = {shown.removesuffix(' 00:00:00')}", row[name]))
        effects.sort(key=lambda effect: -abs(effect[1]))
        return cls(row[BASELINE], row["prediction"], tuple(effects))

    def largest(self, most: int) -> "Explanation":
        """With no more than this many effects, the last of which may stand for all the rest."""
        if len(self.effects) <= most:
            return self
        kept, rest = self.effects[: most - 1], [size for _, size in self.effects[most - 1 :]]
        return replace(self, effects=(*kept, (counted(len(rest), "other column"), sum(rest))))


def average_row(predictor: Predictor) -> Floats:
    """Encoded: each number at its training mean and not missing, each level at its share."""
    design = predictor.design
    row, all_missing = design.defaults.copy(), design.defaults.copy()
    gappy = [block for block in design.blocks if block.indicator is not None]
    for block in gappy:
        row[block.indicator], all_missing[block.indicator] = 0, 1
    fills = predictor.preparation.apply(all_missing[None])[0]
    for block in gappy:
        row[block.span] = fills[block.span]
    return row


class Explainer:
    """Splits predictions. A row's effects do not depend on the other rows."""

    def __init__(self, predictor: Predictor) -> None:
        expression = predictor.expression()
        self._predictor = predictor
        self._method = (
            _ByPredicting(predictor)
            if expression is None
            else _ByStructure(Lowering().graph(expression), predictor)
        )
        if not math.isfinite(self._method.baseline):
            raise FitlineError(
                "The formula is undefined at the average row, so there is no baseline."
            )

    @property
    def notices(self) -> tuple[str, ...]:
        return self._method.notices

    def columns(self, frame: pl.DataFrame, prediction: Floats) -> dict[str, Floats]:
        """`baseline`, and `effect: COLUMN` for each of the model's columns."""
        design = self._predictor.design
        sources = [*design.sources, *filter(None, [design.subject])]
        effects = {source: np.zeros(len(frame)) for source in sources}
        at_once = max(1, samples.PIECE_VALUES // self._method.values_per_row)
        for start in range(0, len(frame), at_once):
            rows = slice(start, start + at_once)
            for source, part in self._method.parts(frame[rows], prediction[rows]):
                effects[source][rows] += part
        for part in effects.values():
            part[np.isnan(prediction)] = np.nan
        baseline = np.full(len(frame), self._method.baseline)
        return {BASELINE: baseline, **{EFFECT + name: part for name, part in effects.items()}}


class NearestRows:
    """Names the training rows that are closest to each new one."""

    def __init__(self, predictor: Predictor, count: int) -> None:
        if not 1 <= count <= MOST_NEAREST_ROWS:
            raise FitlineError(f"--nearest must be from 1 to {MOST_NEAREST_ROWS}, not {count}.")
        self._predictor, self._count = predictor, count
        if self._positions(_encoded_average(predictor)) is None:
            raise FitlineError(
                f"This {predictor.card.name} model does not know its nearest training rows. "
                "--nearest needs a knn or terms_knn model that holds rows, from after 0.1.0."
            )

    def _positions(self, x: Matrix) -> Ints | None:
        predictor = self._predictor
        return predictor.fitted.nearest_rows(predictor.preparation.apply(x), self._count)

    def columns(self, frame: pl.DataFrame) -> dict[str, Array]:
        positions = self._positions(self._predictor.design.encode(frame)) if len(frame) else None
        numbers = [] if positions is None else (positions + 1).tolist()
        return {"nearest rows": np.array([", ".join(map(str, row)) for row in numbers], str)}


def _encoded_average(predictor: Predictor) -> Matrix:
    """As a matrix of one row, of the kind that the design makes."""
    row, layout = average_row(predictor)[None], predictor.design.layout
    if layout is None:
        return row
    codes = np.full((1, len(layout.categories)), NO_LEVEL, np.int32)
    return CodedMatrix(row[:, layout.number_columns], codes, layout)


class _ByStructure:
    """Each node hands its change from the average row down to its arguments, until one column is
    left. This is DeepLIFT's chain rule (Shrikumar and others, 2017), with Shapley values at a node.
    """

    notices = ()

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

    def parts(self, frame: pl.DataFrame, prediction: Floats) -> Iterator[tuple[str, Floats]]:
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


class _ByPredicting:
    """Shapley values: the average row is turned into the row one column at a time, in several
    orders, and each column gets the mean of its steps (Štrumbelj and Kononenko, 2014)."""

    def __init__(self, predictor: Predictor) -> None:
        design, self._predictor = predictor.design, predictor
        self._average = average_row(predictor)
        self.values_per_row = design.width + len(design.sources) + 1
        self.baseline = float(predictor.predict(_encoded_average(predictor))[0])
        orders = _orders(len(design.sources))
        # Each mix of the two rows, as the columns that have moved, with its weight in each effect.
        self._mixes: dict[bytes, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for order in orders:
            has_moved = np.zeros(len(order), bool)
            for column in order:
                self._mixes[has_moved.tobytes()][column] -= 1 / len(orders)
                has_moved[column] = True
                self._mixes[has_moved.tobytes()][column] += 1 / len(orders)
        self._mixes = dict(self._mixes)
        is_exact = len(orders) == math.factorial(len(design.sources))
        how = "" if is_exact else f", estimated from {len(orders)} orders of the columns"
        self.notices = (
            f"The model {predictor.card.name} has no equation, so its effects are Shapley values "
            f"from the average row{how}.",
        )

    def parts(self, frame: pl.DataFrame, prediction: Floats) -> Iterator[tuple[str, Floats]]:
        predictor, design = self._predictor, self._predictor.design
        x, places = design.encode(frame), {name: at for at, name in enumerate(design.sources)}
        owners = np.array([places[block.source] for block in design.owners], int)
        effects = np.zeros((len(places), len(x)))
        for mix, weights in self._mixes.items():
            has_moved: Bools = np.frombuffer(mix, bool)[owners]
            if has_moved.any():
                change = predictor.predict(self._mixed(x, has_moved)) - self.baseline
                effects[list(weights)] += np.outer(list(weights.values()), change)
        yield from zip(design.sources, effects, strict=True)
        if design.subject:
            yield design.subject, prediction - predictor.predict(x)

    def _mixed(self, x: Matrix, has_moved: Bools) -> Matrix:
        """The rows in the columns that have moved, and the average row in the others."""
        if not isinstance(x, CodedMatrix):
            return np.where(has_moved, x, self._average)
        plain, starts = x.layout.number_columns, [each.start for each in x.layout.categories]
        numbers = np.where(has_moved[plain], x.numbers, self._average[plain])
        codes = np.where(has_moved[starts], x.codes, NO_LEVEL)
        return CodedMatrix(np.asfortranarray(numbers), np.asfortranarray(codes), x.layout)


def _orders(columns: int) -> list[Sequence[int]]:
    """All of them if the budget allows. Otherwise seeded ones, each with its reverse, which is
    still exact for interactions of two columns."""
    if columns <= math.log2(PREDICTIONS_PER_ROW):
        return list(itertools.permutations(range(columns)))
    random, pairs = np.random.default_rng(0), PREDICTIONS_PER_ROW // (2 * columns)
    drawn = [random.permutation(columns).tolist() for _ in range(max(pairs, 1))]
    return [*drawn, *(order[::-1] for order in drawn)]
