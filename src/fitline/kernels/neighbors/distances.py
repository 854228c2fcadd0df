"""Minkowski distances.

Searches compare *reduced* distances, which need no root. For a power other than 1, 2 and infinity,
one of those three norms rules out most points, and the others are measured one by one.
"""

import math
from typing import Any, NamedTuple

from numba import types

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import helper, inlined
from fitline.kernels.llvm.reading import prefetch
from fitline.kernels.llvm.simd import instruction, larger, llvm_call, llvm_larger


class Metric(NamedTuple):
    """Each subclass names a norm, and compiles the kernels for it."""

    power: float
    norm: float
    stretch: float
    """The distance times this is never less than the norm."""


class Squares(Metric):
    __slots__ = ()


class Sums(Metric):
    __slots__ = ()


class Largest(Metric):
    __slots__ = ()


def minkowski(power: float, columns: int) -> Metric:
    kind, norm = (Sums, 1.0) if power < 2 else (Squares, 2.0) if power <= 4 else (Largest, math.inf)
    return kind(float(power), norm, float(columns ** max(1 / norm - 1 / power, 0)))


def llvm_add_term(builder: Any, metric: Any, total: Any, difference: Any) -> Any:
    if metric.instance_class is Squares:
        return llvm_call(builder, "fmuladd", difference, difference, total)
    size = llvm_call(builder, "fabs", difference)
    if metric.instance_class is Sums:
        return builder.fadd(total, size)
    return llvm_larger(builder, size, total)


@instruction
def add_term(typing: Any, metric: Any, total: Any, difference: Any) -> Any:
    """The reduced norm `total` with one more coordinate, on vectors or floats."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return llvm_add_term(builder, metric, values[1], values[2])

    return total(metric, total, total), code


@instruction
def never_inline(typing: Any) -> Any:
    """Keeps the function that calls this out of its callers' inner loops."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("noinline")

    return types.none(), code


@inlined
def raised(ratio: float, power: float) -> float:
    if power > 16 or power != int(power):
        return math.pow(ratio, power)
    result = 1.0
    for _ in range(int(power)):
        result *= ratio
    return result


@helper
def any_power(metric: Metric, a: Array, b: Array, length: int) -> float:
    """The reduced distance. Terms are taken relative to the largest, so that none overflows."""
    never_inline()
    largest = 0.0
    for j in range(length):
        largest = larger(abs(a[j] - b[j]), largest)
    if largest == 0 or largest == math.inf:
        return largest
    total = 0.0
    for j in range(length):
        total += raised(abs(a[j] - b[j]) / largest, metric.power)
    result: float = add_term(
        metric, 0.0, metric.stretch * largest * math.pow(total, 1 / metric.power)
    )
    return result


@inlined
def reduced_distance(metric: Metric, a: Array, b: Array, length: int) -> float:
    if metric.power != metric.norm:
        return any_power(metric, a, b, length)
    total = 0.0
    for j in range(length):
        total = add_term(metric, total, a[j] - b[j])
    return total


@inlined
def root(metric: Metric, reduced: float) -> float:
    return math.sqrt(reduced) if metric.norm == 2 else reduced


@inlined
def fetch_row(array: Array, row: int) -> None:
    """Start to bring a row into the cache."""
    for offset in range(0, array.strides[0], 64):
        prefetch(array.ctypes.data + row * array.strides[0] + offset)


@inlined
def distance_to_box(metric: Metric, boxes: Floats, node: int, queries: Floats, query: int) -> float:
    """No point of the node has a smaller reduced distance."""
    total = 0.0
    for j in range(queries.shape[1]):
        outside = larger(
            boxes[node, 0, j] - queries[query, j], queries[query, j] - boxes[node, 1, j]
        )
        total = add_term(metric, total, larger(outside, 0.0))
    return total
