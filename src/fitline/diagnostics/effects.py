"""What any model makes of each column of the table: how much it matters, and in which way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison
from fitline.linear.categories.matrix import (
    Matrix,
    column_products,
    rows_of,
    set_columns,
    set_levels,
    stacked,
)
from fitline.models.scoring import FoldModels
from fitline.predicting.model import Predictor
from fitline.tables.design.design import Block, raise_to_powers
from fitline.training.rows import Rows
from fitline.tuning.grids import over

_CURVE_POINTS = 30
_MOST_LEVELS = 24


@dataclass(frozen=True)
class Importance:
    """What shuffling one column does to the error on held-out rows."""

    column: str
    increase: float
    """In RMSE, so in the target's units. It is near or below 0 for a column of no use."""
    uncertainty: float
    """Two standard errors of `increase`."""


@dataclass(frozen=True)
class Effect:
    """The mean prediction with one column set to each value in turn, and the rest as they are."""

    column: str
    label: str
    """For the axis: the column, or a part of a date such as "day (month)"."""
    values: Floats
    """For a category, 0, 1, 2 and so on."""
    levels: tuple[str, ...] | None
    """The names of those values, for a category. Of very many, the most common."""
    mean: Floats
    low: Floats
    high: Floats
    """The middle 80% of the rows' own curves, each moved to the mean's height. The band is not an
    interval: it is wide where the effect depends on other columns, and a line has none."""
    observed: Floats
    """The column in some rows, in the units of `values`, for a rug."""


def importances(comparison: Comparison, model: str | None = None) -> list[Importance]:
    """Largest first. A category's levels, a number's powers and a date's parts move together."""
    entry, dataset = comparison.entries[model or comparison.best], comparison.dataset
    groups = {source: dataset.design.columns_of(source) for source in dataset.design.sources}
    is_line = entry.predictor.fitted.as_linear() is not None
    limit = samples.IMPORTANCE.rows(1 if is_line else len(groups) * dataset.design.width)
    rows = dataset.thinned(comparison.scored, limit)
    repeats = int(np.clip(limit // len(rows), 1, 10))
    donors = np.random.default_rng(dataset.seed).permutation(len(rows) * repeats) % len(rows)

    def score(fold: FoldModels) -> tuple[Ints, Floats]:
        places = np.tile(np.flatnonzero(rows.among(fold.parts)), repeats)
        givers = donors[np.tile(rows.among(fold.parts), repeats)]
        predictions = _shuffled(fold, rows.take(places).x, rows.x, givers, list(groups.values()))
        squares = (np.array(list(predictions)) - rows.y[places]) ** 2
        own = len(places) // repeats
        return places[:own], squares.reshape(len(groups) + 1, repeats, own).mean(axis=1)

    squares = np.empty((len(groups) + 1, len(rows)))
    for places, own in over(score, entry.folds, dataset):
        squares[:, places] = own
    shares = rows.each_weight / rows.each_weight.sum()
    rmse, extra = np.sqrt(squares @ shares), squares[1:] - squares[0]
    errors = np.hypot.reduce(shares * (extra - (extra @ shares)[:, None]), axis=1)
    found = [
        Importance(column, float(after - rmse[0]), float(2 * error / ((after + rmse[0]) or 1)))
        for column, after, error in zip(groups, rmse[1:], errors, strict=True)
    ]
    return sorted(found, key=lambda importance: -importance.increase)


def _shuffled(
    fold: FoldModels, x: Matrix, pool: Matrix, givers: Ints, groups: Sequence[Ints]
) -> Iterator[Floats]:
    """The predictions as they are, then with each group of columns taken from other rows."""
    usual, line = fold.predict(x)[0], fold.fits[0].as_linear()
    slopes = fold.preparation.pull_back(line).coefficients if line else None
    own, others = x.copy(order="F"), rows_of(pool, givers)
    yield usual
    for columns in groups:
        if slopes is not None:
            yield usual + (
                column_products(others, columns, slopes) - column_products(own, columns, slopes)
            )
            continue
        set_columns(x, columns, others)
        yield fold.predict(x)[0]
        set_columns(x, columns, own)


def effects(
    comparison: Comparison, columns: Sequence[str], model: str | None = None
) -> list[Effect]:
    """One for each column, in the order given; a date has one for each of its parts."""
    predictor, dataset = comparison.entries[model or comparison.best].predictor, comparison.dataset
    rows = dataset.thinned(dataset.sample, samples.IMPORTANCE.most)
    few = dataset.thinned(rows, samples.EFFECT_CURVES.rows(dataset.design.width))
    blocks = [block for column in columns for block in dataset.design.blocks_of(column)]
    return over(lambda block: _effect(predictor, block, rows, few), blocks, dataset)


def _effect(predictor: Predictor, block: Block, rows: Rows, few: Rows) -> Effect:
    levels: tuple[str, ...] | None
    if block.kind == "levels":
        places = block.observed(rows.x)
        counts = np.bincount(places[~np.isnan(places)].astype(int), minlength=len(block.names))
        common = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        levels = tuple(map(block.level_labels.__getitem__, common))
        values = np.arange(len(common), dtype=float)
        seen = np.searchsorted(common, places[np.isin(places, common)]).astype(float)
        x = stacked([few.x] * len(values))
        set_levels(x, block.span, np.repeat(common, len(few)))
    else:
        seen = block.observed(rows.x)
        seen = seen[~np.isnan(seen)]
        values = _grid(seen if len(seen) else np.array([block.low]))
        settings = np.repeat(values[:, None], len(block.names), axis=1)
        raise_to_powers(values, settings)
        levels = ("no", "yes") if block.kind == "boolean" and len(values) == 2 else None
        x = stacked([few.x] * len(values))
        x[:, block.span] = np.repeat(settings, len(few), axis=0)
    if block.indicator is not None:
        x[:, block.indicator] = 0
    curves = predictor.predict(x).reshape(len(values), len(few))
    mean = np.average(curves, axis=1, weights=few.weights)
    low, high = np.quantile(curves - curves.mean(axis=0) + mean.mean(), [0.1, 0.9], axis=1)
    return Effect(block.source, block.label, values, levels, mean, low, high, seen)


def _grid(seen: Floats) -> Floats:
    distinct = np.unique(seen)
    if len(distinct) <= _CURVE_POINTS:
        return distinct
    low, high = np.quantile(seen, [0.01, 0.99])
    if low == high:
        low, high = distinct[[0, -1]]
    return np.linspace(float(low), float(high), _CURVE_POINTS)
