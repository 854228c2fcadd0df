"""Least squares kept up to date row by row.

`products` holds, in its lower triangle, the weighted products of a constant, the target, the
numbers and then the flags: columns of 0 and 1, of which a row lists those that are 1. The target
and the numbers are measured from `centres`. Every sum is taken in the order of the rows, so the
result does not depend on how they are cut into batches.
"""

import math

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import kernel, strict_helper
from fitline.kernels.llvm.simd import add_to, load, multiply_add, splat
from fitline.kernels.llvm.stacks import LANES

(
    MEMORY,  # Rows over which the past fades by a factor of e.
    ROW_WEIGHT,  # Rises from row to row, instead of all the sums falling.
    ROWS_TO_GO,  # Before the next solve.
    SIZE,  # Columns of `products` in use.
    ERROR_SQUARES, ERROR_ROWS,  # Of recent predictions.
    STATE_SIZE,
) = range(7)  # fmt: skip
WEIGHT, CENTRE, LIMIT, TABLE_SIZE = range(4)
FIRST = 2
"""The place of the first predictor, after the constant and the target."""
TILE = 8
"""Rows that are added to the products in one pass over them."""


@kernel
def learn_rows(
    state: Floats, table: Floats, products: Floats, space: Floats, tiles: Floats,
    numbers: Floats, flags: Array, y: Floats, predictions: Floats,
) -> None:  # fmt: skip
    """Predict, then learn, each row. Flags are numbered from 0 as they first appear; -1 is none.

    `space` is as for `refit`. `tiles` are zeros, of shape (2, TILE, FIRST + numbers).
    """
    dense, tile, weighted, held = FIRST + len(numbers), tiles[0], tiles[1], 0
    growth = math.exp(1 / state[MEMORY])
    for i in range(len(y)):
        weight = state[ROW_WEIGHT] = state[ROW_WEIGHT] * growth
        prediction = table[WEIGHT, 0]
        tile[held, 0], tile[held, 1] = 1, y[i] - table[CENTRE, 1]
        for j in range(FIRST, dense):
            distance = tile[held, j] = numbers[j - FIRST, i] - table[CENTRE, j]
            # A weight learned from tiny changes is noise, and would blow up on a large one.
            prediction += table[WEIGHT, j] * min(max(distance, -table[LIMIT, j]), table[LIMIT, j])
        for j in range(dense):
            weighted[held, j] = weight * tile[held, j]
        for k in range(flags.shape[1]):
            if flags[i, k] >= 0:
                place = dense + flags[i, k]
                prediction += table[WEIGHT, place]
                state[SIZE] = max(state[SIZE], place + 1)
                for j in range(dense):
                    products[place, j] += weighted[held, j]
                for other in range(k + 1):
                    if flags[i, other] >= 0:
                        second = dense + flags[i, other]
                        products[max(place, second), min(place, second)] += weight
        predictions[i] = table[CENTRE, 1] + prediction
        if products[0, 0] > 0:
            state[ERROR_SQUARES] += (tile[held, 1] - prediction) ** 2
            state[ERROR_ROWS] += 1
        state[ROWS_TO_GO] -= 1
        held += 1
        if held == TILE or state[ROWS_TO_GO] <= 0 or i == len(y) - 1:
            for row in range(held, TILE):
                for j in range(dense):
                    weighted[row, j] = 0
            _add_tile(products, tile, weighted)
            held = 0
        if state[ROWS_TO_GO] <= 0:
            refit(state, table, products, space, dense)


@strict_helper
def _add_tile(products: Floats, tile: Floats, weighted: Floats) -> None:
    for i in range(tile.shape[1]):
        a, b, c, d = weighted[0, i], weighted[1, i], weighted[2, i], weighted[3, i]
        e, f, g, h = weighted[4, i], weighted[5, i], weighted[6, i], weighted[7, i]
        for j in range(i + 1):
            total = multiply_add(b, tile[1, j], multiply_add(a, tile[0, j], products[i, j]))
            total = multiply_add(d, tile[3, j], multiply_add(c, tile[2, j], total))
            total = multiply_add(f, tile[5, j], multiply_add(e, tile[4, j], total))
            products[i, j] = multiply_add(h, tile[7, j], multiply_add(g, tile[6, j], total))


