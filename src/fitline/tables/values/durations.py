"""Durations as people write them: `27:10:00`, `5:35`, `2 days 01:00:00`, `1h 30m`, `PT90S`."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fitline.arrays import Floats
from fitline.tables.values.cells import by_shape
from fitline.tables.values.dates import Fields

SECONDS_IN = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def _amount(name: str, digits: str = "9{1,9}") -> str:
    return rf"(?P<{name}>{digits})(?:[.,](?P<{name}_fraction>9{{1,9}}))?"


_FORMS = (
    # Python and pandas write an hour ago as "-1 days +23:00:00".
    r"(?P<minus>-)?(?:(?P<days>9{1,9}) ?d(?:ays?)?,? \+?)?(?:(?P<hours>9{1,9}):(?=99?:))?"
    rf"(?P<minutes>9{{1,9}})(?P<colon>:){_amount('seconds', '99')}",
    rf"(?P<minus>-)?(?P<iso>p(?=.*[dt]))?(?:{_amount('days')} ?d(?:ays?)?,? ?)?(?(iso)t?)"
    rf"(?:{_amount('hours')} ?h(?:ours?|rs?)?\.?,? ?)?"
    rf"(?:{_amount('minutes')} ?(?:m(?:inutes?|ins?)?\.?,? ?|(?<=h99)))?"
    rf"(?:{_amount('seconds')} ?s(?:econds?|ecs?)?\.?)?",
)
_LONGEST = 64


@lru_cache(maxsize=4096)
def _duration_fields(shape: str) -> re.Match[str] | None:
    matches = (re.fullmatch(rf" *{form} *", shape, re.IGNORECASE) for form in _FORMS)
    return next(filter(None, matches), None)


def duration_fields(shape: str) -> re.Match[str] | None:
    """Where the fields of a duration lie in cells of this shape."""
    shape = shape.replace("0", "9")
    return _duration_fields(shape) if len(shape) <= _LONGEST and "9" in shape else None


def is_pair(fields: Fields) -> bool:
    """Whether the cells are like 5:35, which may be hours and minutes or minutes and seconds."""
    return "colon" in fields.text and "hours" not in fields.text


def seconds_of(fields: Fields, pair_unit: str = "minutes") -> Floats:
    """The length of each cell, or NaN. `pair_unit` is that of the 5 in 5:35."""
    text = fields.text
    days, hours, minutes, seconds = (
        fields.number(name)
        + fields.number(f"{name}_fraction") / 10 ** len(text.get(f"{name}_fraction", ""))
        for name in SECONDS_IN
    )
    rest: Floats = 3600 * hours + 60 * minutes + seconds
    if is_pair(fields) and (pair_unit == "hours" or "days" in text):
        rest *= 60
    if "colon" in text:
        rest[(seconds >= 60) | ((minutes >= 60) & ("hours" in text))] = np.nan
    sign = -1 if "minus" in text else 1
    total: Floats = sign * 86_400 * days + (1 if {"colon", "days"} <= text.keys() else sign) * rest
    return total


def parse_durations(cells: Sequence[str], pair_unit: str = "minutes") -> Floats:
    """The seconds in each cell, or NaN."""
    seconds = np.full(len(cells), np.nan)
    for shape, places, alike in by_shape(cells):
        if found := duration_fields(shape):
            seconds[places] = seconds_of(Fields(alike, found), pair_unit)
    return seconds
