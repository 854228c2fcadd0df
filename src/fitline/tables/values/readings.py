"""How a column is read, as plain data that a model keeps, and the reading of its cells."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitline.arrays import Array, Floats
from fitline.tables.chunks import Column, Sighting, Text, as_text, duration_seconds, without_marks
from fitline.tables.options import DATE_ORDERS
from fitline.tables.values import dates
from fitline.tables.values.cells import Marks, as_flag, level_key
from fitline.tables.values.durations import SECONDS_IN, parse_durations
from fitline.tables.values.names import tidy
from fitline.tables.values.numbers import Affixes, parse_numbers

Kind: TypeAlias = Literal["number", "boolean", "date", "time", "label"]


@dataclass(frozen=True)
class Reading:
    """The kind of a column, and the conventions that its cells needed.

    The defaults are the meaning of a model in format 1. Of a value that has a type already, only
    `missing_codes`, `bare_power`, `duration_unit` and `clock` change anything.
    """

    kind: Kind = "number"
    decimal: str | None = None
    date_order: str | None = None
    units: tuple[str, ...] = ()
    """Those that are dropped from a number, "" standing for none."""
    is_extended: bool = False
    """Reads qualifiers, magnitudes, footnote marks, flags and compact stamps, and never guesses."""
    short_magnitudes: bool = False
    """`5 m` and `5B` are millions and billions."""
    percent_power: int = 0
    """The power of ten that % stands for: -2 where the column holds fractions."""
    fraction_limit: float = 0.0
    """For a column in percent: new bare numbers are fractions if none is larger than this."""
    bare_power: int = 0
    """The power of ten for a bare number: 2 for such new rows, and 0 in a model."""
    missing_codes: tuple[float, ...] = ()
    finds_codes: bool = False
    """New rows may bring codes for missing that training did not have."""
    duration_unit: str | None = None
    """For durations, what they are counted in. Without it, typed ones are in seconds."""
    pair_unit: str = "minutes"
    """That of the 5 in the duration 5:35."""
    packed_stamps: bool = False
    """A long number among dates is yyyymmddhhmm or the like, and not Unix time."""
    last_year: int = dates.LAST_YEAR
    """The latest year that two digits stand for."""
    clock: dates.Clock = dates.UTC
    keeps_case: bool = False
    """Labels that differ in case are different levels."""
    na_is_level: bool = False

    def __post_init__(self) -> None:
        known = (
            self.decimal in (None, ".", ","),
            self.date_order in (None, *DATE_ORDERS),
            {self.duration_unit or "seconds", self.pair_unit} <= SECONDS_IN.keys(),
            self.percent_power in (0, -2) and self.bare_power in (0, 2),
            0 < self.last_year < 20_000,
        )
        if not all(known):
            raise ValueError("an unknown convention")

    def power_of(self, affixes: Affixes) -> int | None:
        """The power of ten that a number's affixes stand for, or `None` if they do not belong."""
        units, letters = self.units or ("",), affixes.letters
        if affixes.is_extended and not self.is_extended:
            return None
        if letters and letters in units and not affixes.is_word:
            return 0
        if affixes.unit not in units or (letters and not self.is_extended):
            return None
        if affixes.power and (affixes.is_sure or self.short_magnitudes):
            return affixes.power
        # Beside 12 W, 12 E is a direction and no estimate.
        if letters and (not affixes.is_flag or any(unit.isalpha() for unit in units)):
            return None
        return {"": self.bare_power, "%": self.percent_power}.get(affixes.unit, 0)

    def level(self, cell: str, marks: Marks) -> str | None:
        """A key that is equal for the spellings of one level, or `None` if the cell is missing."""
        key = level_key(cell)
        if marks.hides_level(key):
            is_level = self.na_is_level and key not in marks.keys and tidy(cell) == "NA"
            return key if is_level else None
        return tidy(cell) if self.keeps_case and key != key.upper() else key


