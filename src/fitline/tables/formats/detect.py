"""Find the files, and tell the format of each from its first bytes."""

import glob
import importlib
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from fitline.errors import FitlineError
from fitline.execution.forking import claim_polars_threads
from fitline.tables.chunks import Input, Original, Parsed, ReadRequest
from fitline.tables.formats.columnar import damaged, open_arrow_stream, open_columnar
from fitline.tables.formats.content import Content, Held, as_lines, stream_blocks, unpacked
from fitline.tables.formats.delimited import open_delimited
from fitline.tables.formats.records import is_json, open_json
from fitline.tables.values.names import quoted_list

_ZIP = b"PK\x03\x04"
_PACKERS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9]1AY": "bz2", rb"\xfd7zXZ": "lzma"}
_TABLE_FILE = re.compile(
    r".*\.(csv|tsv|tab|parquet|pq|arrow|feather|ipc|jsonl|ndjson|xlsx|xlsm|xls)(\.(gz|bz2|xz))?",
    re.IGNORECASE,
)
_TEXT_FILE = re.compile(r"(?!readme|licen[cs]e).*\.(txt|dat|data|json|gz|zip)|part-\d+", re.I)


def is_file_like(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(one, str | os.PathLike) for one in data)
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def open_files(data: Any, request: ReadRequest) -> tuple[tuple[Path, ...], list[Input]]:
    """The files that the paths stand for, and each file or stream opened."""
    claim_polars_threads()
    files, inputs, held = [], [], Held()
    for given in data if isinstance(data, list | tuple) else [data]:
        if not isinstance(given, str | os.PathLike):
            inputs.append(open_content(held.add("<stream>", stream_blocks(given)), request, held))
        elif os.fspath(given) == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise FitlineError("Nothing is piped to standard input. Give a file instead of -.")
            blocks = stream_blocks(getattr(sys.stdin, "buffer", sys.stdin))
            inputs.append(open_content(held.add("standard input", blocks), request, held))
        else:
            root = Path(os.path.expanduser(given))  # noqa: PTH111
            try:
                for path in _expand(root, os.fspath(given)):
                    files.append(path)
                    found = open_content(_content(path, held), request, held)
                    inputs.append(_with_partitions(found, path, root))
            except OSError as error:
                raise FitlineError(f"Cannot read {str(root)[:200]}: {error.strerror}.") from error
    return tuple(files), inputs


def _in_order(paths: list[Path]) -> list[Path]:
    """So that part-2 comes before part-10."""
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def _table_files(names: list[str]) -> list[str]:
    shown = [n for n in names if not any(part[0] in "._~" for part in Path(n).parts)]
    sure = [name for name in shown if _TABLE_FILE.fullmatch(name)]
    return sure or [name for name in shown if _TEXT_FILE.fullmatch(Path(name).name)]


def _expand(path: Path, given: str) -> list[Path]:
    if path.is_dir() and given:
        inside = [str(one.relative_to(path)) for one in path.rglob("*") if one.is_file()]
        if not (names := _table_files(inside)):
            raise FitlineError(f"The folder {path} holds no table files. Name the file to read.")
        return _in_order([path / name for name in names])
    if path.exists() and given:
        return [path]
    if matches := glob.glob(str(path)) if "*" in given else []:  # noqa: PTH207
        return _in_order([Path(match) for match in matches])
    advice = "Download it first." if "://" in given else "Check its name and folder."
    raise FitlineError(f"There is no file {given[:200]!r}. {advice}")


def _content(path: Path, held: Held) -> Content:
    if path.is_file():
        return Content(path.name, path.absolute(), path.stat().st_size)
    with path.open("rb") as pipe:
        return held.add(path.name, stream_blocks(pipe))


def _with_partitions(found: Input, path: Path, root: Path) -> Input:
    """Folders named like `year=2020` give their files a column."""
    folders = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
    pairs = (folder.partition("=") for folder in folders)
    values = {key: unquote(value) for key, _, value in pairs if key and value}
    values = {key: value for key, value in values.items() if key not in found.names}
    if not values:
        return found
    parts = [partial(_with_constants, part, values) for part in found.parts]
    return replace(found, names=(*found.names, *values), parts=parts)


def _with_constants(part: Callable[[], Parsed], values: dict[str, str]) -> Parsed:
    parsed = part()
    constants = [
        pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String).alias(name)
        for name, value in values.items()
    ]
    original = parsed.original and Original(parsed.original.frame().with_columns(constants))
    return replace(parsed, frame=parsed.frame.with_columns(constants), original=original)


@contextmanager
def _blaming(content: Content) -> Iterator[None]:
    """The libraries for binary formats each fail in ways of their own on a damaged file."""
    try:
        yield
    except (FitlineError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # A panic in Rust is no `Exception`.
        raise damaged(content.name, error) from error


def open_content(content: Content, request: ReadRequest, held: Held) -> Input:
    with _blaming(content):
        content = _unpack(content, held)
        head, tail = content.read(0, 8), content.read(max(0, content.size - 5), content.size)
        if head.startswith((_ZIP, b"\xd0\xcf\x11\xe0")):
            from fitline.tables.formats.workbook import open_workbook

            return open_workbook(content, request)
        if head.startswith((b"PAR1\x15", b"ARROW1\0")) or tail == b"\0PAR1":
            return open_columnar(content, is_parquet=head.startswith(b"PAR1"))
        if head.startswith(b"\xff\xff\xff\xff"):
            return open_arrow_stream(content)
    content, encoding = as_lines(content, request.options.encoding, held)
    head = content.read(0, 4096)
    if is_json(head):
        return open_json(content, encoding, request.forgiving)
    if re.match(rb"\s*<(!doctype|html|\?xml|table)|%PDF", head, re.IGNORECASE):
        raise FitlineError(f"{content.name} is a web page or document. Save the table as CSV.")
    return open_delimited(content, encoding, request)


def _unpack(content: Content, held: Held) -> Content:
    """A compressed file's bytes, or those of the one table in a zip file."""
    head = content.read(0, 8)
    for magic, module in _PACKERS.items():
        if re.match(magic, head):
            return unpacked(content, importlib.import_module(module).open, held)
    if not head.startswith(_ZIP):
        return content
    with content.open() as file, zipfile.ZipFile(file) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" in members:
        return content
    if len(names := _table_files(members)) != 1:
        what = f"holds {quoted_list(names)}" if names else "is no xlsx workbook and holds no table"
        raise FitlineError(f"{content.name} {what}. Unpack it, or save the table as CSV or xlsx.")
    return unpacked(content, lambda file: zipfile.ZipFile(file).open(names[0]), held)
