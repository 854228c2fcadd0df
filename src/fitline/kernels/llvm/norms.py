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


def _llvm_add_term(builder: Any, metric: Any, total: Any, difference: Any) -> Any:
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
        return _llvm_add_term(builder, metric, values[1], values[2])

    return total(metric, total, total), code


@instruction
def add_column(typing: Any, metric: Any, total: Any, points: Any, value: Any) -> Any:
    """`add_term` for a vector of points and one query.

    Squares need only the product: |x|² - 2 x·q, with -2 q as the `value`.
    """

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        query = llvm_splat(builder, values[3], total.lanes)
        if metric.instance_class is Squares:
            return llvm_call(builder, "fmuladd", values[2], query, values[1])
        return _llvm_add_term(builder, metric, values[1], builder.fsub(values[2], query))

    return total(metric, total, points, value), code
