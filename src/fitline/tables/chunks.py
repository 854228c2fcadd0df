"""Rows as they are held between passes: parsed, but with the kind of each column still open."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from fitline.arrays import Array, Floats, Ints
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.options import ReadOptions
from fitline.tables.values.cells import Marks
from fitline.tables.values.dates import DATE, TIME, within_calendar
from fitline.tables.values.names import quoted
from fitline.tables.values.numbers import spell_number

FEW_CELLS = 200
"""Python is done with this many before a call of Polars has begun."""
WHOLE_LINE = "\0line"
"""No column of a table has this name."""


@dataclass(frozen=True)
class Text:
    """A column as its distinct cells, so that each is interpreted once."""

    values: pl.Series
    codes: Array
    """Each row's place in `values`, or -1 where it is empty."""
    order: tuple[str, ...] = ()
    """That of the levels, if the column's type has one."""

    @classmethod
    def of(cls, cells: pl.Series) -> "Text":
        """From text or a categorical, with the values in the order in which they first come."""
        if len(cells) <= FEW_CELLS:
            places: dict[str, int] = {}
            found = [
                -1 if c is None else places.setdefault(c, len(places)) for c in cells.to_list()
            ]
            return cls(pl.Series(list(places), dtype=pl.String), np.array(found, np.int32))
        values = (cells.drop_nulls() if cells.has_nulls() else cells).unique(maintain_order=True)
        if cells.dtype != pl.String:  # It has codes already, which need only be put in this order.
            own = _codes(values)
            order = np.full(own.max(initial=0) + 2, -1, np.int32)
            order[own] = np.arange(len(own))
            return cls(values.cast(pl.String), order[_codes(cells)])
        if len(values) == len(cells):
            return cls(values, np.arange(len(cells), dtype=np.int32))
        return cls(values, _codes(cells.cast(pl.Enum(values))))

    def counts(self) -> Ints:
        return np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, meanings: Array, empty: object) -> Array:
        """Each row's meaning, given that of each value."""
        return np.append(meanings, np.array([empty], meanings.dtype))[self.codes]


def _codes(categorical: pl.Series) -> Array:
    """With -1 where a level is missing."""
    codes = categorical.to_physical().to_numpy()
    return (np.nan_to_num(codes, nan=-1) if categorical.has_nulls() else codes).astype(np.int32)


Column: TypeAlias = Array | Text | pl.Series
"""Text, or an array of floats, dates or times of day with NaN or NaT where one is missing.

Durations and moments in a zone stay a series, until a reading gives them a unit or a clock.
"""


def duration_seconds(durations: pl.Series) -> Floats:
    seconds: Floats = durations.to_numpy() / np.timedelta64(1, "s")
    return seconds


def as_series(values: Array, name: str = "", *, is_full: bool = False) -> pl.Series:
    """Float64, Datetime or Time, with null where a value is missing. Full floats are not copied."""
    if values.dtype == TIME:
        return (pl.Series(name, values).to_physical() * 1000).cast(pl.Time)
    is_unknown = values.dtype.kind == "f" and len(values) > 0 and not is_full
    return pl.Series(name, values, nan_to_null=is_unknown and bool(np.isnan(values.min())))


def as_text(column: Column) -> Text:
    if isinstance(column, Text):
        return column
    if isinstance(column, pl.Series):
        is_duration = column.dtype == pl.Duration
        column = duration_seconds(column) if is_duration else column.to_numpy().astype(DATE)
    values, codes = np.unique(column, return_inverse=True)
    present = values[~np.isnan(values)]
    if column.dtype == DATE:
        cells = [str(value).removesuffix(" 00:00:00") for value in present.tolist()]
    else:
        cells = list(map(str if column.dtype == TIME else spell_number, present.tolist()))
    return Text(pl.Series(cells, dtype=pl.String), np.where(codes < len(present), codes, -1))


@dataclass(frozen=True)
class Original:
    """The cells as they came. Once spilled they stay packed, as only the last pass needs them."""

    cells: pl.DataFrame | Array
    unpack: Callable[[bytes], pl.DataFrame] = pl.DataFrame.deserialize
    verbatim: tuple[str, ...] = ()
    """The columns, if `cells` is text that is already just what writing them as CSV would give."""

    def frame(self) -> pl.DataFrame:
        if isinstance(self.cells, pl.DataFrame):
            return self.cells
        return self.unpack(self.cells.tobytes())

    def lines(self) -> pl.DataFrame:
        """Of `verbatim` text, which has no tabs: each row whole, in the one column `WHOLE_LINE`."""
        text, schema = np.asarray(self.cells).tobytes(), {WHOLE_LINE: pl.String}
        return pl.read_csv(text, has_header=False, separator="\t", schema=schema)

    def __reduce__(self) -> tuple[object, ...]:
        if isinstance(self.cells, pl.DataFrame):
            return Original, (np.frombuffer(self.cells.serialize(), np.uint8),)
        return Original, (self.cells, self.unpack, self.verbatim)


