"""A model refitted on many training sets: its bias and variance, and its learning curve."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.evaluation.folds import FoldParts, Split, fold_plan
from fitline.execution.progress import tracked
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows
from fitline.tuning.grids import GridFits, ParameterGrid, over, reshuffled

_FOLDS = 5
_MOST_SPLITS = 10
_PAIRINGS = 3
_MOST_ROUNDS = 5
_SIZES = 0.1, 0.18, 0.3, 0.5, 0.75, 1.0
_FEWEST_ROWS = 4


@dataclass(frozen=True)
class Decomposition:
    """Mean squared error on unseen rows, split up. Each array has an entry for each value."""

    bias_and_noise: Floats
    """Bias² + noise, which real data cannot tell apart. NaN where the variance drowns it."""
    variance: Floats
    total: Floats
    bias_squared: Floats | None
    noise: float | None
    """These two are known only given the true function."""
    rows: int
    """How many each refit learned from."""
    refits: int


@dataclass(frozen=True)
class LearningCurve:
    rows: Ints
    """The size of the training set, rising."""
    training_mse: Floats
    held_out_mse: Floats


@dataclass(frozen=True)
class Truth:
    """The function behind simulated data."""

    at: Callable[[Ints], Floats]
    """Its value in the rows with these places in the input."""
    noise: float | None
    """The standard deviation of normal noise. Without it, each row keeps the size of its own."""
    repeats: int


def from_halves(grid: ParameterGrid, dataset: Dataset, effort: float) -> Decomposition:
    """Pairs of fits that share no row are independent, so half their squared gap is the variance.

    A bootstrap would not do. Its sets overlap, and its repeated rows are each other's neighbours.
    """
    shuffle, plan = dataset.plan.is_shuffled, fold_plan(min(_FOLDS, dataset.count), dataset.count)
    slowness = 20 if grid.is_slow else 1
    affordable = effort * samples.REFIT_ROUNDS_VALUES / dataset.sample.x.size / slowness
    rounds = int(np.clip(affordable, 1, _MOST_ROUNDS)) if shuffle else 1
    pairings = 1 if grid.is_slow and affordable < 5 else _PAIRINGS
    sums, weight, sizes = np.zeros((3, len(grid.values))), 0.0, list[int]()
    for step in tracked(range(rounds), "Refitting", rounds):
        resampled = reshuffled(dataset, plan, None, step) if shuffle else dataset
        triples = [
            (one, other, split.test)
            for split in resampled.plan.splits[-_MOST_SPLITS:]
            for one, other in islice(_halves(resampled, split), pairings)
        ]
        sets = list(dict.fromkeys(parts for triple in triples for parts in triple[:2]))
        fits = dict(zip(sets, over(grid.fitter(resampled), sets, resampled), strict=True))
        sizes += map(resampled.count_in, sets)
        for total, counted in over(partial(_pair_sums, resampled, fits), triples, resampled):
            sums, weight = sums + total, weight + counted
    if not weight:
        raise FitlineError(
            f"There are too few rows or groups ({dataset.count:,} rows) to refit on separate "
            "halves of them, so bias cannot be told from variance. Bring more data."
        )
    shared, variance, largest = sums / weight
    total = shared + variance
    # A few wild predictions can decide the mean product, and even take it below zero.
    drowned = (shared < 0) | ((variance > 2 * shared) & (largest > shared / 2))
    shared, variance = np.where(drowned, np.nan, shared), np.minimum(variance, total)
    return Decomposition(shared, variance, total, None, None, round(np.mean(sizes)), len(sizes))


def _halves(dataset: Dataset, split: Split) -> Iterator[tuple[FoldParts, FoldParts]]:
    """Ways to cut a training set's parts in two, so that groups stay whole.

    Counting on from the held-out part lets five folds share five fits, or ten for all three ways.
    """
    parts = [part for part in split.train if dataset.summaries[part].count]
    parts.sort(key=lambda part: (part - split.test[0]) % dataset.plan.parts)
    size = len(parts) // 2
    orders = parts, parts[::2] + parts[1::2], parts[size // 2 :] + parts[: size // 2]
    for order in orders[:: -1 if dataset.plan.in_time_order else 1]:
        one, other = tuple(sorted(order[:size])), tuple(sorted(order[size : 2 * size]))
        if min(dataset.count_in(one), dataset.count_in(other)) > 1:
            yield one, other


def _scored_rows(dataset: Dataset, parts: FoldParts) -> Rows:
    return dataset.thinned(dataset.rows_in(parts), samples.REFIT_SCORED_ROWS)


def _pair_sums(
    dataset: Dataset,
    fits: Mapping[FoldParts, GridFits],
    triple: tuple[FoldParts, FoldParts, FoldParts],
) -> tuple[Floats, float]:
    """The summed products of two fits' errors, their variance, the largest product; the weight."""
    rows = _scored_rows(dataset, triple[2])
    one, other = (fits[parts].predict(rows.x) - rows.y[:, None] for parts in triple[:2])
    weights = rows.each_weight
    products, variance = weights[:, None] * one * other, weights @ (one - other) ** 2 / 2
    sums = np.array([products.sum(axis=0), variance, np.abs(products).max(axis=0, initial=0)])
    return sums, float(weights.sum())


