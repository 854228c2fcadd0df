"""The `learn` command."""

import sys
import time
from typing import Any

import click

from fitline.cli import console
from fitline.cli.options import COLUMNS, DATA, JSON, READING, TARGET, option, taking


class _Status:
    """Shows the running error when it has changed: each second, or less often in a long log."""

    def __init__(self) -> None:
        self._shown, self._start = "", time.monotonic()
        self._due = self._start + 1

    def __call__(self, line: str) -> None:
        now = time.monotonic()
        if line != self._shown and now >= self._due:
            console.say(line)
            pause = 1 if sys.stderr.isatty() else min(max(1, (now - self._start) / 10), 60)
            self._shown, self._due = line, now + pause


@click.command()
@taking(
    DATA,
    TARGET,
    option("--save", "MODEL", "The model file. If it exists, learning goes on from it."),
    option("--half-life", "ROWS", "Forget: a row counts half after this many more.", type=float),
    option("--model", "ridge|sgd", "Exact least squares, or online descent.  [default: ridge]"),
    option("--restart", None, "Replace the saved model instead of going on from it."),
    COLUMNS,
    JSON,
    READING,
)
def learn(json: bool, **options: Any) -> None:
    """Learn from a file or an endless pipe, predicting each row first.

    \b
    Examples:
      fitline learn trips.csv --target minutes --save trips.fitline
      tail -n +1 -f log.csv | fitline learn - --target load --save load.fitline --half-life 5000
    """
    from fitline.api import learn as learning

    with console.progress():
        result = learning.learn(**options, status=_Status())
    console.show(result, json)
    if result.interrupted:
        sys.stdout.flush()
        raise KeyboardInterrupt
