"""Delimited and aligned text: its head says how to parse it, and it is cut into runs of rows."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats.content import Content, Span, as_utf8, forgiven
from fitline.tables.formats.dialect import Dialect, find_dialect
from fitline.tables.formats.footer import find_end
from fitline.tables.formats.layout import Layout, Row, find_layout, is_blank_row
from fitline.tables.formats.rows import RowParser, check_line, plain_columns
from fitline.tables.frames import unnamed
from fitline.tables.values.names import column_names, match_names

_HEAD_BYTES = 2**17
_HEAD_LINES = 400
_TYPED_ROWS = 100
_CONTROLS = bytes([*range(2, 8), *range(14, 26)])
_FORMATS = {",": "CSV", "\t": "TSV", " ": "aligned text", "\x1f": "CSV"}


@dataclass(frozen=True)
class Head:
    """What the first lines of a text say about the rest."""

    parser: RowParser
    layout: Layout
    offset: int
    """The bytes before the first row of data."""
    lines: int
    """The lines before it."""
    row_bytes: float
    decimal: str | None
    unnamed: frozenset[str]


def _decoded(lines: Sequence[bytes], encoding: str | None, name: str, forgiving: bool) -> list[str]:
    data = b"".join(lines)
    text = forgiven(data, encoding, b"...") if forgiving else as_utf8(data, encoding, name)
    return [line.decode().lstrip("\ufeff") for line in text.splitlines(keepends=True)]


def read_head(head: bytes, name: str, request: ReadRequest, encoding: str | None = None) -> Head:
    """Work out the dialect, the names and the plain columns from the first whole lines."""
    options = request.options
    most = _HEAD_LINES + (options.header or 0)
    raw = head.splitlines(keepends=True)[:most]
    if len(head) - len(head.translate(None, _CONTROLS)) > len(head) / 50:
        raise FitlineError(f"{name} is not text, nor a table in a known format. Save it as CSV.")
    lines = _decoded(raw, encoding, name, request.forgiving)
    dialect = find_dialect(
        lines[max(0, (options.header or 0) - 1) :], options.separator, request.expected
    )
    numbered = []
    for line, cells in dialect.split(lines):
        limits.check_columns(len(cells))
        numbered.append((line, cells))
    starts, rows = [line for line, _ in numbered], [cells for _, cells in numbered]
    if all(map(is_blank_row, rows)):
        raise FitlineError(f"{name} is empty.")
    given = None if options.header is None else sum(line < options.header for line in starts) - 1
    if options.header and (options.header > len(lines) or is_blank_row(rows[given or 0])):
        raise FitlineError(f"Line {options.header} of {name} has no column names. Check --header.")
    layout = find_layout(rows, given, request.expected)
    body = [row for row in rows[layout.body :] if not is_blank_row(row)]
    body = body[: find_end(body, layout, name, is_whole=False)[0]]
    fitting = [row for row in body if len(row) == layout.width]
    header = list(layout.header or [""] * layout.width)
    has_row_names = dialect.separator != "," or lines[-1].startswith('"')
    if has_row_names and _lacks_first_name(header, fitting):
        header.insert(0, "")
    while len(header) > layout.width and not header[-1].strip():
        header.pop()
    in_quotes = all(len(cell) > 2 and cell[0] == cell[-1] == "'" for cell in header)
    names = column_names(cell[1:-1] if in_quotes else cell for cell in header)
    least = len(header)
    if layout.header:
        least = max((at for at, cell in enumerate(header, 1) if cell.strip()), default=least)
    short = sum(len(row) < least for row in body)
    labels = set(match_names(request.labels, names).values())
    columns = zip(names, zip(*fitting[:_TYPED_ROWS], strict=True), strict=False)
    samples = {name: "\0".join(cells) for name, cells in columns if name not in labels}
    numeric, decimal, seen = plain_columns(samples, options.decimal, dialect.separator)
    parser = RowParser(
        name,
        dialect,
        names,
        tuple(cell.strip() for cell in layout.header or ()),
        encoding,
        least,
        spare=max(0, layout.width - len(names)),
        # Where even the longest rows are short, it is the header that does not belong.
        pads=dialect.separator != " " and max(2, len(body) / 10) < short < len(body),
        numeric=numeric,
        decimal=decimal,
        keeps_cells=bool(request.expected),
        forgiving=request.forgiving,
    )
    skipped = starts[layout.body] if layout.body < len(rows) else len(raw)
    offset, row_bytes = sum(map(len, raw[:skipped])), sum(map(len, raw)) / len(rows)
    blank = unnamed(header, names) if layout.header else frozenset[str]()
    return Head(parser, layout, offset, skipped, row_bytes, seen, blank)


def _lacks_first_name(header: Row, rows: Sequence[Row]) -> bool:
    """R and pandas print a column of row names without a name for it."""
    if not rows or len(rows[0]) != len(header) + 1 or not any(row[-1].strip() for row in rows):
        return False
    return len({row[0] for row in rows}) == len(rows) and not any("." in row[0] for row in rows)


def first_lines(content: Content, lines: int = 24) -> bytes:
    """Whole lines from the start: at least this many, unless they are very long."""
    head = content.read(0, _HEAD_BYTES)
    while head.count(b"\n") < lines and len(head) < min(content.size, limits.MAX_LINE_BYTES + 1):
        if len(head) > limits.MAX_CELL_BYTES and head.count(b"\n") > 2:
            break
        head = content.read(0, min(4 * len(head), limits.MAX_LINE_BYTES + 1))
    if len(head) < content.size:
        check_line(len(head) - head.rfind(b"\n") - 1, content.name)
        head = head[: head.rfind(b"\n") + 1]
    return head


def open_delimited(content: Content, encoding: str | None, request: ReadRequest) -> Input:
    name, options = content.name, request.options
    head = read_head(first_lines(content, 24 + (options.header or 0)), name, request, encoding)
    parser, dialect = head.parser, head.parser.dialect
    start = head.offset or len(codecs.BOM_UTF8) * (content.read(0, 3) == codecs.BOM_UTF8)
    end, footnotes = _find_end(content, start, head)
    # A cell that is kept as text takes several times the memory of a number.
    cell_bytes = 32 if parser.keeps_cells else 8
    rows = reading.batch_rows(max(head.row_bytes, cell_bytes * len(parser.names)))
    step = int(rows * head.row_bytes)
    cuts = [start, *row_starts(content, start, end, max(step, 1), dialect), end]
    notices = [*head.layout.notices(name), *footnotes]
    return Input(
        name,
        _FORMATS.get(dialect.separator, f"text separated by {dialect.separator!r}")
        + ", Windows-1252" * (encoding == "cp1252"),
        parser.names,
        [partial(parser.load, Span(content, *cut)) for cut in pairwise(cuts)],
        size=int((end - start) * max(1, cell_bytes * len(parser.names) / head.row_bytes)),
        unnamed=head.unnamed,
        notices=tuple(notices),
        decimal=head.decimal,
        separator=dialect.separator,
        first_line=head.lines + 1,
        pads=parser.pads,
    )


def _find_end(content: Content, start: int, head: Head) -> tuple[int, list[str]]:
    """Where the data ends, before any totals, notes and empty rows."""
    dialect, size = head.parser.dialect, int(min(2**22, max(2**15, 12 * head.row_bytes)))
    begin = start
    if content.size - start > size:
        begin = _row_start(content, start, content.size - size, dialect)
    raw = content.read(begin, content.size).splitlines(keepends=True)
    lines = _decoded(raw, head.parser.encoding, content.name, head.parser.forgiving)
    numbered = list(dialect.split(lines))
    rows = [cells for _, cells in numbered]
    kept, notices = find_end(rows, head.layout, content.name, is_whole=begin == start)
    if head.parser.keeps_cells and not notices:
        # Rows with no values are rows to predict, unless so many are a spreadsheet's padding.
        empty = [row for row in rows[kept:] if len(row) == len(head.parser.names)]
        kept += len(empty) == 1 and rows[kept] is empty[0]
    line = numbered[kept][0] if kept < len(rows) else len(raw)
    return begin + sum(map(len, raw[:line])), notices


def row_starts(
    content: Content, start: int, end: int, step: int, dialect: Dialect | None
) -> Iterator[int]:
    """Places about `step` apart at which a row begins. Without a dialect, each line is a row."""
    while end - start > 1.25 * step:
        start = _row_start(content, start, start + step, dialect)
        if start < end:
            yield start


def _row_start(content: Content, known: int, near: int, dialect: Dialect | None) -> int:
    """The first start of a row after `near`, given an earlier one, reading little of the file.

    A line end within quotes is no such place. But after a lone quote that follows an ordinary
    character, the text is outside quotes whatever came before. And it is outside them if no
    quote comes for as long as a cell may be.
    """
    size = 2**16
    while True:
        window = content.read(near, near + size)
        is_last, found = near + size >= content.size, -1
        if dialect is None or dialect.separator == " ":
            found = window.find(b"\n") + 1 or -1
        elif dialect.quote.encode() not in window:
            if is_last or size > limits.MAX_CELL_BYTES:
                found = window.find(b"\n") + 1 or -1
        else:
            quote, edge = dialect.quote.encode(), re.escape(dialect.separator).encode()
            if closing := re.search(
                b"[^%b%b\n\r ]%b(?=[%b\r\n])" % (quote, edge, quote, edge), window
            ):
                found = _end_of_row(window, closing.end(), closing.end(), quote, edge)
            elif is_last or size > limits.MAX_CELL_BYTES:
                whole = content.read(known, near) + window
                after = _end_of_row(whole, 0, near - known, quote, edge)
                found = after - (near - known) if after >= 0 else -1
        if found >= 0:
            return near + found
        if is_last:
            return content.size
        check_line(size, content.name)
        size = 2 * limits.MAX_CELL_BYTES if size < limits.MAX_CELL_BYTES else 4 * size


def _end_of_row(text: bytes, start: int, least: int, quote: bytes, edge: bytes) -> int:
    """Just after the first line end from `least` on that is outside quotes, as `start` is."""
    cell = b"(?<![^%b\n]) *+%b(?:[^%b]++|%b%b)*+(?:%b|\\Z)" % (edge, *[quote] * 5)
    for found in re.compile(cell + b"|\n").finditer(text, start):
        if found[0] == b"\n" and found.start() >= least:
            return found.end()
    return -1
