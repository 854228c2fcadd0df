"""Open a table: parse it once, settle how each column is read, and profile the columns."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.execution.source import Engine, Source, Threads
from fitline.tables.chunks import (
    Chunk,
    Original,
    ReadRequest,
    as_strings,
    as_text,
    without_marks,
)
from fitline.tables.options import ReadOptions
from fitline.tables.parsing import Kept, parse
from fitline.tables.profiles import ColumnProfile
from fitline.tables.remarks import row_notices
from fitline.tables.table import Batch, Table, profile_columns
from fitline.tables.values.calendars import may_hold_dates
from fitline.tables.values.cells import Marks
from fitline.tables.values.codes import Suspect, confirmed
from fitline.tables.values.evidence import Evidence, gather
from fitline.tables.values.levels import (
    Levels,
    Spellings,
    case_matters,
    spelling_moments,
    typed_series,
)
from fitline.tables.values.names import find_name
from fitline.tables.values.percents import PercentSizes, is_in_percent, learned_percents
from fitline.tables.values.readings import Kind, Reading, Strays, convert
from fitline.tables.values.settling import Settled, settle_table

R = TypeVar("R")

_NO_OPTIONS = ReadOptions()
_MOST_CODES = 3
"""In one column. Each takes another pass."""
_MOST_WITNESSES = 200
"""The columns of numbers that are asked whether case matters."""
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
    kinds: dict[str, Kind] = dict.fromkeys(kept.findings.categories, "label")
    kinds |= {name: _KINDS.get(role, "label") for name, role in roles.items()}
    given = {name: Reading(kind, is_extended=True) for name, kind in kinds.items()}
    columns = [
        replace(column, role=roles[column.name], is_declared=True)
        if column.name in roles
        else column
        for column in settle_columns(kept, names, given, options, marks, is_declared=True)
    ]
    columns = with_percents(
        kept, columns, marks, lambda c, sizes: learned_percents(c.reading, sizes)
    )
    kept, columns = converted(kept, columns, marks)
    columns, levels = _with_levels(kept.chunks, columns, marks)
    for codes_left in reversed(range(_MOST_CODES + 1)):
        table = typed_table(kept, columns, options.na, levels)
        profiles = profile_columns(table.batches, columns, rows)
        codes = confirmed({c.name: c.marker for c in profiles if c.marker and _finds_codes(c)})
        if not (codes and codes_left):
            break
        columns = [with_code(c, codes[c.name]) if c.name in codes else c for c in columns]
    if kept.is_large:  # Later passes need not look for gaps where the profiles show none.
        table = typed_table(kept, profiles, options.na, levels)
    notices = (*table.notices, *(() if options.keep_totals else row_notices(profiles)))
    return replace(table, columns=profiles, notices=notices)


def _finds_codes(column: ColumnProfile) -> bool:
    return column.reading.finds_codes and column.role != "identifier"


def with_code(column: ColumnProfile, code: Suspect) -> ColumnProfile:
    """The column with one more number that means missing."""
    reading = replace(column.reading, missing_codes=(*column.reading.missing_codes, code.value))
    return replace(column, reading=reading, coded=(*column.coded, code))


def by_column(
    chunks: Source[Chunk],
    names: Sequence[str],
    step: Callable[[Chunk, str], R],
    merge: Callable[[R, R], R],
) -> dict[str, R]:
    """One pass over some columns, or no pass if there are none."""
    if not names:
        return {}
    results = chunks.reduce(
        lambda chunk: [step(chunk, name) for name in names],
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
    *,
    is_declared: bool,
) -> list[ColumnProfile]:
    """`given` has the kinds that the user declared or, failing that, a model's readings."""
    first, not_numbers = kept.inputs[0], set(kept.findings.not_numbers)
    unclear = [
        name
        for name in names
        if (
            _needs_converting(given[name], name in not_numbers)
            if name in given
            else name in not_numbers or may_hold_dates(name)
        )
    ]
    evidence = by_column(
        kept.chunks, unclear, lambda chunk, name: gather(chunk.column(name), marks), Evidence.merge
    )
    decimals = [one.decimal for one in kept.inputs]
    settled = settle_table(
        evidence, given, options, first.separator, decimals, is_declared=is_declared
    )
    decimal = options.decimal or ("," if first.decimal == "," else None)
    plain = Reading(decimal=decimal, is_extended=True, finds_codes=True)
    columns = []
    for name in names:
        reading = given.get(name, plain)
        if is_declared and reading.kind == "number" and name in given:
            reading = replace(reading, decimal=decimal)
        found = settled.get(name) or Settled(reading)
        infinite = kept.findings.infinite.get(name, 0)
        columns.append(
            ColumnProfile(
                name,
                reading=found.reading,
                is_unnamed=name in first.unnamed,
                strays=Strays(infinite, "inf" if infinite else ""),
                doubt=found.doubt,
                notes=found.notes,
            )
        )
    return columns


def _needs_converting(reading: Reading, is_text: bool) -> bool:
    if reading.kind == "number":
        return is_text or bool(reading.bare_power)
    return reading.kind != "label"


