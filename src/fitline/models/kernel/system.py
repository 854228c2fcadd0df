"""The equations of kernel ridge regression, `(K + λ/w) a = y`, in float32."""

import numpy as np
from scipy.linalg import lapack

from fitline.arrays import Array, Floats

LEAST_PENALTY = 1e-5
"""Rounding similarities to float32 moves their eigenvalues by nearly this much."""
_GREATEST_PENALTY = 1e12


class RidgeSystem:
    """Factored once, for any number of targets. Each row's penalty is λ over its weight."""

    def __init__(self, similarities: Array, penalties: Floats) -> None:
        penalties = np.clip(penalties, LEAST_PENALTY, _GREATEST_PENALTY)
        while True:
            matrix = similarities.copy()
            matrix.ravel()[:: len(matrix) + 1] += penalties
            self._factor, failed = lapack.spotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
            if not failed:
                return
            if penalties.min() > 1:
                raise FloatingPointError("the similarities are not finite")
            # Many nearly equal rows make the rounding add up.
            penalties = np.maximum(penalties, 4 * penalties.min())

    def solve(self, targets: Array) -> Array:
        solution: Array = lapack.spotrs(self._factor, targets.astype(np.float32), lower=1)[0]
        return solution
