"""Held-out error against a tuning parameter, and the one rule that chooses a value from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from fitline.arrays import Array, Floats, Ints, weights_or_ones

_ROUNDING = 1e-12
"""The share of an error that summing it in another order could change."""


@dataclass(frozen=True)
class ErrorCurve:
    """What cross-validation found. Lower errors are better, and NaN is the worst."""

    values: Array
    """Of the parameter, in any order."""
    errors: Floats
    """A row for each split, and a column for each value."""
    shares: Floats | None = None
    """How much each split counts; without them, all count the same."""
    simplest: Literal["largest", "smallest"] = "largest"
    """The value that gives the simplest model: the largest k or λ, but the smallest degree."""
    target_variance: float = 0.0
    """Squared errors that are mere rounding beside this tie too, as those of exact fits do."""

    @cached_property
    def mean(self) -> Floats:
        mean: Floats = np.average(self.errors, 0, self.shares)
        return mean

    @property
    def standard_error(self) -> Floats | None:
        """Of `mean`, from the spread between the splits. A single split has none."""
        splits = len(self.errors)
        if splits < 2:
            return None
        shares = weights_or_ones(self.shares, splits)[:, None]
        deviations = (self.errors - self.mean) * np.sqrt(shares / shares.sum() / (splits - 1))
        return np.asarray(np.hypot.reduce(deviations))  # Squares of squares could overflow.

    def best(self, *, one_standard_error: bool = False) -> int:
        """The place of the least mean error. Of values that only rounding parts, the simplest wins.

        With `one_standard_error`, so it does of all within one standard error of the least.
        """
        best = self._simplest_within(self.mean, 0.0)
        if one_standard_error and (noise := self.standard_error) is not None and noise[best] > 0:
            return self._simplest_within(self.mean, float(noise[best]))
        return best

    def best_by_split(self) -> Ints:
        """The place that each split would choose on its own."""
        return np.array([self._simplest_within(errors, 0.0) for errors in self.errors], np.int64)

    def _simplest_within(self, errors: Floats, margin: float) -> int:
        errors = np.where(np.isnan(errors), np.inf, errors)
        least = float(errors.min())
        limit = least * (1 + np.sign(least) * _ROUNDING) + self.target_variance * _ROUNDING**2
        tied = np.flatnonzero(errors <= limit + margin)
        values = self.values[tied]
        return int(tied[values.argmax() if self.simplest == "largest" else values.argmin()])


def best_curve(curves: Sequence[ErrorCurve]) -> int:
    """Which curve reaches the least error, for a second parameter. Of tied ones, the first."""
    least = np.array([[curve.mean[curve.best()] for curve in curves]])
    return ErrorCurve(np.arange(len(curves)), least, simplest="smallest").best()
