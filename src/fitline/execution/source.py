"""The one way to go over rows: a replayable source of numbered batches, and an engine to run it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

from fitline.execution.progress import tracked
from fitline.execution.spill import Spill
from fitline.execution.threads import parallel_stream

T = TypeVar("T")
U = TypeVar("U")
R = TypeVar("R")

Task: TypeAlias = Callable[[int, Any], R]
"""Work on one part, given its number and the part."""
Merge: TypeAlias = Callable[[R, R], R]
"""Joins the results of earlier and later batches. Associative; it need not commute."""


class Engine(Protocol):
    """Runs a task on every part: on this machine's threads, or on a cluster."""

    def stream(self, parts: Sequence[Any], task: Task[R]) -> Iterator[R]: ...

    def reduce(self, parts: Sequence[Any], task: Task[R], merge: Merge[R], label: str) -> R: ...

    def keep(
        self, parts: Sequence[Any], task: Task[tuple[T, R]], spill: bool, label: str
    ) -> tuple["Source[T]", list[R]]: ...


class Threads:
    """The engine for this machine."""

    def stream(self, parts: Sequence[Any], task: Task[R]) -> Iterator[R]:
        if len(parts) == 1:  # A lone batch may use every thread itself.
            return (task(0, part) for part in parts)
        return parallel_stream(lambda index: task(index, parts[index]), range(len(parts)))

    def reduce(self, parts: Sequence[Any], task: Task[R], merge: Merge[R], label: str) -> R:
        return reduce(merge, tracked(self.stream(parts, task), label, len(parts)))

    def keep(
        self, parts: Sequence[Any], task: Task[tuple[T, R]], spill: bool, label: str
    ) -> tuple["Source[T]", list[R]]:
        store = Spill() if spill else None

        def run(index: int, part: Any) -> tuple[Any, R]:
            batch, result = task(index, part)
            return store.put(batch) if store else batch, result

        places, results = zip(*tracked(self.stream(parts, run), label, len(parts)), strict=True)
        return Source(places, (lambda _, at: store.get(at)) if store else _as_is), list(results)


def _as_is(index: int, part: Any) -> Any:
    return part


@dataclass(frozen=True)
class Source(Generic[T]):
    """At least one batch, each made on demand by `load(number, part)`.

    A part is the batch itself or a small description of it, such as a byte range of a file. On a
    cluster, parts and functions travel to the workers, so they must not capture rows or open files.
    """

    parts: Sequence[Any]
    load: Task[T] = _as_is
    engine: Engine = field(default_factory=Threads)

    @property
    def is_local(self) -> bool:
        return isinstance(self.engine, Threads)

    def map(self, change: Callable[[int, T], U]) -> "Source[U]":
        """A source whose batches are `change(number, batch)`, computed anew on every pass."""
        load = self.load
        return Source(self.parts, lambda index, part: change(index, load(index, part)), self.engine)

    def divided(self, pieces: int, cut: Callable[[T, int, int], T]) -> "Source[T]":
        """A source with `cut(batch, piece, pieces)` for each piece of each batch."""
        load = self.load
        return Source(
            [part for part in self.parts for _ in range(pieces)],
            lambda index, part: cut(load(index // pieces, part), index % pieces, pieces),
            self.engine,
        )

    def joined(self, count: int, join: Callable[[list[T]], T]) -> "Source[T]":
        """A source with `join(batches)` for each run of `count` batches.

        On a cluster they stay apart, since they may lie on different workers.
        """
        if count < 2 or not self.is_local:
            return self
        load, numbered = self.load, list(enumerate(self.parts))
        runs = [numbered[start : start + count] for start in range(0, len(numbered), count)]
        return Source(runs, lambda _, run: join([load(*each) for each in run]), self.engine)

    def reduce(self, step: Callable[[T], R], merge: Merge[R], label: str = "") -> R:
        """One pass: `step` on every batch, and the results merged in order."""
        return self.engine.reduce(self.parts, self._task(step), merge, label)

    def stream(self, step: Callable[[T], R], label: str = "") -> Iterator[R]:
        """One pass that yields each batch's result, in order."""
        return tracked(self.engine.stream(self.parts, self._task(step)), label, len(self.parts))

    def keep(
        self, step: Callable[[T], tuple[U, R]], *, spill: bool, label: str = ""
    ) -> tuple["Source[U]", list[R]]:
        """One pass whose `step` gives a batch to keep for later passes, and a small result.

        Kept batches stay on the workers, in memory, or with `spill` in a temporary file.
        """
        return self.engine.keep(self.parts, self._task(step), spill, label)

    def _task(self, step: Callable[[T], R]) -> Task[R]:
        load = self.load
        return lambda index, part: step(load(index, part))
