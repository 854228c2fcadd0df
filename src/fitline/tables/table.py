"""A table: profiles of its columns, and its rows as a replayable source of typed batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.execution.source import Source
from fitline.tables.accounts import find_column
from fitline.tables.profiles import ColumnProfile, Tally, merge_tallies, summarise, tally

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """At least one row, unless the table has none."""

    start: int
    """The rows of the table before this batch."""
    frame: pl.DataFrame
    """Numbers and booleans as Float64, Datetime, Time, and labels as Enum or String."""
    original: pl.DataFrame | None = None
    """The cells as they came, when the table was opened for prediction."""
    kept: Ints | None = None

    @property
    def positions(self) -> Ints:
        """Each row's place in the input, counted from 0."""
        if self.kept is None:
            return np.arange(self.start, self.start + self.frame.height)
        return self.kept


@dataclass(frozen=True)
class Table:
    rows: int
    columns: tuple[ColumnProfile, ...]
    """When opened for prediction, they say how each column was read but have no statistics."""
    batches: Source[Batch]
    notices: tuple[str, ...] = ()
    """About the table as a whole. `remarks.column_notices` gives those about its columns."""
    files: tuple[Path, ...] = ()
    origin: str = ""
    na: tuple[str, ...] = ()
    is_text: bool = False
    """The input had no types, so every column of `Batch.original` is text."""

    @cached_property
    def _profiles(self) -> dict[str, ColumnProfile]:
        return {column.name: column for column in self.columns}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._profiles)

    def find(self, name: str) -> str:
        """The column's own name, given one that may differ in case and spacing."""
        return name if name in self._profiles else find_column(name, self.names, self.origin)

    def profile(self, name: str) -> ColumnProfile:
        return self._profiles[self.find(name)]

    def complete(self, names: Iterable[str]) -> "Table":
        """Only the rows that have a value in each of these columns."""

        gappy = [column.name for column in map(self.profile, names) if column.present < self.rows]
        if not gappy:
            return self

        def whole_rows(batch: Batch) -> pl.Series:
            present = pl.all_horizontal(pl.col(name).is_not_null() for name in set(gappy))
            return batch.frame.select(present).to_series()

        sizes = self.batches.reduce(lambda batch: [int(whole_rows(batch).sum())], list.__add__)
        if sum(sizes) == self.rows:
            return self
        starts = [0, *accumulate(sizes)]

        def shorten(index: int, batch: Batch) -> Batch:
            wanted = whole_rows(batch)
            original = None if batch.original is None else batch.original.filter(wanted)
            kept = batch.positions[wanted.to_numpy()]
            return Batch(starts[index], batch.frame.filter(wanted), original, kept)

        batches = without_empty(self.batches.map(shorten), sizes)
        if len(batches.parts) == 1:
            batches, _ = batches.keep(lambda batch: (batch, None), spill=False)
        tallies = tally_columns(batches, self.columns)
        profiles = (summarise(column, tallies[column.name], starts[-1]) for column in self.columns)
        # An identifier is one whichever of its rows are left.
        columns = tuple(
            replace(new, role=old.role) if old.role in ("identifier", "text") else new
            for old, new in zip(self.columns, profiles, strict=True)
        )
        return replace(self, rows=starts[-1], columns=columns, batches=batches)

    def head(self, rows: int) -> pl.DataFrame:
        """The first rows, as far as the first batch has them."""
        first = Source(self.batches.parts[:1], self.batches.load, self.batches.engine)
        return first.reduce(lambda batch: batch.frame.head(rows), lambda one, _: one)


def without_empty(source: Source[T], sizes: Sequence[int]) -> Source[T]:
    """The batches that have rows, or else the first."""
    places, load = [place for place, size in enumerate(sizes) if size] or [0], source.load
    parts = [source.parts[place] for place in places]
    return Source(parts, lambda index, part: load(places[index], part), source.engine)


def tally_columns(batches: Source[Batch], columns: Sequence[ColumnProfile]) -> dict[str, Tally]:
    """One pass for the statistics of these columns, or no pass if there are none."""

    def step(batch: Batch) -> dict[str, Tally]:
        return {c.name: tally(batch.frame.get_column(c.name), c.is_unnamed) for c in columns}

    return batches.reduce(step, merge_tallies, "Measuring the columns") if columns else {}
