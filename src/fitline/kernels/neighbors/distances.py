"""Minkowski distances.

Searches compare *reduced* distances, which need no root. For a power other than 1, 2 and infinity,
one of those three norms rules out most points, and the others are measured one by one.
"""

import math

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import helper, inlined
from fitline.kernels.llvm.norms import Largest, Squares, Sums, add_term
from fitline.kernels.llvm.norms import Metric as Metric
from fitline.kernels.llvm.reading import prefetch
from fitline.kernels.llvm.simd import larger, never_inline


def minkowski(power: float, columns: int) -> Metric:
    kind, norm = (Sums, 1.0) if power < 2 else (Squares, 2.0) if power <= 4 else (Largest, math.inf)
    return kind(float(power), norm, float(columns ** max(1 / norm - 1 / power, 0)))


@inlined
def raised(ratio: float, power: float) -> float:
    if power > 16 or power != int(power):
        return math.pow(ratio, power)
    result = 1.0
    for _ in range(int(power)):
        result *= ratio
    return result


@helper
def any_power(metric: Metric, a: Array, b: Array) -> float:
    """The reduced distance. Terms are taken relative to the largest, so that none overflows."""
    never_inline()
    largest = 0.0
    for j in range(len(a)):
        largest = larger(abs(a[j] - b[j]), largest)
    if largest == 0 or largest == math.inf:
        return largest
    total = 0.0
    for j in range(len(a)):
        total += raised(abs(a[j] - b[j]) / largest, metric.power)
    result: float = add_term(
        metric, 0.0, metric.stretch * largest * math.pow(total, 1 / metric.power)
    )
    return result


@inlined
def reduced_distance(metric: Metric, a: Array, b: Array) -> float:
    if metric.power != metric.norm:
        return any_power(metric, a, b)
    total = 0.0
    for j in range(len(a)):
        total = add_term(metric, total, a[j] - b[j])
    return total


@inlined
def coded_distance(metric: Metric, a: Array, b: Array, steps: Floats) -> float:
    """The reduced distance, where the last columns are codes, of which any two are a step apart."""
    numbers = len(a) - len(steps)
    total = reduced_distance(metric, a[:numbers], b)
    for j in range(len(steps)):
        total = add_term(metric, total, steps[j] * (a[numbers + j] != b[numbers + j]))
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
