"""The map from a table's columns to the numbers that models see, in fitting and in prediction."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.budgets.solvers import DENSE_LEVELS
from fitline.linear.categories.matrix import (
    NO_LEVEL,
    CodedCategory,
    CodedLayout,
    CodedMatrix,
    Matrix,
    coded_levels,
)
from fitline.tables import limits
from fitline.tables.chunks import Text
from fitline.tables.design.powers import raise_to_powers
from fitline.tables.design.surprises import Surprises, as_typed
from fitline.tables.design.timeline import Timeline
from fitline.tables.design.valued_levels import ValuedLevels
from fitline.tables.profiles import calendar_part, measure
from fitline.tables.values.cells import as_flag, level_key, truth
from fitline.tables.values.names import tidy
from fitline.tables.values.readings import Reading

CALENDAR_LABELS = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "hour": tuple(f"{hour:02}" for hour in range(24)),
}
UNSEEN, ABSENT = -1, -2
"""In place of a level's column: a level that training did not have, or no value at all."""
_ROUNDING = 1e-12
_COMMON = 0.01
"""A level's share of the rows. With less, a sample of a few thousand has little to say of it."""
_FAR = 0.5
"""Far outside the training range is by more than this share of its width."""


@dataclass(frozen=True)
class Block:
    """Neighbouring columns of the design that come from one column of the table.

    A number has a column for each power. Levels have one each, then one for those that are pooled,
    then one for missing. A date gives a number for its trend, and levels for each calendar part.
    """

    source: str
    kind: Literal["number", "boolean", "levels"]
    start: int
    names: tuple[str, ...]
    indicator: int | None = None
    """The column that is 1 where the value is missing."""
    part: str = ""
    """Of a date or time: "days", "hours", "month", "weekday" or "hour"."""
    low: float = 0.0
    high: float = 0.0
    """The range in training, of `values`."""
    origin: float = 0.0
    """The day, since 1970, from which a date's trend is counted."""
    levels: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()
    missing_level: bool = False
    coded: bool = False
    """Whether its levels travel as codes, in a `CodedMatrix`."""

    @property
    def stop(self) -> int:
        """The end of the value columns; the indicator, if any, comes next."""
        return self.start + len(self.names)

    @property
    def span(self) -> slice:
        """The value columns."""
        return slice(self.start, self.stop)

    @property
    def columns(self) -> range:
        """The value columns, and the indicator if there is one."""
        return range(self.start, self.stop + (self.indicator is not None))

    @property
    def label(self) -> str:
        """The table's column, or a part of its dates such as "day (month)"."""
        if self.kind != "levels":
            return self.names[0]
        return f"{self.source} ({self.part})" if self.part else self.source

    @property
    def level_labels(self) -> tuple[str, ...]:
        """For each value column of a block of levels, "(other)" and "(missing)" included."""
        return tuple(name.removeprefix(f"{self.label}=") for name in self.names)

    def observed(self, x: Matrix) -> Floats:
        """Read back from encoded rows: the number or the level's place, or NaN if it had none."""
        if (codes := coded_levels(x, self.start)) is not None:
            return np.where(codes == NO_LEVEL, np.nan, codes)
        start = self.start
        if isinstance(x, CodedMatrix):
            x, start = x.numbers, x.layout.number_places[start]
        if self.kind == "levels":
            dummies = x[:, start : start + len(self.names)]
            return np.where(dummies.max(axis=1) == 1, dummies.argmax(axis=1), np.nan)
        if self.indicator is None:
            return np.asarray(x[:, start])
        return np.where(x[:, start + len(self.names)], np.nan, x[:, start])

    def is_outside(self, values: Floats, by: float = _ROUNDING) -> Bools:
        """Which numbers are outside the training range, by more than this share of its width."""
        margin = by * (self.high - self.low)
        return (values < self.low - margin) | (values > self.high + margin)

    def values(self, series: pl.Series) -> Floats:
        """A number's first power, with NaN where it is missing."""
        values: Floats = measure(series, self.origin).to_numpy()
        return values

    def places(self, series: pl.Series) -> Ints:
        """Each row's column within a block of levels, or `UNSEEN` or `ABSENT`."""
        is_valued = series.dtype.is_temporal() or series.dtype.is_numeric()
        if is_valued and not self.part and self._valued_levels:
            return self._valued_levels.find(series, UNSEEN, ABSENT)
        if self.part:
            labels, codes = pl.Series(CALENDAR_LABELS[self.part]), calendar_part(series, self.part)
        elif isinstance(series.dtype, pl.Enum):
            labels, codes = series.dtype.categories, series.to_physical()
        else:
            text = Text.of(series.cast(pl.String))
            labels, codes = text.values, pl.Series(text.codes)
        if codes.has_nulls():
            codes = codes.cast(pl.Int32).fill_null(-1)
        found: Ints = self._places_of(labels)[codes.to_numpy()]
        return found

    def _places_of(self, labels: pl.Series) -> Ints:
        """With the place of a gap last. A table's batches share labels, so the answer is kept."""
        earlier = self._last_places.get("labels")
        if earlier and earlier[0].equals(labels):
            return earlier[1]
        places = np.array([*map(self.place, labels.to_list()), self.place(None)])
        self._last_places["labels"] = labels, places
        return places

    @cached_property
    def _last_places(self) -> dict[str, tuple[pl.Series, Ints]]:
        return {}

    def encode(self, values: Array, has_gaps: bool, defaults: Floats, out: Floats) -> None:
        """Fill its `columns`, in Fortran order, from its `values`, or from `places` onto zeros."""
        if self.kind == "levels":
            rows = np.flatnonzero(values >= 0)
            out.T.reshape(-1)[values[rows] * len(out) + rows] = 1
            if len(rows) < len(out):
                out[values < 0] = defaults
            return
        powers = out[:, : len(self.names)]
        powers[:, 0] = values
        if len(self.names) > 1:
            raise_to_powers(values, powers)
        gaps = np.isnan(values) if has_gaps else None
        if gaps is not None:
            powers[gaps] = defaults
        if self.indicator is not None:
            out[:, -1] = 0 if gaps is None else gaps

    @cached_property
    def _valued_levels(self) -> ValuedLevels | None:
        return None if self.pooled or self.missing_level else ValuedLevels.of(self.levels)

    @cached_property
    def _places(self) -> dict[str, int]:
        own = {label: place for place, label in enumerate(self.levels)}
        return dict.fromkeys(self.pooled, len(own)) | own

    @cached_property
    def _places_by_key(self) -> dict[str | float | None, int]:
        # Where case tells levels apart, a new spelling is none of them.
        uses = Counter(map(level_key, self._places))
        keys = {k: at for label, at in self._places.items() if uses[k := level_key(label)] == 1}
        truths = {truth(key): place for key, place in keys.items()}
        is_yes_no = truths.keys() == {0, 1} and len(keys) == 2
        return dict([*keys.items(), *(truths.items() if is_yes_no else ())])

    def place(self, label: str | None) -> int:
        """One label's column within the block, or `UNSEEN` or `ABSENT`."""
        if label is None:
            return len(self.names) - 1 if self.missing_level else ABSENT
        if label in self._places:
            return self._places[label]
        key, known = level_key(label), self._places_by_key
        return self._places.get(tidy(label), known.get(key, known.get(as_flag(key), UNSEEN)))


