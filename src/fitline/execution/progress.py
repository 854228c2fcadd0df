"""Long work reports its steps here; whoever started it decides whether to show them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")

Watcher: TypeAlias = Callable[[str, int, int], None]
"""Receives what is being done, the steps finished and the steps in all."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def tracked(steps: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Pass `steps` through, reporting each one. Work without a label is not reported."""
    watcher = _watcher.get() if label else None
    if watcher:
        watcher(label, 0, total)
    for done, step in enumerate(steps, 1):
        if watcher:
            watcher(label, done, total)
        yield step
