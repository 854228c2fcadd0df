"""Days that stand out every year, such as Dec 25 or the fourth Thursday of November."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.models.expression import Expression, call
from fitline.tables.design.design import CALENDAR_LABELS

_MONTHS, _WEEKDAYS = CALENDAR_LABELS["month"], CALENDAR_LABELS["weekday"]
_THURSDAY = 3
"""The weekday of day 0, 1 January 1970, counted from Monday."""
_AROUND_EASTER = (*range(-7, 3), -48, -47, -46, 39, 49, 50, 60)
"""Holy Week, Carnival, Ascension, Whitsun and Corpus Christi."""
_CLEARLY = 4.2
"""Standard errors. Of some 4,000 rules, noise alone takes one this far in about one table in ten,
and its effect is then shrunken like any other."""
_PRIOR_DAYS = 4.0
"""A rule's own spread is pooled with this many ordinary days, so one storm makes no holiday."""
_MOST_RULES = 60


def month_days(days: Ints) -> Ints:
    """Days since 1970 as `100 × month + day`."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    return np.asarray(100 * (months.astype(int) % 12) + (dates - months).astype(int) + 101)


def days_after_easter(days: Ints) -> Ints:
    """Counted from Western Easter of the same year, by Gauss's rule as Lichtenberg mended it."""
    years = days.astype("datetime64[D]").astype("datetime64[Y]")
    year = years.astype(np.int64) + 1970
    century, cycle = year // 100, year % 19
    moon = (19 * cycle + 15 + (3 * century + 3) // 4 - (8 * century + 13) // 25) % 30
    march = (years.astype("datetime64[M]") + 2).astype("datetime64[D]").astype(np.int64)
    full_moon = march + 20 + moon - (moon + cycle // 11) // 29
    return np.asarray(days - (full_moon + 7 - (full_moon + _THURSDAY + 1) % 7))


@dataclass(frozen=True)
class SpecialDay:
    """The days from `first` to `last` that fall on one of the weekdays from `since` to `until`."""

    first: int
    last: int
    """As `100 × month + day`, or as days after Easter."""
    since: int = 0
    until: int = 6
    by_easter: bool = False

    @property
    def label(self) -> str:
        if self.by_easter:
            return f"Easter {self.first:+} days" if self.first else "Easter"
        month, day = _MONTHS[self.first // 100 - 1], self.first % 100
        weekday = _WEEKDAYS[self.since]
        if self.first == self.last:
            on = {(0, 6): "", (0, 4): " on Mon-Fri", (5, 6): " on Sat-Sun"}
            return f"{month} {day}{on.get((self.since, self.until), f' on {weekday}')}"
        if day in (1, 8, 15, 22):
            return f"{('first', 'second', 'third', 'fourth')[day // 7]} {weekday} of {month}"
        if self.last in _month_ends():
            return f"last {weekday} of {month}"
        return f"first {weekday} from {month} {day}"

    def expression(self, day: Expression) -> Expression:
        """1 on these days, else 0."""
        date = call("days_after_easter" if self.by_easter else "month_day", day)
        tests = [call(">=", date, float(self.first)), call("<=", date, float(self.last))]
        if (self.since, self.until) != (0, 6):
            weekday = call("mod", call("add", day, float(_THURSDAY)), 7.0)
            tests += [
                call(">=", weekday, float(self.since)),
                call("<=", weekday, float(self.until)),
            ]
        return call("multiply", *tests)


def matches(rules: tuple[SpecialDay, ...], days: Ints) -> Bools:
    """A line for each rule."""
    return _matches(_as_table(rules), days)


def _as_table(rules: tuple[SpecialDay, ...]) -> Ints:
    return np.array([(r.first, r.last, r.since, r.until, r.by_easter) for r in rules]).T


def _matches(table: Ints, days: Ints) -> Bools:
    first, last, since, until, by_easter = table[:, :, None]
    dates = np.where(by_easter, days_after_easter(days), month_days(days))
    weekdays = (days + _THURSDAY) % 7
    return np.asarray(
        (first <= dates) & (dates <= last) & (since <= weekdays) & (weekdays <= until)
    )


@cache
def _dates() -> list[int]:
    """Those of 1972, a leap year."""
    return list(month_days(np.arange(730, 730 + 366)).tolist())


@cache
def _month_ends() -> set[int]:
    return {date for date in _dates() if date + 1 not in _dates()}


@cache
def _candidates() -> tuple[tuple[SpecialDay, ...], Ints, Floats]:
    """Every rule; the seven cells of `_cells` that each may cover; and a liking for plain ones."""
    dates, nowhere = _dates(), 366 * 7 + len(_AROUND_EASTER)
    found: list[tuple[SpecialDay, list[int], float]] = []
    for at, date in enumerate(dates):
        for since, until, liking in (0, 6, 1), (0, 4, 0.98), (5, 6, 0.9), (0, 0, 0.8), (4, 4, 0.8):
            cells = list(range(7 * at + since, 7 * at + until + 1))
            found.append((SpecialDay(date, date, since, until), cells, liking))
        if at + 6 < len(dates):
            is_nth = date % 100 in (1, 8, 15, 22) or dates[at + 6] in _month_ends()
            for weekday in range(7):
                rule = SpecialDay(date, dates[at + 6], weekday, weekday)
                cells = list(range(7 * at + weekday, 7 * (at + 7), 7))
                found.append((rule, cells, 1 if is_nth else 0.9))
    for at, after in enumerate(_AROUND_EASTER):
        found.append((SpecialDay(after, after, by_easter=True), [366 * 7 + at], 1))
    rules, covered, likings = zip(*found, strict=True)
    return rules, np.array([c + [nowhere] * (7 - len(c)) for c in covered]).T, np.array(likings)


def _cells(days: Ints) -> Ints:
    """For each day two cells: of its date and weekday, and of its place by Easter or else -1."""
    is_at = days_after_easter(days)[:, None] == _AROUND_EASTER
    by_date = 7 * np.searchsorted(_dates(), month_days(days)) + (days + _THURSDAY) % 7
    return np.stack([by_date, np.where(is_at.any(axis=1), 366 * 7 + is_at.argmax(axis=1), -1)])


def find_special_days(days: Ints, residuals: Floats, weights: Floats) -> tuple[SpecialDay, ...]:
    """The rules whose days have clearly unusual residuals, year after year. The clearest is first,
    and each later one is judged on the days that are left. A day counts once, whatever its rows."""
    days, day_of_row = np.unique(days, return_inverse=True)
    totals = np.bincount(day_of_row, weights)
    means = np.bincount(day_of_row, weights * residuals) / totals
    values = (means - np.median(means)) * np.sqrt(totals)
    ordinary = float(np.quantile(np.abs(values), 0.8) / 1.2816) ** 2  # The normal's variance.
    rules, covered, likings = _candidates()
    cells, powers = _cells(days), np.stack([np.ones(len(days)), values, values**2])
    sums = np.zeros((3, covered.max() + 2))  # The last takes cell -1, and no rule covers it.

    def tally(which: Ints, sign: int) -> None:
        for total, power in zip(sums, powers, strict=True):
            np.add.at(total, cells[:, which].ravel(), np.tile(sign * power[which], 2))

    tally(np.arange(len(days)), 1)
    is_left, found = np.ones(len(days), bool), list[SpecialDay]()
    hopeful = np.arange(len(rules))
    while len(found) < _MOST_RULES and ordinary > 0 and len(hopeful):
        count, total, squares = sums[:, covered[:, hopeful]].sum(axis=1)
        explained = total**2 / np.maximum(count, 1)
        spread = (squares - explained + _PRIOR_DAYS * ordinary) / (count - 1 + _PRIOR_DAYS)
        clarity = explained / np.maximum(spread, ordinary) * (count > 1)
        gains = explained * likings[hopeful] * (clarity > _CLEARLY**2)
        if not gains.any():
            break
        best = hopeful[gains.argmax()]
        found.append(rules[best])
        taken = np.flatnonzero(is_left & np.isin(cells, covered[:, best], kind="table").any(axis=0))
        tally(taken, -1)
        is_left[taken] = False
        hopeful = hopeful[explained > ordinary * _CLEARLY**2 / 2]
    return tuple(found)
