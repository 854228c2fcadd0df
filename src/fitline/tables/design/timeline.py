"""Which columns give each row its place in time, and its series."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables.profiles import measure
from fitline.tables.values.dates import number_in_year, week_starts

DAYS_IN = {
    "hour": 1 / 24,
    "day": 1.0,
    "week": 7.0,
    "month": 365.25 / 12,
    "quarter": 365.25 / 4,
    "year": 365.25,
}


@dataclass(frozen=True)
class Timeline:
    columns: tuple[str, ...]
    """A date; a number; or a year with its quarter, its month, its week, or its month and day."""
    units: tuple[str, ...]
    """For each column "date", a key of `DAYS_IN`, or "step" for a number of unknown unit."""
    step: float = 1.0
    """The usual gap between one time and the next, in the unit of `times`."""
    series: tuple[str, ...] = ()
    """At most two columns that tell the table's series apart."""

    def __post_init__(self) -> None:
        has_units = 0 < len(self.columns) == len(self.units)
        if not (has_units and self.step > 0 and len(self.series) < 3):
            raise ValueError("the parts of the timeline do not match")

    @property
    def step_name(self) -> str:
        """Such as "month"."""
        units = (unit for unit, days in DAYS_IN.items() if days == self.step)
        return "step" if self.units[0] == "step" else next(units, "step")

    def times(self, values: Sequence[Floats]) -> Floats:
        """From the values of `columns`: in days, unless the unit is unknown. NaN where missing."""
        if len(values) == 1:
            return values[0] * DAYS_IN.get(self.units[0], 1.0)
        if self.units[1] == "week":
            year, week = (np.nan_to_num(own).clip(-1e5, 1e5).astype(np.int64) for own in values)
            return week_starts(year, week) + 0 * (values[0] + values[1])
        months_each = 3 if self.units[1] == "quarter" else 1
        months = (values[0] - 1970) * 12 + (values[1] - 1) * months_each
        firsts = np.nan_to_num(months).clip(-1e6, 1e6).round().astype("datetime64[M]")
        days: Floats = firsts.astype("datetime64[D]").astype(float) + 0 * months
        return days + values[2] - 1 if len(values) == 3 else days

    def times_in(self, frame: pl.DataFrame) -> Floats:
        return self.times([_values(frame[column]) for column in self.columns])


def named_periods(labels: Iterable[str], places: Floats) -> Floats:
    """The number of the month or quarter at each place among `labels`. A place may be NaN."""
    numbers = np.array([*map(number_in_year, labels), np.nan])
    return numbers[np.nan_to_num(places, nan=-1).astype(np.int64)]


def _values(column: pl.Series) -> Floats:
    if isinstance(column.dtype, pl.Enum):
        return named_periods(column.dtype.categories, column.to_physical().to_numpy())
    values: Floats = measure(column).to_numpy()
    return values
