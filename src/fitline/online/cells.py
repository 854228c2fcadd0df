"""Reads a stream's cells as `fit` does, and stops where later rows disprove a guess."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Bools
from fitline.errors import FitlineError
from fitline.online.growing import GrowingDesign, UsableRows
from fitline.tables.chunks import Column, Findings, Input, Parsed, Text, as_text, store
from fitline.tables.options import ReadOptions
from fitline.tables.profiles import ColumnProfile
from fitline.tables.read import open_table
from fitline.tables.remarks import require_settled
from fitline.tables.table import Table
from fitline.tables.values.cells import Marks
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

    def __init__(self, design: GrowingDesign, about: Input, options: ReadOptions) -> None:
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
        cells = store(self.series(frame, name), name, self._marks, Findings())
        return convert(cells, self._design.readings[name], self._marks)[0]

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
        if (
            values.dtype == float
            and not -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST
        ):
            faults.append(abs(values) > _LARGEST)
        if strays.count:
            faults.append(np.isnan(values) & self._has_value(cells))
        if findings.infinite:
            faults.append(series.is_infinite().fill_null(False).to_numpy())
        faults = [rows for rows in faults if rows.any()]
        return values, np.logical_or.reduce(faults) if faults else None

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
