"""A table at a glance: how each column was read, its statistics, and the first rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import TypeAlias

from fitline.tables.profiles import ColumnProfile
from fitline.tables.remarks import column_notices
from fitline.tables.table import Table

Cell: TypeAlias = float | bool | str | None
"""Dates and times are ISO 8601 text."""

_FIRST_ROWS = 5
_COMMONEST = 10


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    role: str
    missing: int
    min: Cell
    max: Cell
    mean: Cell
    sd: float | None
    """In days for dates, and in hours for times."""
    distinct: int | None
    """How many levels a column of labels has, up to the limit on levels."""
    levels: Mapping[str, int] | None
    """The commonest levels, with their rows."""


@dataclass(frozen=True)
class Overview:
    origin: str
    rows: int
    columns: tuple[ColumnFacts, ...]
    first_rows: tuple[tuple[Cell, ...], ...]
    notices: tuple[str, ...]


def overview(table: Table) -> Overview:
    first_rows = tuple(
        tuple(map(_cell, row, table.columns)) for row in table.head(_FIRST_ROWS).rows()
    )
    notices = (*table.notices, *column_notices(table.columns))
    return Overview(
        table.origin, table.rows, tuple(map(column_facts, table.columns)), first_rows, notices
    )


def column_facts(column: ColumnProfile) -> ColumnFacts:
    low, high, mean = (_statistic(value, column) for value in (column.min, column.max, column.mean))
    distinct = commonest = None
    if (levels := column.levels) is not None:
        ranked = sorted(levels, key=levels.__getitem__, reverse=True)[:_COMMONEST]
        distinct, commonest = len(levels), {label: levels[label] for label in ranked}
    return ColumnFacts(
        column.name, column.role, column.missing, low, high, mean, column.sd, distinct, commonest
    )


def _statistic(value: float | None, column: ColumnProfile) -> Cell:
    if value is None or column.is_numeric:
        return value
    if column.reading.kind == "time":
        return _cell((datetime.min + timedelta(seconds=round(value * 3600))).time(), column)
    epoch = datetime(1970, 1, 1)
    since = timedelta(seconds=round(value * 86_400))
    return _cell(epoch + min(since, datetime.max - epoch), column)


def _cell(value: Cell | datetime | time, column: ColumnProfile) -> Cell:
    if isinstance(value, datetime | time):
        return value.isoformat().removesuffix("T00:00:00")
    return bool(value) if value is not None and column.reading.kind == "boolean" else value
