"""Parquet and Arrow files, read a run of rows at a time."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, Parsed
from fitline.tables.formats.content import Content
from fitline.tables.frames import frame_input, named, unnamed
from fitline.tables.values.names import column_names

_LARGE_BYTES = 2**27


@dataclass(frozen=True)
class _Reader:
    name: str
    place: Path | bytes
    is_parquet: bool

    def scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if self.is_parquet else pl.scan_ipc
        return scan(self.place, glob=False, hive_partitioning=False)

    def load(self, names: tuple[str, ...], step: int, start: int, rows: int) -> Parsed:
        try:
            # Polars maps a whole row group of each column it reads, and groups can be huge.
            groups = (range(at, min(at + step, len(names))) for at in range(0, len(names), step))
            frames = (self.scan().select(pl.nth(g)).slice(start, rows).collect() for g in groups)
            return Parsed(named(pl.DataFrame([c for frame in frames for c in frame]), names))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged(self.name, error) from error


def damaged(name: str, error: BaseException) -> FitlineError:
    reason = "".join(str(error).splitlines()[:1])[:200].rstrip(".") or type(error).__name__
    return FitlineError(f"{name} is damaged or cut short ({reason}). Save or copy it again.")


def open_columnar(content: Content, is_parquet: bool) -> Input:
    reader = _Reader(content.name, content.whole(), is_parquet)
    header = reader.scan().collect_schema().names()
    limits.check_columns(len(header))
    rows, names = reader.scan().select(pl.len()).collect().item(), column_names(header)
    # A constant column takes no room in these formats, so even a real table may pack very well.
    limits.check_expansion(content.name, 2 * content.size, rows * len(names))
    step = reading.batch_rows(max(8 * len(names), content.size / max(rows, 1)))
    at_once = len(names) or 1
    if content.size > _LARGE_BYTES:
        at_once = len(names) // 5 + 1
    load = partial(reader.load, names, at_once)
    parts = [partial(load, start, step) for start in range(0, max(rows, 1), step)]
    kind, size = "Parquet" if is_parquet else "Arrow", max(content.size, 8 * rows * len(names))
    return Input(content.name, kind, names, parts, size, unnamed(header, names))


def open_arrow_stream(content: Content) -> Input:
    frame = pl.read_ipc_stream(content.whole())
    return frame_input(frame.columns, frame, content.name, "Arrow")
