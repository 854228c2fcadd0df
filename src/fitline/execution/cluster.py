"""The engine that runs batches on Dask. Only this module imports Dask, and only when it is used."""

import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

from fitline.errors import FitlineError
from fitline.execution.progress import tracked
from fitline.execution.source import Engine, Merge, Source, Task, Threads
from fitline.execution.threads import run_serially, serial_blas, thread_count

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 10
# A terminal sends Ctrl-C to local workers too. Their parent stops them, without tracebacks.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__")


def dask_source(*collections: Any) -> Source[tuple[Any, ...]]:
    """Matching runs of rows from Dask frames, series or arrays, as pandas or NumPy values.

    The first must be a Dask collection. Others may also be in-memory arrays, or `None`.
    """
    import dask
    import dask.array

    present = [collection for collection in collections if collection is not None]
    divisions = {getattr(collection, "divisions", None) for collection in present}
    if len(divisions) > 1 or None in divisions:
        present = _with_equal_chunks([_as_dask_array(collection) for collection in present])
    blocks = iter(_row_blocks(collection) for collection in present)
    count = len(_row_blocks(present[0]))
    columns = [[None] * count if c is None else next(blocks) for c in collections]
    parts = [dask.delayed(tuple)(list(row)) for row in zip(*columns, strict=True)]
    return Source(parts, engine=Cluster())


def _as_dask_array(collection: Any) -> Any:
    import dask.array

    if hasattr(collection, "to_dask_array"):
        return collection.to_dask_array(lengths=True)
    array = dask.array.asarray(collection)
    unknown = any(size != size for size in array.shape)
    return array.compute_chunk_sizes() if unknown else array


def _with_equal_chunks(arrays: list[Any]) -> list[Any]:
    if len({len(array) for array in arrays}) > 1:
        sizes = ", ".join(str(len(array)) for array in arrays)
        raise FitlineError(f"The inputs must have the same number of rows, but have {sizes}.")
    return [array.rechunk((arrays[0].chunks[0], *array.shape[1:])) for array in arrays]


def _row_blocks(collection: Any) -> list[Any]:
    blocks = collection.to_delayed()
    return list(blocks if isinstance(blocks, list) else blocks.ravel())


def _on_worker(task: Task[R], index: int, part: Any) -> R:
    """Dask already runs one task on each of a worker's threads."""
    with serial_blas():
        return run_serially(task, index, part)


