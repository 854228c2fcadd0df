"""Runs `learn`: finds where each input left off, skips bad lines, and saves as it goes."""

import math
import time
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.execution.files import PathLike, check_output
from fitline.kernels import llvm
from fitline.online.cells import CellReader
from fitline.online.learner import Bookmark, Learning
from fitline.online.survey import plan_stream
from fitline.predicting.format import path_checksum
from fitline.tables.accounts import Account, may_be_unfinished, two_tables
from fitline.tables.chunks import Parsed, ReadRequest
from fitline.tables.options import ReadOptions
from fitline.tables.stream import Stream, open_streams
from fitline.tables.values.names import match_names, quoted, quoted_list, shortened
from fitline.wording import counted

_SAVE_SECONDS = 1.0
_SHOWN = 5


@dataclass(frozen=True)
class LearnOptions:
    target: str
    save: PathLike | None = None
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    model: str | None = None
    half_life: float | None = None
    restart: bool = False
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        if self.model not in (None, "ridge", "sgd"):
            raise FitlineError(f"learn takes --model ridge or sgd, not {self.model!r}.")
        life = self.half_life
        if life is not None and not (isinstance(life, Real) and float(life) >= 2):
            raise FitlineError(f"--half-life must be 2 rows or more, such as 1000, not {life!r}.")


@dataclass(frozen=True)
class Learned:
    learning: Learning
    used_before: int
    """By earlier runs."""
    files: tuple[Path, ...]
    notices: tuple[str, ...]
    interrupted: bool


def learn_from(
    data: Any, job: LearnOptions, watch: Callable[[Learning], None] | None = None
) -> Learned:
    """Learn until the data ends or Ctrl-C. `watch` is called after every batch."""
    # Learning has a thread of its own, so Ctrl-C never stops it half-way through a batch.
    worker, learning = ThreadPoolExecutor(1), None
    worker.submit(lambda: llvm.dispatcher)  # It imports Numba while the first rows are read.
    if job.save is not None:
        check_output(job.save)
        if Path(job.save).is_file() and not job.restart:
            learning = _resumed(Learning.load(job.save), job)
    labels = [name for name, role in job.reading.roles.items() if role == "category"]
    if learning:
        labels = [name for name, how in learning.design.readings.items() if how.kind == "label"]
    streams = open_streams(
        data, ReadRequest(job.reading, labels=labels, resumable=job.save is not None)
    )
    files = tuple(stream.path for stream in streams if stream.path)
    if job.save is not None:
        check_output(job.save, files)
    notices = [notice for stream in streams for notice in stream.about.notices][:_SHOWN]
    if learning is None:
        streams[0], design, planning = plan_stream(
            streams, job.target, job.features, job.exclude, job.reading
        )
        learning = Learning.start(design, job.model)
        notices += planning
    if job.half_life is not None:
        learning.half_life = None if job.half_life == math.inf else float(job.half_life)
    readers = [CellReader(learning.design, stream, job.reading) for stream in streams]
    run, used_before, interrupted = _Run(learning, job.save, watch), learning.used, False
    with worker:
        try:
            for stream, reader in zip(streams, readers, strict=True):
                run.read(stream, reader, worker)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            run.finish(worker)
    if not learning.used:
        if interrupted:
            raise KeyboardInterrupt
        raise FitlineError(f"No row could be learned from. {' '.join(_notices(learning))}".strip())
    notices += [notice for reader in readers for notice in reader.notices]
    notices += [*run.notices, *_notices(learning)]
    return Learned(learning, used_before, files, tuple(notices), interrupted)


def _resumed(learning: Learning, job: LearnOptions) -> Learning:
    design = learning.design
    wanted, unwanted = (match_names(names, design.sources) for names in (job.features, job.exclude))
    roles = match_names(job.reading.roles, design.sources)
    kinds = {
        own: job.reading.roles[name].replace("category", "label") for name, own in roles.items()
    }
    differences = {
        f"predicts {quoted(design.target)}": not match_names([job.target], [design.target]),
        f"uses {quoted_list(design.sources)}": unwanted
        or (job.features and not len(wanted) == len(set(job.features)) == len(design.sources)),
        "reads its columns in other roles": any(
            design.readings[n].kind != k for n, k in kinds.items()
        ),
        f"is {learning.model_name}": job.model not in (None, learning.model_name),
    }
    for what in (what for what, differs in differences.items() if differs):
        raise FitlineError(
            f"{job.save} already holds a model, which {what}. Save under another name, or add "
            "--restart to replace it."
        )
    design.na = tuple(dict.fromkeys([*design.na, *job.reading.na]))
    return learning


def _notices(learning: Learning) -> list[str]:
    notices, examples = list(learning.design.notices()), learning.bad_examples
    if learning.bad:
        some = ", such as these" * (learning.bad > len(examples))
        notices.append(f"Skipped {counted(learning.bad, 'bad line')}{some}: {'; '.join(examples)}.")
    return notices


