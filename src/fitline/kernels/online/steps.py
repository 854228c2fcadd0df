"""The loop over rows."""

import math

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import bare_kernel, kernel
from fitline.kernels.llvm.lanes import (
    add,
    by_sign,
    column_of,
    divide,
    each,
    entries,
    exceeds,
    floats_in,
    get,
    lanes,
)
from fitline.kernels.llvm.simd import larger, multiply_add, smaller, total
from fitline.kernels.online import layout as at
from fitline.kernels.online.running_stats import admit, end_window, settle, settle_column


@kernel
def learn_rows(
    state: Floats, table: Floats, values: Floats, starts: Ints | None, columns: Array | None,
    y: Floats, weights: Floats, predictions: Floats,
    only_automatic: bool | None, only_scheduled: bool | None, vectors: tuple[int, ...] | None,
) -> int:  # fmt: skip
    """Predict, then learn, each row of a flat dense or a CSR matrix. Returns the rows done.

    It stops before a row with an unusable value. `weights` and `predictions` may be empty. The
    last three arguments, unless `None`, make the compiled loop shorter. Each `only` promises that
    rule with the squared loss and no L1, weights or predictions. `vectors` has an entry for each
    vector of a dense row.
    """
    general = only_automatic is None and only_scheduled is None
    rule = state[at.RULE] if general else at.SCHEDULED if only_automatic is None else at.AUTOMATIC
    kind, l1 = (state[at.LOSS], state[at.L1]) if general else (float(at.SQUARED), 0.0)
    automatic, has_intercept = rule == at.AUTOMATIC, state[at.HAS_INTERCEPT]
    epsilon, l2 = state[at.EPSILON], state[at.L2]
    # Plain steps touch nothing in the table but the weights.
    plain = not (automatic or state[at.IS_SCALED] or state[at.USE_AVERAGE])
    zero, one = each(columns, 0.0), each(columns, 1.0)
    if columns is None and state[at.L2_KEPT] != 1:
        settle(state, table)
    width = len(values) // max(len(y), 1)
    fitted, fitted_row = 0.0, -1
    for i in range(len(y)):
        start = i * width
        if starts is not None:
            start, width = starts[i], starts[i + 1] - starts[i]
        span = width if vectors is None else len(vectors) * lanes(columns)
        weight = weights[i] if general and len(weights) else 1.0
        if not abs(y[i]) <= at.LARGEST:
            return i
        if columns is not None and l2 > 0:
            for k in range(width):
                settle_column(state, table, column_of(columns, start, k))

        cautious = math.nan
        while True:
            fits, lags, lengths, outside = zero, zero, zero, False
            for k in range(0, span, lanes(columns)):
                j, x = column_of(columns, start, k), entries(columns, values, start + k, width - k)
                if plain:
                    lengths = multiply_add(x, x, lengths)
                else:
                    x -= get(columns, table, at.CENTRE, j)
                    lags = multiply_add(get(columns, table, at.LAG, j), x, lags)
                    lengths = multiply_add(get(columns, table, at.GAIN, j) * x, x, lengths)
                    outside |= exceeds(x, get(columns, table, at.REACH, j))
                if columns is not None:
                    fits = multiply_add(get(columns, table, at.WEIGHT, j), x, fits)
            length = total(lengths) + has_intercept
            if length <= at.LARGEST and not outside:
                break
            for k in range(width):
                if not abs(values[start + k]) <= at.LARGEST:
                    return i
            if not (automatic and outside and weight):
                break
            cautious, fitted_row = admit(state, table, values, columns, start, width, y[i]), -1
        if weight == 0:
            continue
        if columns is not None:
            fitted = total(fits)
        elif fitted_row != i:
            fits = zero
            for k in range(0, span, lanes(columns)):
                j, x = column_of(columns, start, k), entries(columns, values, start + k, width - k)
                x = x if plain else x - get(columns, table, at.CENTRE, j)
                fits = multiply_add(get(columns, table, at.WEIGHT, j), x, fits)
            fitted = total(fits)

        steps = state[at.STEPS] = state[at.STEPS] + 1
        averaged, rate = state[at.AVERAGED], state[at.RATE]
        error = fitted + (state[at.INTERCEPT] - y[i])
        lag = 0.0 if plain else (total(lags) + state[at.INTERCEPT_LAG]) * (1 / max(averaged, 1.0))
        if general and len(predictions):
            usual = fitted + state[at.INTERCEPT] - state[at.USE_AVERAGE] * lag
            predictions[i] = usual if math.isnan(cautious) else cautious
        if steps == 1 and automatic and has_intercept and state[at.FROM_SCRATCH]:
            state[at.INTERCEPT], error = y[i], 0.0
        loss, slope = loss_and_slope(kind, epsilon, error)

        if automatic:
            rate *= state[at.PACE]
            step = rate * weight * slope
            if rate * weight * length > 1 and abs(step) * length > abs(error):
                step = error / length  # Never past an exact fit, so never diverging.
            loss_of_average = loss_and_slope(kind, epsilon, error - lag)[0]
            state[at.ADVANTAGE] += weight * (loss - loss_of_average)
            loss = loss_of_average if state[at.USE_AVERAGE] else loss
            if kind != at.SQUARED and slope:
                state[at.ERROR_SIZE] += abs(error)
                state[at.SLOPE_SIZE] += abs(slope)
        else:
            if state[at.POWER] == 0.25:
                rate /= math.sqrt(math.sqrt(steps + state[at.DELAY]))
            elif state[at.POWER]:
                rate /= (steps + state[at.DELAY]) ** state[at.POWER]
            step = rate * weight * slope
            if rule == at.PASSIVE_1:
                step = weight * slope * min(rate, loss / max(length - has_intercept, 1e-300))
            elif rule == at.PASSIVE_2:
                step = weight * slope * loss / (length - has_intercept + 0.5 / rate)
            elif (
                abs(step) * length > 2 * abs(error) and kind != at.HUBER and kind != at.INSENSITIVE
            ):
                state[at.REBOUND] += (error - step * length) ** 2
            state[at.TARGET_SQUARES] += y[i] * y[i]
            state[at.LONGEST_ROW] = max(state[at.LONGEST_ROW], weight * length)
        state[at.LOSS_SUM] += weight * loss
        state[at.WEIGHT_SUM] += weight

        decay = rate * l2 if automatic else min(rate * l2, 1 - 1e-16)
        owed = state[at.L1_OWED] = state[at.L1_OWED] + rate * l1
        # Each step would wait for the last one's sum over the columns. So the next row's fit is
        # summed now, in two parts that do not depend on this step.
        ahead = columns is None and l1 == 0 and i + 1 < len(y)
        fits, overlaps = zero, zero
        for k in range(0, span, lanes(columns)):
            j, x = column_of(columns, start, k), entries(columns, values, start + k, width - k)
            before, gain, centre = get(columns, table, at.WEIGHT, j), one, zero
            if not plain:
                gain, centre = get(columns, table, at.GAIN, j), get(columns, table, at.CENTRE, j)
                x -= centre
                add(columns, table, at.SUM, j, x)
                add(columns, table, at.SQUARES, j, x * x)
            shrinkage = each(columns, -decay) * gain * before
            change = multiply_add(each(columns, -step), gain * x, shrinkage)
            if ahead:
                following = entries(columns, values, start + width + k, width - k) - centre
                fits = multiply_add(before + shrinkage, following, fits)
                overlaps = multiply_add(gain * x, following, overlaps)
            if l1 > 0:  # The cumulative penalty of Tsuruoka et al. (2009), which leaves zeros.
                moved, paid = before + change, get(columns, table, at.L1_PAID, j)
                down = larger(zero - moved, gain * (each(columns, -owed) - paid))
                up = smaller(zero - moved, gain * (each(columns, owed) - paid))
                pull = by_sign(moved, down, up)
                add(
                    columns, table, at.L1_PAID, j, divide(pull, larger(gain, each(columns, 1e-300)))
                )
                change = moved + pull - before
            add(columns, table, at.WEIGHT, j, change)
            if not plain:
                add(columns, table, at.LAG, j, each(columns, averaged) * change)
        if ahead:
            fitted, fitted_row = total(fits) - step * total(overlaps), i + 1
        state[at.INTERCEPT] -= has_intercept * step
        if steps >= state[at.AVERAGE_FROM]:
            state[at.INTERCEPT_LAG] -= has_intercept * step * averaged
            state[at.AVERAGED] += 1
        if columns is not None and l2 > 0:
            state[at.L2_KEPT] *= 1 / (1 + decay) if automatic else 1 - decay
            for k in range(width):
                table[at.L2_SETTLED, column_of(columns, start, k)] = state[at.L2_KEPT]
            if state[at.L2_KEPT] < 1e-100:
                settle(state, table)
        if automatic and steps >= state[at.WINDOW_END]:
            end_window(state, table)
            fitted_row = -1
    return len(y)


