"""Looks ahead in a stream, to plan its columns from the rows that `fit` would plan them from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.online.cells import table_of
from fitline.online.growing import GrowingDesign
from fitline.tables.accounts import find_column
from fitline.tables.chunks import Parsed
from fitline.tables.options import ReadOptions
from fitline.tables.remarks import UnsettledError
from fitline.tables.stream import HEAD_ROWS, Stream
from fitline.tables.values.names import match_names


def plan_stream(
    streams: Sequence[Stream],
    target: str,
    features: Sequence[str],
    exclude: Sequence[str],
    options: ReadOptions,
) -> tuple[Stream, GrowingDesign, tuple[str, ...]]:
    """The first stream with the rows that were looked at put back, the design, and notices.

    Files are surveyed whole, and large ones by their two ends unless those leave a reading open.
    A pipe has only its first rows to offer.
    """
    first, taken, batches = streams[0], [], streams[0].batches()
    for batch in batches:
        taken.append(batch)
        if batch.frame.height:
            break
    if not (taken and (head := taken[-1]).frame.height):
        raise FitlineError(f"{first.about.name} has no rows of data.")
    own_target = find_column(target, head.frame.columns, first.about.format)
    stream = replace(first, batches=lambda: chain(taken, batches))

    def planned(
        parts: Sequence[Callable[[], Parsed]], size: int = 0
    ) -> tuple[Stream, GrowingDesign, tuple[str, ...]]:
        facts = head.frame.columns, own_target, len(streams) == 1
        usable = [partial(_usable, part, *facts) for part in parts]
        table = table_of(replace(first.about, size=size), usable, options)
        return stream, *GrowingDesign.of(table, target, features, exclude)

    if first.is_live:
        return planned([lambda: Parsed(head.frame.head(HEAD_ROWS))])
    stored = [one.about for one in streams if not one.is_live]
    rest = [part for about in stored for part in about.parts][len(taken) :]
    if (size := sum(about.size for about in stored)) > reading.SURVEY_BYTES:
        with suppress(UnsettledError):
            return planned([lambda: head, *rest[-1:]])
    return planned([lambda: head, *rest], size)


def _usable(
    part: Callable[[], Parsed], names: Sequence[str], target: str, is_only_file: bool
) -> Parsed:
    """Bad lines must not decide the roles, and most of them have no number for the target."""
    parsed = part()
    own_names = match_names(names, parsed.frame.columns)
    frame = parsed.frame.rename({own: name for name, own in own_names.items()})
    cells = frame.get_column(target, default=pl.Series([None] * frame.height))
    has_number = cells.is_not_null()
    if cells.dtype == pl.String:
        has_number &= cells.str.contains(r"(?i)\d|^\s*(true|false)\s*$")
    rows = frame.filter(has_number) if 2 * has_number.sum() > frame.height else frame
    # What follows a second table's names belongs to it, but not what is in the next file.
    return replace(parsed, frame=rows, ragged=()) if is_only_file else Parsed(rows)
