"""Where the table lies among the rows of a file or sheet: titles, names, units, data and notes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, dropwhile, zip_longest
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.tables.values.cells import Marks, shapes
from fitline.tables.values.dates import date_fields, time_fields
from fitline.tables.values.names import match_names
from fitline.tables.values.numbers import number_form, parse_numbers

Row: TypeAlias = Sequence[str]

SEEN_COLUMNS = 60
_SEEN_ROWS = 12
_VALUES = ("number", "quantity", "date")
_RULE = re.compile(r"[-=+:_| ]*+")
_UNIT = re.compile(r"\(.*\)|\[.*\]|[-%$€£]|°.|\w{1,3}/\w{1,3}|[kmc]?[gm]|units?|usd|eur", re.I)


@lru_cache(maxsize=4096)
def _kind(shape: str) -> str:
    if form := number_form(shape):
        return "quantity" if form.is_word else "number"
    if date_fields(shape) or time_fields(shape):
        return "date"
    return "" if Marks().hides_value(shape) else "word"


def cell_kinds(cells: Sequence[str]) -> list[str]:
    """For each: "number", "quantity" (with a unit), "date", "word", or "" if it is missing."""
    return list(map(_kind, shapes([cell[:80] for cell in cells])[1]))


def usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: widths[width] * min(width, 8) ** 0.5)


def is_blank_row(row: Row) -> bool:
    """Empty, or a line drawn with dashes."""
    text = "".join(row).strip("\x00\x1a")  # Old programs end a file with these.
    return not text.strip() or (
        bool(_RULE.fullmatch(text)) and any(len(c.strip()) > 2 for c in row)
    )


def filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


@dataclass(frozen=True)
class Layout:
    header: Row | None
    width: int
    """The cells in a usual row of data."""
    titles: int
    """Rows with something in them above the table."""
    body: int
    """The first row after the names and their units."""
    has_units: bool
    kinds: dict[int, str]
    """The kind of each of the first columns that holds values and not words."""

    def notices(self, name: str) -> list[str]:
        notices = []
        if self.titles:
            lines = f"{self.titles:,} lines" if self.titles > 1 else "a line"
            notices.append(f"Skipped {lines} above the table in {name}; --header overrides that.")
        if self.has_units:
            notices.append(f"Skipped the row of units below the column names in {name}.")
        if self.header is None:
            notices.append(
                f"{name} has no column names, so they are column_1, column_2 and so on. "
                "If it has, give their line with --header."
            )
        elif set(cell_kinds(self.header[:SEEN_COLUMNS])) == {"number"}:
            notices.append(
                f"The first row of {name} was taken as column names. If it is data, use --header 0."
            )
        return notices


class _Top:
    """The first rows, compared with the kinds of cell that the later ones hold."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.solid = [at for at, row in enumerate(rows) if not is_blank_row(row)]
        data = list(dropwhile(lambda at: rows[at][0].startswith("#"), self.solid)) or self.solid
        self.width = usual_width([rows[at] for at in data]) if data else 0
        fitting = [at for at in data if len(rows[at]) == self.width]
        fitting = fitting[:: len(fitting) // (4 * _SEEN_ROWS) + 1]
        fills = [filled(rows[at]) for at in fitting]
        self.fill = sorted(fills)[len(fills) * 3 // 4] if fills else 0
        full = [at for at, fill in zip(fitting, fills, strict=True) if 2 * fill > self.fill]
        self.sample = [rows[at][:SEEN_COLUMNS] for at in full[len(full) // 2 :][:_SEEN_ROWS]]
        self.kinds = {}
        for place, cells in enumerate(zip(*map(cell_kinds, self.sample), strict=True)):
            kind = max(_VALUES, key=cells.count)
            if cells.count(kind) and cells.count(kind) >= cells.count("word"):
                self.kinds[place] = kind

    def is_full(self, row: Row) -> bool:
        fill = filled(row) + (len(row) > 1 and not row[0].strip() and bool(row[1].strip()))
        return fill >= min(2, self.fill) and 2 * fill >= self.fill

    def find_header(self, expected: Sequence[str]) -> int | None:
        rows, best, data_rows, block = self.rows, None, 0, 0
        for place, at in enumerate(self.solid[:200]):
            row = rows[at]
            after_gap = place > 0 and self.solid[place - 1] < at - 1
            block += after_gap
            if data_rows >= 3 and (place > 15 or 2 * place > len(self.solid)):
                break
            if not self.is_full(row):
                continue
            values, words = tell_cells(row, self.kinds)
            known = len(match_names(expected, row)) if expected and not data_rows else 0
            if data_rows and not after_gap:
                is_header = data_rows < 3 and words >= 2 and not values
            else:
                is_header = words >= max(values, 1) or not self.kinds or self._are_labels(at, words)
                is_header = is_header or 2 * known > len(expected)
            if is_header and not (best and _has_units(row)):
                fits = abs(len(row) - self.width) <= (len(row) > 2)
                names = len({cell.strip() for cell in row[1:]} - {""})
                is_remark = row[0].startswith("#") or row[0].rstrip().endswith(":")
                worded = not values and "word" in cell_kinds(row[1:SEEN_COLUMNS])
                rank = (known, fits, not is_remark, names, worded, 0 if values else block, -at)
                best = max(best or rank, rank)
            if not is_header or not self.kinds:
                data_rows += len(row) == self.width
        return -best[-1] if best else None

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


def tell_cells(row: Row, kinds: dict[int, str]) -> tuple[int, int]:
    """In the columns of values: how many cells are of their column's kind, and how many not."""
    found = cell_kinds(row[:SEEN_COLUMNS])
    pairs = [(found[at], kind) for at, kind in kinds.items() if at < len(found) and found[at]]
    values = sum(own == kind or (own, kind) == ("number", "quantity") for own, kind in pairs)
    return values, len(pairs) - values


def _has_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell.strip())) for cell in row) > filled(row)


def _under_groups(groups: Row, names: Row) -> list[str]:
    """Two rows of names as one, where each name in the first spans the blanks after it."""
    spread: Iterator[str] = accumulate(
        groups, lambda before, group: group if group.strip() else before
    )
    return [
        f"{group.strip()} {name.strip()}" if name.strip() else own
        for group, own, name in zip_longest(spread, groups, names, fillvalue="")
    ]


def find_layout(rows: Sequence[Row], header: int | None, expected: Sequence[str]) -> Layout:
    """`header` is the row of names if the user gave it, or -1 if they say there is none."""
    top = _Top(rows)
    if header is None:
        header = top.find_header(expected)
        if (
            header is not None
            and expected
            and all(re.fullmatch(r"column_\d+", n) for n in expected)
        ):
            header = header if top.kinds or match_names(expected, rows[header]) else None
    if header is None or header < 0:
        data = (
            at
            for at in top.solid
            if len(rows[at]) == top.width
            and not rows[at][0].startswith("#")
            and (top.is_full(rows[at]) or tell_cells(rows[at], top.kinds)[0])
        )
        body = next(data, 0)
        return Layout(None, top.width, sum(at < body for at in top.solid), body, False, top.kinds)
    names = list(rows[header])
    if names[:1] == ["#"] and len(names) == top.width + 1:
        del names[0]
    elif names and names[0].startswith("# ") and not re.match(r"# of\b", names[0]):
        names[0] = names[0][2:]
    titles = sum(at < header for at in top.solid)
    if (
        header - 1 in top.solid
        and filled(above := rows[header - 1]) > 1
        and len(above) == len(names)
    ):
        names = [name if name.strip() else over for name, over in zip(names, above, strict=True)]
    body, has_units = header + 1, False
    following = [at for at in top.solid if at > header][:2]
    if len(following) == 2:
        values, words = tell_cells(row := rows[following[0]], top.kinds)
        is_sparse = filled(row) < top.fill / 2 or filled(row) == 1 < top.fill
        if words and not values and (words > 1 or _has_units(row) or is_sparse):
            body, has_units = following[0] + 1, True
            if any(sub.strip() and not name.strip() for name, sub in zip(names, row, strict=False)):
                names, has_units = _under_groups(names, row), False
    while body < len(rows) and any(rows[body]) and is_blank_row(rows[body]):
        body += 1
    return Layout(names, top.width, titles, body, has_units, top.kinds)
