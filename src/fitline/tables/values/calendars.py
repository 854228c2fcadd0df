"""What a column's evidence says of time: the order of its dates, their century and their clock."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from fitline.arrays import Ints
from fitline.tables.values import dates
from fitline.tables.values.evidence import Evidence
from fitline.tables.values.names import name_words

_BIRTHS = {"born", "birth", "birthday", "birthdate", "dob", "geburtsdatum", "naissance"}
_FUTURES = {"maturity", "matures", "expiry", "expires", "expiration", "due", "forecast"}
_STAMPS = {"time", "timestamp", "datetime", "stamp", "yyyymmdd", "yyyymmddhh"}
_MONTHS = {"month", "yearmonth", "yyyymm", "ym", "period", "monat", "mois", "mes"}
_DURATIONS = {"duration", "length", "elapsed", "pace", "lap", "split", "runtime", "wait", "spent"}
_DURATIONS |= {"minutes", "mins", "seconds", "secs", "delay", "uptime", "dauer", "sleep", "worked"}
_CLOCKS = {"start", "end", "begin", "departure", "arrival", "clock", "hour", "at", "sunrise"}
_HOURS = {"hours", "hrs", "hh", "h", "sleep", "slept", "worked", "shift", "flight"}
_LEAST_DAYS = 5
"""Fewer dates than this may be evenly spaced by chance."""


def may_hold_dates(name: str) -> bool:
    """Whether numbers under this name may be dates."""
    words = name_words(name) or [""]
    return _name_a_day(words) or not (_STAMPS | _MONTHS).isdisjoint(words)


def _name_a_day(words: list[str]) -> bool:
    return words == ["day"] or bool({words[0], words[-1]} & {"date", "datum", "fecha"})


def are_day_numbers(name: str, evidence: Evidence) -> bool:
    """Whether every number is a date, in a form that the column's name leads one to expect."""
    counts, words = evidence.counts, name_words(name) or [""]
    is_day = _name_a_day(words)
    return counts["present"] in (
        (counts["packed"] + counts["day number"] * is_day) * may_hold_dates(name),
        counts["packed month"] * (is_day or not _MONTHS.isdisjoint(words)),
    )


def are_durations(name: str, evidence: Evidence) -> bool:
    """Whether cells such as 5:35 are lengths of time, and not times of day."""
    counts, words = evidence.counts, set(name_words(name))
    beyond_clock = counts["duration"] - counts["time"]
    if beyond_clock < 0 or not counts["duration"]:
        return False
    if words & _CLOCKS:
        return beyond_clock > counts["present"] // 50
    # A clock has two digits for the hour, may slip once past 24:00, and is read at all hours.
    if counts["unpadded"] and (beyond_clock or words & {"hours", "hrs"}):
        return True
    latest = max(evidence.largest["pair"] / 60, evidence.largest["duration"] / 3600)
    is_early = latest < (8 if counts["unpadded"] or counts["with seconds"] else 1)
    return is_early or beyond_clock > (counts["time"] >= 20) or bool(words & _DURATIONS)


def duration_units(name: str, evidence: Evidence) -> tuple[str, str]:
    """The unit to count durations in, and that of the 5 in 5:35.

    Text is counted in its largest field, and a column with a type of its own in seconds.
    """
    counts, longest = evidence.counts, evidence.largest["duration"]
    # Where other cells have hours but never seconds, neither do the short ones.
    in_hours = not counts["with seconds"] and (
        longest >= 3600 or (_HOURS | _CLOCKS) & set(name_words(name))
    )
    pair_unit = "hours" if in_hours else "minutes"
    if counts["typed duration"]:
        return "seconds", pair_unit
    if longest >= 3600 or (counts["pair"] and in_hours):
        return "hours", pair_unit
    return "minutes" if longest >= 60 or counts["pair"] else "seconds", pair_unit


def _fields(evidence: Evidence, order: str) -> tuple[Ints, Ints, Ints]:
    """The year, month and day of each date whose order is in question."""
    triples = np.fromiter(evidence.triples, np.int64)
    first, middle, last = triples // 10**6, triples // 10**4 % 100, triples % 10**4
    return {"dmy": (last, middle, first), "mdy": (last, first, middle)}.get(
        order, (first, middle, last)
    )


