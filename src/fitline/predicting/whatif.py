"""How a model's predictions change when some columns do, in one pass over the rows."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats, Ints, runs_of
from fitline.budgets import samples
from fitline.budgets.memory import BLOCK_VALUES
from fitline.errors import FitlineError
from fitline.evaluation.folds import draws
from fitline.linear.categories.matrix import CodedMatrix, Matrix, set_columns
from fitline.linear.ols.inference import Inference
from fitline.predicting.model import Predictor
from fitline.predicting.scenario import Edit
from fitline.study.split_table import in_pieces
from fitline.tables.design.design import UNSEEN, Design
from fitline.tables.design.surprises import Surprises
from fitline.tables.table import Batch, Table

_KINDS = np.array([[False, True], [False, False], [True, True], [True, False]])
"""Whether a row ends outside the training range, and whether it changes."""


@dataclass(frozen=True)
class Change:
    """The mean change in the prediction over some rows. Its interval is `None` if unknown."""

    rows: int
    baseline: float
    """The mean prediction before the change."""
    mean: float
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class WhatIf:
    model: str
    target: str
    origin: str
    description: str
    """Such as "TV multiplied by 2"."""
    level: float
    method: str | None
    """Of the interval: "jackknife", or the name of the model's standard errors."""
    overall: Change
    changed: Change | None
    """For the rows in which a value really changes, if there are any."""
    inside: Change | None
    """For the rows whose changed columns end within the training range, if there are any."""
    before: Floats
    after: Floats
    outside: Bools
    """These three are for every row, or a sample."""
    notices: tuple[str, ...]
    unused: tuple[str, ...]
    """The columns whose change moves no prediction. With any, there are no intervals."""

    @property
    def rows_outside(self) -> int:
        return self.overall.rows - (self.inside.rows if self.inside else 0)


class _Totals(NamedTuple):
    """Sums over rows. The first axis of the floats is the four kinds of row in `_KINDS`."""

    rows: Floats
    before: Floats
    changes: Floats
    gradient: Floats
    """Of how the change moves with each term of the model's statistics."""
    refits: Floats
    """Of each refit's change."""
    responses: Ints
    """The batches in which each edited column changes, then those in which a prediction follows."""
    shown: list[Floats]
    surprises: Surprises

    def merge(self, later: "_Totals") -> "_Totals":
        sums = map(operator.add, self[:-1], later[:-1])
        return _Totals._make([*sums, self.surprises.merge(later.surprises)])

    def change(
        self, sides: Bools, predictor: Predictor, inference: Inference | None, level: float
    ) -> tuple[Change, str | None]:
        """Over these kinds of row, with the method of its interval if it has one."""
        rows, method, margin = int(self.rows[sides].sum()), "jackknife", math.nan
        sums = self.before, self.changes, self.gradient, self.refits
        baseline, mean, factors, refits = (each[sides].sum(axis=0) / rows for each in sums)
        if inference:
            # HC3 says nothing of a term that one row decides, such as a level that occurs once.
            for robust in (True, False) if inference.has_robust_errors else (False,):
                method = inference.errors.name if robust else "classical"
                contrast = inference.contrast(factors, level=level, robust=robust)
                if math.isfinite(margin := (contrast.upper - contrast.lower) / 2):
                    break
        elif predictor.jackknife:
            margin = float(predictor.jackknife.margin(refits, level))
        if not math.isfinite(margin):
            return Change(rows, float(baseline), float(mean), None, None), None
        return Change(rows, *map(float, (baseline, mean, mean - margin, mean + margin))), method


