"""Tables that are already in memory: data frames, Arrow, dictionaries, records and arrays."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.execution.forking import claim_polars_threads
from fitline.tables import limits
from fitline.tables.chunks import FEW_CELLS, Input, Parsed, ReadRequest
from fitline.tables.values.names import column_names, is_blank, quoted

_TYPED_CELLS = ({bool}, {str}, {date}, {datetime}, {time})
_PERIOD = re.compile(r"\d*([A-Za-z]+?)E?(?:-([A-Z]{3}))?")
_MONTHS = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"]
_WEEKDAYS = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
_PERIOD_MONTHS = {"M": 1, "Q": 3, "Y": 12, "A": 12}
_PERIOD_UNITS = {"D": "D", "h": "h", "H": "h", "min": "m", "T": "m", "s": "s", "S": "s", "ms": "ms"}
_OFFSET = re.compile(r"(?:UTC)?([-+])(\d\d):(\d\d)")


def unnamed(header: Iterable[str], names: Iterable[str]) -> frozenset[str]:
    return frozenset(name for cell, name in zip(header, names, strict=True) if is_blank(cell))


def named(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    if frame.columns != list(names):
        frame = frame.clone()
        frame.columns = list(names)
    return frame


def frame_input(header: Sequence[str], frame: pl.DataFrame, name: str, format: str) -> Input:
    """Batches that are views of the frame."""
    limits.check_columns(frame.width)
    names = column_names(header)
    frame, step = named(frame, names), reading.batch_rows(8 * frame.width)
    starts = range(0, max(frame.height, 1), step)
    parts = [partial(Parsed, frame.slice(start, step)) for start in starts]
    return Input(name, format, names, parts, unnamed=unnamed(header, names))


def memory_input(data: Any, request: ReadRequest) -> Input:
    if not request.expected or isinstance(data, pl.LazyFrame):
        claim_polars_threads()
    header, frame = to_frame(data, request.expected)
    if frame.height > FEW_CELLS:  # Fewer rows are predicted without them, so also after a fork.
        claim_polars_threads()
    return frame_input(header, frame, "The table", type(data).__name__)


def to_frame(data: Any, expected: Sequence[str] = ()) -> tuple[list[str], pl.DataFrame]:
    """The names as given, which may repeat, and the columns."""
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if isinstance(data, pl.DataFrame):
        columns = [flat for cells in data.get_columns() for flat in flat_columns(cells)]
        return _from_columns((cells.name, cells) for cells in columns)
    if isinstance(data, pl.Series):
        data = {data.name or "".join(expected[:1]): data}
    if hasattr(data, "iloc"):  # A pandas frame, or a series that is one row or one column.
        if data.ndim == 2:
            return _from_columns(data.items())
        is_row = data.index.inferred_type == "string" and data.name not in expected
        data = dict(data.items()) if is_row else {data.name or "".join(expected[:1]): data}
    if isinstance(data, Mapping):
        return _from_columns(data.items())
    if hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__"):
        return to_frame(_from_arrow(data))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _from_columns((name, data[name]) for name in data.dtype.names)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(key for row in data for key in row)
        return _from_columns((key, [row.get(key) for row in data]) for key in keys)
    if isinstance(data, list | tuple) or hasattr(data, "__array__"):
        return _from_array(data, expected)
    raise FitlineError(
        f"A {type(data).__name__} is not a table. Give a path, a pandas, Polars, Arrow or Dask "
        "table, a dictionary of columns, or a list of dictionaries."
    )


def from_rows(batches: Iterable[Sequence[Sequence[Any]]], width: int) -> pl.DataFrame:
    """Rows of Python's values, of which only one batch need exist at a time."""
    names = list(map(str, range(width)))
    frames = [
        pl.DataFrame(dict(zip(names, map(_from_cells, zip(*rows, strict=True)), strict=True)))
        for rows in batches
    ]
    return pl.concat(frames, how="vertical_relaxed") if frames else pl.DataFrame(schema=names)


