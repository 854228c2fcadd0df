"""Find the files, and tell the format of each from its first bytes."""

import glob
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import polars as pl

from fitline.errors import FitlineError
from fitline.tables.chunks import Input, Parsed, Request
from fitline.tables.formats.columnar import damaged, open_arrow_stream, open_columnar
from fitline.tables.formats.content import Content, as_lines, stream_blocks, unpacked
from fitline.tables.formats.delimited import open_delimited
from fitline.tables.formats.records import is_json, open_json
from fitline.tables.names import quoted_list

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


def open_files(data: Any, request: Request) -> tuple[tuple[Path, ...], list[Input]]:
    """The files that the paths stand for, and each file or stream opened."""
    files, inputs = [], []
    for given in data if isinstance(data, list | tuple) else [data]:
        if not isinstance(given, str | os.PathLike):
            inputs.append(_open(Content.of("The stream", stream_blocks(given)), request))
        elif given == "-" or given == Path("-"):
            if sys.stdin is None or sys.stdin.isatty():
                raise FitlineError("Nothing is piped to standard input. Give a file instead of -.")
            blocks = stream_blocks(getattr(sys.stdin, "buffer", sys.stdin))
            inputs.append(_open(Content.of("standard input", blocks), request))
        else:
            root = Path(os.path.expanduser(given))  # noqa: PTH111
            try:
                for path in _expand(root, os.fspath(given)):
                    files.append(path)
                    inputs.append(_with_partitions(_open(_content(path), request), path, root))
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


def _content(path: Path) -> Content:
    if path.is_file():
        return Content(path.name, path.absolute(), path.stat().st_size)
    with path.open("rb") as pipe:
        return Content.of(path.name, stream_blocks(pipe))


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
    original = None if parsed.original is None else parsed.original.with_columns(constants)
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


def _open(content: Content, request: Request, may_be_packed: bool = True) -> Input:
    head = content.read(0, 16)
    with _blaming(content):
        packers = [module for magic, module in _PACKERS.items() if re.match(magic, head)]
        if packers and may_be_packed:
            inner = unpacked(content, importlib.import_module(packers[0]).open)
        elif head.startswith(b"PK\x03\x04"):
            inner = _from_archive(content, may_be_packed)
        else:
            inner = content
        if inner is content:
            if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
                from fitline.tables.formats.workbook import open_workbook

                return open_workbook(content, request)
            if (
                head.startswith((b"PAR1\x15", b"ARROW1\0"))
                or content.read(max(0, content.size - 5), content.size) == b"\0PAR1"
            ):
                return open_columnar(content, is_parquet=head.startswith(b"PAR1"))
            if head.startswith(b"\xff\xff\xff\xff"):
                return open_arrow_stream(content)
    if inner is not content:
        return _open(inner, request, may_be_packed=False)
    content, encoding = as_lines(content, request.options.encoding)
    head = content.read(0, 4096)
    if is_json(head):
        return open_json(content, encoding)
    if re.match(rb"\s*<(!doctype|html|\?xml|table)|%PDF", head, re.IGNORECASE):
        raise FitlineError(f"{content.name} is a web page or document. Save the table as CSV.")
    return open_delimited(content, encoding, request)


def _from_archive(content: Content, may_be_packed: bool) -> Content:
    """The one table in a zip file, or the file itself if it is a workbook."""
    import zipfile

    from fitline.tables.formats.workbook import check_archive

    with content.open() as file, zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" in archive.namelist():
            check_archive(content, archive)
            return content
        names = _table_files(archive.namelist())
    if len(names) != 1 or not may_be_packed:
        held = f"holds {quoted_list(names)}" if names else "is no xlsx workbook and holds no table"
        raise FitlineError(f"{content.name} {held}. Unpack it, or save the table as CSV or xlsx.")

    def opener(file: IO[bytes]) -> IO[bytes]:
        return zipfile.ZipFile(file).open(names[0])

    return unpacked(content, opener)
