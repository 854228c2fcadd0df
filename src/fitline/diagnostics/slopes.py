"""A model's coefficients on one scale, with the best intervals that there are for them."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.comparing.comparison import Comparison, Entry
from fitline.errors import FitlineError
from fitline.linear.ols.inference import Inference
from fitline.predicting.model import Predictor

_FEW_TERMS = 40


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
    response = equation.response.replace("{}", card.target) if equation else card.target
    if inference := predictor.fitted.statistics():
        return inferred_slopes(inference, response, standardise)
    if not (equation and equation.coefficients):
        raise FitlineError(
            f"The {card.name} model has no coefficients. Plot its importance or effects instead."
        )
    terms = equation.coefficients
    return Slopes(response, tuple(terms), np.array(list(terms.values())))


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


def best_line(comparison: Comparison) -> Entry | None:
    """The best linear model with a slope. With few terms least squares, which has intervals."""
    lines = [
        entry
        for entry in comparison.entries.values()
        if (line := entry.predictor.fitted.as_linear()) and line.coefficients.any()
    ]
    if len(comparison.dataset.design.names) <= _FEW_TERMS:
        lines.sort(key=lambda entry: not entry.predictor.fitted.statistics())
    return lines[0] if lines else None
