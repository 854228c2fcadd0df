"""A design that grows with a stream: numbers are known from the start, levels as they appear."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from fitline.arrays import Array, Bools, Floats
from fitline.tables.chunks import Text, as_series
from fitline.tables.design.design import CALENDAR_LABELS, Design
from fitline.tables.design.planning import (
    assemble,
    calendar_verdict,
    choose_predictors,
    column_parts,
    level_block,
    number_block,
    with_room_to_change,
)
from fitline.tables.profiles import ColumnProfile, calendar_part, measure
from fitline.tables.remarks import with_counts
from fitline.tables.table import Table
from fitline.tables.values.cells import Marks, level_key, level_order
from fitline.tables.values.names import tidy
from fitline.tables.values.readings import Reading
from fitline.wording import listed

MOST_LEVELS, MOST_FLAGS, _MOST_POOLED = 500, 1500, 10_000
_MISSING, _OTHER = "\0missing", "\0other"  # No cell's key begins like these.


@dataclass
class Feature:
    """A column of the table, or a part of its dates."""

    source: str
    part: str = ""
    has_levels: bool = False
    first: float | None = None
    """The first number seen. Numbers are measured from it, and it stands in for a missing one."""
    low: float = 0.0
    high: float = 0.0
    flags: dict[str, int] = field(default_factory=dict)
    """By the key of each level, and for a missing value."""
    labels: dict[str, str] = field(default_factory=dict)
    """How each level was first spelled, pooled ones included."""
    is_fixed: bool = True
    """As in format 1: a calendar part stays whatever its rows, and days count from `first`."""

    @classmethod
    def planned(cls, column: ColumnProfile) -> list["Feature"]:
        """Those of a column. One that is still empty gets room for a number."""
        is_label = column.reading.kind == "label" and bool(column.present or column.is_declared)
        return [
            cls(column.name, part, is_label or part in CALENDAR_LABELS, is_fixed=False)
            for part in column_parts(column, is_head=True)
        ]

    @property
    def levels(self) -> list[str]:
        """The keys of those that have a flag of their own, in the order of their terms."""
        keys = [*map(level_key, CALENDAR_LABELS.get(self.part, ()))]
        keys = keys or sorted(self.labels, key=lambda key: (level_order(key.lower()), key))
        return [key for key in keys if key in self.flags]


_Found: TypeAlias = tuple[Feature, Sequence[str | None], Sequence[str], Array]
"""The keys and spellings that a batch has for a feature, and each row's place among them."""


@dataclass(frozen=True)
class UsableRows:
    """The usable rows of a batch, with every column as numbers or text."""

    columns: Mapping[str, Array | Text]
    y: Floats

    def take(self, rows: Bools | slice) -> "UsableRows":
        columns = {
            name: Text(cells.values, cells.codes[rows]) if isinstance(cells, Text) else cells[rows]
            for name, cells in self.columns.items()
        }
        return UsableRows(columns, self.y[rows])


