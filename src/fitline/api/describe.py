"""`describe`: how a table is read."""

from typing import Any, Unpack

from fitline.api.docstrings import documented
from fitline.api.options import ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.execution.cluster import engine_for
from fitline.tables.overview import Overview, overview
from fitline.tables.read import open_table
from fitline.views.document import Document
from fitline.views.text.describe import overview_document


@documented
class Description(Shown):
    """How a table was read, as `describe` returns it.

    Attributes
    ----------
    rows : int
        How many rows the table has.
    columns : dict
        By name, each column's `role`, its count of `missing` cells, its `min`, `max`, `mean` and
        `sd`, and for labels how many are `distinct` and the commonest `levels`. What does not
        apply is ``None``.

    Examples
    --------
    $ads
    >>> description = fitline.describe(ads)
    >>> description.rows, description.columns["tv"].missing
    (80, 0)
    """

    def __init__(self, table: Overview) -> None:
        self.rows = table.rows
        self.columns = {column.name: column for column in table.columns}
        self._table = table

    @property
    def notices(self) -> tuple[str, ...]:
        return self._table.notices

    def document(self) -> Document:
        return overview_document(self._table)

    def _record(self) -> dict[str, object]:
        table = self._table
        first = [dict(zip(self.columns, row, strict=True)) for row in table.first_rows]
        return {
            "origin": table.origin,
            "rows": table.rows,
            "columns": table.columns,
            "first_rows": first,
        }


@documented
def describe(data: Any, *, cluster: Any = None, **reading: Unpack[ReadKeywords]) -> Description:
    """Read a table as `fit` would, and show what was found.

    Returns
    -------
    Description
        The table's shape and first rows, and each column's role and statistics.

    Examples
    --------
    $ads
    >>> ads.write_csv("ads.csv", separator=";")
    >>> fitline.describe("ads.csv").columns["tv"].role
    'number'
    """
    with engine_for(cluster) as engine:
        return Description(overview(open_table(data, read_options(reading), engine=engine)))
