"""Samples of a table that keep related rows together, from which its structure is judged."""

import operator
from collections.abc import Sequence

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.tables.table import Batch, Table


def row_keys(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """A number that is the same for rows that agree in these columns."""
    return frame[list(dict.fromkeys(columns))].hash_rows()


def as_numbers(frame: pl.DataFrame) -> Floats:
    """A table of numbers that are equal where its cells are. Gaps are NaN."""
    cells = frame.with_columns(pl.col(pl.String).hash()).select(pl.all().to_physical())
    return np.asarray(cells.to_numpy(), np.float64)


def ranks(values: Floats) -> Floats:
    """From 0, so that no outlier decides. Ties share their mean rank, and gaps come last."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(np.cumsum(counts) - (counts + 1) / 2)[places]


def less_means(values: Floats, groups: Ints) -> Floats:
    return np.asarray(values - (np.bincount(groups, values) / np.bincount(groups))[groups])


def whole_groups(table: Table, keys: Sequence[Sequence[str]]) -> list[Batch]:
    """For each set of columns, a fair sample that has every row agreeing with one in it."""
    share = samples.STRUCTURE.rows(len(table.columns)) / table.rows

    def step(batch: Batch) -> list[list[Batch]]:
        if share >= 1:
            return [[batch]]
        hashes = (row_keys(batch.frame, key).to_numpy() for key in keys)
        drawn = (np.flatnonzero(own < np.uint64(share * 2.0**64)) for own in hashes)
        return [[Batch(0, batch.frame[own], None, batch.positions[own])] for own in drawn]

    found = table.batches.reduce(step, lambda a, b: list(map(operator.add, a, b)), "Sampling")
    joined = [
        Batch(0, pl.concat(b.frame for b in own), None, np.concatenate([b.positions for b in own]))
        for own in found
    ]
    return joined * len(keys) if share >= 1 else joined
