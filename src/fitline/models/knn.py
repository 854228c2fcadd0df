"""k nearest neighbours on a table: numbers standardised, dummies as they are.

A coded category is one column of codes, in which two levels are as far apart as their dummies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fitline.arrays import Floats, Ints, weights_or_ones
from fitline.budgets import samples
from fitline.budgets.neighbors import COMMON_LEVEL_SHARE, COMPARED_EFFORT
from fitline.execution.source import Source
from fitline.linear.categories.matrix import CodedMatrix, Matrix
from fitline.models.method import Chosen, Fitted, Method, Sweep
from fitline.models.settings import Parameter, Settings, whole_number
from fitline.neighbors.model import Answer, Neighbors, Question, check_k, largest_k
from fitline.neighbors.shards import predict_from_shards
from fitline.neighbors.tuning import LARGEST_K, choose, distance_for, neighbors_of, scaled
from fitline.tables.design.design import Design
from fitline.tables.limits import MAX_TERMS
from fitline.training.rows import Rows, joined
from fitline.training.training_set import TrainingSet
from fitline.wording import listed

NEIGHBORS = Parameter(
    "k",
    "--k",
    whole_number,
    symbol="k",
    meaning="the number of similar rows averaged",
    axis="Neighbours, k (more is smoother)",
    is_whole=True,
    smooths=True,
    counts_rows=True,
    caveat="Without --k, fit may also weigh neighbours and columns, and pick another k.",
)
_WEIGHTINGS = {0: "uniform", 1: "1/distance", 2: "1/distance^2"}


def column_groups(design: Design) -> tuple[Ints, list[str]]:
    """Each stored column's group, and the groups' names.

    The levels of a category are one group, and a missing indicator is with its number.
    """
    groups, names = np.zeros(len(design.names), np.int64), list[str]()
    for block in design.blocks:
        own = block.names if block.kind == "number" else (block.label,)
        groups[block.columns] = len(names)
        groups[block.span] += np.arange(len(own))
        names += own
    if layout := design.layout:
        groups = groups[[*layout.number_columns, *(each.start for each in layout.categories)]]
    return groups, names


def _stored(x: Matrix) -> Floats:
    """The numbers, and then any codes."""
    return np.concatenate([x.numbers, x.codes], axis=1) if isinstance(x, CodedMatrix) else x


def _standardising(training: TrainingSet) -> Floats:
    """A factor for each stored column; 0 for those that do not vary."""
    spreads, layout = training.summary.x_sd, training.design.layout
    factors = (spreads > 0) / np.where((spreads > 0) & training.design.is_number, spreads, 1)
    if layout is None:
        return factors
    steps = [math.sqrt(2) * factors[category.span].max() for category in layout.categories]
    return np.append(factors[layout.number_columns], steps)


def _sample(training: TrainingSet, settings: Settings) -> Rows:
    limit = samples.NEIGHBOR_SAMPLE.rows(training.design.width)
    return training.sample(None if settings.every_row else limit)


def _affordable(nanoseconds: float) -> int:
    return max(samples.FEWEST_SCORED_ROWS, int(samples.NEIGHBOR_SCORING_NANOSECONDS / nanoseconds))


@dataclass(frozen=True)
class FittedNeighbors(Fitted):
    k: int
    falloff: int
    """A neighbour counts as its distance to minus this power."""
    factors: Floats
    """What each stored, prepared column is multiplied by. Those with 0 are not in `x`."""
    scales: tuple[float, ...] | None
    """The learned part of the factors, for each group of columns."""
    x: Floats
    y: Floats
    weights: Floats | None
    training_rows: int
    """More than `len(y)` when the model holds a sample."""
    categories: int = field(default=0, kw_only=True)
    """How many of the `factors`, at the end, are for codes."""
    positions: Ints | None = field(default=None, kw_only=True)
    """Each row's place in the training table, from 0. Format 1 did not keep them."""

    def __post_init__(self) -> None:
        arrays = [self.factors, self.x, self.y, self.y if self.weights is None else self.weights]
        rows, columns = len(self.y), max(1, np.count_nonzero(self.factors))
        shapes = [(len(self.factors),), (rows, columns), (rows,), (rows,)]
        if (
            [array.shape for array in arrays] != shapes
            or not all(array.dtype == np.float64 and np.isfinite(array).all() for array in arrays)
            or not (rows and self.k >= 1 and self.falloff in _WEIGHTINGS)
            or (self.weights is not None and self.weights.min() <= 0)
            or (self.positions is not None and self.positions.shape != (rows,))
            or not self._codes_are_sound()
        ):
            raise ValueError("the parts of the kNN model do not match")

    def _codes_are_sound(self) -> bool:
        """The search makes a table with a line for every code up to the highest."""
        if not 0 <= self.categories <= len(self.factors) or (self._steps < 0).any():
            return False
        return bool((self._codes >= 0).all() and self._codes.max(axis=0).sum() <= MAX_TERMS)

    @property
    def _codes(self) -> Floats:
        steps = self._steps[self._steps > 0]
        return np.asarray(self.x[:, self.x.shape[1] - len(steps) :] / steps)

    @property
    def _steps(self) -> Floats:
        return self.factors[len(self.factors) - self.categories :]

    @property
    def is_mean(self) -> bool:
        """Whether every row is a neighbour, as when validation finds no pattern."""
        return self.k >= float(weights_or_ones(self.weights, len(self.y)).sum()) - 1e-6

    @cached_property
    def _neighbors(self) -> Neighbors:
        return neighbors_of(self.x, self.y, self.weights, distance_for(self._steps))

    def predict(self, x: Floats) -> Floats:
        return self.predict_for(x, [self.k])[:, 0]

    def predict_for(self, x: Floats, ks: Sequence[float] | Floats) -> Floats:
        """A column for each k, in rising order."""
        points = scaled(_stored(x), self.factors)
        return self._answer(points, Question.of(ks, self.falloff)).means[0, ..., 0]

    def _answer(self, points: Floats, question: Question) -> Answer:
        return self._neighbors.predict(points, question)

    def nearest_rows(self, x: Floats, count: int) -> Ints | None:
        if self.positions is None:
            return None
        _, rows = self._neighbors.nearest(scaled(_stored(x), self.factors), min(count, len(self.y)))
        return self.positions[rows]

    def settings(self, design: Design) -> Chosen:
        chosen: Chosen = {"k": self.k}
        if self.falloff:
            chosen["weighting"] = _WEIGHTINGS[self.falloff]
        if self.scales:
            chosen["scales"] = dict(zip(column_groups(design)[1], self.scales, strict=True))
        return chosen

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        if not self.scales:
            return ()
        scales = dict(zip(column_groups(design)[1], self.scales, strict=True))
        ranked = sorted(scales, key=lambda name: -scales[name])
        main = [name for name in ranked if scales[name] >= 1 / 3]
        unused = [name for name in ranked if not scales[name]]
        rest = f", and not at all in {listed(unused)}" if unused else ""
        return (f"Neighbours must be closest in {listed(main)}{rest}.",)

    def notices(self) -> tuple[str, ...]:
        if self.stored_rows() == self.training_rows:
            return ()
        return (
            f"kNN learned from a sample of {len(self.y):,} of the {self.training_rows:,} rows. "
            "With --model knn alone it uses every row.",
        )

    def scoring_limit(self) -> int:
        return _affordable(self._query_cost())

    def _query_cost(self) -> float:
        """Roughly, in nanoseconds. With few columns the tree spares most of the rows."""
        columns: int = self.x.shape[1]
        measured = min(self.stored_rows(), 300 << min(columns, 40))
        shares = (np.bincount(codes) / len(codes) for codes in self._codes.T.round().astype(int))
        rare = (own[own <= COMMON_LEVEL_SHARE] for own in shares)
        sharers = self.stored_rows() * sum(float(own @ own) for own in rare)
        return (
            500 + 100 * min(self.k, 300) + measured * (columns + 8) / 100 + sharers * (columns + 8)
        )

    def stored_rows(self) -> int:
        return len(self.y)


