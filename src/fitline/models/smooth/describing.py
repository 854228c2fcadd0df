"""The fitted parts as records that views can show."""

from statistics import NormalDist

import numpy as np

from fitline.arrays import Floats
from fitline.models.part_records import PartAxis, PartEffect
from fitline.models.smooth.covariates import Axis
from fitline.models.smooth.parts import FittedPart
from fitline.wording import listed

_BAND = NormalDist().inv_cdf(0.975)
_NAMED_DAYS = 6


def part_effect(part: FittedPart) -> PartEffect:
    axes = tuple(map(_axis, part.axes))
    shown = tuple(slice(len(axis.values)) for axis in axes)
    effect: Floats = part.heights[shown]
    lower, upper = (
        None if part.errors is None else effect + side * _BAND * part.errors[shown]
        for side in (-1, 1)
    )
    goes_on = part.edges[0].goes_on, part.edges[1].goes_on
    return PartEffect(part.label, part.size, part.freedom, axes, effect, lower, upper, goes_on)


def _axis(axis: Axis) -> PartAxis:
    covariate, name = axis.covariate, axis.covariate.label
    if covariate.has_levels:
        labels = covariate.level_labels
        names = tuple(labels[place] for place in axis.knots.astype(int).tolist())
        rest = (
            ("(other days)",) if covariate.rules else ("(any other)",) * (len(names) < len(labels))
        )
        return PartAxis(name, "levels", names + rest)
    if covariate.aspect == "missing" or (covariate.block.kind == "boolean" and axis.size == 2):
        return PartAxis(name, "levels", ("no", "yes"))
    if covariate.is_trend:
        return PartAxis(name, "date", axis.knots + covariate.block.origin)
    return PartAxis(
        name, "day of year" if covariate.aspect == "time of year" else "number", axis.knots
    )


def special_days_sentence(part: FittedPart, response: str) -> str:
    """For the part that holds a date's special days."""
    covariate = part.axes[0].covariate
    effects = part.heights[:-1] - part.heights[-1]
    order = np.argsort(-abs(effects)).tolist()
    largest = [f"{covariate.rules[place].label} ({effects[place]:+.3g})" for place in order]
    return (
        f"Some days of {covariate.block.source} stand out year after year. Against an ordinary "
        f"day, {response} changes most on {listed(largest, most=_NAMED_DAYS)}."
    )
