"""Online descent's loop: for each row, `w ← w - η gain (slope x + l2 w)`, and then the L1 pull.

`slope` is the derivative of the loss at the row's error. A `row` holds the values of its
`columns`, which are `None` if it is dense. A dense row is taken a few columns at a time; past its
end both it and the table hold zeros.
"""

import math

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import helper, inlined, vector_kernel
from fitline.kernels.llvm.reading import as_floats, prefetch
from fitline.kernels.llvm.simd import (
    add_to,
    count_bits,
    lanes_unless,
    larger,
    load,
    load_padded,
    multiply_add,
    not_above,
    splat,
    total,
)
from fitline.kernels.llvm.stacks import LANES
from fitline.kernels.online import layout as at
from fitline.kernels.online import running_stats as stats
from fitline.kernels.online.running_stats import column_of

_BYTES_AHEAD = 4096  # Rows are asked of memory this far ahead, as the processor stops at a page.


@vector_kernel
def learn_rows(
    state: Floats, table: Floats, moments: Floats, values: Floats, starts: Ints | None,
    indices: Array | None, y: Floats, weights: Floats, predictions: Floats, first: int | np.int64,
) -> int:  # fmt: skip
    """Predict, then learn, each row of a flat dense or a CSR matrix from the `first` on.

    Returns the next row. It stops before one with an unusable value, and after one that makes a
    review of the sample due. `weights` and `predictions` may be empty.
    """
    automatic, l2_is_lazy = state[at.RULE] == at.AUTOMATIC, indices is not None and state[at.L2] > 0
    if indices is None:
        stats.settle(state, table)
    width = len(values) // max(len(y), 1)
    for i in range(first, len(y)):
        start, weight = i * width, weights[i] if len(weights) else 1.0
        if starts is not None:
            start, width = starts[i], starts[i + 1] - starts[i]
        row, columns = values[start : start + width], _part(indices, start, start + width)
        prefetch(row.ctypes.data + _BYTES_AHEAD)
        for offset in range(64, row.nbytes, 64):
            prefetch(row.ctypes.data + offset + _BYTES_AHEAD)
        for k in range(width if l2_is_lazy else 0):
            stats.settle_column(state, table, column_of(columns, k))
        if state[at.STEPS] >= state[at.AVERAGE_FROM]:
            stats.start_average(state, table)
        plain = not (automatic or state[at.IS_SCALED] or state[at.USE_AVERAGE])

        fitted, lag, length, is_far = _measure(state, table, row, columns, plain)
        is_usable = (length <= at.LARGEST and not is_far) or _is_usable(row)
        if not (is_usable and abs(y[i]) <= at.LARGEST):
            return i
        if weight == 0:
            continue
        prediction = fitted - state[at.USE_AVERAGE] * lag
        if automatic and is_far:
            prediction = stats.admit(state, table, row, columns, y[i])
            fitted, lag, length, is_far = _measure(state, table, row, columns, plain)
        if len(predictions):
            predictions[i] = prediction

        state[at.STEPS] += 1
        if automatic:
            rate, step = _automatic_step(state, fitted - y[i], y[i], weight, length, lag)
            if state[at.STEPS] >= state[at.NEXT_SAMPLE]:
                # The working response of least squares, which for the squared loss is the target.
                slope = loss_and_slope(state, prediction - y[i])[1]
                response = prediction - state[at.PACE] * slope
                stats.sample_row(state, table, moments, row, columns, response, weight)
        else:
            rate, step = _scheduled_step(state, fitted - y[i], y[i], weight, length)
        decay = rate * state[at.L2] if automatic else min(rate * state[at.L2], 1 - 1e-16)
        _move(state, table, row, columns, plain, step, decay)
        if state[at.L1] > 0:
            _pull_to_zero(state, table, row, columns, rate)
        if automatic or state[at.USE_AVERAGE]:
            state[at.AVERAGED] += 1
        if l2_is_lazy:
            kept = 1 / (1 + decay) if automatic else 1 - decay
            _owe_l2(state, table, row, columns, kept)
        if automatic and state[at.STEPS] >= state[at.WINDOW_END]:
            stats.end_window(state, table)
        if state[at.SAMPLED] >= state[at.NEXT_REVIEW]:
            return i + 1
    return len(y)


@inlined
def _part(indices: Array | None, start: int, stop: int) -> Array | None:
    return None if indices is None else indices[start:stop]


