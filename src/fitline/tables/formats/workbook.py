"""Excel workbooks, xlsx and xls."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats.content import Content, stream_blocks
from fitline.tables.formats.footer import find_end
from fitline.tables.formats.layout import Layout, Row, find_layout, is_blank_row
from fitline.tables.frames import frame_input
from fitline.tables.values.names import match_names, quoted, quoted_list
from fitline.tables.values.numbers import decimals_shown

_HEAD_ROWS = 200
_TAIL_ROWS = 2000
_FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]+)(\d+)["'][^>/]*>""")
_MOMENT = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"
# A spreadsheet shows a number without leading zeros, so such a cell was typed as text.
_NUMBER = r"^-?(0|[1-9]\d*)(\.\d*[1-9])?$"


def _check_size(content: Content, archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one far cell could take all memory."""
    members = archive.infolist()
    limits.check_expansion(content.name, content.size, sum(one.file_size for one in members))
    for member in members:
        if "sheet" not in member.filename.lower() or member.filename.endswith(".rels"):
            continue
        rows, letters, rest = 0, set[bytes](), b""
        with archive.open(member) as stream:
            for block in stream_blocks(stream):
                if cells := _FILLED_CELL.findall(rest + block):
                    columns, numbers = zip(*cells, strict=True)
                    letters.update(columns)
                    rows = max(rows, *(int(number[:12]) for number in set(numbers)))
                rest = block[-200:]
        width = max((_column_number(column[:6].upper()) for column in letters), default=0)
        limits.check_cells(content.name, rows, width)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


@dataclass(frozen=True)
class _Sheet:
    name: str
    cells: pl.DataFrame
    layout: Layout

    def merit(self, expected: tuple[str, ...]) -> tuple[bool, bool, bool]:
        """A cover sheet has no columns of values, or hardly any rows."""
        rows, layout = self.cells.height - self.layout.body, self.layout
        if expected:
            return len(match_names(expected, layout.header or ())) == len(expected), True, rows > 0
        is_table = bool(layout.kinds) and layout.width > 1
        return is_table and rows > 2 and layout.header is not None, is_table, rows > 0


def _rows(cells: pl.DataFrame) -> list[Row]:
    return list(cells.fill_null("").rows())


def _sheets(book: Any, name: str, request: ReadRequest) -> Iterator[_Sheet]:
    wanted, header, names = request.options.sheet, request.options.header, book.sheet_names
    if wanted is not None:
        wanted = str(wanted)
        by_number = names[int(wanted) - 1 :][:1] if wanted.isdecimal() and int(wanted) else []
        if not (chosen := list(match_names([wanted], names).values()) or by_number):
            raise FitlineError(
                f"{name} has no sheet {quoted(wanted)}. Its sheets are {quoted_list(names, 12)}."
            )
        names = chosen
    for title in names:
        sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        if sheet.width and sheet.height and (wanted or sheet.visible == "visible"):
            cells = sheet.to_polars()
            rows = _rows(cells.head(_HEAD_ROWS + (header or 0)))
            if not all(map(is_blank_row, rows)) and (header or 0) <= len(rows):
                given = None if header is None else header - 1
                yield _Sheet(title, cells, find_layout(rows, given, request.expected))


def open_workbook(content: Content, request: ReadRequest) -> Input:
    import fastexcel

    if content.read(0, 2) == b"PK":
        with content.open() as file, zipfile.ZipFile(file) as archive:
            archive.getinfo("xl/workbook.xml")
            _check_size(content, archive)
    book, sheet = fastexcel.read_excel(content.whole()), None
    for other in _sheets(book, content.name, request):
        if sheet is None or other.merit(request.expected) > sheet.merit(request.expected):
            sheet = other
        if all(sheet.merit(request.expected)):
            break
    if sheet is None:
        raise FitlineError(f"{content.name} has no table. Check --sheet and --header.")
    # As text, numbers come rounded to nine places.
    exact = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    layout, cells = sheet.layout, sheet.cells
    begin = max(layout.body, cells.height - _TAIL_ROWS)
    kept, footnotes = find_end(_rows(cells[begin:]), layout, content.name, begin == layout.body)
    body = slice(layout.body, begin + kept)
    filled = cells[body].select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    columns = zip(cells[body].filter(filled), exact[body].filter(filled), strict=True)
    frame = pl.DataFrame([_typed(text, numbers) for text, numbers in columns])
    header = [name.removesuffix(" 00:00:00") for name in layout.header or [""] * frame.width]
    used = [at for at, cells in enumerate(frame) if header[at].strip() or cells.count()]
    frame, header = frame[:, used], [header[at] for at in used]
    found = frame_input(header, frame, content.name, f"sheet {quoted(sheet.name)}")
    notices = [*layout.notices(content.name), *footnotes]
    unnamed = found.unnamed if layout.header else frozenset()
    texts = (column.head(_HEAD_ROWS).drop_nulls() for column in frame if column.dtype == pl.String)
    has_commas = any("," in decimals_shown(column.to_list()) for column in texts)
    decimal = "," if has_commas else None
    return replace(found, notices=tuple(notices), unnamed=unnamed, decimal=decimal)


def _typed(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The column in its own type if its cells agree on one, or else as text."""
    is_number = text.str.contains(_NUMBER) & numbers.is_not_null()
    # Digits beyond a float's were typed as text too.
    is_number &= (text.str.len_bytes() < 16) | text.str.contains(r"\.|0000$")
    if is_number.sum() == text.count():
        whole = numbers.cast(pl.Int64, strict=False)
        return whole if whole.count() == numbers.count() and (whole == numbers).all() else numbers
    if text.str.contains(_MOMENT).all():
        moments = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        if moments.count() == text.count():
            if text.str.starts_with("1899-12-3").all():
                return moments.dt.time()
            return moments.dt.date() if text.str.ends_with(" 00:00:00").all() else moments
    if text.is_in(["true", "false"]).all():
        return text == "true"
    spelled = numbers.cast(pl.String).str.strip_suffix(".0")
    text = text.str.replace(r"^1899-12-3\d ", "")
    return spelled.zip_with(is_number.fill_null(False), text).alias(text.name)
