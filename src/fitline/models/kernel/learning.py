"""Learns the distance and λ, by gradient steps on the error in the training set's inner splits.

A step takes a batch of neighbouring rows, as a leaf would, fits those that a split trains on, and
predicts those that it holds out. So groups and time are respected as the splits respect them. With
`a = (K + λ)⁻¹y` on the training rows, held-out errors `r`, and `b = (K + λ)⁻¹K r`, the slope of
`r'r / 2` in the similarities is `(b - r) a'`: one Cholesky factor gives every derivative.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Array, Bools, Floats, Ints
from fitline.budgets import kernel as budget
from fitline.kernels.models.similarity import chain_to_distances, sum_where_codes_differ
from fitline.models.kernel.distance import Distance
from fitline.models.kernel.system import LEAST_PENALTY, RidgeSystem
from fitline.models.terms.formula import Response

_SEGMENTS = 8
_ROWS_FOR_SEGMENTS = 600
"""With fewer, a number's stretch is a straight line: bends would be learned from noise."""
_BEYOND_ANY_VALUE = 1000.0
_START_DISTANCE, _START_PENALTY = 0.7, 0.05
_SPLITS_IN_A_STEP = 2
"""They share the batch's distances, so the second one halves the slope's noise cheaply."""
_STEPS_BETWEEN_PLACINGS = 12
_RATE = 0.2
_FAINT_SLOPE = 0.6
"""Slopes are in units of log-likelihood. One well below this moves its parameter but little."""
_SCALE_PRIOR, _SEGMENT_PRIOR, _MIXING_PRIOR = 2.0, 6.0, 20.0
"""Precisions. The mixing's is for each number, so that the whole matrix stays near the identity."""
_CAUTION = 3.0
"""Rows count as this many times fewer: the same few splits judge every step."""
_SKEWED = 0.75


class Parameters(NamedTuple):
    """Logarithms of the scales and λ, and the logit of the roughness. All start at 0."""

    overall: Floats
    numbers: Floats
    segments: Floats
    categories: Floats
    mixing: Floats
    """Added to the identity."""
    penalty: Floats
    roughness: Floats


@dataclass(frozen=True)
class LearnedDistance:
    distance: Distance
    penalty: float
    response: Response
    """The scale of the target that had the lowest held-out error, in the target's own units."""
    finds_pattern: bool


