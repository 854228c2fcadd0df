"""The commands that use a saved model: `predict`, `evaluate`, `show` and `export`."""

from typing import Any

import click

from fitline.cli import console
from fitline.cli.options import CLUSTER, DATA, JSON, MODEL_FILE, READING, option, taking


@click.command()
@taking(
    MODEL_FILE,
    DATA,
    option("--output -o", "FILE", "A .csv, .parquet or .xlsx file to write.", default="-"),
    option("--interval", "LEVEL", "Add lower and upper bounds, such as 0.95.", type=float),
    option(
        "--explain", None, "Add a baseline and each column's effect, which sum to the prediction."
    ),
    option("--nearest", "N", "For kNN, name the N closest training rows.", type=int),
    READING,
    CLUSTER,
)
def predict(**options: Any) -> None:
    """Write new rows with a prediction for each.

    \b
    Examples:
      fitline predict price.fitline new.csv
      fitline predict price.fitline new.xlsx --interval 0.95 --output priced.xlsx
    """
    from fitline.api import predicting

    with console.progress():
        predicting.predict(**options)


@click.command()
@taking(MODEL_FILE, DATA, JSON, READING, CLUSTER)
def evaluate(json: bool, **options: Any) -> None:
    """Score a saved model on rows whose target is known.

    \b
    Example:
      fitline evaluate price.fitline sold-this-year.csv
    """
    from fitline.api import predicting

    with console.progress():
        evaluation = predicting.evaluate(**options)
    console.show(evaluation, json)


@click.command()
@taking(MODEL_FILE, JSON)
def show(model: str, json: bool) -> None:
    """Print a saved model's equation, coefficients and settings.

    \b
    Example:
      fitline show price.fitline
    """
    from fitline.api.model import load

    console.show(load(model), json)


@click.command()
@taking(
    MODEL_FILE,
    option("--to", "sql|python|excel", "What to write.", required=True),
    option("--dialect", "NAME", "Of SQL: sqlite, duckdb, mysql and others.  [default: postgres]"),
    option("--table", "NAME", "The table that the SQL reads.  [default: data]"),
    option("--output -o", "FILE", "A file to write. Excel needs one.", default="-"),
)
def export(**options: Any) -> None:
    """Write a saved model as SQL, Python or a workbook.

    \b
    Examples:
      fitline export price.fitline --to sql --dialect sqlite --table houses
      fitline export price.fitline --to python --output price.py
      fitline export price.fitline --to excel --output price.xlsx
    """
    from fitline.api.export import export

    export(**options)
