"""Counts the rows at each value of a column of numbers or dates, so that they can be levels."""

import math

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.budgets.reading import BATCH_ROWS
from fitline.tables.design.valued_levels import value_labels
from fitline.tables.table import Batch, Table


def value_counts(table: Table, name: str, most: float = math.inf) -> dict[str, int] | None:
    """By the values' labels, in rising order. `None` if there are more than `most`."""
    if (counts := _by_place(table, name)) is not None:
        return counts if len(counts) <= most else None

    def if_few(counts: pl.DataFrame) -> pl.DataFrame | None:
        return counts if len(counts) <= most else None

    def merge(one: pl.DataFrame | None, other: pl.DataFrame | None) -> pl.DataFrame | None:
        if one is None or other is None:
            return None
        return if_few(pl.concat([one, other]).group_by("value").sum())

    found = table.batches.reduce(
        lambda batch: if_few(batch.frame[name].drop_nulls().alias("value").value_counts()),
        merge,
        "Finding levels",
    )
    if found is None:
        return None
    values, rows = found.sort("value")
    return dict(zip(value_labels(values), rows.to_list(), strict=True))


def _by_place(table: Table, name: str) -> dict[str, int] | None:
    """Whole numbers that lie close together need no hashing. `None` if these are not such."""
    column = table.profile(name)
    low, high = column.min or 0.0, column.max or 0.0
    if not column.is_numeric or high - low > 8 * BATCH_ROWS or max(-low, high) > 2**52:
        return None

    def step(batch: Batch) -> Ints | None:
        values = batch.frame[name].drop_nulls().to_numpy()
        whole = values.astype(np.int64)
        is_whole = (whole == values).all()
        return np.bincount(whole - int(low), minlength=int(high - low) + 1) if is_whole else None

    def merge(one: Ints | None, other: Ints | None) -> Ints | None:
        return None if one is None or other is None else one + other

    if low % 1 or (counts := table.batches.reduce(step, merge, "Finding levels")) is None:
        return None
    places = np.flatnonzero(counts)
    return dict(zip(map(str, (places + int(low)).tolist()), counts[places].tolist(), strict=True))
