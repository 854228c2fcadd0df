"""Results go to standard output; notices and progress go to standard error."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from fitline.execution.progress import watched_by

if TYPE_CHECKING:
    from rich.progress import Progress

    from fitline.api.shown import Shown
    from fitline.views.document import Document

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 10.0


def say(message: object) -> None:
    from fitline.views.document import printable

    with suppress(OSError):  # The work goes on though nobody reads its notices.
        print(printable(str(message)), file=sys.stderr, flush=True)


def show(result: Shown, json: bool, after: Document | None = None) -> None:
    from fitline.views.document import as_text
    from fitline.views.plain import as_json

    for notice in result.notices:
        say(f"Note: {notice}")
    if result.notices and not json:
        say("")
    print(as_json(result.to_dict()) if json else as_text(result.document() + (after or [])))


class _ProgressDisplay:
    """A bar on a terminal, or a line now and then in a log. Short work shows nothing."""

    def __init__(self) -> None:
        self._bar: Progress | None = None
        self._terminal = sys.stderr.isatty()
        self._due = time.monotonic() + _QUIET_SECONDS
        self._started: dict[str, float] = {}

    def __call__(self, label: str, done: int, total: int) -> None:
        now = time.monotonic()
        if not done:
            self._started[label] = now
        if now < self._due:
            return
        if not self._terminal:
            # A log hears only of a stage that has itself been long, and is not over.
            if (
                done < total
                and now - self._started.setdefault(label, now) >= _SECONDS_BETWEEN_LINES
            ):
                self._due = now + _SECONDS_BETWEEN_LINES
                say(f"{label}: {done} of {total}")
            return
        bar = self._bar or self._start()
        if bar.tasks[0].description != label or not done:
            bar.reset(bar.task_ids[0], description=label)
        bar.update(bar.task_ids[0], completed=done, total=total)

    def _start(self) -> Progress:
        from rich.console import Console
        from rich.progress import Progress

        self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        self._bar.add_task("")
        self._bar.start()
        return self._bar

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()


@contextmanager
def progress() -> Iterator[None]:
    """Show the progress of the work inside, and let Ctrl-C stop it."""
    if sys.platform != "win32":
        # Importing Polars makes a read that waits on a pipe resume after Ctrl-C.
        signal.siginterrupt(signal.SIGINT, True)
    watcher = _ProgressDisplay()
    try:
        with watched_by(watcher):
            yield
    finally:
        watcher.stop()
