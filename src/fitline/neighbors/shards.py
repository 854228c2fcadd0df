"""Exact kNN on a training set in pieces. Each piece searches itself, and only candidates travel."""

from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.budgets.memory import BLOCK_VALUES
from fitline.execution.source import Source
from fitline.kernels.neighbors.candidates import BLUR, SIZE
from fitline.kernels.neighbors.shortlists import DISTANCE, SLACK, SUMS, WEIGHT, merge_entries
from fitline.kernels.neighbors.ties import join_ties
from fitline.neighbors.finder import empty_lists
from fitline.neighbors.index import Found
from fitline.neighbors.model import Answer, Neighbors, Question, check_k, once_for_each, too_light


@dataclass(frozen=True)
class Shortlists:
    """For each query, everything in some shards that may be among its k nearest."""

    entries: Floats
    """By query, entry and field; see `merge_entries`. Ties are decided after the last merge."""
    blur: Floats
    rounding: float
    k: float

    def merge(self, other: "Shortlists") -> "Shortlists":
        queries, length, fields = self.entries.shape
        merged = np.zeros((queries, length + other.entries.shape[1], fields))
        blur, rounding = np.maximum(self.blur, other.blur), max(self.rounding, other.rounding)
        length = merge_entries(self.entries, other.entries, blur, 2 * rounding, self.k, merged)
        return Shortlists(merged[:, :length].copy(), blur, rounding, self.k)

    def answer(self, question: Question) -> Answer:
        count, length, fields = self.entries.shape
        weights = self.entries[..., WEIGHT]
        lists = empty_lists(count, 1, length, 0.0)
        lists.distances[:, :length] = self.entries[..., DISTANCE]
        lists.points[:, :length] = np.arange(count * length).reshape(count, length)
        lists.counts[:, SIZE] = np.count_nonzero(weights, axis=1)
        join_ties(lists, self.entries[..., SLACK].copy(), self.rounding, np.ones(count, bool))
        means = self.entries[..., SUMS:] / np.where(weights > 0, weights, 1)[..., None]
        answer = question.blank(count, fields - SUMS)
        targets = means.reshape(count * length, -1)
        question.answer(lists, weights.flatten(), targets, np.arange(count), answer)
        return answer


def _shortlists(queries: Any, k: float, shard: Neighbors | None) -> Shortlists | None:
    if shard is None:
        return None
    pieces: list[tuple[Ints, Shortlists]] = []
    unit, fields = shard.index.unit, SUMS + shard.targets.shape[1]

    def use(found: Found) -> Bools | None:
        lists, sizes = found.lists, found.lists.counts[:, SIZE]
        listed = np.arange(lists.distances.shape[1]) < sizes[:, None]
        entries = np.zeros((len(sizes), sizes.max(), fields))
        place, points = listed[:, : sizes.max()], lists.points[listed]
        weights = shard.weights[points] if len(shard.weights) else np.ones(len(points))
        distances, slacks = lists.distances[listed], found.slacks(np.ones(len(sizes), bool))[listed]
        sums = weights[:, None] * shard.targets[points]
        entries[place] = np.column_stack([distances * unit, slacks * unit, weights, sums])
        about = lists.bounds[:, BLUR] * unit, found.finder.rounding, k
        pooled = Shortlists(entries, *about).merge(Shortlists(entries[:, :0], *about))
        pieces.append((found.rows, pooled))
        return too_light(lists, shard.weights, k)

    shard.index.search(queries, shard.wanted(k), use, shard.n_jobs)
    length = max(piece.entries.shape[1] for _, piece in pieces)
    entries, blur = np.empty((queries.shape[0], length, fields)), np.empty(queries.shape[0])
    for rows, piece in pieces:  # A second attempt replaces the first.
        used = piece.entries.shape[1]
        entries[rows, :used], entries[rows, used:], blur[rows] = piece.entries, 0, piece.blur
    return Shortlists(entries, blur, pieces[0][1].rounding, k)


def _merged(earlier: Shortlists | None, later: Shortlists | None) -> Shortlists | None:
    return earlier.merge(later) if earlier and later else earlier or later


def predict_from_shards(
    shards: Source[Neighbors | None], queries: Any, question: Question
) -> Answer:
    """Shards are made with `shard=True`. `None` stands for one without rows of positive weight."""
    k = float(question.ks[-1])
    step = max(1, int(BLOCK_VALUES / (k + 4 + queries.shape[1] / 4)))

    def in_blocks(queries: Any) -> Answer:
        answers = []
        for start in range(0, queries.shape[0], step):
            found = shards.reduce(partial(_shortlists, queries[start : start + step], k), _merged)
            assert found is not None
            answers.append(found.answer(question))
        means, radii = zip(*answers, strict=True)
        return Answer(np.concatenate(means, axis=1), np.concatenate(radii))

    return once_for_each(queries, in_blocks)


Nearest: TypeAlias = tuple[Floats, Ints]


def _nearer(k: int, earlier: Nearest, later: Nearest) -> Nearest:
    distances, rows = np.hstack([earlier[0], later[0]]), np.hstack([earlier[1], later[1]])
    best = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distances, best, 1), np.take_along_axis(rows, best, 1)


@dataclass(frozen=True)
class Shards:
    """Stands in for `Neighbors`."""

    source: Source[Neighbors | None]
    sizes: tuple[int, ...]
    available: int
    weight: float

    @property
    def rows(self) -> int:
        return sum(self.sizes)

    def predict(self, queries: Any, question: Question) -> Answer:
        return predict_from_shards(self.source, queries, question)

    def nearest(self, queries: Any, k: int) -> Nearest:
        check_k(k, self.available, self.available)
        starts, none = np.cumsum([0, *self.sizes]), np.empty((queries.shape[0], 0))

        def nearest_in(index: int, shard: Neighbors | None) -> Nearest:
            if shard is None:
                return none, none.astype(np.int64)
            distances, rows = shard.nearest(queries, min(k, shard.available))
            return distances, starts[index] + rows

        found: Nearest = self.source.map(nearest_in).reduce(lambda own: own, partial(_nearer, k))
        return found
