"""What is known about each column once every row has been seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.tables.chunks import Sighting
from fitline.tables.values.codes import CODES, Suspect, suspect
from fitline.tables.values.dates import DAY
from fitline.tables.values.names import id_likeness
from fitline.tables.values.percents import for_bare_numbers
from fitline.tables.values.readings import Doubt, Reading

Role: TypeAlias = Literal[
    "number", "boolean", "category", "date", "time", "identifier", "text", "constant", "empty"
]

_CALENDAR = ("month", "day", "weekday", "hour", "minute")


@dataclass(frozen=True)
class ColumnProfile:
    """Statistics of dates are in days since 1970, and those of times in hours since midnight."""

    name: str
    reading: Reading = field(default_factory=Reading)
    doubt: Doubt | None = None
    notes: tuple[str, ...] = ()
    """What the user should know of the reading. Each goes on from "In COLUMN, "."""
    role: Role = "number"
    is_declared: bool = False
    """The user gave the role."""
    is_unnamed: bool = False
    strays: Sighting = field(default_factory=Sighting)
    """Cells that held something, but not a value of the column's kind."""
    coded: tuple[Suspect, ...] = ()
    """The codes that were found to mean missing."""
    present: int = 0
    missing: int = 0
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    sd: float | None = None
    levels: Mapping[str, int] | None = None
    """The rows at each level, in order. `None` for numbers, and past the limit on levels."""
    calendar: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """For dates and times, the rows at each value of each `calendar_part`."""
    marker: Suspect | None = None
    """A value that looks like a code for missing, but is still a number."""

    @property
    def is_numeric(self) -> bool:
        """Whether the column is Float64 in the table's frames, whatever its role."""
        return self.reading.kind in ("number", "boolean")


def measure(series: pl.Series, origin: float = 0) -> pl.Series:
    """Dates as days since the day `origin`, times as hours since midnight, the rest as floats."""
    kind = series.dtype
    if not kind.is_temporal():
        return series if kind == pl.Float64 else series.cast(pl.Float64)
    if kind == pl.Time:
        ticks, unit = series.to_physical(), 3.6e12
    else:
        ticks, unit = series.cast(pl.Datetime("us")).to_physical() - int(origin) * DAY, DAY
    # Polars would multiply by the reciprocal, and miss whole numbers.
    return pl.Series(series.name, ticks.to_numpy() / unit, nan_to_null=True)


def calendar_part(series: pl.Series, part: str) -> pl.Series:
    """The month, day of the month, weekday, hour or minute, each counted from 0."""
    if series.dtype == pl.Date:
        series = series.cast(pl.Datetime("us"))
    values: pl.Series = getattr(series.dt, part)()
    return values if part in ("hour", "minute") else values - 1


@dataclass(slots=True)
class Tally:
    """The statistics of one column in some rows. It merges."""

    dtype: pl.DataType
    present: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    inner_low: float = math.inf
    inner_high: float = -math.inf
    """The range without the values that may mark missing."""
    counts: dict[Any, Any] = field(default_factory=dict)
    """Whatever else adds up over batches."""

    def merge(self, other: "Tally") -> "Tally":
        if not (self.present and other.present):
            return self if self.present else other
        present, step = self.present + other.present, other.mean - self.mean
        share = other.present / present
        return Tally(
            self.dtype,
            present,
            self.mean + step * share,
            self.squares + other.squares + step * step * self.present * share,
            min(self.low, other.low),
            max(self.high, other.high),
            min(self.inner_low, other.inner_low),
            max(self.inner_high, other.inner_high),
            {k: self.counts.get(k, 0) + other.counts.get(k, 0) for k in self.counts | other.counts},
        )


def merge_tallies(earlier: Mapping[str, Tally], later: Mapping[str, Tally]) -> dict[str, Tally]:
    both = {name: earlier[name].merge(later[name]) for name in earlier.keys() & later.keys()}
    return {**earlier, **later, **both}


def _histogram(codes: pl.Series, size: int) -> Ints:
    present = codes.drop_nulls() if codes.has_nulls() else codes
    return np.bincount(present.to_numpy(), minlength=size)


