"""A design that grows with a stream: numbers are known from the start, levels as they appear."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.tables.chunks import Column, Findings, Text, as_text, store
from fitline.tables.design.design import CALENDAR_LABELS, Block, Design
from fitline.tables.design.planning import choose_predictors
from fitline.tables.profiles import ColumnProfile, calendar_part, measure
from fitline.tables.remarks import with_counts
from fitline.tables.table import Table
from fitline.tables.values.cells import Marks, level_key, level_order
from fitline.tables.values.levels import typed_series
from fitline.tables.values.names import distinct, id_likeness, tidy
from fitline.tables.values.readings import Reading, Strays, convert, gather, infer_kind
from fitline.wording import listed

MOST_LEVELS, MOST_FLAGS, _MOST_POOLED = 500, 1500, 10_000
_LARGEST, _LONGEST_CELL = 1e100, 2**16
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


_Found: TypeAlias = tuple[Feature, Sequence[str | None], Sequence[str], Array]
"""The keys and spellings that a batch has for a feature, and each row's place among them."""


class _GrownTerm(NamedTuple):
    name: str
    default: float
    place: int
    offset: float = 0.0


@dataclass(frozen=True)
class UsableRows:
    """The usable rows of a batch, with every column as numbers or text."""

    columns: Mapping[str, Column]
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

    @classmethod
    def of(
        cls, head: Table, target: str, features: Sequence[str], exclude: Sequence[str]
    ) -> tuple["GrowingDesign", tuple[str, ...]]:
        """Planned from the first rows, with notices."""
        offered = replace(head, columns=tuple(map(_with_room_to_change, head.columns)))
        names, notices = choose_predictors(offered, target, features, exclude)
        target, planned = head.find(target), []
        undecided = [
            n for n in names if not (head.profile(n).present or head.profile(n).is_declared)
        ]
        readings = {name: head.profile(name).reading for name in (target, *names)}
        for name in names:
            kind = "number" if name in undecided else readings[name].kind
            planned.append(
                Feature(
                    name, {"date": "days", "time": "hour"}.get(kind, ""), kind in ("label", "time")
                )
            )
            if kind == "date":
                has_hours = sum(head.profile(name).calendar["hour"][1:]) > 0
                planned += [
                    Feature(name, part, True) for part in ("weekday", "hour")[: 1 + has_hours]
                ]
        numbers = [place for place, feature in enumerate(planned) if not feature.has_levels]
        return cls(target, readings, undecided, head.na, planned, numbers), notices

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(feature.source for feature in self.features))

    def read(
        self, frame: pl.DataFrame, names: Mapping[str, str]
    ) -> tuple[UsableRows, dict[str, Bools]]:
        """Every row's cells, and for each column that has any, the rows where it is unreadable."""
        read = {name: self.column(frame, names, name) for name in self.readings}
        columns: dict[str, Any] = {name: cells for name, (cells, _) in read.items()}
        unreadable = {name: rows for name, (_, rows) in read.items() if rows is not None}
        return UsableRows(columns, columns.pop(self.target)), unreadable

    def column(
        self, frame: pl.DataFrame, names: Mapping[str, str], name: str
    ) -> tuple[Any, Bools | None]:
        """`names` gives the frame's own name for a column. Lines of JSON may lack one."""
        marks, findings = Marks.of(self.na), Findings()
        series = frame.get_column(names.get(name, name), default=None)
        if series is None:
            series = pl.repeat(None, frame.height, eager=True)
        elif series.dtype == pl.String:
            series = series.str.slice(0, _LONGEST_CELL)
        cells = store(series, name, marks, findings)
        if name in self.undecided:
            self._decide(name, as_text(cells), marks)
        values: Any
        values, strays = convert(cells, self.readings[name], marks)
        if isinstance(values, Text):
            return values, None
        faults = []
        if (
            values.dtype == float
            and not -_LARGEST <= values.min(initial=0) <= values.max(initial=0) <= _LARGEST
        ):
            faults.append(abs(values) > _LARGEST)
        if strays.count:
            text = as_text(cells)
            is_mark = np.array([marks.hides_value(cell) for cell in text.values.to_list()])
            faults.append(np.isnan(values) & ~text.spread(is_mark, True))
        if findings.infinite:
            faults.append(series.is_infinite().fill_null(False).to_numpy())
        faults = [rows for rows in faults if rows.any()]
        return values, np.logical_or.reduce(faults) if faults else None

    def _decide(self, name: str, text: Text, marks: Marks) -> None:
        cells = (text.values[int(code)] for code in text.codes[text.codes >= 0])
        first = next((cell for cell in cells if not marks.hides_value(cell)), None)
        if first is None:
            self.readings[name] = Reading(decimal=self.readings[self.target].decimal)
            return
        self.undecided.remove(name)
        evidence = gather(Text.of(pl.Series([first])), marks)
        is_number = infer_kind("", evidence) == "number"
        decimal = evidence.decimal or self.readings[self.target].decimal
        self.readings[name] = Reading(decimal=decimal) if is_number else Reading("label")
        next(f for f in self.features if f.source == name).has_levels = not is_number

    def encode(self, cells: UsableRows) -> tuple[Floats, Array]:
        """Each row's numbers and flags, as `linear.streaming` takes them."""
        rows, marks = len(cells.y), Marks.of(self.na)
        numbers, found = np.zeros((len(self.numbers), rows)), list[_Found]()
        places = {feature: place for place, feature in enumerate(self.numbers)}
        for place, feature in enumerate(self.features):
            column = cells.columns[feature.source]
            if feature.part:
                series = typed_series(feature.source, column, None, marks)
                column = (
                    _calendar(series, feature.part)
                    if feature.has_levels
                    else measure(series).to_numpy()
                )
            if isinstance(column, Text):
                labels = column.values.to_list()
                keys = [_MISSING if marks.hides_level(key := level_key(c)) else key for c in labels]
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

    def settled(self, means: Floats) -> tuple[Design, Ints, Floats]:
        """The design so far, given the means of the encoded numbers.

        With it come the place of each of its columns among the numbers and then the flags, and
        what to subtract from the column to get the encoded one.
        """
        blocks, terms = [], list[_GrownTerm]()
        numbers = {feature: place for place, feature in enumerate(self.numbers)}
        for place, feature in enumerate(self.features):
            if feature.has_levels:
                block, own = self._level_terms(feature, len(terms))
            elif feature.first is not None:
                block, own = self._number_terms(feature, len(terms), numbers[place], means)
            else:
                continue
            blocks.append(block)
            terms += own
        names = distinct(term.name for term in terms)
        blocks = [replace(block, names=names[block.start : block.stop]) for block in blocks]
        readings = {block.source: self.readings[block.source] for block in blocks}
        defaults, places, offsets = np.array([term[1:] for term in terms]).reshape(-1, 3).T.copy()
        return (
            Design(tuple(blocks), names, defaults, readings, self.na),
            places.astype(int),
            offsets,
        )

    def _level_terms(self, feature: Feature, start: int) -> tuple[Block, list[_GrownTerm]]:
        flags, labels = feature.flags, feature.labels | {_OTHER: "(other)", _MISSING: "(missing)"}
        own = sorted(flags.keys() - {_OTHER, _MISSING}, key=level_order)
        keys = own + [key for key in (_OTHER, _MISSING) if key in flags]
        title = feature.source + f" ({feature.part})" * bool(feature.part)
        rows = sum(self.counts[flag] for flag in flags.values())
        terms = [
            _GrownTerm(
                f"{title}={labels[key]}",
                self.counts[flags[key]] / rows,
                len(self.numbers) + flags[key],
            )
            for key in keys
        ]
        block = Block(
            feature.source,
            "levels",
            start,
            tuple(term.name for term in terms),
            part=feature.part,
            levels=tuple(labels[key] for key in own),
            pooled=tuple(label for key, label in feature.labels.items() if key not in flags),
            missing_level=_MISSING in flags,
        )
        return block, terms

    def _number_terms(
        self, feature: Feature, start: int, place: int, means: Floats
    ) -> tuple[Block, list[_GrownTerm]]:
        name, first, origin = feature.source, feature.first or 0.0, 0
        if feature.part:
            origin = math.floor(first)
            name, first = (
                f"{name} (days since {date(1970, 1, 1) + timedelta(origin)})",
                first - origin,
            )
        terms = [_GrownTerm(name, first + means[place], place, first)]
        if has_gaps := _MISSING in feature.flags:
            marker = len(self.numbers) + feature.flags[_MISSING]
            terms = [
                _GrownTerm(name, first, place, first),
                _GrownTerm(f"{feature.source} (missing)", 0, marker),
            ]
        block = Block(
            feature.source,
            "boolean" if self.readings[feature.source].kind == "boolean" else "number",
            start,
            (name,),
            start + 1 if has_gaps else None,
            feature.part,
            feature.low - origin,
            feature.high - origin,
            origin,
        )
        return block, terms


def _with_room_to_change(column: ColumnProfile) -> ColumnProfile:
    """A column may be constant only at first, and levels that have not yet recurred still may.

    Stray cells are left to be counted over the whole stream.
    """
    column = replace(column, strays=Strays())
    if column.role in ("constant", "empty"):
        return replace(column, role="number")
    may_recur = column.present < 50 or len(column.levels or ()) < 0.9 * column.present
    if column.levels and column.role == "identifier" and not column.is_declared and may_recur:
        return column if id_likeness(column.name) else replace(column, role="category")
    return column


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
