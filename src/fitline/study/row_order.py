"""Tells rows that follow each other in time from rows that were only sorted."""

import re
from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.study.sampling import as_numbers, less_means, ranks
from fitline.study.timelines import time_unit, words_of
from fitline.tables.profiles import ColumnProfile
from fitline.tables.table import Table

_FEWEST_ROWS, _MOST_COLUMNS = 30, 40
_MEMORY = 0.5
"""The least correlation with the row before. From here, plain standard errors can be 40% short."""
_STRONG_EVIDENCE = 4.0
_RESTART = 3
"""A column that is sorted within groups falls back by at least so many of its steps."""
_FEWEST_TURNS = 0.15
"""Of the steps. A random walk turns at half of them, and a computed curve at hardly any."""
_KNOT_ROWS, _TREND_KNOT_ROWS, _MOST_KNOTS = 6, 20, 12
"""A curve in a sorted column is followed closely. One along the rows must leave the wandering."""
_SHORTEST_RUN = 3
_COORDINATE = re.compile(r"lat|latitude|northing")
"""Rows that follow a route across a map are alike just as those of a series are."""


def is_in_time_order(
    table: Table, columns: Sequence[ColumnProfile], predictors: Sequence[str], target: str
) -> bool:
    """Whether errors carry over from row to row, and no sorting of the table accounts for it."""
    columns = [c for c in columns if c.role in ("number", "boolean", "category")]
    columns = sorted(columns, key=lambda column: column.name not in predictors)[:_MOST_COLUMNS]
    columns = [table.profile(target), *columns]
    frame = table.head(samples.FIRST_ROWS)[[column.name for column in columns]]
    if len(frame) < _FEWEST_ROWS or any(_COORDINATE.fullmatch(words_of(c)) for c in columns):
        return False
    cells = as_numbers(frame.fill_null(strategy="forward").fill_null(strategy="backward"))
    cells = np.nan_to_num(cells)
    used = [i for i, c in enumerate(columns) if c.name in predictors and c.role != "category"]
    errors = _residuals(cells[:, 0], cells[:, used[: len(cells) // 5]])
    # A block of odd rows gives memory to the whole, but not to each half.
    if not _has_memory(errors) or min(map(_memory, np.array_split(errors, 2))) < _MEMORY / 2:
        return False
    moving, sort_keys, groupings, is_arranged = [], [], [], False
    for column, values in zip(columns, cells.T, strict=True):
        runs = np.cumsum(np.append(0, np.diff(values) != 0))
        shares = np.unique(values, return_counts=True)[1] / len(values)
        if column.role == "category" and runs[-1] < len(shares):
            return False  # Sorted by group: later rows would all be of unknown levels.
        in_runs = runs[-1] < 0.7 * len(runs) * (1 - shares @ shares)
        if in_runs and _SHORTEST_RUN * runs[-1] < len(runs) and not time_unit(column):
            groupings.append(runs)
            is_arranged |= len(shares) > 2  # A series may well have a before and an after.
        elif in_runs or _is_sorted(values):
            sort_keys.append(values)
            is_arranged |= time_unit(column) not in ("month", "quarter")
        elif column.role == "number":
            moving.append(values)
    # Sorting can give one column a drift that is hard to take out, but hardly two.
    witnesses, needed = (moving, 2) if is_arranged else ([errors], 1)
    curves = [_broken_line(np.arange(len(cells), dtype=float), _TREND_KNOT_ROWS)]
    curves += [_broken_line(values, _KNOT_ROWS) for values in sort_keys]
    for values in witnesses:
        is_within_groups = all(_has_memory(less_means(values, runs)) for runs in groupings)
        if is_within_groups and all(_wanders(_residuals(values, curve)) for curve in curves):
            if not (needed := needed - 1):
                return True
            curves.append(_broken_line(values, _KNOT_ROWS))  # Its own log is no second witness.
    return False


def _is_sorted(values: Floats) -> bool:
    """It goes one way, unless it starts again. A series that grows also slips back a little."""
    steps = np.diff(values)
    back, ahead = sorted((steps[steps > 0], -steps[steps < 0]), key=len)
    if not len(back):
        return bool(len(ahead))
    return _RESTART * len(back) <= len(ahead) and np.median(back) >= _RESTART * np.median(ahead)


def _residuals(y: Floats, x: Floats) -> Floats:
    """Of least squares. Zeros if the fit is all but exact, as for a computed column."""
    y, x = y - y.mean(), x - x.mean(axis=0)
    x = x / np.maximum(np.abs(x).max(axis=0), np.finfo(float).tiny)
    left: Floats = y - x @ np.linalg.lstsq(x, y)[0]
    return left if np.abs(left).max() > 1e-3 * np.abs(y).max() else np.zeros_like(left)


def _broken_line(x: Floats, rows_each: int) -> Floats:
    knots = np.quantile(x, np.linspace(0, 1, min(len(x) // rows_each, _MOST_KNOTS), False))
    return np.maximum(x[:, None] - np.unique(knots), 0)


def _memory(values: Floats) -> float:
    """The rank correlation with the row before."""
    centred = ranks(values) - (len(values) - 1) / 2
    return float(centred[1:] @ centred[:-1] / (centred @ centred or 1))


def _has_memory(values: Floats) -> bool:
    return _memory(values) > max(_MEMORY, _STRONG_EVIDENCE / len(values) ** 0.5)


def _wanders(values: Floats) -> bool:
    steps = np.sign(np.diff(values))
    return bool(np.mean(steps[1:] * steps[:-1] < 0) > _FEWEST_TURNS) and _has_memory(values)
