"""Find the files, and tell the format of each."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from fitline.tables.chunks import Input, Request
from fitline.tables.frames import frame_input


def is_file_like(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or (
        isinstance(data, list | tuple) and bool(data) and all(map(is_file_like, data))
    )


def find_files(data: Any) -> tuple[Path, ...]:
    return tuple(map(Path, data if isinstance(data, list | tuple) else [data]))


def open_files(files: tuple[Path, ...], request: Request) -> list[Input]:
    frames = [pl.read_csv(file, infer_schema=False) for file in files]
    return [frame_input(f.columns, f, p.name, "CSV") for f, p in zip(frames, files, strict=True)]
