"""Parquet and Arrow files, read a run of rows at a time."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.util import find_spec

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


def open_columnar(content: Content, format: str) -> Input:
    """`format` is Parquet, Arrow or Arrow stream."""

    def loaded_whole(table: object) -> Input:
        return frame_input(*to_frame(table), content.name, format.removesuffix(" stream"))

    with native_reading:
        if format == "Arrow stream":
            table = _with_categoricals(content, format)
            return loaded_whole(pl.read_ipc_stream(content.whole()) if table is None else table)
        scanner = pl.scan_parquet if format == "Parquet" else pl.scan_ipc
        scan = partial(scanner, content.whole(), glob=False, hive_partitioning=False)
        schema = scan().collect_schema()
        limits.check_columns(width := len(schema))
        rows = scan().select(pl.len()).collect().item()
        # A constant column takes no room in these formats, so even a real table may pack very well.
        limits.check_expansion(content.name, 2 * content.size, rows * width)
        if format == "Arrow" and (table := _with_categoricals(content, format)) is not None:
            return loaded_whole(table)
        digits = re.findall(r"Decimal\(precision=(\d+)", str(schema.dtypes()))
        if max(map(int, digits), default=0) > _POLARS_DIGITS:
            return loaded_whole(_with_pyarrow(content, format))
        header = [flat.name for cells in schema.to_frame() for flat in flat_columns(cells)]
        limits.check_columns(len(names := column_names(header)))
        step = reading.batch_rows(max(8 * len(names), content.size / max(rows, 1)))
        if format == "Parquet" and rows > step:
            step = _in_whole_row_groups(scan(), step)
    together = width // 5 + 1 if content.size > reading.WHOLE_ROW_GROUP_BYTES else width or 1
    groups = [range(width)[first : first + together] for first in range(0, width, together)]
    orders = _level_orders(content, schema) if format == "Parquet" else {}
    load = partial(_load, content.name, scan, groups, orders, names)
    parts = [partial(load, slice(start, start + step)) for start in range(0, max(rows, 1), step)]
    size = max(content.size, 8 * rows * len(names))
    return Input(content.name, format, names, parts, size, unnamed(header, names))


def _in_whole_row_groups(table: pl.LazyFrame, batch_rows: int) -> int:
    """The rows to read at once. Polars shows a file's row groups only as the chunks of a column."""
    first = table.select(pl.nth(0)).head(reading.ROW_GROUP_BATCHES * batch_rows).collect()
    group, *later = filter(None, first.to_series().chunk_lengths())
    return group * max(1, batch_rows // group) if later else reading.PARQUET_BATCHES * batch_rows


def _load(
    file: str,
    scan: Callable[[], pl.LazyFrame],
    groups: Sequence[range],
    orders: Mapping[str, list[str]],
    names: Sequence[str],
    rows: slice,
) -> Parsed:
    """Some rows, read a group of columns at a time."""
    with blaming(file), native_reading:
        frames = (scan().select(pl.nth(group))[rows].collect() for group in groups)
        columns = (cells for frame in frames for cells in _ordered(frame, orders))
        flat = [one for cells in columns for one in flat_columns(cells)]
    return Parsed(pl.DataFrame(dict(zip(names, flat, strict=True))))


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
