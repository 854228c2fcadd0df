"""A model refitted on many training sets: its bias and variance, and its learning curve."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.evaluation.folds import FoldParts, RowParts, Split, fold_plan
from fitline.execution.progress import tracked
from fitline.training.dataset import Dataset
from fitline.tuning.grids import GridFits, ParameterGrid, dealt, over, rows_in, weights_of

_FOLDS = 5
_MOST_SPLITS = 10
_PAIRINGS = 3
_MOST_ROUNDS = 5
_VALUES_FOR_ROUNDS = 200_000
_SCORED_ROWS = 2_000
_SIZES = 0.1, 0.18, 0.3, 0.5, 0.75, 1.0
_FEWEST_ROWS = 4
_VALUES_FOR_SLOW_CURVES = 100_000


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


def from_halves(
    family: ParameterGrid, dataset: Dataset, shuffle: bool, effort: float
) -> Decomposition:
    """Pairs of fits that share no row are independent, so half their squared gap is the variance.

    A bootstrap would not do. Its sets overlap, and its repeated rows are each other's neighbours.
    """
    affordable = effort * _VALUES_FOR_ROUNDS / dataset.sample.x.size / (20 if family.is_slow else 1)
    rounds = int(np.clip(affordable, 1, _MOST_ROUNDS)) if shuffle else 1
    pairings = 1 if family.is_slow and affordable < 5 else _PAIRINGS
    sums, weight, sizes = np.zeros((3, len(family.values))), 0.0, list[int]()
    for step in tracked(range(rounds), "Refitting", rounds):
        part = _shuffled(dataset, step) if shuffle else dataset
        triples = [
            (one, other, split.test)
            for split in part.plan.splits[-_MOST_SPLITS:]
            for one, other in islice(_halves(part, split), pairings)
        ]
        sets = list(dict.fromkeys(cells for triple in triples for cells in triple[:2]))
        fans = dict(zip(sets, over(_where_possible(family, part), sets, part), strict=True))
        sizes += map(part.count_in, sets)
        for total, counted in over(partial(_pair_sums, part, fans), triples, part):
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
    rule = RowParts(dataset.count, plan.cells, None, (dataset.seed + step) % 2**32)
    return dealt(dataset, rule.between(0, dataset.count), plan)


def _halves(dataset: Dataset, split: Split) -> Iterator[tuple[FoldParts, FoldParts]]:
    """Ways to part a training set's cells in two, so that groups stay whole.

    Counting on from the held-out cell lets five folds share five fits, or ten for all three ways.
    """
    cells = [cell for cell in split.train if dataset.summaries[cell].count]
    cells.sort(key=lambda cell: (cell - split.test[0]) % dataset.plan.cells)
    size = len(cells) // 2
    orders = cells, cells[::2] + cells[1::2], cells[size // 2 :] + cells[: size // 2]
    for order in orders[:: -1 if dataset.plan.in_time_order else 1]:
        one, other = tuple(sorted(order[:size])), tuple(sorted(order[size : 2 * size]))
        if min(dataset.count_in(one), dataset.count_in(other)) > 1:
            yield one, other


def _pair_sums(
    dataset: Dataset,
    fans: Mapping[FoldParts, GridFits],
    triple: tuple[FoldParts, FoldParts, FoldParts],
) -> tuple[Floats, float]:
    """The summed products of two fits' errors, their variance, the largest product; the weight."""
    rows = dataset.thinned(rows_in(dataset, triple[2]), _SCORED_ROWS)
    one, other = (fans[cells].predict(rows.x) - rows.y[:, None] for cells in triple[:2])
    weights = weights_of(rows)
    products, variance = weights[:, None] * one * other, weights @ (one - other) ** 2 / 2
    sums = np.array([products.sum(axis=0), variance, np.abs(products).max(axis=0, initial=0)])
    return sums, float(weights.sum())


def _where_possible(family: ParameterGrid, dataset: Dataset) -> Callable[[FoldParts], GridFits]:
    """On fewer rows than k, kNN is the mean of them all."""
    if family.parameter != "k":
        return family.fitter(dataset)

    def fit(cells: FoldParts) -> GridFits:
        most = max(1, int(sum(dataset.summaries[cell].weight for cell in cells)))
        return replace(family, values=np.minimum(family.values, most)).fitter(dataset)(cells)

    return fit


def from_truth(family: ParameterGrid, dataset: Dataset, truth: Truth) -> Decomposition:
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


def learning_curve(member: ParameterGrid, dataset: Dataset, effort: float) -> LearningCurve:
    """Each training fold is thinned, and the held-out rows stay the same."""
    splits = dataset.plan.splits[-_MOST_SPLITS:]
    if member.is_slow:
        affordable = effort**3 * _VALUES_FOR_SLOW_CURVES / dataset.sample.x.size
        splits = splits[-max(2, int(affordable)) :]
    fewest = max(_FEWEST_ROWS, member.values[0] if member.parameter == "k" else 0)
    weights = [sum(dataset.summaries[cell].weight for cell in split.test) for split in splits]

    def errors(part: Dataset) -> Floats:
        fit = _where_possible(member, part)

        def score(split: Split) -> list[float]:
            fan, sets = fit(split.train), ((part, split.train), (dataset, split.test))
            return [fan.mean_squares(rows, cells, _SCORED_ROWS)[0] for rows, cells in sets]

        return np.asarray(np.average(over(score, splits, part), 0, weights))

    points = {}
    for share in tracked(_SIZES, "Learning curve", len(_SIZES)):
        part = dataset.detached(max(1, round(share * dataset.count)))
        sizes = [part.count_in(split.train) for split in splits]
        if share == 1 or min(sizes) >= fewest:
            points[round(np.mean(sizes))] = errors(part)
    return LearningCurve(np.array(list(points)), *np.array(list(points.values())).T)
