"""The commands that use a saved model: `predict`, `evaluate` and `show`."""

from typing import Annotated, Any

from typer import Option

from fitline.cli import console
from fitline.cli.options import READING, Cluster, Data, Json, ModelFile, taking


@taking(READING)
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .xlsx file.")
    ] = "-",
    interval: Annotated[
        float | None,
        Option("--interval", metavar="LEVEL", help="Add lower and upper bounds, such as 0.95."),
    ] = None,
    cluster: Cluster = None,
    **options: Any,
) -> None:
    """Write new rows with a prediction for each.

    \b
    Examples:
      fitline predict price.fitline new.csv
      fitline predict price.fitline new.xlsx --interval 0.95 --output priced.xlsx
    """
    from fitline.api import predicting

    with console.progress():
        predicting.predict(
            model, data, output=output, interval=interval, cluster=cluster, **options
        )


@taking(READING)
def evaluate(
    model: ModelFile, data: Data, json: Json = False, cluster: Cluster = None, **options: Any
) -> None:
    """Score a saved model on rows whose target is known.

    \b
    Example:
      fitline evaluate price.fitline sold-this-year.csv
    """
    from fitline.api import predicting

    with console.progress():
        evaluation = predicting.evaluate(model, data, cluster=cluster, **options)
    console.show(evaluation, json)


def show(model: ModelFile, json: Json = False) -> None:
    """Print a saved model's equation, coefficients and settings.

    \b
    Example:
      fitline show price.fitline
    """
    from fitline.api import predicting

    console.show(predicting.show(model), json)
