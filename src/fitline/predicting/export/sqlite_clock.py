"""A moment on a model's clock in SQLite, which keeps dates as text and knows no zones."""

import numpy as np

from fitline.arrays import Ints
from fitline.predicting.export.program import nested
from fitline.tables.values.dates import DATE, Clock

_YEARS = "1900", "2100"
"""A named zone's changes are written out for these. Before and after, its clock stays as it was."""
_MINUTES_IN_DAY = 1440


def sqlite_seconds(stamp: str, clock: Clock) -> str:
    """Since 1970. SQLite's own reading keeps only milliseconds, and moves every offset to UTC."""
    has_offset = f"{stamp} GLOB '*:*[+-]??:??'"
    written = f"STRFTIME('%s', SUBSTR({stamp}, 1, MIN(19, LENGTH({stamp}) - 6 * ({has_offset}))))"
    fraction = f"CAST(SUBSTR({stamp}, 20) AS REAL)"
    lines = [written, f"+ CASE WHEN {stamp} LIKE '%.%' THEN {fraction} ELSE 0.0 END"]
    if clock.offset is not None:
        utc = f"CAST(STRFTIME('%s', {stamp}) AS INTEGER)"
        offset = f"ROUND(({written} - {utc}) / 60.0)"
        lines.append(f"+ CASE WHEN ({has_offset} OR {stamp} LIKE '%Z')")
        if clock.local_offsets and not clock.zone:
            lines.append(f"AND {offset} NOT IN ({', '.join(map(str, clock.local_offsets))})")
        own = _zone_offset(utc, clock) if clock.zone else clock.offset
        lines.append(f"THEN 60 * ({own} - {offset}) ELSE 0 END")
    return "(" + nested("\n".join(lines)) + ")"


def _zone_offset(utc: str, clock: Clock) -> str:
    """In minutes, by the zone's last change before the second `utc`."""

    def offsets(minutes: Ints) -> Ints:
        moments = minutes.astype("datetime64[m]").astype(DATE)
        shown = clock.shown(moments, np.zeros(len(moments), np.int64))
        return np.asarray((shown - moments) // np.timedelta64(1, "m"))

    first, last = np.array(_YEARS, "datetime64[m]").astype(np.int64)
    days = np.arange(first, last, _MINUTES_IN_DAY)
    changing = days[:-1][np.diff(offsets(days)) != 0]
    minutes = np.append(first, changing[:, None] + np.arange(_MINUTES_IN_DAY + 1))
    found = offsets(minutes)
    changes = np.flatnonzero(np.diff(found))
    if not len(changes):
        return str(found[0])
    rows = ", ".join(f"({60 * minutes[at + 1]}, {found[at + 1]})" for at in changes)
    latest = f"SELECT column2 FROM (VALUES {rows})\nWHERE column1 <= {utc} ORDER BY column1 DESC"
    return f"COALESCE(({latest} LIMIT 1), {found[0]})"
