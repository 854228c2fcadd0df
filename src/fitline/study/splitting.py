"""Puts a table's rows into parts: shuffled, by group, or in order of time."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Array, Ints
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.evaluation import folds
from fitline.evaluation.folds import Plan
from fitline.study.options import DEFAULT_FOLDS, FitOptions
from fitline.tables.table import Batch, Table

_FEWEST_UNITS = 3


@dataclass(frozen=True)
class Splitting:
    plan: Plan
    parts_of: Callable[[Batch], Ints]
    description: str
    """Such as "5 shuffled folds"."""


def split_table(table: Table, options: FitOptions, *, partitioned: bool) -> Splitting:
    """`partitioned` is for a Dask table, whose rows are never shuffled as a whole."""
    count = options.folds or DEFAULT_FOLDS
    if options.time is not None:
        return _by_time(table, table.find(options.time), count, options)
    if options.group is not None:
        return _by_group(table, table.find(options.group), count, options)
    return split_rows(table.rows, count, options.holdout, options.seed, partitioned=partitioned)


def split_rows(
    rows: int, count: int, holdout: float | None, seed: int, *, partitioned: bool = False
) -> Splitting:
    plan = _plan(rows, "usable rows", count, holdout)
    if holdout is None:
        description = f"{count} shuffled folds"
    elif rows - folds.held_out_count(holdout, rows) < 2:
        raise FitlineError(
            f"--holdout {holdout} leaves fewer than 2 of the {rows} rows to learn from. "
            "Hold out a smaller share."
        )
    else:
        description = f"a random {_percent(holdout)} held out"
    limit = 0 if partitioned else samples.SHUFFLED_HOLDOUT_ROWS
    rule = folds.RowParts(rows, plan.parts, holdout, seed, limit)
    return Splitting(
        plan, lambda batch: rule.between(batch.start, batch.start + len(batch.frame)), description
    )


def _plan(units: int, noun: str, count: int, holdout: float | None) -> Plan:
    needed = _FEWEST_UNITS if holdout else max(count, _FEWEST_UNITS)
    if units < needed:
        way_out = f", or use --folds {units}" if units >= _FEWEST_UNITS else ""
        raise FitlineError(
            f"Too few {noun}: there {'is' if units == 1 else 'are'} {units}, and "
            f"{'a holdout needs' if holdout else f'{count} folds need'} at least {needed}. "
            f"Bring more data{way_out}."
        )
    return folds.holdout_plan() if holdout else folds.fold_plan(count, units)


def _by_group(table: Table, column: str, count: int, options: FitOptions) -> Splitting:
    holdout, seed = options.holdout, options.seed

    def keys(batch: Batch) -> pl.Series:
        # Rows with no group form one, since they may well be related.
        text = batch.frame[column].cast(pl.String).fill_null("")
        return text.str.strip_chars().str.to_lowercase().alias("group")

    sizes = table.batches.reduce(
        lambda batch: _if_few(keys(batch).value_counts(name="rows")), _add_sizes, "Counting groups"
    )
    plan = _plan(table.rows if sizes is None else len(sizes), f"groups in {column}", count, holdout)
    if sizes is not None:
        names = sizes["group"]
        parts = folds.group_parts(sizes["rows"].to_list(), plan.parts, holdout, seed)

    def parts_of(batch: Batch) -> Ints:
        if sizes is None:
            return folds.drawn_parts(keys(batch).hash().to_numpy(), plan.parts, holdout, seed)
        found: Ints = parts[names.search_sorted(keys(batch)).to_numpy()]
        return found

    held_out = f"about {_percent(holdout)} held out" if holdout else f"{count} folds"
    return Splitting(plan, parts_of, f"{held_out}, keeping each {column} together")


def _if_few(sizes: pl.DataFrame) -> pl.DataFrame | None:
    return sizes.sort("group") if len(sizes) <= samples.BALANCED_GROUPS else None


def _add_sizes(earlier: pl.DataFrame | None, later: pl.DataFrame | None) -> pl.DataFrame | None:
    if earlier is None or later is None:
        return None
    return _if_few(pl.concat([earlier, later]).group_by("group").sum())


def _by_time(table: Table, column: str, count: int, options: FitOptions) -> Splitting:
    share, seed = samples.TIME_SAMPLE / table.rows, options.seed

    def times(batch: Batch) -> Array:
        values = batch.frame[column]
        if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
            raise FitlineError(
                f"--time needs a column of dates or numbers, but {column} holds text, whose "
                "order is not known. Write its dates as 2024-03-31, or number the periods."
            )
        return values.to_physical().to_numpy()

    def sampled(batch: Batch) -> list[Array]:
        return [times(batch)[folds.draws(batch.positions, seed) < share]]

    sample = np.concatenate(table.batches.reduce(sampled, operator.add, "Ordering by time"))
    _plan(table.rows, "usable rows", count, options.holdout)
    starts = folds.period_starts(sample, count, options.holdout)
    if not len(starts):
        raise FitlineError(f"Every row has the same {column}, so none is later. Leave out --time.")
    plan = folds.time_plan(len(starts) + 1, holdout=options.holdout is not None)
    if options.holdout:
        description = f"the latest {_percent(options.holdout)} by {column} held out"
    else:
        description = f"{len(starts)} periods of {column}, each predicted from earlier rows"
    return Splitting(
        plan, lambda batch: folds.time_parts(times(batch), starts, batch.start), description
    )


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
