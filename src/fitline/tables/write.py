"""Write rows as CSV, Parquet or a workbook, batch by batch. No text becomes a formula."""

import io
import math
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from fitline.errors import FitlineError
from fitline.execution.files import PathLike, atomic_write
from fitline.execution.spill import Spill
from fitline.execution.temporary import scratch_folder
from fitline.execution.threads import parallel_stream
from fitline.tables.chunks import WHOLE_LINE, as_strings

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t", ".tab": "\t"}
_PARQUET = (".parquet", ".pq")
_FORMULA = r"^(?:[ \t\r\n]*[-+=@＝＋－＠]|[\t\r])"
_HARMLESS = r"^ *(?:[-+] ?[$€£¥]?[0-9.,][0-9., ']*(?:[eE][-+]?[0-9]+)? ?[%$€£¥]?|-+|\+) *$"
# Codes with leading zeros and integers too long for a float are not to be turned into numbers.
_WHOLE = r"^-?(?:0|[1-9][0-9]{0,14})$"
_NUMBER = r"^-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]{1,2})?$"
SHEET_ROWS, SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767


def check_format(path: PathLike | None) -> None:
    """Refuse a kind of file that cannot be written, before the work is done."""
    if path is not None and Path(path).suffix.lower() not in (*_SEPARATORS, *_PARQUET, ".xlsx"):
        raise FitlineError(f"Cannot write {path}: end its name in .csv, .tsv, .parquet or .xlsx.")


def is_csv(path: PathLike | None) -> bool:
    return path is None or _SEPARATORS.get(Path(path).suffix.lower()) == ","


def write_table(
    frames: Iterable[pl.DataFrame], path: PathLike | None, *, from_text: bool = False
) -> None:
    """Write one or more frames of the same columns, as CSV to standard output if `path` is None.

    With `from_text`, columns of plain numbers are stored as numbers in formats that have types.
    In CSV, any frame but the first may have `WHOLE_LINE` in place of its first columns, if the
    rest are numbers.
    """
    check_format(path)
    if path is None:
        for frame in _safe_for_csv(frames):
            _write_csv(frame, text := io.BytesIO(), ",")
            write_to_standard_output([text.getvalue()])
        return
    suffix = Path(path).suffix.lower()
    with atomic_write(path) as file:
        if suffix in _SEPARATORS:
            for frame in _safe_for_csv(frames):
                _write_csv(frame, file, _SEPARATORS[suffix])
        elif suffix in _PARQUET:
            _write_parquet(*_typed(frames, from_text), file)
        else:
            _write_workbook(_typed(_within_sheet(frames), from_text)[0], file)


