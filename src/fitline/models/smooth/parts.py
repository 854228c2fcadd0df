"""One fitted part of the model: a curve, a category's effects, or a surface."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.models.expression import Expression, Sum, Summand, call
from fitline.models.smooth.covariates import Axis
from fitline.models.smooth.products import Located

_STRETCHES, _STRETCH = 3, 0.2
_STEADY = 3.0
"""A curve goes on past an end if its last three fifths of the range all slope the same way, within
this factor. A random walk does that about one time in ten."""


@dataclass(frozen=True)
class Edge:
    """What a curve does past one end of its knots."""

    slope: float = 0.0
    goes_on: bool = False
    """Or else it is held, and the slope only widens intervals."""

    @classmethod
    def at(cls, side: int, knots: Floats, heights: Floats, least_slope: float) -> "Edge":
        """`side` is 0 for the low end and -1 for the high. Noise alone gives `least_slope`."""
        step = _STRETCH * (knots[-1 - side] - knots[side])
        slopes = (
            np.diff(np.interp(knots[side] + step * np.arange(_STRETCHES + 1), knots, heights))
            / step
        )
        along = slopes * np.sign(slopes[0])
        is_steady = along.min() > max(least_slope, along.max() / _STEADY)
        return cls(float(slopes[0]), bool(is_steady))


@dataclass(frozen=True)
class FittedPart:
    axes: tuple[Axis, ...]
    heights: Floats
    """At each knot or level, or each pair of them. They average 0 over the rows that count."""
    size: float
    """The part's standard deviation over the training rows."""
    freedom: float
    """Its effective degrees of freedom."""
    errors: Floats | None = None
    """The heights' posterior standard deviations. Only a final fit has them, and no surface."""
    edges: tuple[Edge, Edge] = (Edge(), Edge())

    def __post_init__(self) -> None:
        """A part may come from a file."""
        if self.heights.shape != tuple(axis.size for axis in self.axes) or self.heights.ndim > 2:
            raise ValueError("a part's heights do not match its knots")

    @property
    def label(self) -> str:
        return " × ".join(axis.covariate.label for axis in self.axes)

    def at(self, rows: Located) -> Floats:
        """The part, held at its ends. It calls no kernel, so predicting needs no Numba."""
        first = self.axes[0]
        if len(self.axes) == 2:
            places, lower, upper = rows.segments(self.axes)
            heights = np.append(self.heights, 0.0)
            return np.asarray((lower * heights[places] + upper * heights[places + 1]).sum(axis=0))
        if first.covariate.has_levels:
            return np.asarray(self.heights[rows.position(first).places])
        return np.interp(rows.values(first.covariate), first.knots, self.heights)

    def averaging_new_levels(self, rows: Located) -> "FittedPart":
        """With the average over these training rows in the place that only new levels take."""
        heights = self.heights.copy()
        for along, axis in enumerate(self.axes):
            if axis.covariate.block.kind == "levels":
                counts = np.bincount(rows.position(axis).places, minlength=axis.size)
                if not counts[-1]:
                    own = np.moveaxis(heights, along, 0)
                    own[-1] = counts @ own / counts.sum()
        return replace(self, heights=heights)

    def sized_on(self, rows: Located, weights: Floats) -> "FittedPart":
        variance = np.cov(self.at(rows), aweights=weights, ddof=0)
        return replace(self, size=float(np.sqrt(variance)))

    def onward(self, rows: Located, *, regardless: bool = False) -> Floats | float:
        """What going on past the ends adds: where that is supported, or everywhere."""
        low, high = (edge.slope * (edge.goes_on or regardless) for edge in self.edges)
        if not (low or high):
            return 0.0
        knots, values = self.axes[0].knots, rows.values(self.axes[0].covariate)
        return np.asarray(
            low * np.minimum(values - knots[0], 0) + high * np.maximum(values - knots[-1], 0)
        )

    def held(self, rows: Located) -> Bools:
        found = np.zeros(len(rows), bool)
        for axis in (axis for axis in self.axes if axis.covariate.is_open_ended):
            values = rows.values(axis.covariate)
            found |= (values < axis.knots[0]) & (not self.edges[0].goes_on)
            found |= (values > axis.knots[-1]) & (not self.edges[1].goes_on)
        return found

    def expression(self, columns: Sequence[Expression]) -> Expression:
        """The same as `at` and `onward`, written down."""
        first, last = self.axes[0], self.axes[-1]
        if len(self.axes) == 2:
            slices = zip(np.eye(first.size), self.heights, strict=True)
            return call("add", *(
                call("multiply", first.expression(unit, columns), last.expression(heights, columns))
                for unit, heights in slices
            ))  # fmt: skip
        terms = [first.expression(self.heights, columns)]
        for side, outward in (0, -1.0), (-1, 1.0):
            if self.edges[side].goes_on:
                value = Summand(self.label, outward, first.covariate.expression(columns))
                past = call("max", Sum(-outward * float(first.knots[side]), (value,)), 0.0)
                terms.append(call("multiply", outward * self.edges[side].slope, past))
        return call("add", *terms) if len(terms) > 1 else terms[0]
