"""All that the report says beyond the comparison itself, worked out from its rows in memory."""

from dataclasses import dataclass

import numpy as np

from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics.checks import Check
from fitline.diagnostics.effects import Effect, Importance, effects, importances
from fitline.diagnostics.influence import Leverage, leverage
from fitline.diagnostics.slopes import best_line
from fitline.errors import FitlineError
from fitline.models import registry
from fitline.tuning.bias_variance import BiasVariance, bias_variance
from fitline.tuning.curves import Tuning, tune

_MOST_EFFECTS = 4
_MATERIAL_SHARE = 0.01
_MOST_SEARCHED_VALUES = 20_000
"""On a larger table, a model that searches for its own terms is too slow to refit many times."""
_STAND_IN = "lasso"


@dataclass(frozen=True)
class ReportData:
    comparison: Comparison
    checks: tuple[Check, ...]
    importances: list[Importance]
    drivers: list[str]
    """The columns whose importance is both beyond doubt and large enough to matter."""
    idle: list[str]
    """Those that add too little to matter."""
    effects: list[Effect]
    usual_miss: float
    """Nine in ten held-out predictions are within this of the truth."""
    tunings: list[Tuning]
    leverage: Leverage | None
    bias_variance: BiasVariance | str
    """Or why there is none."""

    @property
    def best(self) -> Entry:
        return self.comparison.entries[self.comparison.best]

    @property
    def columns(self) -> list[str]:
        """The predictors, most important first."""
        return [importance.column for importance in self.importances]


def report_data(comparison: Comparison, checks: tuple[Check, ...]) -> ReportData:
    best, scored = comparison.entries[comparison.best], comparison.scored
    ranked = importances(comparison) if comparison.features else []
    least = _MATERIAL_SHARE * best.held_out.rmse + 1e-9 * float(np.ptp(scored.y))
    drivers = [each.column for each in ranked if each.increase > max(each.uncertainty, least)]
    misses = abs(scored.y - best.predictions)
    return ReportData(
        comparison,
        checks,
        ranked,
        drivers,
        [each.column for each in ranked if each.increase <= least],
        effects(comparison, (drivers or [each.column for each in ranked[:1]])[:_MOST_EFFECTS]),
        float(np.quantile(misses, 0.9, weights=scored.weights, method="inverted_cdf")),
        _tunings(comparison),
        leverage(comparison),
        _bias_variance(comparison),
    )


def _tunings(comparison: Comparison) -> list[Tuning]:
    """The best model of each kind that has a k or a λ; failing that, a line's degree."""
    names: dict[str, str] = {}
    for name in comparison.best, *comparison.entries:
        if parameter := registry.method(name).parameter:
            names.setdefault(parameter, name)
    if not names and best_line(comparison):
        names["degree"] = "ols"
    found = (tune(comparison.dataset, name, comparison.job, quick=True) for name in names.values())
    return [tuning for tuning in found if len(tuning.values) > 1]


def _bias_variance(comparison: Comparison) -> BiasVariance | str:
    entries, dataset = comparison.entries, comparison.dataset

    def is_quick(name: str) -> bool:
        is_line = entries[name].predictor.fitted.as_linear() is not None
        is_small = dataset.sample.x.size <= _MOST_SEARCHED_VALUES
        return is_small or is_line or registry.method(name).parameter is not None

    model = next(filter(is_quick, (comparison.best, *entries)), _STAND_IN)
    rivals = {name: entry.held_out.mse for name, entry in entries.items()}
    try:
        return bias_variance(dataset, model, comparison.job, rivals=rivals, quick=True)
    except FitlineError as reason:
        return str(reason)
