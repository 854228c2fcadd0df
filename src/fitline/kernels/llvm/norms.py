"""The three norms that distances are built from. A metric's class picks the instructions."""

from typing import Any, NamedTuple

from fitline.kernels.llvm.compiler import instruction
from fitline.kernels.llvm.simd import llvm_call, llvm_larger, llvm_splat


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


def _llvm_add_term(builder: Any, metric: type, total: Any, difference: Any) -> Any:
    if metric is Squares:
        return llvm_call(builder, "fmuladd", difference, difference, total)
    size = llvm_call(builder, "fabs", difference)
    if metric is Sums:
        return builder.fadd(total, size)
    return llvm_larger(builder, size, total)


add_term = instruction(lambda metric, total, _: total(metric, total, total))(_llvm_add_term)
"""The reduced norm `total` with one more coordinate, on vectors or floats."""


@instruction(lambda metric, total, points, value: total(metric, total, points, value))
def add_column(builder: Any, metric: type, total: Any, points: Any, value: Any) -> Any:
    """`add_term` for a vector of points and one query.

    Squares need only the product: |x|² - 2 x·q, with -2 q as the `value`.
    """
    query = llvm_splat(builder, value, total.type.count)
    if metric is Squares:
        return llvm_call(builder, "fmuladd", points, query, total)
    return _llvm_add_term(builder, metric, total, builder.fsub(points, query))
