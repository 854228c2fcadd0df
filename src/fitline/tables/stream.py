"""Rows as they arrive: from files a batch at a time, and from a pipe before it ends."""

import io
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from fitline.budgets.reading import PIPE_BATCH_BYTES, PIPE_READ_BYTES
from fitline.errors import FitlineError
from fitline.execution.forking import claim_polars_threads
from fitline.execution.threads import parallel_stream
from fitline.tables import limits
from fitline.tables.accounts import with_encoding_notice
from fitline.tables.chunks import Input, Parsed, ReadRequest
from fitline.tables.formats.content import Held, encoding_of
from fitline.tables.formats.delimited import open_delimited, read_head
from fitline.tables.formats.detect import is_file_like, open_content, open_files, stream_of
from fitline.tables.formats.records import json_lines, open_json
from fitline.tables.frames import memory_input

HEAD_ROWS = 1000
"""The rows of a pipe by which its columns get their roles."""
_HEAD_SECONDS, _LEAST_HEAD_LINES = 1.0, 4
_TICK_SECONDS = 0.2
_MOST_QUOTED_LINES = 20


@dataclass(frozen=True)
class Stream:
    about: Input
    """Its name, columns and conventions."""
    batches: Callable[[], Iterator[Parsed]]
    """While a pipe is silent, batches without rows keep coming."""
    path: Path | None = None
    """Of a file, which can be read again."""
    is_live: bool = False
    """Its rows are yet to come, so `about.parts` does not have them."""


def open_streams(data: Any, request: ReadRequest) -> list[Stream]:
    """One stream for each file, or one for a pipe or a table in memory."""
    claim_polars_threads()
    request = replace(request, forgiving=True)
    if not is_file_like(data):
        return [_stored(memory_input(data, request))]
    streams = []
    for given in data if isinstance(data, list | tuple) else [data]:
        if found := stream_of(given):
            name, pipe = found
            # A thread that waits within standard input's buffer would hold up Python's exit.
            unbuffered = pipe if pipe is given else getattr(pipe, "raw", pipe)
            streams.append(_open_pipe(name, unbuffered, request))
        elif Path(given).is_fifo():
            streams.append(_open_pipe(Path(given).name, io.FileIO(given), request))
        else:
            streams += map(_stored, *reversed(open_files(given, request)))
    return streams


def _stored(about: Input, path: Path | None = None) -> Stream:
    return Stream(about, lambda: parallel_stream(lambda part: part(), about.parts), path)


def _arrivals(name: str, pipe: IO[Any]) -> Iterator[bytes]:
    """All that has come since the last time, which after a short wait may be nothing."""
    waiting: queue.Queue[bytes | Exception] = queue.Queue(PIPE_BATCH_BYTES // PIPE_READ_BYTES)
    read = pipe.readline if isinstance(pipe, io.TextIOBase) else getattr(pipe, "read1", pipe.read)

    def fetch() -> None:
        try:
            while block := read(PIPE_READ_BYTES):
                waiting.put(block.encode(errors="replace") if isinstance(block, str) else block)
            waiting.put(EOFError())
        except (OSError, ValueError) as error:
            waiting.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    while True:
        blocks, size, due = list[bytes](), 0, time.monotonic() + _TICK_SECONDS
        while size < PIPE_BATCH_BYTES and (left := due - time.monotonic()) > 0:
            try:
                block = waiting.get(timeout=left)
            except queue.Empty:
                break
            if isinstance(block, Exception):
                yield b"".join(blocks)
                if isinstance(block, EOFError):
                    return
                raise FitlineError(f"Cannot read {name}: {block}.") from block
            blocks.append(block)
            size += len(block)
        yield b"".join(blocks)


def _open_pipe(name: str, pipe: IO[Any], request: ReadRequest) -> Stream:
    arrivals, head, due, has_ended = _arrivals(name, pipe), b"", math.inf, False
    least, encoding = _LEAST_HEAD_LINES + (request.options.header or 0), request.options.encoding
    for block in arrivals:
        head += block
        lines = head.count(b"\n")
        if lines >= least:
            due = min(due, time.monotonic() + _HEAD_SECONDS)
        if lines > 2 * HEAD_ROWS or time.monotonic() > due or len(head) > limits.MAX_LINE_BYTES:
            break
    else:
        has_ended = True
    held, first = Held(), head.lstrip().partition(b"\n")[0].strip()
    limits.check_line(len(first), name)
    is_json = first.startswith(b"{") and first.endswith(b"}")
    is_document = first in (b"[", b"{") or first.startswith(b"[{")
    if has_ended or is_document or b"\0" in head[:16]:
        # Only lines of text can be read before their end.
        return _stored(open_content(held.add(name, chain([head], arrivals)), request, held))
    so_far = head[: head.rfind(b"\n") + 1]
    # Once and for all: else one bad byte would change how the good lines around it are read.
    with suppress(FitlineError):
        encoding = encoding or encoding_of(so_far, name)
    parse: Callable[[Callable[[], bytes]], Parsed]
    if is_json:
        about, offset, quote = open_json(held.add(name, [so_far]), encoding, True), 0, b""
        parse = partial(json_lines, name, encoding, about.names, forgiving=True)
    else:
        found = read_head(so_far, name, request, encoding)
        about = open_delimited(held.add(name, [so_far]), encoding, request)
        about = replace(about, notices=found.about.notices)
        parse, offset, quote = found.parser.load, found.offset, found.parser.dialect.quote.encode()
    about = with_encoding_notice(about, encoding, request.options.encoding)
    runs = _whole_rows(chain([head[offset:]], arrivals), quote)
    nothing = Parsed(pl.DataFrame())
    batches = (parse(partial(bytes, run)) if run else nothing for run in runs)
    return Stream(about, lambda: batches, is_live=True)


def _whole_rows(blocks: Iterator[bytes], quote: bytes) -> Iterator[bytes]:
    """The blocks, cut between rows. A line past the limit is cut short, and so counts as bad."""
    rest, is_skipping = b"", False
    for block in blocks:
        if is_skipping:
            is_skipping = b"\n" not in block
            block = b"" if is_skipping else block[block.index(b"\n") :]
        text = rest + block
        end = cut = text.rfind(b"\n") + 1
        if quote and quote in text and text.count(quote, 0, end) % 2:
            # The last lines may be within a quoted cell, unless the quote has been open too long.
            for _ in range(_MOST_QUOTED_LINES):
                cut = text.rfind(b"\n", 0, max(cut - 1, 0)) + 1
                if text.count(quote, cut, end) % 2:
                    end = cut
                    break
        rest = text[end:]
        if len(rest) > limits.MAX_LINE_BYTES:
            rest, is_skipping = b"...", True
        yield text[:end]
    yield rest
