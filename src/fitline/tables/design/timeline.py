"""Which columns give each row its place in time, and its series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables.profiles import measure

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
    """A date; a number; or a year with its quarter, its month, or its month and day."""
    units: tuple[str, ...]
    """For each column "date", a key of `DAYS_IN`, or "step" for a number of unknown unit."""
    step: float = 1.0
    """The usual gap between one time and the next, in the unit of `times`."""
    series: tuple[str, ...] = ()
    """At most two columns that tell the table's series apart."""

    def __post_init__(self) -> None:
        if not (
            0 < len(self.columns) == len(self.units) and self.step > 0 and len(self.series) < 3
        ):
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
        months = (values[0] - 1970) * 12 + (values[1] - 1) * (
            3 if self.units[1] == "quarter" else 1
        )
        firsts = np.nan_to_num(months).clip(-1e6, 1e6).round().astype("datetime64[M]")
        days: Floats = firsts.astype("datetime64[D]").astype(float) + 0 * months
        return days + values[2] - 1 if len(values) == 3 else days

    def times_in(self, frame: pl.DataFrame) -> Floats:
        return self.times([measure(frame[column]).to_numpy() for column in self.columns])
