"""A linear model's predictions, from rows of any type and layout."""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import allocating_kernel, strict_helper
from fitline.kernels.llvm.reading import gather, prefetch, read_run
from fitline.kernels.llvm.simd import load, multiply_add, splat, store, total
from fitline.kernels.llvm.stacks import LANES

_HEIGHT = 256
_AHEAD = 4096  # Bytes.


@strict_helper
def _add_block(
    block: Ints, coefficients: Floats, rows: Ints, count: int, sums: Floats, tail: Floats
) -> None:
    address, down, across, width, kind = block[0], block[1], block[2], block[3], block[4]
    if down == block[5] and count % LANES == 0:  # Each column is contiguous.
        for j in range(width):
            start, factor = address + j * across + rows[0] * down, splat(coefficients[j], LANES)
            for r in range(0, count, LANES):
                prefetch(start + (r + count) * down)
                values = read_run(kind, start + r * down)
                store(sums, r, multiply_add(values, factor, load(sums, r, LANES)))
    elif across == block[5] and width >= LANES:  # Each row is. Its last vector overlaps another.
        last = width - LANES
        for lane in range(LANES):
            tail[lane] = coefficients[last + lane] if lane >= -width % LANES else 0.0
        for r in range(count):
            start = address + rows[r] * down
            prefetch(start + last * across + _AHEAD)
            running = read_run(kind, start + last * across) * load(tail, 0, LANES)
            for j in range(0, last, LANES):
                prefetch(start + j * across + _AHEAD)
                values = read_run(kind, start + j * across)
                running = multiply_add(values, load(coefficients, j, LANES), running)
            sums[r] += total(running)
    else:
        for r in range(0, count, LANES):
            running = load(sums, r, LANES)
            for j in range(width):
                values = gather(kind, address + j * across, down, rows, r)
                running = multiply_add(values, splat(coefficients[j], LANES), running)
            store(sums, r, running)


@allocating_kernel
def predict_blocks(blocks: Ints, coefficients: Floats, intercept: float, out: Floats) -> bool:
    """Fill `out` from a `block_table`, and say whether all of it is finite."""
    rows, sums, tail = np.empty(_HEIGHT, np.int64), np.empty(_HEIGHT), np.empty(LANES)
    finite = True
    for first in range(0, len(out), _HEIGHT):
        count, column = min(_HEIGHT, len(out) - first), 0
        for r in range(_HEIGHT):
            rows[r], sums[r] = first + min(r, count - 1), 0.0
        for b in range(len(blocks)):
            _add_block(blocks[b], coefficients[column:], rows, count, sums, tail)
            column += blocks[b, 3]
        part = out[first:]
        for r in range(count):
            part[r] = sums[r] + intercept
            finite &= abs(sums[r]) < np.inf
    return finite
