"""Training and held-out error against k, λ or the degree, and how steady the best value is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.evaluation.folds import RowParts, Split
from fitline.execution.progress import tracked
from fitline.models import registry
from fitline.study.options import FitOptions
from fitline.training.dataset import Dataset
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import Parameter, ParameterGrid, dealt, family_of, most_neighbors, over

NEAR_BEST = 0.02
"""A held-out MSE within this share of the lowest is as good for practical purposes."""
_SCORED_ROWS = 20_000
_TRAINING_ROWS = 5_000
_OTHER_SPLITS = 2, 10
_VALUES_FOR_OTHER_SPLITS = 2_000_000
_QUICK_ROWS = 10_000
_TIED = 1e-12


@dataclass(frozen=True)
class Tuning:
    model: str
    parameter: Parameter
    values: Floats
    """Rising. Larger k and λ are smoother; a larger degree is more flexible."""
    held_out_mse: Floats
    """A tuning score: its lowest is optimistic, because these same rows chose it."""
    standard_error: Floats | None
    """Of `held_out_mse`, from the spread between folds. A single split has none."""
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
    """Along λ: each term's path, as the change in the target per standard deviation of it."""


@dataclass(frozen=True)
class Curve:
    """Mean squared errors, with a row for each split and a column for each value."""

    folds: Floats
    weights: Floats
    training: Floats

    @property
    def held_out(self) -> Floats:
        mean: Floats = self.weights @ self.folds / self.weights.sum()
        return mean

    @property
    def standard_error(self) -> Floats | None:
        count, deviations = len(self.folds), self.folds - self.folds.mean(axis=0)
        return np.hypot.reduce(deviations) / np.sqrt(count * (count - 1)) if count > 1 else None


def tune(
    dataset: Dataset,
    model: str,
    job: FitOptions,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
    *,
    quick: bool = False,
) -> Tuning:
    """`quick` is for the report: it takes fewer rows and fewer other splits."""
    method, settings = registry.method(model), replace(job.settings, every_row=True)
    if method.learns_from_sample:
        dataset = dataset.detached(_QUICK_ROWS if quick else None)
    family, dataset = family_of(dataset, method, settings, parameter, values)
    assert family.parameter
    curve = cross_validate(family, dataset, with_training=True)
    held_out, grid, splits = curve.held_out, family.values, len(curve.folds)
    best = lowest(family, held_out, dataset)
    far = np.flatnonzero(held_out > held_out[best] * (1 + NEAR_BEST))
    near = far[far < best].max(initial=-1) + 1, far[far > best].min(initial=len(grid)) - 1
    reshuffled = may_shuffle(job) and dataset.in_memory
    if reshuffled:
        others = list(_reshuffled_bests(family, dataset, job, quick))
    else:
        folds = curve.folds if splits > 1 else _inner_errors(family, dataset)
        others = [grid[lowest(family, errors, dataset)] for errors in folds]
    return Tuning(
        model=model,
        parameter=family.parameter,
        values=grid,
        held_out_mse=held_out,
        standard_error=curve.standard_error,
        training_mse=curve.training,
        best=float(grid[best]),
        near_best=(float(grid[near[0]]), float(grid[near[1]])),
        other_bests=np.array(others),
        reshuffled=reshuffled,
        rows=dataset.count,
        coefficients=_paths(family, dataset) if family.parameter == "lambda" else None,
    )


def may_shuffle(job: FitOptions) -> bool:
    return job.group is None and job.time is None


def cross_validate(
    family: ParameterGrid,
    dataset: Dataset,
    splits: Sequence[Split] | None = None,
    *,
    with_training: bool = False,
) -> Curve:
    splits = dataset.plan.splits if splits is None else splits
    fit, count = family.fitter(dataset), len(splits)

    def score(split: Split) -> tuple[Floats, Floats]:
        fan = fit(split.train)
        held_out = fan.mean_squares(dataset, split.test, max(_SCORED_ROWS // count, 100))
        if not with_training:
            return held_out, held_out * np.nan
        return held_out, fan.mean_squares(dataset, split.train, max(_TRAINING_ROWS // count, 200))

    held_out, training = zip(*over(score, splits, dataset), strict=True)
    weights = [sum(dataset.summaries[cell].weight for cell in split.test) for split in splits]
    return Curve(np.array(held_out), np.array(weights), np.mean(training, axis=0))


def lowest(family: ParameterGrid, errors: Floats, dataset: Dataset) -> int:
    """The place of the lowest error. Of those that only rounding parts, the smoothest wins."""
    spread = sum(float(summary.yy[0]) for summary in dataset.summaries) / dataset.count
    tied = np.flatnonzero(errors <= np.nanmin(errors) * (1 + _TIED) + spread * _TIED**2)
    return int(tied[0 if family.parameter == "degree" else -1])


def _reshuffled_bests(
    family: ParameterGrid, dataset: Dataset, job: FitOptions, quick: bool
) -> Iterator[float]:
    """What the seeds after this one would choose."""
    plan = dataset.plan
    work = max(dataset.sample.x.size, 20 * dataset.count) * max(len(plan.splits) / 5, 1)
    count = int(np.clip(_VALUES_FOR_OTHER_SPLITS / work / (4 if quick else 1), *_OTHER_SPLITS))
    for step in tracked(range(1, count + 1), "Trying other splits", count):
        rule = RowParts(dataset.count, plan.cells, job.holdout, (job.seed + step) % 2**32)
        other, members = dealt(dataset, rule.between(0, dataset.count), plan), family
        if family.parameter == "k":  # With weights, another split may have fewer places to fill.
            members = replace(family, values=np.minimum(family.values, most_neighbors(other)))
        yield float(family.values[lowest(family, cross_validate(members, other).held_out, other)])


def _inner_errors(family: ParameterGrid, dataset: Dataset) -> Floats:
    splits = TrainingSet(dataset, dataset.plan.final).splits()
    if not splits:
        return np.empty((0, len(family.values)))
    if family.parameter == "k":
        inner = replace(dataset, plan=replace(dataset.plan, splits=tuple(splits)))
        family = replace(family, values=np.minimum(family.values, most_neighbors(inner)))
    return cross_validate(family, dataset, splits).folds


def _paths(family: ParameterGrid, dataset: Dataset) -> dict[str, Floats] | None:
    training = TrainingSet(dataset, dataset.plan.final)
    coefficients = family.method.sweep(training, family.settings, family.values).coefficients
    if coefficients is None:
        return None
    return dict(zip(dataset.design.names, (coefficients * training.summary.x_sd).T, strict=True))
