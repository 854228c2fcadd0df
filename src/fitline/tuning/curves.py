"""Training and held-out error against a parameter, and how steady the best value is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.evaluation.curve import ErrorCurve
from fitline.evaluation.folds import Split
from fitline.execution.progress import tracked
from fitline.models import registry
from fitline.models.settings import DEGREE, Parameter
from fitline.study.options import FitOptions
from fitline.training.dataset import Dataset
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import ParameterGrid, grid_of, over, reshuffled

NEAR_BEST = 0.02
"""A held-out MSE within this share of the lowest is as good for practical purposes."""
_OTHER_SPLITS = 2, 10


@dataclass(frozen=True)
class Tuning:
    model: str
    parameter: Parameter
    curve: ErrorCurve
    """Of mean squared errors. Its lowest is optimistic, because these same rows chose it."""
    training_mse: Floats
    best: float
    near_best: tuple[float, float]
    """The run of values around the best whose error is within `NEAR_BEST` of it."""
    other_bests: Floats
    """The best value on each of some other splits of the rows."""
    reshuffled: bool
    """Whether those are new shuffles. If not, they are the folds one at a time."""
    rows: int
    coefficients: dict[str, Floats] | None
    """Each term's path, if the method has them, as the change in the target per SD of the term."""

    @property
    def values(self) -> Floats:
        """Rising."""
        return self.curve.values

    @property
    def place(self) -> int:
        """Of the best, among the values."""
        return int(np.searchsorted(self.values, self.best))

    @property
    def held_out_mse(self) -> Floats:
        return self.curve.mean

    @property
    def standard_error(self) -> Floats | None:
        return self.curve.standard_error


def tune(
    dataset: Dataset,
    model: str,
    options: FitOptions,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
    *,
    quick: bool = False,
) -> Tuning:
    """`quick` is for the report: it takes fewer rows, and gives no new shuffles or paths."""
    method, settings = registry.method(model), replace(options.settings, every_row=True)
    if method.learns_from_sample:
        dataset = dataset.detached(samples.QUICK_TUNING_ROWS if quick else None)
    grid, dataset = grid_of(dataset, method, settings, parameter, values)
    assert grid.parameter
    curve, training = cross_validate(grid, dataset, with_training=True)
    held_out, values, best = curve.mean, grid.values, curve.best()
    far = np.flatnonzero(held_out > held_out[best] * (1 + NEAR_BEST))
    near = far[far < best].max(initial=-1) + 1, far[far > best].min(initial=len(values)) - 1
    reshuffles = dataset.plan.is_shuffled and dataset.in_memory and not quick
    if reshuffles:
        others = list(_reshuffled_bests(grid, dataset, options))
    else:
        inner = TrainingSet(dataset, dataset.plan.final).splits() if len(curve.errors) < 2 else []
        folds = cross_validate(grid, dataset, inner)[0] if inner else curve
        others = list(values[folds.best_by_split()]) if inner or len(curve.errors) > 1 else []
    return Tuning(
        model=model,
        parameter=grid.parameter,
        curve=curve,
        training_mse=training,
        best=float(values[best]),
        near_best=(float(values[near[0]]), float(values[near[1]])),
        other_bests=np.array(others),
        reshuffled=reshuffles,
        rows=dataset.count,
        coefficients=None if quick else _paths(grid, dataset),
    )


def cross_validate(
    grid: ParameterGrid,
    dataset: Dataset,
    splits: Sequence[Split] | None = None,
    *,
    with_training: bool = False,
) -> tuple[ErrorCurve, Floats]:
    """The held-out mean squared errors, and if asked for the mean of those in training."""
    splits = dataset.plan.splits if splits is None else splits
    fit = grid.fitter(dataset)
    tested = max(samples.TUNING_SCORED_ROWS // len(splits), 100)
    trained = max(samples.TUNING_TRAINING_ROWS // len(splits), 200)

    def score(split: Split) -> tuple[Floats, Floats | float]:
        errors = fit(split.train).mean_squares
        held_out = errors(dataset, split.test, tested)
        return held_out, errors(dataset, split.train, trained) if with_training else np.nan

    held_out, training = zip(*over(score, splits, dataset), strict=True)
    weights = [dataset.weight_in(split.test) for split in splits]
    simplest: Literal["largest", "smallest"]
    simplest = "largest" if grid.parameter and grid.parameter.smooths else "smallest"
    variance = sum(float(summary.yy[0]) for summary in dataset.summaries) / dataset.count
    curve = ErrorCurve(grid.values, np.array(held_out), np.array(weights), simplest, variance)
    return curve, np.mean(training, axis=0)


def _reshuffled_bests(
    grid: ParameterGrid, dataset: Dataset, options: FitOptions
) -> Iterator[float]:
    """What the seeds after this one would choose."""
    plan = dataset.plan
    work = max(dataset.sample.x.size, 20 * dataset.count) * max(len(plan.splits) / 5, 1)
    count = int(np.clip(samples.OTHER_SPLITS_VALUES / work, *_OTHER_SPLITS))
    if grid.parameter is not DEGREE and grid.is_slow:
        count = _OTHER_SPLITS[0]
    for step in tracked(range(1, count + 1), "Trying other splits", count):
        other = reshuffled(dataset, plan, options.holdout, step)
        yield float(grid.values[cross_validate(grid, other)[0].best()])


def _paths(grid: ParameterGrid, dataset: Dataset) -> dict[str, Floats] | None:
    if grid.parameter is DEGREE or grid.is_slow or grid.method.learns_from_sample:
        return None
    training = TrainingSet(dataset, dataset.plan.final)
    coefficients = grid.method.sweep(training, grid.settings, grid.values).coefficients
    if coefficients is None:
        return None
    return dict(zip(dataset.design.names, (coefficients * training.summary.x_sd).T, strict=True))