def _gaps(name: str, evidence: Evidence, order: str) -> Ints:
    """The days from each distinct date to the next."""
    year, month, day = _fields(evidence, order)
    latest = last_year(name, evidence, order)
    year = np.where(year < 100, latest - (latest - year) % 100, year)
    days = dates.from_calendar(year, month, day).astype("datetime64[D]")
    return np.diff(np.unique(days[~np.isnat(days)])).astype(np.int64)


def _evener(gaps: Mapping[str, Ints], is_log: bool) -> str | None:
    """Of two orders, the one that alone spaces the dates evenly.

    Read in the wrong order, a series falls into clumps, such as 12 days of each January. Evenness
    is the usual gap over the mean gap: 1 for a series, 0.7 for random dates, and near 0 for clumps.
    """
    # Many readings in a day go on the next day, and not a month later.
    daily = [order for order, days in gaps.items() if len(days) and (days == 1).all()]
    if is_log and len(daily) == 1:
        return daily[0]
    if min(map(len, gaps.values())) < _LEAST_DAYS - 1:
        return None
    evenness = {order: np.median(days) / days.mean() for order, days in gaps.items()}
    worse, better = sorted(gaps, key=evenness.__getitem__)
    # Few people put the year first, so that takes a whole series.
    least = 0.7 if better == "ymd" else 0.5
    return better if evenness[better] >= max(least, 3 * evenness[worse]) else None


def likely_order(name: str, evidence: Evidence) -> str | None:
    """The order of day, month and year that the valid dates show, or else their spacing."""
    counts, order = evidence.counts, evidence.date_order
    if not evidence.triples:
        return order
    is_log = counts["stamps"] >= 4 * len(evidence.triples)

    def evener(*orders: str) -> str | None:
        return _evener({one: _gaps(name, evidence, one) for one in orders}, is_log)

    order = order or evener("dmy", "mdy")
    # A slip such as 31/02/21 is valid with the year first, so it takes many of those.
    valid, rivals = counts[order or "dmy"], [order] if order else ["dmy", "mdy"]
    if valid < 0.8 * counts["ymd"]:
        return "ymd"
    is_year_first = counts["ymd"] >= valid and all(evener("ymd", one) == "ymd" for one in rivals)
    return "ymd" if is_year_first else order


def last_year(name: str, evidence: Evidence, order: str | None) -> int:
    """The latest year that two digits stand for.

    Dates lie in the past, unless they run on from the present. The rest of the century is split
    evenly between the years before the column and those after it.
    """
    now, words = date.today().year, set(name_words(name))
    if words & _BIRTHS:
        return now
    written = np.unique([*evidence.years, *np.unique(_fields(evidence, order or "dmy")[0])])
    if not len(written):
        return dates.LAST_YEAR
    if written[0] >= 100:
        return int(max(written[0] + written[-1], 2 * written[-1] - 100) // 2 + 50)
    ahead = np.unique((written - now - 1) % 100 + 1)
    gaps = np.diff(ahead, append=ahead[0] + 100)
    widest = int(gaps.argmax())
    # Bonds and leases run for decades, but a column that reaches further is history.
    runs_on = ahead[0] <= 5 and ahead[widest] <= 40 and gaps[widest] > 1
    end = widest if runs_on or words & _FUTURES else -1
    last_seen = now + int(ahead[end]) - 100 * (end < 0)
    return max(now, last_seen + int(gaps[end]) // 2)


def local_clock(evidence: Evidence) -> dates.Clock:
    """The clock of the training rows, to which stamps from elsewhere are moved."""
    if not evidence.offsets:
        return dates.AS_WRITTEN
    usual = max(sorted(evidence.offsets, key=str), key=evidence.offsets.__getitem__)
    if usual in (0, "UTC") and len(evidence.offsets) == 1:
        return dates.UTC
    if isinstance(usual, str):
        return dates.Clock(zone=usual)
    seen = {offset for offset in evidence.offsets if isinstance(offset, int)}
    # The other half of the year is an hour away. UTC is nobody's summer time but London's.
    local = seen | {usual - 60, usual + 60}
    if usual and not (0 in seen and abs(usual) <= 60):
        local.discard(0)
    return dates.Clock(usual, tuple(sorted(local)))
