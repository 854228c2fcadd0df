"""One new row as a dict, read without a table if none of its cells needs interpreting.

Whatever `open_for_design` would change or remark on, such as "1,234" or -999, is left to it.
"""

import math
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from fitline.tables import limits
from fitline.tables.design.design import CALENDAR_LABELS, UNSEEN, Block, Design
from fitline.tables.design.surprises import Surprises, as_typed
from fitline.tables.values.cells import Marks
from fitline.tables.values.codes import UNMISTAKABLE
from fitline.tables.values.names import column_names, match_names
from fitline.tables.values.numbers import spell_number
from fitline.tables.values.percents import is_in_percent
from fitline.tables.values.readings import Reading

Cells: TypeAlias = dict[str, Any]
"""By column a float, a label, a moment or `None`, as a table's batches have them."""

_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
_SCALARS = _NUMBERS | {str, bool, date, datetime, type(None)}
_EXACT = 2**53
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d)?)?", re.ASCII)
_USUAL_YEARS = range(1901, 2200)
"""Dates such as 1900-01-01 and 9999-12-31 may stand for something else."""
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)


class NotPlain(Exception):
    """The row has to be read as a table is."""


class PlainRows:
    """Reads single rows for a design."""

    def __init__(self, design: Design) -> None:
        self._design, marks = design, Marks.of(design.na)
        names = [*design.sources, *[design.subject] * bool(design.subject)]
        self._readers = {name: _reader(design.readings[name], marks) for name in names if name}

    def cells(self, row: Mapping[Any, Any]) -> Cells:
        """Raises `NotPlain`. A subject that the row leaves out is missing."""
        design, cells = self._design, dict.fromkeys(self._readers)
        if not _SCALARS.issuperset(map(type, row.values())):
            raise NotPlain
        for name, key in _keys(design.sources, design.subject, tuple(row)):
            if (cell := row[key]) is not None and cell == cell:
                cells[name] = self._readers[name](cell)
        return cells

    def measured(self, cells: Cells) -> tuple[list[float], Surprises]:
        """For each block its `measure`, and what `Design.surprises` says of the row."""
        design, values = self._design, []
        unseen, filled, far, example = {}, {}, {}, ""
        for block in design.blocks:
            cell = cells[block.source]
            values.append(value := measure(block, cell))
            if cell is None:
                if not block.missing_level:
                    filled[block.source] = 1
            elif block.kind == "number":
                if not block.low <= value <= block.high and design.is_far(block, value):
                    far[block.source] = 1
            elif block.kind == "levels" and value == UNSEEN and not block.part:
                unseen[block.source], example = 1, example or as_typed(cell)
        return values, Surprises(unseen, filled, far, example)


def measure(block: Block, cell: Any) -> float:
    """For one cell, `Block.values` or, in a block of levels, `Block.places`."""
    if block.kind != "levels":
        if cell is None:
            return math.nan
        return float((cell - _EPOCH - block.origin * _DAY) / _DAY if block.part else cell)
    if cell is None or isinstance(cell, str):
        return block.place(cell)
    if not block.part:  # The values of a number or date are its levels.
        return int(block.places(pl.Series([cell]))[0])
    parts = {"month": cell.month - 1, "weekday": cell.weekday(), "hour": cell.hour}
    return block.place(CALENDAR_LABELS[block.part][parts[block.part]])


@lru_cache(maxsize=64)
def _keys(
    sources: tuple[str, ...], subject: str | None, keys: tuple[Any, ...]
) -> tuple[tuple[str, Any], ...]:
    """Each column that is wanted, with its key. A program's rows seldom differ in their keys."""
    if set(map(type, keys)) != {str} or len(keys) > limits.MAX_COLUMNS:
        raise NotPlain
    by_name = dict(zip(column_names(keys), keys, strict=True))
    wanted = [*sources, *match_names([subject] if subject else [], list(by_name))]
    if len(found := match_names(wanted, list(by_name))) < len(wanted):
        raise NotPlain
    return tuple((name, by_name[own]) for name, own in found.items())


def _reader(reading: Reading, marks: Marks) -> Callable[[Any], Any]:
    """From a cell that is not missing to its value."""
    codes = UNMISTAKABLE | {*marks.numbers, *reading.missing_codes}
    if is_in_percent(reading):
        return partial(_percent, reading, codes)
    readers: dict[str, Callable[[Any], Any]] = {
        "number": partial(_number, codes),
        "label": partial(_label, reading, marks, codes),
        "boolean": partial(_boolean, marks),
        "date": partial(_moment, marks),
    }
    return readers.get(reading.kind, _refuse)


def _refuse(cell: Any) -> None:
    raise NotPlain


def _number(codes: frozenset[float], cell: Any) -> float:
    if type(cell) not in _NUMBERS or not -_EXACT < cell < _EXACT or cell in codes:
        raise NotPlain
    return float(cell)


def _percent(reading: Reading, codes: frozenset[float], cell: Any) -> float:
    """A number that is too large to be a fraction."""
    if 0 < abs(number := _number(codes, cell)) <= max(reading.fraction_limit, 1):
        raise NotPlain
    return number


def _label(reading: Reading, marks: Marks, codes: frozenset[float], cell: Any) -> str | None:
    if type(cell) is bool:
        cell = str(cell).lower()
    elif type(cell) is not str:
        cell = spell_number(_number(codes, cell))
    elif 4 * len(cell) > limits.MAX_CELL_BYTES or not cell.isprintable():
        raise NotPlain
    return None if reading.level(cell, marks) is None else str(cell)


def _boolean(marks: Marks, cell: Any) -> float:
    if cell not in (0, 1) or cell in marks.numbers or str(cell).lower() in marks.keys:
        raise NotPlain
    return float(cell)


def _moment(marks: Marks, cell: Any) -> datetime:
    if type(cell) is date:
        cell = datetime(cell.year, cell.month, cell.day)
    elif type(cell) is str and _ISO_DATE.fullmatch(cell) and not marks.hides_value(cell):
        try:
            cell = datetime.fromisoformat(cell)
        except ValueError:
            raise NotPlain from None
    if type(cell) is not datetime or cell.tzinfo or cell.year not in _USUAL_YEARS:
        raise NotPlain
    return cell
