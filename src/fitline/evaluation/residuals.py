"""Patterns in a model's residuals: bends that it misses, and rows that are far out."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.evaluation.chance import chi_squared_limit, t_limit
from fitline.evaluation.smoothing import coefficients_of, hats, knots_of, score_statistic

_FEWEST_ROWS = 8
_ROWS_PER_CORNER, _MOST_CORNERS = 10, 16
_WORTH_REFINING = 0.05
"""A smaller share saves under 3% of the RMSE."""
_LEAST_DISTANCE = 5.0
_NORMAL_MAD = 0.6745
_MAD_EFFICIENCY = 0.37


@dataclass(frozen=True)
class Bend:
    share: float
    """Of the residuals' variance that the curve explains, beyond a line and beyond chance."""
    clear: bool
    curve: Floats
    """Its height at each row."""


def bend(values: Floats, residuals: Floats, chance: float, units: Ints | None = None) -> Bend:
    count, nothing = len(values), Bend(0.0, False, np.zeros(len(values)))
    if count < _FEWEST_ROWS or not np.ptp(values):
        return nothing
    unit = (values - values.mean()) / np.ptp(values)
    line = np.column_stack([np.ones(count), unit / unit.std()])
    left = residuals - line @ (line.T @ residuals / count)
    total = float(left @ left)

    def fitted(knots: Floats) -> tuple[Floats, Floats, float]:
        """The basis, the curve, and its share."""
        shapes = np.column_stack([unit**2, hats(unit, knots)[:, 1:-1]])
        shapes -= line @ (line.T @ shapes / count)
        lengths = np.linalg.norm(shapes, axis=0)
        basis = shapes[:, lengths > 1e-7] / lengths[lengths > 1e-7]
        curve = basis @ coefficients_of(basis, left)
        kept = (1 - curve @ curve / (total or 1)) * (count - 2) / (count - 2 - basis.shape[1])
        return basis, curve, float(np.clip(1 - kept, 0, 1))

    basis, curve, share = fitted(knots_of(unit))
    if not ((freedom := basis.shape[1]) and total):
        return nothing
    explained, spare = float(curve @ curve), count - 2 - freedom
    rest = max(total - explained, 1e-12 * total)
    clear = score_statistic(basis, left, units) > chi_squared_limit(freedom, chance)
    # That cannot exceed the number of rows. So an F test counts too, if most rows gain much.
    if (
        not clear
        and units is None
        and np.median(np.abs(left - curve)) < 0.6 * np.median(np.abs(left))
        and rest < explained
    ):
        clear = bool(np.sqrt(explained / rest * spare) > t_limit(spare, chance / freedom**2))
    # Few corners make the stronger test, but would understate a curve with sharp turns.
    if share > _WORTH_REFINING and (corners := min(count // _ROWS_PER_CORNER, _MOST_CORNERS)) > 2:
        finer = fitted(np.unique(np.quantile(unit, np.linspace(0, 1, corners), method="nearest")))
        curve, share = max((curve, share), finer[1:], key=lambda each: each[1])
    return Bend(share, clear, curve)


def far_out(scores: Floats, chance: float) -> Ints:
    """The rows that normal noise would not give, judged by the median absolute deviation."""
    distances = np.abs(scores - np.median(scores))
    usual = np.median(distances) / _NORMAL_MAD
    if len(scores) < _FEWEST_ROWS or not usual:
        return np.empty(0, np.int64)
    limit = t_limit(1 + _MAD_EFFICIENCY * len(scores), chance / len(scores))
    return np.flatnonzero(distances > max(limit, _LEAST_DISTANCE) * usual)


def evened(residuals: Floats, weights: Floats | None) -> Floats:
    """Times the roots of the weights, if those are precisions and so make the sizes more alike."""
    if weights is None:
        return residuals
    return max(
        residuals,
        residuals * np.sqrt(weights),
        key=lambda r: np.abs(r).sum() / (np.linalg.norm(r) or 1),
    )
