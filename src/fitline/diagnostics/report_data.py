"""All that the report says beyond the comparison itself, worked out from its rows in memory."""

from dataclasses import dataclass

import numpy as np

from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics import pairs
from fitline.diagnostics.assessment import Assessment, assess
from fitline.diagnostics.checks import Check
from fitline.diagnostics.effects import LARGEST_GROUP, Effect, Importance, effects, importances
from fitline.diagnostics.influence import Leverage, leverage
from fitline.diagnostics.series import SeriesForecasts, series_forecasts
from fitline.diagnostics.shapes import EffectShape, shape_of
from fitline.diagnostics.slopes import Slopes, equation_slopes
from fitline.errors import FitlineError
from fitline.models import registry
from fitline.models.settings import DEGREE, Parameter
from fitline.tables.overview import ColumnFacts, column_facts
from fitline.tuning.bias_variance import BiasVariance, bias_variance
from fitline.tuning.curves import Tuning, tune

_MOST_EFFECTS = 3
_MATERIAL_SHARE = 0.01
_MINOR_PART = 0.2
"""A part of a date whose effect is below this share of its largest part's goes unmentioned."""
_MOST_DESCRIBED_COLUMNS = 500


@dataclass(frozen=True)
class ReportData(Assessment):
    usual_miss: float
    """Nine in ten held-out predictions are within this of the truth."""
    series: SeriesForecasts | None
    importances: list[Importance]
    """Empty where the pick has learned nothing. Time and subjects are not among them."""
    drivers: list[Importance]
    """Those whose importance is both beyond doubt and large enough to matter."""
    idle: list[str]
    """The columns that add too little to matter."""
    shapes: list[EffectShape]
    """The effects of the main drivers."""
    main_pairs: pairs.Pairs | None
    """The target against the first of those."""
    slopes: Slopes | None
    """The equation's coefficients, unless it has its own table of tests."""
    predicted: pairs.Pairs | None
    """Unless the predictions hardly vary."""
    residuals: pairs.Pairs | None
    """Against the column that a check flagged, or else the predictions. Rounding is not drawn."""
    leverage: Leverage | None
    """Where a row sways the equation's line."""
    tunings: list[Tuning]
    bias_variance: BiasVariance | None
    columns: list[ColumnFacts]
    """The target, then the predictors from the most important."""

    def checks_of(self, entry: Entry) -> list[Check]:
        """Its own and, for a line, what sways or tangles least squares, as that does any line."""
        shared = ("influence", "collinearity") if entry.is_line else ()
        return [check for check in self.checks if check.model == entry.name or check.kind in shared]


def report_data(comparison: Comparison, checks: tuple[Check, ...]) -> ReportData:
    assessed, best, scored = assess(comparison, checks), comparison.pick, comparison.scored
    rank, shown = assessed.standing, assessed.equation
    is_baseline = registry.method(comparison.best).is_baseline
    has_learned = rank.skill != "none" and not is_baseline
    ranked = _importances(comparison) if has_learned else []
    least = _MATERIAL_SHARE * best.held_out.rmse + 1e-9 * float(np.ptp(scored.y))
    drivers = [each for each in ranked if each.increase > max(each.uncertainty, least)]
    if len(comparison.features) == 1:  # It has skill, and nothing else to owe it to.
        drivers = ranked
    # A formula's columns are what its author asked about, however little they add.
    has_formula = bool(best.predictor.card.formula)
    asked = ranked if has_formula else drivers
    traceable = [each for each in asked if len(each.columns) <= LARGEST_GROUP]
    idle = [] if has_formula else [each for each in ranked if each.increase <= least]
    found = _effects(comparison, traceable[:_MOST_EFFECTS], ranked)
    is_timeline = comparison.dataset.plan.in_time_order
    paired = pairs.target_pairs(comparison, found[0].column) if found else None
    predicted = pairs.prediction_pairs(comparison, best) if has_learned else None
    is_swayed = any(check.kind == "influence" and check.material for check in checks)
    names = [comparison.target, *(name for each in ranked for name in each.columns)]
    names = list(dict.fromkeys([*names, *comparison.features]))[:_MOST_DESCRIBED_COLUMNS]
    has_errors = has_learned and not rank.is_exact
    misses = abs(scored.y - best.predictions)
    return ReportData(
        **vars(assessed),
        usual_miss=float(np.quantile(misses, 0.9, weights=scored.weights, method="inverted_cdf")),
        series=series_forecasts(comparison),
        importances=ranked,
        drivers=drivers,
        idle=[name for each in idle for name in each.columns],
        shapes=list(map(shape_of, found)),
        main_pairs=paired if paired and not paired.x.levels else None,
        slopes=equation_slopes(comparison, shown) if shown else None,
        predicted=predicted,
        residuals=_residuals(comparison, checks, predicted) if predicted and has_errors else None,
        leverage=leverage(comparison) if is_swayed and shown and shown.is_line else None,
        tunings=_tunings(comparison, shown) if has_learned or comparison.options.models else [],
        bias_variance=_bias_variance(comparison) if has_errors and not is_timeline else None,
        columns=[column_facts(comparison.profiles[name]) for name in names],
    )


