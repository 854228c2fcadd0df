"""Turns sums of products about a shift into means and products about those means."""

import math

from fitline.arrays import Floats
from fitline.kernels.doubled import add_outer, add_product, divide
from fitline.kernels.llvm.compiler import kernel
from fitline.kernels.summary.products import EXTRA, place_of_square

_BLOCK = 32


@kernel
def centre(
    sums: Floats, shifts: Floats, products: Floats, vectors: Floats
) -> tuple[float, float, float]:
    """Fill `products`, and `vectors` with the means, squares, probes and means less shifts.

    Returns the weight's two parts, and the largest factor by which centring shrank a square. That
    factor is NaN when a value was not finite.
    """
    means, squares, probes, offsets = vectors[0], vectors[1], vectors[2], vectors[3]
    lines, parts, paired = products.shape
    if sums.shape[1] > parts:  # Low parts were kept only to stop errors from piling up.
        for i in range(len(sums)):
            for j in range(sums.shape[2]):
                sums[i, 0, j] += sums[i, 1, j]
    for part in range(parts):
        for first in range(0, paired, _BLOCK):
            for i in range(first, lines):
                for j in range(first, min(first + _BLOCK, min(paired, i + 1))):
                    products[i, part, j] = sums[EXTRA + i, part, EXTRA + j]
                    if i < paired:
                        products[j, part, i] = products[i, part, j]
    weight = (sums[0, 0, 0], sums[0, 1, 0] if parts == 2 else 0.0)
    for i in range(lines):
        line = EXTRA + i
        for part in range(parts):
            squares[part, i] = sums[line, part, place_of_square(sums, line)]
            offsets[part, i] = sums[line, part, 0]
        offset = divide((offsets[0, i], offsets[1, i]), weight if weight[0] else (1.0, 0.0))
        offsets[0, i], offsets[1, i] = offset
        means[0, i], means[1, i] = add_product((shifts[i], 0.0), (1.0, 0.0), offset)
        probes[0, i] = sums[line, 0, 1] - sums[1, 0, 0] * offset[0]
        probes[1, i] = sums[line, 0, 2] - sums[2, 0, 0] * offset[0]
    add_outer(products, squares, offsets, (-weight[0], -weight[1]))
    loss = 1.0
    for i in range(lines):
        if not math.isfinite(squares[0, i]):
            return weight[0], weight[1], math.nan
        removed = weight[0] * offsets[0, i] * offsets[0, i]
        if removed > loss * squares[0, i]:
            loss = removed / squares[0, i] if squares[0, i] > 0.0 else math.inf
    return weight[0], weight[1], loss
