"""One step of batch gradient descent: `w ← w - η slope`, and then the penalties' pull."""

from fitline.arrays import Floats
from fitline.kernels.llvm.compiler import kernel

MEAN, PULL, L1, L2, LEAST_MOVE, LAST_WEIGHT, LAST_SLOPE, TABLE_SIZE = range(8)
"""The rows of a `table` with an entry for each weight. PULL is its column's covariance with y."""


@kernel
def take_step(
    table: Floats, weights: Floats, spread: Floats, moved: Floats,
    y_mean: float, y_variance: float, rate: float, automatic: bool, run: int,
) -> tuple[float, int, bool]:  # fmt: skip
    """Fill in `moved`, the next weights. `spread` is the covariance matrix times `weights`.

    Returns the penalised loss at `weights`, the new `run` and whether the move was negligible.
    An `automatic` step has momentum, which grows with the `run` of steps that it has helped.
    """
    bias = -y_mean
    for j in range(len(weights)):
        bias += table[MEAN, j] * weights[j]
    variance, penalty, agreement, is_still, push = y_variance, 0.0, 0.0, True, run / (run + 3)
    for j, weight in enumerate(weights):
        l1, l2, pull = table[L1, j], table[L2, j], table[PULL, j]
        variance += weight * (spread[j] - 2 * pull)
        penalty += l1 * abs(weight) + l2 * weight * weight / 2
        slope = spread[j] - pull + bias * table[MEAN, j]
        ahead = weight + push * (weight - table[LAST_WEIGHT, j])
        slope_ahead = slope + push * (slope - table[LAST_SLOPE, j])
        new = ahead - rate * (slope_ahead if automatic else slope + l2 * weight)
        new -= min(max(new, -rate * l1), rate * l1)
        if automatic:
            new /= 1 + rate * l2
        is_still &= abs(new - ahead) <= table[LEAST_MOVE, j] + 4e-16 * abs(new)
        agreement += (new - ahead) * (new - weight)
        moved[j], table[LAST_WEIGHT, j], table[LAST_SLOPE, j] = new, weight, slope
    loss = (max(variance, 0.0) + bias * bias) / 2 + penalty
    return loss, run + 1 if automatic and agreement > 0 else 0, is_still
