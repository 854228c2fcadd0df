"""From what users hand to `fitline.plots` to the records that are drawn."""

from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
import polars as pl

from fitline.api.comparing import Result
from fitline.api.diagnosing import BiasVarianceResult, TuningResult
from fitline.api.inference import Statistics
from fitline.api.model import Model
from fitline.arrays import Floats
from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics import pairs, slopes
from fitline.errors import FitlineError
from fitline.evaluation.curve import ErrorCurve
from fitline.linear.descent.history import History
from fitline.models import registry
from fitline.models.knn import NEIGHBORS
from fitline.models.part_records import PartEffect
from fitline.models.penalized import PENALTY
from fitline.models.settings import DEGREE, Parameter
from fitline.predicting.explain.explainer import BASELINE, Explanation
from fitline.tuning.bias_variance import BiasVariance, bias_variance
from fitline.tuning.curves import Tuning, tune
from fitline.wording import listed

T = TypeVar("T")
Plottable: TypeAlias = Result | tuple[Any, Any]
"""The result of `fit`, or a pair of arrays."""
_ALPHA = replace(PENALTY, symbol="alpha", axis="Penalty, alpha (more is smoother)")


def _refusal(needed: str, given: object) -> FitlineError:
    return FitlineError(f"This plot needs {needed}, not this {type(given).__name__}.")


def needed(given: object, kind: type[T], source: str) -> T:
    """`source` names the functions whose results would do."""
    if not isinstance(given, kind):
        raise _refusal(f"the result of {source}", given)
    return given


def comparison_of(result: object, source: str = "fitline.fit") -> Comparison:
    return needed(result, Result, source).comparison


def name_of(result: object, model: str | None) -> str:
    comparison = comparison_of(result)
    (name,) = registry.model_names([model or comparison.best])
    if name not in comparison.entries:
        raise FitlineError(
            f"This result has {listed(list(comparison.entries), most=12)}, but no {name}. "
            f"Fit again with models=[{name!r}]."
        )
    return name


def entry_of(result: object, model: str | None) -> Entry:
    return comparison_of(result).entries[name_of(result, model)]


def _array_pairs(data: object, names: tuple[str, str]) -> pairs.Pairs:
    if not (isinstance(data, tuple) and len(data) == 2):
        raise _refusal(f"the result of fitline.fit or a pair ({', '.join(names).lower()})", data)
    return pairs.array_pairs(data[0], data[1], names)


def with_rows(found: pairs.Pairs) -> pairs.Pairs:
    if not len(found):
        raise FitlineError(f"No row here has both {found.x.name} and {found.y.name}.")
    return found


def pairs_of(
    data: Plottable, column: str | None, *, numbers: bool = False, training: bool = False
) -> pairs.Pairs:
    """With `training`, only the rows that the final models learned from."""
    if not isinstance(data, Result):
        return with_rows(_array_pairs(data, ("x", "y")))
    features = data.comparison.features
    if column is None and len(features) != 1:
        raise FitlineError(f"Name the predictor to plot: {listed(features, 'or')}.")
    name = features[0] if column is None else column
    found = pairs.target_pairs(data.comparison, name, training)
    if numbers and found.x.levels:
        raise FitlineError(f"This plot needs a column of numbers, but {name} is a category.")
    return with_rows(found)


def predictions_of(data: Plottable, model: str | None) -> pairs.Pairs:
    if isinstance(data, Result):
        return pairs.prediction_pairs(data.comparison, entry_of(data, model))
    given = with_rows(_array_pairs(data, ("Actual", "Predicted")))
    return pairs.Pairs(given.y, given.x, None, given.total, given.missing)


def history_of(descent: object) -> History:
    history = getattr(descent, "history_", None)
    if not isinstance(history, History):
        raise _refusal("a GradientDescentRegressor or SGDRegressor after fit, on one y", descent)
    return history


def tuning_of(tuned: object, model: str | None, paths: bool = False) -> Tuning:
    """Of a result, by default the best model with a parameter; for `paths`, a penalty."""
    if isinstance(tuned, TuningResult):
        return tuned.tuning
    comparison = comparison_of(tuned, "fitline.tune or fitline.fit")
    own = {name: registry.method(name).parameter for name in (comparison.best, *comparison.entries)}
    tunable = (name for name, found in own.items() if found not in (None, DEGREE))
    model = model or next((name for name in tunable if not paths or own[name] is PENALTY), None)
    return tune(comparison.dataset, name_of(tuned, model), comparison.options)


