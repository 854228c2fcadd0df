"""Delimited and aligned text: its head says how to parse it, and it is cut into runs of rows."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import polars as pl

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.accounts import may_be_unfinished, two_tables
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats.content import Content, Span, as_utf8, forgiven
from fitline.tables.formats.dialect import Dialect, find_dialect
from fitline.tables.formats.layout.footer import find_end
from fitline.tables.formats.layout.header import find_layout
from fitline.tables.formats.layout.kinds import COMMENT, Row, is_blank_row, usual_width
from fitline.tables.formats.layout.sifting import sift
from fitline.tables.formats.layout.summing import without_totals
from fitline.tables.formats.rows import RowParser, plain_columns
from fitline.tables.frames import unnamed
from fitline.tables.values.names import column_names, match_names, quoted

_COMMENT_BLOCK = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?:(?:%b)[^\n]*+|\s*?)\n)*+" % COMMENT.pattern.encode()
)
_WORDS_BEFORE = re.compile(rb"\n[^\n\d]*+\n\Z")
_DECIMALS = re.compile(r"\s*[-+]?\d*(?:[.,](\d*))?\s*")
_CONTROLS = bytes([*range(2, 8), *range(14, 26)])
_FORMATS = {",": "CSV", "\t": "TSV", " ": "aligned text", "\x1f": "CSV"}


@dataclass(frozen=True)
class Head:
    """What the first lines of a text say about the rest."""

    parser: RowParser
    about: Input
    """Without its parts and size."""
    offset: int
    """The bytes before the first row of data."""
    row_bytes: float


def _decoded(lines: Sequence[bytes], encoding: str | None, name: str, forgiving: bool) -> list[str]:
    data = b"".join(lines)
    text = forgiven(data, encoding, b"...") if forgiving else as_utf8(data, encoding, name)
    return [line.decode().lstrip("\ufeff") for line in text.splitlines(keepends=True)]


def read_head(head: bytes, name: str, request: ReadRequest, encoding: str | None = None) -> Head:
    """Work out the dialect, the names and the plain columns from the first whole lines."""
    options = request.options
    most = reading.HEAD_LINES + max(options.header or 0, _comment_lines(head))
    end = sum(map(len, head.splitlines(keepends=True)[:most]))
    if head.count(b'"', 0, end) % 2:  # A quoted cell goes on, under any usual separator.
        end = max(end, _end_of_row(head, 0, end - 1, b'"', b"\t;|,"))
    raw = head[:end].splitlines(keepends=True)
    if len(head) - len(head.translate(None, _CONTROLS)) > len(head) / 50:
        raise FitlineError(f"{name} is not text, nor a table in a known format. Save it as CSV.")
    lines = _decoded(raw, encoding, name, request.forgiving)
    dialect = find_dialect(
        lines[max(0, (options.header or 0) - 1) :], options.separator, request.expected
    )
    numbered = _first_rows(lines, dialect)
    starts, rows = [line for line, _ in numbered], [cells for _, cells in numbered]
    if all(map(is_blank_row, rows)):
        raise FitlineError(f"{name} is empty.")
    given = None if options.header is None else sum(line < options.header for line in starts) - 1
    if options.header and (options.header > len(lines) or is_blank_row(rows[given or 0])):
        raise FitlineError(f"Line {options.header} of {name} has no column names. Check --header.")
    layout = find_layout(rows, given, request)
    if layout.rivals:
        raise two_tables(name, *(starts[at] + 1 for at in layout.rivals))
    body = rows[layout.body :]
    asides = sift(body, layout).asides
    body = [row for at, row in enumerate(body) if at not in asides and not is_blank_row(row)]
    body = body[: find_end(body, layout, name, is_whole=False)[0]]
    fitting = [row for row in body if len(row) == layout.width]
    header = list(layout.names)
    has_row_names = dialect.separator != "," or lines[-1].startswith('"')
    if has_row_names and _lacks_first_name(header, body):
        header.insert(0, "")
    # In aligned text, words beyond the last name are remarks.
    is_aligned = dialect.separator == " " and layout.header is not None
    named = max(layout.kinds, default=layout.width - 1) + 1 if is_aligned else layout.width
    while len(header) > named and not header[-1].strip():
        header.pop()
    in_quotes = all(len(cell) > 2 and cell[0] == cell[-1] == "'" for cell in header)
    names = column_names(cell[1:-1] if in_quotes else cell for cell in header)
    least = len(header)
    if layout.header:
        least = max((at for at, cell in enumerate(header, 1) if cell.strip()), default=least)
    short = sum(len(row) < least for row in body)
    labels = set(match_names(request.labels, names).values())
    columns = zip(names, zip(*fitting[: reading.TYPED_ROWS], strict=True), strict=False)
    samples = {name: "\0".join(cells) for name, cells in columns if name not in labels}
    numeric, decimal, seen = plain_columns(samples, options.decimal, dialect.separator)
    parser = RowParser(
        name,
        replace(dialect, width=usual_width([layout.names, *body])),
        names,
        layout,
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
    header_line = starts[layout.main] + 1 if layout.header else 0
    about = Input(
        name,
        _FORMATS.get(dialect.separator, f"text separated by {dialect.separator!r}"),
        names,
        unnamed=unnamed(header, names) if layout.header else frozenset(),
        notices=layout.notices(name),
        decimal=seen,
        separator=dialect.separator,
        first_line=skipped + 1,
        pads=parser.pads,
        header_line=header_line if options.header is None else None,
    )
    return Head(parser, about, offset, row_bytes)


def _first_rows(lines: Sequence[str], dialect: Dialect) -> list[tuple[int, list[str]]]:
    """The rows of one line give the width by which to judge those that quotes have joined."""
    numbered = []
    for line, cells in dialect.split(lines):
        limits.check_columns(len(cells))
        numbered.append((line, cells))
    spans = pairwise([*numbered, (len(lines), [])])
    single = [cells for (line, cells), (end, _) in spans if end == line + 1]
    if 0 < len(single) < len(numbered):
        return list(replace(dialect, width=usual_width(single)).split(lines))
    return numbered


def _comment_lines(head: bytes) -> int:
    """The length of the block of comments at the top, which may be longer than any sample."""
    block = _COMMENT_BLOCK.match(head)
    return block[0].count(b"\n") if block else 0


def _lacks_first_name(header: Row, rows: Sequence[Row]) -> bool:
    """R and pandas print a column of row names without a name for it."""
    longer = [row for row in rows if len(row) == len(header) + 1]
    if len(longer) <= 0.9 * len(rows) or not any(row[-1].strip() for row in longer):
        return False
    firsts = {row[0] for row in longer}
    return len(firsts) == len(longer) and not any("." in name for name in firsts)


def first_lines(content: Content, skipped: int = 0) -> bytes:
    """Whole lines from the start: the comments or `skipped` lines, and then enough for a sample."""
    head = content.read(0, reading.HEAD_BYTES)
    while len(head) < content.size:
        lines = head.count(b"\n") - max(skipped, _comment_lines(head))
        if lines >= 2 * reading.SEEN_ROWS or (lines > 2 and len(head) > limits.MAX_CELL_BYTES):
            break
        limits.check_line(len(head) - head.rfind(b"\n") - 1, content.name)
        head = content.read(0, 4 * len(head))
    if len(head) < content.size:
        limits.check_line(len(head) - head.rfind(b"\n") - 1, content.name)
        head = head[: head.rfind(b"\n") + 1]
    return head


def open_delimited(content: Content, encoding: str | None, request: ReadRequest) -> Input:
    name, options = content.name, request.options
    head = read_head(first_lines(content, options.header or 0), name, request, encoding)
    parser, dialect = head.parser, head.parser.dialect
    start = head.offset or len(codecs.BOM_UTF8) * (content.read(0, 3) == codecs.BOM_UTF8)
    can_wait = request.resumable and isinstance(content.place, Path)
    shortened = _without_doubtful if can_wait else _without_unfinished
    whole, unfinished = shortened(content, start, head)
    end, footnotes = _find_end(whole, start, head)
    # A cell that is kept as text takes several times the memory of a number.
    cell_bytes = 32 if parser.keeps_cells else 8
    rows = reading.batch_rows(max(head.row_bytes, cell_bytes * len(parser.names)))
    step = int(rows * head.row_bytes)
    cuts = [start, *row_starts(content, start, end, max(step, 1), dialect), end]
    found = replace(
        head.about,
        parts=[partial(parser.load, Span(content, *cut)) for cut in pairwise(cuts)],
        size=int((end - start) * max(1, cell_bytes * len(parser.names) / head.row_bytes)),
        notices=(*head.about.notices, *footnotes, *unfinished),
    )

    def ends() -> pl.DataFrame:
        size = max(1, int(reading.TOTALS_END_ROWS * head.row_bytes))
        first = min(end, _row_start(content, start, start + size, dialect))
        last = min(end, _row_start(content, first, max(first, end - size), dialect))
        return parser.parse(content.read(start, first) + content.read(last, end)).frame

    return without_totals(found, parser.layout.summable, ends)


def _without_unfinished(content: Content, start: int, head: Head) -> tuple[Content, list[str]]:
    """The text without a last line that its writer has plainly not finished.

    Many whole files lack the last line end, so the line must also stop within a character, or
    short of the decimal places that all the rows above have.
    """
    parser = head.parser
    tail = content.read(max(start, content.size - reading.TAIL_BYTES), content.size)
    *above, last = re.split(rb"\r\n?|\n", tail)
    if len(above) <= reading.SEEN_ROWS or not last.strip():
        return content, []
    lines = [line.decode(errors="replace") for line in (*above[1:], last)]
    is_cut = parser.encoding == "utf_8" and lines[-1].endswith("\ufffd")
    rows = [cells for _, cells in parser.dialect.split(lines) if len(cells) == parser.layout.width]
    numbers = [_DECIMALS.fullmatch(row[-1]) for row in rows]
    if len(rows) == len(lines) and all(numbers) and rows[-1][-1] and not parser.keeps_cells:
        *places, own = [number[1] or "" for number in numbers if number]
        lacking = min(map(len, places)) - len(own)
        # A writer that drops zeros at the end leaves out a place now and then.
        is_cut |= lacking > 2 or (lacking > 0 and any(one.endswith("0") for one in places))
    if not is_cut:
        return content, []
    notice = f"Left out 1 line at the end of {content.name} as half written: {quoted(lines[-1])}."
    return replace(content, size=content.size - len(last)), [notice]


def _without_doubtful(content: Content, start: int, head: Head) -> tuple[Content, list[str]]:
    """The text without a last line that has no end, unless it is plainly whole.

    It is whole if its last cell has as many decimal places or, failing those, as many characters as
    any above it.
    """
    begin = max(start, content.size - max(reading.TAIL_BYTES, int(4 * head.row_bytes)))
    *above, last = content.read(begin, content.size).split(b"\n")
    if not (above and last.strip()):
        return content, []
    lines = [line.decode(errors="replace") for line in (*above, last)]
    *rows, own = [cells or [""] for _, cells in head.parser.dialect.split(lines)]

    def reach(row: Row) -> tuple[int, bool, int]:
        _, mark, places = row[-1].strip().replace(",", ".").rpartition(".")
        return len(row), bool(mark), len(places)

    width = head.parser.layout.width
    if reach(own) >= max((reach(row) for row in rows if len(row) <= width), default=()):
        return _without_unfinished(content, start, head)
    return replace(content, size=content.size - len(last)), [may_be_unfinished(content.name)]


def _find_end(content: Content, start: int, head: Head) -> tuple[int, list[str]]:
    """Where the data ends, before any totals, notes and empty rows."""
    parser, dialect, begin = head.parser, head.parser.dialect, start
    size = int(min(2**22, max(reading.TAIL_BYTES, 12 * head.row_bytes)))
    if content.size - start > 4 * size:
        begin = _row_start(content, start, content.size - size, dialect)
    raw = content.read(begin, content.size).splitlines(keepends=True)
    lines = _decoded(raw, parser.encoding, content.name, parser.forgiving)
    numbered = list(dialect.split(lines))
    rows = [cells for _, cells in numbered]
    kept, notices = find_end(rows, parser.layout, content.name, is_whole=begin == start)
    if parser.keeps_cells and not notices:
        # Rows with no values are rows to predict, unless so many are a spreadsheet's padding.
        empty = [row for row in rows[kept:] if len(row) == len(parser.names)]
        kept += len(empty) == 1 and rows[kept] is empty[0]
    line = numbered[kept][0] if kept < len(rows) else len(raw)
    return begin + sum(map(len, raw[:line])), notices


def row_starts(
    content: Content, start: int, end: int, step: int, dialect: Dialect | None
) -> Iterator[int]:
    """Places about `step` apart at which a row begins. Without a dialect, each line is a row."""
    while end - start > 1.25 * step:
        start = _row_start(content, start, start + step, dialect)
        # Not after a line without digits: a title must stay with the names and rows below it.
        for _ in range(reading.SEEN_ROWS):
            if not _WORDS_BEFORE.search(content.read(max(0, start - 2**10), start)):
                break
            start = _row_start(content, start, start, dialect)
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
            lone_quote = b"[^%b%b\n\r ]%b(?=[%b\r\n])" % (quote, edge, quote, edge)
            if closing := re.search(lone_quote, window):
                found = _end_of_row(window, closing.end(), closing.end(), quote, edge)
            elif is_last or size > limits.MAX_CELL_BYTES:
                whole = content.read(known, near) + window
                after = _end_of_row(whole, 0, near - known, quote, edge)
                found = after - (near - known) if after >= 0 else -1
        if found >= 0:
            return near + found
        if is_last:
            return content.size
        limits.check_line(size, content.name)
        size = max(4 * size, limits.MAX_CELL_BYTES + 1)


def _end_of_row(text: bytes, start: int, least: int, quote: bytes, edge: bytes) -> int:
    """Just after the first line end from `least` on that is outside quotes, as `start` is."""
    cell = b"(?<![^%b\n]) *+%b(?:[^%b]++|%b%b)*+(?:%b|\\Z)" % (edge, *[quote] * 5)
    for found in re.compile(cell + b"|\n").finditer(text, start):
        if found[0] == b"\n" and found.start() >= least:
            return found.end()
    return -1
