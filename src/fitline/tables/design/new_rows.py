"""Open new rows for a design, reading each column as it was read in training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.execution.source import Engine
from fitline.tables.chunks import Column, ReadRequest, Text
from fitline.tables.design.design import Design
from fitline.tables.options import ReadOptions
from fitline.tables.parsing import Kept, parse
from fitline.tables.read import by_column, settle_columns, typed_table
from fitline.tables.remarks import column_notices
from fitline.tables.table import Table
from fitline.tables.values.cells import Marks
from fitline.tables.values.names import quoted, shortened
from fitline.tables.values.readings import Reading
from fitline.wording import listed

_NO_OPTIONS = ReadOptions()
_NUMBERS = Reading()


def open_for_design(
    data: Any,
    design: Design,
    options: ReadOptions = _NO_OPTIONS,
    *,
    numbers: Sequence[str] = (),
    engine: Engine | None = None,
    with_cells: bool = False,
) -> Table:
    """Read new rows as the design's were read, with the `numbers` columns as well.

    Every row is kept, and the frames' columns have the names that they had in training.
    `with_cells` gives each batch its `original`.
    """
    na = (*design.na, *options.na)
    marks, trained = Marks.of(na), dict.fromkeys(numbers, _NUMBERS) | dict(design.readings)
    labels = [name for name, reading in trained.items() if reading.kind == "label"]
    extra = [name for name in dict.fromkeys(numbers) if name not in design.readings]
    kept = parse(data, ReadRequest(options, design.sources, labels), marks, engine, extra)
    kept = kept if with_cells else replace(kept, original=None)
    columns = settle_columns(kept, kept.names, trained, options, marks)
    table = typed_table(kept, columns, na, count_levels=False)
    for column in table.columns:
        if column.strays.count == table.rows > 0:
            raise FitlineError(
                f"The model needs a {column.reading.kind} in {quoted(column.name)}, but it holds "
                f"none, only the likes of {quoted(column.strays.example)}. Mend the column or, if "
                "that marks a missing value, use --na."
            )
    notices = *table.notices, *column_notices(table.columns), *_fraction_notices(kept, design)
    return replace(table, notices=notices)


def _fraction_notices(kept: Kept, design: Design) -> list[str]:
    """A spreadsheet stores 58% as 0.58, which the training range would not give away."""
    names = [
        block.source
        for block in design.blocks
        if "%" in design.readings[block.source].units
        and block.high > 1
        and block.source not in kept.findings.not_numbers
    ]
    largest = by_column(kept.chunks, names, _largest, max)
    if not (small := [shortened(name) for name, size in largest.items() if 0 < size <= 1]):
        return []
    return [
        f"The model learned {listed(small)} in percent, with 58% as 58, but no value here is "
        "above 1. If these are fractions, multiply them by 100, or the predictions are wrong."
    ]


def _largest(column: Column) -> float:
    return 0.0 if isinstance(column, Text) else float(np.fmax.reduce(np.abs(column), initial=0))