@dataclass
class GrowingDesign:
    target: str
    readings: dict[str, Reading]
    """Of the target and each source."""
    undecided: list[str]
    """Sources that have had no value yet. The first will show whether they hold numbers."""
    na: tuple[str, ...]
    features: list[Feature]
    numbers: list[int]
    """The features that have a column of numbers."""
    counts: list[int] = field(default_factory=list)
    """The rows in which each flag was set."""
    unproven: list[str] = field(default_factory=list)
    """Columns in which no cell has yet shown the decimal mark, or the order of day and month."""

    @classmethod
    def of(
        cls, head: Table, target: str, features: Sequence[str], exclude: Sequence[str]
    ) -> tuple["GrowingDesign", tuple[str, ...]]:
        """Planned from the rows at hand, with notices."""
        offered = replace(head, columns=tuple(map(with_room_to_change, head.columns)))
        names, notices = choose_predictors(offered, target, features, exclude)
        target, columns = head.find(target), [head.profile(name) for name in names]
        undecided = [c.name for c in columns if not (c.present or c.is_declared)]
        readings = {name: head.profile(name).reading for name in (target, *names)}
        unproven = [name for name, how in readings.items() if how.kind in ("number", "date")]
        readings |= dict.fromkeys(undecided, Reading())
        planned = [feature for column in columns for feature in Feature.planned(column)]
        numbers = [place for place, feature in enumerate(planned) if not feature.has_levels]
        return cls(target, readings, undecided, head.na, planned, numbers, [], unproven), notices

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(feature.source for feature in self.features))

    def decide(self, column: ColumnProfile) -> None:
        """Give a source that was empty the reading and the terms of its first value."""
        feature = next(feature for feature in self.features if feature.source == column.name)
        first, *more = Feature.planned(column)
        feature.part, feature.has_levels = first.part, first.has_levels
        self.features += more
        self.readings[column.name] = column.reading
        self.undecided.remove(column.name)
        self.unproven += [column.name] * (column.reading.kind in ("number", "date"))

    def encode(self, cells: UsableRows) -> tuple[Floats, Array]:
        """Each row's numbers and flags, as `linear.descent.streaming` takes them."""
        rows, marks = len(cells.y), Marks.of(self.na)
        numbers, found = np.zeros((len(self.numbers), rows)), list[_Found]()
        places = {feature: place for place, feature in enumerate(self.numbers)}
        for place, feature in enumerate(self.features):
            column = cells.columns[feature.source]
            if feature.part:
                series = as_series(np.asarray(column))
                column = (
                    _calendar(series, feature.part)
                    if feature.has_levels
                    else measure(series).to_numpy()
                )
            if isinstance(column, Text):
                labels, reading = column.values.to_list(), self.readings[feature.source]
                keys = [reading.level(label, marks) or _MISSING for label in labels]
                found.append((feature, [*keys, _MISSING], [*labels, ""], column.codes))
            elif (gaps := _fill_numbers(feature, column, numbers[places[place]])) is not None:
                found.append((feature, [_MISSING, None], ["", ""], gaps.astype(np.int32) - 1))
        self._add_flags(found)
        flags = np.empty((rows, len(found)), np.int32)
        for place, (feature, levels, _, codes) in enumerate(found):
            other = feature.flags.get(_OTHER, -1)
            known = [-1 if key is None else feature.flags.get(key, other) for key in levels]
            flags[:, place] = np.array(known, np.int32)[codes]
        seen = np.bincount(flags.ravel() + 1, minlength=len(self.counts) + 1)[1:]
        self.counts = (seen + np.array(self.counts, int)).tolist()
        return numbers, flags

    def _add_flags(self, found: list[_Found]) -> None:
        """Number new flags in the order of their first rows, which batches cannot change."""
        new = []
        for place, (feature, keys, labels, codes) in enumerate(found):
            if any(key is not None and key not in feature.flags for key in keys):
                firsts = np.full(len(keys), -1)
                firsts[codes[::-1]] = np.arange(len(codes))[::-1]
                entries = zip(firsts.tolist(), keys, labels, strict=True)
                new += [
                    (row, place, key, label)
                    for row, key, label in entries
                    if row >= 0 and key is not None
                ]
        for _, place, key, label in sorted(new):
            feature = found[place][0]
            if key in feature.flags:
                continue
            if key != _MISSING:
                is_full = len(feature.labels) >= MOST_LEVELS or len(self.counts) >= MOST_FLAGS
                if len(feature.labels) < _MOST_POOLED:
                    feature.labels.setdefault(key, tidy(label)[:200])
                key = _OTHER if is_full else key
            if key not in feature.flags:
                feature.flags[key] = len(self.counts)
                self.counts.append(0)

    def notices(self) -> Iterator[str]:
        gaps = {
            f.source: self.counts[f.flags[_MISSING]] for f in self.features if _MISSING in f.flags
        }
        if gaps:
            yield f"Missing values are marked by a term of their own in {with_counts(gaps)}."
        if pooled := [feature.source for feature in self.features if _OTHER in feature.flags]:
            yield f"Past the limit on levels, new ones were pooled as (other) in {listed(pooled)}."

    def unsupported(self) -> list[Feature]:
        """The calendar parts that `fit` would leave out, given the rows so far."""
        ranges = {f.source: (f.low, f.high) for f in self.features if not f.has_levels}
        unsupported = []
        for feature in self.features:
            if feature.part in CALENDAR_LABELS and not feature.is_fixed:
                name, part = feature.source, feature.part
                counts = tuple(self.counts[feature.flags[key]] for key in feature.levels)
                low, high = ranges.get(name, (0, 0))
                column = ColumnProfile(name, present=sum(counts), min=low, max=high)
                column = replace(column, reading=self.readings[name], calendar={part: counts})
                unsupported += [feature] * (not calendar_verdict(column, part))
        return unsupported

    def settled(
        self, means: Floats, rows: int, without: Sequence[Feature]
    ) -> tuple[Design, list[int], Floats]:
        """The design after so many rows, given the means of the encoded numbers.

        With it come the place of each of its columns among the numbers and then the flags, and
        what to subtract from the column to get the encoded one.
        """
        planned, places, offsets = [], list[int](), {}
        slots = {feature: slot for slot, feature in enumerate(self.numbers)}
        for place, feature in enumerate(self.features):
            name, part, flags, keys = feature.source, feature.part, feature.flags, feature.levels
            counts = Counter({key: self.counts[flag] for key, flag in flags.items()})
            gaps = counts[_MISSING]
            if feature.has_levels and flags and feature not in without:
                own = {feature.labels[key]: counts[key] for key in keys}
                pooled = tuple(label for key, label in feature.labels.items() if key not in flags)
                planned.append(level_block(name, part, own, pooled, counts[_OTHER], gaps))
            elif (first := feature.first) is not None:
                fill = first if gaps else first + means[slots[place]]
                column = ColumnProfile(name, reading=self.readings[name], present=rows - gaps)
                column = replace(column, missing=gaps, min=feature.low, max=feature.high, mean=fill)
                planned.append(number_block(column, part, 1, first if feature.is_fixed else None))
                offsets[len(places)] = first - planned[-1][0].origin
                places.append(slots[place])
            else:
                continue
            places += [len(slots) + flags[key] for key in (*keys, _OTHER, _MISSING) if key in flags]
        shifts = np.array([offsets.get(column, 0.0) for column in range(len(places))])
        design = assemble(planned, self.readings, self.na)
        return design.with_reading(self.target, self.readings[self.target]), places, shifts


def _calendar(series: pl.Series, part: str) -> Text:
    codes = calendar_part(series, part).cast(pl.Int32).fill_null(-1).to_numpy()
    return Text(pl.Series(CALENDAR_LABELS[part]), codes)


def _fill_numbers(feature: Feature, values: Floats, out: Floats) -> Bools | None:
    """Returns the rows that have no value, if there are any."""
    low, gaps, present = values.min(), None, values
    if np.isnan(low):
        gaps = np.isnan(values)
        present = values[~gaps]
        low = present.min(initial=np.inf)
    if len(present):
        if feature.first is None:
            feature.first = feature.low = feature.high = float(present[0])
        feature.low = min(feature.low, float(low))
        feature.high = max(feature.high, float(present.max()))
        np.subtract(values, feature.first, out=out)
    if gaps is not None:
        out[gaps] = 0
    return gaps
