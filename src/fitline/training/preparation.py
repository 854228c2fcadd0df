"""What a training set decides about the columns: fills for gaps, and stand-ins for levels.

Both are linear in the design's columns, so they apply to a summary without another pass.
Coded levels are left as they are: each model gives those that it has not met the average effect.
"""

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import Summary
from fitline.tables.design.design import Design

# What is left of a column's spread when filling has made it constant, allowing for cancellation.
_CANCELLED = 1e-6


def prepare(design: Design, summary: Summary) -> tuple[LinearMap, Summary]:
    """The map that these training rows call for, and their summary after it."""
    means, spreads = summary.x_mean, summary.x_sd
    never_set = (spreads == 0) & (means == 0)
    blank = np.zeros(summary.columns, bool)
    filled = np.zeros(summary.columns, bool)
    shifts: list[tuple[int, int, float]] = []
    for block in design.blocks:
        columns = range(block.start, block.stop)
        if block.coded:
            continue
        if block.kind == "levels":
            lacking = [column for column in columns if never_set[column]]
            blank[lacking] = True
            shifts += [(a, b, means[b]) for a in lacking for b in columns if not never_set[b]]
        elif (indicator := block.indicator) is None:
            continue
        elif spreads[indicator] == 0 and means[indicator] > 0:
            blank[columns] = True
        else:
            # Gaps hold the design's default. This step takes them to the mean of the others.
            steps = (means[columns] - design.defaults[columns]) / (1 - means[indicator])
            shifts += [(indicator, c, step) for c, step in zip(columns, steps, strict=True)]
            filled[columns], blank[indicator] = True, never_set[indicator]
    preparation = _map(blank, shifts)
    prepared = summary.mapped(preparation)
    flattened = filled & (spreads > 0) & (prepared.x_sd <= _CANCELLED * spreads)
    if flattened.any():
        preparation = _map(blank | flattened, shifts)
        prepared = summary.mapped(preparation)
    return preparation, prepared


def _map(blank: Bools, shifts: list[tuple[int, int, float]]) -> LinearMap:
    """Every column as it is unless `blank`, plus `factor × source` for each shift."""
    kept = np.flatnonzero(~blank)
    table = np.array(shifts).reshape(-1, 3)
    sources, targets, factors = table[~blank[table[:, 1].astype(np.int64)]].T
    return LinearMap(
        len(blank),
        len(blank),
        np.concatenate([kept, sources.astype(np.int64)]),
        np.concatenate([kept, targets.astype(np.int64)]),
        np.concatenate([np.ones(len(kept)), factors]),
    )


def with_training_defaults(design: Design, means: Floats) -> Design:
    """The design for new rows, given the training means of its unprepared columns.

    A gap in a column that had none, or a new level, gets the training average. Columns with an
    indicator keep their default, which the preparation corrects.
    """
    defaults = means.copy()
    for block in design.blocks:
        if block.indicator is not None:
            defaults[block.span] = design.defaults[block.span]
    return design.with_defaults(defaults)
