"""How lines of text split into cells."""

import csv
import io
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from fitline.arrays import Array
from fitline.budgets.reading import SEEN_COLUMNS, SEEN_ROWS
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.formats.layout.kinds import COMMENT, VALUES, cell_kinds, usual_width
from fitline.tables.values.names import match_names

_USUAL = "\t;|, "
_UNUSUAL = ":~^#!\x01\x1f"
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"(?![^ \t\r\n])|([^ \t\r\n]+)')
_WIDE_GAP = re.compile(r"  +")
_UNSPLIT = re.compile(r"[\t;|,]|\d +[-\d]")
_QUOTED = re.compile(r'"(?<![^\t;|,\r\n]")(?:[^"]++|"")*+"(?![^\t;|,\r\n])')
"""A whole cell under any usual separator. The quote comes first, as it is quick to find."""
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    """A space stands for any run of spaces and tabs."""
    quote: str = '"'
    gutters: tuple[int, ...] = ()
    """In aligned text, where each column ends."""
    width: int = 0
    """The cells in a row of the table, once that is known."""

    def split(self, lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of its first line counted from 0."""
        if self.separator == " ":
            return enumerate(map(self._aligned_cells if self.gutters else _tokens, lines))
        return self._records(lines)

    def _aligned_cells(self, line: str) -> list[str]:
        line, width = line.expandtabs(), len(self.gutters)
        tokens = list(_TOKEN.finditer(line))
        if COMMENT.match(line):
            return _tokens(line)
        cells: list[list[str]] = [[] for _ in range(width + 1)]
        for token in tokens:
            start, end = token.span()
            place = bisect(self.gutters, (start + end) // 2)
            # Past the last column, a word is a remark if that column has its value already.
            place -= place == width and (start <= self.gutters[-1] or not cells[-2])
            cells[place].append(token[2] or token[1])
        wide_gaps = len(_WIDE_GAP.findall(line.strip()))
        if 4 * wide_gaps < len(tokens) and any(len(words) != 1 for words in cells[:-1]):
            # It is not set in columns: names in a hurry, or a sentence that runs across them.
            if len(tokens) == width:
                return _tokens(line)
            if not cells[0] or any(line[at : at + 1].strip() for at in self.gutters[:-1]):
                return [line.strip()]
        return [" ".join(words) for words in cells[: width + bool(cells[-1])]] if tokens else []

    def are_rows(self, lines: Sequence[str]) -> bool:
        """Whether lines that two quotes join into one row are rather rows with stray quotes.

        Then the first, the last and most others are as wide as the table, and more columns hold
        values throughout than only at one end.
        """
        rows = [line.split(self.separator) for line in lines if line.strip()]
        alike = [row[:SEEN_COLUMNS] for row in rows if len(row) == self.width]
        if not len(rows[0]) == len(rows[-1]) == self.width or 2 * len(alike) <= len(rows):
            return False
        kinds = list(map(cell_kinds, [*alike[:-1][:SEEN_ROWS], alike[-1]]))
        throughout = at_one_end = 0
        for column in zip(*kinds, strict=True):
            throughout += 2 * sum(kind in VALUES for kind in column) > len(column)
            is_wordy = 2 * column.count("word") >= len(column)
            at_one_end += is_wordy and (column[0] in VALUES or column[-1] in VALUES)
        is_long = len(alike) > SEEN_ROWS and self.width > 1
        return throughout + is_long > at_one_end

    def _reader(self, lines: Iterable[str], **rules: Any) -> Any:
        return csv.reader(
            lines, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True, **rules
        )

    def _records(self, lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_BYTES))
        line = 0
        while line < len(lines):
            first, rest = line, map(lines.__getitem__, range(line, len(lines)))
            reader = self._reader(rest, strict=True)
            try:
                for cells in reader:
                    end = first + reader.line_num
                    if end > line + 1 and self.are_rows(lines[line:end]):
                        yield from enumerate(map(self._loose_cells, lines[line:end]), line)
                    else:
                        yield line, cells
                    line = end
            except csv.Error:
                yield line, self._loose_cells(lines[line])
                line += 1

    def _loose_cells(self, line: str) -> list[str]:
        """A line with odd quoting stands alone, so that an open quote swallows no later rows."""
        escape = "\\" if "\\" + self.quote in line else None
        is_open = (line.count(self.quote) - line.count("\\" + self.quote)) % 2
        quoting = csv.QUOTE_NONE if is_open else csv.QUOTE_MINIMAL
        try:
            return list(
                next(self._reader([line.rstrip("\r\n")], escapechar=escape, quoting=quoting))
            )
        except csv.Error:
            raise FitlineError(
                f"A cell is over the limit of {limits.MAX_CELL_BYTES:,} bytes. "
                "Shorten it, or check --separator."
            ) from None


def _tokens(line: str) -> list[str]:
    return [plain or inner.replace('""', '"') for inner, plain in _TOKEN.findall(line)]


def find_dialect(lines: Sequence[str], separator: str | None, expected: Sequence[str]) -> Dialect:
    """The separator under which most lines have the same number of clean cells."""
    if separator is None and lines and (hint := _HINT.fullmatch(lines[0])):
        separator = hint[1] if hint[1].isascii() and hint[1] not in '"\r' else None
    lines = [line for line in _one_for_each_row(lines) if not line.isspace()]
    plain = [line for line in lines if not COMMENT.match(line)]
    lines = plain if len(plain) > 1 else lines
    lines = lines if len(lines) <= 60 else [*lines[:20], *lines[-40:]]
    if separator is None and lines and match_names(expected, [lines[0].strip().strip('"')]):
        separator = "\x1f"  # A single column, whatever its cells hold.
    text = "".join(lines)
    if separator is None:
        present = [one for one in _USUAL if one in text or (one == " " and "\t" in text)]
        options = [_dialect(one, lines, text) for one in present]
        scores = [_score(dialect, lines) for dialect in options]
        if max(scores, default=0) < 0.5 and len(lines) > 2 * SEEN_ROWS:  # Most may be prose.
            scores = [_score(dialect, lines[-SEEN_ROWS:]) for dialect in options]
        if max(scores, default=0) < 0.5:
            rare = [Dialect(one) for one in _UNUSUAL if all(one in line for line in lines[:20])]
            rare = [dialect for dialect in rare if lines and _splits_words(dialect, lines)]
            options, scores = options + rare, scores + [_score(one, lines) for one in rare]
        best = max(scores, default=0)
        return options[scores.index(best)] if best > 0.1 else Dialect()
    return _dialect(separator, lines, text)


def _one_for_each_row(lines: Sequence[str]) -> list[str]:
    """With a word for each cell of several lines, whose text could pass for a table of its own."""
    text = _QUOTED.sub(lambda cell: '"text"' if "\n" in cell[0] else cell[0], "".join(lines))
    return list(io.StringIO(text, newline=""))


def _dialect(separator: str, lines: Sequence[str], text: str) -> Dialect:
    if separator == " ":
        return Dialect(" ", gutters=_gutters(lines) if "  " in text else ())
    if "'" in text and '"' not in text and separator != "'":
        edge = re.escape(separator)
        wrapped = re.compile(rf"(?:^|{edge}) ?'[^'{edge}][^']*'(?:{edge}|\s*$)")
        if sum(bool(wrapped.search(line)) for line in lines) > len(lines) / 2:
            return Dialect(separator, "'")
    return Dialect(separator)


def _score(dialect: Dialect, lines: Sequence[str]) -> float:
    if dialect.separator != " ":
        limits.check_columns(min(line.count(dialect.separator) for line in lines[-2:]))
    elif max(map(len, lines)) > limits.MAX_COLUMNS:
        limits.check_columns(min(len(line.split(None, limits.MAX_COLUMNS)) for line in lines[-2:]))
    try:
        records = [cells for _, cells in dialect.split(lines)]
    except FitlineError:
        return 0
    rows = [cells for cells in records if len(cells) > 1]
    if not rows:
        return 0
    width = usual_width(rows)
    alike = [cells for cells in rows if len(cells) == width]
    sample = [cells[:30] for cells in alike[:: len(alike) // 8 + 1]]
    if dialect.separator == " ":
        # Any text splits at spaces, so one cell that holds a real separator spoils its whole row,
        # and spaces must win by a margin.
        is_plain = not dialect.gutters and not any(dialect.quote in line for line in lines)
        shares = [_unsplit_share(cells) for cells in sample]
        unsplit, weight = np.mean(np.ceil(shares) if is_plain else shares), 0.6
    else:
        # A cell that holds the separator was quoted, and so is whole.
        whole = [[c * (dialect.separator not in c) for c in cells] for cells in sample]
        unsplit, weight = np.mean([_unsplit_share(cells) for cells in whole]), 1.0
    regular = (len(alike) + len(rows)) / (2 * len(records))
    return float(regular * (0.05 + (1 - unsplit) ** 2) * weight)


def _unsplit_share(cells: Sequence[str]) -> float:
    """The share of the cells that look like several values."""
    doubtful = [cell.strip() for cell in cells if _UNSPLIT.search(cell.strip()[:200])]
    return sum(kind in ("word", "quantity") for kind in cell_kinds(doubtful)) / len(cells)


def _splits_words(dialect: Dialect, lines: Sequence[str]) -> bool:
    """Whether a rare mark lies between cells, and not within values such as times."""
    return set(cell_kinds([line.strip() for line in lines[:20]])) == {"word"} and (
        len({len(cells) for _, cells in dialect.split(lines[:20])}) == 1
    )


def _gutters(lines: Sequence[str]) -> tuple[int, ...]:
    """Aligned text is cut by position only if it has blank cells or cells of several words."""
    spaced = [line.expandtabs().rstrip() for line in lines if "  " in line.rstrip()]
    rows = [line for line in spaced if any(map(str.isdigit, line))]
    if len(rows) < 3 or max(map(len, rows)) > 2000:
        return ()
    inks = np.zeros((len(rows), max(map(len, rows)) + 2), bool)
    for ink, row in zip(inks, rows, strict=True):
        for token in _TOKEN.finditer(row):
            ink[token.start() + 1 : token.end() + 1] = True
    # The rows in the middle show the columns, and the titles and notes around run across them.
    centres = _column_ends(inks[len(rows) // 3 : len(rows) - len(rows) // 3])[:-1]
    fitting = np.flatnonzero(inks[:, centres + 1].sum(axis=1) <= len(centres) // 4)
    first, last = fitting[0], fitting[-1] + 1
    ends, prose = _column_ends(inks[first:last]), {*rows[:first], *rows[last:]}
    if {len(_tokens(line)) for line in spaced if line not in prose} <= {len(ends)}:
        return ()
    aligned = Dialect(" ", gutters=tuple(map(int, ends)))
    for _, cells in aligned.split([row for row in rows if row not in prose]):
        if any(("number", "number") in pairwise(cell_kinds(cell.split())) for cell in cells):
            return ()
    return aligned.gutters


def _column_ends(inks: Array) -> Array:
    """The middle of each gap between the columns, and the end of the last column."""
    edges = np.flatnonzero(np.diff(inks.any(axis=0)))
    return np.append(edges[1:-1].reshape(-1, 2).sum(axis=1) // 2, edges[-1])