@kernel
def refit(state: Floats, table: Floats, products: Floats, space: Floats, dense: int) -> float:
    """Solve for the weights, and plan the next solve. Returns the ridge's λ.

    `space` is to work in: as large as `products`, with two rows and `LANES` columns more.
    """
    size, fade = int(state[SIZE]), 1 / state[ROW_WEIGHT]
    for i in range(size):
        for j in range(i + 1):
            products[i, j] *= fade
    rows, state[ROW_WEIGHT] = products[0, 0], 1.0
    for j in range(1, dense):
        shift = (table[CENTRE, j] + products[j, 0] / rows) - table[CENTRE, j]
        table[CENTRE, j] += shift
        products[j, j] -= shift * (2 * products[j, 0] - shift * rows)
        for i in range(j + 1, size):
            products[i, j] -= shift * products[i, 0]
        for i in range(j):
            products[j, i] -= shift * products[i, 0]

    # A ridge keeps the first fits sane. It is as strong as the errors are large, and fades.
    errors = state[ERROR_SQUARES] / max(state[ERROR_ROWS], 1.0)
    unexplained = min(errors * rows / max(products[1, 1], 1e-300), 1.0)
    ridge = unexplained * (size - FIRST) / 2 / (1 + rows / (5 * size)) ** 2
    weights, free = space[-1, :size], space[-2, :size]
    explained = _ridge_solution(table, products, space, weights, dense, ridge)
    if rows > 3 * size:
        # The ridge also hides what only nearly equal columns can tell. So it goes when the fit
        # without it is better by far more than chance: an F statistic above 4.
        most = _ridge_solution(table, products, space, free, dense, 0.0)
        if (most - explained) / size > 4 * (products[1, 1] - most) / (rows - size):
            weights, ridge = free, 0.0
    for i in range(size):
        table[WEIGHT, i], table[LIMIT, i] = weights[i], 4 * math.sqrt(max(products[i, i], 0.0))

    # Solve after every 6% more rows, but spend neither most of the time on it nor next to none.
    cost = size**3 / 24 + 8 * size**2  # In about nanoseconds, as is a row's.
    wait = min(
        max(rows / 16, min(rows / 2, cost / 2e4)), max(32.0, 8 * cost / (200 + dense**2 / 16))
    )
    state[ROWS_TO_GO] = wait
    state[ERROR_SQUARES] *= math.exp(-4 * max(wait, 1.0) / rows)
    state[ERROR_ROWS] *= math.exp(-4 * max(wait, 1.0) / rows)
    return float(ridge / rows / 2)


@strict_helper
def _ridge_solution(
    table: Floats, products: Floats, lower: Floats, weights: Floats, dense: int, ridge: float
) -> float:
    """Fill in the weights, and say by how much they lower the target's penalised sum of squares.

    It factors the products as `Lᵀ D L`, with 1/D on the diagonal of `lower`, from the last unknown
    to the first. The levels of a column share no row, so in that order their zeros stay, and are
    skipped. An unknown with no pivot stays 0.
    """
    size, rows, explained = len(weights), products[0, 0], 0.0
    for i in range(size - 1, -1, -1):
        squares, value = products[i, i], products[max(i, 1), min(i, 1)]
        for j in range(i + 1):
            lower[i, j] = products[i, j]
        if i >= FIRST:
            lower[i, i] += ridge * (squares / rows if i < dense else 1.0) + 1e-12 * squares
        for done in range(size - 1, i, -1):
            factor = lower[done, i] * lower[done, done]
            if factor:
                value -= factor * weights[done]
                for j in range(0, i + 1, LANES):  # What this writes past the diagonal is unused.
                    add_to(lower, (i, j), splat(-factor, LANES) * load(lower, (done, j), LANES))
        is_constant = squares <= rows * (1e-14 * table[CENTRE, i]) ** 2 + 1e-280
        has_pivot = i != 1 and not is_constant and lower[i, i] > 1e-13 * squares
        lower[i, i] = 1 / lower[i, i] if has_pivot else 0.0
        weights[i] = value
        explained += value * value * lower[i, i]
    for i in range(size):
        value = weights[i]
        for j in range(i):
            value -= lower[i, j] * weights[j]
        weights[i] = value * lower[i, i]
    return explained
