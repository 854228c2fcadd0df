"""`fitline fit` and `fitline demo`."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import click

from fitline.cli import console
from fitline.cli.options import CLUSTER, DATA, JSON, MODELLING, READING, option, taking
from fitline.models.registry import NAMES

_OUTPUTS = taking(
    option("--save", "MODEL", "Save the best model."),
    option("--report", "FILE.html", "Write a report with figures."),
    JSON,
)


@click.command()
@taking(
    DATA,
    option("--target", "COLUMN", "The column to predict."),
    option("--formula", "TEXT", "Or a regression of your own: 'log(y) ~ x + a * b | firm'."),
    option("--reference", "COLUMN=LEVEL", "The base level of a category.", multiple=True),
    _OUTPUTS,
    option("--model models", "NAME", f"Only these: {', '.join(NAMES)}.", multiple=True),
    option("--k", "K", "Fix kNN's k.", type=int),
    option("--lambda lambda_", "L", "Fix the penalty.", type=float),
    option("--smoothing", "S", "Multiply the penalties of smooth.  [default: 1]", type=float),
    option("--degree", "D", "Add powers up to this one.  [default: 1]", type=int),
    MODELLING,
    READING,
    CLUSTER,
)
@click.pass_obj
def fit(arguments: list[str], /, json: bool, **options: Any) -> None:
    """Compare the models on rows they have not seen, and explain the best.

    DATA is one or more files, a folder, or - for standard input.

    \b
    Examples:
      fitline fit houses.csv --target price
      fitline fit houses.xlsx --target price --exclude id --save price.fitline
      fitline fit ads.csv --target sales --feature TV --model ols --holdout 0.2 --seed 310
      fitline fit wages.csv --formula 'log(wage) ~ educ + union | year' --errors cluster:person
    """
    with _fitting(options) as comparing:
        result = comparing.fit(**options)
    stem = re.sub(r"\W+", "-", result.best.target).strip("-")[:30] or "model"
    again = shlex.join(["fitline", *arguments, "--save", f"{stem}.fitline"])
    _finish(result, json, options["save"], options["report"], again)


@click.command()
@_OUTPUTS
def demo(save: str | None, report: str | None, json: bool) -> None:
    """Run fit on a built-in table of 442 diabetes patients.

    \b
    Example:
      fitline demo --report diabetes.html
    """
    with _fitting({}) as comparing:
        result = comparing.demo(save=save, report=report)
    _finish(result, json, save, report, "fitline fit YOUR_FILE.csv --target COLUMN")


@contextmanager
def _fitting(options: Mapping[str, Any]) -> Iterator[ModuleType]:
    """On a first run, the other cores begin to compile while this one is still importing."""
    from fitline.api.first_run import compiling_ahead

    with compiling_ahead(options):
        from fitline.api import comparing

        with console.progress():
            yield comparing


def _finish(result: Any, json: bool, save: str | None, report: str | None, unsaved: str) -> None:
    from fitline.views.document import Heading, Lines

    following = shlex.join(["fitline", "predict", save, "NEW_ROWS.csv"]) if save else unsaved
    console.show(result, json, [Heading("Next"), Lines([following])])
    for what, path in (f"the {result.best.name} model", save), ("the report", report):
        if path:
            console.say(f"Saved {what} to {path}.")
