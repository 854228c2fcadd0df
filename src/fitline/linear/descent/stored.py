"""The order in which a checkpoint holds each learner's numbers.

These lists are part of the model file's format, so they may only grow at the end. The kernels keep
the same numbers at whatever places suit them. A number that an older file lacks keeps the value
that a new learner has.
"""

from typing import NamedTuple

from fitline.arrays import Floats
from fitline.kernels.online import exact
from fitline.kernels.online import layout as at


class StoredOrder(NamedTuple):
    """For each entry or row of a stored array, its place in the kernel's."""

    places: list[int]
    released: int
    """How many of them format 1 has."""

    def packed(self, working: Floats) -> Floats:
        return working[self.places]

    def unpack(self, stored: Floats, working: Floats) -> None:
        fits = stored.ndim == working.ndim and stored.shape[1:] == working.shape[1:]
        if not (fits and len(stored) in (self.released, len(self.places))):
            raise ValueError("the learner's arrays do not fit together")
        working[self.places[: len(stored)]] = stored


EXACT_STATE = StoredOrder(
    [exact.MEMORY, exact.ROW_WEIGHT, exact.ROWS_TO_GO, exact.SIZE, exact.ERROR_SQUARES,
     exact.ERROR_ROWS], 6,
)  # fmt: skip
EXACT_TABLE = StoredOrder([exact.WEIGHT, exact.CENTRE, exact.LIMIT], 3)
DESCENT_STATE = StoredOrder(
    [at.LOSS, at.EPSILON, at.RULE, at.RATE, at.DELAY, at.POWER, at.L1, at.L2, at.HAS_INTERCEPT,
     at.AVERAGE_FROM, at.AVERAGE_IS_FREE, at.MEMORY, at.WINDOW, at.IS_SCALED, at.FROM_SCRATCH,
     at.STEPS, at.INTERCEPT, at.INTERCEPT_LAG, at.AVERAGED, at.USE_AVERAGE, at.L1_OWED, at.L2_KEPT,
     at.SEEN, at.WINDOW_START, at.WINDOW_END, at.ADVANTAGE, at.PACE, at.ERROR_SIZE, at.SLOPE_SIZE,
     at.LOSS_SUM, at.WEIGHT_SUM, at.TARGET_SQUARES, at.LONGEST_ROW, at.REBOUND,
     at.NEXT_SAMPLE, at.STRIDE, at.SAMPLED, at.SAMPLED_WEIGHT, at.LAST_REVIEW, at.NEXT_REVIEW,
     at.IS_COLLINEAR, at.KEEPS_AVERAGE], 34,
)  # fmt: skip
DESCENT_TABLE = StoredOrder(
    [at.WEIGHT, at.LAG, at.CENTRE, at.GAIN, at.REACH, at.SUM, at.SQUARES, at.VARIANCE,
     at.IS_CENTRED, at.L1_PAID, at.L2_SETTLED], 11,
)  # fmt: skip
