"""Double-double arithmetic: a value is `high + low`, with about 32 digits.

A vector holds its high parts in `[0]` and its low parts in `[1]`; a matrix does so row by row.
Where a length of 1 stands in place of that 2, there are no low parts and arithmetic is plain.
"""

from typing import Any, TypeAlias

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import kernel, strict_helper
from fitline.kernels.llvm.simd import fma

Pair: TypeAlias = tuple[float, float]


@strict_helper
def two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded sum and its exact error (Knuth), of numbers or vectors."""
    high = a + b
    part = high - a
    return high, (a - (high - part)) + (b - part)


@kernel
def add_product(base: Pair, a: Pair, b: Pair) -> Pair:
    """`base + a * b`, with an error of about 1e-32 of the larger term."""
    product = a[0] * b[0]
    error = fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -product)))
    high, low = two_sum(base[0], product)
    return two_sum(high, low + (error + base[1]))


@kernel
def divide(a: Pair, b: Pair) -> Pair:
    quotient = a[0] / b[0]
    return two_sum(quotient, add_product(a, (-quotient, 0.0), b)[0] / b[0])


@kernel
def add_scaled(target: Floats, source: Floats, factor: Pair) -> None:
    """Add `factor * source` to a vector. The source may be longer."""
    if len(target) == 1:
        for j in range(target.shape[1]):
            target[0, j] += factor[0] * source[0, j]
    else:
        for j in range(target.shape[1]):
            target[0, j], target[1, j] = add_product(
                (target[0, j], target[1, j]), factor, (source[0, j], source[1, j])
            )


@kernel
def add_outer(products: Floats, squares: Floats, vector: Floats, factor: Pair) -> None:
    """Add `factor * vector[i] * vector[j]` to `products[i, :, j]`, and likewise to the squares."""
    for i in range(len(products)):
        entry = (vector[0, i], vector[1, i])
        scaled = add_product((0.0, 0.0), factor, entry)
        add_scaled(products[i], vector, scaled)
        squares[0, i], squares[1, i] = add_product((squares[0, i], squares[1, i]), scaled, entry)


@kernel
def add_rows(target: Floats, source: Floats, targets: Ints, sources: Ints, factors: Floats) -> None:
    """Multiply by a sparse matrix: row `targets[i]` gains `factors[i]` of row `sources[i]`."""
    for i in range(len(factors)):
        add_scaled(target[targets[i]], source[sources[i]], (factors[i], 0.0))
