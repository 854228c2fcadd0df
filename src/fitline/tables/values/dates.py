"""Dates and times of day as people write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.tables.values.cells import by_shape

DATE = np.dtype("datetime64[us]")
TIME = np.dtype("timedelta64[us]")
DAY = 86_400_000_000
"""In microseconds."""
LAST_YEAR = 2068
"""The latest year that two digits stand for where nothing else says, as in POSIX."""

_MONTH_NAMES = (
    "january januar janvier enero",
    "february februar février febrero",
    "march märz mrz mars marzo",
    "april avril abril",
    "may mai mayo",
    "june juni juin junio",
    "july juli juillet julio",
    "august août agosto",
    "september septembre septiembre",
    "october oktober octobre octubre",
    "november novembre noviembre",
    "december dezember décembre diciembre",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_OFFSET = r" ?(?P<utc>z|utc|gmt)?(?:(?P<east>[-+])(?P<east_hour>99):?(?P<east_minute>99)?)?"
_CLOCK = (
    r"(?P<hour>99?)(?:[:.](?P<minute>99)(?:[:.](?P<second>99)(?:[.,](?P<fraction>9{1,9}))?)?"
    rf"|(?= ?[ap]\.?m))(?: ?(?P<half>[ap])\.?m\.?)?{_OFFSET}"
)
_COMPACT = (
    r"(?P<year>9999)(?P<mark>-?)(?P<month>99)(?P=mark)(?P<day>99)(?P<compact>[-t:_ ])(?P<hour>99)"
    rf"(?::?(?P<minute>99)(?::?(?P<second>99)(?:[.,](?P<fraction>9{{1,9}}))?)?)?{_OFFSET}"
)
_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_DAYS = (
    r"(?P<year>9999)(?:[-/.]|年)(?P<month>99?)(?:[-/.]|月)(?P<day>99?)日?",
    r"(?P<first>99?)(?P<mark>[-/.]) ?(?P<middle>99?)(?P=mark) ?(?P<last>9999)",
    r"(?P<first>99?)(?P<mark>[-/]|(?<=99)\.(?=99))(?P<middle>99?)(?P=mark)(?P<last>99)",
    rf"(?P<day>99?)(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?(?P<year>9999|99)",
    rf"{_NAME}[-/ ](?P<day>99?)(?:st|nd|rd|th)?(?:, ?|[-/ ])(?P<year>9999|99)",
    rf"(?P<year>9999)[-/ ]{_NAME}(?:[-/ ](?P<day>99?))?",
    r"(?P<year>9999)(?P<month>99)(?P<day>99)(?=t)",
    rf"{_NAME}[-/ ](?P<year>9999|(?<=-)99)",
    r"(?P<year>9999)[-/m](?P<month>99)",
    r"(?P<month>99?)[-/](?P<year>9999)",
    r"(?P<year>9999)[- ]?q(?P<quarter>9)",
    r"q(?P<quarter>9)[-/ ](?P<year>9999)",
    r"(?P<year>9999)[- ]?w(?P<week>99)",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}\.?,? )?"
_LONGEST = 64


@lru_cache(maxsize=4096)
def _date_fields(shape: str) -> re.Match[str] | None:
    for day in _DAYS:
        found = re.fullmatch(rf" *{_WEEKDAY}{day}(?:(?:t|,? +){_CLOCK})? *", shape, re.IGNORECASE)
        if found and found.groupdict().get("name", "may").lower() in _MONTHS:
            return found
    # With a dash and two digits, it would be an order number as often as an hour.
    is_serial = re.search(r"9{8}-99 *$", shape)
    return None if is_serial else re.fullmatch(rf" *{_COMPACT} *", shape, re.IGNORECASE)


def date_fields(shape: str) -> re.Match[str] | None:
    """Where the fields of a date lie in cells of this shape."""
    shape = shape.replace("0", "9")
    # The test of its outline spares most words the patterns, which take a while to compile.
    plausible = 6 <= len(shape) <= _LONGEST and "99" in shape
    return _date_fields(shape) if plausible else None


def time_fields(shape: str) -> re.Match[str] | None:
    shape = shape.replace("0", "9")
    if len(shape) > _LONGEST or not re.search(r"9(:|\.99\.| ?[apAP]\.?[mM])", shape):
        return None
    return re.fullmatch(rf" *{_CLOCK} *", shape, re.IGNORECASE)


@dataclass(frozen=True)
class Clock:
    """The clock that a column's moments are read on. Offsets are minutes east of UTC.

    A stamp with no offset is taken to be on it already.
    """

    offset: int | None = 0
    """Stamps at other offsets are moved to this one. With `None`, all stay as written."""
    local_offsets: tuple[int, ...] = ()
    """Stamps at these stay as written, such as those of summer time."""
    zone: str | None = None
    """A named zone, whose rules take the place of both."""

    def __post_init__(self) -> None:
        if abs(self.offset or 0) > 6100:
            raise ValueError("an impossible offset")

    def shown(self, written: Array, offsets: Ints) -> Array:
        """What this clock shows at moments that were written with these offsets."""
        if self.offset is None:
            return written
        utc = written - offsets.astype("timedelta64[m]")
        if self.zone:
            return local_moments(pl.Series(utc).dt.convert_time_zone(self.zone))[0]
        moved = utc + np.timedelta64(self.offset, "m")
        return np.where(np.isin(offsets, self.local_offsets), written, moved)


UTC, AS_WRITTEN = Clock(), Clock(None)


def local_moments(zoned: pl.Series) -> tuple[Array, Ints]:
    """Moments in a named zone as its clock shows them, and their offsets."""
    local, utc = (m.to_numpy().astype(DATE) for m in (zoned.dt.replace_time_zone(None), zoned))
    offsets = np.where(np.isnat(utc), 0, (local - utc).astype(np.int64) // 60_000_000)
    return local, offsets


class Fields:
    """The digits of cells that share a shape, read field by field."""

    def __init__(self, cells: list[str], found: re.Match[str]) -> None:
        letters = np.frombuffer("".join(cells).encode("utf-32-le", "replace"), np.uint32)
        self._letters = letters.reshape(len(cells), -1)
        self._found = found
        self.text = {name: text.lower() for name, text in found.groupdict().items() if text}

    def moments(self, order: str, last_year: int = LAST_YEAR, clock: Clock = AS_WRITTEN) -> Array:
        ticks, valid = self._clock()
        moments = self._day(order, last_year) + ticks.astype(TIME)
        if (offsets := self.offsets()) is not None:
            moments = clock.shown(moments, offsets)
        return within_calendar(np.where(valid, moments, np.datetime64("NaT", "us")))

    def times(self, clock: Clock = AS_WRITTEN) -> Array:
        ticks, valid = self._clock()
        if (offsets := self.offsets()) is not None:
            ticks = clock.shown(ticks.astype(DATE), offsets).astype(np.int64)
        return np.where(valid, (ticks % DAY).astype(TIME), np.timedelta64("NaT", "us"))

    def offsets(self) -> Ints | None:
        """Minutes east of UTC, if the cells say."""
        if not self.text.keys() & {"utc", "east"}:
            return None
        east = 60 * self.number("east_hour") + self.number("east_minute")
        return -east if self.text.get("east") == "-" else east

    def number(self, name: str, default: int = 0) -> Ints:
        if name not in self.text:
            return np.full(len(self._letters), default)
        digits = self._letters[:, slice(*self._found.span(name))].astype(np.int64) - ord("0")
        return digits @ 10 ** np.arange(digits.shape[1])[::-1]

    def _clock(self) -> tuple[Ints, Bools]:
        hour, minute, second = map(self.number, ("hour", "minute", "second"))
        valid = (minute < 60) & (second <= 60) & ((hour < 24) | (hour + minute + second == 24))
        if "half" in self.text:
            valid &= hour <= 12
            hour = hour % 12 + 12 * (self.text["half"] == "p")
        fraction = self.number("fraction") * 10**6 // 10 ** len(self.text.get("fraction", ""))
        return ((hour * 60 + minute) * 60 + second) * 10**6 + fraction, valid

    def _day(self, order: str, last_year: int) -> Array:
        year, month, day = "year", "month", "day"
        if "first" in self.text:
            if order == "ymd" and len(self.text["last"]) == 2:
                year, month, day = "first", "middle", "last"
            else:
                year = "last"
                month, day = ("first", "middle") if order == "mdy" else ("middle", "first")
        years = self.number(year)
        if len(self.text[year]) <= 2:
            years = last_year - (last_year - years) % 100
        if "week" in self.text:
            weeks = self.number("week")
            mondays = week_starts(years, weeks).astype("datetime64[D]").astype(DATE)
            is_valid = (years >= 1000) & (weeks >= 1) & (weeks <= 53)
            return np.where(is_valid, mondays, np.datetime64("NaT", "us"))
        months = self.number(month, _MONTHS.get(self.text.get("name", ""), 0))
        if "quarter" in self.text:
            months = 3 * self.number("quarter") - 2
        return from_calendar(years, months, self.number(day, 1))


def week_starts(year: Ints, week: Ints) -> Ints:
    """The Mondays, in days since 1970. By ISO 8601, the first week is the one with 4 January."""
    fourth = (year - 1970).astype("datetime64[Y]").astype("datetime64[D]").astype(np.int64) + 3
    return fourth - (fourth + 3) % 7 + 7 * (week - 1)


def number_in_year(label: str) -> float:
    """That of a month or a quarter, such as 3 for March and 2 for Q2; or NaN."""
    key = label.strip(" .").lower()
    return float(key[1]) if re.fullmatch("q[1-4]", key) else _MONTHS.get(key, np.nan)


def from_calendar(year: Ints, month: Ints, day: Ints) -> Array:
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = first.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    valid = (year >= 1000) & (month >= 1) & (month <= 12) & (days.astype(first.dtype) == first)
    return np.where(valid, days, np.datetime64("NaT", "D")).astype(DATE)


def parse_dates(
    cells: Sequence[str],
    order: str = "dmy",
    last_year: int = LAST_YEAR,
    clock: Clock = AS_WRITTEN,
    *,
    compact: bool = True,
) -> Array:
    """The moment in each cell, or NaT.

    `order` settles the likes of 03/04/2020, and `compact` allows those of 20220502:0100.
    """
    moments = np.full(len(cells), "NaT", DATE)
    for shape, places, alike in by_shape(cells):
        if (found := date_fields(shape)) and (compact or "compact" not in found.re.groupindex):
            moments[places] = Fields(alike, found).moments(order, last_year, clock)
    return moments


def parse_times(cells: Sequence[str], clock: Clock = AS_WRITTEN) -> Array:
    """The time since midnight in each cell, or NaT."""
    times = np.full(len(cells), "NaT", TIME)
    for shape, places, alike in by_shape(cells):
        if found := time_fields(shape):
            times[places] = Fields(alike, found).times(clock)
    return times


def packed_moments(values: Floats) -> Array:
    """Numbers written as yyyymmdd, then hh, hhmm or hhmmss if they like. NaT for the rest."""
    whole = np.where((values >= 1e7) & (values < 1e14) & (values % 1 == 0), values, 1e7)
    stamps = whole.astype(np.int64) * 100 ** (6 - np.log10(whole).astype(np.int64) // 2)
    days, hour, minute, second = stamps // 10**6, *(stamps // 100**k % 100 for k in (2, 1, 0))
    valid = (days >= 18e6) & (days < 22e6) & (hour < 24) & (minute < 60) & (second < 60)
    moments = from_calendar(days // 10_000, days // 100 % 100, days % 100)
    moments += (hour * 3600 + minute * 60 + second).astype("timedelta64[s]")
    return np.where(valid, moments, np.datetime64("NaT", "us"))


def dates_from_numbers(values: Floats) -> Array:
    """By its size, each is a year, a spreadsheet's day, yyyymm(dd), or Unix (milli)seconds."""
    size = np.abs(values)
    whole = np.where(size < 1e8, values, 0).astype(np.int64)
    packed = np.select([size < 3000, size < 1e6], [whole * 10_000 + 101, whole * 100 + 1], whole)
    calendar = from_calendar(packed // 10_000, packed // 100 % 100, packed % 100)
    usable = np.where(size < 1e14, values, 0)
    seconds = np.select(
        [size < 1e5, size < 1e11], [(usable - 25_569) * 86_400, usable], usable / 1e3
    )
    running = np.round(seconds * 1e3).astype(np.int64).astype("datetime64[ms]").astype(DATE)
    moments = np.where((size < 3000) | ((size >= 1e5) & (size < 1e8)), calendar, running)
    return within_calendar(np.where(size < 1e14, moments, np.datetime64("NaT", "us")))


def within_calendar(moments: Array) -> Array:
    """NaT in place of what Python's `datetime` cannot hold."""
    outside = (moments < np.datetime64("0001-01-01")) | (moments >= np.datetime64("10000-01-01"))
    return np.where(outside, np.datetime64("NaT", "us"), moments) if outside.any() else moments