def tally(series: pl.Series, is_unnamed: bool) -> Tally:
    present, kind = len(series) - series.null_count(), series.dtype
    if not present:
        return Tally(kind)
    if isinstance(kind, pl.Enum):
        rows = _histogram(series.to_physical(), len(kind.categories))
        return Tally(kind, present, counts={"levels": rows})
    if kind == pl.String:
        spaces = series.str.count_matches(" ", literal=True).sum()
        return Tally(kind, present, counts={"spaces": spaces})
    values: Any = measure(series)
    low, high = values.min(), values.max()
    found = Tally(kind, present, values.mean(), values.var(ddof=0) * present, low, high, low, high)
    if kind != pl.Float64:
        for part in _CALENDAR[3:] if kind == pl.Time else _CALENDAR[:4]:
            found.counts[part] = _histogram(calendar_part(series, part), 60)
    elif low in CODES or high in CODES:
        numbers = series.drop_nulls().to_numpy()
        ends = CODES & {low, high}
        found.counts = {end: int((numbers == end).sum()) for end in ends}
        inner = numbers[~np.isin(numbers, list(ends))]
        found.inner_low, found.inner_high = inner.min(initial=np.inf), inner.max(initial=-np.inf)
    if kind == pl.Float64 and (is_unnamed or id_likeness(series.name)):
        numbers = np.sort(series.drop_nulls().to_numpy())
        found.counts["fractions"] = int((numbers != np.floor(numbers)).sum())
        found.counts["repeats"] = int((numbers[1:] == numbers[:-1]).sum())
    return found


def summarise(column: ColumnProfile, found: Tally, rows: int) -> ColumnProfile:
    """The column with the statistics of these rows, and the role that follows from them."""
    present, reading, dtype = found.present, column.reading, found.dtype
    facts: dict[str, Any] = dict.fromkeys(("min", "max", "mean", "sd", "levels", "marker"))
    facts["calendar"] = {p: tuple(found.counts[p].tolist()) for p in _CALENDAR if p in found.counts}
    if present and reading.kind == "number":
        reading = for_bare_numbers(reading, column.name, max(-found.low, found.high))
    if isinstance(dtype, pl.Enum):
        counts = zip(dtype.categories.to_list(), found.counts.get("levels", ()), strict=False)
        facts["levels"] = {label: int(count) for label, count in counts if count}
    elif present and dtype != pl.String:
        sd = math.sqrt(found.squares / (present - 1)) if present > 1 else math.nan
        if found.low == found.high:
            found, sd = replace(found, mean=found.low), 0 * sd
        facts |= {
            "min": found.low,
            "max": found.high,
            "mean": found.mean if math.isfinite(found.mean) else found.low / 2 + found.high / 2,
            "sd": sd if math.isfinite(sd) else None,
            "marker": _marker(found) if dtype == pl.Float64 else None,
        }
    role = _role(column, found, rows, facts["levels"])
    return replace(
        column, reading=reading, role=role, present=present, missing=rows - present, **facts
    )


def _marker(found: Tally) -> Suspect | None:
    ends = (end for end in (found.low, found.high) if end in found.counts)
    suspects = (suspect(end, found.counts[end], found.inner_low, found.inner_high) for end in ends)
    return max(filter(None, suspects), key=lambda one: one.is_sure, default=None)


def _role(column: ColumnProfile, found: Tally, rows: int, levels: Mapping[str, int] | None) -> Role:
    kind, present = column.reading.kind, found.present
    if not present:
        return "empty"
    # A label in some rows and nothing in the rest is two levels. So is a tick or a 1.
    is_one_value = found.low == found.high or len(levels or ()) == 1
    if is_one_value and (present == rows or (present == 1 and rows >= 10)):
        return "constant"
    if column.is_declared:
        return column.role
    if kind == "label":
        return _label_role(column, found, rows, levels)
    return "identifier" if kind == "number" and _is_identifier(column, found) else kind


def _label_role(
    column: ColumnProfile, found: Tally, rows: int, levels: Mapping[str, int] | None
) -> Role:
    present = found.present
    if levels is None:
        return "text" if found.counts["spaces"] > 2 * present else "identifier"
    count = len(levels)
    all_differ = count >= 0.9 * present and present >= max(4, rows / 2)
    if all_differ or count > max(20, present / 2):
        spaces = sum(label.count(" ") for label in levels)
        return "text" if spaces > 2 * count else "identifier"
    return "identifier" if count > 50 and id_likeness(column.name) == "id" else "category"


def _is_identifier(column: ColumnProfile, found: Tally) -> bool:
    if found.counts.get("fractions", 1) or found.low < 0:
        return False
    likeness = id_likeness(column.name)
    if likeness == "id":
        # A few codes that each stand for many rows are a predictor.
        return found.high - found.low >= 20 or found.counts["repeats"] < found.present / 2
    if column.is_unnamed and found.low <= 1 and 20 <= found.high < found.present:
        return True  # Row numbers that start again, as in tables that were stacked.
    all_differ = found.counts["repeats"] <= found.present / 20
    runs_on = found.high - found.low < 2 * found.present
    return all_differ and (runs_on or likeness == "serial" or column.is_unnamed)
