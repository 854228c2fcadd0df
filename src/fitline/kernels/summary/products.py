"""Sums of products of columns, in one pass over rows of any layout.

A few hundred rows at a time are shifted, multiplied by the roots of their weights and copied into
a tile, one line for each column. Three more lines come first: the roots themselves, whose products
are the sums and the weight, and two of random numbers, whose products are the summary's probes.

`sums[i, :, j]` holds the product of lines `i >= j`, as far as all but its last four columns reach.
Later lines (targets) are not paired with each other, and have their squares in those last four.
"""

import math
from typing import Any

from fitline.arrays import Floats, Ints
from fitline.kernels.doubled import Pair, two_sum
from fitline.kernels.llvm.compiler import kernel, strict_helper
from fitline.kernels.llvm.reading import copy_square, gather, prefetch, read_run
from fitline.kernels.llvm.simd import fma, load, multiply_add, splat, store, total
from fitline.kernels.llvm.stacks import LANES, STACK, four_lines, one_line, stacked, totals

EXTRA = 3
"""The lines before the first column."""
NOISE = 4099
"""How many places a run of random numbers may start from."""
_PANEL = 96  # Lines that stay in the second-level cache while all the others pass.


@strict_helper
def exact_root(weight: float) -> Pair:
    root = math.sqrt(weight)
    return root, fma(-root, root, weight) / (2.0 * root) if root > 0.0 else 0.0


@strict_helper
def place_of_square(sums: Floats, line: int) -> int:
    spare: int = sums.shape[2] - 4
    return line if line < spare else spare + line % 3


@strict_helper
def next_seed(seed: int) -> int:
    return (seed * 48271 + 11) & 0x7FFFFFFF


@strict_helper
def _weigh(weights: Floats, rows: Ints, count: int, tile: Floats, lows: int) -> int:
    """Write the roots, pad the rows to whole vectors, and count those of positive weight."""
    positive = count
    if not len(weights):
        for r in range(0, count, LANES):
            store(tile, (0, r), splat(1.0, LANES))
    else:
        for r in range(count):
            weight = weights[rows[r]]
            positive -= weight == 0.0
            if lows:
                tile[0, r], tile[lows, r] = exact_root(weight)
            else:
                tile[0, r] = math.sqrt(weight)
    while count % LANES:
        rows[count], tile[0, count], tile[lows, count] = rows[count - 1], 0.0, 0.0
        count += 1
    return positive


@strict_helper
def _copy_rows(blocks: Ints, rows: Ints, count: int, stop: int, tile: Floats) -> None:
    line, last = EXTRA, rows[count - 1]
    for b in range(len(blocks)):
        address, down, across = blocks[b, 0], blocks[b, 1], blocks[b, 2]
        width, kind, size = blocks[b, 3], blocks[b, 4], blocks[b, 5]
        if down == size and count % LANES == 0 and last - rows[0] == count - 1:
            for j in range(width):
                start = address + j * across + rows[0] * down
                for r in range(0, count, LANES):
                    prefetch(start + (r + count) * down)
                    store(tile, (line + j, r), read_run(kind, start + r * down))
        elif across == size and down > size and last + LANES < stop:  # It reads past a row's end.
            for r in range(0, count, LANES):
                for j in range(0, width, LANES):
                    copy_square(kind, address + j * size, down, rows, r, tile, line + j, width - j)
        else:
            for j in range(width):
                for r in range(0, count, LANES):
                    store(tile, (line + j, r), gather(kind, address + j * across, down, rows, r))
        line += width


@strict_helper
def _choose_shifts(tile: Floats, count: int, shifts: Floats) -> None:
    """Near each mean, but few digits from a value: a constant gives 0, and integers stay exact."""
    heaviest, weight = 0, 0.0
    for r in range(count):
        weight += tile[0, r]
        if tile[0, r] > tile[0, heaviest]:
            heaviest = r
    for j in range(len(shifts)):
        origin, moved = tile[EXTRA + j, heaviest], splat(0.0, LANES)
        for r in range(0, count, LANES):
            values = load(tile, (EXTRA + j, r), LANES) - splat(origin, LANES)
            moved = multiply_add(values, load(tile, (0, r), LANES), moved)
        mean = total(moved) / weight if weight > 0.0 else 0.0
        large = mean * 2.0**45
        shifts[j] = origin + ((large + mean) - large)