@helper
def _is_usable(row: Floats) -> bool:
    unusable = 0
    for value in row:
        unusable += not abs(value) <= at.LARGEST
    return not unusable


@inlined
def _measure(
    state: Floats, table: Floats, row: Floats, columns: Array | None, plain: bool
) -> tuple[float, float, float, bool]:
    """A row's fit, how far the average's lags behind, `Σ gain x²`, and whether it is out of reach.

    `plain` steps touch nothing in the table but the weights.
    """
    if plain:
        value, squares = state[at.INTERCEPT], state[at.HAS_INTERCEPT]
        for k in range(len(row)):
            value += table[at.WEIGHT, column_of(columns, k)] * row[k]
            squares += np.float64(row[k]) * row[k]
        return value, 0.0, squares, False
    lanes = lanes_unless(columns, LANES)
    fitted = lag = length = excess = zero = splat(0.0, lanes)
    for k in range(0, len(row), lanes):
        j = column_of(columns, k)
        x = load_padded(row, k, lanes) - load(table, (at.CENTRE, j), lanes)
        fitted = multiply_add(x, load(table, (at.WEIGHT, j), lanes), fitted)
        lag = multiply_add(x, load(table, (at.LAG, j), lanes), lag)
        length = multiply_add(x, x * load(table, (at.GAIN, j), lanes), length)
        excess = larger(larger(x, zero - x) - load(table, (at.REACH, j), lanes), excess)
    return (
        total(fitted) + state[at.INTERCEPT],
        (total(lag) + state[at.INTERCEPT_LAG]) / max(state[at.AVERAGED], 1.0),
        total(length) + state[at.HAS_INTERCEPT],
        count_bits(not_above(excess, 0.0)) < lanes,
    )


@inlined
def _automatic_step(
    state: Floats, error: float, y: float, weight: float, length: float, lag: float
) -> tuple[float, float]:
    """The rate, and the multiple of the row to take from the weights."""
    if state[at.STEPS] == 1 and state[at.HAS_INTERCEPT] and state[at.FROM_SCRATCH]:
        state[at.INTERCEPT], error = y, 0.0
    loss, slope = loss_and_slope(state, error)
    loss_of_average = loss_and_slope(state, error - lag)[0]
    state[at.ADVANTAGE] += weight * (loss - loss_of_average)
    state[at.LOSS_SUM] += weight * (loss_of_average if state[at.USE_AVERAGE] else loss)
    state[at.WEIGHT_SUM] += weight
    if state[at.LOSS] != at.SQUARED and slope:
        state[at.ERROR_SIZE] += abs(error)
        state[at.SLOPE_SIZE] += abs(slope)
    rate = state[at.RATE] * state[at.PACE]
    step = rate * weight * slope
    if rate * weight * length > 1 and abs(step) * length > abs(error):
        return rate, error / length  # Never past an exact fit, so never diverging.
    return rate, step


@inlined
def _scheduled_step(
    state: Floats, error: float, y: float, weight: float, length: float
) -> tuple[float, float]:
    """As `_automatic_step`, by scikit-learn's schedules and passive-aggressive rules."""
    (loss, slope), rate = loss_and_slope(state, error), state[at.RATE]
    state[at.LOSS_SUM] += weight * loss
    state[at.WEIGHT_SUM] += weight
    state[at.TARGET_SQUARES] += y * y
    state[at.LONGEST_ROW] = max(state[at.LONGEST_ROW], weight * length)
    if state[at.POWER] == 0.25:  # The default, for which two roots are quicker than a power.
        rate /= math.sqrt(math.sqrt(state[at.STEPS] + state[at.DELAY]))
    elif state[at.POWER]:
        rate /= (state[at.STEPS] + state[at.DELAY]) ** state[at.POWER]
    squares = length - state[at.HAS_INTERCEPT]
    if state[at.RULE] == at.PASSIVE_1:
        return rate, weight * slope * min(rate, loss / max(squares, 1e-300))
    if state[at.RULE] == at.PASSIVE_2:
        return rate, weight * slope * loss / (squares + 0.5 / rate)
    step = rate * weight * slope
    if abs(step) * length > 2 * abs(error) and state[at.LOSS] <= at.SQUARED_INSENSITIVE:
        state[at.REBOUND] += (error - step * length) ** 2
    return rate, step