def _importances(comparison: Comparison) -> list[Importance]:
    """Time, series and subjects are what is predicted for, and absorbed effects are controls."""
    predictor, timeline = comparison.pick.predictor, comparison.dataset.design.timeline
    subject = predictor.subjects.block.source if predictor.subjects else comparison.options.group
    given = {subject or "", *(timeline.columns + timeline.series if timeline else ())}
    if predictor.card.formula and (inference := predictor.fitted.inference):
        given |= set(inference.layout.absorbed)
    if given >= set(comparison.features):
        return []
    return [each for each in importances(comparison, apart=given) if given.isdisjoint(each.columns)]


def _effects(
    comparison: Comparison, drivers: list[Importance], ranked: list[Importance]
) -> list[Effect]:
    leaders, groups = [each.column for each in drivers], [each.columns for each in ranked]
    found = effects(comparison, leaders, groups=groups) if drivers else []
    largest = dict.fromkeys(leaders, 0.0)
    for effect in found:
        largest[effect.column] = max(largest[effect.column], float(np.ptp(effect.mean)))
    return [each for each in found if np.ptp(each.mean) > _MINOR_PART * largest[each.column]]


def _residuals(
    comparison: Comparison, checks: tuple[Check, ...], predicted: pairs.Pairs
) -> pairs.Pairs:
    for check in checks:
        is_pattern = check.material and check.kind in ("curvature", "spread")
        if is_pattern and check.columns and check.model == comparison.best:
            return pairs.residuals_by(comparison, predicted, check.columns[0])
    return pairs.residual_pairs(predicted)


def _tunings(comparison: Comparison, shown: Entry | None) -> list[Tuning]:
    """Of the pick, the equation's model and those that the user named: one for each parameter."""
    named = comparison.entries if comparison.options.models else ()
    is_small = comparison.rows_used <= samples.REPORT_SLOW_TUNING_ROWS
    names: dict[Parameter, str] = {}
    for name in comparison.best, *([shown.name] if shown else ()), *named:
        method = registry.method(name)
        is_asked = name == comparison.best and name in named and is_small
        is_affordable = _is_plain(comparison, name) and (method.refits_quickly or is_asked)
        if method.parameter and method.parameter is not DEGREE and is_affordable:
            names.setdefault(method.parameter, name)
    dataset, options = comparison.dataset, comparison.options
    found = (tune(dataset, name, options, quick=True) for name in names.values())
    return [tuning for tuning in found if len(tuning.values) > 1]


def _is_plain(comparison: Comparison, name: str) -> bool:
    """Whether refits at a given setting are of this very model: kNN's do not weigh its columns."""
    predictor, parameter = comparison.entries[name].predictor, registry.method(name).parameter
    is_weighed = parameter and parameter.caveat and "scales" in predictor.settings
    return not (is_weighed or predictor.card.formula)


def _bias_variance(comparison: Comparison) -> BiasVariance | None:
    """Only on every row, since a sample's learning curve says nothing of the table's."""
    dataset, model = comparison.dataset, comparison.best
    is_small = comparison.rows_used <= samples.REPORT_REFITS.rows(dataset.design.width**2)
    is_quick = registry.method(model).refits_quickly and _is_plain(comparison, model)
    if not (is_small and is_quick and dataset.count == comparison.rows_used):
        return None
    rivals = {name: entry.held_out.mse for name, entry in comparison.entries.items()}
    try:
        return bias_variance(dataset, model, comparison.options, rivals=rivals, quick=True)
    except FitlineError:  # There are too few rows to halve.
        return None