def flat_columns(cells: pl.Series) -> Iterator[pl.Series]:
    """A column of Arrow in types that Polars can compute with. A struct gives `a.b` and so on."""
    kind = cells.dtype
    if isinstance(kind, pl.BaseExtension):
        stored = cells.ext.storage()
        if kind.ext_name() == "pandas.period":
            stored = _period_starts(stored, json.loads(kind.ext_metadata() or "{}").get("freq", ""))
        yield from flat_columns(stored)
    elif isinstance(kind, pl.Struct):
        for field in cells.struct.unnest().get_columns():
            yield from flat_columns(field.alias(f"{cells.name}.{field.name}"))
    elif isinstance(kind, pl.Datetime) and kind.time_zone and kind.time_zone[0] in "+-":
        yield _in_zone(cells.to_physical().cast(pl.Datetime(kind.time_unit)), kind.time_zone)
    else:
        yield cells


def _period_starts(ordinals: pl.Series, frequency: str) -> pl.Series:
    """pandas counts periods from the one around 1970-01-01, and names the end of a year or week."""
    unit, anchor = found.groups("") if (found := _PERIOD.fullmatch(frequency)) else ("", "")
    counts = ordinals.fill_null(0).to_numpy()
    if unit in _PERIOD_MONTHS:
        starts = (counts * _PERIOD_MONTHS[unit] + _MONTHS.index(anchor or "DEC") - 11).view("M8[M]")
    elif unit == "W":
        starts = (counts * 7 - 10 + _WEEKDAYS.index(anchor or "SUN")).view("M8[D]")
    elif unit in _PERIOD_UNITS:
        starts = counts.view(f"M8[{_PERIOD_UNITS[unit]}]")
    else:
        return ordinals
    moments = pl.Series(ordinals.name, starts.astype("M8[us]"))
    return moments.set(ordinals.is_null(), None)


def _in_zone(utc: pl.Series, zone: str) -> pl.Series:
    """Polars has no zone for an offset such as +05:30, so those moments go as text that has it."""
    if offset := _OFFSET.fullmatch(zone):
        sign, hours, minutes = offset.groups()
        local = utc.dt.offset_by(f"{sign.strip('+')}{hours}h{minutes}m")
        return local.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{sign}{hours}:{minutes}")
    utc = utc.dt.replace_time_zone("UTC")
    try:
        return utc.dt.convert_time_zone(zone)
    except pl.exceptions.PolarsError:  # An object of some library, whose name says nothing.
        return utc


def categoricals(schema: Any) -> list[str]:
    """The columns of a PyArrow schema whose dictionary is in an order that somebody chose."""
    is_pandas = b"pandas" in (schema.metadata or ())
    coded = (field for field in schema if hasattr(field.type, "ordered"))
    return [field.name for field in coded if is_pandas or field.type.ordered]


def _from_arrow(table: Any) -> pl.DataFrame:
    """A PyArrow table first loses the types that Polars would fail on."""
    if not hasattr(table, "flatten") or not hasattr(table, "column_names"):
        return pl.DataFrame(table)
    while any(str(kind).startswith("struct") for kind in table.schema.types):
        table = table.flatten()
    columns, ordered = [], column_names(categoricals(table.schema))
    for name, cells in zip(column_names(table.column_names), table.columns, strict=True):
        if zone := getattr(cells.type, "tz", None):
            utc = cells.cast(f"timestamp[{cells.type.unit}]")
            columns.append(_in_zone(pl.Series(name, utc), zone))
        elif name in ordered and str(getattr(cells.type, "value_type", "")).endswith("string"):
            levels = (level for chunk in cells.chunks for level in chunk.dictionary.to_pylist())
            order = [level for level in dict.fromkeys(levels) if level is not None]
            columns.append(pl.Series(name, cells).cast(pl.String).cast(pl.Enum(order)))
        else:
            is_wide = str(cells.type).startswith("decimal256")
            columns.append(pl.Series(name, cells.cast("float64") if is_wide else cells))
    return pl.DataFrame(columns)