def what_if(predictor: Predictor, table: Table, edits: Sequence[Edit], level: float) -> WhatIf:
    """`table` is opened for the predictor's design."""
    if not table.rows:
        raise FitlineError(f"{table.origin} has no rows to change.")
    design, count = predictor.design, table.rows
    inference = predictor.fitted.inference
    columns = list(dict.fromkeys(edit.column for edit in edits))
    edited = [block for column in columns for block in design.blocks_of(column)]
    if inference and inference.absorbed and any(block.coded for block in edited):
        inference = None  # Absorbed levels have no standard errors.
    jackknife = None if inference else predictor.jackknife

    def step(batch: Batch) -> _Totals:
        frame = batch.frame
        for edit in edits:
            frame = edit.applied(frame)
        old, new = design.encode(batch.frame), design.encode(frame)
        before, after = predictor.predict(old), predictor.predict(new)
        if np.isnan(after - before).any():
            raise FitlineError(
                "A term of the formula is undefined for some rows, before the change or after it. "
                "Make a smaller change, or leave those rows out."
            )
        outside = _outside(design, frame, columns)
        differs = np.array([_differs(design, column, old, new) for column in columns])
        changes, follows = differs.any(axis=0), [bool((after != before).any())]
        if len(columns) > 1:
            follows = [_follows(predictor, column, old, new) for column in columns]
        sides = ((outside == _KINDS[:, :1]) & (changes == _KINDS[:, 1:])).astype(float)
        chances = draws(batch.positions, 0)
        refits = np.zeros((len(_KINDS), len(jackknife.fits) if jackknife else 0))
        for side, rows in enumerate(map(np.flatnonzero, sides)):
            # The refits only set the width of the interval, for which a sample will do.
            is_drawn = chances[rows] * len(rows) * count < samples.WHATIF_REFIT_ROWS * len(outside)
            some = rows[is_drawn] if is_drawn.any() else rows[:1]
            if jackknife and len(some):
                moves = jackknife.predict(new[some]) - jackknife.predict(old[some])
                refits[side] = moves.mean(axis=1) * len(rows)
        return _Totals(
            sides.sum(axis=1),
            sides @ before,
            sides @ (after - before),
            _gradient(predictor, inference, sides, old, new) if inference else sides[:, :0],
            refits,
            np.array([differs.any(axis=1), follows], np.int64),
            [np.array([before, after, outside])[:, chances * count < samples.WHATIF_SHOWN_ROWS]],
            design.surprises(batch.frame),
        )

    totals = in_pieces(table, design).reduce(step, _Totals.merge, "Predicting")
    overall, method = totals.change(np.ones(len(_KINDS), bool), predictor, inference, level)
    is_changed, is_followed = totals.responses > 0
    # Where redundant columns change together, the one that is kept speaks for the others.
    is_spoken_for = inference and len(inference.redundant) and method and overall.mean
    unused = () if is_spoken_for else tuple(compress(columns, is_changed & ~is_followed))

    def told(change: Change) -> Change:
        return replace(change, lower=None, upper=None) if unused else change

    def among(sides: Bools) -> Change | None:
        has_rows = totals.rows[sides].any()
        return told(totals.change(sides, predictor, inference, level)[0]) if has_rows else None

    notices = [*table.notices, *totals.surprises.notices()]
    if method is None:
        notices.append(
            "There is no interval: the training rows cannot tell this change from one in other "
            "columns, so even the estimate is arbitrary. Change redundant columns together."
            if inference
            else "There is no interval, because this model was saved without refits to compare. "
            "Make it with fitline fit --save, on enough rows."
        )
    before, after, outside = np.hstack(totals.shown)
    return WhatIf(
        model=predictor.card.name,
        target=predictor.card.target,
        origin=table.origin,
        description=" and ".join(edit.description for edit in edits),
        level=level,
        method=None if unused else method,
        overall=told(overall),
        changed=among(_KINDS[:, 1]),
        inside=among(~_KINDS[:, 0]),
        before=before,
        after=after,
        outside=outside.astype(bool),
        notices=tuple(notices),
        unused=unused,
    )


def _gradient(
    predictor: Predictor, inference: Inference, sides: Floats, old: Matrix, new: Matrix
) -> Floats:
    """For the delta method: `Σ slope_new × (1, x_new) − slope_old × (1, x_old)` on each side.

    That is a part for the change in the columns and, under a link, one for the change in its
    slope. Only the first can ask for what the training rows do not tell.
    """
    fitted, total = predictor.fitted, np.zeros((len(sides), 1 + len(inference.names)))
    for rows in runs_of(len(old), BLOCK_VALUES // total.shape[1]):
        both = [predictor.preparation.apply(x[rows]) for x in (old, new)]
        slopes = [sides[:, rows] * fitted.link_slopes(x, fitted.predict(x)) for x in both]
        before, after = map(fitted.line_rows, both)
        bend = slopes[1] - slopes[0]
        total += inference.within_dependencies(
            np.column_stack([bend.sum(axis=1), (bend @ before)[:, inference.columns]])
        )
        total[:, 1:] += _column_changes(slopes[1], before, after)[:, inference.columns]
    return total[:, 1 - inference.has_intercept :]


def _column_changes(sides: Floats, old: Matrix, new: Matrix) -> Floats:
    """`sides @ (new - old)`, in which a column that was not changed gives exactly 0."""
    if not isinstance(new, CodedMatrix):
        return np.asarray(sides @ (new - old))
    changes: Floats = sides @ new - sides @ old
    changes[:, new.layout.number_columns] = _column_changes(sides, old.numbers, new.numbers)
    return changes


def _differs(design: Design, column: str, old: Matrix, new: Matrix) -> Bools:
    before, after = ([block.observed(x) for block in design.blocks_of(column)] for x in (old, new))
    return np.asarray(~np.isclose(before, after, 0, 0, equal_nan=True).all(axis=0))


def _follows(predictor: Predictor, column: str, old: Matrix, new: Matrix) -> bool:
    """Whether one column's change moves any prediction, when made first or last of several."""

    def moves(start: Matrix, end: Matrix, rows: slice) -> bool:
        x = start[rows].copy(order="F")
        usual = predictor.predict(x)
        set_columns(x, predictor.design.columns_of(column), end[rows])
        return bool((predictor.predict(x) != usual).any())

    runs = runs_of(len(old), samples.WHATIF_SHOWN_ROWS)  # The first usually settles it.
    return any(moves(old, new, rows) or moves(new, old, rows) for rows in runs)


def _outside(design: Design, frame: pl.DataFrame, columns: Sequence[str]) -> Bools:
    outside = np.zeros(frame.height, bool)
    for block in (block for column in columns for block in design.blocks_of(column)):
        if block.kind == "levels":
            outside |= block.places(frame[block.source]) == UNSEEN
        else:
            outside |= block.is_outside(block.values(frame[block.source]))
    return outside
