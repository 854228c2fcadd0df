"""What the user's names stand for: the files of a folder or pattern, and a sheet in a file."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fitline.errors import FitlineError
from fitline.tables.chunks import Input, Parsed
from fitline.tables.values.names import match_names, quoted, quoted_list

_TABLE_FILE = re.compile(
    r".*\.(csv|tsv|tab|parquet|pq|arrow|feather|ipc|jsonl|ndjson|xlsx|xlsm|xls|ods|dta|sav"
    r"|zsav|sas7bdat|xpt|sqlite3?)(\.(gz|bz2|xz))?",
    re.IGNORECASE,
)
_TEXT_FILE = re.compile(r"(?!readme|licen[cs]e).*\.(txt|dat|data|json|gz|zip)|part-\d+", re.I)


def table_files(names: Iterable[str]) -> list[str]:
    """Those of a folder's or an archive's files that hold its tables."""
    shown = [n for n in names if not any(part[0] in "._~" for part in Path(n).parts)]
    sure = [name for name in shown if _TABLE_FILE.fullmatch(name)]
    return sure or [name for name in shown if _TEXT_FILE.fullmatch(Path(name).name)]


def expand(path: Path, given: str) -> list[Path]:
    """The files in their natural order, in which part-2 comes before part-10."""
    if path.exists() and given:
        if not (files := _inside(path) if path.is_dir() else [path]):
            raise FitlineError(f"The folder {path} holds no table files. Name the file to read.")
    elif path.name == "**" and path.parent.is_dir():
        return expand(path.parent, given)
    else:
        matches = map(Path, glob.glob(str(path), recursive=True) if given else [])  # noqa: PTH207
        found = (_inside(one) if one.is_dir() else [one] for one in matches)
        # Such as _SUCCESS, which Spark leaves beside the parts of a table.
        files = [f for some in found for f in some if f.name[0] != "_" or path.name[0] == "_"]
    if not files:
        advice = "Download it first." if "://" in given else "Check its name and folder."
        raise FitlineError(f"There is no file {given[:200]!r}. {advice}")
    return sorted(set(files), key=lambda one: re.sub(r"\d+", lambda n: n[0].zfill(20), str(one)))


def _inside(folder: Path) -> list[Path]:
    names = (str(one.relative_to(folder)) for one in folder.rglob("*") if one.is_file())
    return [folder / name for name in table_files(names)]


def shared_depth(paths: Sequence[Path]) -> int:
    """How many folders, counted from the root, the paths or patterns spell out alike."""
    fixed = [
        path.parts if os.path.exists(path) else tuple(takewhile(_is_literal, path.parts))  # noqa: PTH110
        for path in map(Path.absolute, paths)
    ]
    return len(list(takewhile(lambda parts: len({*parts}) == 1, zip(*fixed, strict=False))))


def with_partitions(found: Input, path: Path, depth: int, expected: Sequence[str]) -> Input:
    """Folders named like `year=2020` add a column: those past `depth`, and any that a model has."""
    pairs = enumerate(folder.partition("=") for folder in path.absolute().parts[:-1])
    values = {
        key: unquote(value)
        for at, (key, _, value) in pairs
        if key and value and (at >= depth or key in expected)
    }
    values = {key: value for key, value in values.items() if key not in found.names}
    if not values:
        return found
    parts = [partial(_with_constants, part, values) for part in found.parts]
    return replace(found, names=(*found.names, *values), parts=parts)


def _is_literal(part: str) -> bool:
    return glob.escape(part) == part


def _with_constants(part: Callable[[], Parsed], values: dict[str, str]) -> Parsed:
    constants = [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in values.items()
    ]
    return part().changed(lambda frame: frame.with_columns(constants))


def find_sheet(wanted: str, names: Sequence[str], file: str, noun: str) -> str:
    """The sheet or table that --sheet gives by its name or its number."""
    wanted = str(wanted)
    by_number = names[int(wanted) - 1 :][:1] if wanted.isdecimal() and int(wanted) else []
    if not (chosen := list(match_names([wanted], names).values()) or by_number):
        raise FitlineError(
            f"{file} has no {noun} {quoted(wanted)}. Its {noun}s are {quoted_list(names, 12)}."
        )
    return chosen[0]
