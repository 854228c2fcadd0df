"""The equations of kernel ridge regression, `(K + λ/w) a = y`, in float32."""

from ctypes import CFUNCTYPE, byref, c_int, c_void_p

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import blas

from fitline.arrays import Array, Floats

LEAST_PENALTY = 1e-5
"""Rounding similarities to float32 moves their eigenvalues by nearly this much."""
_GREATEST_PENALTY = 1e12
_CHOLESKY = CFUNCTYPE(None, *[c_void_p] * 5)(
    get_cython_function_address("scipy.linalg.cython_lapack", "spotrf")
)
"""SciPy's own wrapper keeps the interpreter's lock, which would stop the other folds."""


class RidgeSystem:
    """Factored once, for any number of targets. Each row's penalty is λ over its weight."""

    def __init__(self, similarities: Array, penalties: Floats) -> None:
        penalties = np.clip(penalties, LEAST_PENALTY, _GREATEST_PENALTY)
        while True:
            matrix = np.array(similarities, np.float32, order="C")
            matrix.ravel()[:: len(matrix) + 1] += penalties
            side, stride, failed = c_int(len(matrix)), c_int(max(len(matrix), 1)), c_int()
            _CHOLESKY(b"L", byref(side), matrix.ctypes.data, byref(stride), byref(failed))
            if not failed.value:
                self._factor = matrix.T
                return
            if penalties.min() > 1:
                raise FloatingPointError("the similarities are not finite")
            # Many nearly equal rows make the rounding add up.
            penalties = np.maximum(penalties, 4 * penalties.min())

    def solve(self, targets: Array) -> Array:
        """A column at a time, as LAPACK's solver would first copy the factor into blocks."""
        solution = np.array(targets.T, np.float32, order="C")
        for column in np.atleast_2d(solution) if solution.size else ():
            halfway = blas.strsv(self._factor, column, lower=1)
            column[:] = blas.strsv(self._factor, halfway, lower=1, trans=1)
        return solution.T