def write_to_standard_output(pieces: Iterable[bytes]) -> None:
    """As UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    for data in pieces:
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(data)
        else:
            sys.stdout.write(data.decode())
    sys.stdout.flush()


def _plain(cells: pl.Series) -> pl.Series:
    """In a type that CSV and sheets have."""
    kind = cells.dtype
    if kind == pl.Duration:
        return cells.dt.to_string("iso")
    is_plain = kind.is_numeric() or kind.is_temporal() or kind in (pl.Boolean, pl.Null)
    return cells if is_plain else as_strings(cells)


def _defused(cells: pl.Series) -> pl.Series:
    """An apostrophe before any text that a spreadsheet would run."""
    if cells.dtype != pl.String:
        return cells
    if cells.cast(pl.Float64, strict=False).is_finite().sum() == cells.count():
        return cells  # Quicker than the patterns, and no plain number is a formula.
    risky = cells.str.contains(_FORMULA)
    if risky.any():
        risky &= ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def has_no_formula(cells: pl.Series) -> bool:
    """Whether the cells are written as they were read. A number may have been read from -inf."""
    return math.isfinite(cells.sum()) if cells.dtype.is_numeric() else _defused(cells) is cells


def _safe_for_csv(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """A row of names and then the frames, none with a formula."""

    def safe(frame: pl.DataFrame) -> pl.DataFrame:
        if WHOLE_LINE in frame.columns:
            return frame
        return pl.DataFrame([_defused(_plain(cells)) for cells in frame.get_columns()])

    first = next(frames := iter(frames))
    names = pl.Series(first.columns).to_frame().transpose()
    return parallel_stream(safe, chain([names, first], frames))


def _write_csv(frame: pl.DataFrame, file: BinaryIO, separator: str) -> None:
    quoting: Any = "never" if WHOLE_LINE in frame.columns else "necessary"
    frame.write_csv(file, separator=separator, include_header=False, quote_style=quoting)


def _typed(
    frames: Iterable[pl.DataFrame], from_text: bool
) -> tuple[Iterator[pl.DataFrame], pl.Schema]:
    """The frames again and their types, which only the last row settles."""
    store, places, schema = Spill(), [], pl.Schema()
    fits: dict[str, list[str]] = {}
    for frame in frames:
        objects = [as_strings(cells) for cells in frame.get_columns() if cells.dtype == pl.Object]
        frame = frame.with_columns(objects)
        places.append(store.put(frame))
        schema = frame.schema
        for cells in frame.get_columns():
            if from_text and cells.dtype == pl.String:
                patterns = fits.get(cells.name, [_WHOLE, _NUMBER])
                fits[cells.name] = [one for one in patterns if cells.str.contains(one).all()]
    for name, patterns in fits.items():
        if patterns:
            schema[name] = pl.Int64() if _WHOLE in patterns else pl.Float64()
    return (store.get(place).cast(schema) for place in places), schema


def _write_parquet(frames: Iterator[pl.DataFrame], schema: pl.Schema, file: BinaryIO) -> None:
    try:
        # Polars has no stable way to stream frames into one file, so pyproject.toml pins it.
        register_io_source(lambda *_: frames, schema=schema).sink_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error)) from error


def _within_sheet(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    rows = 0
    for frame in frames:
        rows += frame.height
        frame = pl.DataFrame([_plain(series) for series in frame.get_columns()])
        texts = (cells for cells in frame.get_columns() if cells.dtype == pl.String)
        too_long = any((cells.str.len_chars() > _SHEET_CELL).any() for cells in texts)
        if rows > SHEET_ROWS or frame.width > SHEET_COLUMNS or too_long:
            raise FitlineError(
                f"A worksheet holds at most {SHEET_ROWS:,} rows, {SHEET_COLUMNS:,} columns and "
                f"{_SHEET_CELL:,} characters in a cell. Write .csv or .parquet instead."
            )
        yield frame


def _write_workbook(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    import xlsxwriter

    first = next(frames)
    rows = (row for frame in chain([first], frames) for row in frame.iter_rows())
    with scratch_folder() as scratch:
        settings = {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(file, settings)
        sheet = book.add_worksheet()
        layouts = {"Date": "yyyy-mm-dd", "Datetime": "yyyy-mm-dd hh:mm:ss", "Time": "hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": how}) for kind, how in layouts.items()}
        column_styles = [styles.get(kind.base_type().__name__) for kind in first.dtypes]
        sheet.freeze_panes(1, 0)
        for place, name in enumerate(first.columns):
            least = 19 if column_styles[place] else 10
            sheet.set_column(place, place, min(40, max(len(name) + 2, least)))
        for number, row in enumerate(chain([first.columns], rows)):
            for place, cell in enumerate(row):
                write_cell(sheet, number, place, cell, column_styles[place])
        try:
            book.close()
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(str(error)) from error


def write_cell(sheet: Any, row: int, column: int, cell: Any, style: Any) -> None:
    if isinstance(cell, str):
        if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for markup.
            sheet.write_rich_string(row, column, "<", "r", cell[2:])
        else:
            sheet.write_string(row, column, cell)
    elif cell in (math.inf, -math.inf) or (isinstance(cell, int) and abs(cell) >= 10**15):
        sheet.write_string(row, column, str(cell))
    elif cell is not None and cell == cell:
        sheet.write(row, column, cell, style)
