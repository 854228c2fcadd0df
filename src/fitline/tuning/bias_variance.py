"""Where a model's error comes from, how it falls with more rows, and what to do about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.evaluation.curve import ErrorCurve
from fitline.execution.progress import tracked
from fitline.models import registry
from fitline.models.settings import DEGREE, Parameter, Settings
from fitline.study.options import FitOptions
from fitline.training.dataset import Dataset
from fitline.training.degrees import lowered
from fitline.training.training_set import TrainingSet
from fitline.tuning.curves import cross_validate
from fitline.tuning.grids import ParameterGrid, grid_of, usual_values
from fitline.tuning.refits import (
    Decomposition,
    LearningCurve,
    Truth,
    from_halves,
    from_truth,
    learning_curve,
)

FitVerdict: TypeAlias = Literal["underfitting", "overfitting", "about right"]

_YARDSTICKS = "lasso", "ridge", "terms", "knn", "last_value", "forecast"
_MATERIAL = 0.1
"""The share of its held-out MSE that a change must save for a model to count as a poor fit."""
_MOST_FOLDS = 0.7
"""The share of the folds in which a gain must show, as luck in one of them would not."""
_ROUNDING = 1e-14


@dataclass(frozen=True)
class Alternative:
    """What does clearly better: the model at another `value`, or a `model` as `fit` runs it."""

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
    is_sample: bool
    """Whether the table has more rows than those."""
    in_time_order: bool


def bias_variance(
    dataset: Dataset,
    model: str,
    options: FitOptions,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
    *,
    rivals: Mapping[str, float] | None = None,
    truth: Truth | None = None,
    quick: bool = False,
) -> BiasVariance:
    """It judges the value that the user fixed, or else the best, or the lowest degree given.

    `rivals` are the models' held-out MSE on this dataset; without them a few are fitted.
    `quick` is for the report: it takes fewer rows and fewer refits.
    """
    size = samples.BIAS_VARIANCE.rows(dataset.design.width)
    plain = dataset.detached(max(size // 5, 3_000) if quick else size)
    is_sample = plain.count < dataset.count
    if rivals is None or is_sample:  # Scores from more rows would be no fair match.
        rivals = _yardsticks(plain, options)
    grid, dataset, current = _grid_to_judge(plain, model, options, parameter, values)
    if grid.parameter is None and model in rivals:
        curve = ErrorCurve(grid.values, np.array([[rivals[model]]]))
    else:
        curve = cross_validate(grid, dataset)[0]
    folds, held_out, best = curve.errors, curve.mean, curve.best()
    place = best if current is None else int(np.searchsorted(grid.values, current))
    effort = 0.25 if quick else 1.0
    parts = from_truth(grid, dataset, truth) if truth else from_halves(grid, dataset, effort)

    summary = dataset.summary(dataset.plan.final)
    rounding = _ROUNDING * float(summary.yy[0]) / summary.weight
    verdict: FitVerdict = "about right"
    better, reached = [], float(held_out[place])
    is_steady = np.mean(folds[:, best] < folds[:, place]) > _MOST_FOLDS
    if held_out[best] < reached * (1 - _MATERIAL) - rounding and is_steady:
        reached = float(held_out[best])
        better.append(Alternative(model, float(grid.values[best]), reached))
        more_flexible = grid.parameter and (best > place) != grid.parameter.smooths
        verdict = "underfitting" if more_flexible else "overfitting"
    # The model itself is among them: as `fit` runs it, kNN may also weigh columns and neighbours.
    name = min(rivals, key=rivals.__getitem__, default="")
    if name and rivals[name] < reached * (1 - _MATERIAL) - rounding:
        if not better:
            # The refits had fewer rows than a fold has, and so more variance.
            rows = np.mean([dataset.count_in(split.train) for split in dataset.plan.splits])
            variance = parts.variance[place] * parts.rows / rows
            verdict = "overfitting" if 2 * variance > reached - rivals[name] else "underfitting"
        better.append(Alternative(name, None, rivals[name]))
    return BiasVariance(
        model=model,
        parameter=grid.parameter,
        values=grid.values,
        current=place,
        decomposition=parts,
        held_out_mse=held_out,
        learning=learning_curve(grid.at(grid.values[place]), dataset, effort),
        verdict=verdict,
        better=tuple(better),
        rows=dataset.count,
        is_sample=is_sample,
        in_time_order=dataset.plan.in_time_order,
    )


def _grid_to_judge(
    dataset: Dataset,
    model: str,
    options: FitOptions,
    parameter: Parameter | None,
    values: Sequence[float] | Floats | None,
) -> tuple[ParameterGrid, Dataset, float | None]:
    """The fits to compare, their dataset, and the value to judge if it is fixed."""
    method = registry.method(model)
    parameter = parameter or method.parameter
    if parameter is None or options.settings.formula:  # A formula has its own powers.
        return ParameterGrid.alone(method, options.settings), dataset, None
    settings = replace(options.settings, every_row=True)
    if values is None:
        values = usual_values(dataset, method, settings, parameter)
        current = dataset.design.degree if parameter is DEGREE else settings[parameter]
    else:
        current = float(min(values)) if parameter is DEGREE else None
    values = np.append(values, [] if current is None else [current])
    return *grid_of(dataset, method, settings, parameter, values), current


def _yardsticks(dataset: Dataset, options: FitOptions) -> dict[str, float]:
    """Steadier and more flexible models, whose error shows how much of this one's is needless."""
    plain = lowered(dataset, 1)[0]
    training, errors = TrainingSet(plain, plain.plan.final), {}
    # What the user added to the model stays, but each yardstick tunes itself.
    given = options.settings.values
    settings = Settings({own: given[own] for own in given if not isinstance(own, Parameter)})
    for name in tracked(_YARDSTICKS, "Trying other models", len(_YARDSTICKS)):
        method = registry.method(name)
        if method.applies(training) and not method.objection(training):
            curve = cross_validate(ParameterGrid.alone(method, settings), plain)[0]
            errors[name] = float(curve.mean[0])
    return errors
