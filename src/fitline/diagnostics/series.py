"""A series in time, with the forecasts that each fold made of it."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison
from fitline.diagnostics.held_out import steps_ahead
from fitline.diagnostics.pairs import Variable, original_column
from fitline.models.forecast.history import TimeReader
from fitline.training.rows import Rows


@dataclass(frozen=True)
class SeriesForecasts:
    times: Variable
    actual: Variable
    """Where rows share a time, their mean."""
    forecasts: list[tuple[Floats, Floats]]
    """For each held-out period, its times and what was predicted from the rows before it."""
    which: str
    """The series shown, if the table has several: the one with the largest values."""
    count: int
    """How many series there are."""
    reach: int
    """The most steps ahead that any held-out row lay."""
    step: str
    given: tuple[str, ...]
    """The columns that place a row: those of its time and of its series."""
    is_averaged: bool
    is_sample: bool


def series_forecasts(comparison: Comparison) -> SeriesForecasts | None:
    dataset, design = comparison.dataset, comparison.dataset.design
    if not (timeline := design.timeline):
        return None
    reader, rows = TimeReader.of(design), dataset.sample
    keys, series = np.unique(reader.keys(rows.x), return_inverse=True)
    is_shown = series == np.bincount(series, np.abs(rows.y)).argmax()
    rows = rows.take(is_shown & ~np.isnan(reader.steps(rows.x)))
    if not len(rows):
        return None
    is_sample = len(rows) > samples.DRAWN_SERIES_ROWS or dataset.count < comparison.rows_used
    rows = dataset.thinned(rows, samples.DRAWN_SERIES_ROWS)
    is_date = len(timeline.columns) > 1 or timeline.units[0] == "date"
    times = reader.steps(rows.x) * timeline.step
    if not is_date:
        times = original_column(design, rows.x, timeline.columns[0]).values

    def by_time(own: Bools, values: Floats) -> tuple[Floats, Floats]:
        distinct, places = np.unique(times[own], return_inverse=True)
        return distinct, np.bincount(places, values) / np.bincount(places)

    forecasts = [
        by_time(own, fold.predict(rows.take(own).x)[0])
        for fold in comparison.pick.folds
        if (own := rows.among(fold.parts)).any()
    ]
    distinct, actual = by_time(np.ones(len(rows), bool), rows.y)
    return SeriesForecasts(
        Variable(timeline.columns[0], distinct, is_date=is_date),
        Variable(comparison.target, actual),
        forecasts,
        ", ".join(_value(comparison, rows, name) for name in timeline.series),
        len(keys),
        max(round(steps_ahead(comparison, comparison.scored).max(initial=1)), 1),
        timeline.step_name,
        (*timeline.columns, *timeline.series),
        is_averaged=len(distinct) < len(rows),
        is_sample=is_sample,
    )


def _value(comparison: Comparison, rows: Rows, name: str) -> str:
    column = original_column(comparison.dataset.design, rows.x, name)
    value = column.values[0]
    is_level = column.levels and not np.isnan(value)
    return f"{name} {column.levels[int(value)] if is_level else f'{value:.12g}'}"
