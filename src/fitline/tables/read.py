"""Open a table: parse it once, settle how each column is read, and profile the columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeVar

import polars as pl

from fitline.errors import FitlineError
from fitline.execution.source import Engine, Source, Threads
from fitline.tables.chunks import Chunk, Column, Original, ReadRequest, as_strings, as_text
from fitline.tables.options import ReadOptions
from fitline.tables.parsing import Kept, parse
from fitline.tables.profiles import ColumnProfile
from fitline.tables.remarks import row_notices
from fitline.tables.table import Batch, Table, profile_columns
from fitline.tables.values.cells import Marks
from fitline.tables.values.levels import Levels, count_spellings, merge_spellings, typed_series
from fitline.tables.values.names import find_name
from fitline.tables.values.readings import (
    Conventions,
    Evidence,
    Kind,
    Reading,
    Strays,
    convert,
    gather,
    infer_kind,
    may_hold_dates,
    settle,
)

R = TypeVar("R")

_NO_OPTIONS = ReadOptions()
_NUMBERS = Reading()
_KINDS: dict[str, Kind] = {"number": "number", "boolean": "boolean", "date": "date", "time": "time"}


def open_table(
    data: Any, options: ReadOptions = _NO_OPTIONS, *, engine: Engine | None = None
) -> Table:
    """Read files, a folder, standard input ("-"), or a table in memory or on Dask."""
    marks = Marks.of(options.na)
    labels = [name for name, role in options.roles.items() if role not in _KINDS]
    kept = parse(data, ReadRequest(options, labels=labels), marks, engine)
    first, rows = kept.inputs[0], sum(kept.sizes)
    phantoms = {name for one in kept.inputs for name in one.unnamed} - {*kept.findings.filled}
    names = [name for name in kept.names if name not in phantoms]
    if not rows or not names:
        raise FitlineError(f"{first.name} has no rows of data.")
    roles: dict[str, Any] = {find_name(name, names): role for name, role in options.roles.items()}
    given = {name: Reading("label") for name in kept.findings.categories}
    given |= {name: Reading(_KINDS.get(role, "label")) for name, role in roles.items()}
    columns = [
        replace(column, role=roles[column.name], is_declared=True)
        if column.name in roles
        else column
        for column in settle_columns(kept, names, given, options, marks)
    ]
    table = typed_table(kept, columns, options.na, count_levels=True)
    profiles, repeats = profile_columns(table.batches, table.columns, rows, find_repeats=True)
    notices = (*table.notices, *row_notices(profiles, rows, repeats))
    return replace(table, columns=profiles, notices=notices)


def by_column(
    chunks: Source[Chunk],
    names: Sequence[str],
    step: Callable[[Column], R],
    merge: Callable[[R, R], R],
) -> dict[str, R]:
    """One pass over some columns, or no pass if there are none."""
    if not names:
        return {}
    results = chunks.reduce(
        lambda chunk: [step(chunk.column(name)) for name in names],
        lambda one, other: list(map(merge, one, other)),
        "Examining the columns",
    )
    return dict(zip(names, results, strict=True))


def settle_columns(
    kept: Kept,
    names: Sequence[str],
    given: Mapping[str, Reading],
    options: ReadOptions,
    marks: Marks,
) -> list[ColumnProfile]:
    first, not_numbers = kept.inputs[0], set(kept.findings.not_numbers)
    unclear = [
        name
        for name in names
        if (name in not_numbers or may_hold_dates(name))
        and given.get(name, _NUMBERS).kind != "label"
    ]
    evidence = by_column(kept.chunks, unclear, lambda cells: gather(cells, marks), Evidence.merge)
    kinds = {name: infer_kind(name, found) for name, found in evidence.items()}
    kinds |= {name: reading.kind for name, reading in given.items()}
    decimals = {found.decimal for name, found in evidence.items() if kinds[name] == "number"}
    orders = {found.date_order for name, found in evidence.items() if kinds[name] == "date"}
    conventions = Conventions(
        _agreed(decimals | {one.decimal for one in kept.inputs}),
        _agreed(orders),
        options.decimal,
        options.date_order,
        first.separator,
    )
    plain = Reading(decimal=options.decimal or ("," if first.decimal == "," else None))
    columns = []
    for name in names:
        reading, doubt = (
            (Reading(kinds[name]) if kinds.get(name, "number") != "number" else plain),
            "",
        )
        if name in evidence:
            reading, doubt = settle(
                kinds[name], evidence[name], conventions, given.get(name, _NUMBERS)
            )
        infinite = kept.findings.infinite.get(name, 0)
        strays = Strays(infinite, "inf" if infinite else "")
        is_unnamed = name in first.unnamed
        columns.append(
            ColumnProfile(name, reading=reading, is_unnamed=is_unnamed, strays=strays, doubt=doubt)
        )
    return columns


def _agreed(choices: set[str | None]) -> str | None:
    choices = choices - {None}
    return choices.pop() if len(choices) == 1 else None


def typed_table(
    kept: Kept, columns: Sequence[ColumnProfile], na: tuple[str, ...], count_levels: bool
) -> Table:
    chunks, marks, not_numbers = kept.chunks, Marks.of(na), set(kept.findings.not_numbers)
    names = [column.name for column in columns]
    labels = [column.name for column in columns if column.reading.kind == "label"]
    changing = {
        column.name: column.reading
        for column in columns
        if column.reading.kind != "label"
        and (column.reading.kind != "number" or column.name in not_numbers)
    }

    def converted(chunk: Chunk) -> tuple[Chunk, dict[str, Strays]]:
        done = {name: convert(chunk.column(name), how, marks) for name, how in changing.items()}
        changed = {**chunk.columns, **{name: cells for name, (cells, _) in done.items()}}
        return replace(chunk, columns=changed), {name: odd for name, (_, odd) in done.items()}

    if changing:
        chunks, reports = chunks.keep(converted, spill=kept.is_large, label="Converting")
        strays = {column.name: column.strays for column in columns}
        for name, odd in (item for report in reports for item in report.items()):
            strays[name] = strays[name].merge(odd)
        columns = [replace(c, strays=strays[c.name]) if c.name in changing else c for c in columns]

    spellings = by_column(chunks, labels * count_levels, count_spellings, merge_spellings)
    levels = {name: Levels.of(seen, marks) for name, seen in spellings.items() if seen is not None}
    starts, outline, is_label = [0, *accumulate(kept.sizes)], kept.original, set(labels)

    def typed(index: int, chunk: Chunk) -> Batch:
        series = []
        for name in names:
            column = as_text(chunk.column(name)) if name in is_label else chunk.column(name)
            series.append(typed_series(name, column, levels.get(name), marks))
        return Batch(starts[index], pl.DataFrame(series), _conformed(chunk.original, outline))

    batches = chunks.map(typed)
    if len(kept.sizes) == 1 or (isinstance(chunks.engine, Threads) and not kept.is_large):
        batches, _ = batches.keep(lambda batch: (batch, None), spill=False)
    first, more = kept.inputs[0], len(kept.inputs) - 1
    origin = f"{first.name}{f' and {more:,} more' if more else ''} ({first.format})"
    is_text = all(one.separator for one in kept.inputs)
    return Table(
        starts[-1], tuple(columns), batches, tuple(kept.notices), kept.files, origin, na, is_text
    )


def _conformed(original: Original | None, outline: pl.DataFrame | None) -> pl.DataFrame | None:
    """The cells with the columns and types that all batches share."""
    if original is None or outline is None:
        return None
    cells = original.frame()
    if cells.schema == outline.schema:
        return cells
    absent = pl.Series([None] * cells.height)
    found = {name: cells.get_column(name, default=absent) for name in outline.columns}
    return pl.DataFrame(
        {
            name: as_strings(found[name]) if kind == pl.String else found[name].cast(kind)
            for name, kind in outline.schema.items()
        }
    )
