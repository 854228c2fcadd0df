"""The standard errors that suit a study, and the keys that say which of its rows are related."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.arrays import Array, Ints
from fitline.errors import FitlineError
from fitline.linear.covariance.choice import HC3, ErrorChoice
from fitline.linear.covariance.totals import number_keys, order_keys
from fitline.study.splitting import Splitting
from fitline.study.timelines import find_timeline
from fitline.tables.table import Batch, Table
from fitline.wording import listed


@dataclass(frozen=True)
class ErrorKeys:
    choice: ErrorChoice
    keys_of: Callable[[Batch], Ints | None] = lambda batch: None


def error_keys(table: Table, asked: ErrorChoice | None, splitting: Splitting) -> ErrorKeys:
    """What was asked for, or else what the split into groups or periods calls for."""
    group, timeline, copies = splitting.group, splitting.timeline, splitting.copy_keys
    if copies and not asked:
        choice = ErrorChoice("cluster", clusters=("copies of a row",))
        return ErrorKeys(choice, lambda batch: copies(batch).to_numpy().view(np.int64)[:, None])
    is_forward = splitting.plan.in_time_order
    choice = asked or (
        ErrorChoice("hac") if is_forward else ErrorChoice("cluster") if group else HC3
    )
    groups = (group,) if group else timeline.series if timeline else ()
    if choice.kind == "cluster":
        clusters = tuple(dict.fromkeys(map(table.find, choice.clusters))) or groups
        if not clusters:
            raise FitlineError("--errors cluster needs a column, as in --errors cluster:firm.")
        return ErrorKeys(
            replace(choice, clusters=clusters),
            lambda batch: np.array([_label_keys(batch.frame[name]) for name in clusters]).T,
        )
    if choice.kind != "hac":
        return ErrorKeys(choice)
    # Rows that are not split by time may still say when they were.
    if not is_forward and (found := find_timeline(table, [c for c in table.columns if c.present])):
        timeline, groups = found.timeline, groups or found.timeline.series

    def series_and_time(batch: Batch) -> Ints:
        times: Array = (
            np.nan_to_num(timeline.times_in(batch.frame)) if timeline else batch.positions
        )
        return np.array([_series_keys(batch.frame, groups), order_keys(times)]).T

    time = listed(timeline.columns) if timeline else None
    return ErrorKeys(replace(choice, clusters=groups, time=time), series_and_time)


def _series_keys(frame: pl.DataFrame, names: Sequence[str]) -> Ints:
    keys = np.zeros(frame.height, np.int64)
    for name in names:
        keys = keys * np.int64(0x5851F42D4C957F2D) + _label_keys(frame[name])
    return keys


def _label_keys(column: pl.Series) -> Ints:
    """Equal where the values are. Rows with no value go together, as they do in the folds."""
    if column.dtype == pl.String:
        tidy = column.fill_null("").str.strip_chars().str.to_lowercase()
        return tidy.hash().to_numpy().view(np.int64)
    keys = number_keys(column.to_physical().fill_null(0).to_numpy())
    if column.has_nulls():
        keys[column.is_null().to_numpy()] = np.iinfo(np.int64).min
    return keys
