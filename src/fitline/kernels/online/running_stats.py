"""Reading a learner's model, and keeping its running statistics."""

import math
from typing import Any

import numpy as np

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import helper, inlined, vector_kernel
from fitline.kernels.llvm.reading import as_floats
from fitline.kernels.online import layout as at

_FAR = 4.0
"""A weight is not trusted at more than this many times the reach at which it was learned."""


@inlined
def column_of(columns: Array | None, k: int) -> Any:
    """The column of the k-th entry of a row. Unsigned indices need no wrapping."""
    return np.uint64(k) if columns is None else np.uint64(columns[k])


@vector_kernel
def predict_row(state: Floats, table: Floats, packed: bytes) -> float:
    """For a dense row that is followed by two other values."""
    return predict_entries(state, table, as_floats(packed)[:-2], None)


@vector_kernel
def predict_entries(state: Floats, table: Floats, row: Floats, columns: Array | None) -> float:
    """The row must hold every centred column. Nothing is written, so threads may share a model."""
    prediction = state[at.INTERCEPT] - state[at.INTERCEPT_LAG] * lag_share(state)
    for k in range(len(row)):
        j = column_of(columns, k)
        prediction += weight_in_use(state, table, j) * (row[k] - table[at.CENTRE, j])
    return float(prediction)


@vector_kernel
def read_model(state: Floats, table: Floats, coefficients: Floats) -> float:
    """Fill in the coefficients, and return the intercept."""
    intercept = state[at.INTERCEPT] - state[at.INTERCEPT_LAG] * lag_share(state)
    for j in range(len(coefficients)):
        coefficients[j] = weight_in_use(state, table, np.uint64(j))
        intercept -= coefficients[j] * table[at.CENTRE, j]
    return float(intercept)


@inlined
def weight_in_use(state: Floats, table: Floats, j: Any) -> float:
    weight = table[at.WEIGHT, j]
    if (
        weight == 0
        and state[at.AVERAGE_IS_FREE]
        and abs(table[at.L1_PAID, j]) < 0.95 * state[at.L1_OWED]
    ):
        return 0.0  # L1 holds it there with room to spare. An average would lose that zero.
    if state[at.USE_AVERAGE] and state[at.AVERAGED]:
        return float(weight - table[at.LAG, j] * lag_share(state))
    return float(weight if state[at.L2_KEPT] == 1 else weight - _missed(state, table, j))


@inlined
def lag_share(state: Floats) -> float:
    return float(state[at.USE_AVERAGE] / max(state[at.AVERAGED], 1.0))


@vector_kernel
def settle(state: Floats, table: Floats) -> None:
    """Apply the L2 shrinkage that columns missed while sparse rows left them out."""
    if state[at.L2_KEPT] != 1:
        for j in range(table.shape[1]):
            settle_column(state, table, np.uint64(j))
            table[at.L2_SETTLED, j] = 1
        state[at.L2_KEPT] = 1


@inlined
def _missed(state: Floats, table: Floats, j: Any) -> float:
    behind = table[at.GAIN, j] * (table[at.L2_SETTLED, j] - state[at.L2_KEPT])
    return float(table[at.WEIGHT, j] * behind / (state[at.L2_KEPT] + behind))


@inlined
def settle_column(state: Floats, table: Floats, j: Any) -> None:
    change = _missed(state, table, j)
    table[at.WEIGHT, j] -= change
    table[at.LAG, j] -= state[at.AVERAGED] * change
    table[at.L2_SETTLED, j] = state[at.L2_KEPT]


@helper
def admit(state: Floats, table: Floats, row: Floats, columns: Array | None, y: float) -> float:
    """Widen the statistics to cover a row. Returns its prediction with far values drawn in.

    A weight learned from tiny changes is mostly noise, and would blow up on a large one. So it is
    scaled down, unless the target bears it out.
    """
    bold = cautious = state[at.INTERCEPT] - state[at.INTERCEPT_LAG] * lag_share(state)
    for k in range(len(row)):
        j = column_of(columns, k)
        distance, reach = row[k] - table[at.CENTRE, j], table[at.REACH, j]
        weight, limit = weight_in_use(state, table, j), _FAR * reach if reach > 0 else math.inf
        bold += weight * distance
        cautious += weight * max(-limit, min(distance, limit))
    distrust = abs(cautious - y) < abs(bold - y) and state[at.FROM_SCRATCH]
    for k in range(len(row)):
        j = column_of(columns, k)
        if table[at.REACH, j] < 0 and table[at.IS_CENTRED, j]:
            _move_centre(state, table, j, row[k])
        distance, reach = abs(row[k] - table[at.CENTRE, j]), table[at.REACH, j]
        if distrust and distance > _FAR * reach > 0:
            table[at.WEIGHT, j] *= _FAR * reach / distance
            table[at.LAG, j] *= _FAR * reach / distance
        if distance > reach:
            table[at.REACH, j] = 1.25 * distance
            _set_gain(state, table, j)
    return float(cautious)


