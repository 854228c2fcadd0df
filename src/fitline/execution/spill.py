"""Parsed batches that do not fit in memory wait in a private temporary file."""

import mmap
import pickle
import tempfile
import threading
import weakref
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from fitline.errors import FitlineError

_ALIGNMENT = 64
_READ_AROUND = 2**16
"""Linux maps up to this much before a page that is read, and that would otherwise stay."""


@dataclass(frozen=True)
class Spilled:
    """Where one value lies in the file: its pickle first, then its arrays."""

    offset: int
    pieces: tuple[tuple[int, int], ...]


class Spill:
    """The file has no name, so nobody else can open it and it goes however the process ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="fitline-", buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._end = 0
        self._map: mmap.mmap | None = None
        weakref.finalize(self, self._file.close)

    def put(self, value: object) -> Spilled:
        buffers: list[pickle.PickleBuffer] = []
        header = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        pieces = [memoryview(header), *(buffer.raw() for buffer in buffers)]
        starts = [0, *accumulate(_round_up(len(piece), _ALIGNMENT) for piece in pieces)]
        with self._lock:
            offset = self._end
            self._end += _round_up(starts[-1], mmap.ALLOCATIONGRANULARITY)
            for start, piece in zip(starts, pieces, strict=False):
                self._write(offset + start, piece)
        return Spilled(offset, tuple(zip(starts, map(len, pieces), strict=False)))

    def get(self, place: Spilled) -> Any:
        """The value, with its arrays mapped from the file for as long as they are in use."""
        length = max(start + size for start, size in place.pieces if size)
        with self._lock:
            # Each map holds a descriptor, and a system may allow only 256, so all share one.
            if self._map is None or len(self._map) < place.offset + length:
                self._map = mmap.mmap(self._file.fileno(), 0)
            whole = self._map
        window = np.frombuffer(whole, np.uint8, length, place.offset)
        if hasattr(mmap, "MADV_DONTNEED"):  # Pages leave memory with the last array on them.
            before = min(_READ_AROUND, place.offset)
            span = place.offset - before, before + length
            weakref.finalize(window, whole.madvise, mmap.MADV_DONTNEED, *span)
        header, *buffers = (window.data[start : start + size] for start, size in place.pieces)
        return pickle.loads(header, buffers=buffers)

    def _write(self, position: int, piece: memoryview) -> None:
        try:
            self._file.seek(position)
            while piece:
                piece = piece[self._file.write(piece) :]
        except OSError as error:
            raise FitlineError(
                f"Cannot hold the rows in {tempfile.gettempdir()}: {error.strerror}. "
                "Free some space there, or set TMPDIR to a folder that has room."
            ) from error


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
