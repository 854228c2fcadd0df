"""Whole lines of delimited text to a frame: by Polars when they are regular, else one by one."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from fitline.arrays import Array
from fitline.tables import limits
from fitline.tables.chunks import Aside, Original, Parsed, Sighting
from fitline.tables.formats.content import as_utf8, encoding_of, forgiven
from fitline.tables.formats.dialect import Dialect
from fitline.tables.formats.layout.header import Layout
from fitline.tables.formats.layout.kinds import Row, cell_kinds, is_blank_row, tell_cells
from fitline.tables.formats.layout.sifting import sift
from fitline.tables.values.cells import Marks
from fitline.tables.values.numbers import decimals_shown
from fitline.tables.write import has_no_formula

_NEWLINE = ord("\n")


@dataclass(frozen=True)
class RowParser:
    """Parses any run of whole rows of one file, and holds nothing but small settings."""

    file: str
    dialect: Dialect
    names: tuple[str, ...]
    layout: Layout
    encoding: str | None = None
    least: int = 0
    """The cells that a row must have; unnamed columns at the end are optional."""
    spare: int = 0
    """Empty cells after the last column that every row seems to have."""
    pads: bool = False
    numeric: Mapping[str, str] = field(default_factory=dict)
    """The columns that hold plain numbers in the first rows, each with its mark for missing."""
    decimal: str | None = "."
    """If it is not the point, a cell with a point is not a plain number."""
    keeps_cells: bool = False
    forgiving: bool = False

    def load(self, span: Callable[[], bytes]) -> Parsed:
        return self.parse(span())

    def parse(self, data: bytes) -> Parsed:
        """Columns of plain numbers as Float64, the rest as text, and the ragged rows."""
        asides: dict[Aside, Sighting] = {}
        if self.forgiving:
            too_long = self.dialect.separator.join("9" * (len(self.names) + 1))
            data = forgiven(data, self.encoding, too_long.encode())
        elif not data.isascii():
            encoding = self.encoding or encoding_of(data, self.file)
            asides = {"windows-1252": Sighting(1)} if self.encoding != encoding == "cp1252" else {}
            data = as_utf8(data, encoding, self.file)
        lines = _count(data, "\n") + (bool(data) and not data.endswith(b"\n"))
        frame = self._regular(data, lines, self.numeric)
        if frame is None or self._has_odd_rows(frame):
            parsed = self._irregular(data)
        else:  # Parsing the text again at the end is quicker than keeping its cells.
            names = self.names if self.keeps_cells and self._is_verbatim(data, lines, frame) else ()
            cells = partial(self._cells, lines)
            parsed = Parsed(frame, Original(np.frombuffer(data, np.uint8), cells, names))
        return replace(
            parsed,
            frame=self._with_numbers(parsed.frame),
            original=parsed.original if self.keeps_cells else None,
            lines=lines,
            asides={**parsed.asides, **asides},
        )

    def _cells(self, lines: int, data: bytes) -> pl.DataFrame:
        frame = self._regular(data, lines, {})
        assert frame is not None
        return frame

    def _is_verbatim(self, data: bytes, lines: int, frame: pl.DataFrame) -> bool:
        """Whether these regular rows, written as CSV, would be the very same lines."""
        marks = pl.Series(list(self.numeric.values()), dtype=pl.String)
        return (
            self.dialect.separator == ","
            and not (self.spare or data.startswith(codecs.BOM_UTF8))
            and frame.width > 1
            and frame.height == lines
            and not any(sign in data for sign in (b'"', b"\t", self.dialect.quote.encode()))
            and (b"\r" not in data or _count(data, "\r") == data.count(b"\r\n"))
            and all(map(has_no_formula, [marks, *frame.get_columns()]))
        )

    def _regular(self, data: bytes, lines: int, numeric: Mapping[str, str]) -> pl.DataFrame | None:
        """The rows, unless one of them needs a closer look."""
        separator, quote = self.dialect.separator, self.dialect.quote.encode()
        has_quotes = quote in data
        if separator == " ":
            if has_quotes or self.dialect.gutters:
                return None
            data = _single_spaced(data)
        elif has_quotes and separator.encode() + b" " + quote in data:
            return None
        if lines * len(self.names) > 8 * len(data):  # So many blank lines would take much memory.
            return None
        if not data or (len(self.names) == 1 and data.count(b"\r") > data.count(b"\r\n")):
            return None
        if (frame := self._split(data, numeric)) is None:
            return None
        # Polars fills up a short row with nulls, and says nothing.
        may_be_short = frame.to_series(frame.width - 1).has_nulls()
        if may_be_short and frame.width > 1 and separator != self.decimal:
            between = _count(data, separator) - (_in_cells(frame, separator) if has_quotes else 0)
            may_be_short = between != frame.height * (frame.width - 1)
        if may_be_short or frame.height != lines:
            counts, blank, doubtful = _cells_per_row(data, self.dialect)
            if len(counts) != frame.height or ((counts != frame.width) & ~blank).any():
                return None
            records = (data[start:end].decode().split("\n") for start, end in doubtful)
            if any(map(self.dialect.are_rows, records)):
                return None
            if blank.any() and not (self.keeps_cells and len(self.names) == 1):
                frame = frame.filter(~blank)
        if self.spare:
            if any(cells.null_count() < len(cells) for cells in frame[:, -self.spare :]):
                return None
            frame = frame[:, : -self.spare]
        return self._without_empty(frame)

    def _read(
        self, data: bytes, dialect: Dialect, spare: int, numeric: Mapping[str, str]
    ) -> pl.DataFrame:
        names = [*self.names, *(f" {place}" for place in range(spare))]
        floats, text = pl.Float64(), pl.String()
        return pl.read_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            quote_char=dialect.quote,
            schema={name: floats if name in numeric else text for name in names},
            null_values={name: mark for name, mark in numeric.items() if mark} or None,
            decimal_comma=bool(numeric) and self.decimal == ",",
        )

    def _split(self, data: bytes, numeric: Mapping[str, str]) -> pl.DataFrame | None:
        """With those columns as numbers or, failing that, all as text, unless Polars refuses."""
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = self._read(data, self.dialect, self.spare, numeric)
            is_suspect = bool(numeric) and self.decimal != "." and b"." in data
            if not is_suspect or _in_cells(frame, ".") == _count(data, "."):
                return frame
        return self._split(data, {}) if numeric else None

    def _has_odd_rows(self, frame: pl.DataFrame) -> bool:
        """Whether a row may be names, a comment or a drawn line."""
        if len(self.names) == 1:
            return False
        if (first := frame.to_series(0)).dtype == pl.String:
            starts = [row[0][:100] for row in self.layout.header_rows if row[0]]
            names = "".join("|" + re.escape(name).replace("\\ ", " ") for name in starts)
            if first.str.contains(rf"^\x{{feff}}?(?: +|[-=_]{{3,}}|#+ .*{names})$").any():
                return True
        values = [frame.to_series(at) for at in self.layout.kinds if at < frame.width]
        if not values or any(cells.dtype != pl.String for cells in values):
            return False
        # Names have words in every column of values. Each column leaves fewer rows to look at.
        rows = pl.DataFrame(values)
        for name in rows.columns:
            rows = rows.filter(pl.col(name).str.contains(r"^\W*\d").not_().fill_null(True))
            if rows.is_empty():
                return False
        return any("word" in cell_kinds(row) for row in rows.unique().fill_null("").iter_rows())

    def _without_empty(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.keeps_cells or not all(cells.has_nulls() for cells in frame.get_columns()):
            return frame
        return frame.filter(pl.any_horizontal(pl.all().is_not_null()))

    def _irregular(self, data: bytes) -> Parsed:
        """Row by row. Each is blank, set aside, ragged or kept, and nothing else."""
        width, ragged = len(self.names), []
        regular = io.StringIO()
        # The first row keeps Polars from taking the data for anything but this many columns.
        write = csv.writer(regular, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow
        write(["-"] * width)
        lines = [line.decode().lstrip("\ufeff") for line in data.splitlines(keepends=True)]
        numbered = list(self.dialect.split(lines))
        rows = [cells for _, cells in numbered]
        sifted, quote = sift(rows, self.layout), self.dialect.quote
        seen: dict[Aside, list[str]] = {"remark": [], "stray quote": []}
        for at, (line, cells) in enumerate(numbered[: sifted.next_table]):
            if at in sifted.asides:
                continue
            if is_blank_row(cells):
                if self.keeps_cells and (len(cells) == width or width == 1):
                    write([""] * width)
                continue
            is_long = len(cells) > width and any(map(str.strip, cells[width:]))
            if is_long and (fitted := self._without_remark(cells)):
                seen["remark"] += [" ".join(cells[width:]).strip()] * (fitted == cells[:width])
                cells, is_long = list(fitted), False
            if is_long or len(cells) < self.least:
                ragged.append((line, len(cells)))
                if is_long or not self.pads:
                    continue
            if lines[line].count(quote) % 2 and any(c[:1] == quote for c in cells):
                is_alone = at + 1 == len(rows) or numbered[at + 1][0] == line + 1
                seen["stray quote"] += [lines[line].strip()] * is_alone
            write(cells[:width])  # Polars fills up a short row.
        text = regular.getvalue().encode()
        if (count := _count(text, "\n")) * width > len(text):
            limits.check_cells(self.file, count, width)
        frame = self._read(text, Dialect(), 0, {})[1:].select(pl.all().replace("", None))
        asides = sifted.sightings(rows)
        asides |= {kind: Sighting(len(own), own[0]) for kind, own in seen.items() if own}
        next_table = None if sifted.next_table is None else numbered[sifted.next_table][0]
        return Parsed(frame, Original(frame), 0, ragged, asides, next_table)

    def _without_remark(self, cells: Row) -> Row | None:
        """A row that is too long only by words at its end, which cannot have shifted its values."""
        width, kinds = len(self.names), self.layout.kinds
        if width - 1 in kinds or self.names[-1] in self.numeric:
            first = next(filter(str.strip, cells[width:]))
            last_kind, extra_kind = cell_kinds([cells[width - 1], first])
            return cells[:width] if extra_kind == "word" != last_kind else None
        values, words = tell_cells(cells, kinds)
        if self.dialect.separator == " " and values and not words and width - 2 in kinds:
            return [*cells[: width - 1], " ".join(cells[width - 1 :])]  # A label of several words.
        return None

    def _with_numbers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Plain numbers that were read as text, because of another column."""
        texts = [c for c in frame.get_columns() if c.name in self.numeric and c.dtype == pl.String]
        numbers = [self._numbers(cells) for cells in texts]
        return frame.with_columns(numbers) if numbers else frame

    def _numbers(self, cells: pl.Series) -> pl.Series:
        plain = cells
        if self.decimal != ".":
            if cells.str.contains(".", literal=True).any():
                return cells
            if self.decimal == ",":
                plain = cells.str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            numbers = plain.str.strip_chars().cast(pl.Float64, strict=False)
            rest = cells.filter(numbers.is_null()).drop_nulls().unique()
            if not all(map(Marks().hides_value, rest)):
                return cells
        return numbers


