"""Merges the candidates that different shards found for the same queries."""

import math

from fitline.arrays import Floats
from fitline.kernels.llvm.compiler import vector_kernel
from fitline.kernels.llvm.simd import larger

DISTANCE, SLACK, WEIGHT, SUMS = 0, 1, 2, 3


@vector_kernel
def merge_entries(
    a: Floats, b: Floats, blur: Floats, margin: float, k: float, merged: Floats
) -> int:
    """Fill the zeroed `merged[query]` with what can share k places, and give the longest length.

    An entry is a DISTANCE, its SLACK, and the WEIGHT and weighted target SUMS of the points there.
    Entries rise in distance, and one without weight ends the list.
    """
    longest = 0
    for query in range(len(merged)):
        first, second, out = a[query], b[query], merged[query]
        i = j = size = 0
        filled, limit = 0.0, math.inf
        while True:
            in_first = i < len(first) and first[i, WEIGHT] > 0
            in_second = j < len(second) and second[j, WEIGHT] > 0
            if in_first and not (in_second and second[j, DISTANCE] < first[i, DISTANCE]):
                entry, i = first[i], i + 1
            elif in_second:
                entry, j = second[j], j + 1
            else:
                break
            if entry[DISTANCE] > limit:
                break
            size += size == 0 or out[size - 1, DISTANCE] != entry[DISTANCE]
            last = out[size - 1]
            last[DISTANCE], last[SLACK] = entry[DISTANCE], larger(last[SLACK], entry[SLACK])
            for field in range(WEIGHT, len(entry)):
                last[field] += entry[field]
            filled += entry[WEIGHT]
            if filled >= k and limit == math.inf:
                limit = (entry[DISTANCE] + blur[query]) * (1 + margin)
        longest = size if size > longest else longest
    return longest