@inlined
def _move(
    state: Floats, table: Floats, row: Floats, columns: Array | None,
    plain: bool, step: float, decay: float,
) -> None:  # fmt: skip
    averaged = state[at.AVERAGED]
    state[at.INTERCEPT] -= state[at.HAS_INTERCEPT] * step
    state[at.INTERCEPT_LAG] -= state[at.HAS_INTERCEPT] * step * averaged
    if plain:
        for k in range(len(row)):
            j = column_of(columns, k)
            table[at.WEIGHT, j] -= step * row[k] + decay * table[at.WEIGHT, j]
        return
    lanes = lanes_unless(columns, LANES)
    for k in range(0, len(row), lanes):
        j = column_of(columns, k)
        x = load_padded(row, k, lanes) - load(table, (at.CENTRE, j), lanes)
        shrinkage = splat(-decay, lanes) * load(table, (at.WEIGHT, j), lanes)
        change = multiply_add(splat(-step, lanes), x, shrinkage) * load(table, (at.GAIN, j), lanes)
        add_to(table, (at.WEIGHT, j), change)
        add_to(table, (at.LAG, j), splat(averaged, lanes) * change)
        add_to(table, (at.SUM, j), x)
        add_to(table, (at.SQUARES, j), x * x)


@inlined
def _pull_to_zero(
    state: Floats, table: Floats, row: Floats, columns: Array | None, rate: float
) -> None:
    """The cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou (2009), which leaves zeros."""
    owed = state[at.L1_OWED] = state[at.L1_OWED] + rate * state[at.L1]
    averaged = state[at.AVERAGED]
    for k in range(len(row)):
        j = column_of(columns, k)
        weight, gain, paid = table[at.WEIGHT, j], table[at.GAIN, j], table[at.L1_PAID, j]
        down, up = max(-weight, gain * (-owed - paid)), min(-weight, gain * (owed - paid))
        pull = down if weight > 0 else up if weight < 0 else 0.0
        table[at.WEIGHT, j] = weight + pull
        table[at.LAG, j] += averaged * pull
        table[at.L1_PAID, j] = paid + pull / max(gain, 1e-300)


@inlined
def _owe_l2(state: Floats, table: Floats, row: Floats, columns: Array | None, kept: float) -> None:
    """Note the shrinkage that the columns outside a sparse row have missed."""
    state[at.L2_KEPT] *= kept
    for k in range(len(row)):
        table[at.L2_SETTLED, column_of(columns, k)] = state[at.L2_KEPT]
    if state[at.L2_KEPT] < 1e-100:
        stats.settle(state, table)


@vector_kernel
def learn_row(state: Floats, table: Floats, moments: Floats, packed: bytes) -> bool:
    """Learn a dense row that is followed by its target and its weight.

    Returns whether it did, with no divergence and no review due.
    """
    state[at.REBOUND] = 0
    row = as_floats(packed)
    x, y, weight = row[:-2], row[-2:-1], row[-1:]
    done = learn_rows(state, table, moments, x, None, None, y, weight, state[:0], np.int64(0))
    return done == 1 and state[at.SAMPLED] < state[at.NEXT_REVIEW] and not has_diverged(state, 1)


@vector_kernel
def has_diverged(state: Floats, rows: int) -> bool:
    """Whether overshooting in the last `rows` made errors far larger than the targets."""
    limit = 10 * max(rows, 10) * state[at.TARGET_SQUARES] / max(state[at.STEPS], 1.0)
    return not (state[at.REBOUND] <= limit and abs(state[at.LOSS_SUM]) < math.inf)


@inlined
def loss_and_slope(state: Floats, error: float) -> tuple[float, float]:
    kind, epsilon = state[at.LOSS], state[at.EPSILON]
    if kind == at.SQUARED or (kind == at.HUBER and abs(error) <= epsilon):
        return 0.5 * error * error, error
    if kind == at.HUBER:
        return epsilon * (abs(error) - 0.5 * epsilon), math.copysign(epsilon, error)
    excess = max(abs(error) - epsilon, 0.0)
    if kind == at.INSENSITIVE:
        return excess, math.copysign(1.0, error) if excess else 0.0
    return excess * excess, math.copysign(2 * excess, error)


@vector_kernel
def mean_loss(state: Floats, errors: Floats, weights: Floats) -> float:
    loss = weight_sum = 0.0
    for i in range(len(errors)):
        weight = weights[i] if len(weights) else 1.0
        loss += weight * loss_and_slope(state, errors[i])[0]
        weight_sum += weight
    return loss / weight_sum
