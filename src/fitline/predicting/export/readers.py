"""The functions with which an exported Python module reads a row. Their source is copied into it,
so they use the standard library alone."""

import bisect
import datetime
import math
import zoneinfo
from typing import Any

from fitline.tables.values.cells import Marks, level_key
from fitline.tables.values.names import tidy

MISSING = frozenset(Marks().level_marks())


def read_text(value: Any) -> str:
    return "" if value is None else tidy(str(value))


def read_key(value: Any) -> str:
    return level_key(read_text(value))


def read_number(value: Any, codes: tuple[float, ...] = ()) -> float | None:
    """The value, or None if it is missing or is one of the codes for that."""
    if read_key(value) in MISSING:
        return None
    number = float(value)
    return number if math.isfinite(number) and number not in codes else None


def read_seconds(
    value: Any, offset: int | None, local_offsets: tuple[int, ...], zone: str | None
) -> float | None:
    """Since 1970 on the model's clock, which is a named zone, or `offset` minutes east of UTC.

    A moment that has no offset, or one of the `local_offsets`, is on that clock already.
    """
    if read_key(value) in MISSING:
        return None
    text = str(value).strip()
    text = f"1970-01-01 {text}" if text[2:3] == ":" else text
    moment = datetime.datetime.fromisoformat(text.replace("Z", "+00:00"))
    written = moment.utcoffset()
    if written is not None and offset is not None:
        if zone:
            moment = moment.astimezone(zoneinfo.ZoneInfo(zone))
        elif written.total_seconds() / 60 not in local_offsets:
            moment += datetime.timedelta(minutes=offset) - written
    return (moment.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)).total_seconds()


def fill(value: float | None, default: float) -> float:
    return default if value is None else value


def date_of(days: float) -> datetime.date:
    return datetime.date(1970, 1, 1) + datetime.timedelta(days)


def broken_line(value: float, points: list[tuple[float, float]]) -> float:
    """Straight from point to point, and level beyond the first and the last."""
    value = min(max(value, points[0][0]), points[-1][0])
    after = max(bisect.bisect_left(points, (value, -math.inf)), 1)
    (left, low), (right, high) = points[after - 1], points[after]
    return low + (high - low) / (right - left) * (value - left)
