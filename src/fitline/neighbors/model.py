"""A kNN training set, and what can be asked of it."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Array, Bools, Floats, Ints, weights_at, weights_or_ones
from fitline.budgets.threads import VALUES_FOR_A_THREAD
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map
from fitline.kernels.neighbors.averages import average_targets, list_members
from fitline.kernels.neighbors.candidates import Lists
from fitline.neighbors.distinct import distinct_rows
from fitline.neighbors.finder import NO_FLOATS
from fitline.neighbors.index import Algorithm, Distance, Found, Index
from fitline.neighbors.sparse import tidy_rows

NO_INTS = np.empty(0, np.int64)
_NO_RADII = np.empty((0, 0))


class Question(NamedTuple):
    """Every answer comes from one search."""

    ks: Floats
    """In rising order."""
    falloffs: tuple[float, ...] = (0.0,)
    """A neighbour counts as its distance to minus this power: 0 is uniform."""
    radii: bool = False

    @classmethod
    def of(cls, ks: Sequence[float] | Array, *falloffs: float, radii: bool = False) -> "Question":
        return cls(np.array(ks, np.float64), tuple(map(float, falloffs or (0,))), radii)

    def blank(self, rows: int, targets: int) -> "Answer":
        means = np.empty((len(self.falloffs), rows, len(self.ks), targets))
        return Answer(means, np.zeros((rows, len(self.ks))) if self.radii else _NO_RADII)

    def answer(
        self, lists: Lists, weights: Floats, targets: Floats, rows: Ints, into: "Answer"
    ) -> None:
        for falloff, means in zip(self.falloffs, into.means, strict=True):
            average_targets(lists, weights, targets, self.ks, falloff, rows, means, into.radii)


class Answer(NamedTuple):
    means: Floats
    """By falloff, query, k and target."""
    radii: Floats
    """If asked for, the distance of each k-th neighbour."""


def once_for_each(queries: Any, ask: Callable[[Any], Answer]) -> Answer:
    """What `ask` answers, though it is given repeated queries only once."""
    if (labelled := distinct_rows(queries)) is None:
        return ask(queries)
    firsts, labels = labelled
    means, radii = ask(queries[firsts])
    return Answer(means.take(labels, axis=1), radii[labels] if len(radii) else radii)


def largest_k(weight: float) -> int:
    """How many places rows of this total weight fill."""
    return math.floor(weight * (1 + 1e-12))


def check_k(k: int, rows: int, weight: float) -> None:
    if k > largest_k(weight):
        have = f"{rows} training rows"
        have += "" if weight == rows else f", whose weights count as {weight:g} repeats"
        raise FitlineError(
            f"k = {k} is more neighbours than can be found among {have} (n_samples={rows}). "
            f"Use k of at most {largest_k(weight)}, or more rows."
        )


class Neighbors:
    """Training rows, in which repeated rows are one heavier point.

    A weight counts as that many repeats, so rows of weight 0 are left out. Give `copy` if anybody
    may change `x` afterwards.
    """

    def __init__(
        self,
        x: Any,
        y: Floats,
        weights: Floats | None = None,
        *,
        distance: Distance = 2.0,
        algorithm: Algorithm = "auto",
        n_jobs: int | None = None,
        shard: bool = False,
        copy: bool = False,
    ) -> None:
        self.n_jobs = n_jobs
        self.rows: int = x.shape[0]
        self._y = np.array(y, np.float64, order="C").reshape(self.rows, -1)
        self._row_weights = None if weights is None else np.array(weights, np.float64)
        self.available = self.rows if weights is None else int(np.count_nonzero(weights))
        self.weight = float(self.rows if weights is None else weights.sum())
        if not isinstance(x, np.ndarray):
            x = x.tocsr() if callable(distance) else _storable(x)
        labelled = None if callable(distance) or algorithm == "scan" else distinct_rows(x)

        self._labels: Ints | None = None
        """Each row's point, or -1; `None` when the rows are the points."""
        self.targets = self._y
        self.weights = NO_FLOATS if self._row_weights is None else self._row_weights
        """Each point's weight; empty when all are 1."""
        if labelled is not None or not self.weights.all():
            x = x[self._pool(*labelled or (np.arange(self.rows), np.arange(self.rows)))]
        self.index = Index(_stored(x, copy, n_jobs), distance, algorithm, shard)

    def _pool(self, firsts: Ints, labels: Ints) -> Ints:
        """Give each label's rows one weight and one mean target. Returns a row for each point."""
        weights = self._row_weights
        totals = np.bincount(labels, weights).astype(np.float64)
        sums = [np.bincount(labels, y if weights is None else weights * y) for y in self._y.T]
        kept = totals > 0
        self.weights = totals[kept]
        self.targets = np.column_stack(sums)[kept] / self.weights[:, None]
        if weights is not None:
            labels = np.where(weights > 0, (kept.cumsum() - 1)[labels], -1)
        self._labels = labels
        return firsts[kept]

    def predict(self, queries: Any, question: Question) -> Answer:
        takes_all = question.ks[0] >= self.weight - 1e-6
        if takes_all and question.falloffs == (0,) and not question.radii:
            answer = question.blank(queries.shape[0], self.targets.shape[1])
            answer.means[:] = np.average(self._y, axis=0, weights=self._row_weights)
            return answer
        ask = partial(self._answer, question, self.weights, self.targets, None)
        return ask(queries) if self.index.algorithm == "scan" else once_for_each(queries, ask)

    @property
    def weight_of_others(self) -> float:
        """The least weight that remains when one row is left out."""
        return self.weight - (1 if self._row_weights is None else float(self._row_weights.max()))

    def leave_out(self, rows: Ints, question: Question) -> Answer:
        """Predict training rows of positive weight, each from all others, its twins included."""
        points = rows if self._labels is None else self._labels[rows]
        weights = self.weights if len(self.weights) else np.ones(self.rows)
        own = weights_or_ones(weights_at(self._row_weights, rows), len(rows))
        rest = np.maximum(weights[points] - own, 0)
        ratio = np.divide(own, rest, out=np.zeros(len(rows)), where=rest > 0)
        means = self.targets[points] + ratio[:, None] * (self.targets[points] - self._y[rows])

        weights, targets = np.concatenate([weights, rest]), np.concatenate([self.targets, means])
        return self._answer(question, weights, targets, points, self.index.points[points])

    def _answer(
        self, question: Question, weights: Floats, targets: Floats, own: Ints | None, queries: Any
    ) -> Answer:
        """Each query's `own` point, if any, gives way to a stand-in that follows the points."""
        answer, k = question.blank(queries.shape[0], targets.shape[1]), question.ks[-1]

        def use(found: Found) -> Bools | None:
            lists, rows = found.joined(), found.rows
            if own is not None:
                stand_ins = (self.index.size + rows[:, None]).astype(np.uint32)
                np.copyto(lists.points, stand_ins, where=lists.points == own[rows, None])
            question.answer(lists, weights, targets, rows, answer)
            return too_light(lists, weights, k)

        self.index.search(queries, self.wanted(k) + (own is not None), use, self.n_jobs)
        return Answer(answer.means, answer.radii * self.index.unit) if question.radii else answer

    def wanted(self, k: float) -> int:
        """How many points are likely to fill k places."""
        if not len(self.weights):
            return math.ceil(k)
        lightest, usual = self._usual_weights
        return math.ceil(min(k / lightest, 1.2 * k / usual + 3, self.index.size))

    @cached_property
    def _usual_weights(self) -> tuple[float, float]:
        sample = np.sort(self.weights[:: 1 + len(self.weights) // 500])
        return float(self.weights.min()), float(sample[len(sample) // 2])

    def nearest(self, queries: Any | None, k: int) -> tuple[Floats, Ints]:
        """Distances to the k nearest rows of positive weight, and those rows, earlier ones first.

        With no queries, each training row's nearest others; no weight may then be 0.
        """
        skipped, (starts, members) = NO_INTS, self._members
        available = self.available - (queries is None)
        check_k(k, available, available)
        if queries is None:
            points, skipped = self.index.points, np.arange(self.rows)
            queries = points if self._labels is None else points[self._labels]
        count = queries.shape[0]
        distances, rows = np.empty((count, k)), np.empty((count, k), np.int64)

        def use(found: Found) -> None:
            list_members(found.joined(), starts, members, skipped, found.rows, distances, rows)

        self.index.search(queries, k + (len(skipped) > 0), use, self.n_jobs)
        return distances if self.index.unit == 1 else distances * self.index.unit, rows

    @cached_property
    def _members(self) -> tuple[Ints, Ints]:
        if self._labels is None:
            return NO_INTS, NO_INTS
        ends = np.bincount(self._labels + 1).cumsum()
        return ends - ends[0], np.argsort(self._labels, kind="stable")[ends[0] :]


def too_light(lists: Lists, weights: Floats, k: float) -> Bools | None:
    """Mark the lists whose wanted points do not fill k places."""
    if not len(weights):
        return None
    found = weights.take(lists.points[:, : lists.wanted], mode="clip")
    light: Bools = found @ np.ones(lists.wanted) < k * (1 - 1e-12)
    return light


def _storable(x: Any) -> Any:
    """Sparse rows are made dense when that takes little more room, as it is much quicker."""
    return x.toarray() if x.shape[1] <= 64 or x.nnz >= 0.1 * math.prod(x.shape) else tidy_rows(x)


def _stored(x: Any, copy: bool, n_jobs: int | None) -> Any:
    """The rows in one of the few forms that the kernels are compiled for."""
    if not isinstance(x, np.ndarray):
        return x.copy()
    dtype = np.float32 if x.dtype == np.float32 else np.float64
    if x.flags.carray and x.dtype == dtype and not copy:
        return x
    if x.size <= VALUES_FOR_A_THREAD:
        return x.astype(dtype, order="C")
    stored = np.empty(x.shape, dtype)
    runs = even_slices(len(x), x.size // VALUES_FOR_A_THREAD)
    parallel_map(lambda run: np.copyto(stored[run], x[run]), runs, n_jobs)
    return stored
