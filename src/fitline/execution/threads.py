"""The thread pool that runs kernels side by side, within the limits that the user has set."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from fitline.errors import FitlineError

T = TypeVar("T")
R = TypeVar("R")

# joblib and Dask set the last two in their worker processes.
_LIMIT_VARIABLES = ("FITLINE_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS")


class _ThisThread(threading.local):
    serial = False


class _Shared:
    """The pool, and a count of its users so that the last one gives BLAS its threads back."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="fitline")
        self.users = 0
        self.blas_threads: list[tuple[Any, int]] = []


_this_thread = _ThisThread()
_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.reset)


@cache
def _find_blas(scipy_is_loaded: bool) -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _blas_libraries() -> list[Any]:
    # The search takes milliseconds, so it is repeated only when SciPy brings its own BLAS.
    return _find_blas("scipy.linalg" in sys.modules)


def thread_count(n_jobs: int | None = None) -> int:
    """How many threads a job may use. `None` and -1 mean all that are allowed, -2 all but one."""
    if n_jobs == 0:
        raise FitlineError("n_jobs cannot be 0; use 1 for one thread or None for all.")
    if _this_thread.serial:
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    limits += [int(v) for name in _LIMIT_VARIABLES if (v := os.environ.get(name, "")).isdigit()]
    with _shared.lock:  # threadpoolctl's limits show in BLAS.
        if _shared.users:
            limits += [threads for _, threads in _shared.blas_threads]
        else:
            limits += [library.num_threads for library in _blas_libraries()]
    allowed = max(1, min(limits))
    if n_jobs is None:
        return allowed
    return min(n_jobs, allowed) if n_jobs > 0 else max(1, allowed + 1 + n_jobs)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, which is also quicker for small matrices."""
    with _shared.lock:
        if not _shared.users:
            _shared.blas_threads = [(lib, lib.num_threads) for lib in _blas_libraries()]
            for library, _ in _shared.blas_threads:
                library.set_num_threads(1)
        _shared.users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.users -= 1
            if not _shared.users:
                for library, threads in _shared.blas_threads:
                    library.set_num_threads(threads)


def run_serially(function: Callable[..., R], *arguments: Any) -> R:
    """Call a function that shares the machine with others, so that it starts no threads."""
    before, _this_thread.serial = _this_thread.serial, True
    try:
        return function(*arguments)
    finally:
        _this_thread.serial = before


def parallel_map(
    function: Callable[[T], R], items: Sequence[T], n_jobs: int | None = None
) -> list[R]:
    """`[function(item) for item in items]`, on this thread and the pool's."""
    threads = min(len(items), thread_count(n_jobs)) if len(items) > 1 else 1
    if threads == 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))

    def work() -> None:
        try:
            while True:
                try:
                    index = waiting.popleft()
                except IndexError:
                    return
                results[index] = function(items[index])
        finally:
            waiting.clear()  # After an error or Ctrl-C the others stop too.

    with serial_blas():
        others = [_shared.pool.submit(run_serially, work) for _ in range(threads - 1)]
        try:
            run_serially(work)
        finally:
            started = [other for other in others if not other.cancel()]
        for other in started:
            other.result()
    return results


def parallel_stream(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map(function, items)` on the pool, in order, with only a few results held at a time."""
    threads = thread_count()
    if threads == 1:
        yield from map(function, items)
        return
    allowed = threading.Semaphore(threads)

    def run(item: T) -> R:
        with allowed:
            return run_serially(function, item)

    running: deque[Future[R]] = deque()
    with serial_blas():
        try:
            for item in items:
                running.append(_shared.pool.submit(run, item))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            for future in running:
                future.cancel()


def even_slices(size: int, parts: int) -> list[slice]:
    """Split `range(size)` into at most `parts` runs of nearly equal length."""
    parts = max(1, min(parts, size))
    return [slice(a, b) for a, b in pairwise(size * i // parts for i in range(parts + 1))]