class DistanceLearner:
    """`values` and `codes` are the rows' inputs, and their `weights` average 1."""

    def __init__(self, values: Floats, codes: Array, y: Floats, weights: Floats) -> None:
        self._values, self._codes, self._y, self._weights = values, codes, y, weights
        segments = _SEGMENTS if len(y) >= _ROWS_FOR_SEGMENTS else 1
        self._knots = np.quantile(values, np.linspace(0, 1, segments + 1), axis=0)
        self._knots[0], self._knots[-1] = -_BEYOND_ANY_VALUE, _BEYOND_ANY_VALUE
        self._responses = _responses(y, weights)
        targets = np.column_stack([response.forward(y) for response in self._responses])
        self._centres = np.average(targets, 0, weights)
        self._spreads = np.sqrt(np.average((targets - self._centres) ** 2, 0, weights))
        self._targets = (targets - self._centres) / self._spreads

    def start(self) -> Parameters:
        numbers, categories = self._values.shape[1], self._codes.shape[1]
        segments = len(self._knots) - 1, numbers
        shapes = 1, numbers, segments, categories, (numbers, numbers), 1, 1
        return Parameters(*map(np.zeros, shapes))

    def distance(self, at: Parameters) -> Distance:
        scale = _START_DISTANCE / math.sqrt(len(at.numbers) + len(at.categories))
        return Distance(
            self._knots,
            scale * np.exp(at.overall + at.numbers + at.segments),
            np.eye(len(at.numbers)) + at.mixing,
            scale * np.exp(at.overall + at.categories),
            1 / (1 + math.exp(-at.roughness[0])),
        )

    def penalty(self, at: Parameters) -> float:
        return _START_PENALTY * math.exp(at.penalty[0]) + LEAST_PENALTY

    def learn(self, splits: Sequence[tuple[Bools, Bools]], seed: int) -> LearnedDistance:
        """`splits` mark the training and the held-out rows. With none, it keeps the start."""
        at, count = self.start(), len(self._y)
        if not splits:
            return LearnedDistance(self.distance(at), self.penalty(at), self._responses[0], True)
        steps = budget.steps(count)
        batches, descent = _Batches(splits, seed), _Adam(at, steps)
        # For each row and scale: the latest prediction made without it.
        held_out, variance = np.full(self._targets.shape, np.nan), 0.0
        for step in range(steps):
            if step % _STEPS_BETWEEN_PLACINGS == 0:
                batches.place(self.distance(at), self._values, self._codes)
            rows, own_splits = batches.next()
            slopes, squares, predictions = self.slopes(at, rows, own_splits)
            if 2 * step >= steps:
                held_out[rows] = np.where(np.isnan(predictions), held_out[rows], predictions)
            # Over a running variance, a slope is that of a likelihood, and noisy batches count.
            variance += (squares / len(rows) - variance) * (0.2 if step else 1)
            priors = _prior_slopes(at)
            share, scale = len(rows) / count, _CAUTION * variance + 1e-12
            at = descent.step([s / scale + share * p for s, p in zip(slopes, priors, strict=True)])
        return LearnedDistance(self.distance(at), self.penalty(at), *self._judged(held_out))

    def slopes(
        self, at: Parameters, rows: Ints, splits: Sequence[tuple[Bools, Bools]]
    ) -> tuple[Parameters, float, Floats]:
        """For a batch: the slopes of half its held-out squared error, that error, and the held-out
        predictions on every scale. The error is that on the first scale."""
        distance, penalty = self.distance(at), self.penalty(at)
        values, codes = self._values[rows], self._codes[rows]
        targets, weights = self._targets[rows], self._weights[rows]
        segments = distance.segments(values)
        stretched = distance.stretched(segments)
        points = distance.mixed(stretched, codes)
        squares = distance.squares(points, points)
        similarities = distance.similarities(squares.copy())
        solutions, adjoints = np.zeros((2, len(splits), len(rows)), np.float32)
        predictions, error = np.full(targets.shape, np.nan), 0.0
        for solution, adjoint, (train, test) in zip(solutions, adjoints, splits, strict=True):
            columns = similarities[train].T
            system = RidgeSystem(columns[train], penalty / weights[train])
            solved, across = system.solve(targets[train]), columns[test]
            predictions[test] = across @ solved
            residuals = (targets - predictions)[test, 0]
            error += float(weights[test] @ residuals**2)
            solution[train], adjoint[test] = solved[:, 0], -weights[test] * residuals
            adjoint[train] = system.solve(-adjoint[test] @ across)
        by_penalty = (penalty - LEAST_PENALTY) * np.sum(solutions * adjoints / weights)

        by_pair = np.vstack([adjoints, solutions]).T @ (np.vstack([solutions, adjoints]) / 2)
        np.fill_diagonal(by_pair, 0)
        roughness = distance.roughness
        by_roughness = chain_to_distances(by_pair.ravel(), squares.ravel(), np.float32(roughness))
        mixed = points[:, : len(at.numbers)] - points[0, : len(at.numbers)]
        by_mixed = 4 * (by_pair.sum(axis=1)[:, None] * mixed - by_pair @ mixed)
        by_stretched = by_mixed @ distance.mixing.T
        by_segment = distance.slopes * np.einsum("srn,rn->sn", segments, by_stretched)
        differing = [sum_where_codes_differ(by_pair, column) for column in codes.T.copy()]
        by_category = 2 * distance.mismatches**2 * differing
        slopes = Parameters(
            overall=np.array([by_segment.sum() + by_category.sum()]),
            numbers=by_segment.sum(axis=0),
            segments=by_segment * (len(by_segment) > 1),
            categories=by_category,
            mixing=stretched.T @ by_mixed,
            penalty=np.array([by_penalty]),
            roughness=np.array([by_roughness * roughness * (1 - roughness)]),
        )
        return slopes, error, predictions

    def _judged(self, held_out: Floats) -> tuple[Response, bool]:
        """The scale whose held-out predictions were best, and whether they beat the mean."""
        known = ~np.isnan(held_out[:, 0])
        if not known.any():
            return self._responses[0], True
        y, weights = self._y[known], self._weights[known]
        fits = (held_out[known] * self._spreads + self._centres).T
        responses = [r.corrected(f, y, weights) for r, f in zip(self._responses, fits, strict=True)]
        unit = np.ptp(self._y)
        errors = [
            weights @ ((y - r.back(f)) / unit) ** 2 for r, f in zip(responses, fits, strict=True)
        ]
        of_mean = weights @ ((y - np.average(self._y, weights=self._weights)) / unit) ** 2
        # These errors steered the steps, which flatters them by up to three rows for each scale.
        scales = min(self._values.shape[1] + self._codes.shape[1], len(self._y) / 3) + 1
        is_pattern = min(errors) < of_mean * math.exp(-3 * scales / len(self._y))
        return responses[int(np.argmin(errors))], bool(is_pattern)


