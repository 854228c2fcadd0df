"""The bytes of an input, readable in any order: unpacked, and in an encoding that can be cut."""

import codecs
import io
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.tables import limits

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


class Held:
    """Bytes that cannot be read twice where they come from, in one private file once large."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(reading.BATCH_BYTES, prefix="fitline-")  # noqa: SIM115
        self._lock = threading.Lock()
        self._end = 0
        weakref.finalize(self, self._file.close)

    def add(self, name: str, blocks: Iterable[bytes]) -> "Content":
        start = self._end
        for block in blocks:
            try:
                with self._lock:
                    self._file.seek(self._end)
                    self._end += self._file.write(block)
                    self._file.flush()
            except OSError as error:
                raise FitlineError(
                    f"Cannot hold the input in {tempfile.gettempdir()}: {error.strerror}. "
                    "Free some space there, or set TMPDIR to a folder that has room."
                ) from error
        return Content(name, self, self._end - start, start)

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)


@dataclass(frozen=True)
class Content:
    name: str
    place: Path | Held
    size: int
    offset: int = 0

    def read(self, start: int, end: int) -> bytes:
        size = max(0, min(end, self.size) - start)
        if isinstance(self.place, Held):
            return self.place.read(self.offset + start, size)
        try:
            with self.place.open("rb") as file:
                file.seek(start)
                data = file.read(size)
        except OSError as error:
            raise FitlineError(f"Cannot read {self.place}: {error.strerror}.") from error
        if len(data) < size:
            raise FitlineError(f"{self.place} shrank while it was being read. Try again.")
        return data

    def whole(self) -> Path | bytes:
        """For a library that takes either."""
        return self.place if isinstance(self.place, Path) else self.read(0, self.size)

    def open(self) -> IO[bytes]:
        whole = self.whole()
        return whole.open("rb") if isinstance(whole, Path) else io.BytesIO(whole)


@dataclass(frozen=True)
class Span:
    """Reads a run of bytes. A worker is sent the path or, if there is none, the bytes."""

    content: Content
    start: int
    end: int

    def __call__(self) -> bytes:
        return self.content.read(self.start, self.end)

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.content.place, Held):
            return partial, (bytes, self())
        return Span, (self.content, self.start, self.end)


def stream_blocks(stream: IO[Any]) -> Iterator[bytes]:
    # `read` waits for a full block, and would meanwhile sit on a Ctrl-C.
    while block := getattr(stream, "read1", stream.read)(reading.BLOCK_BYTES):
        yield block.encode(errors="replace") if isinstance(block, str) else block


def unpacked(content: Content, opener: Callable[[IO[bytes]], Any], held: Held) -> Content:
    def blocks() -> Iterator[bytes]:
        size = 0
        with content.open() as file, opener(file) as stream:
            for block in stream_blocks(stream):
                size += len(block)
                limits.check_expansion(content.name, file.tell(), size)
                yield block

    return held.add(content.name, blocks())


def encoding_of(sample: bytes, name: str) -> str | None:
    """UTF-8, UTF-16 or Windows-1252, or `None` while the bytes are only ASCII."""
    is_wide = sample.count(0) > len(sample) / 8
    if sample.isascii() and not is_wide:
        return None
    from charset_normalizer import from_bytes

    # A table is not prose, so no candidate is turned down for looking unlike a language.
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    possible = {encoding for match in matches for encoding in match.could_be_from_charset}
    if is_wide:
        order = ["utf_16", "utf_16_be" if sample[::2].count(0) > len(sample) / 8 else "utf_16_le"]
    else:
        order = ["utf_8", "utf_16", "cp1252"]
    for encoding in order:
        if encoding in possible:
            return encoding
    raise FitlineError(
        f"{name} is not a table in a known format, nor text in UTF-8, UTF-16 or Windows-1252. "
        "If it is text, name its encoding with --encoding."
    )


def _undecodable(name: str, encoding: str) -> FitlineError:
    return FitlineError(f"{name} is not all {encoding} text. Name its encoding with --encoding.")


def as_utf8(data: bytes, encoding: str | None, name: str) -> bytes:
    """Whole lines in UTF-8. Without an `encoding`, the lines themselves must show it."""
    if data.isascii():
        return data
    encoding = encoding or encoding_of(data, name) or "utf_8"
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise _undecodable(name, encoding) from None
    return data if encoding == "utf_8" else text.encode(errors="replace")


def forgiven(data: bytes, encoding: str | None, stand_in: bytes) -> bytes:
    """Whole lines in UTF-8 come what may, with `stand_in` for each that is past the cell limit."""
    half = limits.MAX_CELL_BYTES // 2  # A line past the limit covers a whole run of this size.
    if any(data.find(b"\n", at, at + half) < 0 for at in range(0, len(data) - half, half)):
        lines = data.split(b"\n")
        data = b"\n".join(stand_in if len(one) > limits.MAX_CELL_BYTES else one for one in lines)
    try:
        return as_utf8(data, encoding, "")
    except FitlineError:
        return data.decode(encoding or "utf_8", "replace").encode(errors="replace")


def as_lines(content: Content, encoding: str | None, held: Held) -> tuple[Content, str | None]:
    """The text with lines that end in the byte of a line feed, and the encoding it is then in."""
    head = content.read(0, 2**16)
    if encoding is None:
        wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head[:2]
        # The sample must not end within a character, as its last line may.
        cut = head.rfind(b"\n") if len(head) < content.size else len(head)
        sample = head[: cut & ~1] if wide else head[: max(*map(head.rfind, b"\r\n"), 0)]
        encoding = encoding_of(sample, content.name)
    else:
        encoding = codecs.lookup(encoding).name.replace("-", "_")
    through = encoding in (None, "utf_8", "cp1252")
    if through and head.count(b"\r") <= 2 * head.count(b"\n"):
        return content, encoding
    # Latin-1 passes every byte through, where only the line ends are to change.
    source, target = ("latin_1", "latin_1") if through else (str(encoding), "utf_8")

    def blocks() -> Iterator[bytes]:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(source)(), True)
        try:
            for start in range(0, content.size, reading.BLOCK_BYTES):
                block = content.read(start, start + reading.BLOCK_BYTES)
                yield decoder.decode(block).encode(target)
            yield decoder.decode(b"", final=True).encode(target)
        except UnicodeError:
            raise _undecodable(content.name, source) from None

    return held.add(content.name, blocks()), encoding if through else "utf_8"
