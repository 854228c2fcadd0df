import io

import polars as pl
import pytest

from fitline.budgets import reading
from fitline.tables.options import ReadOptions
from fitline.tables.read import open_table


@pytest.fixture
def read():
    """Opens text, bytes or anything else as a table."""

    def open_any(data, **options):
        data = data.encode() if isinstance(data, str) else data
        return open_table(
            io.BytesIO(data) if isinstance(data, bytes) else data, ReadOptions(**options)
        )

    return open_any


@pytest.fixture
def cells():
    """All of a table's rows, as a list for each column."""

    def collect(table):
        return pl.concat(table.batches.stream(lambda batch: batch.frame)).to_dict(as_series=False)

    return collect


@pytest.fixture
def small_batches(monkeypatch):
    """Once called, tables are cut into batches of a few rows, and spilled."""

    def shrink(rows=7):
        monkeypatch.setattr(reading, "BATCH_ROWS", rows)
        monkeypatch.setattr(reading, "MEMORY_BYTES", 0)

    return shrink
