"""Where a table begins: its titles, the rows of its header, and its first row of data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile

from fitline.budgets.reading import SEEN_COLUMNS
from fitline.tables.chunks import ReadRequest
from fitline.tables.formats.layout.kinds import (
    Row,
    ValueColumns,
    cell_kinds,
    filled,
    is_blank_row,
    tell_cells,
    wording,
)
from fitline.tables.formats.layout.names import has_units, merged_names, tells_apart
from fitline.tables.formats.layout.top_rows import TopRows
from fitline.tables.values.names import match_names, name_words
from fitline.wording import counted

_MOST_HEADER_ROWS = 8
"""Names, labels, units and codes: loggers write four such rows, and some agencies eight."""
_HEADINGS = 15
"""The last lines above the header, which may come again on every page."""


@dataclass(frozen=True)
class Layout:
    width: int
    """The cells in a usual row of data."""
    kinds: ValueColumns
    keeps_totals: bool
    header: Row | None = None
    body: int = 0
    """The first row after the header."""
    main: int = 0
    """The row of names that stands for the whole header."""
    titles: int = 0
    """Rows with something in them above the header."""
    header_rows: tuple[Row, ...] = ()
    headings: frozenset[str] = frozenset()
    """The `wording` of the titles, by which they are known where they come again."""
    rivals: tuple[int, ...] = ()
    """Two rows that could each be the names, if nothing decides between them."""

    @property
    def names(self) -> Row:
        return self.header or [""] * self.width

    @property
    def summable(self) -> list[int]:
        """The columns in which totals are looked for."""
        return [at for at, kind in self.kinds.items() if kind == "number" and not self.keeps_totals]

    def notices(self, name: str) -> tuple[str, ...]:
        notices = []
        if self.titles:
            lines = counted(self.titles, "line")
            notices.append(f"Skipped {lines} above the table in {name}; --header overrides that.")
        if len(self.header_rows) > 1:
            rows = counted(len(self.header_rows), "row")
            notices.append(f"Took {rows} of {name} as its header, with any row of units or labels.")
        if self.header is None:
            notices.append(
                f"{name} has no column names, so they are column_1, column_2 and so on. "
                "If it has, give their line with --header."
            )
        elif set(cell_kinds(self.header[:SEEN_COLUMNS])) == {"number"}:
            notices.append(
                f"The first row of {name} was taken as column names. If it is data, use --header 0."
            )
        return tuple(notices)


def find_layout(rows: Sequence[Row], header: int | None, request: ReadRequest) -> Layout:
    """Find the header and the body of a table among its first rows.

    `header` is the row of names if the user gave it, or -1 if they say there is none.
    """
    top, rivals, expected = TopRows(rows, header), tuple[int, ...](), request.expected
    plain = Layout(top.width, top.kinds, request.options.keep_totals)
    if header is None:
        header, rivals = top.find_header(expected)
        had_no_names = bool(expected) and all(re.fullmatch(r"column_\d+", n) for n in expected)
        if header is not None and had_no_names and not top.kinds:
            header = header if match_names(expected, rows[header]) else None
    if header is None or header < 0:
        data = (
            at
            for at in top.solid
            if len(rows[at]) == top.width
            and at not in top.comments
            and (top.is_full(rows[at]) or tell_cells(rows[at], top.kinds)[0])
        )
        body = next(data, 0)
        return replace(plain, body=body, titles=sum(at < body for at in top.solid))
    above, below = _rows_above(top, header), _rows_below(top, header)
    has_index = bool(below) and bool(above or below[1:]) and below[-1] == top.index_row
    index_names = rows[below[-1]] if has_index else ()
    places = [at for at in top.used if at >= max(1, filled(index_names))]
    main = top.rows[header]
    if not has_index and tells_apart(main, places):
        # Then a row above is a title, unless it names a column that has no name yet.
        blanks = [at for at, name in enumerate(main) if not name.strip()]
        above = [
            at
            for at in above[-1:]
            if filled(rows[at]) > 1 and any(rows[at][b].strip() for b in blanks if b in top.used)
        ]
    stack = [*above, header, *below]
    levels = [top.rows[at] for at in stack[: len(stack) - has_index]]
    # In aligned text, a row with fewer words does not say which columns they belong to.
    levels = [row if len(row) == len(main) else () for row in levels]
    titles, body = [at for at in top.solid if at < stack[0]], stack[-1] + 1
    while body < len(rows) and any(rows[body]) and is_blank_row(rows[body]):
        body += 1
    return replace(
        plain,
        header=merged_names(levels, len(above), index_names, places),
        body=body,
        main=header,
        titles=len(titles),
        header_rows=tuple(tuple(cell.strip() for cell in rows[at]) for at in stack),
        headings=frozenset(wording(rows[at]) for at in titles[-_HEADINGS:]),
        rivals=rivals,
    )


def _rows_above(top: TopRows, main: int) -> list[int]:
    """The rows of groups that sit on the names."""

    def is_level(at: int) -> bool:
        row = top.rows[at]
        is_alike = at in top.solid and len(row) == len(top.rows[main])
        return is_alike and at not in top.comments and any(map(str.strip, row[1:]))

    above = range(main - 1, max(main - _MOST_HEADER_ROWS, -1), -1)
    return list(takewhile(is_level, above))[::-1]


def _rows_below(top: TopRows, main: int) -> list[int]:
    """The rows between the names and the values: more levels, labels, units or codes."""
    following = [at for at in top.solid if at > main][: _MOST_HEADER_ROWS + 1]
    found = [main]
    for at, after in pairwise(following):
        row, last = top.rows[at], top.rows[found[-1]]
        values, words = tell_cells(row, top.kinds)
        has_levels = len(found) > 1 or bool(_rows_above(top, main))
        is_sparse = filled(row) < top.fill / 2 or filled(row) == 1 < top.fill
        if not (
            (words and not values and (words > 1 or is_sparse or _describes(row, last)))
            or (has_levels and at == top.index_row and not values)
            or (filled(row) > 1 and {cell.strip() for cell in row} <= {"", "-"})
            or _is_numbered_level(top, row, last, after)
        ):
            break
        found.append(at)
    return found[1:]


def _is_numbered_level(top: TopRows, row: Row, groups: Row, after: int) -> bool:
    """Whether numbers, such as years, tell apart the columns of each group above them."""
    first = next((at for at, cell in enumerate(row) if at and cell.strip()), len(row))
    places = [at for at in top.kinds if first <= at < min(len(row), len(groups))]
    if len(places) < 2 or tells_apart(groups, places):
        return False
    cells = [row[at].strip() for at in places]
    cycle = list(dict.fromkeys(cells))
    recurs = 1 < len(cycle) < len(cells) and cells == cycle * (len(cells) // len(cycle))
    return all(cells) and (after == top.index_row or (recurs and not row[0].strip()))


def _describes(row: Row, names: Row) -> bool:
    """Whether a row gives the units of the names above it, or says them at more length."""
    pairs = zip(row[:SEEN_COLUMNS], names, strict=False)
    return has_units(row) or any(
        len(name) > 3 and name.lower() in name_words(cell) and cell.replace(" ", "").isalpha()
        for cell, name in pairs
    )
