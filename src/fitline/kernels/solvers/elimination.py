"""Regresses each column on those before it, in double-double, from their products."""

import math

from fitline.arrays import Bools, Floats
from fitline.kernels.doubled import add_product, add_scaled, divide
from fitline.kernels.llvm.compiler import kernel


@kernel
def eliminate(
    work: Floats,
    residuals: Floats,
    noise: Floats,
    kept: Bools,
    found: Floats,
    first: int,
    last: int,
    start: int,
    stop: int,
) -> None:
    """Gauss-Jordan elimination in the columns' own order, so that later ones are the redundant.

    Row `i` of `work` comes as the products of column `i` with the predictors, then its mean, and
    `residuals` as the squares. It leaves the squares of the residuals there, and in `found[i]`,
    which comes as zeros, the coefficients on the kept predictors before it and then the intercept.
    For a kept predictor it leaves the factors and the mean of its residual, scaled to length 1.

    A residual that errors in the columns could account for becomes exactly 0. The lengths of those
    errors are `noise[0]` when a predictor is regressed, and `noise[1]` when a target is.

    One call takes the predictors from `first` to `last` out of the rows from `start` to `stop`.
    """
    predictors = len(kept)
    for i in range(start, stop):
        row, residual = work[i], (residuals[0, i], residuals[1, i])
        for k in range(first, min(i, last)):
            product, factor = (row[0, k], row[1, k]), (0.0, 0.0)
            if kept[k]:
                factor = divide((-product[0], -product[1]), (residuals[0, k], residuals[1, k]))
                add_scaled(row, work[k], factor)
                residual = add_product(residual, factor, product)
            row[0, k], row[1, k] = factor
        residuals[0, i], residuals[1, i] = residual
        if last < min(i + 1, predictors):
            continue
        kind = 0 if i < predictors else 1
        doubt = noise[kind, i]
        for k in range(min(i, predictors)):
            doubt += abs(row[0, k]) * noise[kind, k]
        real = math.sqrt(residual[0]) > doubt
        if not real:
            residuals[0, i] = residuals[1, i] = 0.0
        if i < predictors:
            kept[i] = real
        scale = 1.0
        if real and i < predictors:
            scale = found[i, i] = 1 / math.sqrt(residual[0])
        for k in range(min(i, predictors)):
            found[i, k] = row[0, k] * scale if real and i < predictors else 0.0 - row[0, k]
        found[i, predictors] = row[0, predictors] * scale