@strict_helper
def _shift(tile: Floats, count: int, shifts: Floats) -> None:
    for j in range(len(shifts)):
        shift = splat(shifts[j], LANES)
        for r in range(0, count, LANES):
            values = load(tile, (EXTRA + j, r), LANES) - shift
            store(tile, (EXTRA + j, r), values * load(tile, (0, r), LANES))


@strict_helper
def _shift_exactly(tile: Floats, count: int, shifts: Floats, lows: int) -> None:
    """Keeps the low parts `lows` lines further on, and ends each line with twice its length."""
    zero = splat(0.0, LANES)
    for line in range(EXTRA + len(shifts)):
        squares = zero
        for r in range(0, count, LANES):
            values = load(tile, (line, r), LANES)
            if line >= EXTRA:
                high, low = two_sum(values, splat(-shifts[line - EXTRA], LANES))
                root = load(tile, (0, r), LANES)
                values = high * root
                low = fma(low, root, fma(high, root, zero - values))
                store(tile, (line, r), values)
                store(tile, (lows + line, r), fma(high, load(tile, (lows, r), LANES), low))
            squares = fma(values, values, squares)
        store(tile, (line, tile.shape[1] - LANES), splat(2.0 * math.sqrt(total(squares)), LANES))


@strict_helper
def _add_to(sums: Floats, line: int, place: int, values: Any) -> None:
    high, low = two_sum(load(sums, (line, 0, place), 4), values)
    store(sums, (line, 0, place), high)
    if sums.shape[1] == 2:
        store(sums, (line, 1, place), low + load(sums, (line, 1, place), 4))


@strict_helper
def _add_three(running: Any, own: Any, other: Any) -> Any:
    return (
        multiply_add(own[0], other, running[0]),
        multiply_add(own[1], other, running[1]),
        multiply_add(own[2], other, running[2]),
    )


@strict_helper
def _add_block(
    tile: Floats, count: int, i: int, j: int, sums: Floats, place: int, ahead: int, pace: int
) -> None:
    """Three lines by four: in this order, sixteen vector registers hold all that is needed."""
    zero = splat(0.0, LANES)
    a = b = c = d = (zero, zero, zero)
    for r in range(0, count, LANES):
        prefetch(ahead + r * pace)
        own = (
            load(tile, (i, r), LANES),
            load(tile, (i + 1, r), LANES),
            load(tile, (i + 2, r), LANES),
        )
        a = _add_three(a, own, load(tile, (j, r), LANES))
        b = _add_three(b, own, load(tile, (j + 1, r), LANES))
        c = _add_three(c, own, load(tile, (j + 2, r), LANES))
        d = _add_three(d, own, load(tile, (j + 3, r), LANES))
    _add_to(sums, i, place, totals(stacked(a[0], b[0], c[0], d[0])))
    _add_to(sums, i + 1, place, totals(stacked(a[1], b[1], c[1], d[1])))
    _add_to(sums, i + 2, place, totals(stacked(a[2], b[2], c[2], d[2])))


@strict_helper
def _add_last_line(tile: Floats, count: int, i: int, j: int, sums: Floats, place: int) -> None:
    """A block whose other two lines would be padding."""
    running = splat(0.0, STACK)
    for r in range(0, count, LANES):
        running = multiply_add(one_line(tile, i, r), four_lines(tile, j, r), running)
    _add_to(sums, i, place, totals(running))


