"""The model `kernel`: its fit, and what it says about itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Array, Floats
from fitline.budgets import kernel as budget
from fitline.execution.threads import serial_blas
from fitline.models.kernel.distance import Distance
from fitline.models.kernel.inputs import Inputs
from fitline.models.kernel.learning import DistanceLearner, LearnedDistance
from fitline.models.kernel.leaves import Leaves, fit_leaves
from fitline.models.kernel.system import LEAST_PENALTY
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.penalized import PENALTY
from fitline.models.settings import Settings
from fitline.models.terms.formula import Response
from fitline.tables.design.design import Design
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import listed

_MAIN_SHARE = 1 / 3
"""Of the largest scale. A column above it is named as one that counts most."""


@dataclass(frozen=True)
class KernelSurface:
    """The fit, in units of the target's spread about its mean, on the response's scale."""

    inputs: Inputs
    distance: Distance
    leaves: Leaves

    def __post_init__(self) -> None:
        inputs, distance = self.inputs, self.distance
        numbers = len(inputs.centres) if inputs.axes is None else inputs.axes.shape[1]
        counts = numbers, len(inputs.categories), numbers + len(inputs.categories)
        if counts != (len(distance.mixing), len(distance.mismatches), self.leaves.points.shape[1]):
            raise ValueError("the kernel model's distance is for other columns")

    def predict(self, x: Floats) -> Floats:
        return self.leaves.predict(self.distance, _points(self.inputs, self.distance, x))

    def scales(self) -> dict[str, float]:
        """How far apart each column sets typical rows, with 1 as the largest."""
        inputs, distance, points = self.inputs, self.distance, self.leaves.points
        if inputs.axes is not None:
            return {}
        numbers = len(distance.mixing)
        stretched = points[:, :numbers] @ np.linalg.pinv(distance.mixing)
        squares = list(2 * stretched.var(axis=0) * np.sum(distance.mixing**2, axis=1))
        for codes, mismatch in zip(points.T[numbers:], distance.mismatches, strict=True):
            shares = np.unique(codes, return_counts=True)[1] / len(codes)
            squares.append(mismatch**2 * (1 - shares @ shares))
        totals = dict.fromkeys(inputs.labels, 0.0)
        for label, square in zip(inputs.labels, squares, strict=True):
            totals[label] += float(square)
        largest = max(totals.values()) or 1.0
        return {label: round((total / largest) ** 0.5, 3) for label, total in totals.items()}


@dataclass(frozen=True)
class FittedKernel(Fitted):
    centre: float
    spread: float
    response: Response
    surface: KernelSurface | None
    """`None` when similar rows say nothing about each other, which leaves the mean."""
    penalty: float
    rows: int
    training_rows: int
    """More than `rows` when the model learned from a sample."""

    def predict(self, x: Floats) -> Floats:
        fitted = self.surface.predict(x) if self.surface else np.zeros(len(x))
        return self.response.back(self.centre + self.spread * fitted)

    def settings(self, design: Design) -> Chosen:
        if not self.surface:
            return {}
        chosen: Chosen = {PENALTY.name: self.penalty}
        if self.response.scale != "own":
            chosen["target scale"] = self.response.scale
        return chosen | ({"scales": scales} if (scales := self.surface.scales()) else {})

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        if not self.surface:
            return (f"Similar rows say nothing about {target}, so it predicts the mean.",)
        scales = self.surface.scales()
        main = [n for n in sorted(scales, key=lambda n: -scales[n]) if scales[n] >= _MAIN_SHARE]
        if len(main) == len(scales):
            return ()
        return (f"Rows count as similar mainly by {listed(main)}.",)

    def notices(self) -> tuple[str, ...]:
        if self.rows == self.training_rows:
            return ()
        return (
            f"kernel learned from a sample of {self.rows:,} of the {self.training_rows:,} rows.",
        )

    def scoring_limit(self) -> int | None:
        return budget.SCORED_ROWS if self.surface else None

    def stored_rows(self) -> int:
        return self.rows if self.surface else 0


class KernelRidge(Method):
    title = "ridge on similarity to the training rows"
    fitted = FittedKernel
    options = (PENALTY,)
    parameter = PENALTY
    learns_from_sample = True

    def fit(self, training: TrainingSet, settings: Settings) -> FittedKernel:
        columns, penalty = len(training.design.blocks), settings[PENALTY]
        rows = training.sample(None if settings.every_row else budget.COMPARED.rows(columns))
        counts, weights = (len(rows), training.count), _relative_weights(rows)
        inputs, learned = _learned(training)
        if learned is None or not (learned.finds_pattern or penalty is not None):
            mean = float(training.summary.y_mean[0])
            return FittedKernel(mean, 0.0, Response.of("own", rows.y), None, 0.0, *counts)
        penalty = learned.penalty if penalty is None else max(penalty, LEAST_PENALTY)
        response = Response.of(learned.response.scale, rows.y)
        target = response.forward(rows.y)
        centre, spread = float(np.average(target, weights=weights)), float(np.ptp(target)) or 1.0
        with serial_blas():
            points = _points(inputs, learned.distance, rows.x)
            standardized = (target - centre) / spread
            leaves = fit_leaves(learned.distance, points, standardized, weights, penalty)
        response = replace(response, correction=learned.response.correction)
        surface = KernelSurface(inputs, learned.distance, leaves)
        return FittedKernel(centre, spread, response, surface, penalty, *counts)

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        """Round values on both sides of the λ that was learned."""
        learned = _learned(training)[1]
        middle = round(2 * np.log10(learned.penalty)) / 2 if learned else 0.0
        return np.unique(np.maximum(10 ** (middle + np.arange(-3, 5) / 2), LEAST_PENALTY))


def _learned(training: TrainingSet) -> tuple[Inputs, LearnedDistance | None]:
    """Nothing is learned when the target or all the inputs are constant."""

    def learn() -> tuple[Inputs, LearnedDistance | None]:
        rows = training.sample(budget.LEARNING.rows(len(training.design.blocks)))
        weights = _relative_weights(rows)
        inputs = Inputs.of(training.design, rows)
        if not (inputs.labels and np.ptp(rows.y)):
            return inputs, None
        marks = [(rows.among(split.train), rows.among(split.test)) for split in training.splits()]
        learner = DistanceLearner(inputs.values(rows.x), inputs.codes(rows.x), rows.y, weights)
        splits = [(train, test) for train, test in marks if train.any() and test.any()]
        return inputs, learner.learn(splits, training.seed)

    with serial_blas():
        return training.shared("kernel distance", learn)


def _relative_weights(rows: Rows) -> Floats:
    weights = rows.each_weight / rows.each_weight.max()
    relative: Floats = np.maximum(weights / weights.mean(), 1e-12)
    return relative


def _points(inputs: Inputs, distance: Distance, x: Floats) -> Array:
    return distance.points(inputs.values(x), inputs.codes(x))


METHODS: dict[str, Method] = {"kernel": KernelRidge()}
