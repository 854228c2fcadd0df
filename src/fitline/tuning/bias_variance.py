"""Where a model's error comes from, how it falls with more rows, and what to do about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.execution.progress import tracked
from fitline.models import registry
from fitline.models.method import Settings
from fitline.study.options import FitOptions
from fitline.training.columns import degree_of, lowered
from fitline.training.dataset import Dataset
from fitline.training.training_set import TrainingSet
from fitline.tuning.curves import cross_validate, lowest, may_shuffle
from fitline.tuning.grids import Parameter, ParameterGrid, family_of, own_parameter, usual_values
from fitline.tuning.refits import (
    Decomposition,
    LearningCurve,
    Truth,
    from_halves,
    from_truth,
    learning_curve,
)

FitVerdict: TypeAlias = Literal["underfitting", "overfitting", "about right"]

_YARDSTICKS = "lasso", "ridge", "terms", "knn"
_MATERIAL = 0.1
"""The share of its held-out MSE that a change must save for a model to count as a poor fit."""
_MOST_FOLDS = 0.7
"""The share of the folds in which a gain must show, as luck in one of them would not."""
_ROUNDING = 1e-14
_SAMPLE_VALUES = 4_000_000
_SAMPLE_ROWS = 2_000, 50_000


@dataclass(frozen=True)
class Alternative:
    """What does clearly better: the same model at another `value`, or another `model`."""

    model: str
    value: float | None
    held_out_mse: float


@dataclass(frozen=True)
class BiasVariance:
    model: str
    parameter: Parameter | None
    """`None` for a model with nothing to vary. Each array then has one entry."""
    values: Floats
    current: int
    """The place in `values` of the model that the verdict and the learning curve are about."""
    decomposition: Decomposition
    held_out_mse: Floats
    """For each value, with the whole of each training fold."""
    learning: LearningCurve
    verdict: FitVerdict
    better: tuple[Alternative, ...]
    """Its own best value if that is clearly better, then any model clearly better again."""
    rows: int


def bias_variance(
    dataset: Dataset,
    model: str,
    job: FitOptions,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
    *,
    rivals: Mapping[str, float] | None = None,
    truth: Truth | None = None,
    quick: bool = False,
) -> BiasVariance:
    """It judges the job's k, λ or degree, or else the best k or λ, or the lowest degree given.

    `rivals` are the models' held-out MSE on this dataset; without them a few are fitted.
    `quick` is for the report: it takes fewer rows and fewer refits.
    """
    size = int(np.clip(_SAMPLE_VALUES // len(dataset.design.names), *_SAMPLE_ROWS))
    plain = dataset.detached(max(size // 5, 3_000) if quick else size)
    if rivals is None:
        rivals = _yardsticks(plain, job)
    family, dataset, current = _family(plain, model, job, parameter, values)
    if family.parameter is None and model in rivals:
        folds = np.array([[rivals[model]]])
        held_out = folds[0]
    else:
        curve = cross_validate(family, dataset)
        folds, held_out = curve.folds, curve.held_out
    best = lowest(family, held_out, dataset)
    place = best if current is None else int(np.searchsorted(family.values, current))
    effort = 0.25 if quick else 1.0
    if truth:
        parts = from_truth(family, dataset, truth)
    else:
        parts = from_halves(family, dataset, may_shuffle(job), effort)

    summary = dataset.summary(dataset.plan.final)
    rounding = _ROUNDING * float(summary.yy[0]) / summary.weight
    verdict: FitVerdict = "about right"
    better, reached = [], float(held_out[place])
    is_steady = np.mean(folds[:, best] < folds[:, place]) > _MOST_FOLDS
    if held_out[best] < reached * (1 - _MATERIAL) - rounding and is_steady:
        reached = float(held_out[best])
        better.append(Alternative(model, float(family.values[best]), reached))
        more_flexible = (best > place) == (family.parameter == "degree")
        verdict = "underfitting" if more_flexible else "overfitting"
    others = {name: mse for name, mse in rivals.items() if name != model}
    name = min(others, key=others.__getitem__, default="")
    # As `fit` runs it, the model may have seen more rows or, for kNN, have weighed its columns.
    bar = min(reached, rivals.get(model, reached))
    if name and others[name] < bar * (1 - _MATERIAL) - rounding:
        if not better:
            # The refits had fewer rows than a fold has, and so more variance.
            rows = np.mean([dataset.count_in(split.train) for split in dataset.plan.splits])
            variance = parts.variance[place] * parts.rows / rows
            verdict = "overfitting" if 2 * variance > reached - others[name] else "underfitting"
        better.append(Alternative(name, None, others[name]))
    return BiasVariance(
        model=model,
        parameter=family.parameter,
        values=family.values,
        current=place,
        decomposition=parts,
        held_out_mse=held_out,
        learning=learning_curve(family.at(family.values[place]), dataset, effort),
        verdict=verdict,
        better=tuple(better),
        rows=dataset.count,
    )


def _family(
    dataset: Dataset,
    model: str,
    job: FitOptions,
    parameter: Parameter | None,
    values: Sequence[float] | Floats | None,
) -> tuple[ParameterGrid, Dataset, float | None]:
    """The fits to compare, their dataset, and the value to judge if it is fixed."""
    method = registry.method(model)
    parameter = parameter or own_parameter(method)
    if parameter is None:
        return ParameterGrid.alone(method, job.settings), dataset, None
    settings = replace(job.settings, every_row=True)
    if values is None:
        values = usual_values(dataset, method, settings, parameter)
        degree = degree_of(dataset.design)
        current = {"k": settings.k, "lambda": settings.penalty, "degree": degree}[parameter]
    else:
        current = float(min(values)) if parameter == "degree" else None
    values = np.append(values, [] if current is None else [current])
    return *family_of(dataset, method, settings, parameter, values), current


def _yardsticks(dataset: Dataset, job: FitOptions) -> dict[str, float]:
    """Steadier and more flexible models, whose error shows how much of this one's is needless."""
    plain = lowered(dataset, 1)[0]
    training, errors = TrainingSet(plain, plain.plan.final), {}
    settings = Settings(terms=job.settings.terms, only_terms=job.settings.only_terms)
    for name in tracked(_YARDSTICKS, "Trying other models", len(_YARDSTICKS)):
        method = registry.method(name)
        if not method.objection(training):
            errors[name] = float(
                cross_validate(ParameterGrid.alone(method, settings), plain).held_out[0]
            )
    return errors
