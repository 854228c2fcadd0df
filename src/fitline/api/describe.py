"""`describe`: how a table is read."""

from typing import Any, Unpack

from fitline.api.options import ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.execution.cluster import engine_for
from fitline.tables.overview import Overview, overview
from fitline.tables.read import open_table
from fitline.views.document import Document
from fitline.views.text.describe import overview_document


class Description(Shown):
    """A table's shape and first rows, and each column's role, missing count and statistics."""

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


def describe(data: Any, *, cluster: Any = None, **reading: Unpack[ReadKeywords]) -> Description:
    """Read a table as `fit` would, and show what was found."""
    with engine_for(cluster) as engine:
        return Description(overview(open_table(data, read_options(reading), engine=engine)))
