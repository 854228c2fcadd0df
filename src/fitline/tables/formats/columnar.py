"""Parquet and Arrow files, read a run of rows at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import polars as pl

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, Parsed
from fitline.tables.formats.content import Content
from fitline.tables.formats.guard import blaming, native_reading
from fitline.tables.frames import categoricals, flat_columns, frame_input, to_frame, unnamed
from fitline.tables.values.names import column_names

_POLARS_DIGITS = 38


@dataclass(frozen=True)
class _Reader:
    name: str
    place: Path | bytes
    is_parquet: bool
    width: int = 0
    at_once: int = 1
    """The columns that are read together."""
    orders: Mapping[str, list[str]] = field(default_factory=dict)

    def scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if self.is_parquet else pl.scan_ipc
        return scan(self.place, glob=False, hive_partitioning=False)

    def columns(self, start: int, rows: int) -> list[pl.Series]:
        firsts = range(0, self.width, self.at_once)
        groups = (range(at, min(at + self.at_once, self.width)) for at in firsts)
        with blaming(self.name), native_reading:
            frames = (self.scan().select(pl.nth(g)).slice(start, rows).collect() for g in groups)
            columns = (cells for frame in frames for cells in _ordered(frame, self.orders))
            return [flat for cells in columns for flat in flat_columns(cells)]

    def load(self, names: tuple[str, ...], start: int, rows: int) -> Parsed:
        columns = zip(names, self.columns(start, rows), strict=True)
        return Parsed(pl.DataFrame(dict(columns)))


def open_columnar(content: Content, format: str) -> Input:
    """`format` is Parquet, Arrow or Arrow stream."""
    with native_reading:
        if format == "Arrow stream":
            table = _with_categoricals(content, format)
            table = pl.read_ipc_stream(content.whole()) if table is None else table
            return frame_input(*to_frame(table), content.name, "Arrow")
        reader = _Reader(content.name, content.whole(), format == "Parquet")
        schema = reader.scan().collect_schema()
        limits.check_columns(width := len(schema))
        rows = reader.scan().select(pl.len()).collect().item()
        # A constant column takes no room in these formats, so even a real table may pack very well.
        limits.check_expansion(content.name, 2 * content.size, rows * width)
        if format == "Arrow" and (table := _with_categoricals(content, format)) is not None:
            return frame_input(*to_frame(table), content.name, format)
        digits = re.findall(r"Decimal\(precision=(\d+)", str(schema.dtypes()))
        if max(map(int, digits), default=0) > _POLARS_DIGITS:
            return frame_input(*to_frame(_with_pyarrow(content, format)), content.name, format)
        header = [flat.name for cells in schema.to_frame() for flat in flat_columns(cells)]
    limits.check_columns(len(names := column_names(header)))
    step = reading.batch_rows(max(8 * len(names), content.size / max(rows, 1)))
    step *= reading.PARQUET_BATCHES if format == "Parquet" else 1
    at_once = width // 5 + 1 if content.size > reading.WHOLE_ROW_GROUP_BYTES else width or 1
    orders = _level_orders(content, schema) if format == "Parquet" else {}
    load = partial(replace(reader, width=width, at_once=at_once, orders=orders).load, names)
    parts = [partial(load, start, step) for start in range(0, max(rows, 1), step)]
    size = max(content.size, 8 * rows * len(names))
    return Input(content.name, format, names, parts, size, unnamed(header, names))


def _with_categoricals(content: Content, format: str) -> object:
    """The whole Arrow table, if it has any. Polars drops their order and refuses pandas' gaps."""
    if not find_spec("pyarrow"):
        return None
    from pyarrow import ipc

    with content.open() as file:
        whole = (ipc.open_file if format == "Arrow" else ipc.open_stream)(file)
        return whole.read_all() if categoricals(whole.schema) else None


def _level_orders(content: Content, schema: pl.Schema) -> dict[str, list[str]]:
    """The levels of a Parquet file's categoricals, whose order Polars drops."""
    names = [name for name, kind in schema.items() if kind == pl.Categorical]
    if not names or not find_spec("pyarrow"):
        return {}
    from pyarrow import parquet

    with content.open() as file:
        whole = parquet.ParquetFile(file)
        names = [name for name in categoricals(whole.schema_arrow) if name in names]
        first = next(whole.iter_batches(1, columns=names), None) if names else None
    return {name: first[name].dictionary.to_pylist() for name in names if first is not None}


def _ordered(frame: pl.DataFrame, orders: Mapping[str, list[str]]) -> pl.DataFrame:
    """Later parts of a file may bring further levels."""
    for name in orders.keys() & frame.columns:
        levels = dict.fromkeys([*orders[name], *sorted(frame[name].drop_nulls().unique())])
        frame = frame.with_columns(frame[name].cast(pl.Enum(list(levels))))
    return frame


def _with_pyarrow(content: Content, format: str) -> object:
    try:
        from pyarrow import feather, parquet
    except ImportError:
        raise FitlineError(
            f"{content.name} has decimals of over {_POLARS_DIGITS} digits, which only PyArrow "
            "reads. Install it with: pip install 'fitline[arrow]'"
        ) from None
    with content.open() as file:
        return (parquet if format == "Parquet" else feather).read_table(file)
