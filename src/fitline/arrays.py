"""Names for the array types used throughout, and the rule for rows without weights."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


def weights_or_ones(weights: Floats | None, count: int) -> Floats:
    """The weights of `count` rows, where `None` means that each counts once."""
    return np.ones(count) if weights is None else weights


def weights_at(weights: Floats | None, rows: Any) -> Floats | None:
    """The weights of some of the rows. Rows without weights stay so, and keep their quick paths."""
    return None if weights is None else weights[rows]
