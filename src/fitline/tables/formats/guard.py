"""One clear error for a damaged binary file, however the library that reads it fails."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from typing import TextIO

from fitline.errors import FitlineError

_ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Take any failure within for damage to the file `name`."""
    try:
        yield
    except (FitlineError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:  # A panic in Rust is no `Exception`.
        reason = "".join(str(error).splitlines()[:1])[:200].rstrip(".")
        told = f" ({reason})" if reason and isinstance(error, Exception) else ""
        raise FitlineError(
            f"{name} is damaged or cut short{told}. Save or copy it again."
        ) from error


class _NativeReading:
    """While any thread is within, Rust's panics go unprinted and Polars accepts any time zone.

    Both are settings of the whole process. Python's own standard error is moved aside, and works.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()
        self._aside: TextIO | None = None

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                if _ANY_ZONE not in os.environ:
                    os.environ[_ANY_ZONE] = "1"
                    self._undo.callback(os.environ.pop, _ANY_ZONE)
                with suppress(OSError):  # There may be no standard error.
                    self._mute()

    def _mute(self) -> None:
        # It stays open, since another thread may still be writing to it when it is put back.
        self._aside = self._aside or os.fdopen(os.dup(2), "w", 1, errors="backslashreplace")
        os.dup2(2, self._aside.fileno(), inheritable=False)
        if sys.stderr is sys.__stderr__:
            self._undo.enter_context(redirect_stderr(self._aside))
        self._undo.callback(os.dup2, self._aside.fileno(), 2)
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


native_reading = _NativeReading()
