"""The columns that a curve, a category or a surface is made of, and their prior variances.

A curve is a broken line, written as a sum of ever quicker waves over its knots. A prior says how
fast their variance falls: steeply for a smooth curve, or as 1/k² for a random walk, which allows
steps. A component has several priors, each of a learned size. A surface's columns are products.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Array, Bools, Floats
from fitline.models.smooth.covariates import Axis, Position

_CURVE_DECAYS, _MANY_ROWS = (4.0, 1.75, 0.0), 2_000
_SURFACE_DECAYS = (4.0, 1.5)
"""The powers of the frequency by which the variance falls, in each prior. The last of a
curve's lets single knots stand out, which on fewer rows would mostly be chance."""


class Segments(NamedTuple):
    """Rows on a grid of knots, as `kernels.models.segments` takes them.

    The last level has no next point, so whatever is indexed by `places + 1` needs one to spare.
    """

    places: Array
    lower: Floats
    upper: Floats

    @classmethod
    def on(cls, axes: Sequence[Axis], positions: Sequence[Position]) -> "Segments":
        """Of one axis or two. If only one of two has levels, it is the first."""
        places, shares = positions[-1]
        upper = np.zeros(len(places)) if shares is None else shares
        places, lower, upper = places[None], 1 - upper[None], upper[None]
        if len(axes) == 2:
            (outer, shares), width = positions[0], axes[1].size
            places = places + outer * np.int32(width)
            if shares is not None:
                places, sides = np.vstack([places, places + width]), np.stack([1 - shares, shares])
                lower, upper = lower * sides, upper * sides
        return cls(places, lower, upper)


@dataclass(frozen=True, eq=False)
class Component:
    axes: tuple[Axis, ...]
    columns: Floats | None
    """Their heights on the grid. `None` stands for a column for each level."""
    priors: Floats
    """A line for each prior, with the columns' shares of its variance."""

    @cached_property
    def points(self) -> int:
        """Of its grid."""
        return math.prod(axis.size for axis in self.axes)

    @property
    def width(self) -> int:
        return int(self.priors.shape[1])

    def only(self, kept: Bools) -> "Component":
        if self.columns is None or kept.all():
            return self
        return Component(self.axes, self.columns[:, kept], self.priors[:, kept])

    def heights(self, coefficients: Floats) -> Floats:
        if self.columns is None:
            return np.concatenate([coefficients, np.zeros_like(coefficients[:1])])
        return self.columns @ coefficients

    def reduced(self, on_grid: Floats) -> Floats:
        """Sums with a line for each point of the grid, as sums with a line for each column."""
        return on_grid[:-1] if self.columns is None else self.columns.T @ on_grid


@cache
def _waves(knots: int, is_cycle: bool) -> tuple[Floats, Floats]:
    """Waves of mean square 1, slowest first, and their frequencies."""
    if is_cycle:
        order = np.arange(knots - 2)
        frequencies = (order // 2 + 1).astype(float)
        angles = np.outer(np.linspace(0, 2 * np.pi, knots), frequencies)
        return np.sqrt(2) * np.cos(angles - order % 2 * np.pi / 2), frequencies
    # The natural modes of a spline, which unlike cosines may be steep at the ends.
    bends = np.diff(np.eye(knots), 2, axis=0)
    slope = np.linspace(-1, 1, knots)
    modes = np.column_stack(
        [slope / np.linalg.norm(slope), np.linalg.eigh(bends.T @ bends)[1][:, 2:]]
    )
    return modes * np.sqrt(knots), np.arange(1.0, knots)


def axis_columns(axis: Axis, position: Position) -> tuple[Floats, Floats]:
    """Columns that average 0 over the rows, and their frequencies, which are 1 for levels."""
    places, shares = position
    rows = np.bincount(places, minlength=axis.size).astype(float)
    if shares is None:
        count = len(axis.knots)
        is_whole = rows[-1] < rows[:-1].min()  # Too few rows are left out to be a contrast.
        columns = np.eye(count + 1, count) - rows[:-1] / rows.sum()
        columns[-1] *= not is_whole
        columns = columns[
            :, np.argsort(-rows[:-1], kind="stable")[: 1 if is_whole and count == 2 else None]
        ]
        return columns * (2 if columns.shape[1] == 1 else 1.4), np.ones(columns.shape[1])
    moved = np.bincount(places, shares, axis.size)
    rows -= moved
    rows[1:] += moved[:-1]
    waves, frequencies = _waves(axis.size, axis.covariate.aspect == "time of year")
    return waves - rows @ waves / len(places), frequencies


def _priors(frequencies: Floats, decays: Sequence[float]) -> Floats:
    priors: Floats = frequencies ** -np.array(decays if frequencies.max() > 1 else (0.0,))[:, None]
    priors /= priors[:, frequencies > 1].sum(axis=1, keepdims=True).clip(1)
    return priors


def curve(axis: Axis, position: Position) -> Component:
    columns, frequencies = axis_columns(axis, position)
    decays = _CURVE_DECAYS[: 2 + (len(position.places) >= _MANY_ROWS)]
    return Component((axis,), columns, _priors(frequencies, decays))


def effects(axis: Axis) -> Component:
    return Component((axis,), None, np.ones((1, len(axis.knots))))


def surface(
    axes: tuple[Axis, Axis], first: tuple[Floats, Floats], second: tuple[Floats, Floats], most: int
) -> Component:
    """From each axis's `axis_columns`: at most this many products, the slowest."""
    frequencies = np.outer(first[1], second[1]).ravel()
    ranks = np.outer(np.arange(len(first[1])) + 1, np.arange(len(second[1])) + 1).ravel()
    kept = np.lexsort((ranks, frequencies))[:most]  # Levels come by falling frequency.
    i, j = np.divmod(kept, len(second[1]))
    columns = (first[0][:, None, i] * second[0][None, :, j]).reshape(-1, len(kept))
    return Component(axes, columns, _priors(frequencies[kept], _SURFACE_DECAYS))
