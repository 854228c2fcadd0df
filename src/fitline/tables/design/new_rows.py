"""Open new rows for a design, reading each column as it was read in training."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.errors import FitlineError
from fitline.execution.source import Engine
from fitline.tables.chunks import Chunk, ReadRequest
from fitline.tables.design.design import Block, Design
from fitline.tables.options import ReadOptions
from fitline.tables.parsing import parse
from fitline.tables.profiles import ColumnProfile
from fitline.tables.read import TableReader
from fitline.tables.remarks import column_notices, require_settled
from fitline.tables.table import Table
from fitline.tables.values.codes import UNMISTAKABLE, suspect
from fitline.tables.values.names import match_names, quoted
from fitline.tables.values.percents import new_percents
from fitline.tables.values.readings import Reading

_NO_OPTIONS = ReadOptions()
_TYPICAL = 30
"""The readings of 1,234 are 1,000 times apart, so at most one is within this factor of a size."""


def open_for_design(
    data: Any,
    design: Design,
    options: ReadOptions = _NO_OPTIONS,
    *,
    numbers: Sequence[str] = (),
    engine: Engine | None = None,
    with_cells: bool = False,
    as_lines: bool = False,
) -> Table:
    """Read new rows as the design's were read, with the `numbers` columns as well.

    Every row is kept, and the frames' columns have the names that they had in training.
    `with_cells` gives each batch its `original`, which `as_lines` lets be whole lines of CSV.
    """
    options = replace(options, na=(*design.na, *options.na))
    trained = dict.fromkeys(numbers, Reading()) | dict(design.readings)
    labels = [name for name, reading in trained.items() if reading.kind == "label"]
    extra = [name for name in dict.fromkeys(numbers) if name not in design.sources]
    optional = [design.subject] if design.subject else []
    kept = parse(data, ReadRequest(options, design.sources, labels), engine, extra, optional)
    for name in match_names(options.roles, list(trained)).values():
        trained[name] = replace(trained[name], finds_codes=False)
    blocks = {block.source: block for block in design.blocks if block.kind == "number"}
    for name in (name for name, block in blocks.items() if block.high >= 1e6):
        # Where training ran into millions, 1.2 m is no length.
        trained[name] = replace(trained[name], short_magnitudes=True)
    reader = TableReader(kept, options)
    reader.settle(kept.names, trained, is_declared=False)
    for name, block in blocks.items():
        reader.columns[name] = _settled_by_range(reader.columns[name], block)
    require_settled(column for column in reader.columns.values() if column.reading.is_extended)
    for name, sizes in reader.percent_sizes().items():
        largest = blocks[name].high if name in blocks else 0
        reader.reread(name, *new_percents(reader.columns[name].reading, sizes, largest))
    reader.convert()
    _find_new_codes(reader, blocks)
    table = reader.table(with_cells, as_lines)
    for column in table.columns:
        if column.strays.count == table.rows > 0:
            raise FitlineError(
                f"The model needs a {column.reading.kind} in {quoted(column.name)}, but it holds "
                f"none, only the likes of {quoted(column.strays.example)}. Mend the column or, if "
                "that marks a missing value, use --na."
            )
    return replace(table, notices=(*table.notices, *column_notices(table.columns)))


def _settled_by_range(column: ColumnProfile, block: Block) -> ColumnProfile:
    """The training range tells 1,234 from 1.234, unless both are likely in it."""
    doubt = column.doubt
    if not (doubt and column.reading.is_extended and column.reading.kind == "number"):
        return column
    values = np.array([float(meaning) for _, meaning in doubt.meanings])
    size = max(abs(block.low), abs(block.high))
    is_inside = ~block.is_outside(values, 0.1)
    is_typical = np.abs(np.log(np.abs(values)) - np.log(size or 1)) < np.log(_TYPICAL)
    if is_inside.sum() == 1:
        mark = doubt.meanings[int(is_inside.argmax())][0].strip("'")
        return replace(column, reading=replace(column.reading, decimal=mark), doubt=None)
    return replace(column, doubt=None) if is_typical[0] else column


def _find_new_codes(reader: TableReader, blocks: dict[str, Block]) -> None:
    """A code such as -999, far from the training range, is missing even if training had none."""

    def coded_ends(chunk: Chunk, name: str) -> Counter[float]:
        values = np.asarray(chunk.column(name))
        ends = {np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)}
        return Counter({float(end): int((values == end).sum()) for end in ends & UNMISTAKABLE})

    names = (name for name in blocks if reader.columns[name].reading.finds_codes)
    for name, ends in reader.examine(names, coded_ends, operator.add).items():
        for value, rows in sorted(ends.items()):
            # A single 9999 may be a question about a large value, but -999 hardly is.
            code = suspect(value, rows + (value < 0), blocks[name].low, blocks[name].high)
            if code and code.is_sure and value not in reader.columns[name].reading.missing_codes:
                reader.add_code(name, code._replace(rows=rows))
