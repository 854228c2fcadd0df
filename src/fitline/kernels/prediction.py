"""A linear model's predictions, from rows of any type and layout."""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.compiler import kernel
from fitline.kernels.doubled import step
from fitline.kernels.reading import gather, read_run
from fitline.kernels.simd import load, multiply_add, splat, store, total
from fitline.kernels.stacks import LANES

_HEIGHT = 512


@step
def _add_block(block: Ints, coefficients: Floats, rows: Ints, count: int, sums: Floats) -> None:
    address, down, across, width, kind = block[0], block[1], block[2], block[3], block[4]
    done = 0
    if down == block[5] and count % LANES == 0:  # Each column is contiguous.
        for j in range(width):
            start, factor = address + j * across + rows[0] * down, splat(coefficients[j], LANES)
            for r in range(0, count, LANES):
                values = read_run(kind, start + r * down)
                store(sums, r, multiply_add(values, factor, load(sums, r, LANES)))
        return
    if across == block[5] and width >= 2 * LANES:  # Each row is.
        done = width - width % LANES
        for r in range(count):
            start, running = address + rows[r] * down, splat(0.0, LANES)
            for j in range(0, done, LANES):
                values = read_run(kind, start + j * across)
                running = multiply_add(values, load(coefficients, j, LANES), running)
            sums[r] += total(running)
    for r in range(0, count, LANES):
        running = load(sums, r, LANES)
        for j in range(done, width):
            values = gather(kind, address + j * across, down, rows, r)
            running = multiply_add(values, splat(coefficients[j], LANES), running)
        store(sums, r, running)


@kernel
def predict_blocks(blocks: Ints, coefficients: Floats, intercept: float, out: Floats) -> bool:
    """Fill `out` from a `block_table`, and say whether all of it is finite."""
    rows, sums = np.empty(_HEIGHT, np.int64), np.empty(_HEIGHT)
    finite = True
    for first in range(0, len(out), _HEIGHT):
        count, column = min(_HEIGHT, len(out) - first), 0
        for r in range(_HEIGHT):
            rows[r], sums[r] = first + min(r, count - 1), 0.0
        for b in range(len(blocks)):
            _add_block(blocks[b], coefficients[column:], rows, count, sums)
            column += blocks[b, 3]
        part = out[first:]
        for r in range(count):
            part[r] = sums[r] + intercept
            finite &= abs(sums[r]) < np.inf
    return finite
