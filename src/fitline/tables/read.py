"""Open a table: parse it once, settle how each column is read, and profile the columns."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any, TypeVar

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.execution.source import Engine
from fitline.tables.chunks import (
    Chunk,
    Original,
    ReadRequest,
    Sighting,
    as_series,
    as_strings,
    as_text,
    without_marks,
)
from fitline.tables.options import ReadOptions
from fitline.tables.parsing import Kept, parse
from fitline.tables.profiles import ColumnProfile, summarise
from fitline.tables.remarks import row_notices
from fitline.tables.table import Batch, Table, tally_columns
from fitline.tables.values.calendars import may_hold_dates
from fitline.tables.values.cells import Marks
from fitline.tables.values.codes import Suspect, confirmed
from fitline.tables.values.evidence import Evidence, gather
from fitline.tables.values.levels import (
    Levels,
    Spellings,
    case_matters,
    label_strings,
    spelling_moments,
)
from fitline.tables.values.names import find_name
from fitline.tables.values.percents import PercentSizes, is_in_percent, learned_percents
from fitline.tables.values.readings import Kind, Reading, convert
from fitline.tables.values.settling import settle_table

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
    labels = [name for name, role in options.roles.items() if role not in _KINDS]
    kept = parse(data, ReadRequest(options, labels=labels), engine)
    phantoms = {name for one in kept.inputs for name in one.unnamed} - kept.findings.filled
    names = [name for name in kept.names if name not in phantoms]
    if not sum(kept.sizes) or not names:
        raise FitlineError(f"{kept.inputs[0].name} has no rows of data.")
    roles: dict[str, Any] = {find_name(name, names): role for name, role in options.roles.items()}
    kinds: dict[str, Kind] = dict.fromkeys(kept.findings.categories, "label")
    kinds |= {name: _KINDS.get(role, "label") for name, role in roles.items()}
    given = {name: Reading(kind, is_extended=True) for name, kind in kinds.items()}
    reader = TableReader(kept, options)
    reader.settle(names, given, is_declared=True)
    for name, role in roles.items():
        reader.revise(name, role=role, is_declared=True)
    for name, sizes in reader.percent_sizes().items():
        reader.reread(name, *learned_percents(reader.columns[name].reading, sizes))
    reader.convert()
    reader.find_levels()
    table = reader.profiled_table()
    notices = () if options.keep_totals else row_notices(table.columns)
    return replace(table, notices=(*table.notices, *notices))


class TableReader:
    """Takes parsed rows to a table, by one decision about their columns after another."""

    def __init__(self, kept: Kept, options: ReadOptions) -> None:
        self.columns: dict[str, ColumnProfile] = {}
        self._kept, self._options, self._marks = kept, options, Marks.of(options.na)
        self._chunks, self._levels = kept.chunks, dict[str, Levels]()
        self._tallies = dict(kept.tallies)
        """A column's is dropped when its values change."""

    def revise(self, name: str, **changes: Any) -> None:
        self.columns[name] = replace(self.columns[name], **changes)

    def reread(self, name: str, reading: Reading, notes: tuple[str, ...]) -> None:
        self.revise(name, reading=reading, notes=self.columns[name].notes + notes)

    def add_code(self, name: str, code: Suspect) -> None:
        """Give a column one more number that means missing."""
        column = self.columns[name]
        reading = replace(column.reading, missing_codes=(*column.reading.missing_codes, code.value))
        self.revise(name, reading=reading, coded=(*column.coded, code))
        self._tallies.pop(name, None)

    def examine(
        self, names: Iterable[str], step: Callable[[Chunk, str], R], merge: Callable[[R, R], R]
    ) -> dict[str, R]:
        """One pass over some columns, or no pass if there are none."""
        if not (names := list(names)):
            return {}
        return self._chunks.reduce(
            lambda chunk: {name: step(chunk, name) for name in names},
            lambda one, other: {name: merge(one[name], other[name]) for name in names},
            "Examining the columns",
        )

    def settle(self, names: Sequence[str], given: Mapping[str, Reading], is_declared: bool) -> None:
        """`given` has the kinds that the user declared or, failing that, a model's readings."""
        options, marks, kept = self._options, self._marks, self._kept

        def is_unclear(name: str) -> bool:
            if name in given:
                return self._needs_converting(name, given[name])
            return name in kept.findings.not_numbers or may_hold_dates(name)

        evidence = self.examine(
            filter(is_unclear, names), lambda c, name: gather(c.column(name), marks), Evidence.merge
        )
        first, decimals = kept.inputs[0], [one.decimal for one in kept.inputs]
        settled = settle_table(evidence, given, options, first.separator, decimals, is_declared)
        decimal = options.decimal or ("," if first.decimal == "," else None)
        plain = Reading(decimal=decimal, is_extended=True, finds_codes=True)
        for name in names:
            reading = given.get(name, plain)
            if is_declared and reading.kind == "number" and name in given:
                reading = replace(reading, decimal=decimal)
            self.columns[name] = settled.get(name) or ColumnProfile(name, reading)
        for name in first.unnamed.intersection(names):
            self.revise(name, is_unnamed=True)
        for name, count in kept.findings.infinite.items():
            self.revise(name, strays=Sighting(count, "inf"))

    def _needs_converting(self, name: str, reading: Reading) -> bool:
        if reading.kind == "number":
            return name in self._kept.findings.not_numbers or bool(reading.bare_power)
        return reading.kind != "label"

    def percent_sizes(self) -> dict[str, PercentSizes]:
        marks = self._marks
        readings = {n: c.reading for n, c in self.columns.items() if is_in_percent(c.reading)}
        return self.examine(
            readings,
            lambda chunk, name: PercentSizes.of(chunk.column(name), readings[name], marks),
            PercentSizes.merge,
        )

    def convert(self) -> None:
        """Put every column but the labels in its kind, and count its strays."""
        marks, columns = self._marks, self.columns.items()
        changing = {n: c.reading for n, c in columns if self._needs_converting(n, c.reading)}
        if not changing:
            return

        def step(chunk: Chunk) -> tuple[Chunk, dict[str, Sighting]]:
            cells, strays = dict(chunk.columns), {}
            for name, reading in changing.items():
                cells[name], strays[name] = convert(chunk.column(name), reading, marks)
            return replace(chunk, columns=cells), strays

        self._chunks, found = self._chunks.keep(step, spill=self._kept.is_large, label="Converting")
        for name in changing:
            strays = reduce(Sighting.merge, (one[name] for one in found), self.columns[name].strays)
            self.revise(name, strays=strays)
            self._tallies.pop(name, None)

    def find_levels(self) -> None:
        """Decide which spellings of each label are one level."""
        labels = [name for name, column in self.columns.items() if column.reading.kind == "label"]
        spellings = self.examine(labels, lambda c, n: Spellings.of(c.column(n)), Spellings.merge)
        cased = self._where_case_matters(spellings)
        for name, seen in spellings.items():
            self._tallies.pop(name, None)
            if seen.counts is not None:
                reading = self.columns[name].reading
                reading = replace(reading, keeps_case=name in cased, na_is_level=seen.na_is_level())
                self._levels[name] = own = Levels.of(seen.counts, seen.order, reading, self._marks)
                self._tallies[name] = own.tally
                self.reread(name, reading, own.notes(reading))

    def _where_case_matters(self, spellings: Mapping[str, Spellings]) -> set[str]:
        variants = {n: found for n, seen in spellings.items() if (found := seen.case_variants())}
        cased = {name for name in variants if spellings[name].case_is_notation(variants[name])}
        numbers = [name for name, c in self.columns.items() if c.is_numeric][-_MOST_WITNESSES:]

        def moments(chunk: Chunk, name: str) -> Floats:
            cells = [cell for alike in variants[name] for cell in alike]
            values = (np.asarray(chunk.column(other)) for other in numbers)
            return spelling_moments(chunk.column(name), cells, values)

        asked = self.examine(variants.keys() - cased, moments, operator.add)
        return cased | {name for name in asked if case_matters(variants[name], asked[name])}

    def profiled_table(self) -> Table:
        """With the columns' statistics and roles, and without the codes that those show up."""
        for codes_left in reversed(range(_MOST_CODES + 1)):
            table = self.table()
            unknown = [column for column in table.columns if column.name not in self._tallies]
            self._tallies |= tally_columns(table.batches, unknown)
            profiles = tuple(summarise(c, self._tallies[c.name], table.rows) for c in table.columns)
            searched = (c for c in profiles if c.reading.finds_codes and c.role != "identifier")
            codes = confirmed({c.name: c.marker for c in searched if c.marker})
            if not (codes and codes_left):
                break
            for name, code in codes.items():
                self.add_code(name, code)
        return replace(table, columns=profiles)

    def table(self, with_cells: bool = False, as_lines: bool = False) -> Table:
        """The table of the converted rows. Labels whose levels were not found stay text."""
        kept, marks, levels = self._kept, self._marks, self._levels
        columns = tuple(self.columns.values())
        starts, outline = [0, *accumulate(kept.sizes)], kept.outline if with_cells else None
        full = {name for name, found in self._tallies.items() if found.present == starts[-1]}

        def series(chunk: Chunk, name: str, reading: Reading) -> pl.Series:
            if name in levels:
                return levels[name].series(as_text(chunk.column(name))).alias(name)
            if reading.kind == "label":
                return label_strings(as_text(chunk.column(name)), reading, marks).alias(name)
            values = without_marks(np.asarray(chunk.column(name)), reading.missing_codes)
            return as_series(values, name, is_full=name in full)

        def typed(index: int, chunk: Chunk) -> Batch:
            frame = pl.DataFrame([series(chunk, column.name, column.reading) for column in columns])
            # The first batch gives the names.
            original = _conformed(chunk.original, outline, as_lines and index > 0)
            return Batch(starts[index], frame, original)

        batches = self._chunks.map(typed)
        if len(kept.sizes) == 1 or (batches.is_local and not kept.is_large):
            batches, _ = batches.keep(lambda batch: (batch, None), spill=False)
        first, more = kept.inputs[0], len(kept.inputs) - 1
        origin = f"{first.name}{f' and {more:,} more' if more else ''} ({first.format})"
        is_text, na = all(one.separator for one in kept.inputs), self._options.na
        return Table(starts[-1], columns, batches, kept.notices, kept.files, origin, na, is_text)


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
