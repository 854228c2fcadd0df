"""Find the files, and tell the format of each from its first bytes."""

import importlib
import os
import sys
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

from fitline.budgets.reading import HEAD_BYTES
from fitline.errors import FitlineError
from fitline.execution.forking import claim_polars_threads
from fitline.tables.accounts import with_encoding_notice
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats import signatures
from fitline.tables.formats.columnar import open_columnar
from fitline.tables.formats.content import Content, Held, as_lines, stream_blocks, unpacked
from fitline.tables.formats.delimited import open_delimited
from fitline.tables.formats.guard import blaming, native_reading
from fitline.tables.formats.paths import expand, shared_depth, table_files, with_partitions
from fitline.tables.formats.records import is_json, open_json
from fitline.tables.values.names import quoted_list

_MOST_ARCHIVES = 2
"""A download may be a zip file of a gzip file. An archive can even hold itself."""


def is_file_like(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and all(isinstance(one, str | os.PathLike) for one in data)
    return isinstance(data, str | os.PathLike) or hasattr(type(data), "read")


def open_files(data: Any, request: ReadRequest) -> tuple[tuple[Path, ...], list[Input]]:
    """The files that the paths stand for, and each file or stream opened."""
    claim_polars_threads()
    files, inputs, held = [], [], Held()
    sources = data if isinstance(data, list | tuple) else [data]
    depth = shared_depth([_path(one) for one in sources if isinstance(one, str | os.PathLike)])
    for given in sources:
        if stream := stream_of(given):
            name, file = stream
            inputs.append(open_content(held.add(name, stream_blocks(file)), request, held))
            continue
        root = _path(given)
        try:
            for path in expand(root, os.fspath(given)):
                files.append(path)
                found = open_content(_content(path, held), request, held)
                inputs.append(with_partitions(found, path, depth, request.expected))
        except OSError as error:
            raise FitlineError(f"Cannot read {str(root)[:200]}: {error.strerror}.") from error
    return tuple(files), inputs


def stream_of(given: Any) -> tuple[str, IO[Any]] | None:
    """The name and the bytes of an open file, or of standard input for "-"."""
    if not isinstance(given, str | os.PathLike):
        return "<stream>", given
    if os.fspath(given) != "-":
        return None
    if sys.stdin is None or sys.stdin.isatty():
        raise FitlineError("Nothing is piped to standard input. Give a file instead of -.")
    return "standard input", getattr(sys.stdin, "buffer", sys.stdin)


def _path(given: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(given))  # noqa: PTH111


def _content(path: Path, held: Held) -> Content:
    if path.is_file():
        return Content(path.name, path.absolute(), path.stat().st_size)
    with path.open("rb") as pipe:
        return held.add(path.name, stream_blocks(pipe))


def open_content(content: Content, request: ReadRequest, held: Held) -> Input:
    with blaming(content.name):
        content, format = _unpacked(content, held)
        if format:
            return _open_binary(content, format, request)
    signatures.refuse_other(content.name, content.read(0, HEAD_BYTES))
    content, encoding = as_lines(content, request.options.encoding, held)
    if is_json(head := content.read(0, HEAD_BYTES)):
        found = open_json(content, encoding, request.forgiving)
    else:
        signatures.refuse_other(content.name, head)  # It may show only once decoded.
        found = open_delimited(content, encoding, request)
    return with_encoding_notice(found, encoding, request.options.encoding)


def _open_binary(content: Content, format: str, request: ReadRequest) -> Input:
    """A format's library is imported only for a file that needs it."""
    if format == "workbook":
        from fitline.tables.formats.workbook import open_workbook

        with native_reading:
            return open_workbook(content, request)
    if format == "SQLite":
        from fitline.tables.formats.database import open_database

        return open_database(content, request)
    if format.startswith(("Parquet", "Arrow")):
        return open_columnar(content, format)
    from fitline.tables.formats.statistical import open_statistical

    return open_statistical(content, format, request)


def _unpacked(content: Content, held: Held) -> tuple[Content, str | None]:
    """The bytes of the table within any archives, and its format unless it may be text."""
    for _ in range(_MOST_ARCHIVES + 1):
        format = signatures.format_of(content.read(0, 128))
        if format in ("gzip", "bz2", "lzma"):
            content = unpacked(content, importlib.import_module(format).open, held)
        elif format != "zip":
            # Parquet without rows has nothing but its footer.
            is_bare = content.read(max(0, content.size - 5), content.size) == b"\0PAR1"
            return content, format or ("Parquet" if is_bare else None)
        elif member := _only_table(content):
            content = unpacked(content, partial(_member, member), held)
        else:
            return content, "workbook"
    raise FitlineError(f"{content.name} is an archive within archives. Unpack it first.")


def _member(name: str, file: IO[bytes]) -> IO[bytes]:
    return zipfile.ZipFile(file).open(name)


def _only_table(content: Content) -> str | None:
    """The name of the one table in a zip file, or `None` if the file is a workbook."""
    with content.open() as file, zipfile.ZipFile(file) as archive:
        members = archive.namelist()
    if "xl/workbook.xml" in members or {"mimetype", "content.xml"} <= {*members}:
        return None
    if len(names := table_files(members)) == 1:
        return names[0]
    signatures.refuse_archive(content.name, members)
    what = f"holds {quoted_list(names)}" if names else "is no workbook and holds no table"
    raise FitlineError(f"{content.name} {what}. Unpack it, or save the table as CSV or xlsx.")
