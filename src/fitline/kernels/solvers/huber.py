"""The loops of Huber regression."""

from fitline.arrays import Floats
from fitline.kernels.llvm.compiler import vector_kernel


@vector_kernel
def weigh_rows(
    fitted: Floats, y: Floats, weights: Floats, height: float, scale: float, epsilon: float,
    clipped: Floats, kept: Floats,
) -> tuple[float, float, float]:  # fmt: skip
    """The loss, and its slopes along the intercept and the scale. `weights` may be empty.

    Fills in each row's residual in scales, `clipped` to ε, and the share of it that this `kept`.
    `fitted` becomes the slope of the loss along each row's fit.
    """
    loss = along_intercept = along_scale = 0.0
    for i in range(len(y)):
        weight = weights[i] if len(weights) else 1.0
        error = (y[i] - fitted[i] - height) / scale
        inner = min(max(error, -epsilon), epsilon)
        clipped[i], kept[i] = inner, epsilon / max(abs(error), epsilon)
        fitted[i] = -2 * weight * inner
        loss += weight * (1 + inner * (2 * error - inner))
        along_intercept -= 2 * weight * inner
        along_scale += weight * (1 - inner * inner)
    return scale * loss, along_intercept, along_scale


@vector_kernel
def solve_within(lower: Floats, values: Floats, least: float, most: float) -> None:
    """Solve in place, given a Cholesky factor, with the last unknown held between two bounds."""
    last = len(values) - 1
    for i in range(last + 1):
        known = 0.0
        for j in range(i):
            known += lower[i, j] * values[j]
        values[i] = (values[i] - known) / lower[i, i]
    for i in range(last, -1, -1):
        solved = values[i] / lower[i, i]
        values[i] = solved = min(max(solved, least), most) if i == last else solved
        for j in range(i):
            values[j] -= lower[i, j] * solved
