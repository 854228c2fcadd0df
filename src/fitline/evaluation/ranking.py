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
_LEVEL_SHARE = 0.2
"""A model that is further behind is not picked, however uncertain the gap."""
_WINSORISED_SHARE, _MOST_WINSORISED = 0.05, 12
"""On 24 small tables, capping so many errors cut the pick's excess RMSE from 7% to 5%."""
_STEADIER_SHARE = 0.02
"""Capping moves a gap by this much even where no row stands out."""
_TINY_TABLE_SLACK, _MOST_SLACK = 30.0, 0.25
"""Over the rows squared: 21% of the RMSE for a dozen, and 1% for 55. So few rows cannot even tell
a gap's uncertainty, and a flexible model beats a true line by that much by luck."""
_AMONG_MANY, _FAR_AHEAD = 1.75, 0.3
"""Over five periods, one of a dozen models leads by its uncertainty by luck. So a lead on a
timeline must be this many times larger, or this share of the RMSE."""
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
        spread = math.sqrt(self.total.y_squares / self.total.weight) or abs(self.total.y_mean)
        self.rounding = _ROUNDING_SHARE * spread
        self._residuals = residuals
        self._weights = weights_or_ones(weights, residuals.shape[1])

    def order(self, models: Sequence[int]) -> list[int]:
        return sorted(models, key=lambda model: self.rmse[model])

    def pick(self, models: Sequence[int], unbounded: Sequence[int] = ()) -> int:
        """The simplest model that ties with the lowest error, unless a few rows made that lowest.

        Another sample would have other such rows. So a model that the RMSE cannot tell from the
        leader takes over if its winsorised RMSE is lower. The `unbounded` do not: when a link
        overshoots, a few large errors are the model's own fault. Nor does a biased model, since
        on a skewed target capping rewards aiming at the median.
        """
        lowest = self.order(models)[0]
        gaps = {model: self.gap(model, lowest) for model in models}
        steady, farthest = self._winsorised_rmse(lowest), _LEVEL_SHARE * self.rmse[lowest]
        steadier = [
            model
            for model, gap in gaps.items()
            if model not in unbounded
            and not (gap.clear or self._is_biased(model))
            and gap.rmse <= farthest
            and steady[model] + self.rounding < (1 - _STEADIER_SHARE) * steady[lowest]
        ]
        if steadier:
            return min(steadier, key=lambda model: steady[model])
        slack = min(_TINY_TABLE_SLACK / self.total.count**2, _MOST_SLACK)

        def ties(model: int) -> bool:
            bar = 1 + max(slack, 0 if gaps[model].clear else IMMATERIAL_SHARE)
            both = self.rmse, steady
            return all(errors[model] <= bar * errors[lowest] + self.rounding for errors in both)

        return min(filter(ties, models))

    def _is_biased(self, model: int) -> bool:
        residuals = self._residuals[model]
        bias = np.average(residuals, weights=self._weights)
        return bool(abs(bias) > _STANDARD_ERRORS * _error_of_mean(residuals, self._weights))

    def _winsorised_rmse(self, lowest: int) -> Floats:
        """With no row counting for more than the worst but a few do for the model `lowest`."""
        squares = self._residuals**2 * self._weights
        rows = squares.shape[1]
        if rows < self.total.count:  # So large a table needs no steadying.
            return self.rmse
        capped = min(int(_WINSORISED_SHARE * rows), _MOST_WINSORISED)
        cap = np.sort(squares[lowest])[-1 - capped] if capped else np.inf
        return np.asarray(np.sqrt(np.minimum(squares, cap).sum(axis=1) / self._weights.sum()))

    def pick_forward(self, models: Sequence[int], favoured: int, baselines: Sequence[int]) -> int:
        """On a timeline a few periods decide, and luck with them. So `favoured` gives way only to
        a model that is clearly ahead, or to a baseline that does as well."""
        gaps = {model: self.gap(favoured, model) for model in models}
        far = _FAR_AHEAD * self.rmse[favoured]
        ahead = [
            model
            for model, gap in gaps.items()
            if gap.material and gap.clear and gap.rmse > min(_AMONG_MANY * gap.uncertainty, far)
        ]
        # Where there is no season, repeating one only starts from an older value.
        leads = {model: self.gap(baselines[0], model) for model in baselines[1:]}
        apt = [*baselines[:1], *(m for m, lead in leads.items() if lead.rmse > 0 and lead.clear)]
        level = [m for m in apt if gaps[m].rmse > 0 or not gaps[m].material]
        return self.pick([*ahead, *level] or [favoured])

    def gap(self, model: int, other: int) -> Gap:
        gap, better = self.rmse[model] - self.rmse[other], self.rmse[[model, other]].min()
        both = self.rmse[model] + self.rmse[other]
        # MSE₁ − MSE₂ = (RMSE₁ − RMSE₂)(RMSE₁ + RMSE₂).
        uncertainty = _STANDARD_ERRORS * self._mse_gap_error(model, other) / both if both else 0.0
        visible = abs(gap) > max(_INVISIBLE_SHARE * better, self.rounding)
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
    return float(np.hypot.reduce(deviations)) * math.sqrt(len(values) / (len(values) - 1))
