"""Finds the few rows that dominate the error of a table too large to have been examined whole."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.evaluation.metrics import Metrics
from fitline.models.scoring import FoldModels
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows

_WORTH_A_PASS = 0.02
_WILD = 0.005
"""Both are one row's share of the squared error."""
_FAR = 5.0
"""In RMSEs. Among few rows, an ordinary one has that share."""


@dataclass(frozen=True)
class FarRows:
    positions: Ints
    """The worst comes first."""
    share: float
    """Theirs, of the squared error on every held-out row."""


def far_rows(
    dataset: Dataset, folds: Sequence[FoldModels], scores: Iterable[tuple[Metrics, int]]
) -> FarRows | None:
    """One more pass with a model's folds, if the largest error of a score calls for it.

    Each score comes with the number of rows behind it.
    """
    limits = [
        metrics.mse * max(_WILD * rows, _FAR**2)
        for metrics, rows in scores
        if metrics.max_error**2 > _WORTH_A_PASS * metrics.mse * rows
        and (metrics.r2 or 0) < 1 - 1e-9
    ]
    if not limits:
        return None
    least = min(limits)

    def step(rows: Rows) -> list[tuple[float, Floats, Ints]]:
        found = []
        for fold in folds:
            own = rows.take(rows.among(fold.parts))
            squares = own.each_weight * (own.y - fold.predict(own.x)[0]) ** 2
            found.append((squares.sum(), squares[squares > least], own.positions[squares > least]))
        return found

    sums, *found = zip(*dataset.source.reduce(step, operator.add, "Finding outliers"), strict=True)
    squares, positions = map(np.concatenate, found)
    order = np.argsort(-squares, kind="stable")[: np.count_nonzero(squares > _WILD * sum(sums))]
    return FarRows(positions[order], float(squares[order].sum() / (sum(sums) or 1)))
