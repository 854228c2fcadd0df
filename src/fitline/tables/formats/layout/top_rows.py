"""Which row has a table's names. The body is found first, and the names by how they differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile, pairwise, takewhile

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.reading import SEEN_COLUMNS, SEEN_ROWS
from fitline.tables.formats.layout.kinds import (
    COMMENT,
    VALUES,
    Row,
    ValueColumns,
    cell_kinds,
    filled,
    is_blank_row,
    tell_cells,
    usual_width,
    wording,
)
from fitline.tables.formats.layout.names import has_units, tells_apart
from fitline.tables.values.names import match_names
from fitline.tables.values.numbers import parse_numbers

_SENTENCE = re.compile(r"[A-Z][a-z]+( [a-z]+,?){2,}[.:]?")
_MOST_COMMENTED_ROWS = 2
"""Names and units. Lines further up a block of comments have as many words only by chance."""
_METADATA_ROWS, _METADATA_ROWS_APART = 2, 15
"""The most rows of values that describe the table below them, without and with a gap between."""


@dataclass
class _LineRun:
    """Rows that could be names, and the rows of values that follow them."""

    names: list[int] = field(default_factory=list)
    data: list[int] = field(default_factory=list)


class TopRows:
    """The first rows, compared with the kinds of cell that the later ones hold."""

    def __init__(self, rows: Sequence[Row], header: int | None) -> None:
        self.solid = [at for at, row in enumerate(rows) if not is_blank_row(row)]
        plain = list(dropwhile(lambda at: COMMENT.match(rows[at][0]), self.solid)) or self.solid
        self.comments = {at for at in self.solid if at < plain[0]}
        data = [at for at in plain if at >= (header or 0)] or plain
        self.width = _body_width([rows[at] for at in data]) if data else 0
        self.rows = list(rows)
        for at in (at for at in self.solid if at in self.comments or at == header):
            # Unless it is one of several, a comment may be names such as `#` or `% fat`.
            is_name = at == header or at - 1 not in self.comments
            if not (is_name and _may_be_name(rows[at], self.width)):
                self.rows[at] = _uncommented(rows[at])
        fitting = [at for at in data if len(rows[at]) == self.width]
        fitting = fitting[:: len(fitting) // (4 * SEEN_ROWS) + 1]
        fills = [filled(rows[at]) for at in fitting]
        self.fill = sorted(fills)[len(fills) * 3 // 4] if fills else 0
        full = [at for at, fill in zip(fitting, fills, strict=True) if 2 * fill > self.fill]
        # The middle is safest from titles and notes, unless the titles are very many.
        for some in full[len(full) // 2 :][:SEEN_ROWS], full[len(full) // 2 :][-SEEN_ROWS:]:
            self.sample = [rows[at][:SEEN_COLUMNS] for at in some]
            self.kinds, self.used = _column_kinds(self.sample)
            if self.kinds:
                break

    def is_full(self, row: Row) -> bool:
        fill = filled(row) + (len(row) > 1 and not row[0].strip() and bool(row[1].strip()))
        return fill >= min(2, self.fill) and 2 * fill >= self.fill

    def _has_gap(self, above: int, below: int) -> bool:
        return any(map(is_blank_row, self.rows[above + 1 : below]))

    def _could_name(self, at: int, block: _LineRun, expected: Sequence[str]) -> bool:
        row = self.rows[at]
        values, words = tell_cells(row, self.kinds)
        if block.data and not self._has_gap(block.data[-1], at):
            is_worded = words >= 2 and not values and tells_apart(row, list(self.kinds))
            return is_worded and len(block.data) <= _METADATA_ROWS
        is_named = at - 1 in block.names and tells_apart(self.rows[at - 1], self.used)
        return (
            words >= max(values, 1)
            or not self.kinds
            or (not is_named and self._are_labels(at, words))
            or (not is_named and at - 1 in self.solid and at + 1 == self.index_row)
            or (bool(expected) and 2 * len(match_names(expected, row)) > len(expected))
        )

    def blocks(self, expected: Sequence[str]) -> list[_LineRun]:
        """The blocks at the top, up to the first that has too many rows to be metadata."""
        # A comment holds names only if it, and any after it, has a word for each column.
        comments = sorted(self.comments, reverse=True)
        worded = (at for at in comments if not is_blank_row(self.rows[at]))
        fitting = list(takewhile(lambda at: len(self.rows[at]) == self.width, worded))
        blocks = [_LineRun()]
        for at in self.solid:
            row, block = self.rows[at], blocks[-1]
            if len(block.data) > _METADATA_ROWS_APART:
                break
            if not self.is_full(row):
                continue
            if at in self.comments:
                if at in fitting[:_MOST_COMMENTED_ROWS]:
                    block.names += [at] * self._could_name(at, block, expected)
            elif not self._could_name(at, block, expected):
                widths = (self.width, *(len(self.rows[names]) for names in block.names[-1:]))
                block.data += [at] * (len(row) in widths)
            else:
                if block.data and self.kinds:
                    blocks.append(block := _LineRun())
                block.names.append(at)
                if not self.kinds:  # Nothing tells names from data, so they must come early.
                    block.data += [at] * (len(row) == self.width)
                    if len(block.data) > _METADATA_ROWS:
                        break
        return blocks

    def _rank(self, at: int, block: _LineRun, expected: Sequence[str]) -> tuple[int, ...]:
        row = self.rows[at]
        values = tell_cells(row, self.kinds)[0]
        is_remark = at in self.comments or row[0].rstrip().endswith(":")
        gaps = sum(self._has_gap(*pair) for pair in pairwise(block.names) if pair[1] <= at)
        # Many rows of two words are keys with their values, and the names come after them.
        is_last = bool(self.kinds) and at + 1 in block.data and len(block.names) > 2
        return (
            len(match_names(expected, row)),
            abs(len(row) - self.width) <= (len(row) > 2),
            at == block.names[0] or not has_units(row),
            not is_remark,
            len({cell.strip() for cell in row[1 : self.width]} - {""}),
            len(row) == self.width or len(row) < len(self.used) or not row[-1].strip(),
            not values and "word" in cell_kinds(row[1:SEEN_COLUMNS]),
            0 if values or not self.kinds else gaps,
            not _SENTENCE.fullmatch(" ".join(row[:SEEN_COLUMNS])),
            is_last and self.width == 2,
            -at,
        )

    def find_header(self, expected: Sequence[str]) -> tuple[int | None, tuple[int, ...]]:
        """The main row of names, and the rivals for that place if the rows do not settle it."""
        chosen, *later = blocks = self.blocks(expected)
        main = {
            id(block): max(block.names, key=lambda at: self._rank(at, block, expected))
            for block in blocks
            if block.names
        }
        rivals: tuple[int, ...] = ()
        for block in later:
            old, new = main.get(id(chosen)), main[id(block)]
            above = len(chosen.data)
            is_metadata = above <= _METADATA_ROWS or len(block.data) > 2 * above
            if not block.data or not is_metadata or (old is not None and self._repeats(old, new)):
                continue
            if old is not None:
                known = [len(match_names(expected, self.rows[at])) for at in (old, new)]
                if known[0] > known[1]:
                    continue
                if known[0] == known[1] and self._is_like_body(old, chosen.data, new):
                    rivals = (old, new)
            chosen = block
        return main.get(id(chosen)), rivals

    def _repeats(self, one: int, other: int) -> bool:
        return wording(self.rows[one]) == wording(self.rows[other])

    def _is_like_body(self, names: int, data: Sequence[int], before: int) -> bool:
        """Whether some rows could as well be the table's first as be metadata above it."""
        return not self._has_gap(names, before) and all(
            filled(self.rows[at]) == self.fill
            and tell_cells(self.rows[at], self.kinds) == (len(self.kinds), 0)
            for at in data
        )

    @cached_property
    def index_row(self) -> int | None:
        """The row in which pandas names the leading columns. Headings look alike, but recur."""
        full = [at for at in self.solid if filled(self.rows[at]) > 1] or [0]
        between = (at for at in self.solid if full[0] < at < full[-1])
        rows = [at for at in between if _has_only_leading_words(self.rows[at])]
        return rows[0] if len(rows) == 1 else None

    @cached_property
    def _numbers(self) -> Floats:
        return np.array([self._numbers_in(row) for row in self.sample])

    def _numbers_in(self, row: Row) -> Floats:
        return parse_numbers([row[place] if place < len(row) else "" for place in self.kinds])

    def _are_labels(self, at: int, words: int) -> bool:
        """Whether a row's numbers, such as years or wavelengths, name the columns."""
        labels = self._numbers_in(self.rows[at])
        below = self._numbers[:, ~np.isnan(labels)]
        labels = labels[~np.isnan(labels)]
        steps = np.diff(labels / 2)
        if not len(labels) or not ((steps > 0).all() or (steps < 0).all()):
            return words > 1
        if words:
            return True
        low, high = np.fmin.reduce(below) / 4, np.fmax.reduce(below) / 4
        apart = np.mean(np.abs(labels / 4 - (low + high) / 2) > 3 * (high - low)) > 0.7
        are_whole = bool((labels == np.floor(labels)).all())
        if are_whole and labels.min() >= 1800 and labels.max() <= 2100:
            return not ((below >= 1500) & (below <= 2400)).any() or (
                len(labels) > 2 and np.ptp(steps) == 0 and not (np.diff(below / 2) == steps).all()
            )
        if len(labels) > 2 and labels[0] in (0, 1) and (steps == 0.5).all():
            counts_too = (np.diff(below / 2) == 0.5).all(axis=1).any()
            return not counts_too and (len(labels) > 4 or bool((below % 1 > 0).any(axis=0).all()))
        return bool(apart) and len(labels) > 3 and len(below) > 1


