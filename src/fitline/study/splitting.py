"""Puts a table's rows into parts: shuffled, by group, or in order of time."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.evaluation import folds
from fitline.evaluation.folds import Plan
from fitline.study.options import DEFAULT_FOLDS, FitOptions
from fitline.study.sampling import row_keys
from fitline.study.structure import Structure
from fitline.tables.design.timeline import Timeline
from fitline.tables.table import Batch, Table
from fitline.wording import listed

_FEWEST_UNITS = 3


_TESTED_SHARE = 0.6
"""Of a timeline that was found. Folds that learn from less would say little of the final model."""


@dataclass(frozen=True)
class Splitting:
    plan: Plan
    parts_of: Callable[[Batch], Ints]
    description: str
    """Such as "5 shuffled folds"."""
    reason: str = ""
    """A sentence on why, if the table decided."""
    group: str | None = None
    """The column whose values each stay in one fold."""
    copy_keys: Callable[[Batch], pl.Series] | None = None
    """A number that copies share. Replicates have errors of their own, and so have none."""
    timeline: Timeline | None = None

    @property
    def time(self) -> str | None:
        return self.timeline.columns[0] if self.timeline else None


def split_table(found: Structure, options: FitOptions, *, partitioned: bool) -> Splitting:
    """`partitioned` is for a Dask table, whose rows are never shuffled as a whole."""
    table, count = found.table, options.folds or DEFAULT_FOLDS
    if found.timeline or found.is_series:
        return _by_time(table, found.timeline, count, options)
    if options.group is not None:
        return _by_column(table, table.find(options.group), count, options)
    if subject := found.subject:
        reason = (
            f"Rows of the same {subject} are alike, so each {subject} stays in one fold and the "
            "errors are those for a new one."
        )
        return replace(_by_column(table, subject, count, options), reason=reason)
    if repeats := found.repeats:
        kind = "copies" if repeats.are_copies else "replicates"
        keys = partial(_row_keys, repeats.columns)
        what = "another" if repeats.are_copies else "the predictors of another"
        reason = (
            f"{repeats.share:.0%} of the rows repeat {what}, so {kind} stay in one fold, where "
            "they cannot give each other away."
        )
        splitting = _by_group(table, keys, "distinct rows", kind, count, options)
        plan = replace(splitting.plan, has_copies=repeats.are_copies)
        return replace(
            splitting, plan=plan, reason=reason, copy_keys=keys if plan.has_copies else None
        )
    splitting = split_rows(
        table.rows, count, options.holdout, options.seed, partitioned=partitioned
    )
    plan = replace(splitting.plan, is_shuffled=True)
    return _with_folds_needed(replace(splitting, plan=plan), table.rows, options)


def _with_folds_needed(splitting: Splitting, rows: int, options: FitOptions) -> Splitting:
    """A formula is compared with nothing, so one fold of very many rows or groups can score it."""
    is_asked = options.folds or options.holdout
    if is_asked or not options.settings.formula or rows < samples.ONE_FOLD_ROWS:
        return splitting
    plan = replace(splitting.plan, splits=splitting.plan.splits[:1])
    return replace(splitting, plan=plan, description=f"the first of {splitting.description}")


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


def _by_column(table: Table, column: str, count: int, options: FitOptions) -> Splitting:
    def keys(batch: Batch) -> pl.Series:
        # Rows with no group form one, since they may well be related.
        values = batch.frame[column]
        if values.dtype.is_float():  # Spelling numbers out would cost more than fitting them.
            return values.fill_null(np.inf).alias("group")
        text = values.cast(pl.String).fill_null("")
        return text.str.strip_chars().str.to_lowercase().alias("group")

    splitting = _by_group(table, keys, f"groups in {column}", f"each {column}", count, options)
    return replace(splitting, group=column)


def _row_keys(columns: Sequence[str], batch: Batch) -> pl.Series:
    return row_keys(batch.frame, columns).alias("group")


def _by_group(
    table: Table,
    keys: Callable[[Batch], pl.Series],
    units: str,
    kept: str,
    count: int,
    options: FitOptions,
) -> Splitting:
    holdout, seed = options.holdout, options.seed
    sizes = table.batches.reduce(lambda batch: _sizes(keys(batch)), _add_sizes, "Counting groups")
    plan = _plan(table.rows if sizes is None else len(sizes), units, count, holdout)
    if sizes is not None:
        names, parts = sizes["group"], np.empty(len(sizes), np.int64)
        # Numbers are dealt in the order of their spellings, as they would be if read as text.
        order = (names.cast(pl.String) if names.dtype.is_float() else names).arg_sort().to_numpy()
        parts[order] = folds.group_parts(sizes["rows"][order].to_list(), plan.parts, holdout, seed)

    def parts_of(batch: Batch) -> Ints:
        if sizes is None:
            return folds.drawn_parts(keys(batch).hash().to_numpy(), plan.parts, holdout, seed)
        found: Ints = parts[names.search_sorted(keys(batch)).to_numpy()]
        return found

    held_out = f"about {_percent(holdout)} held out" if holdout else f"{count} folds"
    splitting = Splitting(plan, parts_of, f"{held_out}, keeping {kept} together")
    return _with_folds_needed(splitting, table.rows, options) if sizes is None else splitting


def _sizes(keys: pl.Series) -> pl.DataFrame | None:
    """An estimate, which is good to a few percent, spares counting far too many groups."""
    estimate = keys.hash().to_frame().select(pl.all().approx_n_unique()).item()
    is_hopeless = estimate > 1.5 * samples.BALANCED_GROUPS
    return None if is_hopeless else _if_few(keys.value_counts(name="rows"))


def _if_few(sizes: pl.DataFrame) -> pl.DataFrame | None:
    return sizes.sort("group") if len(sizes) <= samples.BALANCED_GROUPS else None


def _add_sizes(earlier: pl.DataFrame | None, later: pl.DataFrame | None) -> pl.DataFrame | None:
    if earlier is None or later is None:
        return None
    return _if_few(pl.concat([earlier, later]).group_by("group").sum())


def _by_time(table: Table, timeline: Timeline | None, count: int, options: FitOptions) -> Splitting:
    """With no timeline, a row's time is its place in the input."""
    share, seed = samples.TIME_SAMPLE / table.rows, options.seed
    name = listed(timeline.columns) if timeline else "the rows' order"
    target, is_found = table.find(options.target), options.time is None

    def times_of(batch: Batch) -> Floats:
        return timeline.times_in(batch.frame) if timeline else batch.positions.astype(float)

    def sampled(batch: Batch) -> list[Array]:
        times = times_of(batch)
        return [times[(folds.draws(batch.positions, seed) < share) & ~np.isnan(times)]]

    def parts_of(batch: Batch) -> Ints:
        return folds.time_parts(times_of(batch), starts, batch.frame[target].to_numpy())

    sample = np.concatenate(table.batches.reduce(sampled, operator.add, "Ordering by time"))
    _plan(table.rows, "usable rows", count, options.holdout)
    starts = folds.period_starts(
        sample, count, options.holdout, _TESTED_SHARE if is_found else None
    )
    if not len(starts):
        raise FitlineError(f"Every row has the same {name}, so none is later. Leave out --time.")
    first = 2 if is_found and len(starts) > 1 else 1
    plan = folds.time_plan(len(starts) + 1, options.holdout is not None, first)
    if options.holdout:
        description = f"the latest {_percent(options.holdout)} by {name} held out"
    else:
        description = f"{len(plan.splits)} periods of {name}, each predicted from earlier rows"
    if timeline:
        series = f", with a series for each {listed(timeline.series)}" if timeline.series else ""
        why = f"The rows lie along a timeline in {name}{series}"
    else:
        why = "Each row follows on from the one before, as in a series"
    reason = f"{why}, so models are tested on later rows."
    return Splitting(plan, parts_of, description, reason * is_found, timeline=timeline)


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
