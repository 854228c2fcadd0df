"""One name for each column, from a header of one or more rows."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from fitline.tables.formats.layout.kinds import Row, filled

_UNIT = re.compile(
    r"\(.*\)|\[.*\]|[-%$€£]|°.|deg\w?|\w{1,3}/\w{1,3}|[kmc]?[gm]|units?|usd|eur", re.IGNORECASE
)


def has_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip())) for cell in row) > filled(row)


def tells_apart(row: Row, places: Sequence[int]) -> bool:
    """Whether a row gives each of these columns a name of its own."""
    return len({row[at].strip() for at in places if at < len(row)} - {""}) == len(places)


def merged_names(
    levels: Sequence[Row], main: int, index_names: Row, places: Sequence[int]
) -> list[str]:
    """The row `main` of `levels` if it tells the columns at `places` apart, or else all of them.

    `index_names` is the row in which pandas names the leading columns, under all the others.
    """
    if len(levels) == 1 or tells_apart(levels[0 if index_names else main], places):
        order = [levels[0 if index_names else main], *levels[main + 1 :], *levels[:main][::-1]]
        columns = zip_longest(*order, fillvalue="")
        names = [next(filter(str.strip, cells), "") for cells in columns][: len(levels[main])]
    else:
        names = _joined(levels, places)
    pairs = zip_longest(index_names[: len(names)], names, fillvalue="")
    return [own if own.strip() else name for own, name in pairs]


def _spans_all(row: Row, places: Sequence[int]) -> bool:
    first, *others = [row[at].strip() for at in places if at < len(row)] or [""]
    return {*others} <= {first, ""}


def _joined(levels: Sequence[Row], places: Sequence[int]) -> list[str]:
    """Each column's words from top to bottom. A group's name spans the blanks after it."""
    telling = [row for row in levels if not has_units(row) and not _spans_all(row, places)]
    names, before = [], [""] * len(levels)
    for cells in zip_longest(*(telling or levels), fillvalue=""):
        own = [cell.strip() for cell in cells]
        # The blanks above a column's first word belong to the groups on its left.
        first = next((at for at, cell in enumerate(own) if cell), 0)
        before = [*before[:first], *own[first:]]
        names.append(" ".join(dict.fromkeys(filter(None, before))))
    return names
