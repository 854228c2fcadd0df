"""Where a model's error comes from, how it falls with more rows, and what to do about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.workflow import registry
from fitline.workflow.columns import degree_of
from fitline.workflow.dataset import Dataset
from fitline.workflow.job import Job
from fitline.workflow.method import Fitted, Settings
from fitline.workflow.refits import (
    Decomposition,
    LearningCurve,
    Truth,
    from_halves,
    from_truth,
    learning_curve,
)
from fitline.workflow.sweeps import Family, Parameter, family_of, own_parameter, usual_values
from fitline.workflow.training import Training
from fitline.workflow.tuning import cross_validate, lowest, may_shuffle

Verdict: TypeAlias = Literal["underfitting", "overfitting", "about right"]

_YARDSTICKS = "lasso", "ridge", "terms"
_MATERIAL = 0.1
"""The share of its held-out MSE that a change must save for a model to count as a poor fit."""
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
    verdict: Verdict
    better: tuple[Alternative, ...]
    """Its own best value if that is clearly better, then any model clearly better again."""
    rows: int


def bias_variance(
    dataset: Dataset,
    model: str,
    job: Job,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
    *,
    current: float | None = None,
    rivals: Mapping[str, float] | None = None,
    truth: Truth | None = None,
    quick: bool = False,
) -> BiasVariance:
    """`current` is the value to judge: by default the job's, or else the best k or λ.

    `rivals` are other models' held-out MSE on this dataset; without them a few are fitted.
    `quick` is for the report: it takes fewer rows and fewer refits.
    """
    size = int(np.clip(_SAMPLE_VALUES // len(dataset.design.names), *_SAMPLE_ROWS))
    whole, plain = dataset, dataset.detached(max(size // 5, 3_000) if quick else size)
    family, dataset, current = _family(plain, model, job, parameter, values, current)
    curve = cross_validate(family, dataset)
    held_out = curve.held_out
    best = lowest(family, held_out, dataset)
    place = best if current is None else int(np.searchsorted(family.values, current))
    shuffle, effort = may_shuffle(job), 0.25 if quick else 1.0
    parts = (
        from_truth(family, dataset, truth)
        if truth
        else from_halves(family, dataset, shuffle, effort)
    )
    if rivals is None or plain.count < whole.count:
        rivals = _yardsticks(plain, model, job)
    elif model in rivals and family.parameter == "k":  # As fitted, it may weigh its columns.
        rivals = {
            name: mse for name, mse in rivals.items() if mse < rivals[model] * (1 - _MATERIAL)
        }
    summary = dataset.summary(dataset.plan.final)
    rounding = _ROUNDING * float(summary.yy[0]) / summary.weight
    verdict: Verdict = "about right"
    better, reached = [], held_out[place]
    gains = curve.folds[:, place] - curve.folds[:, best]
    if held_out[best] < reached * (1 - _MATERIAL) - rounding and _is_steady(gains):
        reached = held_out[best]
        better.append(Alternative(model, float(family.values[best]), float(reached)))
        more_flexible = (best > place) == (family.parameter == "degree")
        verdict = "underfitting" if more_flexible else "overfitting"
    others = {name: mse for name, mse in rivals.items() if name != model}
    name = min(others, key=others.__getitem__, default="")
    if name and others[name] < reached * (1 - _MATERIAL) - rounding:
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
    job: Job,
    parameter: Parameter | None,
    values: Sequence[float] | Floats | None,
    current: float | None,
) -> tuple[Family, Dataset, float | None]:
    method, settings = registry.method(model), replace(job.settings, every_row=True)
    if not (parameter or method.parameter or _is_a_slope(dataset, model, job)):
        return Family(method, settings, None, np.zeros(1)), dataset, None
    varied = parameter or own_parameter(method)
    if values is None:
        values = usual_values(dataset, method, settings, varied)
        degree = degree_of(dataset.design)
        fixed = {"k": settings.k, "lambda": settings.penalty, "degree": degree}[varied]
    else:
        fixed = float(min(values)) if varied == "degree" else None
    current = fixed if current is None else current
    values = np.append(values, [] if current is None else [current])
    return *family_of(dataset, method, settings, varied, values), current


def _is_a_slope(dataset: Dataset, model: str, job: Job) -> bool:
    """Whether the model is a line in several columns, which powers could bend."""
    method = registry.method(model)
    if method.fitted.as_linear is Fitted.as_linear:
        return False
    line = method.fit(Training(dataset, dataset.plan.final), job.settings).as_linear()
    return bool(line and line.coefficients.any())


def _yardsticks(dataset: Dataset, model: str, job: Job) -> dict[str, float]:
    """Steadier and more flexible models, whose error shows how much of this one's is needless."""
    training, errors = Training(dataset, dataset.plan.final), {}
    for name in _YARDSTICKS:
        method = registry.method(name)
        if name != model and not method.objection(training):
            family = Family(method, Settings(), None, np.zeros(1))
            errors[name] = float(cross_validate(family, dataset).held_out[0])
    return errors


def _is_steady(gains: Floats) -> bool:
    """Whether a gain shows in most folds, as luck in one of them would not."""
    return bool(np.mean(gains > 0) > 0.7)