@bare_kernel
def learn_row(state: Floats, table: Floats, packed: bytes) -> bool:
    """Learn a dense row that is followed by its target and its weight. Returns whether it did."""
    state[at.REBOUND] = 0
    row = floats_in(packed)
    x, y, weight = row[:-2], row[-2:-1], row[-1:]
    done = learn_rows(state, table, x, None, None, y, weight, state[:0], None, None, None)
    return done == 1 and not has_diverged(state, 1)


@bare_kernel
def has_diverged(state: Floats, rows: int) -> bool:
    """Whether overshooting in the last `rows` made errors far larger than the targets."""
    limit = 10 * max(rows, 10) * state[at.TARGET_SQUARES] / max(state[at.STEPS], 1.0)
    return not (state[at.REBOUND] <= limit and abs(state[at.LOSS_SUM]) < math.inf)


@kernel
def loss_and_slope(kind: float, epsilon: float, error: float) -> tuple[float, float]:
    if kind == at.SQUARED or (kind == at.HUBER and abs(error) <= epsilon):
        return 0.5 * error * error, error
    if kind == at.HUBER:
        return epsilon * (abs(error) - 0.5 * epsilon), math.copysign(epsilon, error)
    excess = max(abs(error) - epsilon, 0.0)
    if kind == at.INSENSITIVE:
        return excess, math.copysign(1.0, error) if excess else 0.0
    return excess * excess, math.copysign(2 * excess, error)


@bare_kernel
def mean_loss(state: Floats, errors: Floats, weights: Floats) -> float:
    loss = weight_sum = 0.0
    for i in range(len(errors)):
        weight = weights[i] if len(weights) else 1.0
        loss += weight * loss_and_slope(state[at.LOSS], state[at.EPSILON], errors[i])[0]
        weight_sum += weight
    return loss / weight_sum
