"""What any model makes of each column of the table: how much it matters, and in which way.

Columns that move together are shuffled together and moved together, and a number is moved only
a little from where each row has it. So no answer rests on rows that cannot exist.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics.groups import column_groups
from fitline.linear.categories.matrix import (
    Matrix,
    column_products,
    rows_of,
    set_columns,
    set_levels,
)
from fitline.models.scoring import FoldModels
from fitline.predicting.model import Predictor
from fitline.tables.design.design import Block, Design
from fitline.tables.design.powers import raise_to_powers
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows
from fitline.tuning.grids import over
from fitline.wording import listed

_CURVE_POINTS = 100
"""So many that a jump is drawn upright."""
_STRETCHES = 12
_ROWS_PER_POINT = 25
"""A group's points each rest on real rows, so fewer rows give fewer of them."""
_FEW_VALUES = 12
_MOST_LEVELS = 24
_TRIMMED_FROM = 100
"""From this many rows, a curve leaves out the lowest and the highest 1%."""
LARGEST_GROUP = 12
"""One column cannot stand for more, such as a whole spectrum."""
_MOST_SHUFFLES = 10


@dataclass(frozen=True)
class Importance:
    """What shuffling a column, with those that move with it, does to the held-out error."""

    columns: tuple[str, ...]
    increase: float
    """In RMSE, so in the target's units. It is near or below 0 for a column of no use."""
    uncertainty: float
    """Two standard errors of `increase`."""

    @property
    def column(self) -> str:
        """The one that leads."""
        return self.columns[0]

    @property
    def name(self) -> str:
        return self.column + (f" (with {companions(self.columns[1:])})" if self.columns[1:] else "")


@dataclass(frozen=True)
class Effect:
    """The prediction as one column varies: accumulated local effects (Apley and Zhu, 2020)."""

    column: str
    label: str
    """For the axis: the column, or a part of a date such as "day (month)"."""
    along: tuple[str, ...]
    """The columns that move with it, as they do in the data."""
    values: Floats
    """For a category, 0, 1, 2 and so on; for a date, days since 1970."""
    levels: tuple[str, ...] | None
    """The names of those values, for a category. Of very many, the most common."""
    mean: Floats
    observed: Floats
    """The column in some rows, in the units of `values`, for a rug."""
    is_date: bool = False
    is_partial: bool = False
    """Whether rare levels are left out."""
    has_heights: bool = True
    """Whether `mean` can be read as predictions. If not, it is the change from their average."""


def companions(columns: Sequence[str]) -> str:
    return listed(columns, most=3)


def groups_of(comparison: Comparison, apart: Collection[str] = ()) -> list[tuple[str, ...]]:
    """The predictors, with those that move together in one group."""
    dataset = comparison.dataset
    rows = dataset.thinned(dataset.sample, samples.GROUPING.rows(dataset.design.width))
    return column_groups(dataset.design, rows, {*apart, *dataset.design.time_sources})


def _columns_of(design: Design, sources: Sequence[str]) -> Ints:
    return np.concatenate([design.columns_of(source) for source in sources])


