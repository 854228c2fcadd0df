"""How lines of text split into cells."""

import csv
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.formats.layout import cell_kinds, usual_width
from fitline.tables.values.names import match_names

_USUAL = "\t;|, "
_UNUSUAL = ":~^#!\x01\x1f"
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"(?![^ \t\r\n])|([^ \t\r\n]+)')
_UNSPLIT = re.compile(r"[\t;|,]|\d +[-\d]")
_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    """A space stands for any run of spaces and tabs."""
    quote: str = '"'
    gutters: tuple[int, ...] = ()
    """In aligned text, where one column ends and the next begins."""

    def split(self, lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        """Each row's cells, with the number of its first line counted from 0."""
        if self.separator == " ":
            return enumerate(map(self._aligned_cells if self.gutters else _tokens, lines))
        return self._records(lines)

    def _aligned_cells(self, line: str) -> list[str]:
        cells: list[list[str]] = [[] for _ in range(len(self.gutters) + 1)]
        for token in _TOKEN.finditer(line.expandtabs()):
            cells[bisect(self.gutters, sum(token.span()) // 2)].append(token[2] or token[1])
        return [" ".join(words) for words in cells] if any(cells) else []

    def _records(self, lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_BYTES))
        line = 0
        while line < len(lines):
            first, rest = line, map(lines.__getitem__, range(line, len(lines)))
            reader = csv.reader(
                rest,
                delimiter=self.separator,
                quotechar=self.quote,
                skipinitialspace=True,
                strict=True,
            )
            try:
                for cells in reader:
                    yield line, cells
                    line = first + reader.line_num
            except csv.Error:
                yield line, self._loose_cells(lines[line])
                line += 1

    def _loose_cells(self, line: str) -> list[str]:
        """A line with odd quoting stands alone, so that an open quote swallows no later rows."""
        escape = "\\" if "\\" + self.quote in line else None
        is_open = (line.count(self.quote) - line.count("\\" + self.quote)) % 2
        reader = csv.reader(
            [line.rstrip("\r\n")],
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar=escape,
            skipinitialspace=True,
            quoting=csv.QUOTE_NONE if is_open else csv.QUOTE_MINIMAL,
        )
        try:
            return next(reader)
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
    lines = [line for line in lines if not line.isspace()]
    lines = lines if len(lines) <= 60 else [*lines[:20], *lines[-40:]]
    if separator is None and lines and match_names(expected, [lines[0].strip().strip('"')]):
        separator = "\x1f"  # A single column, whatever its cells hold.
    text = "".join(lines)
    if separator is None:
        present = [one for one in _USUAL if one in text or (one == " " and "\t" in text)]
        options = [_dialect(one, lines, text) for one in present]
        scores = [_score(dialect, lines) for dialect in options]
        best = max(scores, default=0)
        separator = _unusual_separator(lines) if best < 0.5 else None
        if separator is None:
            return options[scores.index(best)] if best > 0.1 else Dialect()
    return _dialect(separator, lines, text)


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
    sample = [cell.strip() for cells in alike[:: len(alike) // 8 + 1] for cell in cells[:30]]
    doubtful = [cell for cell in sample if _UNSPLIT.search(cell[:200])]
    clean = 1 - sum(kind in ("word", "quantity") for kind in cell_kinds(doubtful)) / len(sample)
    # Titles and notes split at spaces too, so spaces must win by a margin.
    weight = 0.6 if dialect.separator == " " else 1.0
    return (len(alike) + len(rows)) / (2 * len(records)) * (0.05 + clean**2) * weight


def _unusual_separator(lines: Sequence[str]) -> str | None:
    """CleverCSV takes longer to load than most tables take to read, so it is asked last."""
    present = [one for one in _UNUSUAL if lines and all(one in line for line in lines[:20])]
    if present:
        import clevercsv

        sample = "".join(line[:500].rstrip("\r\n") + "\n" for line in lines[:20])
        found = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=present)
        if found and found.delimiter in present:
            return str(found.delimiter)
    return None


def _gutters(lines: Sequence[str]) -> tuple[int, ...]:
    """Aligned text is cut by position only if it has blank cells or cells of several words."""
    spaced = [line.expandtabs().rstrip() for line in lines if "  " in line.rstrip()]
    rows = [line for line in spaced if any(map(str.isdigit, line))]
    if len(rows) < 3 or max(map(len, rows)) > 2000:
        return ()
    inked = np.zeros(max(map(len, rows)) + 2, bool)
    for token in (token for row in rows for token in _TOKEN.finditer(row)):
        inked[token.start() + 1 : token.end() + 1] = True
    edges = np.flatnonzero(np.diff(inked))[1:-1].reshape(-1, 2)
    aligned = Dialect(" ", gutters=tuple(edges.sum(axis=1) // 2))
    if {len(_tokens(line)) for line in spaced} <= {len(edges) + 1}:
        return ()
    for _, cells in aligned.split(rows):
        for cell in cells:
            if ("number", "number") in pairwise(cell_kinds(cell.split())):
                return ()
    return tuple(map(int, aligned.gutters))
