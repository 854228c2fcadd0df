"""How far the sheets of a zipped workbook reach, told without loading them.

A sheet is loaded as a full rectangle, so one far cell could take all memory.
"""

import re
import zipfile
from typing import TypeAlias
from xml.parsers import expat

from fitline.tables import limits
from fitline.tables.formats.content import Content, stream_blocks

CellRange: TypeAlias = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell, and of its last."""

_FILLED_CELL = re.compile(rb""" r=["']([A-Za-z]+)(\d+)["'][^>/]*>""")


def check_extents(content: Content) -> dict[str, list[CellRange]] | None:
    """Refuse a workbook that is past a limit. For OpenDocument, give each sheet's merged cells."""
    with content.open() as file, zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        limits.check_expansion(content.name, content.size, sum(one.file_size for one in members))
        if "content.xml" in archive.namelist():
            parser, sheets = expat.ParserCreate(), _OpenDocumentSheets(content.name)
            parser.StartElementHandler = sheets.start
            with archive.open("content.xml") as stream:
                parser.ParseFile(stream)
            return sheets.merged
        for member in members:
            if "sheet" in member.filename.lower() and member.filename.endswith(".xml"):
                limits.check_cells(content.name, *_excel_extent(archive, member))
    return None


def _excel_extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[int, int]:
    rows, letters, rest = 0, set[bytes](), b""
    with archive.open(member) as stream:
        for block in stream_blocks(stream):
            if cells := _FILLED_CELL.findall(rest + block):
                columns, numbers = zip(*cells, strict=True)
                letters.update(columns)
                rows = max(rows, *(int(number[:12]) for number in set(numbers)))
            rest = block[-200:]
    return rows, max((_column_number(column[:6].upper()) for column in letters), default=0)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


class _OpenDocumentSheets:
    """Follows the rows and cells, each of which may stand for any number of copies of itself."""

    def __init__(self, name: str) -> None:
        self.name, self.merged = name, dict[str, list[CellRange]]()
        self._ranges: list[CellRange] = []
        self._row = self._next_row = self._column = self._width = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._ranges = self.merged.setdefault(attributes.get("table:name", ""), [])
            self._next_row = self._width = 0
        elif tag == "table:table-row":
            self._row, self._column = self._next_row, 0
            self._next_row += int(attributes.get("table:number-rows-repeated", 1))
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            row, column = self._row, self._column
            self._column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                self._width = max(self._width, self._column)
                limits.check_cells(self.name, self._next_row, self._width)
            if (rows := int(attributes.get("table:number-rows-spanned", 1))) > 1:
                self._ranges.append(((row, column), (row + rows - 1, column)))
