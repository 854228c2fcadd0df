"""Sums over a sparse basis of broken lines, in which a row touches two neighbouring columns.

`places`, `lower` and `upper` have a line for each such pair: a row has the value `lower` in the
column `places`, and `upper` in the next.
"""

import numpy as np

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import vector_kernel


@vector_kernel
def add_cross_products(
    places: Array, lower: Floats, upper: Floats,
    own_places: Array, own_lower: Floats, own_upper: Floats, out: Floats,
) -> None:  # fmt: skip
    """Add `Z' own` to `out`."""
    one = np.uint64(1)
    for line in range(len(places)):
        for own in range(len(own_places)):
            for row in range(places.shape[1]):
                i, j = np.uint64(places[line, row]), np.uint64(own_places[own, row])
                a, b = lower[line, row], upper[line, row]
                c, d = own_lower[own, row], own_upper[own, row]
                out[i, j] += a * c
                out[i, j + one] += a * d
                out[i + one, j] += b * c
                out[i + one, j + one] += b * d


@vector_kernel
def add_dense_products(
    places: Array, lower: Floats, upper: Floats, dense: Floats, out: Floats
) -> None:
    """Add `Z' dense` to `out`."""
    for line in range(len(places)):
        for row in range(places.shape[1]):
            i, a, b = np.uint64(places[line, row]), lower[line, row], upper[line, row]
            for j in range(dense.shape[1]):
                out[i, j] += a * dense[row, j]
            if b:
                for j in range(dense.shape[1]):
                    out[i + np.uint64(1), j] += b * dense[row, j]


@vector_kernel
def add_heights(places: Array, lower: Floats, upper: Floats, heights: Floats, out: Floats) -> None:
    """Add `Z heights` to `out`."""
    for line in range(len(places)):
        for row in range(places.shape[1]):
            i = np.uint64(places[line, row])
            out[row] += lower[line, row] * heights[i] + upper[line, row] * heights[i + np.uint64(1)]
