"""The `describe` command."""

from typing import Any

import click

from fitline.cli import console
from fitline.cli.options import CLUSTER, DATA, JSON, READING, taking


@click.command()
@taking(DATA, JSON, READING, CLUSTER)
def describe(json: bool, **options: Any) -> None:
    """Show how a table is read: each column's role and statistics, and the first rows.

    \b
    Examples:
      fitline describe houses.csv
      fitline describe sensors.csv --na -999 --as station=category
    """
    from fitline.api.describe import describe as describe_table

    with console.progress():
        description = describe_table(**options)
    console.show(description, json)
