"""Turns a Python loop into a cached, serial kernel that releases the GIL.

Kernels are serial because Numba's own threading does not survive a fork or two Python threads;
`fitline.execution.threads` runs them side by side.
"""

import hashlib
import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from fitline.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])
A = TypeVar("A", bound=Array)


@cache
def _source_of_all_kernels() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Gives back only the very code that was saved for a key, as any other would crash.

    An index can name a file with other code when writing stopped between the two.
    """

    def _load_index(self) -> Any:
        with suppress(Exception):  # Unpickling damaged bytes can raise anything.
            return dict(super()._load_index())
        return {}

    def save(self, key: Any, code: Any) -> None:
        content = self._dump((self._source_stamp, key, code))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        with suppress(Exception):
            checksum, content = super().load(key)
            if checksum == zlib.crc32(content):
                *saved_for, code = pickle.loads(content)
                return code if saved_for == [self._source_stamp, key] else None
        return None


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all that compiling needs, which takes 0.3 s."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba looks only at a kernel's own file, and would keep old code for those it calls.
        stamp = _source_of_all_kernels()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # A full disk or a read-only file: the next run compiles again.
            self._save_overload(signature, compiled)


def _compiler(**options: Any) -> Callable[[F], F]:
    def compile_on_first_call(function: F) -> F:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        try:
            dispatcher._cache = _QuickCache(function)
        except RuntimeError:
            _notice.cached = False  # No folder is writable.
        return cast(F, dispatcher)

    return compile_on_first_call


def kernel(function: F) -> F:
    """Compile with strict IEEE arithmetic, as compensated sums need."""
    return _compiler(no_cfunc_wrapper=True)(function)


def vector_kernel(function: F) -> F:
    """Compile with leave to reorder and fuse sums. Tests for NaN still work."""
    return _compiler(no_cfunc_wrapper=True, fastmath={"reassoc", "contract"})(function)


_BARE = {"no_cfunc_wrapper": True, "fastmath": {"reassoc", "contract"}, "_nrt": False}


def bare_kernel(function: F) -> F:
    """A `vector_kernel` that cannot allocate, and so counts no references to the arrays it uses."""
    return _compiler(**_BARE)(function)


def helper(function: F) -> F:
    """A `bare_kernel` that only kernels may call, which is quicker to compile."""
    return _compiler(**_BARE, no_cpython_wrapper=True, forceinline=False)(function)


def inlined(function: F) -> F:
    """A `helper` that is copied into each caller."""
    return _compiler(**_BARE, no_cpython_wrapper=True, forceinline=True)(function)


def strict_helper(function: F) -> F:
    """A `helper` with the arithmetic of a `kernel`."""
    return _compiler(no_cfunc_wrapper=True, no_cpython_wrapper=True, _nrt=False)(function)


def read_only(array: A) -> A:
    """A read-only view, so that writable and read-only input share one compilation."""
    view = array.view()
    view.flags.writeable = False
    return view


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Says once why the first run is slow."""

    said = False
    cached = True

    def on_start(self, started: Any) -> None:
        if self.said or not started.data["dispatcher"].py_func.__module__.startswith("fitline."):
            return
        self.said = True
        when = "once" if self.cached else "on every run; set NUMBA_CACHE_DIR to a writable folder"
        logging.getLogger("fitline").warning("Compiling fitline's kernels (%s)...", when)

    def on_end(self, ended: Any) -> None:
        pass


_notice = _CompileNotice()
event.register("numba:compile", _notice)
