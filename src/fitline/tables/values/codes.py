"""Numbers such as -999 that stand for a missing value."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np


def _in_either_precision(*codes: float) -> frozenset[float]:
    return frozenset([*codes, *np.array([c for c in codes if c % 1], np.float32).tolist()])


UNMISTAKABLE = _in_either_precision(
    *(-999, -999.9, -999.25, -999.99, -9999, -9999.9, -9999.99, -99999, -999999, -32768),
    *(9999, 9999.9, 9999.99, 99999, 999999, 9999999, 99999999),
)
CODES = UNMISTAKABLE | _in_either_precision(-9, -99, -99.9, -99.99, -200, 99, 999, 999.9, 999.99)
_FAR = 1.5
"""In widths of the other values' range. 999 among the degrees of a compass is 1.8 away, and the
top-coded 99999 of the census's capital gains 1.4. Short codes must be twice as far."""


class Suspect(NamedTuple):
    """A value that looks like a code for missing."""

    value: float
    rows: int
    is_sure: bool


def suspect(value: float, rows: int, low: float, high: float) -> Suspect | None:
    """The code, if it stands apart from the other values, which run from `low` to `high`."""
    width, gap = high - low, low - value if value < 0 else value - high
    if value not in CODES or width <= 0 or gap <= 0:
        return None
    is_only_negative = value < 0 <= low
    is_apart = gap > width / (2 if value < 0 else 1)
    if not (is_apart or (is_only_negative and (value < -9 or rows > 1))):
        return None
    is_far = gap > _FAR * width * (2 if value in (-9, 99) else 1)
    # Beside 199 and 299, 999 is one more price, and -200 may be a stake that was lost.
    is_real = value == -200 or (value > 0 and high > low > 0 and low % 10 == high % 10 == 9)
    is_clear = is_far or (is_only_negative and value in UNMISTAKABLE)
    return Suspect(value, rows, rows > 1 and is_clear and not is_real)


def confirmed(suspects: Mapping[str, Suspect]) -> dict[str, Suspect]:
    """The columns whose suspect is a code. One that other columns use too needs less proof."""
    sure = {one.value for one in suspects.values() if one.is_sure}
    repeated = Counter(one.value for one in suspects.values() if one.rows > 1)
    shared = {value for value, columns in repeated.items() if value < -9 and columns > 2}
    shared |= {value for value in sure if value < 0 or value in UNMISTAKABLE}
    return {name: one for name, one in suspects.items() if one.is_sure or one.value in shared}
