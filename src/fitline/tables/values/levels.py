"""The levels of a column of labels, and the typed series that every kind of column ends as."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl

from fitline.tables import limits
from fitline.tables.chunks import FEW_CELLS, Column, Text, as_text
from fitline.tables.values.cells import Marks, level_key, level_order
from fitline.tables.values.dates import TIME
from fitline.tables.values.names import tidy

Spellings: TypeAlias = Counter[str] | None
"""How often each distinct cell occurs, or `None` past the limit on levels."""


def count_spellings(column: Column) -> Spellings:
    text = as_text(column)
    if len(text.values) > limits.MAX_LEVELS:
        return None
    return Counter(dict(zip(text.values.to_list(), text.counts().tolist(), strict=True)))


def merge_spellings(one: Spellings, other: Spellings) -> Spellings:
    if one is None or other is None:
        return None
    both = one.copy()
    both.update(other)
    return both if len(both) <= limits.MAX_LEVELS else None


@dataclass(frozen=True)
class Levels:
    """Each level under its commonest spelling, in an order that the rows do not affect."""

    dtype: pl.Enum
    places: Mapping[str, int]
    """The level of every spelling but those that mean missing."""

    @classmethod
    def of(cls, spellings: Counter[str], marks: Marks) -> "Levels":
        keys = {cell: level_key(cell) for cell in spellings}
        labels: dict[str, str] = {}
        for cell in sorted(sorted(spellings), key=spellings.__getitem__, reverse=True):
            if not marks.hides_level(keys[cell]):
                labels.setdefault(keys[cell], cell)
        order = {key: place for place, key in enumerate(sorted(labels, key=level_order))}
        return cls(
            pl.Enum([tidy(labels[key]) for key in order]),
            {cell: order[key] for cell, key in keys.items() if key in order},
        )


def typed_series(name: str, column: Column, levels: Levels | None, marks: Marks) -> pl.Series:
    """Float64, Datetime, Time, Enum or, past the limit on levels, String; null where missing."""
    if isinstance(column, Text):
        if levels is None:
            return _strings(column, marks).alias(name)
        places = [levels.places.get(cell, np.nan) for cell in column.values.to_list()]
        codes = pl.Series(name, column.spread(np.array(places, float), np.nan), nan_to_null=True)
        return codes.cast(pl.UInt32).cat.to(levels.dtype)
    if column.dtype == TIME:
        return (pl.Series(name, column).to_physical() * 1000).cast(pl.Time)
    has_gaps = column.dtype.kind == "f" and len(column) > 0 and bool(np.isnan(column.min()))
    return pl.Series(name, column, nan_to_null=has_gaps)


def _strings(text: Text, marks: Marks) -> pl.Series:
    cells = text.values
    if len(cells) <= FEW_CELLS:
        kept = [None if marks.hides_level(level_key(cell)) else cell for cell in cells.to_list()]
        if len(text.codes) <= FEW_CELLS:
            rows = [None if code < 0 else kept[code] for code in text.codes.tolist()]
            return pl.Series(rows, dtype=pl.String)
        cells = pl.Series(kept, dtype=pl.String)
    elif (hidden := cells.str.strip_chars().str.to_lowercase().is_in(marks.level_marks())).any():
        cells = cells.set(hidden, None)
    if len(cells) == len(text.codes) and np.array_equal(text.codes, np.arange(len(cells))):
        return cells
    return cells.clone().extend_constant(None, 1).gather(text.codes)
