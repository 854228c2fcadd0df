"""Workbooks of Excel and OpenDocument."""

from collections import UserList
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables.accounts import Account, two_tables
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats.content import Content
from fitline.tables.formats.extents import CellRange, check_extents
from fitline.tables.formats.layout.footer import find_end
from fitline.tables.formats.layout.header import Layout, find_layout
from fitline.tables.formats.layout.kinds import is_blank_row
from fitline.tables.formats.layout.sifting import sift
from fitline.tables.formats.layout.summing import ends_of, without_totals
from fitline.tables.formats.paths import find_sheet
from fitline.tables.frames import frame_input
from fitline.tables.values.names import column_names, match_names, quoted
from fitline.tables.values.numbers import decimals_shown, spell_number

_VALUE_TYPES = frozenset({float, int, date, datetime, time, timedelta})
_EPOCHS = {1900: datetime(1899, 12, 31), 1904: datetime(1904, 1, 1)}
"""Day 0 in each of the two date systems."""


class _TextRows(UserList[Any]):
    """Typed cells as the text that a layout is found from, spelled only when asked for."""

    def __getitem__(self, at: Any) -> Any:
        rows = self.data[at]
        return _TextRows(rows) if isinstance(at, slice) else [_spelled(cell) or "" for cell in rows]


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: list[list[Any]]
    layout: Layout

    def merit(self, expected: tuple[str, ...]) -> tuple[bool, ...]:
        """A cover sheet has no columns of values, or hardly any rows, or not the model's names."""
        rows, layout = len(self.cells) - self.layout.body, self.layout
        found = match_names(expected, column_names(layout.names))
        is_table = bool(layout.kinds) and layout.width > 1
        is_ample = is_table and rows > 2 and layout.header is not None
        return len(found) == len(expected), is_ample, is_table, rows > 0


def _chosen_sheets(book: CalamineWorkbook, name: str, wanted: str | None) -> list[str]:
    if wanted is None:
        return [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]
    return [find_sheet(wanted, book.sheet_names, name, "sheet")]


def _sheets(content: Content, request: ReadRequest) -> Iterator[_Sheet]:
    merged = check_extents(content) if content.read(0, 2) == b"PK" else None
    header = request.options.header
    try:
        with content.open() as file:
            book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise FitlineError(f"{content.name} has a password. Save a copy without one.") from None
    for title in _chosen_sheets(book, content.name, request.options.sheet):
        sheet = book.get_sheet_by_name(title, load_merged_cells=merged is None)
        cells: list[list[Any]] = sheet.to_python(skip_empty_area=False, empty_as_none=True)
        _fill_down(cells, sheet.merged_cell_ranges if merged is None else merged.get(title, []))
        blank = sheet.start[0] if sheet.start else 0
        rows = list(_TextRows(cells[: reading.HEAD_LINES + max(header or 0, blank)]))
        if not all(map(is_blank_row, rows)) and (header or 0) <= len(rows):
            given = None if header is None else header - 1
            yield _Sheet(title, cells, find_layout(rows, given, request))


def _fill_down(cells: list[list[Any]], merged: Sequence[CellRange]) -> None:
    """A cell that is merged over several rows belongs to each. A title or note stays one cell."""
    for (top, left), (bottom, right) in merged:
        for row in cells[top + 1 : bottom + 1]:
            if left >= len(row) or row[left] is not None:  # pandas overstates a range in ods.
                break
            if any(cell is not None for cell in row[right + 1 :] + row[:left]):
                row[left] = cells[top][left]