def with_percents(
    kept: Kept,
    columns: Sequence[ColumnProfile],
    marks: Marks,
    agree: Callable[[ColumnProfile, PercentSizes], tuple[Reading, tuple[str, ...]]],
) -> list[ColumnProfile]:
    """The columns, with those in percent given the reading and notes that `agree` finds."""
    readings = {c.name: c.reading for c in columns if is_in_percent(c.reading)}
    sizes = by_column(
        kept.chunks,
        list(readings),
        lambda chunk, name: PercentSizes.of(chunk.column(name), readings[name], marks),
        PercentSizes.merge,
    )

    def agreed(column: ColumnProfile) -> ColumnProfile:
        reading, notes = agree(column, sizes[column.name])
        return replace(column, reading=reading, notes=column.notes + notes)

    return [agreed(column) if column.name in sizes else column for column in columns]


def converted(
    kept: Kept, columns: list[ColumnProfile], marks: Marks
) -> tuple[Kept, list[ColumnProfile]]:
    """The rows with every column but the labels in its kind, and the columns with their strays."""
    not_numbers = set(kept.findings.not_numbers)
    changing = {
        column.name: column.reading
        for column in columns
        if _needs_converting(column.reading, column.name in not_numbers)
    }
    if not changing:
        return kept, columns

    def step(chunk: Chunk) -> tuple[Chunk, dict[str, Strays]]:
        done = {name: convert(chunk.column(name), how, marks) for name, how in changing.items()}
        changed = {**chunk.columns, **{name: cells for name, (cells, _) in done.items()}}
        return replace(chunk, columns=changed), {name: odd for name, (_, odd) in done.items()}

    chunks, reports = kept.chunks.keep(step, spill=kept.is_large, label="Converting")
    strays = {column.name: column.strays for column in columns}
    for name, odd in (item for report in reports for item in report.items()):
        strays[name] = strays[name].merge(odd)
    columns = [replace(c, strays=strays[c.name]) if c.name in changing else c for c in columns]
    return replace(kept, chunks=chunks), columns


def _with_levels(
    chunks: Source[Chunk], columns: Sequence[ColumnProfile], marks: Marks
) -> tuple[list[ColumnProfile], dict[str, Levels]]:
    """Decides which spellings of each label are one level."""
    labels = [column.name for column in columns if column.reading.kind == "label"]
    spellings = by_column(
        chunks, labels, lambda chunk, name: Spellings.of(chunk.column(name)), Spellings.merge
    )
    variants = {name: found for name in labels if (found := spellings[name].case_variants())}
    cased = {name for name in variants if spellings[name].case_is_notation(variants[name])}
    numbers = [c.name for c in columns if c.is_numeric][-_MOST_WITNESSES:]

    def moments(chunk: Chunk, name: str) -> Floats:
        cells = [cell for alike in variants[name] for cell in alike]
        values = (np.asarray(chunk.column(other)) for other in numbers)
        return spelling_moments(chunk.column(name), cells, values)

    asked = by_column(
        chunks, [name for name in variants if name not in cased], moments, operator.add
    )
    cased |= {name for name, found in asked.items() if case_matters(variants[name], found)}
    changed, levels = [], {}
    for column in columns:
        if (seen := spellings.get(column.name)) and seen.counts is not None:
            reading = replace(
                column.reading, keeps_case=column.name in cased, na_is_level=seen.na_is_level()
            )
            levels[column.name] = own = Levels.of(seen.counts, seen.order, reading, marks)
            column = replace(column, reading=reading, notes=column.notes + own.notes(reading))
        changed.append(column)
    return changed, levels


def typed_table(
    kept: Kept, columns: Sequence[ColumnProfile], na: tuple[str, ...], levels: Mapping[str, Levels]
) -> Table:
    """The table of rows that are `converted`. Labels without `levels` stay text."""
    chunks, marks, readings = kept.chunks, Marks.of(na), {c.name: c.reading for c in columns}
    starts, outline, as_lines = [0, *accumulate(kept.sizes)], kept.original, kept.as_lines
    full = {column.name for column in columns if column.present == starts[-1]}

    def typed(index: int, chunk: Chunk) -> Batch:
        series = []
        for name, reading in readings.items():
            column = chunk.column(name)
            if reading.kind == "label":
                column = as_text(column)
            elif reading.missing_codes:
                column = without_marks(np.asarray(column), Marks(numbers=reading.missing_codes))
            series.append(
                typed_series(name, column, levels.get(name), marks, reading, name in full)
            )
        # The first batch gives the names.
        original = _conformed(chunk.original, outline, as_lines and index > 0)
        return Batch(starts[index], pl.DataFrame(series), original)

    batches = chunks.map(typed)
    if len(kept.sizes) == 1 or (isinstance(chunks.engine, Threads) and not kept.is_large):
        batches, _ = batches.keep(lambda batch: (batch, None), spill=False)
    first, more = kept.inputs[0], len(kept.inputs) - 1
    origin = f"{first.name}{f' and {more:,} more' if more else ''} ({first.format})"
    is_text = all(one.separator for one in kept.inputs)
    return Table(
        starts[-1], tuple(columns), batches, tuple(kept.notices), kept.files, origin, na, is_text
    )


def _conformed(
    original: Original | None, outline: pl.DataFrame | None, as_lines: bool
) -> pl.DataFrame | None:
    """The cells with the columns and types that all batches share."""
    if original is None or outline is None:
        return None
    if as_lines and list(original.verbatim) == outline.columns:
        return original.lines()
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
