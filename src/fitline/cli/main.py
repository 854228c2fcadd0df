"""The `fitline` command. Commands import their work only when run, so that help is instant."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from fitline.cli import describe, fit, model
from fitline.cli.console import say
from fitline.errors import FitlineError, FitlineWarning
from fitline.version import __version__

_MISTAKE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
for command in fit.fit, model.predict, model.evaluate, model.show, describe.describe, fit.demo:
    app.command()(command)


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Regression on a table: compare models on rows they have not seen, explain, predict.

    \b
    Examples:
      fitline demo
      fitline fit houses.csv --target price --save price.fitline --report price.html
      fitline predict price.fitline new.csv --interval 0.95
    """
    if version or context.invoked_subcommand is None:
        print(f"fitline {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str]) -> int:
    """Run one command and give its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FitlineWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Note: {message}")
            app(list(arguments), prog_name="fitline", obj=list(arguments))
    except FitlineError as error:
        say(f"Error: {error}")
        return _MISTAKE
    except MemoryError:
        say("Error: This job needs more memory than there is. Use fewer columns or folds.")
        return _MISTAKE
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            say("Interrupted.")
        return int(stop.code or 0)
    return 0


def run() -> None:
    logging.basicConfig(format="%(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unfinished files are removed.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = main(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except BrokenPipeError:
        code = _PIPE_CLOSED
    # Every file is closed. Unloading Numba and Polars would take a tenth of a small job's time.
    os._exit(code)
