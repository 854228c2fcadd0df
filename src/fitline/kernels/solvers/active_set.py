"""The active-set method for ½ w'Gw − c'w + l1 ‖w‖₁ + ½ l2 ‖w‖₂², along a path of penalties.

`order[:size]` lists the non-zero coefficients, and `factor` holds the upper Cholesky factor of
their block of G + l2 I. Indices are unsigned in inner loops, or Numba would not vectorise them.
"""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import helper, vector_kernel

_ROUNDING = 5e-14
"""A gradient below this share of the terms that it sums cannot be told from zero."""
_SMALLEST_PIVOT = 1e-14
_DOUBTFUL_PIVOT = 1e-10


@helper
def _solve_lower(factor: Floats, size: int, values: Floats) -> None:
    """Two rows at a time, which halves the traffic on `values`."""
    for i in range(0, size, 2):
        first = values[i] = values[i] / factor[i, i]
        if i + 1 < size:
            second = (values[i + 1] - first * factor[i, i + 1]) / factor[i + 1, i + 1]
            values[i + 1] = second
            for j in range(np.uint64(i + 2), np.uint64(size)):
                values[j] -= first * factor[i, j] + second * factor[i + 1, j]


@helper
def _append(
    gram: Floats, l2: float, new: int, factor: Floats, order: Ints, size: int, column: Floats
) -> float:
    """Border the factor, and return the share of the new column that the others do not explain."""
    for i in range(size):
        column[i] = gram[new, order[i]]
    _solve_lower(factor, size, column)
    whole = pivot = gram[new, new] + l2
    for i in range(size):
        factor[i, size] = column[i]
        pivot -= column[i] * column[i]
    share: float = pivot / whole if pivot > _SMALLEST_PIVOT * whole else _SMALLEST_PIVOT
    factor[size, size] = np.sqrt(share * whole)
    order[size] = new
    return share