@dataclass(frozen=True, eq=False)
class Design:
    blocks: tuple[Block, ...]
    names: tuple[str, ...]
    defaults: Floats
    """For each column, what a missing number or an unseen level gets."""
    readings: Mapping[str, Reading]
    """How each source column was read in training, and perhaps the target."""
    na: tuple[str, ...] = ()
    timeline: Timeline | None = None
    """Set if the rows are in time, and every column that says so is a source."""
    subject: str | None = None
    """A column that is no source, but is read where new rows have it."""
    exposure: str = ""
    """The source that says how much each row had at risk, such as the years of a policy."""
    target: str = "the target"
    weight_unit: float = 1.0
    """What a row's weight of 1 was in the table, for the models to which a weight is a count."""

    def __post_init__(self) -> None:
        """A design may come from a file."""
        end = 0
        for block in self.blocks:
            if block.start != end or not _is_sound(block, self.readings.get(block.source)):
                raise ValueError(f"the block of {block.source!r} is not consistent")
            end = block.columns.stop
        if not self.defaults.shape == (end,) == (len(self.names),):
            raise ValueError("the design's sizes differ")
        if not np.isfinite(self.defaults).all():
            raise ValueError("a default is not finite")

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return tuple(self._blocks_by_source)

    @cached_property
    def numbers(self) -> tuple[Block, ...]:
        """The blocks of numbers, which leaves out those of yes and no."""
        return tuple(block for block in self.blocks if block.kind == "number")

    @cached_property
    def categories(self) -> tuple[Block, ...]:
        return tuple(block for block in self.blocks if block.kind == "levels")

    @cached_property
    def owners(self) -> tuple[Block, ...]:
        """For each column its block, which has its source, label and range."""
        return tuple(block for block in self.blocks for _ in block.columns)

    @cached_property
    def is_number(self) -> Bools:
        """For each column, whether it is a number or a power of one. The rest say yes or no."""
        found = np.zeros(len(self.names), bool)
        for block in self.numbers:
            found[block.span] = True
        return found

    @cached_property
    def plain_columns(self) -> Ints:
        """Every column but the higher powers."""
        is_plain = ~self.is_number
        is_plain[[block.start for block in self.numbers]] = True
        return np.flatnonzero(is_plain)

    @cached_property
    def common_columns(self) -> Ints:
        """The plain columns, but for the levels of a coded category that are too rare to study."""
        columns = self.plain_columns
        if not self.layout:
            return columns
        return columns[((self.layout.owners < 0) | (self.defaults >= _COMMON))[columns]]

    @cached_property
    def layout(self) -> CodedLayout | None:
        """Of the encoded rows, if any category is coded. Otherwise they are a plain array."""
        coded = [block for block in self.blocks if block.coded]
        categories = (CodedCategory(b.start, len(b.names), self.defaults[b.span]) for b in coded)
        return CodedLayout(len(self.names), tuple(categories)) if coded else None

    @cached_property
    def width(self) -> int:
        """The values that an encoded row stores, which is what budgets count."""
        return sum(1 if block.coded else len(block.columns) for block in self.blocks)

    @property
    def has_many_levels(self) -> bool:
        """Whether the coded levels are too many to be treated as ordinary columns."""
        return bool(self.layout and len(self.layout.level_columns) > DENSE_LEVELS)

    @property
    def degree(self) -> int:
        return max((len(block.names) for block in self.numbers), default=1)

    @property
    def time_sources(self) -> tuple[str, ...]:
        """New rows are expected to be past the range of these."""
        return self.timeline.columns if self.timeline else ()

    def blocks_of(self, source: str) -> list[Block]:
        """A date has several."""
        return self._blocks_by_source[source]

    @cached_property
    def _blocks_by_source(self) -> dict[str, list[Block]]:
        found: dict[str, list[Block]] = {}
        for block in self.blocks:
            found.setdefault(block.source, []).append(block)
        return found

    def columns_of(self, source: str) -> Ints:
        return np.array([column for block in self.blocks_of(source) for column in block.columns])

    def with_reading(self, name: str, reading: Reading) -> "Design":
        return replace(self, readings={**self.readings, name: reading})

    def with_defaults(self, defaults: Floats) -> "Design":
        return replace(self, defaults=np.asarray(defaults, dtype=float))

    def encode(self, frame: pl.DataFrame) -> Matrix:
        """A finite matrix in Fortran order, from a frame typed as a table's batches are."""

        def measure(block: Block) -> tuple[Array, bool]:
            series = frame.get_column(block.source)
            values = block.places(series) if block.kind == "levels" else block.values(series)
            return values, series.has_nulls()

        return self._encoded(frame.height, map(measure, self.blocks))

    def encode_row(self, values: Sequence[float]) -> Matrix:
        """The same for one row, from each block's value or place."""
        return self._encoded(1, ((np.array([value]), value != value) for value in values))

    def _encoded(self, rows: int, measured: Iterable[tuple[Array, bool]]) -> Matrix:
        layout, start = self.layout, 0
        codes = np.empty((rows, len(layout.categories) if layout else 0), np.int32, "F")
        shape, unfilled = (rows, self.width - codes.shape[1]), iter(codes.T)
        x = (np.zeros if self.categories else np.empty)(shape, order="F")
        for block, (values, has_gaps) in zip(self.blocks, measured, strict=True):
            if block.coded:
                next(unfilled)[:] = np.maximum(values, NO_LEVEL)
            else:
                stop = start + len(block.columns)
                block.encode(values, has_gaps, self.defaults[block.span], x[:, start:stop])
                start = stop
        return CodedMatrix(x, codes, layout) if layout else x

    def is_far(self, block: Block, values: Any) -> Any:
        """Which of a block's numbers, or whether one, is so far out that the user is told."""
        return block.source not in self.time_sources and block.is_outside(values, _FAR)

    def surprises(self, frame: pl.DataFrame) -> Surprises:
        unseen, filled, far, example = {}, {}, {}, ""
        for block in self.blocks:
            series = frame.get_column(block.source)
            if series.has_nulls() and not block.missing_level:
                filled[block.source] = series.null_count()
            if block.kind == "number":
                if count := int(np.sum(self.is_far(block, block.values(series)))):
                    far[block.source] = count
            elif block.kind == "levels" and not block.part:
                rows = np.flatnonzero(block.places(series) == UNSEEN)
                if rows.size:
                    unseen[block.source] = len(rows)
                    example = example or as_typed(series[int(rows[0])])
        return Surprises(unseen, filled, far, example)


def _is_sound(block: Block, reading: Reading | None) -> bool:
    width = len(block.names)
    if block.kind == "levels":
        labels = len(block.levels) + bool(block.pooled) + block.missing_level
        fits = width == labels and block.indicator is None
        parts = {"date": ["", *CALENDAR_LABELS], "time": ["hour"]}
        parts |= {kind: [""] for kind in ("label", "number", "boolean")}
    else:
        fits = width <= limits.MAX_DEGREE and block.indicator in (None, block.stop)
        parts = {"number": [""], "boolean": [""], "date": ["days"], "time": ["hours"]}
    return (
        fits
        and (block.kind == "levels" or not block.coded)
        and width > 0
        and abs(block.origin) < 1e7
        and reading is not None
        and block.part in parts.get(reading.kind, ())
    )
