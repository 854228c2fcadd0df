"""Reads a stream's cells as `fit` does, and stops where later rows disprove a guess."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.online.growing import GrowingDesign, UsableRows
from fitline.tables.chunks import Column, Findings, Input, Parsed, Text, as_text, store
from fitline.tables.options import ReadOptions
from fitline.tables.profiles import ColumnProfile
from fitline.tables.read import open_table
from fitline.tables.remarks import as_option, require_settled
from fitline.tables.stream import Stream
from fitline.tables.table import Table
from fitline.tables.values.cells import Marks
from fitline.tables.values.codes import UNMISTAKABLE, suspect
from fitline.tables.values.evidence import gather
from fitline.tables.values.names import match_names, quoted, quoted_list, shortened
from fitline.tables.values.readings import convert
from fitline.tables.values.settling import settle_table

_LARGEST = 1e100
"""Sums of the squares of such values stay finite however long the stream is."""
_CONVENTIONS = {"number": "decimal", "date": "date_order"}
"""For each kind, the field of `Reading`, `Evidence` and `ReadOptions` that may be a guess."""


def table_of(about: Input, parts: Sequence[Callable[[], Parsed]], options: ReadOptions) -> Table:
    """Some rows of an input, read as `fit` would read them if they were all."""
    return open_table(replace(about, parts=parts, notices=()), options)


class CellReader:
    """Turns the batches of one input into the columns that a design wants."""

    def __init__(self, design: GrowingDesign, stream: Stream, options: ReadOptions) -> None:
        about, self._is_live = stream.about, stream.is_live
        self.notices, self._ranges = list[str](), dict[str, tuple[float, float]]()
        self._design, self._about, self._marks = design, about, Marks.of(design.na)
        self._options = replace(options, na=design.na, roles={})
        self._names = match_names(design.readings, about.names)
        absent = [name for name in design.readings if name not in self._names]
        if absent and not about.open_ended:
            raise FitlineError(f"{about.name} lacks {quoted_list(absent)}, which the model needs.")

    def series(self, frame: pl.DataFrame, name: str) -> pl.Series:
        """Lines of JSON may lack a column."""
        series = frame.get_column(self._names.get(name, name), default=None)
        return pl.repeat(None, frame.height, eager=True) if series is None else series

    def values(self, frame: pl.DataFrame, name: str) -> Any:
        """For a checksum, so they are the same whichever codes for missing are found later."""
        reading = replace(self._design.readings[name], missing_codes=())
        cells = store(self.series(frame, name), name, self._marks, Findings())
        return convert(cells, reading, self._marks)[0]

    def read(self, frame: pl.DataFrame) -> tuple[UsableRows, dict[str, Bools]]:
        """Every row's cells, and for each column that has any, the rows where it is unreadable."""
        read = {
            name: self._column(self.series(frame, name), name) for name in self._design.readings
        }
        columns = {name: cells for name, (cells, _) in read.items()}
        unreadable = {name: rows for name, (_, rows) in read.items() if rows is not None}
        return UsableRows(columns, columns.pop(self._design.target)), unreadable

    def _column(self, series: pl.Series, name: str) -> tuple[Any, Bools | None]:
        design, marks, findings = self._design, self._marks, Findings()
        cells = store(series, name, marks, findings)
        if name in design.undecided and (rows := np.flatnonzero(self._has_value(cells))).size:
            first = Parsed(series.slice(int(rows[0]), 1).to_frame(name))
            decimal = design.readings[design.target].decimal
            about = replace(self._about, names=(name,), size=0, decimal=decimal)
            (column,) = table_of(about, [lambda: first], self._options).columns
            require_settled([column])
            design.decide(column)
        if name in design.unproven and isinstance(cells, Text):
            self._check_convention(name, cells)
        values: Any
        values, strays = convert(cells, design.readings[name], marks)
        if isinstance(values, Text):
            return values, None
        faults = []
        if strays.count:
            faults.append(np.isnan(values) & self._has_value(cells))
        if findings.infinite:
            faults.append(series.is_infinite().fill_null(False).to_numpy())
        if values.dtype == float:
            low, high = _extremes(values)
            if max(-low, high) > _LARGEST:
                faults.append(abs(values) > _LARGEST)
            values = self._without_new_codes(name, values, low, high)
        faults = [rows for rows in faults if rows.any()]
        return values, np.logical_or.reduce(faults) if faults else None

    def _without_new_codes(self, name: str, values: Floats, low: float, high: float) -> Floats:
        """A code such as -999 may first come after the rows that the reading was settled on."""
        reading, seen = self._design.readings[name], self._ranges.get(name, (np.inf, -np.inf))
        for value in sorted({low, high} & UNMISTAKABLE) if reading.finds_codes else ():
            others = np.where(values == value, np.nan, values)
            # A slow pipe's batch is a row or two, so a code cannot be asked to repeat within it.
            rows = int((values == value).sum()) + (self._is_live and value < 0)
            code = suspect(value, rows, *_extremes(others, seen))
            if code and code.is_sure:
                reading = replace(reading, missing_codes=(*reading.missing_codes, value))
                self._design.readings[name], values, (low, high) = (
                    reading,
                    others,
                    _extremes(others),
                )
                self.notices.append(
                    f"{value:.10g} stands apart from the other values in {shortened(name)}, so it "
                    f"counts as missing. If it is real, add {as_option(name, 'number')} --restart."
                )
        self._ranges[name] = min(low, seen[0]), max(high, seen[1])
        return values

    def _has_value(self, cells: Column) -> Bools:
        text = as_text(cells)
        is_mark = np.array([self._marks.hides_value(cell) for cell in text.values.to_list()], bool)
        return ~text.spread(is_mark, True)

    def _check_convention(self, name: str, cells: Text) -> None:
        """Take the decimal mark or order of dates that these cells show, or stop if it is too late.

        A reading has none until a cell has needed one, so until then no row can be misread.
        """
        reading, about = self._design.readings[name], self._about
        field, evidence = _CONVENTIONS[reading.kind], gather(cells, self._marks)
        taken = getattr(reading, field)
        shown = getattr(self._options, field) or getattr(evidence, field)
        if taken and shown and shown != taken != "ymd":
            option = f"--{field.replace('_', '-')} {quoted(shown) if field == 'decimal' else shown}"
            raise FitlineError(
                f"Later rows of {about.name} show that {shortened(name)} was misread in those "
                f"before them. Learn all the rows anew, with {option} and --restart."
            )
        if not (taken or shown) and evidence.examples:
            given = {name: reading}
            found = settle_table({name: evidence}, given, self._options, about.separator)[name]
            require_settled([ColumnProfile(name, doubt=found.doubt)])
            taken = getattr(found.reading, field)
        self._design.readings[name] = replace(reading, **{field: taken or shown})
        # Dates such as 2020-03-04 have one order.
        if shown or (reading.kind == "date" and evidence.years and not evidence.triples):
            self._design.unproven.remove(name)


def _extremes(values: Floats, seen: tuple[float, float] = (np.inf, -np.inf)) -> tuple[float, float]:
    """The least and the greatest of the values that are present, and of those `seen` before."""
    low, high = np.fmin.reduce(values, initial=seen[0]), np.fmax.reduce(values, initial=seen[1])
    return float(low), float(high)
