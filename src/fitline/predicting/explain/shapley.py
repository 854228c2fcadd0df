"""Effects for a model with no expression, from a bounded number of its predictions."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats
from fitline.budgets.explaining import PREDICTIONS_PER_ROW
from fitline.linear.categories.matrix import NO_LEVEL, CodedMatrix, Matrix
from fitline.predicting.explain.average import average_row, encoded_average
from fitline.predicting.model import Predictor


class ByPredicting:
    """Shapley values: the average row is turned into the row one column at a time, in several
    orders, and each column gets the mean of its steps (Štrumbelj and Kononenko, 2014)."""

    def __init__(self, predictor: Predictor) -> None:
        design, self._predictor = predictor.design, predictor
        self._average = average_row(predictor)
        self.values_per_row = design.width + len(design.sources) + 1
        self.baseline = float(predictor.predict(encoded_average(predictor))[0])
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
        self.notices: tuple[str, ...] = (
            f"Where the model {predictor.card.name} has no equation, its effects are Shapley "
            f"values from the average row{how}.",
        )

    def parts(self, frame: pl.DataFrame) -> Iterator[tuple[str, Floats]]:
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
