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
from fitline.online.growing import GrowingDesign
from fitline.online.learner import Bookmark, Learning
from fitline.predicting.format import path_checksum
from fitline.tables.chunks import Input, Parsed, ReadRequest
from fitline.tables.options import ReadOptions
from fitline.tables.read import open_table
from fitline.tables.stream import HEAD_ROWS, Stream, open_streams
from fitline.tables.values.names import find_name, match_names, quoted, quoted_list, shortened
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
    learning = None
    if job.save is not None:
        check_output(job.save)
        if Path(job.save).is_file() and not job.restart:
            learning = _resumed(Learning.load(job.save), job)
    labels = [name for name, role in job.reading.roles.items() if role == "category"]
    if learning:
        labels = [name for name, how in learning.design.readings.items() if how.kind == "label"]
    streams = open_streams(data, ReadRequest(job.reading, labels=labels))
    files = tuple(stream.path for stream in streams if stream.path)
    if job.save is not None:
        check_output(job.save, files)
    notices = [notice for stream in streams for notice in stream.about.notices][:_SHOWN]
    if learning is None:
        streams[0], design, planning = _planned(streams[0], job)
        learning = Learning.start(design, job.model)
        notices += planning
    if job.half_life is not None:
        learning.half_life = None if job.half_life == math.inf else float(job.half_life)
    columns = [_own_names(learning.design, stream.about) for stream in streams]
    run, used_before, interrupted = _Run(learning, job.save, watch), learning.used, False
    # Learning has a thread of its own, so Ctrl-C never stops it half-way through a batch.
    with ThreadPoolExecutor(1) as worker:
        try:
            for stream, names in zip(streams, columns, strict=True):
                run.read(stream, names, worker)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            run.finish(worker)
    if not learning.used:
        if interrupted:
            raise KeyboardInterrupt
        raise FitlineError(f"No row could be learned from. {' '.join(_notices(learning))}".strip())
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


def _planned(stream: Stream, job: LearnOptions) -> tuple[Stream, GrowingDesign, tuple[str, ...]]:
    """The design that the first rows call for, and the stream with those rows put back."""
    batches, taken = stream.batches(), []
    for batch in batches:
        taken.append(batch)
        if batch.frame.height:
            break
    frame, about = taken[-1].frame.head(HEAD_ROWS), stream.about

    if not frame.height:
        raise FitlineError(f"{about.name} has no rows of data.")
    # Bad lines must not decide the roles, and most of them have no number for the target.
    target = frame.get_column(find_name(job.target, frame.columns))
    has_number = (
        target.cast(pl.String).str.contains(r"(?i)\d|^\s*(true|false)\s*$").fill_null(False)
    )
    rows = frame.filter(has_number) if 2 * has_number.sum() > frame.height else frame
    head = open_table(replace(about, parts=[lambda: Parsed(rows)], size=0, notices=()), job.reading)
    design, notices = GrowingDesign.of(head, job.target, job.features, job.exclude)
    return replace(stream, batches=lambda: chain(taken, batches)), design, notices


def _own_names(design: GrowingDesign, about: Input) -> dict[str, str]:
    names = match_names(design.readings, about.names)
    if (absent := [name for name in design.readings if name not in names]) and not about.open_ended:
        raise FitlineError(f"{about.name} lacks {quoted_list(absent)}, which the model needs.")
    return names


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

    def read(self, stream: Stream, names: dict[str, str], worker: ThreadPoolExecutor) -> None:
        self._wait()
        mark, batches = self._left_off(stream, names)
        lines = 0
        for batch in batches:
            self._wait()
            self._pending = worker.submit(self._take, stream, names, batch, mark, lines)
            lines += batch.lines

    def finish(self, worker: ThreadPoolExecutor) -> None:
        worker.submit(self._save).result()
        self._wait()

    def _wait(self) -> None:
        if self._pending:
            self._pending.result()

    def _checksum(self, frame: pl.DataFrame, names: dict[str, str], before: int = 0) -> int:
        columns = [
            self.learning.design.column(frame, names, name)[0] for name in self.learning.witnesses
        ]
        values = np.column_stack(columns)
        return zlib.crc32(np.where(np.isnan(values), np.inf, values).data, before)

    def _left_off(self, stream: Stream, names: dict[str, str]) -> tuple[Bookmark, Iterator[Parsed]]:
        """A file that begins with rows already learned goes on after them."""
        batches = stream.batches()
        if not stream.path:
            return Bookmark(0, 0), batches
        path = path_checksum(str(stream.path.resolve()))
        start = next(batches, Parsed(pl.DataFrame()))
        first = self._checksum(start.frame.head(1), names)
        known = [mark for mark in self.learning.bookmarks if mark.first == first and mark.rows]
        batches = chain([start], batches)
        for mark in sorted(known, key=lambda mark: (mark.path_checksum != path, -mark.rows)):
            left, checksum, skipped = mark.rows, 0, []
            for batch in batches:
                checksum = self._checksum(batch.frame.head(left), names, checksum)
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
        self, stream: Stream, names: dict[str, str], batch: Parsed, mark: Bookmark, lines: int
    ) -> None:
        """`lines` came before this batch."""
        learning, about, frame = self.learning, stream.about, batch.frame
        self._is_whole = False
        ragged = [
            (lines + line, cells)
            for line, cells in batch.ragged
            if lines + line >= mark.lines and not (about.pads and cells < len(about.names))
        ]
        learning.note_bad(
            len(ragged),
            [
                f"line {about.first_line + line} has "
                + (counted(cells, "cell") if about.separator else "no JSON object")
                for line, cells in ragged[:_SHOWN]
            ],
        )
        if frame.height:
            cells, unreadable = learning.design.read(frame, names)
            is_bad = np.logical_or.reduce([np.isnan(cells.y), *unreadable.values()])
            examples = []
            for row in np.flatnonzero(is_bad)[:_SHOWN].tolist():
                name = next((name for name, rows in unreadable.items() if rows[row]), None)
                fault = f"no {shortened(learning.design.target)}"
                if name:
                    fault = (
                        f"{quoted(str(frame[row, names.get(name, name)]))} for {shortened(name)}"
                    )
                examples.append(f"data row {mark.rows + row + 1} has {fault}")
            learning.note_bad(int(is_bad.sum()), examples)
            learning.learn(cells.take(~is_bad) if examples else cells)
            mark.rows += frame.height
            if stream.path:
                mark.checksum = self._checksum(frame, names, mark.checksum)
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
