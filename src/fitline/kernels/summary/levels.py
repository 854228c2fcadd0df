"""Counts and sums by the levels of categories, and what absorbing those levels takes.

`codes` has a line for each category, and `offsets` numbers all the levels in one run. Empty
`weights` are all 1, and empty `groups` all 0. Rows of weight 0 or of group -1 are skipped.
"""

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import allocating_kernel, kernel

TALLIES = 2
"""A level's totals start with its rows and its weight."""


@allocating_kernel
def add_level_totals(
    codes: Array, offsets: Ints, numbers: Floats, targets: Floats, weights: Floats, groups: Ints,
    origins: Floats, totals: Floats,
) -> None:  # fmt: skip
    """Add each row's count, weight and weighted distances from its group's origin to its levels.

    `origins[group]` is in double-double.
    """
    values = np.ones(totals.shape[2])
    for row in range(codes.shape[1]):
        group = groups[row] if len(groups) else 0
        values[1] = weight = weights[row] if len(weights) else 1.0
        if group < 0 or weight == 0:
            continue
        for j in range(origins.shape[2]):
            value = numbers[j, row] if j < len(numbers) else targets[j - len(numbers), row]
            values[TALLIES + j] = weight * (value - origins[group, 0, j] - origins[group, 1, j])
        for category in range(len(codes)):
            level = np.uint64(offsets[category] + codes[category, row])
            for j in range(len(values)):
                totals[group, level, j] += values[j]


@allocating_kernel
def count_pairs(
    codes: Array, offsets: Ints, order: Ints, weights: Floats, chosen: Ints,
    counts: Ints, starts: Ints, partners: Array, shared: Floats,
) -> None:  # fmt: skip
    """Fill a CSR matrix with the weight that pairs of levels share in the `chosen` rows.

    A level's line lists its partners among the categories that come after its own in `order`.
    `counts` are the levels' rows.
    """
    rows, ends = np.empty(len(chosen), np.int32), np.empty(len(counts), np.int64)
    places, size = np.full(len(counts), -1), 0
    for category in range(len(codes)):
        later = 1
        while order[later - 1] != category:
            later += 1
        first, last, filled = offsets[category], offsets[category + 1], 0
        for level in range(first, last):
            ends[level] = filled
            filled += counts[level]
        for row in chosen[: len(chosen) * (later < len(order))]:
            level = first + codes[category, row]
            rows[ends[level]] = row
            ends[level] += 1
        for level in range(first, last):
            starts[level] = size
            for other in order[later:]:
                for at in range(ends[level] - counts[level], ends[level]):
                    partner = offsets[other] + codes[other, rows[at]]
                    if places[partner] < starts[level]:
                        places[partner], partners[size], shared[size] = size, partner, 0.0
                        size += 1
                    shared[places[partner]] += weights[rows[at]] if len(weights) else 1.0
    starts[-1] = size


@kernel
def add_effects(codes: Array, effects: Floats, out: Floats) -> None:
    """Add `effects[j, code]` to each entry of line `j` of `out`. Code -1 takes the last effect."""
    for j in range(len(out)):
        for row in range(len(codes)):
            out[j, row] += effects[j, codes[row]]


@kernel
def subtract_outer_products(
    starts: Array, indices: Array, data: Floats, factors: Floats, out: Floats
) -> None:
    """Take `C' diag(factors) C` from `out + out'`, for a CSR matrix `C`."""
    for line in range(len(factors)):
        first, last = np.uint64(starts[line]), np.uint64(starts[line + 1])
        for a in range(first, last):
            pull, into = factors[line] * data[a], out[np.uint32(indices[a])]
            into[np.uint32(indices[a])] -= pull * data[a] / 2
            for b in range(first, a):
                into[np.uint32(indices[b])] -= pull * data[b]


@allocating_kernel
def partialled_lengths(
    starts: Array, indices: Array, shares: Floats, inverse: Floats, lines: Array, places: Ints,
    out: Floats,
) -> None:  # fmt: skip
    """For each row `z' inverse z`, where `z` is 1 at its `places`, less its CSR line."""
    own = np.full(len(starts), -1.0)
    for row in range(len(lines)):
        line = lines[row]
        first, last = starts[line], starts[line + 1]
        if own[line] < 0:
            total = 0.0
            for a in range(first, last):
                for b in range(first, last):
                    total += shares[a] * shares[b] * inverse[indices[a], indices[b]]
            own[line] = max(total, 0.0)
        total = own[line]
        for place in places[row]:
            for other in places[row]:
                total += inverse[place, other]
            for a in range(first, last):
                total -= 2 * shares[a] * inverse[place, indices[a]]
        out[row] = total
