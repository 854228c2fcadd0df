"""The distance between two rows, and the similarity that falls with it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Array, Floats
from fitline.budgets import kernel as budget
from fitline.kernels.models.similarity import fill_squared_distances, turn_into_similarities

_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Distance:
    """Each number is stretched by a rising broken line, and the results are mixed linearly.

    The squared distance is that between the mixed numbers, plus the square of a mismatch for each
    category in which the rows differ.
    """

    knots: Floats
    """A column for each number: the ends of its segments."""
    slopes: Floats
    """A column for each number: the stretch within each segment."""
    mixing: Floats
    mismatches: Floats
    roughness: float
    """From 0, for a smooth similarity, to 1, for one with a cusp."""

    def __post_init__(self) -> None:
        segments, numbers = self.slopes.shape
        arrays = self.knots, self.slopes, self.mixing, self.mismatches
        if (
            (self.knots.shape, self.mixing.shape) != ((segments + 1, numbers), (numbers, numbers))
            or self.mismatches.ndim != 1
            or not all(np.isfinite(array).all() for array in arrays)
            or not 0 <= self.roughness <= 1
        ):
            raise ValueError("the parts of the distance do not match")

    def segments(self, values: Floats) -> Floats:
        """By segment, row and number: how far the value has come through it, from 0."""
        lows, highs, origins = self._ends
        through: Floats = np.maximum(values, lows)
        np.minimum(through, highs, out=through)
        through -= origins
        return through

    @cached_property
    def _ends(self) -> tuple[Floats, Floats, Floats]:
        lows, highs = self.knots[:-1, None], self.knots[1:, None]
        return lows, highs, np.clip(0, lows, highs)

    def stretched(self, segments: Floats) -> Floats:
        stretched: Floats = np.einsum("srn,sn->rn", segments, self.slopes)
        return stretched

    def points(self, values: Floats, codes: Array) -> Array:
        """The rows' coordinates. Two codes are at least a mismatch apart, which is their cap."""
        stretched = np.empty(values.shape, order="F")
        for start in range(0, len(values), budget.STRETCHED_AT_ONCE):
            rows = slice(start, start + budget.STRETCHED_AT_ONCE)
            stretched[rows] = self.stretched(self.segments(values[rows]))
        return self.mixed(stretched, codes)

    def mixed(self, stretched: Floats, codes: Array) -> Array:
        coordinates = [stretched @ self.mixing, codes * self.mismatches]
        return np.ascontiguousarray(np.concatenate(coordinates, axis=1), np.float32)

    def laid_out(self, points: Array) -> Array:
        """Coordinates with no caps, and about the same distances, in which to divide the rows."""
        numbers = len(self.mixing)
        codes = np.rint(points[:, numbers:] / self.mismatches)
        spread = 2 * self.mismatches * (codes * _GOLDEN % 1)
        return np.concatenate([points[:, :numbers], spread], axis=1)

    @cached_property
    def _caps(self) -> Array:
        return np.concatenate(
            [np.full(len(self.mixing), np.inf), self.mismatches**2], dtype=np.float32
        )

    def squares(self, points: Array, others: Array) -> Array:
        """The squared distance from each of `points` to each of `others`, all float32."""
        squares = np.empty((len(points), len(others)), np.float32)
        rows, columns = np.ascontiguousarray(points), np.ascontiguousarray(others.T)
        fill_squared_distances(rows, columns, self._caps, squares)
        return squares

    def similarities(self, squares: Array) -> Array:
        """It overwrites `squares`."""
        turn_into_similarities(squares.ravel(), np.float32(self.roughness))
        return squares
