"""Tells a timeline from a date that is only an attribute, and finds the series along it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.study.sampling import row_keys
from fitline.tables.design.timeline import DAYS_IN, Timeline
from fitline.tables.profiles import ColumnProfile
from fitline.tables.table import Batch, Table
from fitline.tables.values.dates import number_in_year
from fitline.tables.values.names import name_words

_BIRTH = re.compile(r"birth|\bdob\b|\bbday|\bborn|geburt|naiss|nacim|nascit|nascim|geboor")
_ATTRIBUTE = re.compile(
    r"death|\bdied|\bhire"
    r"|\bjoin|sign ?up|regist|enrol|member|\bsince|\bbuil[dt]|construct|founded|establish|\bexpir"
    r"|\bdue\b|matur|renew|licen[cs]|graduat|marri|manufact|install|\blast\b|\bfirst\b"
)
_UNITS = {
    "year": "year|yr|yyyy|jahr|anno|año|ano|année|annee|jaar|år|rok|vuosi|год|年",
    "quarter": "quarter|qtr|quartal|trimestre",
    "month": "months?|mon|mo|mm|monat|mes|mois|mese|maand|月",
    "week": "weeks?|wk|woche|semaine|semana",
    "day": "days?|dd|jour|día|日",
    "step": "time|t|period|date|time ?step|time ?stamp|unix ?time|zeit",
}
_ABOUT_UNIT = re.compile(r"^(calendar|fiscal|financial|iso) | (number|num|no|nr|index|of year)$")
_PLAIN_DATE = re.compile(
    r"(date|time|datetime|timestamp|day|week|month|quarter|year|period|ds|datum|fecha| )+"
)
_YEARS = 1500, 2200
_CLOCK = re.compile(r"\b(time|date|datetime|epoch|ts)\b|stamp|unix| at$")
_UNIX_SECONDS = 6e8, 2.5e9
"""1989 to 2049. A duration that is named as a time is hardly ever so long, in any unit."""
_FEWEST_TIMES = 10
"""Fewer leave no period both to learn from and to test on."""
MANY_TIMES = 20
"""What a number must have, unless it is a year: an experiment's few steps are its settings."""
_PROFILE_TIMES = 48
"""Up to a row for each half hour, times of day make a typical day, and not a log."""
_EVENT_YEARS = 12
"""Events that nothing else marks are a timeline over fewer years. Births and the like span more."""
_FILLED = 0.6
"""The share of an even grid that a series fills. Working days fill 0.69."""
_LASTING = 0.25
"""The share of the times at which the average series has a row."""
_MOST_GAPS = 0.1
_MOST_KEYS = 8


@dataclass(frozen=True)
class TimeSurvey:
    """A timeline, and how the table's latest rows lie along it."""

    timeline: Timeline
    times: int
    is_regular: bool
    is_unique: bool
    """Each series has one row at a time."""


def words_of(column: ColumnProfile) -> str:
    return " ".join(name_words(column.name))


def time_unit(column: ColumnProfile) -> str | None:
    """What a column would count if it were time, by its kind or its name."""
    if column.reading.kind != "number":
        return "date" if column.reading.kind == "date" else None
    if _unix_ticks(column):
        return "step"
    name = _ABOUT_UNIT.sub("", words_of(column))
    unit = next((unit for unit, words in _UNITS.items() if re.fullmatch(words, name)), None)
    are_years = _YEARS[0] < (column.min or 0) and (column.max or 0) < _YEARS[1]
    return "year" if unit == "step" and are_years else unit


def _unix_ticks(column: ColumnProfile) -> int:
    """How many of its units make a second, if it is a Unix time; otherwise 0."""
    if not (column.is_numeric and _CLOCK.search(words_of(column))):
        return 0
    (first, last), low, high = _UNIX_SECONDS, column.min or 0, column.max or 0
    return next((n for n in (1, 10**3, 10**6, 10**9) if first * n < low <= high < last * n), 0)


def find_timeline(table: Table, columns: Sequence[ColumnProfile]) -> TimeSurvey | None:
    """The likeliest among `columns`, if any is one."""
    for timeline in possible_timelines(columns, table.rows):
        found, first = examine(table, timeline, columns), table.profile(timeline.columns[0])
        is_series = found.is_regular and found.is_unique
        if a_day := (timeline.units[0] == "date") or 86_400 * _unix_ticks(first):
            name = words_of(first)
            is_short = (first.max or 0) - (first.min or 0) < _EVENT_YEARS * DAYS_IN["year"] * a_day
            is_timeline = is_series or is_short or bool(_PLAIN_DATE.fullmatch(name))
            if _ATTRIBUTE.search(name):  # Unless it has a row for each day, as a tally of sign-ups.
                is_timeline = is_series and not found.timeline.series
        elif first.reading.kind == "time":  # Times of day that recur are an attribute.
            is_timeline = is_series and not found.timeline.series and found.times > _PROFILE_TIMES
        else:
            is_timeline = is_series and (timeline.units[0] == "year" or found.times >= MANY_TIMES)
        if is_timeline and found.times >= _FEWEST_TIMES:
            return found
    return None