@dataclass(frozen=True)
class Chunk:
    rows: int
    columns: Mapping[str, Column]
    original: Original | None = None

    def column(self, name: str) -> Column:
        """Lines of JSON need not all have the same keys."""
        return self.columns[name] if name in self.columns else np.full(self.rows, np.nan)


Aside: TypeAlias = Literal[
    "note", "repeated header", "total", "other table", "remark", "stray quote", "windows-1252"
]
"""Something in the body of a table that a notice must tell of."""


@dataclass(frozen=True)
class Sighting:
    """How many lines or cells were odd in one way, and the first of them. It merges."""

    count: int = 0
    example: str = ""

    def merge(self, later: "Sighting") -> "Sighting":
        return Sighting(self.count + later.count, self.example or later.example)


@dataclass(frozen=True)
class Parsed:
    """One run of rows as its format gives them."""

    frame: pl.DataFrame
    original: Original | None = None
    """The cells as text, where `frame` has changed them."""
    lines: int = 0
    ragged: Sequence[tuple[int, int]] = ()
    """Each row of the wrong length: its line, counted from 0 in this run, and its cells."""
    asides: Mapping[Aside, Sighting] = field(default_factory=dict)
    next_table: int | None = None
    """The line in this run on which another table has its names. Later runs are then not wanted."""

    def changed(self, change: Callable[[pl.DataFrame], pl.DataFrame]) -> "Parsed":
        """With the same change to the rows and to their cells as they came."""
        original = self.original and Original(change(self.original.frame()))
        return replace(self, frame=change(self.frame), original=original)


@dataclass(frozen=True)
class ReadRequest:
    """What a format is told about the table that is wanted."""

    options: ReadOptions
    expected: tuple[str, ...] = ()
    """For prediction, the columns of the model. Every row and cell is then kept as it came."""
    labels: Collection[str] = ()
    """Columns whose cells are labels even if they look like numbers."""
    forgiving: bool = False
    """No single line is an error: bad bytes are replaced, and a huge line counts as ragged."""
    resumable: bool = False
    """The file will be read on from its last row, so a line that may yet grow must wait."""


@dataclass(frozen=True)
class Input:
    """One opened file or frame."""

    name: str
    format: str
    names: tuple[str, ...]
    parts: Sequence[Callable[[], Parsed]] = ()
    size: int = 0
    """About how many bytes of memory its parsed rows take."""
    unnamed: frozenset[str] = frozenset()
    notices: tuple[str, ...] = ()
    decimal: str | None = None
    """The decimal mark, where the first rows show it."""
    separator: str | None = None
    first_line: int = 1
    pads: bool = False
    """Short rows are so common that they are taken to leave out empty cells at the end."""
    open_ended: bool = False
    """Later rows may bring more columns."""
    header_line: int | None = None
    """The line of the names, or 0 for none, if the table was found and not chosen by the user."""


@dataclass
class Findings:
    """What storing a chunk showed about its columns. It merges."""

    filled: set[str] = field(default_factory=set)
    not_numbers: set[str] = field(default_factory=set)
    categories: set[str] = field(default_factory=set)
    infinite: Counter[str] = field(default_factory=Counter)

    def merge(self, later: "Findings") -> "Findings":
        return Findings(
            self.filled | later.filled,
            self.not_numbers | later.not_numbers,
            self.categories | later.categories,
            self.infinite + later.infinite,
        )


def store(series: pl.Series, name: str, marks: Marks, findings: Findings) -> Column:
    """The column in one of the few forms that later steps know. Floats are not copied."""
    kind = series.dtype
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    findings.filled.add(name)
    if kind.is_numeric():
        values = (series if kind == pl.Float64 else series.cast(pl.Float64)).to_numpy()
        if not math.isfinite(series.sum()) and (infinite := np.isinf(values)).any():
            findings.infinite[name] = int(infinite.sum())
            values = np.where(infinite, np.nan, values)
        return without_marks(values, marks.numbers)
    findings.not_numbers.add(name)
    if kind == pl.Duration or getattr(kind, "time_zone", None):
        return series
    if kind == pl.Time:
        return (series.to_physical() // 1000).cast(pl.Duration("us")).to_numpy()
    if kind in (pl.Date, pl.Datetime):
        return within_calendar(series.to_numpy().astype(DATE, copy=False))
    if is_coded := kind in (pl.Categorical, pl.Enum):
        findings.categories.add(name)
    text = Text.of(series if is_coded else as_strings(series))
    most = limits.MAX_CELL_BYTES
    if text.values.estimated_size() > most and (text.values.str.len_bytes() > most).any():
        raise FitlineError(
            f"A cell of {quoted(name)} is over the limit of {most:,} bytes. "
            "Shorten it, or look for a quote that is never closed."
        )
    return replace(text, order=tuple(kind.categories)) if isinstance(kind, pl.Enum) else text


def without_marks(values: Floats, marks: Sequence[float]) -> Floats:
    if marks and (hidden := np.isin(values, marks)).any():
        return np.where(hidden, np.nan, values)
    return values


def as_strings(series: pl.Series) -> pl.Series:
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        cells = [None if cell is None else str(cell) for cell in series.to_list()]
        return pl.Series(series.name, cells, pl.String)
    return series.cast(pl.String)
