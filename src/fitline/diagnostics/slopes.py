"""A model's coefficients on one scale, with the best intervals that there are for them."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.comparing.uncertainty import jackknife
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.ols.inference import INTERCEPT, Inference
from fitline.linear.ols.sandwich import FittedRows, with_errors
from fitline.linear.summary.moments import summarize
from fitline.models import registry
from fitline.models.least_squares import classical_inference
from fitline.models.method import SQUARED_ERROR
from fitline.predicting.model import Predictor
from fitline.wording import counted

_FEW_TERMS = 40
_SCALES = {"log({})": np.log, "sqrt({})": np.sqrt}


@dataclass(frozen=True)
class Slopes:
    target: str
    names: tuple[str, ...]
    estimates: Floats
    bounds: Floats | None = None
    """A row of lower ends and one of upper ends, NaN where a term has none."""
    meaning: str = ""
    """What the bounds are."""
    standardised: bool = False
    """Each is for one standard deviation of its term, and not for one unit."""

    def per_spread(self, spreads: Floats) -> "Slopes":
        bounds = None if self.bounds is None else self.bounds * spreads
        return replace(self, estimates=self.estimates * spreads, bounds=bounds, standardised=True)


def inferred_slopes(inference: Inference, target: str, standardise: bool) -> Slopes:
    terms, first = inference.terms(), int(inference.has_intercept)
    bounds = np.array([terms.robust_lower, terms.robust_upper])
    meaning = f"95% interval ({inference.errors.name})"
    if np.isnan(bounds).all():
        bounds, meaning = np.array([terms.lower, terms.upper]), "95% interval"
    slopes = Slopes(target, inference.names, terms.estimate[first:], bounds[:, first:], meaning)
    variances = inference.x_squares / inference.weight * inference.count / (inference.count - 1)
    return slopes.per_spread(np.sqrt(variances)) if standardise else slopes


def model_slopes(predictor: Predictor, standardise: bool) -> Slopes:
    """Only least squares keeps the spreads that standardising needs."""
    card, equation = predictor.card, predictor.equation
    if inference := predictor.fitted.inference:
        return inferred_slopes(inference, predictor.response, standardise)
    if not (equation and equation.coefficients):
        raise FitlineError(
            f"The {card.name} model has no coefficients. Plot its importance or effects instead."
        )
    terms = equation.coefficients
    return Slopes(predictor.response, tuple(terms), np.array(list(terms.values())))


def entry_slopes(comparison: Comparison, entry: Entry, standardise: bool) -> Slopes:
    """A penalised line has no standard errors, so it gets its range over the folds."""
    predictor, dataset = entry.predictor, comparison.dataset
    slopes = model_slopes(predictor, standardise)
    if slopes.bounds is not None or not predictor.fitted.as_linear():
        return slopes
    places = {name: place for place, name in enumerate(dataset.design.names)}
    columns = [places[name] for name in slopes.names]
    lines = [line for fold in entry.folds if (line := fold.fits[0].as_linear())]
    if len(lines) > 1:
        each = np.array([line.coefficients[columns] for line in lines])
        bounds = np.array([each.min(axis=0), each.max(axis=0)])
        slopes = replace(slopes, bounds=bounds, meaning=f"range over {len(lines)} folds")
    spreads = dataset.summary(dataset.plan.final).x_sd[columns]
    return slopes.per_spread(spreads) if standardise else slopes


def equation_slopes(comparison: Comparison, entry: Entry) -> Slopes | None:
    """The coefficients of a model that has no tests, with such 95% intervals as it allows."""
    fitted, equation = entry.predictor.fitted, entry.predictor.equation
    if fitted.inference or not equation or equation.parts:
        return None
    names = tuple(name for name, value in equation.coefficients.items() if value)
    estimates = np.array([equation.intercept, *(equation.coefficients[name] for name in names)])
    found = _margins_given_terms(comparison, entry)
    margins, meaning = found or _jackknife_margins(comparison, entry, names, estimates)
    if zeros := len(equation.coefficients) - len(names):
        meaning += f" The model leaves {counted(zeros, 'other term')} at 0."
    bounds = None if margins is None else np.array([estimates - margins, estimates + margins])
    return Slopes(comparison.target, (INTERCEPT, *names), estimates, bounds, meaning)


def _jackknife_margins(
    comparison: Comparison, entry: Entry, names: tuple[str, ...], estimates: Floats
) -> tuple[Floats | None, str]:
    if not (refits := jackknife(comparison, entry)):
        return None, "There are too few rows to give these coefficients intervals."
    pairs = zip(refits.preparations, refits.fits, strict=True)
    models = (replace(entry.predictor, preparation=own, fitted=fit) for own, fit in pairs)
    lines = [model.equation for model in models if model.equation]
    each = np.array([[e.intercept, *(e.coefficients.get(n, 0.0) for n in names)] for e in lines])
    # Measured about the estimate itself: the refits may agree in leaving a term out.
    return refits.margin(np.vstack([each, 2 * estimates - each]), 0.95), (
        f"The intervals come from {len(lines)} refits that each leave out part of the rows. They "
        "show how much a coefficient depends on the rows, but not what a penalty takes from it."
    )


def _margins_given_terms(comparison: Comparison, entry: Entry) -> tuple[Floats | None, str] | None:
    """Those of least squares, for a model that is least squares on terms that it chose."""
    dataset, predictor, equation = comparison.dataset, entry.predictor, entry.predictor.equation
    rows = dataset.thinned(dataset.rows_in(dataset.plan.final), samples.SAMPLE.most)
    prepared = predictor.preparation.apply(rows.x)
    x = predictor.fitted.line_rows(prepared)
    if x is prepared or not equation or registry.method(predictor.card.name).loss != SQUARED_ERROR:
        return None
    if not (0 < x.shape[1] < len(rows) - 1 and np.isfinite(x).all()):
        return None, "These rows cannot give the coefficients intervals."
    y = rows.y
    if scale := _SCALES.get(equation.response):
        y = scale(np.maximum(y, y[y > 0].min(initial=1)))
    inference = classical_inference(summarize(x, y, rows.weights), list(equation.coefficients))
    given: Source[FittedRows] = Source([FittedRows(x, y, rows.weights, rows.keys)])
    terms = with_errors(inference, given, dataset.errors).terms()
    # From a sample, independent rows' intervals shrink with the root of their number.
    share = 1.0 if dataset.errors.is_dependent else len(rows) / predictor.card.rows
    shown = np.array([True, *map(bool, equation.coefficients.values())])
    return (terms.robust_upper - terms.estimate)[shown] * np.sqrt(share), (
        f"The intervals ({dataset.errors.name}) take the terms as given. Since the same rows chose "
        "the terms, the real doubt is somewhat larger."
    )


def best_line(comparison: Comparison) -> Entry | None:
    """The best linear model with a slope. With few terms least squares, which has intervals."""
    lines = [entry for entry in comparison.entries.values() if entry.is_line]
    if len(comparison.dataset.design.names) <= _FEW_TERMS:
        lines.sort(key=lambda entry: not entry.predictor.fitted.inference)
    return lines[0] if lines else None
