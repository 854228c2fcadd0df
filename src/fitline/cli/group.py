"""All the commands. Each imports its work only when run, so that help is instant."""

import warnings
from collections.abc import Sequence

import click

from fitline.cli import describe, diagnosis, fit, learn, model
from fitline.cli.console import say
from fitline.errors import FitlineError, FitlineWarning
from fitline.version import __version__

MISTAKE = 2


@click.group(
    commands=[
        fit.fit,
        model.predict,
        model.evaluate,
        model.show,
        model.export,
        describe.describe,
        diagnosis.tune,
        diagnosis.bias_variance,
        diagnosis.whatif,
        learn.learn,
        fit.demo,
    ],
    invoke_without_command=True,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)
@click.version_option(__version__, message="fitline %(version)s")
@click.pass_context
def _fitline(context: click.Context) -> None:
    """Regression on a table: compare models on rows they have not seen, explain, predict.

    \b
    Examples:
      fitline demo
      fitline fit houses.csv --target price --save price.fitline --report price.html
      fitline predict price.fitline new.csv --interval 0.95
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


def invoke(arguments: Sequence[str]) -> int:
    """Run one command and give its exit code."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", FitlineWarning)
            warnings.showwarning = lambda message, *_, **__: say(f"Note: {message}")
            with _fitline.make_context("fitline", list(arguments), obj=arguments) as context:
                _fitline.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "fitline"
        say(f"Error: {error.format_message()} See {command} --help.")
        return MISTAKE
    except FitlineError as error:
        say(f"Error: {error}")
        return MISTAKE
    except MemoryError:
        say("Error: This job needs more memory than there is. Use fewer columns or folds.")
        return MISTAKE
    return 0