def _count(data: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _in_cells(frame: pl.DataFrame, character: str) -> int:
    texts = (cells for cells in frame.get_columns() if cells.dtype == pl.String)
    return int(sum(cells.str.count_matches(character, literal=True).sum() for cells in texts))


def _single_spaced(data: bytes) -> bytes:
    text = np.frombuffer(data.replace(b"\t", b" ").replace(b"\r\n", b"\n"), np.uint8)
    after_gap = np.append(True, (text[:-1] == ord(" ")) | (text[:-1] == _NEWLINE))
    kept: bytes = text[~(after_gap[: len(text)] & (text == ord(" ")))].tobytes()
    return kept.replace(b" \n", b"\n")


def _cells_per_row(data: bytes, dialect: Dialect) -> tuple[Array, Array, Array]:
    """For each row, its cells and whether it is a blank line. No rows if a quote is astray.

    Last comes the start and end of each row of several lines that may be several rows.
    """
    separator, quote = ord(dialect.separator), ord(dialect.quote)
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    ends, separators = np.flatnonzero(text == _NEWLINE), np.flatnonzero(text == separator)
    before, doubtful = np.searchsorted(separators, ends), np.zeros((0, 2), int)
    if quote in data:
        quotes = np.flatnonzero(text == quote)
        before_opening = text[quotes[::2] - 1]
        if len(quotes) % 2 or not np.isin(before_opening, (separator, quote, _NEWLINE)).all():
            return np.zeros(0, int), np.zeros(0, bool), doubtful
        pairs, is_inside = np.divmod(np.searchsorted(quotes, ends), 2)
        is_whole = np.diff(before, prepend=0) + 1 == dialect.width
        last = np.flatnonzero(is_inside == 0)
        first = np.append(0, last[:-1] + 1)
        spans = np.column_stack([np.append(0, ends + 1)[first], ends[last]])
        doubtful = spans[(first < last) & is_whole[first] & is_whole[last]]
        hidden = np.diff(np.searchsorted(separators, quotes))[::2].cumsum()
        before, ends = (before - np.append(0, hidden)[pairs])[last], ends[last]
    counts = np.diff(before, prepend=0) + 1
    return counts, np.diff(ends, prepend=-1) - (text[ends - 1] == ord("\r")) <= 1, doubtful


def plain_columns(
    columns: Mapping[str, str], decimal: str | None, separator: str
) -> tuple[dict[str, str], str | None, str | None]:
    """The columns of plain numbers with their marks for missing, the decimal mark to parse them
    with, and the one that they show. Each column is given as its first cells, joined by NUL."""
    plain = {name: _missing_mark(text) for name, text in columns.items()}
    numbers = "\0".join(columns[name] for name, mark in plain.items() if mark is not None)
    shown = {mark for mark in ".," if mark in numbers and _SURE_DECIMAL[mark].search(numbers)}
    for name, text in columns.items():
        if plain[name] is None and ("." in text or "," in text):
            shown |= decimals_shown(text.split("\0"))
    seen = min(shown) if len(shown) == 1 else None
    if separator == "," and "," not in shown and "," not in numbers:
        decimal = decimal or "."
    decimal = decimal or seen
    foreign = ".,".replace(decimal or "-", "")
    numeric = {
        name: mark
        for name, mark in plain.items()
        if mark is not None and not any(other in columns[name] for other in foreign)
    }
    return numeric, decimal, seen


_SURE_DECIMAL = {
    mark: re.compile(rf"[{mark}](?:(?!\d{{3}}(?!\w))\d|(?<=\d{{4}}.)\d|(?<=(?<!\d)0.)\d)")
    for mark in ".,"
}


def _missing_mark(column: str) -> str | None:
    """`None` unless all the cells, but for one, are plain numbers or marks for missing."""
    mark, numbers, strays = "", 0, 0
    for cell in dict.fromkeys(column.replace(",", ".").split("\0")):
        try:
            float(cell)
            numbers += 1
        except ValueError:
            if Marks().hides_value(cell):
                mark = mark or cell
            elif (strays := strays + 1) > 1:
                return None
    return mark if numbers > 2 * strays else None