def importances(
    comparison: Comparison, model: str | None = None, apart: Collection[str] = ()
) -> list[Importance]:
    """Largest first. A category's levels, a number's powers and a date's parts move together.

    The columns `apart` join no others.
    """
    entry, dataset = comparison.entries[model or comparison.best], comparison.dataset
    groups = [_led_by_one_in_use(entry, dataset, own) for own in groups_of(comparison, apart)]
    columns = [_columns_of(dataset.design, group) for group in groups]
    is_line = entry.predictor.fitted.as_linear() is not None
    limit = samples.IMPORTANCE.rows(1 if is_line else len(groups) * dataset.design.width)
    rows = dataset.thinned(comparison.scored, limit)
    repeats = int(np.clip(limit // len(rows), 1, _MOST_SHUFFLES))

    def score(fold: FoldModels) -> tuple[Ints, Floats]:
        own = np.flatnonzero(rows.among(fold.parts))
        # On a timeline, the values of another period may no longer occur.
        pool = own if dataset.plan.in_time_order else np.arange(len(rows))
        random = np.random.default_rng([dataset.seed, *fold.parts])
        places = np.tile(own, repeats)
        givers = random.permutation(np.tile(pool, repeats))[: len(places)]
        predictions = _shuffled(fold, rows.take(places).x, rows_of(rows.x, givers), columns)
        squares = (np.array(list(predictions)) - rows.y[places]) ** 2
        return own, squares.reshape(len(groups) + 1, repeats, len(own)).mean(axis=1)

    squares = np.empty((len(groups) + 1, len(rows)))
    for places, own in over(score, entry.folds, dataset):
        squares[:, places] = own
    # A formula may be undefined for a shuffled row, which then counts as unchanged.
    squares = np.where(np.isfinite(squares), squares, squares[0])
    shares = rows.each_weight / rows.each_weight.sum()
    rmse, extra = np.sqrt(squares @ shares), squares[1:] - squares[0]
    errors = np.hypot.reduce(shares * (extra - (extra @ shares)[:, None]), axis=1)
    found = [
        Importance(group, float(after - rmse[0]), float(2 * error / ((after + rmse[0]) or 1)))
        for group, after, error in zip(groups, rmse[1:], errors, strict=True)
    ]
    return sorted(found, key=lambda importance: -importance.increase)


def _led_by_one_in_use(entry: Entry, dataset: Dataset, group: tuple[str, ...]) -> tuple[str, ...]:
    """A group goes by its first column, which must be one that the model responds to."""
    if len(group) == 1:
        return group
    rows, predictor = dataset.thinned(dataset.sample, samples.EFFECT_CURVES.most), entry.predictor
    final = FoldModels(predictor.preparation, (predictor.fitted,))
    columns = [dataset.design.columns_of(source) for source in group[:LARGEST_GROUP]]
    trials = _shuffled(final, rows.x.copy(order="F"), rows.x[::-1], columns)
    usual = next(trials)
    in_use = (name for name, moved in zip(group, trials, strict=False) if (moved != usual).any())
    return tuple(dict.fromkeys([next(in_use, group[0]), *group]))


def _shuffled(
    fold: FoldModels, x: Matrix, others: Matrix, groups: Sequence[Ints]
) -> Iterator[Floats]:
    """The predictions as they are, then with each group of columns taken from other rows."""
    line, own = fold.fits[0].as_linear(), x.copy(order="F")
    if line:
        line = fold.preparation.pull_back(line)
        usual = x @ line.coefficients + line.intercept
    yield fold.predict(x)[0]
    for columns in groups:
        if line:
            new, old = (column_products(rows, columns, line.coefficients) for rows in (others, own))
            yield np.clip(usual + (new - old), *fold.bounds)
            continue
        set_columns(x, columns, others)
        yield fold.predict(x)[0]
        set_columns(x, columns, own)


def effects(
    comparison: Comparison,
    columns: Sequence[str],
    model: str | None = None,
    groups: Sequence[Sequence[str]] | None = None,
) -> list[Effect]:
    """One for each column, in the order given; a date has one for each of its parts.

    A column with one value has none.
    """
    predictor, dataset = comparison.entries[model or comparison.best].predictor, comparison.dataset
    rows = dataset.thinned(dataset.sample, samples.IMPORTANCE.most)
    each = samples.EFFECT_CURVES.rows(dataset.design.width)
    mates = {name: group for group in groups or groups_of(comparison) for name in group}
    few = dataset.thinned(rows, _STRETCHES * each)
    usual = predictor.predict(few.x)
    average = _means(usual[None], few.each_weight)[0]
    low = max(np.nanmin(usual), dataset.sample.y.min())
    high = min(np.nanmax(usual), dataset.sample.y.max())

    def effect(block: Block) -> Effect | None:
        along = tuple(name for name in mates[block.source] if name != block.source)
        seen = block.observed(rows.x)
        known, seen = rows.take(~np.isnan(seen)), seen[~np.isnan(seen)]
        if len(np.unique(seen)) < 2:
            return None
        find = _level_effect if block.kind == "levels" else _number_effect
        found = find(predictor, block, along, known, seen, each)
        # Local changes can add up to a height that no row has, and a series' own height moves on.
        is_real = low <= found.mean.min() and found.mean.max() <= high
        if len(comparison.features) == 1 or (is_real and not dataset.plan.in_time_order):
            return found
        return replace(found, mean=found.mean - average, has_heights=False)

    blocks = [block for column in columns for block in dataset.design.blocks_of(column)]
    return list(filter(None, over(effect, blocks, dataset)))


def _level_effect(
    predictor: Predictor, block: Block, along: tuple[str, ...], rows: Rows, seen: Floats, each: int
) -> Effect:
    """The mean prediction with the same rows put in each level in turn."""
    counts = np.bincount(seen.astype(np.int64))
    present = np.count_nonzero(counts)
    common = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_LEVELS, present)])
    random = np.random.default_rng(0)
    few = random.permutation(len(rows))[:each]
    x = rows_of(rows.x, np.tile(few, len(common)))
    if along:
        members = (random.permutation(np.flatnonzero(seen == level)) for level in common)
        givers = [np.resize(own, len(few)) for own in members]
        set_columns(x, _columns_of(predictor.design, along), rows_of(rows.x, np.ravel(givers)))
    set_levels(x, block.span, np.repeat(common, len(few)))
    mean = _means(predictor.predict(x).reshape(len(common), -1), rows.each_weight[few])
    levels = tuple(map(block.level_labels.__getitem__, common))
    values = np.arange(len(common), dtype=float)
    rug = np.searchsorted(common, seen[np.isin(seen, common)]).astype(float)
    is_partial = bool(len(common) < present)
    return Effect(block.source, block.label, along, values, levels, mean, rug, False, is_partial)


