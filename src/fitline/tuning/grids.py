"""One method fitted at several values of k, λ or the degree, and scored on any cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, TypeVar, cast

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.evaluation.folds import FoldParts, Plan
from fitline.execution.threads import parallel_map
from fitline.linear.summary.maps import LinearMap
from fitline.models.method import Fitted, Method, Settings
from fitline.models.scoring import FoldModels
from fitline.training.columns import curvable, degree_of, lowered, raised
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet

T = TypeVar("T")
R = TypeVar("R")

Parameter: TypeAlias = Literal["k", "lambda", "degree"]

_USUAL_DEGREE = 8
_USUAL_POWERS = 80
_USUAL_DIGITS = 120
_VALUES_WORTH_THREADS = 30_000
_VALUES_AT_ONCE = 4_000_000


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

    def mean_squares(self, dataset: Dataset, cells: FoldParts, limit: int) -> Floats:
        """Lines are scored on the summary of every row, and others on at most `limit` rows."""
        if self.lines:
            summary = dataset.summary(cells)
            return summary.squared_errors(*self.lines) / summary.weight
        rows = dataset.thinned(rows_in(dataset, cells), limit)
        totals, first, size = [], 0, 256
        while first < len(rows):
            part = rows.take(np.arange(first, min(first + size, len(rows))))
            totals.append(weights_of(part) @ (self.predict(part.x) - part.y[:, None]) ** 2)
            first, size = first + size, max(size, _VALUES_AT_ONCE // len(totals[0]))
        mean: Floats = np.sum(totals, axis=0) / weights_of(rows).sum()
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
        return own_parameter(self.method) is None or (
            self.parameter == "degree" and self.method.learns_from_sample
        )

    @classmethod
    def alone(cls, method: Method, settings: Settings) -> "ParameterGrid":
        return cls(method, settings, None, np.zeros(1))

    def at(self, value: float) -> "ParameterGrid":
        return replace(self, values=np.array([value]))

    def fitter(self, dataset: Dataset) -> Callable[[FoldParts], GridFits]:
        """To vary the degree, the dataset must have the highest of them."""
        if self.parameter in ("k", "lambda"):
            return lambda cells: self._swept(TrainingSet(dataset, cells))
        whole = dataset, LinearMap.identity(len(dataset.design.names))
        members = [lowered(dataset, int(v)) if self.parameter else whole for v in self.values]
        return lambda cells: self._each(members, cells)

    def _swept(self, training: TrainingSet) -> GridFits:
        sweep, preparation = (
            self.method.sweep(training, self.settings, self.values),
            training.preparation,
        )
        if sweep.coefficients is None:
            return GridFits(lambda x: sweep.predict(preparation.apply(x)))
        coefficients = np.zeros((preparation.inputs, len(self.values)))
        pulled = preparation.factors[:, None] * sweep.coefficients.T[preparation.targets]
        np.add.at(coefficients, preparation.sources, pulled)
        return GridFits.of_lines(sweep.predict(preparation.constants[None])[0], coefficients.T)

    def _each(self, members: Sequence[tuple[Dataset, LinearMap]], cells: FoldParts) -> GridFits:
        panels, lines = [], []
        for dataset, selection in members:
            training = TrainingSet(dataset, cells)
            fitted = self.method.fit(training, self.settings)
            panels.append((FoldModels(training.preparation, (fitted,), ()), selection))
            if line := fitted.as_linear():
                lines.append(selection.pull_back(training.preparation.pull_back(line)))
        if len(lines) == len(panels):
            intercepts = np.array([line.intercept for line in lines])
            return GridFits.of_lines(intercepts, np.array([line.coefficients for line in lines]))
        return GridFits(lambda x: np.vstack([p.predict(s.apply(x)) for p, s in panels]).T)


def family_of(
    dataset: Dataset,
    method: Method,
    settings: Settings,
    parameter: Parameter | None = None,
    values: Sequence[float] | Floats | None = None,
) -> tuple[ParameterGrid, Dataset]:
    """By default the method's own parameter or else the degree, over values from the data."""
    parameter = parameter or own_parameter(method)
    if parameter is None:
        raise FitlineError(
            f"There is no k or λ to tune in {method.title}. Give degrees to try, such as "
            "--degree 1:3, or choose --model knn, ridge, lasso, elasticnet or ols."
        )
    if values is None:
        values = usual_values(dataset, method, settings, parameter)
    chosen = np.unique(np.asarray(values, float))
    if parameter == "k" and chosen[-1] > (most := most_neighbors(dataset)):
        raise FitlineError(
            f"k = {chosen[-1]:.0f} needs that many training rows, but a split has only {most:,}. "
            f"Keep --k to {most} or less."
        )
    if parameter == "degree":
        dataset = raised(dataset, int(chosen[-1]))
    return ParameterGrid(method, settings, parameter, chosen), dataset


def own_parameter(method: Method) -> Parameter | None:
    """Least squares varies its degree. Other methods would crawl on a stack of raw powers."""
    is_least_squares = method.fitted.statistics is not Fitted.statistics
    return cast(Parameter | None, method.parameter or ("degree" if is_least_squares else None))


def usual_values(
    dataset: Dataset, method: Method, settings: Settings, parameter: Parameter
) -> Floats:
    if parameter == "degree":
        return np.arange(1.0, _usual_degree(dataset) + 1)
    values = method.candidates(TrainingSet(dataset, dataset.plan.final), settings)
    return values[values <= most_neighbors(dataset)] if parameter == "k" else values


def _usual_degree(dataset: Dataset) -> int:
    """As high as leaves two rows to a column, and keeps the powers few and finite."""
    blocks, design = curvable(dataset), dataset.design
    if not blocks:
        return 1
    rows = min(dataset.count_in(split.train) for split in dataset.plan.splits)
    added = min(
        (rows // 2 - len(design.names)) // len(blocks), max(_USUAL_POWERS // len(blocks), 1)
    )
    digits = max(1.0, *(abs(np.log10(max(-block.low, block.high))) for block in blocks))
    finite = int(_USUAL_DIGITS / digits)
    return max(degree_of(design), min(_USUAL_DEGREE, 1 + added, finite))


def most_neighbors(dataset: Dataset) -> int:
    weights = (
        sum(dataset.summaries[cell].weight for cell in split.train) for split in dataset.plan.splits
    )
    return max(1, int(min(weights) * (1 + 1e-12)))


def rows_in(dataset: Dataset, cells: FoldParts) -> Rows:
    return dataset.sample.take(dataset.sample.among(cells))


def weights_of(rows: Rows) -> Floats:
    return np.ones(len(rows)) if rows.weights is None else rows.weights


def dealt(dataset: Dataset, cells: Ints, plan: Plan) -> Dataset:
    """The sample, with its rows in other cells."""
    return dataset.of_rows(replace(dataset.sample, cells=cells), plan)


def over(function: Callable[[T], R], items: Sequence[T], dataset: Dataset) -> list[R]:
    """Refits side by side, where they are large enough to gain from threads."""
    return parallel_map(
        function, items, None if dataset.sample.x.size > _VALUES_WORTH_THREADS else 1
    )
