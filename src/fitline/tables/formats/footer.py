"""Totals and notes below a table."""

import re
from collections.abc import Sequence

import numpy as np

from fitline.tables.formats.layout import (
    SEEN_COLUMNS,
    Layout,
    Row,
    cell_kinds,
    filled,
    is_blank_row,
    tell_cells,
)
from fitline.tables.values.names import quoted
from fitline.tables.values.numbers import parse_numbers

_NOTE = re.compile(
    r"[*©†`]|#(?!\d)|\(?\d+ (rows?|records?)\b|[^:]{1,40}:( |$)|"
    r"(sources?|notes?|footnotes?|data from|generated|exported|last updated|copyright|end of)\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"(grand |sub-?)?(total[se]?|totaal|sum|summe|gesamt\w*)\b.{0,20}|合计|合計", re.IGNORECASE
)
_MEAN = re.compile(r"(average|avg|mean)\W*", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|min|max|count|std|sd|all|overall)\W*", re.I)
_COMPARED_ROWS = 300


def find_end(
    rows: Sequence[Row], layout: Layout, name: str, is_whole: bool
) -> tuple[int, list[str]]:
    """How many rows are left without the notes and totals, and a notice if there were any.

    `rows` are the last rows of data, or with `is_whole` all of them.
    """
    end, dropped = len(rows), []
    while end > 0:
        row = rows[end - 1]
        if not is_blank_row(row):
            above = rows[max(0, end - _COMPARED_ROWS) : end - 1]
            if not above or not (
                _is_note(row, above, layout)
                or _is_labelled_summary(row, above, layout)
                or _sums_up(row, rows[: end - 1], layout, is_whole)
            ):
                break
            dropped.append(next(cell.strip() for cell in row if cell.strip()))
        end -= 1
    if not dropped:
        return end, []
    count = f"{len(dropped):,} rows" if len(dropped) > 1 else "a row"
    notice = f"Left out {count} of totals or notes at the end of {name}: {quoted(dropped[-1])}."
    return end, [notice]


def _is_note(row: Row, above: Sequence[Row], layout: Layout) -> bool:
    place, first = next((at, cell.strip()) for at, cell in enumerate(row) if cell.strip())
    has_values, is_word = tell_cells(row, layout.kinds)[0] > 0, cell_kinds([first]) == ["word"]
    if len(row) != layout.width and layout.width > 1:
        is_prose = is_word and not has_values and bool(layout.kinds)
        return is_prose or bool(_NOTE.match(" ".join(row[:3]).strip()))
    if has_values and not first.endswith(":"):
        return False
    is_sparse, among_values = filled(row) <= layout.width / 2, place in layout.kinds
    if _NOTE.match(first) and (is_sparse or among_values or first.endswith(":")):
        # Unless the column's own cells read like that.
        return not any(_NOTE.match(other[place]) for other in above[:3] if other[place:])
    is_sentence = first.count(" ") > 4 and place == 0
    stands_apart = is_sentence or (among_values and not place) or any(map(is_blank_row, above[-4:]))
    return is_word and is_sparse and stands_apart and bool(layout.kinds)


def _labels(row: Row) -> dict[int, str]:
    kinds = cell_kinds(row[:SEEN_COLUMNS])
    return {at: row[at].strip() for at, kind in enumerate(kinds) if kind == "word"}


def _is_labelled_summary(row: Row, above: Sequence[Row], layout: Layout) -> bool:
    labels = _labels(row)
    place, label = next(iter(labels.items()), (0, ""))
    if not (_TOTAL.fullmatch(label) or _STATISTIC.fullmatch(label)):
        return False
    if place in layout.kinds:
        return True
    column = [other[place].strip() for other in above if other[place:]]
    if label in column:
        return False  # It is one of the column's levels.
    return (
        is_blank_row(above[-1])
        or any(map(_TOTAL.fullmatch, column[-3:]))
        or (len(labels) == 1 and len(_labels(above[-1])) > 2)
        or all(map(_TOTAL.fullmatch, labels.values()))
    )


def _sums_up(row: Row, above: Sequence[Row], layout: Layout, is_whole: bool) -> bool:
    """Whether its numbers show a row to be totals or means, whatever its label."""
    above = [other for other in above if len(other) == len(row) and not is_blank_row(other)]
    if len(above) < 3:
        return False
    is_mean = is_whole and any(map(_MEAN.fullmatch, _labels(row).values()))
    matches = 0
    for place in [at for at, kind in layout.kinds.items() if kind == "number" and row[at:]]:
        if np.isnan(value := parse_numbers([row[place]])[0]):
            continue
        numbers = parse_numbers([other[place] for other in above])
        numbers = numbers[~np.isnan(numbers)]
        total = sum(numbers.tolist())
        if np.count_nonzero(numbers) < 3:
            continue
        if is_whole:
            wanted, tolerance = (total / len(numbers), 0.02) if is_mean else (total, 1e-9)
            if not abs(value / 2 - wanted / 2) <= tolerance * abs(value / 2):
                return False
        elif numbers.min() < 0:
            continue
        elif len(numbers) < 30 or value <= total:  # Only the last rows are at hand.
            return False
        matches += 1
    # One sum, or a few in a small table, could be a coincidence.
    if is_whole and (is_mean or filled(row) < filled(above[-1])):
        return matches > 0
    return matches > 1 and len(above) > 5