def from_truth(grid: ParameterGrid, dataset: Dataset, truth: Truth) -> Decomposition:
    """The same rows with fresh noise each time, judged against the function on held-out rows."""
    sample, splits = dataset.sample, dataset.plan.splits[-_MOST_SPLITS:]
    signal = truth.at(sample.positions)
    exact = replace(dataset, sample=replace(sample, y=signal))
    tests = [_scored_rows(exact, split.test) for split in splits]

    def misses(repeat: int) -> Floats:
        draws = np.random.default_rng([dataset.seed, repeat]).standard_normal(len(sample))
        noise = np.sign(draws) * (sample.y - signal) if truth.noise is None else truth.noise * draws
        fit = grid.fitter(dataset.of_rows(replace(sample, y=signal + noise)))
        pairs = zip(splits, tests, strict=True)
        return np.vstack([fit(s.train).predict(rows.x) - rows.y[:, None] for s, rows in pairs])

    mean, squares = misses(0), np.zeros(1)
    for done in tracked(range(1, truth.repeats), "Refitting", truth.repeats - 1):
        step = misses(done) - mean
        mean, squares = mean + step / (done + 1), squares + step**2 * done / (done + 1)
    weights = np.concatenate([rows.each_weight for rows in tests])
    variance = np.average(squares, axis=0, weights=weights) / (truth.repeats - 1)
    # The mean of a finite number of refits has some of their variance in it.
    bias = np.maximum(np.average(mean**2, axis=0, weights=weights) - variance / truth.repeats, 0)
    found = np.average((sample.y - signal) ** 2, weights=sample.weights)
    noise = float(found if truth.noise is None else truth.noise**2)
    rows = round(np.mean([dataset.count_in(split.train) for split in splits]))
    total, refits = bias + noise + variance, truth.repeats * len(splits)
    return Decomposition(bias + noise, variance, total, bias, noise, rows, refits)


def learning_curve(member: ParameterGrid, dataset: Dataset, effort: float) -> LearningCurve:
    """Each training fold is thinned, and the held-out rows stay the same."""
    splits = dataset.plan.splits[-_MOST_SPLITS:]
    if member.is_slow:
        affordable = effort**3 * samples.SLOW_CURVE_VALUES / dataset.sample.x.size
        splits = splits[-max(2, int(affordable)) :]
    counts_rows = member.parameter and member.parameter.counts_rows
    fewest = max(_FEWEST_ROWS, member.values[0] if counts_rows else 0)
    weights = [dataset.weight_in(split.test) for split in splits]

    def errors(resampled: Dataset) -> Floats:
        fit = member.fitter(resampled)

        def score(split: Split) -> list[float]:
            fits, sets = fit(split.train), ((resampled, split.train), (dataset, split.test))
            return [fits.mean_squares(*own, samples.REFIT_SCORED_ROWS)[0] for own in sets]

        return np.asarray(np.average(over(score, splits, resampled), 0, weights))

    points = {}
    for share in tracked(_SIZES, "Learning curve", len(_SIZES)):
        resampled = dataset.detached(max(1, round(share * dataset.count)))
        sizes = [resampled.count_in(split.train) for split in splits]
        if share == 1 or min(sizes) >= fewest:
            points[round(np.mean(sizes))] = errors(resampled)
    return LearningCurve(np.array(list(points)), *np.array(list(points.values())).T)
