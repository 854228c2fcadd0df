"""One method fitted at several values of a parameter, and scored on any parts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.evaluation.folds import FoldParts, Plan, RowParts
from fitline.execution.threads import parallel_map
from fitline.linear.summary.maps import LinearMap
from fitline.models import registry
from fitline.models.method import Method
from fitline.models.scoring import FoldModels
from fitline.models.settings import DEGREE, Parameter, Settings
from fitline.training.dataset import Dataset
from fitline.training.degrees import curvable, lowered, raised
from fitline.training.training_set import TrainingSet
from fitline.wording import listed

T = TypeVar("T")
R = TypeVar("R")


_USUAL_DEGREE = 8
_USUAL_POWERS = 80
_USUAL_DIGITS = 120


@dataclass(frozen=True)
class GridFits:
    """A fit for each value, all from one training set. It takes unprepared rows."""

    predict: Callable[[Floats], Floats]
    """A column for each value."""
    lines: tuple[Floats, Floats] | None = None
    """The intercepts and the rows of coefficients, if every fit is a line."""

    @classmethod
    def of_lines(cls, intercepts: Floats, coefficients: Floats) -> "GridFits":
        return cls(lambda x: x @ coefficients.T + intercepts, (intercepts, coefficients))

    def mean_squares(self, dataset: Dataset, parts: FoldParts, limit: int) -> Floats:
        """Lines are scored on the summary of every row, and others on at most `limit` rows."""
        if self.lines:
            summary = dataset.summary(parts)
            return summary.squared_errors(*self.lines) / summary.weight
        rows = dataset.thinned(dataset.rows_in(parts), limit)
        totals, first, size = [], 0, 256
        while first < len(rows):
            run = rows.take(np.arange(first, min(first + size, len(rows))))
            totals.append(run.each_weight @ (self.predict(run.x) - run.y[:, None]) ** 2)
            first, size = first + size, max(size, samples.PIECE_VALUES // len(totals[0]))
        mean: Floats = np.sum(totals, axis=0) / rows.each_weight.sum()
        return mean


@dataclass(frozen=True)
class ParameterGrid:
    """With no `parameter` it has one member: the method as `fit` runs it."""

    method: Method
    settings: Settings
    parameter: Parameter | None
    values: Floats

    @property
    def is_slow(self) -> bool:
        """Whether a fit may search or iterate, so that refits should be few."""
        searches_anew = self.parameter is DEGREE and self.method.learns_from_sample
        return searches_anew or not self.method.refits_quickly

    @classmethod
    def alone(cls, method: Method, settings: Settings) -> "ParameterGrid":
        return cls(method, settings, None, np.zeros(1))

    def at(self, value: float) -> "ParameterGrid":
        return replace(self, values=np.array([value]))

    def fitter(self, dataset: Dataset) -> Callable[[FoldParts], GridFits]:
        """To vary the degree, the dataset must have the highest of them."""
        if self.parameter not in (None, DEGREE):
            return lambda parts: self._swept(TrainingSet(dataset, parts))
        whole = dataset, LinearMap.identity(len(dataset.design.names))
        members = [lowered(dataset, int(v)) if self.parameter else whole for v in self.values]
        return lambda parts: self._each(members, parts)

    def _swept(self, training: TrainingSet) -> GridFits:
        values, preparation = self.values, training.preparation
        if self.parameter and self.parameter.counts_rows:  # On fewer rows, it takes them all.
            values = np.minimum(values, _whole(training.summary.weight))
        sweep = self.method.sweep(training, self.settings, values)
        if sweep.coefficients is None:
            return GridFits(lambda x: sweep.predict(preparation.apply(x)))
        coefficients = np.zeros((preparation.inputs, len(self.values)))
        pulled = preparation.factors[:, None] * sweep.coefficients.T[preparation.targets]
        np.add.at(coefficients, preparation.sources, pulled)
        return GridFits.of_lines(sweep.predict(preparation.constants[None])[0], coefficients.T)

    def _each(self, members: Sequence[tuple[Dataset, LinearMap]], parts: FoldParts) -> GridFits:
        models, lines = [], []
        for dataset, selection in members:
            training = TrainingSet(dataset, parts)
            fitted = self.method.fit(training, self.settings)
            models.append((FoldModels(training.preparation, (fitted,)), selection))
            if line := fitted.as_linear():
                lines.append(selection.pull_back(training.preparation.pull_back(line)))
        if len(lines) == len(models):
            intercepts = np.array([line.intercept for line in lines])
            return GridFits.of_lines(intercepts, np.array([line.coefficients for line in lines]))
        return GridFits(lambda x: np.vstack([p.predict(s.apply(x)) for p, s in models]).T)


def grid_of(
    dataset: Dataset,
    method: Method,
    settings: Settings,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
) -> tuple[ParameterGrid, Dataset]:
    """By default the method's own parameter, over values from the data."""
    parameter = parameter or method.parameter
    if settings.formula:
        raise FitlineError(
            "A formula has no setting to tune. Fit it with other terms, and compare."
        )
    if parameter is None:
        tunable = [name for name in registry.NAMES if registry.method(name).parameter]
        raise FitlineError(
            f"There is no setting to tune in {method.title}. Give degrees to try, such as "
            f"--degree 1:3, or choose --model {listed(tunable, 'or', most=len(tunable))}."
        )
    if values is None:
        values = usual_values(dataset, method, settings, parameter)
    chosen = np.unique(np.asarray(values, float))
    if parameter.counts_rows and chosen[-1] > (most := _least_weight(dataset)):
        raise FitlineError(
            f"{parameter.symbol} = {chosen[-1]:.0f} needs that many training rows, but a split has "
            f"only {most:,}. Keep {parameter.flag} to {most} or less."
        )
    if parameter is DEGREE:
        dataset = raised(dataset, int(chosen[-1]))
    return ParameterGrid(method, settings, parameter, chosen), dataset