@helper
def _remove(factor: Floats, order: Ints, size: int, place: int, solved: Floats) -> None:
    """Delete a column, and rotate the factor and `solved` back to a triangle of `size` - 1."""
    one = np.uint64(1)
    for i in range(place + 1):
        for j in range(np.uint64(place), np.uint64(size - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(place, size - 1):
        order[i] = order[i + 1]
        length = np.sqrt(factor[i, i] * factor[i, i] + factor[i + 1, i + 1] * factor[i + 1, i + 1])
        cos, sin = factor[i, i] / length, factor[i + 1, i + 1] / length
        for j in range(np.uint64(i), np.uint64(size - 1)):
            factor[size, j] = factor[i + 1, j + one]
        for j in range(np.uint64(i), np.uint64(size - 1)):
            factor[i + 1, j] = cos * factor[size, j] - sin * factor[i, j]
            factor[i, j] = cos * factor[i, j] + sin * factor[size, j]
        above, below = solved[i], solved[i + 1]
        solved[i], solved[i + 1] = cos * above + sin * below, cos * below - sin * above


@helper
def _step(
    w: Floats, signs: Floats, factor: Floats, order: Ints, size: int, solved: Floats, move: Floats
) -> int:
    """Go to the minimum for these signs, dropping each coefficient that reaches zero on the way."""
    while True:
        reach, blocked = 1.0, size
        for i in range(size - 1, -1, -1):
            total = solved[i]
            for j in range(np.uint64(i + 1), np.uint64(size)):
                total -= factor[i, j] * move[j]
            move[i] = total / factor[i, i]
            now, sign = w[order[i]], signs[order[i]]
            if sign * move[i] < 0 and sign * (now + reach * move[i]) <= 0:
                reach, blocked = -now / move[i], i
        for i in range(size):
            w[order[i]] += reach * move[i]
            solved[i] *= 1 - reach
        if blocked == size:
            return size
        w[order[blocked]] = signs[order[blocked]] = 0.0
        _remove(factor, order, size, blocked, solved)
        size -= 1


@vector_kernel
def follow_path(
    gram: Floats,
    xy: Floats,
    l1: Floats,
    l2: Floats,
    positive: bool,
    w: Floats,
    path: Floats,
    ties: Floats,
    factor: Floats,
    order: Ints,
    work: Floats,
) -> int:
    """Solve for each pair of penalties in turn, from `w`, and return the number of steps.

    `ties` gets the sign that a zero coefficient could take at no cost. `work` is seven rows of
    zeros, and `factor` has a spare row.
    """
    columns = len(xy)
    gradient, signs, norms, excess = work[0], work[1], work[2], work[3]
    solved, scratch, before = work[4], work[5], work[6]
    size = steps = zero = 0 * columns  # A literal 0 would compile each callee a second time.
    for j in range(columns):
        norms[j] = np.sqrt(gram[j, j])
        if w[j] != 0:
            signs[j] = 1.0 if w[j] > 0 else -1.0
            order[size] = j
            size += 1
    factored_l2, noise, moved = -1.0, 0.0, True
    for at in range(len(l1)):
        for turn in range(100 + 10 * columns):
            # A factor with a larger l2 still gives descent steps, until renewing it is cheaper.
            if factored_l2 < l2[at] or (factored_l2 > l2[at] and 16 * (turn + 1) > size):
                factored_l2, listed, size = l2[at], size, zero
                for i in range(listed):
                    j = order[i]
                    if (
                        _append(gram, factored_l2, j, factor, order, size, scratch)
                        > _DOUBTFUL_PIVOT
                    ):
                        size += 1
                    else:
                        w[j] = signs[j] = 0.0
                        moved = True
            if moved:
                noise, moved = 0.0, False
                for j in range(columns):
                    gradient[j] = xy[j]
                for i in range(0, size, 2):
                    a, b = order[i], order[i + 1 if i + 1 < size else i]
                    first, second = w[a], w[b] if a != b else 0.0
                    noise += _ROUNDING * (abs(first) * norms[a] + abs(second) * norms[b])
                    for j in range(columns):
                        gradient[j] -= first * gram[a, j] + second * gram[b, j]

            settled = True
            for i in range(size):
                j = order[i]
                solved[i] = gradient[j] - l2[at] * w[j] - l1[at] * signs[j]
                if abs(solved[i]) > noise * norms[j] + _ROUNDING * abs(xy[j]):
                    settled = False
            # The path is piecewise linear, so its last stretch foretells who enters next.
            ahead = 0.0
            if turn == 0 and at > 1 and l1[at - 2] > l1[at - 1]:
                ahead = (l1[at - 1] - l1[at]) / (l1[at - 2] - l1[at - 1])
            waiting = 0
            for j in range(columns):
                pull = gradient[j] + ahead * (gradient[j] - before[j])
                over = (pull if positive else abs(pull)) - l1[at] - noise * norms[j]
                enters = signs[j] == 0 and over > _ROUNDING * l1[at] and norms[j] > 0
                excess[j] = (over if pull > 0 else -over) / norms[j] if enters else 0.0
                waiting += enters
                if turn == 0:
                    before[j] = gradient[j]
            if settled and not waiting and ahead == 0:
                break

            _solve_lower(factor, size, solved)
            patience = 3
            while waiting and patience:
                new = zero
                for j in range(columns):
                    if abs(excess[j]) > abs(excess[new]):
                        new = j
                sign = 1.0 if excess[new] > 0 else -1.0
                excess[new] = 0.0
                waiting -= 1
                share = _append(gram, factored_l2, new, factor, order, size, scratch)
                # What is left of its pull once the columns before it have moved.
                pull = gradient[new] - l1[at] * sign
                for i in range(size):
                    pull -= scratch[i] * solved[i]
                # A column that the others explain can only replace one, and only from an optimum.
                free = share > _DOUBTFUL_PIVOT
                if (free or settled) and sign * pull > noise * norms[new] + _ROUNDING * l1[at]:
                    solved[size], signs[new] = pull / factor[size, size], sign
                    size += 1
                    settled = False
                    patience = 3 if free else 0
                else:
                    patience -= 1
            if not settled:
                size = _step(w, signs, factor, order, size, solved, scratch)
                steps += 1
                moved = True
            elif ahead == 0:
                break
        for j in range(columns):
            path[at, j] = w[j]
            pull = gradient[j] if positive else abs(gradient[j])
            if signs[j] == 0 and noise * norms[j] > 0 and pull > l1[at] - 10 * noise * norms[j]:
                ties[at, j] = 1.0 if positive or gradient[j] > 0 else -1.0
    return steps