def open_workbook(content: Content, request: ReadRequest) -> Input:
    """The first visible sheet that holds a table, and for a prediction the model's columns."""
    name, sheet = content.name, None
    for other in _sheets(content, request):
        if sheet is None or other.merit(request.expected) > sheet.merit(request.expected):
            sheet = other
        if all(sheet.merit(request.expected)):
            break
    if sheet is None:
        raise FitlineError(f"{name} has no table. Check --sheet and --header.")
    layout = sheet.layout
    if layout.rivals:
        raise two_tables(name, *(at + 1 for at in layout.rivals))
    rows, account, footnotes = _body(sheet, name)
    columns = list(zip(*rows, strict=True)) or [()] * layout.width
    frame = pl.DataFrame([_typed(cells).alias(str(at)) for at, cells in enumerate(columns)])
    used = [at for at, cells in enumerate(frame) if layout.names[at].strip() or cells.count()]
    frame, header = frame[:, used], [layout.names[at] for at in used]
    found = frame_input(header, frame, name, f"sheet {quoted(sheet.name)}")
    texts = (cells.head(reading.HEAD_LINES).drop_nulls() for cells in frame)
    has_commas = any("," in decimals_shown(c.to_list()) for c in texts if c.dtype == pl.String)
    header_line = layout.main + 1 if layout.header else 0
    found = replace(
        found,
        unnamed=found.unnamed if layout.header else frozenset(),
        decimal="," if has_commas else None,
        first_line=layout.body + 1,
        header_line=header_line if request.options.header is None else None,
    )
    notices = (*layout.notices(name), *account.aside_notices(found), *footnotes)
    places = [place for place, at in enumerate(used) if at in layout.summable]
    return without_totals(replace(found, notices=notices), places, lambda: ends_of(frame))


def _body(sheet: _Sheet, name: str) -> tuple[list[list[Any]], Account, list[str]]:
    """The rows of data, what lay between them, and a notice of what lay below."""
    layout, cells = sheet.layout, sheet.cells[sheet.layout.body :]
    rows, heads = _TextRows(cells), sheet.cells[: layout.body][-len(layout.header_rows) :]
    suspects = [
        at
        for at, row in enumerate(cells)
        if _VALUE_TYPES.isdisjoint(map(type, row)) or row in heads
    ]
    # Years may be the names of another table, so the row after an odd one is odd too.
    sifted = sift(rows, layout, sorted({*suspects, *(at + 1 for at in suspects)} - {len(rows)}))
    end, footnotes = len(cells), list[str]()
    if sifted.next_table is None:
        end, footnotes = find_end(rows, layout, name, is_whole=len(rows) <= reading.MEANS_ROWS)
    gone = {*sifted.asides, *(at for at in suspects if is_blank_row(rows[at]))}
    kept = [row for at, row in enumerate(cells[:end]) if at not in gone]
    sifted = replace(sifted, asides={at: kind for at, kind in sifted.asides.items() if at < end})
    account = Account(len(kept), asides=sifted.sightings(rows), next_table=sifted.next_table)
    return kept, account, footnotes


def _typed(cells: Sequence[Any]) -> pl.Series:
    """The column in its own type if its cells agree on one, or else as text."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float}:
        numbers = pl.Series(cells, dtype=pl.Float64)
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.count() == numbers.count() and (whole == numbers).all() else numbers
    days = [cell for cell in cells if isinstance(cell, date)] if time in types else []
    if days and all(day.year in _EPOCHS for day in days):
        cells = list(map(_elapsed, cells))  # Times that run past 24 hours, in a clock's format.
    if types == {date, datetime} or types in ({date}, {datetime}, {time}, {bool}):
        dtype = pl.Datetime("us") if datetime in types else None
        return pl.Series(cells, dtype=dtype, strict=False)
    # Durations go as a sheet shows them, so that they are read as in the same table saved as text.
    return pl.Series(list(map(_spelled, cells)), dtype=pl.String)


def _elapsed(cell: Any) -> Any:
    if isinstance(cell, time):
        return datetime.combine(date.min, cell) - datetime.min
    if isinstance(cell, date):
        return datetime.fromisoformat(cell.isoformat()) - _EPOCHS[cell.year]
    return cell


def _spelled(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' * (cell.days < 0)}{hours}:{str(rest).removeprefix('0:')}"
    return spell_number(cell) if isinstance(cell, float) else str(cell)
