"""The five metrics, from totals that merge across batches and folds."""

import math
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, weights_or_ones


@dataclass(frozen=True)
class Metrics:
    mse: float
    rmse: float
    mae: float
    max_error: float
    r2: float | None
    """`None` where it is undefined: on a constant target."""


@dataclass(frozen=True)
class Errors:
    """Weighted totals of the residuals of several models on the same rows."""

    count: int
    weight: float
    y_mean: float
    y_squares: float
    """About the mean."""
    squared: Floats
    absolute: Floats
    largest: Floats

    def merge(self, other: "Errors") -> "Errors":
        if not (self.count and other.count):
            return self if self.count else other
        weight = self.weight + other.weight
        step = (other.y_mean - self.y_mean) * other.weight / weight
        return Errors(
            self.count + other.count,
            weight,
            self.y_mean + step,
            self.y_squares + other.y_squares + step * (other.y_mean - self.y_mean) * self.weight,
            self.squared + other.squared,
            self.absolute + other.absolute,
            np.maximum(self.largest, other.largest),
        )

    def metrics(self, model: int = 0) -> Metrics:
        squared = float(self.squared[model])
        return Metrics(
            mse=squared / self.weight,
            rmse=math.sqrt(squared / self.weight),
            mae=float(self.absolute[model]) / self.weight,
            max_error=float(self.largest[model]),
            r2=1 - squared / self.y_squares if self.y_squares else None,
        )


def errors(y: Floats, predictions: Floats, weights: Floats | None = None) -> Errors:
    """`predictions` has a row for each model. Weights must be positive."""
    if not len(y):
        return Errors(0, 0.0, 0.0, 0.0, *np.zeros((3, len(predictions))))
    weights = weights_or_ones(weights, len(y))
    weight = float(weights.sum())
    centred = y - y[0]  # Exactly zero for a constant target, which a mean would not give.
    shift = float(centred @ weights) / weight
    centred -= shift
    y_squares = float(np.square(centred, out=centred) @ weights)
    sizes = y - predictions
    absolute, largest = np.abs(sizes, out=sizes) @ weights, sizes.max(axis=1)
    squared = np.square(sizes, out=sizes) @ weights
    return Errors(len(y), weight, float(y[0]) + shift, y_squares, squared, absolute, largest)