def _responses(y: Floats, weights: Floats) -> list[Response]:
    """The scales worth trying. The distance is learned on the first, which lies between them."""
    centred = (y - np.average(y, weights=weights)) / np.ptp(y)
    variance, third = (np.average(centred**power, weights=weights) for power in (2, 3))
    if y.min() < 0 or third < _SKEWED * variance**1.5:
        return [Response.of("own", y)]
    responses = [Response.of("sqrt", y), Response.of("own", y)]
    return [*responses, Response.of("log", y)] if y.min() > 0 else responses


def _prior_slopes(at: Parameters) -> Parameters:
    """A scale's pull is bounded: chance moves none far, and evidence is not held back."""
    return Parameters(
        overall=0 * at.overall,
        numbers=_SCALE_PRIOR * np.tanh(at.numbers),
        segments=_SEGMENT_PRIOR * at.segments,
        categories=_SCALE_PRIOR * np.tanh(at.categories),
        mixing=_MIXING_PRIOR * len(at.numbers) * at.mixing,
        penalty=0 * at.penalty,
        roughness=0 * at.roughness,
    )


class _Adam:
    """Adam (Kingma and Ba, 2015) with short memories, whose rate falls to 0 in the second half."""

    def __init__(self, start: Parameters, steps: int) -> None:
        self._at, self._steps, self._taken = start, steps, 0
        self._velocities, self._energies = ([0 * part for part in start] for _ in range(2))
        # What all columns share moves the most in effect, and single entries of the mixing least.
        self._rates = 0.5, 1, 0.5, 1, 0.3 / math.sqrt(max(len(start.numbers), 1)), 1.5, 1.5

    def step(self, slopes: Sequence[Floats]) -> Parameters:
        rate = _RATE * min(1, 2 * (1 - self._taken / self._steps))
        self._taken += 1
        moved = []
        states = zip(self._at, slopes, self._velocities, self._energies, self._rates, strict=True)
        for part, slope, velocity, energy, own_rate in states:
            # With one energy for all of it, the mixing moves along its slope and not by signs.
            squares = np.sum(slope**2) / max(slope.size, 1) if part is self._at.mixing else slope**2
            velocity += (slope - velocity) * max(1 / self._taken, 0.5)
            energy += (squares - energy) * max(1 / self._taken, 0.2)
            moved.append(part - rate * own_rate * velocity / (np.sqrt(energy) + _FAINT_SLOPE))
        self._at = Parameters(*moved)
        return self._at


class _Batches:
    """The neighbours of one random row after another, with the splits in turn."""

    def __init__(self, splits: Sequence[tuple[Bools, Bools]], seed: int) -> None:
        self._splits, self._turn = splits, 0
        self._random, self._count = np.random.default_rng(seed), len(splits[0][0])
        # Each held-out set gives its share, or a batch might lie within one group or period.
        holders = sum((index + 1) * test for index, (_, test) in enumerate(splits))
        self._strata = [np.flatnonzero(holders == holder) for holder in np.unique(holders)]

    def place(self, distance: Distance, values: Floats, codes: Array) -> None:
        """Say what is near from now on."""
        if self._count > budget.BATCH_ROWS:
            self._distance, self._points = distance, distance.points(values, codes)

    def next(self) -> tuple[Ints, list[tuple[Bools, Bools]]]:
        rows = self._neighbors() if self._count > budget.BATCH_ROWS else np.arange(self._count)
        turns = range(self._turn, self._turn + min(_SPLITS_IN_A_STEP, len(self._splits)))
        self._turn = turns.stop
        splits = (self._splits[turn % len(self._splits)] for turn in turns)
        return rows, [(train[rows], test[rows]) for train, test in splits]

    def _neighbors(self) -> Ints:
        centre = self._points[self._random.integers(self._count, size=1)]
        squares = self._distance.squares(centre, self._points)[0]
        squares += 1e-9 * self._random.random(self._count, np.float32)  # Equal rows take turns.
        nearest = []
        for stratum in self._strata:
            share = math.ceil(budget.BATCH_ROWS * len(stratum) / self._count)
            nearest.append(stratum[np.argpartition(squares[stratum], share - 1)[:share]])
        return np.concatenate(nearest)
