"""Finds the few rows that dominate the error of a table too large to have been examined whole."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.workflow.dataset import Dataset
from fitline.workflow.rows import Rows
from fitline.workflow.sweeps import weights_of

if TYPE_CHECKING:
    from fitline.workflow.comparison import Entry

_WORTH_A_PASS = 0.02
_WILD = 0.005
"""Both are one row's share of the squared error."""


@dataclass(frozen=True)
class WildRows:
    positions: Ints
    """The worst comes first."""
    share: float
    """Theirs, of the squared error on every held-out row."""


def wild_rows(dataset: Dataset, entries: Iterable[Entry], rows_scored: int) -> WildRows | None:
    """One more pass with the first quick model, but only if its largest error calls for it."""
    quick = (entry for entry in entries if not entry.predictor.fitted.scoring_limit())
    if (dataset.in_memory and rows_scored == dataset.count) or not (entry := next(quick, None)):
        return None
    totals = [
        metrics.mse * rows
        for metrics, rows in ((entry.held_out, rows_scored), (entry.training, dataset.count))
        if metrics.max_error**2 > _WORTH_A_PASS * metrics.mse * rows
        and (metrics.r2 or 0) < 1 - 1e-9
    ]
    if not totals:
        return None
    folds, least = entry.folds, _WILD * min(totals)

    def step(rows: Rows) -> list[tuple[float, Floats, Ints]]:
        parts = []
        for fold in folds:
            own = rows.take(rows.among(fold.cells))
            squares = weights_of(own) * (own.y - fold.predict(own.x)[0]) ** 2
            parts.append((squares.sum(), squares[squares > least], own.positions[squares > least]))
        return parts

    sums, *found = zip(*dataset.source.reduce(step, operator.add, "Finding outliers"), strict=True)
    squares, positions = map(np.concatenate, found)
    order = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares > _WILD * sum(sums))]
    return WildRows(positions[order], float(squares[order].sum() / (sum(sums) or 1)))