def error_curve_of(
    tuned: Any, model: str | None
) -> tuple[Parameter, ErrorCurve, float, Floats | None]:
    """What was varied, the held-out errors, the chosen value, and any training errors."""
    if isinstance(tuned, Result | TuningResult):
        found = tuning_of(tuned, model)
        return found.parameter, found.curve, found.best, found.training_mse
    if not hasattr(tuned, "mse_path_"):
        estimators = "KNeighborsRegressorCV, LassoCV or ElasticNetCV"
        raise _refusal(f"the result of tune or fit, or a fitted {estimators}", tuned)
    if hasattr(tuned, "n_neighbors_"):
        return NEIGHBORS, ErrorCurve(tuned.candidates_, tuned.mse_path_.T), tuned.n_neighbors_, None
    ratios = np.ravel(tuned.l1_ratio).tolist() if hasattr(tuned, "l1_ratio_") else [None]
    ratio = ratios.index(tuned.l1_ratio_) if len(ratios) > 1 else 0
    alphas = tuned.alphas_[ratio] if np.ndim(tuned.alphas_) == 2 else tuned.alphas_
    errors = np.reshape(tuned.mse_path_, (len(ratios), len(alphas), -1))[ratio]
    return _ALPHA, ErrorCurve(alphas, errors.T), tuned.alpha_, None


def bias_variance_of(found: object, model: str | None) -> BiasVariance:
    if isinstance(found, BiasVarianceResult):
        return found.analysis
    comparison = comparison_of(found, "fitline.bias_variance or fitline.fit")
    name, entries = name_of(found, model), comparison.entries
    rivals = {rival: entry.held_out.mse for rival, entry in entries.items()}
    return bias_variance(comparison.dataset, name, comparison.options, rivals=rivals)


def slopes_of(fitted: Any, model: str | None, standardise: bool) -> slopes.Slopes:
    if isinstance(fitted, Result):
        line = None if model else slopes.best_line(fitted.comparison)
        return slopes.entry_slopes(fitted.comparison, line or entry_of(fitted, model), standardise)
    if isinstance(fitted, Model):
        return slopes.model_slopes(fitted.predictor, standardise)
    summary = fitted.summary() if hasattr(fitted, "predict_interval") else fitted
    if isinstance(summary, Statistics):
        return slopes.inferred_slopes(summary._inference, "y", standardise)
    if np.ndim(getattr(fitted, "coef_", 0)) != 1:
        raise _refusal("a result, a model or a linear estimator fitted to one y", fitted)
    names = getattr(fitted, "feature_names_in_", [f"x{j}" for j in range(len(fitted.coef_))])
    return slopes.Slopes("y", tuple(map(str, names)), fitted.coef_)


def explanation_of(rows: object, row: int) -> Explanation:
    if not isinstance(rows, pl.DataFrame) or BASELINE not in rows.columns:
        raise _refusal("the result of fitline.predict with explain=True", rows)
    if not (isinstance(row, int | np.integer) and -len(rows) <= row < len(rows)):
        raise FitlineError(f"row counts from 0 to {len(rows) - 1:,} here, so it cannot be {row!r}.")
    if rows["prediction"][int(row)] is None:
        raise FitlineError(f"Row {row} has no prediction, so there is nothing to explain.")
    return Explanation.of(rows.row(int(row), named=True))


def parts_of(fitted: object, model: str | None) -> tuple[dict[str, PartEffect], str]:
    """The parts by name, and what they add up to."""
    if isinstance(fitted, Result):
        curved = (name for name, own in fitted.comparison.entries.items() if own.predictor.parts)
        predictor = entry_of(fitted, model or next(curved, None)).predictor
    else:
        predictor = needed(fitted, Model, "fitline.fit, or a model").predictor
    if not predictor.parts:
        raise FitlineError(
            f"This {predictor.card.name} model has no curves. The model smooth has, if it finds a "
            "pattern."
        )
    return {part.name: part for part in predictor.parts}, predictor.response


def part_named(parts: dict[str, PartEffect], name: str | None) -> PartEffect:
    """A pair may be written with `*`, and in either order."""
    if name is None or name in parts:
        return parts[name or next(iter(parts))]
    wanted = {side.strip() for side in str(name).replace("*", "×").split("×")}
    for part in parts.values():
        if wanted == {axis.name for axis in part.axes}:
            return part
    raise FitlineError(f"The model has no part {name!r}. It has {listed([*parts], most=12)}.")
