"""The two learners for a stream whose rows are some numbers and some flags.

`numbers` is laid out by column, (columns, rows). A flag is a column of 0 and 1, such as a
level. A row lists those that are 1, with -1 for none.
Each learner's fields are all of its state, and how rows are cut into batches changes nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Array, Floats
from fitline.kernels.online import exact
from fitline.linear.descent.online import Learner, Rule
from fitline.linear.fits import LinearFit


@dataclass
class ExactStream:
    """Least squares on all the rows so far, so that their order does not matter."""

    state: Floats
    table: Floats
    products: Floats
    numbers: int

    def __post_init__(self) -> None:
        room = len(self.products)
        shapes = self.state.shape, self.table.shape, self.products.shape
        if shapes != ((exact.STATE_SIZE,), (exact.TABLE_SIZE, room), (room, room)):
            raise ValueError("the learner's arrays do not fit together")
        if not exact.FIRST <= exact.FIRST + self.numbers <= self.state[exact.SIZE] <= room:
            raise ValueError("the learner's size is wrong")

    @classmethod
    def start(cls, numbers: int) -> "ExactStream":
        state, size = np.zeros(exact.STATE_SIZE), exact.FIRST + numbers
        state[exact.ROW_WEIGHT], state[exact.SIZE] = 1, size
        return cls(state, np.zeros((exact.TABLE_SIZE, size)), np.zeros((size, size)), numbers)

    def learn(self, numbers: Floats, flags: Array, y: Floats, half_life: float | None) -> Floats:
        """Returns what was predicted for each row just before it was learned."""
        size = exact.FIRST + self.numbers + flags.max(initial=-1) + 1
        if size > len(self.products):
            more = (0, size + size // 8 - len(self.products))
            self.table, self.products = (
                np.pad(self.table, ((0, 0), more)),
                np.pad(self.products, more),
            )
        self.state[exact.MEMORY] = half_life / math.log(2) if half_life else 1e300
        predictions = np.empty(len(y))
        exact.learn_rows(self.state, self.table, self.products, numbers, flags, y, predictions)
        return predictions

    def model(self, without: Sequence[int] = ()) -> tuple[LinearFit, Floats, dict[str, float]]:
        """The fit without some flags, the means of the numbers, and the settings it came to."""
        state, table, dense = self.state.copy(), self.table.copy(), exact.FIRST + self.numbers
        products, unwanted = self.products.copy(), [dense + flag for flag in without]
        products[unwanted] = products[:, unwanted] = 0
        strength = exact.refit(state, table, products, dense)
        weights, centres = table[[exact.WEIGHT, exact.CENTRE], : int(state[exact.SIZE])]
        line = LinearFit(float(centres[1] + weights[0] - weights @ centres), weights[exact.FIRST :])
        return line, centres[exact.FIRST : dense], {"lambda": strength}


@dataclass
class DescentStream:
    """Online descent, whose cost for a row grows only with the row's length."""

    state: Floats
    table: Floats
    numbers: int
    columns: int

    def __post_init__(self) -> None:
        if not 0 <= self.numbers <= self._learner().columns:
            raise ValueError("the learner's size is wrong")

    def _learner(self) -> Learner:
        return Learner(self.state, self.table, self.columns)

    @classmethod
    def start(cls, numbers: int) -> "DescentStream":
        learner = Learner.start(Rule(), numbers)
        return cls(learner.state, learner.table, numbers, numbers)

    def learn(self, numbers: Floats, flags: Array, y: Floats, half_life: float | None) -> Floats:
        learner, predictions = self._learner(), np.empty(len(y))
        learner.follow(Rule(half_life=half_life))
        learner.add_columns(max(0, self.numbers + int(flags.max(initial=-1)) + 1 - self.columns))
        self.table, self.columns = learner.table, learner.columns
        places = np.broadcast_to(np.arange(self.numbers, dtype=np.int32), numbers.T.shape)
        columns = np.hstack([places, np.where(flags < 0, -1, flags + self.numbers)])
        values, is_there = np.hstack([numbers.T, np.ones(flags.shape)]), columns >= 0
        starts = np.append(0, is_there.sum(axis=1).cumsum())
        learner.learn_flat(values[is_there], starts, columns[is_there], y, None, predictions)
        return predictions

    def model(self) -> tuple[LinearFit, Floats, dict[str, float]]:
        learner = self._learner()
        return learner.model(), learner.centres[: self.numbers], {"rate": learner.rate}
