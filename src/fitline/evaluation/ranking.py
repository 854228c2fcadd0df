"""Which model to pick, and whether its lead is real."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from fitline.arrays import Floats, weights_or_ones
from fitline.evaluation.metrics import Errors

_STANDARD_ERRORS = 2.0
IMMATERIAL_SHARE = 0.01
"""A gap in RMSE below this share of the better one is too small to matter."""
_INVISIBLE_SHARE = 1e-4
_ROUNDING_SHARE = 1e-9


@dataclass(frozen=True)
class Gap:
    """How much higher one model's held-out RMSE is than another's."""

    rmse: float
    uncertainty: float
    """Two standard errors of `rmse`."""
    clear: bool
    material: bool


class Ranking:
    """Compares models, numbered from the simplest, on the same held-out rows.

    `folds` are the totals of each held-out set. `residuals` has a row for each model, and may
    cover only a sample of the rows.
    """

    def __init__(self, folds: Sequence[Errors], residuals: Floats, weights: Floats | None) -> None:
        self._folds = [fold for fold in folds if fold.count]
        self.total = reduce(Errors.merge, self._folds)
        self.rmse = np.sqrt(self.total.squared / self.total.weight)
        self._residuals = residuals
        self._weights = weights_or_ones(weights, residuals.shape[1])

    def order(self, models: Sequence[int]) -> list[int]:
        return sorted(models, key=lambda model: self.rmse[model])

    def pick(self, models: Sequence[int]) -> int:
        """The simplest model whose gap to the lowest error is both uncertain and immaterial."""
        lowest = self.order(models)[0]
        gaps = {model: self.gap(model, lowest) for model in models}
        return min(model for model, gap in gaps.items() if not (gap.clear or gap.material))

    def pick_forward(self, models: Sequence[int], favoured: int, baselines: Sequence[int]) -> int:
        """On a timeline a few periods decide, and luck with them. So `favoured` gives way only to
        a model that is clearly ahead, or to a baseline that does as well."""
        gaps = {model: self.gap(favoured, model) for model in models}
        ahead = [m for m, gap in gaps.items() if gap.rmse > 0 and gap.material and gap.clear]
        level = [m for m in baselines if gaps[m].rmse > 0 or not gaps[m].material]
        return self.pick([*ahead, *level] or [favoured])

    def gap(self, model: int, other: int) -> Gap:
        gap, better = self.rmse[model] - self.rmse[other], self.rmse[[model, other]].min()
        both = self.rmse[model] + self.rmse[other]
        # MSE₁ − MSE₂ = (RMSE₁ − RMSE₂)(RMSE₁ + RMSE₂).
        uncertainty = _STANDARD_ERRORS * self._mse_gap_error(model, other) / both if both else 0.0
        spread = math.sqrt(self.total.y_squares / self.total.weight) or abs(self.total.y_mean)
        visible = abs(gap) > max(_INVISIBLE_SHARE * better, _ROUNDING_SHARE * spread)
        return Gap(
            float(gap),
            float(uncertainty),
            clear=bool(visible and abs(gap) > uncertainty),
            material=bool(visible and abs(gap) > IMMATERIAL_SHARE * better),
        )

    def _mse_gap_error(self, model: int, other: int) -> float:
        """The larger of what rows and folds say: rows alone would miss groups and drift."""
        by_row = _error_of_mean(
            self._residuals[model] ** 2 - self._residuals[other] ** 2, self._weights
        )
        by_row *= math.sqrt(len(self._weights) / self.total.count)
        weights = np.array([fold.weight for fold in self._folds])
        gaps = np.array([fold.squared[model] - fold.squared[other] for fold in self._folds])
        return max(by_row, _error_of_mean(gaps / weights, weights))


def _error_of_mean(values: Floats, weights: Floats) -> float:
    if len(values) < 2:
        return 0.0
    shares = weights / weights.sum()
    deviations = shares * (values - shares @ values)
    return float(np.linalg.norm(deviations)) * math.sqrt(len(values) / (len(values) - 1))
