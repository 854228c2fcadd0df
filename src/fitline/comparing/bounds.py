"""Whether a target has ends that no prediction should pass, as spending and shares do."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.models.scoring import UNBOUNDED, Bounds
from fitline.tables.profiles import ColumnProfile
from fitline.tables.values.names import name_words

_AMOUNTS = {
    *("price", "cost", "spend", "spending", "sales", "revenue", "amount", "charges", "claims"),
    *("count", "cnt", "visits", "orders", "units", "quantity", "qty", "wage", "salary", "rent"),
}
_SHARES = {"share", "fraction", "proportion", "probability", "prob"}
_FEWEST_ROWS = 20
"""Among fewer, it may be chance that none is negative."""
_PILED = 0.02
_SKEWED = 0.5


def natural_bounds(target: ColumnProfile, y: Floats) -> Bounds:
    """From the range of the whole column, and the shape of a sample `y`.

    Values that merely happen to be positive, such as summer temperatures, get none.
    """
    low, high, words = target.min or 0.0, target.max or 0.0, set(name_words(target.name))
    if low < 0 or low == high:
        return UNBOUNDED
    is_telling = len(y) >= _FEWEST_ROWS
    if high <= 1 and (words & _SHARES or (is_telling and high > 0.5) or np.isin(y, (0, 1)).all()):
        return 0.0, 1.0
    piled = max(3, _PILED * len(y))
    if high == 100 and np.sum(y == 100) >= piled:
        return 0.0, 100.0
    deviations = (y - y.mean()) / (y.std() or 1)
    is_skewed = np.mean(deviations**3) > max(_SKEWED, 2 * math.sqrt(6 / len(y)))
    are_counts = not (y % 1).any() and len(np.unique(y)) < 0.75 * len(y)
    has_floor = is_telling and (is_skewed or are_counts)
    return (
        (0.0, math.inf) if has_floor or words & _AMOUNTS or np.sum(y == 0) >= piled else UNBOUNDED
    )
