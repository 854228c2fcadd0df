"""The elastic net by Newton's method on the residuals, for far more columns in use than rows.

With `w(r) = soft(X'r, l1) / l2`, the residuals minimise `½‖r‖² − y'r + ½ l2 ‖w(r)‖²`. That is
piecewise quadratic, so a step which keeps the signs of `w` lands on the exact solution.
"""

import numpy as np

from fitline.arrays import Bools, Floats

_STEPS = 60
_HALVINGS = 30
_WORST_CONDITION = 1e7


class DualNewton:
    def __init__(self, x: Floats, y: Floats, w: Floats, *, positive: bool) -> None:
        self._x, self._y, self._positive = x, y, positive
        self._residuals = y - x @ w
        self._in_use = np.zeros(x.shape[1], np.bool_)
        self._products = np.zeros((len(y), len(y)))
        self.steps = 0

    def solve(self, w: Floats, l1: float, l2: float) -> bool:
        """Put the solution in `w`, or return False when `l2` is too small for this method."""
        from scipy.linalg import lapack

        def shrunk(pull: Floats) -> Floats:
            return np.asarray(pull - pull.clip(-np.inf if self._positive else -l1, l1))

        x, residuals = self._x, self._residuals
        pull = residuals @ x
        for _ in range(_STEPS):
            self.steps += 1
            over = shrunk(pull)
            self._use(over != 0)
            if self._products.trace() > _WORST_CONDITION * l2:
                return False
            slope = l2 * (self._y - residuals) - x @ over
            curvature = self._products + l2 * np.eye(len(x))
            step = lapack.dposv(curvature.T, slope, lower=True, overwrite_a=True)[1]
            change = step @ x
            if (np.sign(after := shrunk(pull + change)) == np.sign(over)).all():
                residuals += step
                w[:] = after / l2
                return True
            length, linear, square = 1.0, step @ (residuals - self._y), step @ step / 2
            for _ in range(_HALVINGS):
                gain = over @ over - after @ after - 2 * l2 * length * (linear + length * square)
                if gain >= 1e-4 * length * (slope @ step):
                    break
                length /= 2
                after = shrunk(pull + length * change)
            residuals += length * step
            pull += length * change
        return False

    def _use(self, wanted: Bools) -> None:
        """Keep `XX'` of the columns in use up to date."""
        for sign, changed in (1, wanted & ~self._in_use), (-1, self._in_use & ~wanted):
            if changed.any():
                columns = self._x[:, changed]
                self._products += sign * (columns @ columns.T)
        self._in_use = wanted