def possible_timelines(columns: Sequence[ColumnProfile], rows: int) -> Iterator[Timeline]:
    """Dates before numbers, and plain names before others."""
    named: dict[str, list[str]] = {}
    spelled: dict[str, list[str]] = {}
    for column in columns:
        if _BIRTH.search(words_of(column)):
            continue
        if (unit := time_unit(column)) and column.missing <= _MOST_GAPS * rows:
            named.setdefault(unit, []).append(column.name)
        elif unit := _named_periods(column):
            spelled.setdefault(unit, []).append(column.name)
    words = {name: " ".join(name_words(name)) for name in named.pop("date", ())}
    for name in sorted(words, key=lambda name: not _PLAIN_DATE.fullmatch(words[name])):
        yield Timeline((name,), ("date",))
    parts = spelled | named
    for finer in ("month", "day"), ("week",), ("month",), ("quarter",):
        if all(unit in parts for unit in ("year", *finer)):
            yield Timeline(tuple(parts[unit][0] for unit in ("year", *finer)), ("year", *finer))
    # A finer unit only counts within the coarsest.
    coarsest = [unit for unit in reversed(DAYS_IN) if unit in named][:1]
    for unit in (unit for unit in ("step", *coarsest) if unit in named):
        yield Timeline((named[unit][0],), (unit,))
    for column in columns:
        if column.reading.kind == "time" and not column.missing:
            yield Timeline((column.name,), ("step",))


def _named_periods(column: ColumnProfile) -> str | None:
    """The unit of a category whose levels are months, such as Jan, or quarters, such as Q1."""
    levels = list(column.levels or ()) if column.role == "category" else []
    if not levels or any(math.isnan(number_in_year(level)) for level in levels):
        return None
    return "quarter" if levels[0][0] in "Qq" else "month"


def examine(table: Table, timeline: Timeline, columns: Sequence[ColumnProfile]) -> TimeSurvey:
    """The timeline with its step, and with those of `columns` that tell its series apart."""
    keys = [c.name for c in columns if c.name not in timeline.columns and _may_name_series(c)]
    frame, times = _latest(table, timeline, keys[: 10 * _MOST_KEYS])
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        return TimeSurvey(timeline, len(distinct), False, False)
    step = float(np.median(np.diff(distinct)))
    if timeline.units[0] != "step":  # Months and years differ in length.
        step = next((days for days in DAYS_IN.values() if abs(step / days - 1) < 0.09), step)
    places = (distinct - distinct[0]) / step
    on_grid = np.mean(np.abs(places - places.round()) < 0.15) > 0.9
    is_regular = bool(on_grid and len(distinct) >= _FILLED * (places[-1] + 1))
    series = () if len(distinct) >= 0.98 * len(times) else _series(frame, times, int(counts.max()))
    found = replace(timeline, step=step, series=series or ())
    count = round(len(distinct) * table.rows / len(times))
    return TimeSurvey(found, count, is_regular, series is not None)


def _may_name_series(column: ColumnProfile) -> bool:
    is_whole = column.is_numeric and not ((column.min or 0) % 1 or (column.max or 0) % 1)
    return not column.missing and (is_whole or bool(column.levels) or column.role == "time")


def _latest(table: Table, timeline: Timeline, keys: Sequence[str]) -> tuple[pl.DataFrame, Floats]:
    """The rows at the latest times, as many as a sample may have, and those times."""
    most = samples.LATEST_ROWS

    def trimmed(frame: pl.DataFrame, times: Floats) -> tuple[pl.DataFrame, Floats]:
        first = np.partition(times, -most)[-most] if len(times) > most else -np.inf
        return frame.filter(times >= first), times[times >= first]

    def step(batch: Batch) -> tuple[pl.DataFrame, Floats]:
        times = timeline.times_in(batch.frame)
        own = pl.DataFrame([batch.frame[name] for name in (timeline.columns[0], *keys)])
        return trimmed(own.filter(~np.isnan(times)), times[~np.isnan(times)])

    frame, times = table.batches.reduce(
        step, lambda a, b: trimmed(pl.concat([a[0], b[0]]), np.append(a[1], b[1])), "Finding time"
    )
    return frame.drop(frame.columns[:1]) if keys else pl.DataFrame(), times


def _series(frame: pl.DataFrame, times: Floats, widest: int) -> tuple[str, ...] | None:
    """One or two columns that differ among the rows of a time, and recur from time to time."""
    counts = {name: frame[name].n_unique() for name in frame.columns}
    # A series lasts, so there are not many more of them than rows at one time.
    few = sorted(
        (name for name in counts if 1 < counts[name] <= 2 * widest), key=counts.__getitem__
    )
    few = sorted(few[-_MOST_KEYS:], key=lambda name: frame[name].dtype.is_numeric())
    for names in (*combinations(few, 1), *combinations(few, 2)):
        keys = row_keys(frame, names)
        if keys.n_unique() * len(np.unique(times)) * _LASTING <= len(times):
            pairs = pl.DataFrame({"key": keys, "time": times}).n_unique()
            if pairs >= 0.98 * len(times):
                return names
    return None
