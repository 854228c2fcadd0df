"""What each row below the header is: data, something in between, or the start of another table."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from fitline.budgets.reading import SEEN_COLUMNS
from fitline.tables.chunks import Aside, Sighting
from fitline.tables.formats.layout.footer import find_end
from fitline.tables.formats.layout.header import Layout
from fitline.tables.formats.layout.kinds import (
    COMMENT,
    VALUES,
    Row,
    cell_kinds,
    filled,
    is_blank_row,
    tell_cells,
    wording,
)
from fitline.tables.values.names import name_words

_DIGITS_FIRST = re.compile(r"\W*+\d")
_YEAR = re.compile(r"\s*(19|20)\d\d\s*")
_NEARBY_ROWS = 8
"""How far a table's title can be above its names, or its first values below them."""


@dataclass(frozen=True)
class Sifted:
    asides: dict[int, Aside] = field(default_factory=dict)
    """The rows that are not data, blank ones apart."""
    next_table: int | None = None
    """The row of another table's names. It is set aside with its title and all that follows."""

    def sightings(self, rows: Sequence[Row]) -> dict[Aside, Sighting]:
        firsts = {kind: at for at, kind in reversed(self.asides.items())}
        return {
            kind: Sighting(count, " ".join(" ".join(rows[firsts[kind]][:12]).split()))
            for kind, count in Counter(self.asides.values()).items()
        }


def sift(rows: Sequence[Row], layout: Layout, suspects: Iterable[int] | None = None) -> Sifted:
    """Find the rows that are not data. A reader that can tell which may not be gives `suspects`."""
    asides: dict[int, Aside] = {}
    for at in _suspects(rows, layout) if suspects is None else suspects:
        row = rows[at]
        if is_blank_row(row):
            continue
        is_repeat = tuple(cell.strip() for cell in row) in layout.header_rows and layout.width > 1
        if _is_comment(row, layout):
            asides[at] = "note"
        elif _starts_table(rows, at, is_repeat, asides, layout):
            end = find_end(rows[:at], layout, "", is_whole=False)[0]
            rest = (later for later in range(end, len(rows)) if not is_blank_row(rows[later]))
            return Sifted(asides | dict.fromkeys(rest, "other table"), at)
        elif is_repeat:
            asides[at] = "repeated header"
        elif _is_prose(row, layout):
            asides[at] = "note"
    return Sifted(asides)


def _suspects(rows: Sequence[Row], layout: Layout) -> Iterator[int]:
    """All rows but those that, like the one above, have the right length and a first value."""
    place, firsts = min(layout.kinds, default=0), {row[0] for row in layout.header_rows}
    follows_odd = False
    for at, row in enumerate(rows):
        is_odd = len(row) != layout.width or not _DIGITS_FIRST.match(row[place])
        if is_odd or follows_odd or row[0].strip() in firsts:
            yield at
        follows_odd = is_odd


def _is_comment(row: Row, layout: Layout) -> bool:
    if not COMMENT.match(row[0]):
        return False
    is_lone = filled(row) == 1 < layout.width and bool(layout.kinds)
    return len(row) != layout.width or is_lone or (0 in layout.kinds and row[0].startswith("# "))


def _is_prose(row: Row, layout: Layout) -> bool:
    """Whether a row is words on a line of their own, or a title that comes again."""
    if not layout.kinds or (len(row) == layout.width and filled(row) > 1):
        return False
    if tell_cells(row, layout.kinds)[0]:
        return False
    if wording(row) in layout.headings - {""}:
        return True
    # Where the first column holds words, a few may be all that is left of a row.
    least = 2 if 0 in layout.kinds else 5
    return len(row) != layout.width and len(" ".join(row).split()) >= least and not _has_values(row)


def _has_values(row: Row) -> bool:
    return any(kind in VALUES for kind in cell_kinds(row[:SEEN_COLUMNS]))


def _heads_years(row: Row, above: Row, below: Sequence[Row]) -> bool:
    """Whether years, below a gap or a title, name the columns of other numbers."""
    if len(row) < 3 or not all(map(_YEAR.fullmatch, row[1:])) or filled(above) > 1:
        return False
    return any(_has_values(other) and not any(map(_YEAR.fullmatch, other[1:])) for other in below)


def _starts_table(
    rows: Sequence[Row], at: int, is_repeat: bool, asides: dict[int, Aside], layout: Layout
) -> bool:
    """Whether a row is names that have values below them, and are not this table's going on."""
    row = rows[at]
    if (
        at
        and layout.kinds
        and not is_repeat
        and _heads_years(row, rows[at - 1], rows[at + 1 : at + 2])
    ):
        return True
    if not is_repeat and any(_DIGITS_FIRST.match(row[at]) for at in layout.kinds if at < len(row)):
        return False
    names = {cell.strip() for cell in row[:SEEN_COLUMNS]} - {""}
    if not layout.kinds or len(names) < 2 or "word" not in cell_kinds(row[1:SEEN_COLUMNS]):
        return False
    if not is_repeat and (_has_values(row) or len(names) < filled(row[:SEEN_COLUMNS])):
        return False
    following = [other for other in rows[at + 1 : at + _NEARBY_ROWS] if not is_blank_row(other)]
    if not following or not any(map(_has_values, following[: 1 + len(layout.header_rows)])):
        return False
    is_title = not _has_values(following[0]) and filled(following[0]) > filled(row)
    if is_title or abs(len(following[0]) - len(row)) > 1:
        return False
    nearby = range(at - 1, max(at - _NEARBY_ROWS, -1), -1)
    above = next((other for other in nearby if not is_blank_row(rows[other])), -1)
    has_gap, title = above < at - 1, rows[above] if above >= 0 else ()
    has_title = (
        not is_blank_row(title)
        and not tell_cells(title, layout.kinds)[0]
        and (len(title) != layout.width or filled(title) == 1)
        and asides.get(above) != "repeated header"
        and wording(title) not in layout.headings
    )
    if is_repeat:
        return has_title and not COMMENT.match(title[0])
    # Without a gap or a title, a row of words may be one bad row, unless they are like the names.
    if len(following[0]) != layout.width:
        return True
    own = set(name_words(" ".join((layout.header or ())[:SEEN_COLUMNS])))
    is_akin = bool(own & set(name_words(" ".join(row[at] for at in layout.kinds if row[at:]))))
    return tell_cells(row, layout.kinds)[1] > 0 and (has_gap or has_title or is_akin)