def _number_effect(
    predictor: Predictor, block: Block, along: tuple[str, ...], rows: Rows, seen: Floats, each: int
) -> Effect:
    """Each stretch of the curve is traced by the rows nearest to it, and the changes add up."""
    # In an order of their own, so that ties in the column take no sorted run of the rows.
    order = np.random.default_rng(0).permutation(len(rows))
    rows, seen = rows.take(order), seen[order]
    points = int(np.clip(len(rows) // _ROWS_PER_POINT, 4, _STRETCHES))
    values = _grid(seen, points if along else _CURVE_POINTS, evenly=not along)
    if len(values) <= _FEW_VALUES and len(predictor.design.blocks) == 1 and (seen % 1).any():
        # A calibration is also read between its standards.
        values = np.union1d(values, np.linspace(values[0], values[-1], _CURVE_POINTS))
    edges = np.unique(np.linspace(0, len(values) - 1, _STRETCHES + 1).round().astype(np.int64))
    count = min(each if along else each // 2, max(len(rows) // 4, 10), len(rows))
    # Neighbouring stretches share a point, so each point is listed with its stretch.
    stretch = np.repeat(np.arange(len(edges) - 1), np.diff(edges) + 1)
    point = np.arange(len(stretch)) - stretch
    near = _nearest(seen, (values[edges[:-1]] + values[edges[1:]]) / 2, count)[stretch]
    x = rows_of(rows.x, near.ravel())
    if along:
        givers = _givers(seen, values, count)
        group = _columns_of(predictor.design, (block.source, *along))
        set_columns(x, group, rows_of(rows.x, givers[point].ravel()))
        values = seen[givers].mean(axis=1)
    else:
        settings = np.repeat(values[:, None], len(block.names), axis=1)
        raise_to_powers(values, settings)
        x[:, block.span] = np.repeat(settings[point], count, axis=0)
    changes = np.diff(predictor.predict(x).reshape(near.shape), axis=0)
    steps = _means(changes, rows.each_weight[near[1:]])[np.diff(stretch) == 0]
    mean = np.append(0.0, np.cumsum(steps))
    # At the height where the rows that it covers have their mean prediction.
    few = np.flatnonzero((values.min() <= seen) & (seen <= values.max()))[: _STRETCHES * each]
    gaps = predictor.predict(rows_of(rows.x, few)) - np.interp(seen[few], values, mean)
    mean += _means(gaps[None], rows.each_weight[few])
    levels = ("no", "yes") if block.kind == "boolean" and len(values) == 2 else None
    values, seen = values + block.origin, seen + block.origin
    label = block.source if block.part == "days" else block.label
    return Effect(block.source, label, along, values, levels, mean, seen, block.part == "days")


def _nearest(seen: Floats, places: Floats, count: int) -> Ints:
    return np.argsort(np.abs(seen - places[:, None]), axis=1, kind="stable")[:, :count]


def _givers(seen: Floats, values: Floats, count: int) -> Ints:
    """For each value, real rows that have it or nearly so, to lend their whole group."""
    widths = (seen == values[:, None]).sum(axis=1)
    if widths.sum() < len(seen):
        widths = np.maximum(widths, len(seen) // (2 * len(values)))
    return np.take_along_axis(_nearest(seen, values, count), np.arange(count) % widths[:, None], 1)


def _means(table: Floats, weights: Floats) -> Floats:
    """Along each row, without the places where a formula is undefined."""
    weights = np.isfinite(table) * weights
    sums = (np.where(weights > 0, table, 0) * weights).sum(axis=1)
    return np.asarray(sums / np.maximum(weights.sum(axis=1), np.finfo(float).tiny))


def _grid(seen: Floats, points: int, evenly: bool) -> Floats:
    distinct = np.unique(seen)
    if len(distinct) <= _FEW_VALUES:
        return distinct
    trim = 0.01 * (len(seen) >= _TRIMMED_FROM)
    shares = np.linspace(trim, 1 - trim, points // 4 if evenly else points)
    values = np.unique(np.quantile(seen, shares, method="nearest"))
    if len(values) == 1:
        values = distinct[[0, -1]]
    if not evenly:
        return values
    even = np.linspace(values[0], values[-1], points)
    return np.union1d(values, even if (distinct % 1).any() else even.round())