def _column_kinds(sample: Sequence[Row]) -> tuple[ValueColumns, list[int]]:
    """The columns of values, and the places of all that are not empty."""
    kinds, used = {}, []
    for place, cells in enumerate(zip(*map(cell_kinds, sample), strict=True)):
        kind = max(VALUES, key=cells.count)
        used += [place] * any(cells)
        if cells.count(kind) and cells.count(kind) >= cells.count("word"):
            kinds[place] = kind
    return kinds, used


def _body_width(rows: Sequence[Row]) -> int:
    """The usual width, unless that is of words alone, and many later rows have numbers."""
    width = usual_width(rows)
    numbered = [row for row in rows[-2 * SEEN_ROWS :] if any(c[:1].isdigit() for c in row)]
    if len(numbered) < SEEN_ROWS or usual_width(numbered) == width:
        return width
    usual = (row for row in rows if len(row) == width)
    return width if any(c[:1].isdigit() for row in usual for c in row) else usual_width(numbered)


def _may_be_name(row: Row, width: int) -> bool:
    return len(row) == width and (row[0] == "#" or row[0].startswith("%"))


def _has_only_leading_words(row: Row) -> bool:
    if any(map(str.strip, row[-2:] if len(row) > 3 else row[-1:])):
        return False
    leading = list(takewhile(str.strip, row))
    return 0 < len(leading) == filled(row) and set(cell_kinds(leading)) == {"word"}


def _uncommented(row: Row) -> Row:
    """A commented row of names, without the mark that stands apart before them."""
    if row[0] in ("#", "##", "%", "//"):
        return row[1:]
    return [re.sub(r"^(#+|%|//) +(?!of\b)", "", cell) for cell in row[:1]] + list(row[1:])
