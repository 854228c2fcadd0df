"""Distances between rows, the similarities that follow from them, and their derivatives.

All arrays are float32. At a distance `r` the similarity is
`roughness / (1 + r) + (1 - roughness) / (1 + r²)`. Both parts are generalised Cauchy kernels, and
so positive definite (Gneiting and Schlather, 2004). The first has a cusp, and the second is smooth.
"""

import numpy as np

from fitline.arrays import Array
from fitline.kernels.llvm.compiler import vector_kernel

_ONE = np.float32(1)
_CUSP = np.float32(1e-3)
"""Keeps the slope finite between equal rows."""


@vector_kernel
def fill_squared_distances(rows: Array, others: Array, caps: Array, out: Array) -> None:
    """`others` has a row for each coordinate, whose squared gap counts for at most its cap.

    Gaps are taken directly: from dot products, those of near rows would cancel.
    """
    for row in range(len(rows)):
        totals = out[row]
        for other in range(len(totals)):
            totals[other] = 0
        for coordinate in range(len(caps)):
            value, values, cap = rows[row, coordinate], others[coordinate], caps[coordinate]
            for other in range(len(totals)):
                square = (value - values[other]) * (value - values[other])
                totals[other] += square if square < cap else cap


@vector_kernel
def turn_into_similarities(squares: Array, roughness: np.float32) -> None:
    for pair in range(len(squares)):
        square = squares[pair]
        squares[pair] = roughness / (_ONE + np.sqrt(square)) + (_ONE - roughness) / (_ONE + square)


@vector_kernel
def chain_to_distances(slopes: Array, squares: Array, roughness: np.float32) -> np.float32:
    """Turn slopes in the similarities into slopes in the squared distances.

    Returns the slope in the roughness.
    """
    total = np.float32(0)
    for pair in range(len(slopes)):
        distance = np.sqrt(squares[pair])
        rough, smooth = _ONE / (_ONE + distance), _ONE / (_ONE + squares[pair])
        total += slopes[pair] * (rough - smooth)
        cusp = rough * rough / (distance + distance + _CUSP)
        slopes[pair] *= -roughness * cusp - (_ONE - roughness) * smooth * smooth
    return total


@vector_kernel
def sum_where_codes_differ(values: Array, codes: Array) -> np.float32:
    """Of a value for each pair of rows."""
    total = np.float32(0)
    for row in range(len(codes)):
        code, own = codes[row], values[row]
        for other in range(len(codes)):
            total += own[other] * np.float32(code != codes[other])
    return total
