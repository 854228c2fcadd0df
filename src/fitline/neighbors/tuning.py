"""Chooses k, the distance weighting and the columns' scales by validation."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints, weights_at, weights_or_ones
from fitline.budgets.neighbors import (
    FEWEST_TUNING_ROWS,
    K_CHOOSING_ROWS,
    SCALE_CHECKING_ROWS,
    SCALE_LEARNING_POOL_ROWS,
    SCALE_LEARNING_ROWS,
    SCALE_LEARNING_VALUES,
)
from fitline.budgets.solvers import KNN_SCANNED_WORK
from fitline.evaluation.curve import ErrorCurve, best_curve
from fitline.neighbors import relevance
from fitline.neighbors.finder import NO_FLOATS
from fitline.neighbors.index import Distance, Mismatches
from fitline.neighbors.model import Neighbors, Question, largest_k

LARGEST_K = 70
"""Where the search for k ends, unless the error is still falling there."""
_KS = np.unique(np.round(LARGEST_K * 2 ** (np.arange(-28, 13) / 4)).clip(1))
_FALLOFFS = (0.0, 1.0, 2.0)
_ROUNDS = 3


@dataclass(frozen=True)
class Choice:
    k: int | None
    """`None` when no k does better than the mean of all the rows."""
    falloff: float
    scales: Floats | None
    """One for each group of columns; `None` when all count equally."""


def scaled(x: Floats, scales: Floats) -> Floats:
    """Columns of scale 0 are dropped. None is centred, as that would hide how it was rounded."""
    kept = scales.nonzero()[0]
    if not len(kept):
        return np.zeros((len(x), 1))
    # In the order that the search reads, so that a model and its search share one array.
    return np.multiply(x if len(kept) == len(scales) else x[:, kept], scales[kept], order="C")


def distance_for(steps: Floats) -> Distance:
    """For `scaled` rows, given what the columns of codes at their end were multiplied by."""
    return Mismatches(steps[steps > 0]) if steps.any() else 2.0


def neighbors_of(
    x: Floats, y: Floats, weights: Floats | None, distance: Distance = 2.0
) -> Neighbors:
    small = len(x) ** 2 * (x.shape[1] + 4) <= KNN_SCANNED_WORK
    return Neighbors(x, y, weights, distance=distance, algorithm="scan" if small else "auto")


@dataclass(frozen=True)
class _Trial:
    x: Floats
    y: Floats
    weights: Floats | None
    groups: Ints
    steps: Floats
    splits: list[tuple[Ints, Ints]]
    effort: float

    @property
    def held_out(self) -> Ints:
        return np.concatenate([test for _, test in self.splits])

    def limited(self, budget: int) -> "_Trial":
        """The last splits, with about the effort's share of this many held-out rows in all."""
        splits, rows = [], max(round(self.effort * budget), FEWEST_TUNING_ROWS)
        for train, test in reversed(self.splits):
            splits.append((train, test[:rows]))
            rows -= len(test)
            if rows < len(test) / 2:
                break
        return replace(self, splits=splits[::-1])

    def parted(self) -> tuple["_Trial", "_Trial"]:
        """Splits to learn on, and splits whose held-out rows the learning never sees."""
        first = len(self.splits) - max(1, 2 * len(self.splits) // 5)
        checking = replace(self, splits=self.splits[first:]).limited(SCALE_CHECKING_ROWS)
        seen = np.ones(len(self.y), bool)
        seen[checking.held_out] = False
        splits = [
            (train[seen[train]], test) for train, test in self.splits[: -len(checking.splits)]
        ]
        return replace(self, splits=[split for split in splits if len(split[0]) > 1]), checking

    def columns(self, scales: Floats | None) -> tuple[Floats, Distance]:
        if scales is None:
            return self.x, distance_for(self.steps)
        each = scales[self.groups]
        return scaled(self.x, each), distance_for(self.steps * each[len(each) - len(self.steps) :])

    def learned(self, logs: Floats, rounds: int) -> Floats:
        trial = self.limited(min(SCALE_LEARNING_VALUES // len(logs), SCALE_LEARNING_ROWS))
        listed = min(relevance.LISTED, *(len(train) for train, _ in trial.splits))
        rows = trial.held_out
        for _ in range(rounds):
            x, distance = self.columns(relevance.rounded_scales(logs))
            lists = []
            for train, test in trial.splits:
                model = neighbors_of(x[train], self.y[train], None, distance)
                lists.append(train[model.nearest(x[test], listed)[1]])
            found = np.concatenate(lists)
            logs = relevance.improved(
                logs, self.x, self.y, self.weights, self.groups, self.steps, rows, found
            )
        return logs

    def best(self, scales: Floats | None, ks: Floats) -> tuple[Choice, Floats]:
        """The best k and falloff with these scales, and each held-out row's loss with them."""
        (x, distance), y, weights = self.columns(scales), self.y, self.weights
        models = [
            neighbors_of(x[train], y[train], weights_at(weights, train), distance)
            for train, _ in self.splits
        ]
        most = max(1, largest_k(min(model.weight for model in models)))
        question = Question.of(np.unique(ks.clip(max=most)), *_FALLOFFS)
        predictions = [
            model.predict(x[test], question).means[..., 0]
            for model, (_, test) in zip(models, self.splits, strict=True)
        ]
        losses = self._losses(np.concatenate(predictions, axis=1).transpose(0, 2, 1))
        curves = [ErrorCurve(question.ks, total[None]) for total in losses.sum(axis=2)]
        falloff = best_curve(curves)
        k = curves[falloff].best()
        return Choice(int(question.ks[k]), _FALLOFFS[falloff], scales), losses[falloff, k]

    def losses_of_mean(self) -> Floats:
        means = [
            np.full(len(test), np.average(self.y[train], weights=weights_at(self.weights, train)))
            for train, test in self.splits
        ]
        return self._losses(np.concatenate(means))

    def _losses(self, predictions: Floats) -> Floats:
        """The weighted squared errors, with the held-out rows along the last axis."""
        rows = self.held_out
        return weights_or_ones(self.weights, len(self.y))[rows] * (predictions - self.y[rows]) ** 2


def _is_lower(errors: Floats, others: Floats, standard_errors: float) -> bool:
    """A paired test: whether the mean error is lower by so many standard errors."""
    gains = others - errors
    needed = standard_errors * gains.std() / np.sqrt(max(len(gains) - 1, 1))
    return bool(gains.mean() > needed + 1e-9 * others.mean())


def _validated_scales(trial: _Trial) -> Floats | None:
    """Scales, if on rows that had no part in learning them they beat equal scales and the mean."""
    count = int(trial.groups.max()) + 1
    if count == 1 or len(trial.splits) < 2:
        return None
    learning, checking = trial.parted()
    if not learning.splits:
        return None
    logs = learning.learned(np.zeros(count), _ROUNDS)
    ks = _KS[_KS <= 50][::2]
    _, losses = checking.best(relevance.rounded_scales(logs), ks)
    beats_mean = _is_lower(losses, checking.losses_of_mean(), 2)
    if beats_mean and _is_lower(losses, checking.best(None, ks)[1], 0.5):
        return relevance.rounded_scales(trial.learned(logs, rounds=1))
    return None


def choose(
    x: Floats,
    y: Floats,
    weights: Floats | None,
    groups: Ints,
    splits: list[tuple[Ints, Ints]],
    seed: int,
    steps: Floats = NO_FLOATS,
    effort: float = 1.0,
) -> Choice:
    """`groups` numbers the columns that share a scale. `splits` are training and held-out rows.

    The last columns may be codes, multiplied by `steps`. `effort` scales the budgets of rows.
    """
    # Shuffled, so that taking the first rows favours no part of a sorted table.
    shuffled = np.random.default_rng(seed).permutation
    splits = [(shuffled(train), shuffled(test)) for train, test in splits]
    spread = np.abs(y - y[0]).max() or 1
    x, y = np.ascontiguousarray(x), (y - y[0]) / spread
    trial = _Trial(x, y, weights, groups, steps, splits, effort)
    pooled = [(train[:SCALE_LEARNING_POOL_ROWS], test) for train, test in splits]
    scales = _validated_scales(replace(trial, splits=pooled))
    trial = trial.limited(K_CHOOSING_ROWS)
    choice, losses = trial.best(scales, _KS[_KS <= LARGEST_K])
    if not _is_lower(losses, trial.losses_of_mean(), 1):
        return Choice(None, 0.0, None)
    return trial.best(scales, _KS[_KS >= LARGEST_K])[0] if choice.k == LARGEST_K else choice
