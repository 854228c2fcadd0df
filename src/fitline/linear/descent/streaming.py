"""The two learners for a stream whose rows are some numbers and some flags.

`numbers` is laid out by column, (columns, rows). A flag is a column of 0 and 1, such as a
level. A row lists those that are 1, with -1 for none.
Each learner's fields are all of its state, in the order that `stored` gives, and how rows are cut
into batches changes nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Array, Floats, cache_aligned
from fitline.kernels.llvm.stacks import LANES
from fitline.kernels.online import exact
from fitline.kernels.online import layout as at
from fitline.linear.descent.online import Learner, Rule
from fitline.linear.descent.stored import DESCENT_STATE, DESCENT_TABLE, EXACT_STATE, EXACT_TABLE
from fitline.linear.fits import LinearFit


@dataclass
class ExactStream:
    """Least squares on all the rows so far, so that their order does not matter."""

    state: Floats
    table: Floats
    products: Floats
    """The lower triangle for a constant, the target, the numbers and then the flags."""
    numbers: int

    def __post_init__(self) -> None:
        size, room = self._unpacked()[0][exact.SIZE], len(self.products)
        is_square = self.products.shape == (room, room)
        if not (is_square and exact.FIRST <= exact.FIRST + self.numbers <= size <= room):
            raise ValueError("the learner's size is wrong")

    def _unpacked(self) -> tuple[Floats, Floats]:
        state, table = np.zeros(exact.STATE_SIZE), np.zeros((exact.TABLE_SIZE, len(self.products)))
        EXACT_STATE.unpack(self.state, state)
        EXACT_TABLE.unpack(self.table, table)
        return state, table

    def _space(self) -> Floats:
        room = len(self.products)
        return cache_aligned((room + 2, LANES * (room // LANES + 2)), np.float64)

    @classmethod
    def start(cls, numbers: int) -> "ExactStream":
        state, size = np.zeros(exact.STATE_SIZE), exact.FIRST + numbers
        state[exact.ROW_WEIGHT], state[exact.SIZE] = 1, size
        table = EXACT_TABLE.packed(np.zeros((exact.TABLE_SIZE, size)))
        return cls(EXACT_STATE.packed(state), table, np.zeros((size, size)), numbers)

    def learn(self, numbers: Floats, flags: Array, y: Floats, half_life: float | None) -> Floats:
        """Returns what was predicted for each row just before it was learned."""
        size = exact.FIRST + self.numbers + flags.max(initial=-1) + 1
        if size > len(self.products):
            more = (0, size + size // 8 - len(self.products))
            self.table, self.products = (
                np.pad(self.table, ((0, 0), more)),
                np.pad(self.products, more),
            )
        (state, table), predictions = self._unpacked(), np.empty(len(y))
        state[exact.MEMORY] = half_life / math.log(2) if half_life else 1e300
        work = self._space(), np.zeros((2, exact.TILE, exact.FIRST + self.numbers))
        exact.learn_rows(state, table, self.products, *work, numbers, flags, y, predictions)
        self.state, self.table = EXACT_STATE.packed(state), EXACT_TABLE.packed(table)
        return predictions

    def model(self, without: Sequence[int] = ()) -> tuple[LinearFit, Floats, dict[str, float]]:
        """The fit without some flags, the means of the numbers, and the settings it came to."""
        (state, table), dense = self._unpacked(), exact.FIRST + self.numbers
        products, unwanted = self.products.copy(), [dense + flag for flag in without]
        products[unwanted] = products[:, unwanted] = 0
        strength = exact.refit(state, table, products, self._space(), dense)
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
    moments: Floats | None = None
    """Of the sample behind Newton's step: a row of zeros, the means, and the lower triangle of the
    centred products, for the target and then the numbers. Without them there is no such step."""

    def __post_init__(self) -> None:
        if not 0 <= self.numbers <= self.columns <= self.table.shape[-1]:
            raise ValueError("the learner's size is wrong")
        self._unpacked()

    def _unpacked(self) -> Learner:
        learner = Learner(Rule(), self.numbers)
        learner.add_columns(self.columns - self.numbers)
        DESCENT_TABLE.unpack(self.table[:, : self.columns], learner.table[:, : self.columns])
        DESCENT_STATE.unpack(self.state, learner.state)
        if self.moments is None:
            learner.state[at.NEXT_SAMPLE] = math.inf
        elif self.moments.shape == learner.moments.shape:
            learner.moments = self.moments
        else:
            raise ValueError("the learner's sample is for other columns")
        return learner

    @classmethod
    def start(cls, numbers: int) -> "DescentStream":
        learner = Learner(Rule(), numbers)
        state, table = DESCENT_STATE.packed(learner.state), DESCENT_TABLE.packed(learner.table)
        return cls(state, table, numbers, numbers, learner.moments)

    def learn(self, numbers: Floats, flags: Array, y: Floats, half_life: float | None) -> Floats:
        learner, predictions = self._unpacked(), np.empty(len(y))
        learner.follow(Rule(half_life=half_life))
        learner.add_columns(max(0, self.numbers + int(flags.max(initial=-1)) + 1 - self.columns))
        places = np.broadcast_to(np.arange(self.numbers, dtype=np.int32), numbers.T.shape)
        columns = np.hstack([places, np.where(flags < 0, -1, flags + self.numbers)])
        values, is_there = np.hstack([numbers.T, np.ones(flags.shape)]), columns >= 0
        starts = np.append(0, is_there.sum(axis=1).cumsum())
        learner.learn_flat(values[is_there], starts, columns[is_there], y, None, predictions)
        self.state, self.columns = DESCENT_STATE.packed(learner.state), learner.columns
        self.table = DESCENT_TABLE.packed(learner.table[:, : learner.columns])
        return predictions

    def model(self) -> tuple[LinearFit, Floats, dict[str, float]]:
        learner = self._unpacked()
        return learner.model(), learner.centres[: self.numbers], {"rate": learner.rate}
