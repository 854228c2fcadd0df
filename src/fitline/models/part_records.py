"""The parts of a model that is a sum of curves, levels' effects and surfaces, as plain records."""

from dataclasses import dataclass
from typing import Literal

from fitline.arrays import Floats


@dataclass(frozen=True, eq=False)
class PartAxis:
    name: str
    kind: Literal["number", "date", "day of year", "levels"]
    values: Floats | tuple[str, ...]
    """The knots, or the levels' names. Dates are days since 1970, and 1 January is day 0."""


@dataclass(frozen=True, eq=False)
class PartEffect:
    """What a column or a pair adds to a prediction, on the scale that the model is fitted on."""

    name: str
    size: float
    """Its standard deviation over the training rows."""
    degrees_of_freedom: float
    axes: tuple[PartAxis, ...]
    effect: Floats
    """At each knot or level, with a dimension for each axis. Between knots it is straight."""
    lower: Floats | None
    upper: Floats | None
    """A 95% band at each knot or level. A pair has none."""
    goes_on: tuple[bool, bool]
    """Whether a curve goes on below and above its knots, or else is held."""