@dataclass(frozen=True)
class _ShardedNeighbors(FittedNeighbors):
    """Searches every row where it lies. The rows in its fields are only the sample it tuned on."""

    source: Source[Rows]

    def _answer(self, points: Floats, question: Question) -> Answer:
        factors, distance = self.factors, distance_for(self._steps)

        def shard(index: int, rows: Rows) -> Neighbors | None:
            own = scaled(_stored(rows.x), factors), rows.y, rows.weights
            return Neighbors(*own, distance=distance, shard=True) if len(rows) else None

        return predict_from_shards(self.source.map(shard), points, question)

    def scoring_limit(self) -> int:
        cost = len(self.source.parts) * 100 * min(self.k, 300) + self._query_cost()
        return min(len(self.y), _affordable(cost))

    def stored_rows(self) -> int:
        return self.training_rows

    def for_saving(self) -> Fitted:
        factors = self.factors
        batches = self.source.stream(
            lambda rows: rows.with_x(scaled(_stored(rows.x), factors)), "Gathering"
        )
        rows = joined(list(batches))
        fields = self.k, self.falloff, factors, self.scales, rows.x, rows.y, rows.weights, len(rows)
        return FittedNeighbors(*fields, categories=self.categories, positions=rows.positions)


class NearestNeighbors(Method):
    title = "k nearest neighbours"
    fitted = FittedNeighbors
    options = (NEIGHBORS,)
    parameter = NEIGHBORS
    refits_quickly = True
    learns_from_sample = True

    def __init__(self, learns_scales: bool = True) -> None:
        self._learns_scales = learns_scales

    def fit(self, training: TrainingSet, settings: Settings) -> FittedNeighbors:
        rows, factors = _sample(training, settings), _standardising(training)
        sharded = settings.every_row and len(rows) < training.count
        count = training.count if sharded else len(rows)
        weight = training.summary.weight if sharded else float(rows.each_weight.sum())
        x, categories = _stored(rows.x), sum(block.coded for block in training.design.blocks)
        k, falloff, scales = settings[NEIGHBORS], 0, None
        if k is not None:
            check_k(k, count, weight)
        elif splits := training.row_splits(rows):
            # With all columns in group 0 there are no scales to learn.
            groups = column_groups(training.design)[0] * self._learns_scales
            steps = factors[len(factors) - categories :]
            effort = 1.0 if settings.every_row else COMPARED_EFFORT
            choice = choose(
                x * factors, rows.y, rows.weights, groups, splits, training.seed, steps, effort
            )
            # With k of all the rows, kNN is the mean. Shards could not send so many candidates.
            most = min(4 * LARGEST_K, largest_k(weight)) if sharded else math.ceil(weight - 1e-6)
            k, falloff = choice.k or max(most, 1), int(choice.falloff)
            if choice.scales is not None:
                factors, scales = factors * choice.scales[groups], tuple(choice.scales.tolist())
        else:
            k = max(1, math.isqrt(largest_k(weight)))
        x = scaled(x, factors)
        fields = k, falloff, factors, scales, x, rows.y, rows.weights, training.count
        if sharded:
            return _ShardedNeighbors(*fields, training.source(), categories=categories)
        return FittedNeighbors(*fields, categories=categories, positions=rows.positions)

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        return np.arange(1.0, max(1, min(LARGEST_K, largest_k(training.summary.weight))) + 1)

    def sweep(self, training: TrainingSet, settings: Settings, values: Floats) -> Sweep:
        model = self.fit(training, settings.fixing(NEIGHBORS, int(values.max())))
        ks, places = np.unique(values, return_inverse=True)
        return Sweep(lambda x: model.predict_for(x, ks)[:, places])


METHODS: dict[str, Method] = {"knn": NearestNeighbors()}