class _Run:
    def __init__(
        self, learning: Learning, path: PathLike | None, watch: Callable[[Learning], None] | None
    ) -> None:
        self.learning, self.notices = learning, list[str]()
        self._path, self._watch = path, watch
        self._saved, self._due = (learning.used, learning.bad), 0.0
        self._pending: Future[None] | None = None
        self._is_whole = True

    def read(self, stream: Stream, reader: CellReader, worker: ThreadPoolExecutor) -> None:
        self._wait()
        mark, batches = self._left_off(stream, reader)
        about, account = stream.about, Account()
        try:
            for batch in batches:
                self._wait()
                if account.next_table is None:
                    task = self._take, stream, reader, batch, mark, account.lines
                    self._pending = worker.submit(*task)
                account = account.merge(Account.of(batch))
                if stream.is_live and account.next_table is not None:
                    # An endless pipe would be passed over for ever.
                    second = about.first_line + account.next_table
                    raise two_tables(about.name, about.header_line or 0, second)
        finally:
            # The rows are learned by now, so it is too late to ask which table was meant.
            self.notices += account.aside_notices(replace(about, header_line=None))

    def finish(self, worker: ThreadPoolExecutor) -> None:
        worker.submit(self._save).result()
        self._wait()

    def _wait(self) -> None:
        if self._pending:
            self._pending.result()

    def _checksum(self, frame: pl.DataFrame, reader: CellReader, before: int = 0) -> int:
        values = np.column_stack([reader.values(frame, name) for name in self.learning.witnesses])
        return zlib.crc32(np.where(np.isnan(values), np.inf, values).data, before)

    def _left_off(self, stream: Stream, reader: CellReader) -> tuple[Bookmark, Iterator[Parsed]]:
        """A file that begins with rows already learned goes on after them."""
        batches = stream.batches()
        if not stream.path:
            return Bookmark(0, 0), batches
        path = path_checksum(str(stream.path.resolve()))
        start = next(batches, Parsed(pl.DataFrame()))
        first = self._checksum(start.frame.head(1), reader)
        known = [mark for mark in self.learning.bookmarks if mark.first == first and mark.rows]
        batches = chain([start], batches)
        for mark in sorted(known, key=lambda mark: (mark.path_checksum != path, -mark.rows)):
            left, checksum, skipped = mark.rows, 0, []
            for batch in batches:
                checksum = self._checksum(batch.frame.head(left), reader, checksum)
                rest, left = batch.frame[left:], left - min(left, batch.frame.height)
                skipped.append(replace(batch, frame=rest if rest.height else pl.DataFrame()))
                if not left:
                    break
            if not left and checksum == mark.checksum:
                self.notices.append(
                    f"The first {counted(mark.rows, 'row')} of {stream.about.name} had already "
                    "been learned, and were passed over."
                )
                return mark, chain(skipped, batches)
            if mark.path_checksum == path:
                raise FitlineError(
                    f"{stream.about.name} has changed within the {counted(mark.rows, 'row')} that "
                    "were already learned. Add --restart to learn it anew, or give it another name "
                    "if all its rows are new."
                )
            batches = stream.batches()
        if any(mark.path_checksum == path and mark.rows for mark in self.learning.bookmarks):
            self.notices.append(
                f"{stream.about.name} begins with another row than before, so all its rows were "
                "taken as new. If it was only edited or sorted, run again with --restart."
            )
        self.learning.bookmarks.append(Bookmark(path, first))
        return self.learning.bookmarks[-1], batches

    def _take(
        self, stream: Stream, reader: CellReader, batch: Parsed, mark: Bookmark, lines: int
    ) -> None:
        """`lines` came before this batch."""
        learning, about, frame = self.learning, stream.about, batch.frame
        # This may stop the run, and what was learned until now is then still saved.
        read = reader.read(frame) if frame.height else None
        self._is_whole = False
        ragged = [
            (lines + line, cells)
            for line, cells in batch.ragged
            if lines + line >= mark.lines and not (about.pads and cells < len(about.names))
        ]
        if stream.path and self._path and ragged and ragged[-1][0] >= lines + batch.lines:
            self.notices.append(may_be_unfinished(about.name))
            ragged.pop()
        learning.note_bad(
            len(ragged),
            [
                f"line {about.first_line + line} has "
                + (counted(cells, "cell") if about.separator else "no JSON object")
                for line, cells in ragged[:_SHOWN]
            ],
        )
        if read:
            cells, unreadable = read
            is_bad = np.logical_or.reduce([np.isnan(cells.y), *unreadable.values()])
            examples = []
            for row in np.flatnonzero(is_bad)[:_SHOWN].tolist():
                name = next((name for name, rows in unreadable.items() if rows[row]), None)
                fault = f"no {shortened(learning.design.target)}"
                if name:
                    fault = f"{quoted(str(reader.series(frame, name)[row]))} for {shortened(name)}"
                examples.append(f"data row {mark.rows + row + 1} has {fault}")
            learning.note_bad(int(is_bad.sum()), examples)
            learning.learn(cells.take(~is_bad) if examples else cells)
            mark.rows += frame.height
            if stream.path:
                mark.checksum = self._checksum(frame, reader, mark.checksum)
        mark.lines, self._is_whole = max(mark.lines, lines + batch.lines), True
        if time.monotonic() >= self._due:
            self._save()
        if self._watch:
            self._watch(learning)

    def _save(self) -> None:
        learning, start = self.learning, time.monotonic()
        if self._path is None or not (self._is_whole and learning.used):
            return
        if self._saved != (learning.used, learning.bad):
            learning.save(self._path)
            self._saved, now = (learning.used, learning.bad), time.monotonic()
            self._due = now + max(_SAVE_SECONDS, 10 * (now - start))
