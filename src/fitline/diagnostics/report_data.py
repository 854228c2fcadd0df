"""All that the report says beyond the comparison itself, worked out from its rows in memory."""

from dataclasses import dataclass

import numpy as np

from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics import pairs
from fitline.diagnostics.checks import Check
from fitline.diagnostics.effects import Effect, Importance, effects, importances
from fitline.diagnostics.influence import Leverage, leverage
from fitline.diagnostics.one_predictor import NeighborCurves, neighbor_curves
from fitline.diagnostics.slopes import Slopes, best_line, entry_slopes
from fitline.errors import FitlineError
from fitline.models import registry
from fitline.models.combination import Combination
from fitline.models.knn import NEIGHBORS
from fitline.models.settings import DEGREE, Parameter
from fitline.tuning.bias_variance import BiasVariance, bias_variance
from fitline.tuning.curves import Tuning, tune

_MOST_EFFECTS = 4
_MATERIAL_SHARE = 0.01
_PAIRED_COLUMNS = 10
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
    target_pairs: list[pairs.Pairs]
    """The target against each of the columns that matter most."""
    neighbor_fits: tuple[pairs.Pairs, NeighborCurves] | None
    """What k does on the first number among those, if k was tuned."""
    slopes: tuple[str, Slopes] | None
    """The best line's name and standardised coefficients."""
    predicted: pairs.Pairs
    residuals_by: dict[str, pairs.Pairs]
    """Against a column that a check flagged, and against those that matter most."""
    quantiles: pairs.NormalQuantiles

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
    columns, tunings = [each.column for each in ranked], _tunings(comparison)
    paired = [pairs.target_pairs(comparison, column) for column in columns[:_PAIRED_COLUMNS]]
    few = [p.sampled(samples.DRAWN_NEIGHBOR_ROWS) for p in paired if len(p) and not p.x.levels]
    tuned_k = any(tuning.parameter is NEIGHBORS for tuning in tunings)
    line, predicted = best_line(comparison), pairs.prediction_pairs(comparison, best)
    flagged = [c for k in checks if k.model == comparison.best and k.material for c in k.columns]
    examined = list(dict.fromkeys(c for c in [*flagged[:1], *columns] if c in comparison.features))
    return ReportData(
        comparison,
        checks,
        ranked,
        drivers,
        [each.column for each in ranked if each.increase <= least],
        effects(comparison, (drivers or columns[:1])[:_MOST_EFFECTS]),
        float(np.quantile(misses, 0.9, weights=scored.weights, method="inverted_cdf")),
        tunings,
        leverage(comparison),
        _bias_variance(comparison),
        [each for each in paired if len(each)],
        (few[0], neighbor_curves(few[0])) if few and tuned_k else None,
        (line.predictor.card.name, entry_slopes(comparison, line, True)) if line else None,
        predicted,
        {column: pairs.residuals_by(comparison, predicted, column) for column in examined[:2]},
        pairs.normal_quantiles(scored.y - best.predictions),
    )


def _tunings(comparison: Comparison) -> list[Tuning]:
    """The best model of each kind that has a parameter; failing that, a line's degree."""
    names: dict[Parameter, str] = {}
    is_small = len(comparison.dataset.sample) <= samples.REPORT_TUNED_SEARCH_ROWS
    for name in comparison.best, *comparison.entries:
        method = registry.method(name)
        is_affordable = method.refits_quickly or (name == comparison.best and is_small)
        if (parameter := method.parameter) and parameter is not DEGREE and is_affordable:
            names.setdefault(parameter, name)
    if not names and best_line(comparison):
        names[DEGREE] = "ols"
    found = (
        tune(comparison.dataset, name, comparison.options, quick=True) for name in names.values()
    )
    return [tuning for tuning in found if len(tuning.values) > 1]


def _bias_variance(comparison: Comparison) -> BiasVariance | str:
    entries, dataset = comparison.entries, comparison.dataset

    def is_quick(name: str) -> bool:
        is_line = entries[name].predictor.fitted.as_linear() is not None
        is_small = dataset.sample.x.size <= samples.REPORT_SEARCH_VALUES
        is_single = not isinstance(registry.method(name), Combination)
        return (is_small and is_single) or is_line or registry.method(name).refits_quickly

    model = next(filter(is_quick, (comparison.best, *entries)), _STAND_IN)
    rivals = {name: entry.held_out.mse for name, entry in entries.items()}
    try:
        return bias_variance(dataset, model, comparison.options, rivals=rivals, quick=True)
    except FitlineError as reason:
        return str(reason)
