"""A table of a SQLite database."""

import sqlite3
from contextlib import closing
from pathlib import Path

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats.content import Content
from fitline.tables.formats.paths import find_sheet
from fitline.tables.frames import frame_input, from_rows
from fitline.tables.values.names import match_names, quoted, quoted_list

_LISTING = (
    "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'view') "
    r"AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
)


def open_database(content: Content, request: ReadRequest) -> Input:
    """Its only table, the one that --sheet names, or the only one with the model's columns."""
    with closing(_connect(content.whole())) as database:
        database.text_factory = lambda cell: cell.decode(errors="replace")
        database.execute("PRAGMA trusted_schema = OFF")
        table = _chosen_table(database, content.name, request)
        cursor = _select(database, table)
        header, count = [column[0] for column in cursor.description], 0

        def some_rows() -> list[tuple[object, ...]]:
            nonlocal count
            count += len(rows := cursor.fetchmany(reading.batch_rows(64 * len(header))))
            limits.check_cells(content.name, count, len(header))
            return rows

        frame = from_rows(iter(some_rows, []), len(header))
    return frame_input(header, frame, content.name, f"SQLite table {quoted(table)}")


def _connect(place: Path | bytes) -> sqlite3.Connection:
    if isinstance(place, Path):
        return sqlite3.connect(f"{place.as_uri()}?mode=ro", uri=True)
    database = sqlite3.connect(":memory:")
    # Bytes 18 and 19 may call for a write-ahead log, which a copy in memory cannot have.
    database.deserialize(place[:18] + b"\1\1" + place[20:])
    return database


def _select(database: sqlite3.Connection, table: str) -> sqlite3.Cursor:
    escaped = table.replace('"', '""')
    return database.execute(f'SELECT * FROM "{escaped}"')


def _chosen_table(database: sqlite3.Connection, file: str, request: ReadRequest) -> str:
    kinds: dict[str, str] = dict(database.execute(_LISTING))
    if request.options.sheet is not None:
        return find_sheet(request.options.sheet, list(kinds), file, "table")
    tables = [name for name, kind in kinds.items() if kind == "table"]
    if len(tables) > 1 and (expected := request.expected):
        columns = ([one[0] for one in _select(database, name).description] for name in tables)
        fits = [len(match_names(expected, names)) == len(expected) for names in columns]
        tables = [name for name, fit in zip(tables, fits, strict=True) if fit] or tables
    if len(tables) > 1:
        raise FitlineError(
            f"{file} holds the tables {quoted_list(list(kinds), 12)}. Choose one with --sheet."
        )
    if not tables:
        raise FitlineError(f"{file} is a SQLite database without tables.")
    return tables[0]
