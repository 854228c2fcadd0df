"""The `describe` command."""

from typing import Any

from fitline.cli import console
from fitline.cli.options import READING, Cluster, Data, Json, taking


@taking(READING)
def describe(data: Data, json: Json = False, cluster: Cluster = None, **options: Any) -> None:
    """Show how a table is read: each column's role and statistics, and the first rows.

    \b
    Examples:
      fitline describe houses.csv
      fitline describe sensors.csv --na -999 --as station=category
    """
    from fitline.api.describe import describe as describe_table

    with console.progress():
        description = describe_table(data, cluster=cluster, **options)
    console.show(description, json)
