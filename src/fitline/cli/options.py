"""The options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeAlias

from typer import Argument, Option

from fitline.errors import FitlineError

Command: TypeAlias = Callable[..., None]

Data = Annotated[
    list[str], Argument(metavar="DATA...", help="Files, a folder, or - for standard input.")
]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file written by --save.")]
Target = Annotated[str, Option("--target", metavar="COLUMN", help="The column to predict.")]
Json = Annotated[bool, Option("--json", help="Print JSON, at full precision.")]
Cluster = Annotated[
    str | None,
    Option("--cluster", metavar="local|ADDRESS", help="Run on Dask: new workers, or a scheduler."),
]


def _option(kind: Any, flag: str, metavar: str | None, help_text: str) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=help_text)]


# Keyed by the keyword that the public functions take.
READING = {
    "na": _option(list[str], "--na", "TEXT", "A value that means missing. May repeat."),
    "sheet": _option(str, "--sheet", "NAME", "The workbook's sheet to read."),
    "encoding": _option(str, "--encoding", "NAME", "The text's encoding, such as cp1251."),
    "separator": _option(str, "--separator", "CHAR", "What separates cells."),
    "decimal": _option(str, "--decimal", "CHAR", "The decimal mark: . or ,"),
    "date_order": _option(str, "--date-order", "dmy|mdy|ymd", "How to read 03/04/2020."),
    "header": _option(int, "--header", "LINE", "The line of the column names, or 0 for none."),
    "roles": _option(
        list[str], "--as", "COLUMN=ROLE", "Read a column as a number, category or date. May repeat."
    ),
}
COLUMNS = {
    "features": _option(list[str], "--feature", "COLUMN", "Use only these predictors. May repeat."),
    "exclude": _option(list[str], "--exclude", "COLUMN", "Leave a column out. May repeat."),
}
MODELLING = COLUMNS | {
    "folds": _option(int, "--folds", "K", "How many folds to validate on.  [default: 5]"),
    "holdout": _option(float, "--holdout", "SHARE", "Validate on this share of rows instead."),
    "seed": _option(int, "--seed", "N", "Seeds the shuffle.  [default: 0]"),
    "group": _option(str, "--group", "COLUMN", "Keep rows that share this value in one fold."),
    "time": _option(str, "--time", "COLUMN", "Validate only on later rows."),
    "weights": _option(str, "--weights", "COLUMN", "Weight each row by this column."),
    "missing": _option(str, "--missing", "fill|drop", "For missing predictors.  [default: fill]"),
    "l1_ratio": _option(float, "--l1-ratio", "R", "The lasso's share of the penalty."),
    "terms": _option(list[str], "--term", "TERM", "A term of your own: 'log(TV)'. May repeat."),
    "only_terms": _option(bool, "--only-terms", None, "Fit your terms alone, with no search."),
    "rate": _option(float, "--rate", "R", "The learning rate of gd and sgd."),
    "start": _option(str, "--start", "W0,W1,...", "Their starting weights, intercept first."),
    "steps": _option(int, "--steps", "N", "The steps of gd, or passes of sgd."),
    "raw": _option(bool, "--raw", None, "Descend on the columns as they are, unstandardised."),
}


def taking(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Give a command these options too. They reach it as `**options`, ready for the function."""

    def extend(command: Command) -> Command:
        @wraps(command)
        def extended(**values: Any) -> None:
            for name, parse in ("roles", _roles), ("start", _numbers):
                if values.get(name) is not None:
                    values[name] = parse(values[name])
            command(**values)

        *own, _ = inspect.signature(command).parameters.values()
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for group in groups
            for name, kind in group.items()
        ]
        extended.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        extended.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
        return extended

    return extend


def _roles(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise FitlineError(f"--as needs COLUMN=ROLE, such as zip=category, not {pair!r}.")
    return {column: role.strip() for column, _, role in (pair.rpartition("=") for pair in pairs)}


def _numbers(text: str) -> list[float]:
    try:
        return [float(item) for item in text.split(",")]
    except ValueError:
        raise FitlineError(f"--start needs numbers such as 0,0.1,-0.1, not {text!r}.") from None
