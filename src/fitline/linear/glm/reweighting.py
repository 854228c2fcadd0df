"""What one batch of rows adds to a pass of a generalised linear model. All the sums merge."""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Floats, weights_at
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import Family
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.columns import check_finite
from fitline.linear.summary.moments import WeightedRows

Curvature: TypeAlias = Literal["observed", "expected", "larger"]
"""What weights a step: Newton's curvature, Fisher's, or for caution the larger in each row."""

# A floor under the working weights keeps the working residuals below its inverse. It changes how
# far a step goes, but not where the steps end, since their product is still the score.
_LEAST_WEIGHT_PER_SCORE, _LEAST_WEIGHT = 1e-8, 1e-200


class Observations(NamedTuple):
    """Rows with a flat `y`. The `offset`, such as the log of an exposure, is added to `eta`."""

    x: Any
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None

    def take(self, which: Any) -> "Observations":
        weights, offset = weights_at(self.weights, which), weights_at(self.offset, which)
        return Observations(self.x[which], self.y[which], weights, offset)

    def counted(self, values: Floats) -> Floats:
        """The values of the rows whose weight is positive."""
        return values if self.weights is None or self.weights.all() else values[self.weights > 0]

    def total(self, values: Floats) -> float:
        """Their weighted sum, to which a row of weight 0 adds nothing even if it is infinite."""
        if self.weights is None:
            return float(values.sum())
        return float(self.counted(self.weights) @ self.counted(values))

    def along(self, line: LinearFit) -> Floats:
        """The line's value in each row, without the offset."""
        if not line.coefficients.any():
            return np.full(len(self.y), line.intercept)
        if isinstance(self.x, CodedMatrix):
            return self.x @ line.coefficients + line.intercept
        return predict_rows(self.x, line.coefficients, line.intercept)

    def with_offset(self, values: Floats) -> Floats:
        return values if self.offset is None else values + self.offset


@dataclass(frozen=True)
class TargetTotals:
    """What the model with only an intercept needs, and the range to check."""

    count: int
    weight: float
    smallest: float
    largest: float
    outcome: float
    exposure: float

    @classmethod
    def of(cls, rows: Observations, family: Family) -> "TargetTotals":
        check_finite(rows.y, "y")
        y = rows.counted(rows.y)
        weight = len(y) if rows.weights is None else float(rows.weights.sum())
        outcomes, exposures = family.null_sums(rows.y, rows.offset)
        ends = float(y.min(initial=math.inf)), float(y.max(initial=-math.inf))
        exposure = weight if exposures is None else rows.total(exposures)
        return cls(len(y), weight, *ends, rows.total(outcomes), exposure)

    def merge(self, other: "TargetTotals") -> "TargetTotals":
        return TargetTotals(
            self.count + other.count,
            self.weight + other.weight,
            min(self.smallest, other.smallest),
            max(self.largest, other.largest),
            self.outcome + other.outcome,
            self.exposure + other.exposure,
        )

    @property
    def rate(self) -> float:
        """The best mean for a row whose offset is 0."""
        return self.outcome / self.exposure


@dataclass(frozen=True)
class Progress:
    """The loss at a line, and how the step that led there moved the rows' `eta`."""

    loss: float
    moved: float = 0.0
    """The most in any row."""
    resisted: float = math.inf
    """The most in any row, other than towards an end of the range at which its target lies.

    If a step moves some rows and none resists, the loss falls for ever along it: separation.
    """

    def merge(self, other: "Progress") -> "Progress":
        moved, resisted = max(self.moved, other.moved), max(self.resisted, other.resisted)
        return Progress(self.loss + other.loss, moved, resisted)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def reweighted(
    rows: Observations, family: Family, fitted: Floats, curvature: Curvature
) -> tuple[float, WeightedRows | None]:
    """The loss at these values of the line, and the least-squares problem of the step from there.

    Its target is the working response, `fitted + score / curvature`, and its weights are the rows'
    own times the curvature. There is none if the loss is infinite.
    """
    eta = rows.with_offset(fitted)
    if rows.weights is not None and not rows.weights.all():
        eta = np.where(rows.weights > 0, eta, 1.0)  # Rows that do not count must not overflow.
    losses, score, expected, observed = family.derivatives(rows.y, eta)
    loss = rows.total(losses)
    if not math.isfinite(loss):
        return math.inf, None
    weights = expected if curvature == "expected" else observed
    if curvature == "larger" and observed is not expected:
        weights = np.maximum(expected, observed)
    if not family.is_linear:
        weights = np.maximum(weights, _LEAST_WEIGHT_PER_SCORE * abs(score) + _LEAST_WEIGHT)
    response = score / weights
    response += fitted
    if rows.weights is not None:
        weights = weights * rows.weights
    return loss, WeightedRows(rows.x, response[:, None], weights)


def movement(
    rows: Observations, family: Family, change: Floats, *, may_separate: bool
) -> tuple[float, float]:
    """`Progress.moved` and `Progress.resisted`, for this change in each row's `eta`."""
    change = rows.counted(change)
    moved = float(max(change.max(initial=0), -change.min(initial=0)))
    if not may_separate:
        return moved, math.inf
    y = rows.counted(rows.y)
    up, down = change * (y < family.highest), change * (y != 0)
    return moved, float(max(up.max(initial=0), -down.min(initial=0)))


@dataclass(frozen=True)
class Deviances:
    """How far the rows lie from a fit. Each is a weighted sum."""

    deviance: float
    null_deviance: float
    """Of the model with only an intercept and the offset."""
    pearson: float
    """Of the squared residuals, each over its variance."""

    @classmethod
    def of(cls, rows: Observations, family: Family, fitted: Floats, null: float) -> "Deviances":
        eta, flat = rows.with_offset(fitted), rows.with_offset(np.full(len(fitted), null))
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            _, score, information, _ = family.derivatives(rows.y, eta)
            squares = np.where(score == 0, 0, score**2 / information)
        deviances = (rows.total(family.deviances(rows.y, at)) for at in (eta, flat))
        return cls(next(deviances), next(deviances), rows.total(squares))

    def merge(self, other: "Deviances") -> "Deviances":
        return Deviances(
            self.deviance + other.deviance,
            self.null_deviance + other.null_deviance,
            self.pearson + other.pearson,
        )

    @property
    def explained(self) -> float:
        """D², the share of the null deviance that the fit removes. NaN for a constant target."""
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else math.nan
