"""Notes, and summaries that say what they are, below a table."""

import re
from collections.abc import Sequence

import numpy as np

from fitline.budgets.reading import ROWS_ABOVE_A_NOTE, SEEN_COLUMNS
from fitline.tables.accounts import KEEPING_TOTALS
from fitline.tables.formats.layout.header import Layout
from fitline.tables.formats.layout.kinds import Row, cell_kinds, filled, is_blank_row, tell_cells
from fitline.tables.formats.layout.totals import TOTAL_WORDS
from fitline.tables.values.names import quoted
from fitline.tables.values.numbers import parse_numbers
from fitline.wording import counted

_NOTE = re.compile(
    r"[*©†`]|#(?!\d)|\(?\d+ (rows?|records?)\b|[^:]{1,40}:( |$)|"
    r"(sources?|notes?|footnotes?|data from|generated|exported|last updated|copyright|end of)\b",
    re.IGNORECASE,
)
_TOTAL = re.compile(rf"(grand )?(?:{TOTAL_WORDS})\b.{{0,20}}", re.IGNORECASE)
_MEAN = re.compile(r"(average|avg|mean)\W*", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|min|max|count|std|sd|all|overall)\W*", re.I)


def find_end(
    rows: Sequence[Row], layout: Layout, name: str, is_whole: bool
) -> tuple[int, list[str]]:
    """How many rows are left without the notes and totals, and a notice if there were any.

    `rows` are the last rows of data, or with `is_whole` all of them.
    """
    end, dropped, advice = len(rows), [], ""
    while end > 0:
        row = rows[end - 1]
        if not is_blank_row(row):
            above = rows[max(0, end - ROWS_ABOVE_A_NOTE) : end - 1]
            may_be_data = len(row) == layout.width and tell_cells(row, layout.kinds)[0] > 0
            if not above or (may_be_data and layout.keeps_totals):
                break
            if not (
                _is_note(row, above, layout)
                or _is_labelled_summary(row, above, layout)
                or (is_whole and _holds_means(row, rows[: end - 1], layout))
            ):
                break
            dropped.append(next(cell.strip() for cell in row if cell.strip()))
            advice = f" {KEEPING_TOTALS}" if may_be_data else advice
        end -= 1
    if not dropped:
        return end, []
    count = counted(len(dropped), "row")
    notice = f"Left out {count} of totals or notes at the end of {name}: {quoted(dropped[-1])}."
    return end, [notice + advice]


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


def _holds_means(row: Row, above: Sequence[Row], layout: Layout) -> bool:
    """Whether a row that is called a mean is one, since `Average` can also be a grade."""
    above = [other for other in above if len(other) == len(row) and not is_blank_row(other)]
    if len(above) < 3 or not any(map(_MEAN.fullmatch, _labels(row).values())):
        return False
    places = [at for at, kind in layout.kinds.items() if kind == "number" and row[at:]]
    columns = (parse_numbers([other[at] for other in (row, *above)]) for at in places)
    pairs = [(own[0], own[1:][~np.isnan(own[1:])]) for own in columns if not np.isnan(own[0])]
    # Means are shown rounded, often to two digits.
    agree = [abs(mean / 2 - (x / len(x)).sum() / 2) <= abs(mean) / 100 for mean, x in pairs]
    return bool(agree) and all(agree)