def usual_values(
    dataset: Dataset, method: Method, settings: Settings, parameter: Parameter
) -> Floats:
    if parameter is DEGREE:
        return np.arange(1.0, _usual_degree(dataset) + 1)
    values = method.candidates(TrainingSet(dataset, dataset.plan.final), settings)
    return values[values <= _least_weight(dataset)] if parameter.counts_rows else values


def _usual_degree(dataset: Dataset) -> int:
    """As high as leaves two rows to a column, and keeps the powers few and finite."""
    blocks, design = curvable(dataset), dataset.design
    if not blocks:
        return 1
    rows = min(dataset.count_in(split.train) for split in dataset.plan.splits)
    room = (rows // 2 - len(design.names)) // len(blocks)
    added = min(room, max(_USUAL_POWERS // len(blocks), 1))
    digits = max(1.0, *(abs(np.log10(max(-block.low, block.high))) for block in blocks))
    finite = int(_USUAL_DIGITS / digits)
    return max(design.degree, min(_USUAL_DEGREE, 1 + added, finite))


def _whole(weight: float) -> int:
    return max(1, int(weight * (1 + 1e-12)))


def _least_weight(dataset: Dataset) -> int:
    return _whole(min(dataset.weight_in(split.train) for split in dataset.plan.splits))


def reshuffled(dataset: Dataset, plan: Plan, holdout: float | None, step: int) -> Dataset:
    """The sample, with its rows dealt as by a later seed."""
    rule = RowParts(dataset.count, plan.parts, holdout, (dataset.seed + step) % 2**32)
    return dataset.of_rows(replace(dataset.sample, parts=rule.between(0, dataset.count)), plan)


def over(function: Callable[[T], R], items: Sequence[T], dataset: Dataset) -> list[R]:
    """Refits side by side, where they are large enough to gain from threads."""
    is_large = dataset.sample.x.size > samples.REFIT_VALUES_FOR_THREADS
    return parallel_map(function, items, None if is_large else 1)
