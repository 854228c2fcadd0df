"""Held-out errors of kNN for every k."""

from collections.abc import Callable

import numpy as np

from fitline.arrays import Floats, Ints, weights_at, weights_or_ones
from fitline.budgets.memory import BLOCK_VALUES


def mean_squared_errors(
    predict: Callable[[Ints], Floats], count: int, rows: Ints, y: Floats, weights: Floats | None
) -> Floats:
    """For each of the `count` predictions that `predict` makes of a row, averaged over targets."""
    y, total = y.reshape(len(y), -1), np.zeros(count)
    shares = weights_or_ones(weights_at(weights, rows), len(rows))
    step = max(1, BLOCK_VALUES // (count * y.shape[1]))
    for start in range(0, len(rows), step):
        run = slice(start, start + step)
        errors = predict(rows[run])
        errors -= y[rows[run], None]
        errors *= errors
        total += (shares[run] @ errors.reshape(len(errors), -1)).reshape(count, -1).mean(axis=1)
    means: Floats = total / shares.sum()
    return means
