"""Two things measured on the same rows, and the summaries that plots draw of them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats, Ints, weights_at, weights_or_ones
from fitline.comparing.comparison import Comparison, Entry
from fitline.errors import FitlineError
from fitline.evaluation.folds import draws
from fitline.tables.design.design import Design
from fitline.tables.values.names import find_name

_TREND_BINS = 4, 16
_ROWS_PER_BIN = 25
_QUANTILES_DRAWN = 400
_TAIL_ROWS = 40


@dataclass(frozen=True)
class Variable:
    name: str
    values: Floats
    """NaN where missing. Of a category, places in `levels`; of a date, days since 1970."""
    levels: tuple[str, ...] = ()
    is_date: bool = False


@dataclass(frozen=True)
class Pairs:
    """No value is missing."""

    x: Variable
    y: Variable
    weights: Floats | None
    total: int
    """The rows that these stand for: more than there are, if they are a sample."""
    missing: int = 0
    """Rows left out for lack of a value."""
    held_out: Bools | None = None

    def __len__(self) -> int:
        return len(self.y.values)

    def take(self, which: Bools | Ints) -> "Pairs":
        return replace(
            self,
            x=replace(self.x, values=self.x.values[which]),
            y=replace(self.y, values=self.y.values[which]),
            weights=weights_at(self.weights, which),
            held_out=None if self.held_out is None else self.held_out[which],
        )

    def complete(self) -> "Pairs":
        kept = self.take(np.isfinite(self.x.values) & np.isfinite(self.y.values))
        missing = round(self.total * (1 - len(kept) / max(len(self), 1)))
        return replace(kept, total=self.total - missing, missing=missing)

    def sampled(self, most: int) -> "Pairs":
        if len(self) <= most:
            return self
        return self.take(np.sort(np.argpartition(draws(np.arange(len(self)), 0), most)[:most]))


def array_pairs(first: Any, second: Any, names: tuple[str, str]) -> Pairs:
    """From two arrays, lists, series or one-column tables, which keep their own names."""
    x, y = map(_array_variable, (first, second), names)
    if len(x.values) != len(y.values):
        raise FitlineError(
            f"{x.name} has {len(x.values):,} values but {y.name} has {len(y.values):,}. "
            "Give one of each for every row."
        )
    return Pairs(x, y, None, len(y.values)).complete()


def _array_variable(values: Any, default_name: str) -> Variable:
    names = [getattr(values, "name", None), *getattr(values, "columns", ())]
    name = next((name for name in names if name and isinstance(name, str)), default_name)
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise FitlineError(f"{name} must be numbers. To plot a table, pass its fit.") from None
    if numbers.ndim == 0 or numbers.size != len(numbers):
        raise FitlineError(f"{name} must be one column, but its shape is {numbers.shape}.")
    return Variable(name, numbers.ravel())


def original_column(design: Design, x: Floats, name: str) -> Variable:
    """A column of the table, read back from rows as the design encodes them."""
    if not design.sources:
        raise FitlineError("This fit has no predictors to plot.")
    name = name if name in design.sources else find_name(name, design.sources)
    block = design.blocks_of(name)[0]
    levels = {"levels": block.level_labels, "boolean": ("no", "yes")}.get(block.kind, ())
    return Variable(name, block.observed(x) + block.origin, levels, block.part == "days")


def target_pairs(comparison: Comparison, column: str, training: bool = False) -> Pairs:
    """The target against a predictor. The rows of the last held-out set are marked."""
    dataset = comparison.dataset
    rows, last, total = dataset.sample, dataset.plan.splits[-1], comparison.rows_used
    if training:
        rows = rows.take(rows.among(dataset.plan.final))
        total = comparison.pick.predictor.card.rows
    x, y = original_column(dataset.design, rows.x, column), Variable(comparison.target, rows.y)
    return Pairs(x, y, rows.weights, total, 0, rows.among(last.test)).complete()


def prediction_pairs(comparison: Comparison, entry: Entry) -> Pairs:
    """The target against its held-out predictions."""
    rows, target = comparison.scored, comparison.target
    predicted = Variable(f"Predicted {target}", entry.predictions)
    actual = Variable(f"Actual {target}", rows.y)
    return Pairs(predicted, actual, rows.weights, comparison.rows_scored)


def residual_pairs(predictions: Pairs) -> Pairs:
    residuals = Variable("Actual − predicted", predictions.y.values - predictions.x.values)
    return replace(predictions, y=residuals)


def residuals_by(comparison: Comparison, predictions: Pairs, column: str) -> Pairs:
    x = original_column(comparison.dataset.design, comparison.scored.x, column)
    return replace(residual_pairs(predictions), x=x).complete()


def local_means(pairs: Pairs) -> tuple[Floats, Floats]:
    """The mean of x and of y in runs of about equally many rows. Equal x stay in one run."""
    x, y = pairs.x.values, pairs.y.values
    count = int(np.clip(len(x) // _ROWS_PER_BIN, *_TREND_BINS))
    edges = np.quantile(x, np.arange(1, count) / count, method="lower")
    bins = np.searchsorted(edges, x)
    weights = weights_or_ones(pairs.weights, len(x))
    totals = np.bincount(bins, weights)
    x_means, y_means = (
        np.bincount(bins, weights * values)[totals > 0] / totals[totals > 0] for values in (x, y)
    )
    return x_means, y_means


@dataclass(frozen=True)
class LevelSpread:
    name: str
    rows: int
    quantiles: Floats
    """The 5th, 25th, 50th, 75th and 95th percentiles."""


def level_spreads(pairs: Pairs, most: int) -> tuple[list[LevelSpread], int]:
    """The commonest levels, highest median first, and how many levels have rows."""
    places = pairs.x.values.astype(np.int64)
    counts = np.bincount(places)
    present = np.count_nonzero(counts)
    spreads = []
    for place in np.argsort(-counts, kind="stable")[: min(most, present)]:
        quantiles = np.percentile(pairs.y.values[places == place], [5, 25, 50, 75, 95])
        spreads.append(LevelSpread(pairs.x.levels[place], int(counts[place]), quantiles))
    return sorted(spreads, key=lambda spread: -spread.quantiles[2]), int(present)


@dataclass(frozen=True)
class NormalQuantiles:
    expected: Floats
    observed: Floats
    line: Floats
    """Where normal values with the same quartiles would lie."""
    rows: int


def normal_quantiles(values: Floats) -> NormalQuantiles:
    """Of many values, both tails in full and evenly spaced quantiles between."""
    from scipy.special import ndtr, ndtri

    ordered, rows = np.sort(values), len(values)
    ranks = np.arange(rows)
    if rows > _QUANTILES_DRAWN + 2 * _TAIL_ROWS:
        spaced = ndtr(np.linspace(1, -1, _QUANTILES_DRAWN) * ndtri(_TAIL_ROWS / rows)) * rows
        ranks = np.unique(np.r_[ranks[:_TAIL_ROWS], spaced.astype(np.int64), ranks[-_TAIL_ROWS:]])
    expected = ndtri((ranks + 0.5) / rows)
    low, high = np.percentile(ordered, [25, 75])
    line = (low + high) / 2 + expected * (high - low) / (2 * ndtri(0.75))
    return NormalQuantiles(expected, ordered[ranks], line, rows)
