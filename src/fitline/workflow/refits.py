"""A model refitted on many training sets: its bias and variance, and its learning curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations, islice

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.evaluation.folds import Cells, RowCells, Split, fold_plan
from fitline.execution.progress import tracked
from fitline.workflow.dataset import Dataset
from fitline.workflow.sweeps import Family, Fan, dealt, over, rows_in, weights_of

_FOLDS = 5
_MOST_SPLITS = 10
_PAIRINGS = 3
_MOST_ROUNDS = 5
_VALUES_FOR_ROUNDS = 200_000
_SCORED_ROWS = 2_000
_SIZES = 0.1, 0.18, 0.3, 0.5, 0.75, 1.0
_FEWEST_ROWS = 4
_VALUES_FOR_SLOW_CURVES = 1_000_000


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


def from_halves(family: Family, dataset: Dataset, shuffle: bool, effort: float) -> Decomposition:
    """Pairs of fits that share no row are independent, so half their squared gap is the variance.

    A bootstrap would not do. Its sets overlap, and its repeated rows are each other's neighbours.
    """
    random = np.random.default_rng(dataset.seed)
    slow = 10 if family.method.learns_from_sample and family.parameter != "k" else 1
    affordable = effort * _VALUES_FOR_ROUNDS / (slow * dataset.sample.x.size)
    rounds = int(np.clip(affordable, 1, _MOST_ROUNDS)) if shuffle else 1
    sums, weight, sizes = np.zeros((3, len(family.values))), 0.0, []
    for step in tracked(range(rounds), "Refitting", rounds):
        part = _shuffled(dataset, step) if shuffle else dataset
        triples = [
            (one, other, split.test)
            for split in part.plan.splits[-_MOST_SPLITS:]
            for one, other in _halves(part, split, random)
        ]
        sets = list(dict.fromkeys(cells for triple in triples for cells in triple[:2]))
        fans = dict(zip(sets, over(_where_possible(family, part), sets, part), strict=True))
        sizes += map(part.count_in, sets)

        def score(triple: tuple[Cells, Cells, Cells]) -> tuple[Floats, float]:
            rows = part.thinned(rows_in(part, triple[2]), _SCORED_ROWS)  # noqa: B023
            one, other = (fans[c].predict(rows.x) - rows.y[:, None] for c in triple[:2])  # noqa: B023
            weights = weights_of(rows)
            shared = weights[:, None] * one * other
            variance = weights @ (one - other) ** 2 / 2
            return np.array(
                [shared.sum(0), variance, np.abs(shared).max(0, initial=0)]
            ), weights.sum()

        for total, counted in over(score, triples, part):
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


def _shuffled(dataset: Dataset, step: int) -> Dataset:
    plan = fold_plan(min(_FOLDS, dataset.count), dataset.count)
    rule = RowCells(dataset.count, plan.cells, None, (dataset.seed + step) % 2**32)
    return dealt(dataset, rule.between(0, dataset.count), plan)


def _halves(dataset: Dataset, split: Split, random: np.random.Generator) -> list[list[Cells]]:
    """Ways to part a training set's cells in two, so that groups stay whole."""
    cells = [cell for cell in split.train if dataset.summaries[cell].count]
    size = len(cells) // 2
    if len(cells) == 4:  # Every way; five such folds need only ten fits between them.
        orders = [
            [cells[0], *two, *(set(cells[1:]) - set(two))] for two in combinations(cells[1:], 1)
        ]
    else:
        orders = [random.permutation(cells).tolist() for _ in range(_PAIRINGS)]
    pairs = ([tuple(sorted(o[:size])), tuple(sorted(o[size : 2 * size]))] for o in orders)
    return list(islice((p for p in pairs if min(map(dataset.count_in, p)) > 1), _PAIRINGS))


def _where_possible(family: Family, dataset: Dataset) -> Callable[[Cells], Fan]:
    """On fewer rows than k, kNN is the mean of them all."""
    if family.parameter != "k":
        return family.fitter(dataset)

    def fit(cells: Cells) -> Fan:
        most = max(1, int(sum(dataset.summaries[cell].weight for cell in cells)))
        return replace(family, values=np.minimum(family.values, most)).fitter(dataset)(cells)

    return fit


def from_truth(family: Family, dataset: Dataset, truth: Truth) -> Decomposition:
    """The same rows with fresh noise each time, judged against the function on held-out rows."""
    sample, splits = dataset.sample, dataset.plan.splits[-_MOST_SPLITS:]
    signal = truth.at(sample.positions)
    exact = replace(dataset, sample=replace(sample, y=signal))
    tests = [exact.thinned(rows_in(exact, split.test), _SCORED_ROWS) for split in splits]

    def misses(repeat: int) -> Floats:
        draws = np.random.default_rng([dataset.seed, repeat]).standard_normal(len(sample))
        noise = np.sign(draws) * (sample.y - signal) if truth.noise is None else truth.noise * draws
        fit = family.fitter(dataset.of_rows(replace(sample, y=signal + noise)))
        pairs = zip(splits, tests, strict=True)
        return np.vstack([fit(s.train).predict(rows.x) - rows.y[:, None] for s, rows in pairs])

    mean, squares = misses(0), np.zeros(1)
    for done in tracked(range(1, truth.repeats), "Refitting", truth.repeats - 1):
        step = misses(done) - mean
        mean, squares = mean + step / (done + 1), squares + step**2 * done / (done + 1)
    weights = np.concatenate([weights_of(rows) for rows in tests])
    variance = np.average(squares, axis=0, weights=weights) / (truth.repeats - 1)
    # The mean of a finite number of refits has some of their variance in it.
    bias = np.maximum(np.average(mean**2, axis=0, weights=weights) - variance / truth.repeats, 0)
    found = np.average((sample.y - signal) ** 2, weights=sample.weights)
    noise = float(found if truth.noise is None else truth.noise**2)
    rows = round(np.mean([dataset.count_in(split.train) for split in splits]))
    total, refits = bias + noise + variance, truth.repeats * len(splits)
    return Decomposition(bias + noise, variance, total, bias, noise, rows, refits)


def learning_curve(member: Family, dataset: Dataset, effort: float) -> LearningCurve:
    """Each training fold is thinned, and the held-out rows stay the same."""
    splits = dataset.plan.splits[-_MOST_SPLITS:]
    if member.method.learns_from_sample and member.parameter != "k":
        affordable = effort * _VALUES_FOR_SLOW_CURVES / dataset.sample.x.size
        splits = splits[-max(2, int(affordable)) :]
    fewest = max(_FEWEST_ROWS, member.values[0] if member.parameter == "k" else 0)
    weights = [dataset.summary(split.test).weight for split in splits]
    points = {}
    for share in tracked(_SIZES, "Learning curve", len(_SIZES)):
        part = dataset.detached(max(1, round(share * dataset.count)))
        sizes = [part.count_in(split.train) for split in splits]
        if share < 1 and min(sizes) < fewest:
            continue
        fit = _where_possible(member, part)

        def score(split: Split) -> list[float]:
            fan = fit(split.train)  # noqa: B023
            sets = (part, split.train), (dataset, split.test)  # noqa: B023
            return [fan.mean_squares(rows, cells, _SCORED_ROWS)[0] for rows, cells in sets]

        points[round(np.mean(sizes))] = np.average(over(score, splits, part), 0, weights)
    return LearningCurve(np.array(list(points)), *np.array(list(points.values())).T)