def _from_array(data: Any, expected: Sequence[str]) -> tuple[list[str], pl.DataFrame]:
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim == 1 and expected and not any(np.ndim(cell) for cell in array[:1]):
        array = array[:, None] if len(expected) == 1 else array[None]
    if array.ndim != 2:
        raise FitlineError(
            f"A table has rows of equal length, but this array has the shape {array.shape}."
        )
    if expected and array.shape[1] != len(expected):
        raise FitlineError(
            f"The model takes {len(expected)} columns, but the array has {array.shape[1]}. "
            "Give them in the model's order, or by name in a data frame."
        )
    names = expected or column_names([""] * array.shape[1])
    return _from_columns(zip(names, array.T, strict=True))


def _from_columns(columns: Iterable[tuple[Any, Any]]) -> tuple[list[str], pl.DataFrame]:
    header, series = list[str](), list[pl.Series]()
    for name, values in columns:
        header.append(" ".join(map(str, name)) if isinstance(name, tuple) else str(name))
        limits.check_columns(len(header))
        series.append(_series(values))
        if len(series[-1]) != len(series[0]):
            raise FitlineError(
                f"Columns must be equally long, but {quoted(header[0])} has {len(series[0])} "
                f"values and {quoted(header[-1])} has {len(series[-1])}."
            )
    return header, pl.DataFrame(dict(zip(column_names(header), series, strict=True)))


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return pl.Series(values)
    if isinstance(values, np.ndarray) and values.ndim == 1 and not np.ma.isMaskedArray(values):
        if values.dtype.kind in "mM":
            return pl.Series(values.astype(f"{values.dtype.kind}8[us]"))
        if values.dtype.kind in "biuf":
            usual = values.dtype.isnative and values.dtype.itemsize <= 8
            return pl.Series(values if usual else values.astype(float))
    values = values.tolist() if hasattr(values, "tolist") else values
    is_column = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return _from_cells(list(values) if is_column else [values])


def _from_pandas(column: Any) -> pl.Series:
    """Through Arrow only if the column is kept in it, since pandas does not require it."""
    kind = column.dtype.kind
    if hasattr(column.dtype, "pyarrow_dtype") or getattr(column.dtype, "storage", "") == "pyarrow":
        return pl.Series(column)
    if kind == "M" and column.dt.tz:
        utc = _series(column.dt.tz_convert("UTC").dt.tz_localize(None).to_numpy())
        return _in_zone(utc, str(column.dt.tz))
    if column.dtype.name.startswith("period"):
        return _series(column.dt.start_time.to_numpy())
    if isinstance(column.dtype, np.dtype) and kind != "O":
        return _series(column.to_numpy())
    if kind in "iuf":
        return pl.Series(column.to_numpy(float, na_value=np.nan), nan_to_null=True)
    if column.dtype.name == "category":
        labels = _from_cells([*column.cat.categories.tolist(), None]).cast(pl.String)
        levels = pl.Enum(labels.drop_nulls().unique(maintain_order=True))
        return labels.cast(levels).gather(column.cat.codes.to_numpy(np.int64))
    try:
        codes, values = column.factorize()
    except TypeError:  # Its cells are lists or the like.
        codes, values = column.map(str, na_action="ignore").factorize()
    return _from_cells([*values.tolist(), None]).gather(codes)


def _from_cells(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds) or (float in kinds and len(kinds) > 1):
        cells = list(map(_plain_cell, cells))
        kinds = set(map(type, cells)) - {type(None)}
    try:
        if kinds <= {int, float}:
            return pl.Series(cells, dtype=pl.Int64 if kinds == {int} else pl.Float64)
        # As text, each moment keeps its own offset.
        has_offsets = kinds == {datetime} and any(cell and cell.tzinfo for cell in cells)
        if kinds in _TYPED_CELLS and not has_offsets:
            return pl.Series(cells)
    except (OverflowError, TypeError, ValueError, pl.exceptions.PolarsError):
        pass  # Text can hold whatever Polars' own types cannot.
    texts = (
        None if cell is None else str(cell).encode(errors="replace").decode() for cell in cells
    )
    return pl.Series(list(texts), dtype=pl.String)


def _plain_cell(cell: Any) -> Any:
    if isinstance(cell, np.generic):
        cell = (cell.astype("M8[us]") if isinstance(cell, np.datetime64) else cell).item()
    return None if isinstance(cell, float) and math.isnan(cell) else cell