@strict_helper
def _add_block_exactly(tile: Floats, count: int, i: int, j: int, sums: Floats, place: int) -> None:
    """Each sum starts at four times its bound, so a step's rounding error takes one subtraction."""
    lows, end = len(tile) // 2, tile.shape[1] - LANES
    for line in range(i, i + 3):
        running = anchor = one_line(tile, line, end) * four_lines(tile, j, end)
        errors = splat(0.0, STACK)
        for r in range(0, count, LANES):
            own, others = one_line(tile, line, r), four_lines(tile, j, r)
            moved = fma(own, others, running)
            error = fma(own, four_lines(tile, lows + j, r), fma(own, others, running - moved))
            errors = errors + fma(one_line(tile, lows + line, r), others, error)
            running = moved
        high, low = two_sum(load(sums, (line, 0, place), 4), totals(running - anchor))
        high, low = two_sum(high, low + totals(errors) + load(sums, (line, 1, place), 4))
        store(sums, (line, 0, place), high)
        store(sums, (line, 1, place), low)


@strict_helper
def _add_tile(
    tile: Floats, count: int, lows: int, lines: int, sums: Floats, ahead: int, row_bytes: int
) -> None:
    spare = sums.shape[2] - 4
    pace = row_bytes // (len(sums) * sums.shape[2] // 32 + 1) + 1
    for panel in range(0, len(sums), _PANEL):
        for place in range(0, min(spare + 4, lines), 4):
            for i in range(max(panel, place - place % 3), min(panel + _PANEL, len(sums)), 3):
                j = i if place == spare else place
                if lows:
                    _add_block_exactly(tile, count, i, j, sums, place)
                elif i == lines - 1:
                    _add_last_line(tile, count, i, j, sums, place)
                else:
                    _add_block(tile, count, i, j, sums, place, ahead, pace)
                    ahead += count * pace


@strict_helper
def _fill_queue(groups: Ints, row: int, stop: int, queues: Ints) -> tuple[int, int]:
    """Queue rows until one group has a tile's worth. Returns that group and the next row."""
    height, group = queues.shape[1] - 1, 0
    if not len(groups):
        for r in range(height):
            queues[0, r] = row + r
        queues[0, height] = min(height, stop - row)
        return 0, row + queues[0, height]
    while row < stop and queues[group, height] < height:
        if groups[row] >= 0:
            group = groups[row]
            queues[group, queues[group, height]] = row
            queues[group, height] += 1
        row += 1
    return group, row


@kernel
def add_dense(
    blocks: Ints,
    weights: Floats,
    groups: Ints,
    seed: int,
    stop: int,
    lows: int,
    noise: Floats,
    choose_shifts: bool,
    shifts: Floats,
    sums: Floats,
    counts: Ints,
    queues: Ints,
    tile: Floats,
) -> None:
    """Add the first `stop` rows to their groups' sums. Weights and groups may be empty.

    For exact sums, `lows` is half the tile's lines; otherwise it is 0. Row numbers wait in
    `queues[group]`, whose last entry counts them, until they fill a tile.
    """
    lines = EXTRA + shifts.shape[1]
    row, unfinished = stop - stop, len(counts)  # A literal 0 would compile the steps twice.
    while unfinished:
        if row < stop:
            group, row = _fill_queue(groups, row, stop, queues)
        else:
            group = unfinished = unfinished - 1
        rows = queues[group]
        count, rows[-1] = rows[-1], 0
        if not count:
            continue
        positive = _weigh(weights, rows, count, tile, lows)
        _copy_rows(blocks, rows, count, stop, tile)
        if choose_shifts and not counts[group]:
            _choose_shifts(tile, count, shifts[group])
        counts[group] += positive
        seed = next_seed(seed)
        for r in range(0, count, LANES):
            store(tile, (1, r), load(noise, seed % NOISE + r, LANES))
            store(tile, (2, r), load(noise, seed // NOISE % NOISE + r, LANES))
        if lows:
            _shift_exactly(tile, count, shifts[group], lows)
        else:
            _shift(tile, count, shifts[group])
        # The rows that come next are fetched meanwhile, if they lie together and fit the cache.
        row_bytes = blocks[0, 1] if blocks[0, 2] <= blocks[0, 1] <= 1600 else 0
        _add_tile(tile, count, lows, lines, sums[group], blocks[0, 0] + row * row_bytes, row_bytes)
