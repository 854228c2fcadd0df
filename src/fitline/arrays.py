"""Names for the array types used throughout, and the few helpers that every layer needs."""

import math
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


def runs_of(count: int, size: int) -> list[slice]:
    """`count` rows in runs of `size`, or of one row if that is larger."""
    return [slice(start, start + max(size, 1)) for start in range(0, count, max(size, 1))]


def cache_aligned(shape: tuple[int, ...], dtype: type[np.floating[Any]]) -> Array:
    """Zeros that start on a cache line, so that no vector load in a kernel spans two."""
    space = np.zeros(math.prod(shape) + 16, dtype)
    return space[-space.ctypes.data % 64 // space.itemsize :][: math.prod(shape)].reshape(shape)
