"""Coordinate descent with Anderson extrapolation, for more columns than an exact solve can take."""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.solvers.coordinate import sweep
from fitline.linear.penalized.centred import CentredColumns
from fitline.linear.prediction import vectors_times

_MEMORY = 6


def duality_gap(
    w: Floats, gradient: Floats, errors: float, l1: float, l2: float, positive: bool
) -> tuple[float, float]:
    """A bound on how far the objective is above its minimum, and the objective.

    `gradient` is each column's product with the residuals, and `errors` their sum of squares.
    """
    penalty = l1 * float(np.abs(w).sum()) + l2 / 2 * float(w @ w)
    pull = np.maximum(gradient, 0) if positive else np.abs(gradient)
    objective, largest = errors / 2 + penalty, float(pull.max(initial=0))
    # Two dual points: the residuals shrunk until they are feasible and, given l2, as they are.
    shrink = l1 / largest if largest > l1 else 1.0
    gap = penalty - shrink * float(w @ gradient) + (1 - shrink) ** 2 * errors / 2
    if l2:
        over = np.maximum(pull - l1, 0)
        gap = min(gap, penalty - float(w @ gradient) + float(over @ over) / (2 * l2))
    return max(gap, 0.0), objective


class CoordinateDescent:
    def __init__(self, block: CentredColumns, y: Floats, *, positive: bool) -> None:
        self._block, self._y, self._positive = block, y, positive
        self._squares = block.squares()
        x = block.x
        if block.sparse:
            self._columns = x.data, x.indices.view(f"u{x.indices.itemsize}"), x.indptr.astype(int)
        else:
            self._columns = x.ravel("F"), None, np.arange(x.shape[1] + 1) * len(x)
        self.sweeps = 0

    def solve(self, w: Floats, l1: float, l2: float, tolerance: float, limit: int) -> bool:
        """Improve `w` in place. True if the relative gap is met before `sweeps` passes `limit`."""
        block, usable = self._block, self._squares > 0
        # Nothing bounds the dual without a penalty, so the gradient is judged against its start.
        slack = tolerance * np.sqrt(self._squares.max() * (self._y @ self._y)) * (l1 + l2 == 0)
        residuals = self._y - vectors_times(w, block.x.T)
        while True:
            centred = residuals + (block.means @ w) * block.roots
            gradient = block.correlations(centred)
            errors = float(centred @ centred)
            gap, objective = duality_gap(w, gradient, errors, l1, l2, self._positive)
            pull = np.where((w == 0) & self._positive, gradient, np.abs(gradient))
            if gap <= tolerance * objective or pull.max() <= slack:
                return True
            if self.sweeps >= limit:
                return False
            wanted = usable & ((w != 0) | (pull > l1))
            # Leaving out a few columns saves little, and any that belong would hold up the rest.
            visit = np.flatnonzero(usable if wanted.mean() > 0.8 else wanted)
            residuals = self._extrapolated_sweeps(w, residuals, visit, l1, l2)

    def _extrapolated_sweeps(
        self, w: Floats, residuals: Floats, visit: Ints, l1: float, l2: float
    ) -> Floats:
        block = self._block
        history, shift = np.empty((_MEMORY, len(visit))), float(block.means @ w)
        for past in history:
            shift = sweep(
                *self._columns, block.means, self._squares, visit, l1, l2, self._positive, w,
                residuals, shift,
            )  # fmt: skip
            past[:] = w[visit]
        self.sweeps += _MEMORY
        steps = np.diff(history, axis=0)
        shares = np.linalg.lstsq(steps @ steps.T, np.ones(_MEMORY - 1))[0]
        if not shares.sum() > 0:
            return residuals
        leap = w.copy()
        leap[visit] = shares / shares.sum() @ history[1:]
        leap[leap * w <= 0] = 0
        after: Floats = self._y - vectors_times(leap, block.x.T)

        def objective(w: Floats, residuals: Floats) -> float:
            errors = residuals @ residuals - (block.means @ w) ** 2
            return float(errors / 2 + l1 * np.abs(w).sum() + l2 / 2 * (w @ w))

        if objective(leap, after) >= objective(w, residuals):
            return residuals
        w[:] = leap
        return after