@helper
def start_average(state: Floats, table: Floats) -> None:
    """From now on, predict with the mean of these weights and all the later ones."""
    for j in range(table.shape[1]):
        table[at.LAG, j] = 0
    state[at.INTERCEPT_LAG] = state[at.AVERAGE_IS_FREE] = 0
    state[at.AVERAGED] = state[at.USE_AVERAGE] = 1
    state[at.AVERAGE_FROM] = math.inf


@helper
def sample_row(
    state: Floats, table: Floats, moments: Floats, row: Floats, columns: Array | None,
    y: float, weight: float,
) -> None:  # fmt: skip
    """Add a row to the sample's moments: `m += d w / W` and `C += d dᵀ w (1 - w / W)`.

    `d` is its distance from the means `m`, and `W` the weight so far (West, 1979). Its target is
    `y` less what the columns outside the sample predict.
    """
    deviations, means = moments[at.DEVIATIONS], moments[at.MEANS]
    for k in range(len(row)):
        j = column_of(columns, k)
        if table[at.PLACE, j]:
            deviations[int(table[at.PLACE, j])] = row[k]
        else:
            y -= weight_in_use(state, table, j) * (row[k] - table[at.CENTRE, j])
    deviations[0] = y
    state[at.SAMPLED] += 1
    state[at.SAMPLED_WEIGHT] += weight
    state[at.NEXT_SAMPLE] = state[at.STEPS] + state[at.STRIDE]
    share = weight / state[at.SAMPLED_WEIGHT]
    for a in range(len(means)):
        deviations[a] -= means[a]
        means[a] += share * deviations[a]
        weighted, products = weight * (1 - share) * deviations[a], moments[at.PRODUCTS + a]
        for b in range(a + 1):
            products[b] += weighted * deviations[b]
    deviations[:] = 0


@helper
def end_window(state: Floats, table: Floats) -> None:
    """Fold the last rows into the statistics, and set the rate and the reach of the average."""
    settle(state, table)
    steps, rows = state[at.STEPS], state[at.STEPS] - state[at.WINDOW_START]
    fade = math.exp(-rows / state[at.MEMORY])
    seen = state[at.SEEN] = state[at.SEEN] * fade + rows
    kept = 1.0
    if state[at.AVERAGE_IS_FREE]:
        kept = min(1.0, max(1.0, min(steps / 2, state[at.MEMORY])) / state[at.AVERAGED])
        state[at.USE_AVERAGE] = state[at.ADVANTAGE] > 0 or state[at.KEEPS_AVERAGE] > 0
        state[at.ADVANTAGE] *= math.exp(-4 * rows / seen)
    state[at.AVERAGED] *= kept
    state[at.INTERCEPT_LAG] *= kept
    length = 1.0
    for j in range(table.shape[1]):
        if table[at.REACH, j] > 0:
            table[at.LAG, j] *= kept
            total, squares = table[at.SUM, j], table[at.SQUARES, j]
            shift = table[at.IS_CENTRED, j] * total / seen
            table[at.VARIANCE, j] += (squares - rows * table[at.VARIANCE, j]) / seen - shift * shift
            table[at.VARIANCE, j] = max(table[at.VARIANCE, j], 0.0)
            table[at.SUM, j] = table[at.SQUARES, j] = 0
            _move_centre(state, table, np.uint64(j), table[at.CENTRE, j] + shift)
            if total * total < 0.999999 * rows * squares:  # A column at rest keeps its scale.
                table[at.REACH, j] *= math.sqrt(fade)
            length += table[at.VARIANCE, j] / max(_spread(table, np.uint64(j)), 1e-300)
    state[at.RATE] = 1 / math.sqrt(length * (length + seen / 4))
    if state[at.SLOPE_SIZE] > 1e-290:
        state[at.PACE] = state[at.ERROR_SIZE] / state[at.SLOPE_SIZE]
    state[at.ERROR_SIZE] /= 2
    state[at.SLOPE_SIZE] /= 2
    for j in range(table.shape[1]):
        if table[at.REACH, j] > 0:
            _set_gain(state, table, np.uint64(j))
    state[at.WINDOW_START] = steps
    state[at.WINDOW_END] = steps + min(state[at.WINDOW], 1 + seen // 8)


@inlined
def _move_centre(state: Floats, table: Floats, j: Any, centre: float) -> None:
    shift = centre - table[at.CENTRE, j]
    state[at.INTERCEPT] += table[at.WEIGHT, j] * shift
    state[at.INTERCEPT_LAG] += table[at.LAG, j] * shift
    table[at.CENTRE, j] = centre


@inlined
def _spread(table: Floats, j: Any) -> float:
    """The variance; for a sparse column something larger, or rare ones would set the rate."""
    if table[at.IS_CENTRED, j]:
        return float(table[at.VARIANCE, j])
    return float(math.sqrt(table[at.VARIANCE, j]) * table[at.REACH, j])


@inlined
def _set_gain(state: Floats, table: Floats, j: Any) -> None:
    # However small its variance, no column takes more than half of a row's error.
    spread = max(_spread(table, j), 2 * state[at.RATE] * table[at.REACH, j] ** 2)
    table[at.GAIN, j] = 1 / (spread + state[at.L2] * state[at.PACE]) if spread > 1e-290 else 0.0
