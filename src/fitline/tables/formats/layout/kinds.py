"""What a row of cells looks like: values, words, a comment or nothing."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias

from fitline.budgets.reading import SEEN_COLUMNS
from fitline.tables.values.cells import Marks, shapes
from fitline.tables.values.dates import date_fields, time_fields
from fitline.tables.values.durations import duration_fields
from fitline.tables.values.numbers import number_form

Row: TypeAlias = Sequence[str]
ValueColumns: TypeAlias = Mapping[int, str]
"""The place and kind of each of the first columns that holds values and not words."""

VALUES = ("number", "quantity", "date")
COMMENT = re.compile(r"#(?![0-9]|N/A|[A-Z/0]+[!?])|%[%\s]|%$|//|/\*")
"""How a comment begins. `#12` is an order's number, and `#N/A` a spreadsheet's error."""
_RULE = re.compile(r"[-=+:_| ]*+")


@lru_cache(maxsize=4096)
def _kind(shape: str) -> str:
    if form := number_form(shape):
        # A flag or a magnitude leaves a number a number, but `2m` and `14d` are as often names.
        is_code = bool(form.affixes.letters) and not re.search("[ .,]", shape.strip())
        return "quantity" if form.affixes.is_word or is_code else "number"
    if date_fields(shape) or time_fields(shape) or duration_fields(shape):
        return "date"
    return "" if Marks().hides_value(shape) else "word"


def cell_kinds(cells: Sequence[str]) -> list[str]:
    """For each: "number", "quantity" (with a unit), "date" (or time), "word", or "" if missing."""
    return list(map(_kind, shapes([cell[:80] for cell in cells])[1]))


def tell_cells(row: Row, kinds: ValueColumns) -> tuple[int, int]:
    """In the columns of values: how many cells are of their column's kind, and how many not."""
    found = cell_kinds(row[:SEEN_COLUMNS])
    pairs = [(found[at], kind) for at, kind in kinds.items() if at < len(found) and found[at]]
    values = sum(own == kind or (own, kind) == ("number", "quantity") for own, kind in pairs)
    return values, len(pairs) - values


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells, where a wide row counts for more than a title."""
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: widths[width] * min(width, 8) ** 0.5)


def is_blank_row(row: Row) -> bool:
    """Empty, or a line drawn with dashes."""
    if row and row[0][-1:].isalnum():
        return False
    text = "".join(row).strip("\x00\x1a")  # Old programs end a file with these.
    return not text.strip() or (
        bool(_RULE.fullmatch(text)) and any(len(c.strip()) > 2 for c in row)
    )


def filled(row: Row) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def wording(row: Row) -> str:
    """A row's letters, which are the same in the titles of page 1 and page 2."""
    return "".join(filter(str.isalpha, "".join(row)[:200]))
