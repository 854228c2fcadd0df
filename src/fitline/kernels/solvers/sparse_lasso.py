"""Coordinate descent for the elastic net on the Gram matrix `M − means means'`, with `M` sparse."""

import numpy as np

from fitline.arrays import Array, Floats
from fitline.kernels.llvm.compiler import helper, vector_kernel

_SWEEPS_PER_LEAP = 4


@helper
def _objective(
    now: Floats, before: Floats, reach: float, xy: Floats, means: Floats, l1: float, l2: float
) -> float:
    """At `now + reach (now − before)`. The pulls are linear in the coefficients, so go along."""
    total = height = 0.0
    for j in range(len(xy)):
        w = now[0, j] + reach * (now[0, j] - before[0, j])
        pull = now[1, j] + reach * (now[1, j] - before[1, j])
        total += l1 * abs(w) + w * (l2 * w - xy[j] - pull) / 2
        height += means[j] * w
    return total - height * height / 2


@helper
def _leap(now: Floats, before: Floats, xy: Floats, means: Floats, l1: float, l2: float) -> None:
    """Go on in the last direction while that helps, as sweeps crawl along a flat valley."""
    reach, trial, least = 0.0, 0.5, _objective(now, before, 0.0, xy, means, l1, l2)
    while trial < 1e4:
        value = _objective(now, before, trial, xy, means, l1, l2)
        if not value < least - 1e-14 * abs(least):
            break
        reach, trial, least = trial, 2 * trial, value
    for part in range(2):
        for j in range(len(xy)):
            value = now[part, j]
            now[part, j] += reach * (value - before[part, j])
            before[part, j] = value


@vector_kernel
def descend_sparse(
    matrix: tuple[Array, Array, Floats], means: Floats, variances: Floats, xy: Floats, l1: float,
    l2: float, enough: float, sweeps: int, now: Floats, before: Floats,
) -> bool:  # fmt: skip
    """Sweep until the squared moves of the fit add up to no more than `enough`, and say if they do.

    `now` holds the coefficients `w` and the pulls `xy − M w`. `before` is an earlier such pair, and
    both are brought up to date.
    """
    starts, indices, data = matrix
    w, pulls = now[0], now[1]
    for sweep in range(sweeps):
        if sweep % _SWEEPS_PER_LEAP == 0:
            _leap(now, before, xy, means, l1, l2)
        height = moved = 0.0
        for j in range(len(w)):
            height += means[j] * w[j]
        for j in range(len(w)):
            pull = pulls[j] + means[j] * height + variances[j] * w[j]
            best = (pull - min(max(pull, -l1), l1)) / (variances[j] + l2) if variances[j] else 0.0
            move = best - w[j]
            if move:
                for k in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
                    pulls[np.uint32(indices[k])] -= move * data[k]
                w[j] = best
                height += move * means[j]
                moved += variances[j] * move * move
        if moved <= enough:
            return True
    return False
