"""A table's shape, columns and first rows."""

from collections.abc import Sequence

from fitline.tables.overview import Cell, ColumnFacts, Overview
from fitline.tables.values.numbers import spell_number
from fitline.views.document import WIDEST_CELL, Document, Grid, Heading
from fitline.wording import counted, number

_MOST_COLUMNS = 200
_PAGE_WIDTH = 96


def overview_document(table: Overview) -> Document:
    shown = table.columns[:_MOST_COLUMNS]
    document: Document = [
        f"{table.origin}: {counted(table.rows, 'row')}, {counted(len(table.columns), 'column')}."
    ]
    document += column_grids(shown)
    if len(shown) < len(table.columns):
        document.append(f"--json has the other {len(table.columns) - len(shown):,} columns too.")
    return document + _first_rows(table)


def column_grids(columns: Sequence[ColumnFacts]) -> Document:
    document = Document()
    if values := [_value_row(column) for column in columns if column.min is not None]:
        header = ["Column", "Role", "Missing", "Mean", "SD", "Min", "Max"]
        document += [Heading("Values"), Grid(header, values, left=(0, 1))]
    if labels := [_label_row(column) for column in columns if column.min is None]:
        header = ["Column", "Role", "Missing", "Levels", "Commonest"]
        document += [Heading("Labels"), Grid(header, labels, left=(0, 1, 4))]
    return document


def _value_row(column: ColumnFacts) -> list[str]:
    is_moment = isinstance(column.min, str)
    spread = (None, None) if is_moment else (column.mean, column.sd)
    values = map(_rounded, (*spread, column.min, column.max))
    return [column.name, column.role, f"{column.missing:,}", *values]


def _rounded(value: Cell) -> str:
    if not isinstance(value, float):
        return _as_read(value)
    return f"{value:,.0f}" if value.is_integer() and abs(value) < 1e12 else number(value)


def _as_read(value: Cell) -> str:
    if isinstance(value, float):
        return spell_number(float(f"{value:.10g}"))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else value


def _label_row(column: ColumnFacts) -> list[str]:
    levels = list((column.levels or {}).items())[:3]
    examples = [f"{label} ({rows:,})" for label, rows in levels]
    while len(examples) > 1 and len(", ".join(examples)) > WIDEST_CELL:
        examples.pop()
    distinct = "" if column.distinct is None else f"{column.distinct:,}"
    return [column.name, column.role, f"{column.missing:,}", distinct, ", ".join(examples)]


def _first_rows(table: Overview) -> Document:
    """As many columns as fit on a line."""
    columns, width = list[list[str]](), 0
    for column, *values in zip(table.columns, *table.first_rows, strict=True):
        cells = [column.name, *map(_as_read, values)]
        width += min(WIDEST_CELL, max(map(len, cells))) + 2
        if columns and width > _PAGE_WIDTH:
            break
        columns.append(cells)
    header, *rows = zip(*columns, strict=True)
    left = tuple(at for at in range(len(columns)) if table.columns[at].min is None)
    some = f", first {len(columns)} columns" if len(columns) < len(table.columns) else ""
    return [Heading(f"First rows{some}"), Grid(header, rows, left)]