@dataclass(frozen=True)
class Doubt:
    """A cell that the file lets be read in two ways."""

    example: str
    option: str
    meanings: tuple[tuple[str, str], tuple[str, str]]
    """Each value of the option with what the cell then means, the one that was taken first."""
    changes_fit: bool = True
    """False if both readings give the same predictions from slopes that mean the same."""


def convert(column: Column, reading: Reading, marks: Marks) -> tuple[Column, Sighting]:
    """The column as its kind: floats for numbers and booleans, dates, times, or text.

    With it come the strays: cells that held something, but not a value of that kind.
    """
    kind = reading.kind
    if kind == "label":
        return as_text(column), Sighting()
    if (typed := _from_typed(column, reading)) is not None:
        return typed, Sighting()
    text = as_text(column)
    cells = text.values.to_list()
    values: Array
    if kind == "number":
        values = _numbers(cells, reading)
    elif kind == "boolean":
        values = np.array([as_flag(level_key(cell)) for cell in cells], float)
    elif kind == "time":
        values = dates.parse_times(cells, reading.clock)
    else:
        values = _dates(cells, reading, marks)
    odd = [i for i in np.flatnonzero(np.isnan(values)) if not marks.hides_value(cells[i])]
    strays = (
        Sighting(int(text.counts()[odd].sum()), cells[odd[0]].strip()[:80]) if odd else Sighting()
    )
    if kind == "number":
        codes = marks.numbers + reading.missing_codes
        values = without_marks(values, [code * 10**reading.bare_power for code in codes])
    # A mark such as "<0.5" would be a number too.
    has_words = reading.is_extended and len(marks.keys) > len(marks.numbers)
    if marks.keys and (kind != "number" or has_words):
        values[[level_key(cell) in marks.keys for cell in cells]] = None
    return text.spread(values, None), strays


def _from_typed(column: Column, reading: Reading) -> Array | None:
    """The values of a column whose own type suits the reading."""
    kind, unit = reading.kind, reading.duration_unit
    if isinstance(column, Text):
        return None
    if isinstance(column, pl.Series):
        if kind == "number" and column.dtype == pl.Duration:
            return duration_seconds(column) / SECONDS_IN[unit or "seconds"]
        if kind == "time" and column.dtype == pl.Duration and reading.is_extended:
            return column.to_numpy().astype(dates.TIME) % np.timedelta64(1, "D")
        if kind == "date" and column.dtype == pl.Datetime:
            return dates.within_calendar(reading.clock.shown(*dates.local_moments(column)))
        return None
    if kind == "number" and column.dtype == dates.TIME and unit:
        return column / np.timedelta64(SECONDS_IN[unit], "s")
    if kind == "number" and column.dtype == float:
        values = without_marks(column, reading.missing_codes)
        return values * 10**reading.bare_power if reading.bare_power else values
    return column if (kind, column.dtype) in (("date", dates.DATE), ("time", dates.TIME)) else None


def _numbers(cells: list[str], reading: Reading) -> Floats:
    values = parse_numbers(cells, reading.decimal or ".", reading.power_of)
    unread = np.flatnonzero(np.isnan(values))
    rest = [cells[place] for place in unread]
    if reading.duration_unit:
        seconds = parse_durations(rest, reading.pair_unit)
        values[unread] = seconds / SECONDS_IN[reading.duration_unit]
    else:
        values[unread] = [{"true": 1, "false": 0}.get(cell.lower(), np.nan) for cell in rest]
    return values


def _dates(cells: list[str], reading: Reading, marks: Marks) -> Array:
    order, compact = reading.date_order or "dmy", reading.is_extended
    values = dates.parse_dates(cells, order, reading.last_year, reading.clock, compact=compact)
    if (unread := np.flatnonzero(np.isnat(values))).size:
        numbers = parse_numbers([cells[at] for at in unread], ".", Reading().power_of)
        from_numbers = dates.packed_moments if reading.packed_stamps else dates.dates_from_numbers
        values[unread] = from_numbers(without_marks(numbers, marks.numbers))
    return values
