"""The sums of `products` from the entries of a sparse matrix, and conjugate gradients on it."""

from typing import TypeAlias

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.doubled import add_product, two_sum
from fitline.kernels.llvm.compiler import allocating_kernel, kernel, strict_helper, vector_kernel
from fitline.kernels.summary.products import EXTRA, NOISE, exact_root, next_seed, place_of_square

Csr: TypeAlias = tuple[Array, Array, Floats]
"""Where each row starts, and the column and the value of each entry."""


@strict_helper
def _add_pair(sums: Floats, i: int, j: int, values: Floats, a: int, b: int) -> None:
    # Unsigned, so that no index is tested for being negative.
    line, place, left, right = np.uint64(i), np.uint64(j), np.uint64(a), np.uint64(b)
    if sums.shape[1] == 1:
        sums[line, 0, place] += values[0, left] * values[0, right]
    else:
        sums[i, 0, j], sums[i, 1, j] = add_product(
            (sums[i, 0, j], sums[i, 1, j]),
            (values[0, a], values[1, a]),
            (values[0, b], values[1, b]),
        )


@allocating_kernel
def add_sparse(
    matrix: Csr,
    y: Floats,
    weights: Floats,
    rows: Ints,
    paired: int,
    noise: Floats,
    shifts: Floats,
    sums: Floats,
) -> None:
    """Add some rows of a CSR matrix, in rising order. Only columns with a shift are filled in."""
    starts, indices, data = matrix
    lines = EXTRA + len(shifts)
    first_target = lines - y.shape[1]
    raw, values = np.zeros(lines), np.zeros((2, lines))
    present, last_seen = np.zeros(lines, np.int64), np.full(lines, -1)
    always = 0
    for line in range(first_target):
        if line < EXTRA or shifts[line - EXTRA] != 0.0:
            present[always], last_seen[line] = line, len(starts)
            always += 1
    seed = rows[0] + len(data)
    for row in rows:
        count = always
        for k in range(starts[row], starts[row + 1]):
            line = EXTRA + indices[k]
            raw[line] += data[k]  # An entry may be repeated.
            if last_seen[line] < row:
                present[count], last_seen[line] = line, row
                count += 1
        partners = count if paired > EXTRA else 1  # Without products, probes are of no use.
        for line in range(first_target, lines):
            present[count], raw[line] = line, y[row, line - first_target]
            count += 1
        root = exact_root(weights[row]) if len(weights) else (1.0, 0.0)
        seed = next_seed(seed)
        values[0, 0], values[1, 0] = root
        values[0, 1], values[0, 2] = noise[seed % NOISE], noise[seed // NOISE % NOISE]
        for k in range(EXTRA, count):
            line = present[k]
            if sums.shape[1] == 1:
                values[0, k] = root[0] * (raw[line] - shifts[line - EXTRA])
            else:
                shifted = two_sum(raw[line], -shifts[line - EXTRA])
                values[0, k], values[1, k] = add_product((0.0, 0.0), root, shifted)
            raw[line] = 0.0
        for a in range(count):
            i = present[a]
            for b in range(min(a, partners)):
                _add_pair(sums, max(i, present[b]), min(i, present[b]), values, a, b)
            _add_pair(sums, i, place_of_square(sums, i), values, a, a)


@kernel
def add_column_sums(
    matrix: Csr, weights: Floats, start: int, stop: int, y: Floats, sums: Floats
) -> None:
    """Add each column's weighted sum, squares and products with the targets to its line."""
    starts, indices, data = matrix
    for row in range(start, stop):
        first, last, weight = np.uint64(starts[row]), np.uint64(starts[row + 1]), weights[row]
        for k in range(first, last):
            sums[np.uint32(indices[k]), 0] += weight * data[k]
            sums[np.uint32(indices[k]), 1] += weight * data[k] * data[k]
        for target in range(y.shape[1]):
            pull = weight * y[row, target]
            for k in range(first, last):
                sums[np.uint32(indices[k]), 2 + target] += pull * data[k]


@kernel
def add_normal_product(
    matrix: Csr, weights: Floats, start: int, stop: int, vector: Floats, offset: float, out: Floats
) -> float:
    """Add `X' r` to `out` and return the sum of `r = weights * (X vector - offset)`."""
    starts, indices, data = matrix
    total = 0.0
    for row in range(start, stop):
        first, last, fitted = np.uint64(starts[row]), np.uint64(starts[row + 1]), -offset
        for k in range(first, last):
            fitted += data[k] * vector[np.uint32(indices[k])]
        fitted *= weights[row]
        for k in range(first, last):
            out[np.uint32(indices[k])] += fitted * data[k]
        total += fitted
    return total


@vector_kernel
def conjugate_step(
    parts: Floats, total: float, means: Floats, ridge: float, scales: Floats, state: Floats
) -> float:
    """One step of preconditioned conjugate gradients. Returns the residual's scaled square.

    `state` holds the solution, the residual and the direction. `parts` and `total` are what
    `add_normal_product` gave for that direction on each thread; the parts are left at 0.
    """
    solution, residual, direction, product = state[0], state[1], state[2], parts[0]
    for part in range(1, len(parts)):
        for j in range(len(means)):
            product[j] += parts[part, j]
            parts[part, j] = 0.0
    before = after = curvature = 0.0
    for j in range(len(means)):
        product[j] += ridge * direction[j] - total * means[j]
        curvature += product[j] * direction[j]
        before += scales[j] * residual[j] ** 2
    length = before / curvature
    for j in range(len(means)):
        residual[j] -= length * product[j]
        after += scales[j] * residual[j] ** 2
        product[j] = 0.0
    turn = after / before
    for j in range(len(means)):
        solution[j] += length * direction[j]
        direction[j] = scales[j] * residual[j] + turn * direction[j]
    return after
