"""Levels that are the distinct values of a column of numbers or dates, as in `C(year)`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Array, Floats, Ints

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_SLOTS = 2**21
"""Whole numbers within this span are looked up in a table, ten times as fast as by searching."""


def value_labels(values: pl.Series) -> list[str]:
    """Labels from which `ValuedLevels` gets the same values back."""
    if values.dtype.is_temporal():
        moments = values.cast(pl.Datetime("us")).to_numpy()
        return [str(label) for label in np.datetime_as_string(moments, unit="auto")]
    return [repr(value + 0.0).removesuffix(".0") for value in values.to_list()]


@dataclass(frozen=True)
class ValuedLevels:
    values: Floats
    """Rising. Dates are in microseconds."""
    places: Ints
    """The level of each."""
    slots: Array | None
    """For whole numbers, each one's place in `values`, counted from the lowest."""

    @classmethod
    def of(cls, labels: Sequence[str]) -> "ValuedLevels | None":
        """`None` if the labels are not such values."""
        are_dates = bool(labels and _DATE.match(labels[0]))
        try:
            values = np.array(labels, "M8[us]" if are_dates else float).astype(float)
        except ValueError:
            return None
        places, slots = np.argsort(values), None
        values = values[places]
        if len(values) and values[-1] - values[0] < _MOST_SLOTS and not (values % 1).any():
            slots = np.zeros(int(values[-1] - values[0]) + 1, np.int32)
            slots[(values - values[0]).astype(np.int64)] = np.arange(len(values))
        return cls(values, places, slots) if len(values) else None

    def find(self, series: pl.Series, unseen: int, absent: int) -> Ints:
        """Each row's level."""
        if series.dtype.is_temporal():
            series = series.cast(pl.Datetime("us")).to_physical()
        given = series.cast(pl.Float64).to_numpy()
        if self.slots is None:
            nearest = np.searchsorted(self.values, given).clip(max=len(self.values) - 1)
        else:
            with np.errstate(invalid="ignore"):
                nearest = self.slots.take((given - self.values[0]).astype(np.int64), mode="clip")
        found = np.where(self.values[nearest] == given, self.places[nearest], unseen)
        return np.where(np.isnan(given), absent, found) if series.has_nulls() else found
