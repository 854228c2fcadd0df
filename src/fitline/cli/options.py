"""The options that several commands share. Each takes the name of its Python keyword."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias

import click

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]


def option(flags: str, metavar: str | None, help_text: str, **settings: Any) -> Decorator:
    """`flags` are Click's names for the option, with spaces between. No `metavar` makes a flag."""
    repeats = " May repeat." if settings.get("multiple") else ""
    if metavar is None:
        settings["is_flag"] = True
    return click.option(*flags.split(), metavar=metavar, help=help_text + repeats, **settings)


def taking(*options: Decorator) -> Decorator:
    """Give a command these arguments and options, in this order."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(options), command)


def _roles(context: click.Context, parameter: click.Parameter, pairs: list[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write COLUMN=ROLE, such as zip=category.")
    return {column: role.strip() for column, _, role in (pair.rpartition("=") for pair in pairs)}


def _numbers(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    return text and [click.FLOAT(item, parameter, context) for item in text.split(",")]


DATA = click.argument("data", nargs=-1, required=True)
MODEL_FILE = click.argument("model")
TARGET = option("--target", "COLUMN", "The column to predict.", required=True)
JSON = option("--json", None, "Print JSON, at full precision.")
CLUSTER = option("--cluster", "local|ADDRESS", "Run on Dask: new workers, or a scheduler.")

READING = taking(
    option("--na", "TEXT", "A value that means missing.", multiple=True),
    option("--sheet", "NAME", "The workbook's sheet, or the database's table."),
    option("--encoding", "NAME", "The text's encoding, such as cp1251."),
    option("--separator", "CHAR", "What separates cells."),
    option("--decimal", "CHAR", "The decimal mark: . or ,"),
    option("--date-order", "dmy|mdy|ymd", "How to read 03/04/2020."),
    option("--header", "LINE", "The line of the column names, or 0 for none.", type=int),
    option("--keep-totals", None, "Keep the rows that look like totals of others."),
    option(
        "--as roles",
        "COLUMN=ROLE",
        "Read a column as a number, category or date.",
        multiple=True,
        callback=_roles,
    ),
)
COLUMNS = taking(
    option("--feature features", "COLUMN", "Use only these predictors.", multiple=True),
    option("--exclude", "COLUMN", "Leave a column out.", multiple=True),
)
MODELLING = taking(
    COLUMNS,
    option("--folds", "K", "How many folds to validate on.  [default: 5]", type=int),
    option("--holdout", "SHARE", "Validate on this share of the rows instead.", type=float),
    option("--seed", "N", "Seeds the shuffle.  [default: 0]", type=int),
    option(
        "--split", "auto|shuffled", "Follow the table's time and groups, or not.  [default: auto]"
    ),
    option("--group", "COLUMN", "Keep rows that share this value in one fold."),
    option("--time", "COLUMN", "Validate only on later rows."),
    option("--weights", "COLUMN", "Weight each row by this column."),
    option("--missing", "fill|drop", "For rows that miss a predictor.  [default: fill]"),
    option(
        "--errors",
        "KIND",
        "Standard errors: classical, hc3, cluster:COLUMN[,COLUMN] or hac[:LAGS].  "
        "[default: as the rows are split]",
    ),
    option("--family", "poisson|gamma|tweedie|binomial", "Fit this generalised linear model."),
    option("--exposure", "COLUMN", "The time or size to which the target is proportional."),
    option(
        "--power", "P", "Tweedie's variance power, between 1 and 2.  [default: 1.5]", type=float
    ),
    option("--l1-ratio", "R", "The lasso's share of the penalty.  [default: 0.5]", type=float),
    option("--term terms", "TERM", "A term of your own: 'log(TV)'.", multiple=True),
    option("--only-terms", None, "Use those terms alone, with no search."),
    option("--pairs", "N", "The most pairs of columns in smooth.  [default: 24]", type=int),
    option("--rate", "R", "The learning rate of gd and sgd.", type=float),
    option("--start", "W0,W1,...", "Their starting weights, intercept first.", callback=_numbers),
    option("--steps", "N", "The steps of gd, or the passes of sgd.", type=int),
    option("--raw", None, "Descend on the columns as they are, unstandardised."),
)
