"""Turns `cv` into a training and a test set for each split, in one pass when they are folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from numbers import Integral
from operator import add
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.model_selection import KFold, check_cv
from sklearn.utils import check_random_state

from fitline.arrays import Array, Floats, Ints, weights_or_ones
from fitline.errors import FitlineError
from fitline.evaluation.folds import RowParts
from fitline.execution.source import Source
from fitline.linear.penalized.problem import as_matrix
from fitline.linear.summary.moments import (
    Summary,
    WeightedRows,
    merged,
    summarize,
    summarize_groups,
)

T = TypeVar("T")
Data: TypeAlias = Summary | WeightedRows

_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    whole: Data
    trains: Sequence[Data]
    tests: Sequence[Data]


@dataclass(frozen=True)
class Splits:
    """Either the fold that holds each row out, or the training and test rows of each split."""

    count: int
    cells: Ints | None = None
    pairs: Sequence[tuple[Array, Array]] = ()

    def indices(self) -> Sequence[tuple[Array, Array]]:
        if self.cells is None:
            return self.pairs
        held = (self.cells == fold for fold in range(self.count))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held]

    def weights(self, rows: WeightedRows) -> list[tuple[Floats, Floats]]:
        """Weights that pick out each split's training and test rows, so that `x` is not copied."""
        picks = [[np.bincount(side, minlength=len(rows.y)) for side in p] for p in self.indices()]
        weights = weights_or_ones(rows.weights, len(rows.y))
        pairs = [(train * weights, test * weights) for train, test in picks]
        return _at_least(1, [(train, test) for train, test in pairs if train.any() and test.any()])


def fold_count(cv: Any, rows: int) -> int:
    """The number of folds that `cv`, `None` or a number, stands for."""
    folds = min(_FOLDS, rows) if cv is None else int(cv)
    if not 2 <= folds <= rows:
        raise FitlineError(
            f"Cannot make {max(folds, 2) if cv is None else folds} folds of n_samples={rows}: "
            "there must be at least 2 folds, and a row for each."
        )
    return folds


def cells_between(cv: Any, rows: int, start: int, stop: int) -> Ints:
    """The folds of a run of rows: shuffled for `None`, and for a number in order, as in `KFold`."""
    folds = fold_count(cv, rows)
    if cv is None:
        return RowParts(rows, folds, None, 0).between(start, stop)
    edges = np.arange(folds + 1) * (rows // folds) + np.minimum(np.arange(folds + 1), rows % folds)
    return np.repeat(np.arange(folds), np.diff(edges.clip(start, stop)))


def refuse_groups(groups: Any) -> None:
    if groups is not None:
        raise FitlineError("groups needs a cv that uses them, such as cv=GroupKFold(5).")


def splits_of(cv: Any, x: Any, y: Floats, groups: Any) -> Splits:
    rows = len(y)
    if cv is None or isinstance(cv, Integral) or type(cv) is KFold:
        refuse_groups(groups)
        number = getattr(cv, "n_splits", cv)
        cells = cells_between(number, rows, 0, rows)
        if getattr(cv, "shuffle", False):
            cells[check_random_state(cv.random_state).permutation(rows)] = cells.copy()
        return Splits(fold_count(number, rows), cells)
    every = np.arange(rows)
    splits = check_cv(cv).split(x, y[:, 0] if y.shape[1:] == (1,) else y, groups)
    pairs = [(every[train], every[test]) for train, test in splits]
    if not pairs:
        raise FitlineError("cv gave no splits. A generator is used up by one fit; pass a list.")
    cells = np.full(rows, -1)
    for fold, (train, test) in enumerate(pairs):
        times = np.bincount(np.concatenate([train, test]), minlength=rows)
        if (times != 1).any() or (cells[test] >= 0).any():
            return Splits(len(pairs), pairs=pairs)
        cells[test] = fold
    return Splits(len(pairs), cells) if cells.min() >= 0 else Splits(len(pairs), pairs=pairs)


def folds_of(
    rows: WeightedRows, splits: Splits, *, keep_rows: bool, n_jobs: int | None = None
) -> Folds:
    x, y, weights = rows
    if splits.cells is not None and not keep_rows:
        parts = summarize_groups(x, y, splits.cells, splits.count, weights, n_jobs=n_jobs)
        return _folds_of_parts(parts)
    x = as_matrix(x) if keep_rows else x

    def weighed(own: Floats | None) -> Data:
        return WeightedRows(x, y, own) if keep_rows else summarize(x, y, own, n_jobs=n_jobs)

    trains, tests = zip(*splits.weights(rows), strict=True)
    return Folds(weighed(weights), list(map(weighed, trains)), list(map(weighed, tests)))


def folds_of_source(source: Source[WeightedRows], cv: Any, groups: Any) -> Folds:
    if type(cv) is KFold and not cv.shuffle:
        cv = cv.n_splits
    if groups is not None or not (cv is None or isinstance(cv, Integral)):
        raise FitlineError("On Dask, cv must be None or a number of folds, with no groups.")
    starts = list(accumulate(source.reduce(lambda rows: [len(rows.y)], add), initial=0))
    count = fold_count(cv, starts[-1])

    def parts(index: int, rows: WeightedRows) -> list[Summary]:
        cells = cells_between(cv, starts[-1], starts[index], starts[index + 1])
        return summarize_groups(rows.x, rows.y, cells, count, rows.weights)

    return _folds_of_parts(
        source.map(parts).reduce(list, lambda a, b: list(map(Summary.merge, a, b)))
    )


def _folds_of_parts(parts: Sequence[Summary]) -> Folds:
    """Each part is held out in turn."""
    parts = _at_least(2, [part for part in parts if part.count])
    before = list(accumulate(parts, Summary.merge))
    after = list(accumulate(parts[:0:-1], Summary.merge))[::-1]
    trains = [merged(before[:fold][-1:] + after[fold : fold + 1]) for fold in range(len(parts))]
    return Folds(before[-1], trains, parts)


def _at_least(count: int, usable: list[T]) -> list[T]:
    if len(usable) < count:
        raise FitlineError(
            "No split has rows of positive weight both to train and to test on. "
            "Leave out the rows of weight 0, or change cv."
        )
    return usable