class Cluster:
    """Runs on a Dask client, or without one on Dask's current scheduler.

    Every result can be recomputed from its parts, so a lost worker costs only time.
    """

    def __init__(self, client: Any = None, in_runs: bool = True) -> None:
        """Workers get runs of parts, so that most merges are local. For a job that streams its
        results in order, `in_runs` would leave all but one of them idle."""
        self._client, self._in_runs = client, in_runs

    def stream(self, parts: Sequence[Any], task: Task[R]) -> Iterator[R]:
        tasks = self._tasks(parts, task)
        width = 2 * (sum(self._client.nthreads().values()) if self._client else thread_count())
        for start in range(0, len(tasks), max(width, 1)):
            yield from self._compute(tasks[start : start + max(width, 1)])

    def reduce(self, parts: Sequence[Any], task: Task[R], merge: Merge[R], label: str) -> R:
        import dask

        level, join = self._tasks(parts, task), dask.delayed(merge)
        while len(level) > 1:
            pairs = [level[i : i + 2] for i in range(0, len(level), 2)]
            level = [join(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
        result: R = self._compute(level, label)[0]
        return result

    def keep(
        self, parts: Sequence[Any], task: Task[tuple[T, R]], spill: bool, label: str
    ) -> tuple[Source[T], list[R]]:
        import dask

        # Workers move what they keep to their own disks as memory fills.
        done = self._tasks(parts, partial(_weighed, task))
        halves = [dask.delayed(itemgetter(half))(pair) for half in (0, 1) for pair in done]
        kept = dask.persist(*halves, scheduler=self._client)
        source = Source(kept[: len(done)], lambda _, held: held.batch, self)
        return source, self._compute(kept[len(done) :], label)

    def _tasks(self, parts: Sequence[Any], task: Task[R]) -> list[Any]:
        import dask

        # Wrapped, so that Dask neither looks inside them nor sends the task once for each part.
        shared = dask.delayed(partial(task), traverse=False)
        run, tasks = dask.delayed(_on_worker), []
        for index, (part, home) in enumerate(zip(parts, self._homes(parts), strict=True)):
            with dask.annotate(workers=home, allow_other_workers=True) if home else nullcontext():
                given = part if is_dask(part) else dask.delayed(part, traverse=False)
                tasks.append(run(shared, index, given))
        return tasks

    def _homes(self, parts: Sequence[Any]) -> list[Sequence[str]]:
        """Where each part should run. Left to itself, Dask moves rows to even out its queues."""
        if self._client is None:
            return [()] * len(parts)
        if is_dask(parts[0]):
            holders = self._client.who_has()
            return [holders.get(part.key, ()) for part in parts]
        threads = self._client.nthreads() if self._in_runs else {}
        places = [[worker] for worker, count in threads.items() for _ in range(count)] or [[]]
        return [places[index * len(places) // len(parts)] for index in range(len(parts))]

    def _compute(self, tasks: Sequence[Any], label: str = "") -> list[Any]:
        import dask

        if self._client is None:
            return list(dask.compute(*tasks))
        futures = self._client.compute(list(tasks))
        return list(tracked((future.result() for future in futures), label, len(futures)))


class _KeptBatch:
    """A kept batch. Dask would take it for a few bytes, move it freely and never spill it."""

    def __init__(self, batch: Any) -> None:
        self.batch, buffers = batch, list[pickle.PickleBuffer]()
        header = pickle.dumps(batch, protocol=5, buffer_callback=buffers.append)
        self._size = len(header) + sum(memoryview(buffer).nbytes for buffer in buffers)

    def __sizeof__(self) -> int:
        return self._size


def _weighed(task: Task[tuple[T, R]], index: int, part: Any) -> tuple[_KeptBatch, R]:
    batch, result = task(index, part)
    return _KeptBatch(batch), result


@contextmanager
def _environment_kept() -> Iterator[None]:
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _uninterrupted(function: Callable[..., R], *arguments: Any) -> R:
    """Ctrl-C takes effect only after the call: a cluster half started or stopped is stuck."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments).result()


def _local_client(stack: ExitStack, workers: int) -> Any:
    """Start workers on this machine, which stop when `stack` closes."""
    import dask
    import distributed

    if sys.platform != "win32":
        from multiprocessing import resource_tracker

        # Workers inherit this thread's mask, which shields them until _IGNORE_CTRL_C has run.
        resource_tracker.ensure_running()  # Starting it later would undo the mask.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    # Dask leaves its workers' thread limits in this process's environment.
    stack.enter_context(_environment_kept())
    stack.enter_context(dask.config.set({"distributed.scheduler.work-stealing": False}))
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,  # A task's error comes with its result.
        preload=_IGNORE_CTRL_C,
    )
    stack.enter_context(cluster)
    return stack.enter_context(distributed.Client(cluster, set_as_default=False))


@contextmanager
def engine_for(cluster: Any, in_runs: bool = True) -> Iterator[Engine]:
    """Threads for `None`; else Dask, given "local", a scheduler's address or a client."""
    if cluster is None:
        yield Threads()
        return
    try:
        import distributed
    except ImportError:
        raise FitlineError(
            'A cluster needs Dask. Install the extra: pip install ".[cluster]" in fitline\'s '
            'folder, or pip install "dask[array,dataframe,distributed]".'
        ) from None
    if isinstance(cluster, distributed.Client):
        yield Cluster(cluster, in_runs)
        return
    if cluster == "local":
        stack = ExitStack()
        try:
            yield Cluster(_uninterrupted(_local_client, stack, thread_count()), in_runs)
        finally:
            _uninterrupted(stack.close)
        return
    try:
        client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise FitlineError(
            f"No Dask scheduler answers at {cluster}. Give an address such as "
            "tcp://HOST:8786, or use --cluster local."
        ) from error
    with client:
        yield Cluster(client, in_runs)
