"""What batch and online descent have in common."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.descent import HISTORY_VALUES
from fitline.errors import FitlineError
from fitline.linear.fits import LinearFit
from fitline.linear.summary.moments import Summary

Scaling: TypeAlias = tuple[Floats, Floats]
"""Centres and scales, which turn the columns into `(x - centres) / scales`."""


@dataclass(frozen=True)
class History:
    """The way down. The first entry is the start."""

    steps: Ints
    """Steps taken by then. Online descent takes one for each row, and records whole passes."""
    weights: Floats
    """A row for each entry: the intercept, then the coefficients."""
    losses: Floats
    """The loss with its penalty. Online it is NaN at the start, and with a given rate or tolerance
    it is the mean over the pass, each row taken before its step."""


@dataclass(frozen=True)
class Descended:
    fit: LinearFit
    history: History
    rate: float
    """The last one used."""
    passes: int
    converged: bool

    def with_path(self, weights: Floats) -> "Descended":
        return replace(self, history=replace(self.history, weights=weights))


class Recorder:
    """Collects a history. Once that is large, only its last entry is still brought up to date."""

    def __init__(self) -> None:
        self._entries: list[tuple[int, Floats, float]] = []

    def add(self, step: int, weights: Floats, loss: float) -> None:
        if len(self._entries) > 1 + HISTORY_VALUES // (len(weights) + 20):
            self._entries.pop()
        self._entries.append((step, weights, loss))

    def history(self) -> History:
        return History(*map(np.array, zip(*self._entries, strict=True)))


class DivergenceError(FitlineError):
    """The rate is too large for the data."""


def divergence(rate: float, safe: float) -> DivergenceError:
    safe = max(safe, 1e-300)
    unit = 10.0 ** math.floor(math.log10(safe))
    return DivergenceError(
        f"Descent diverges at rate {rate:g}: each step overshoots, and the loss grows. "
        f"A rate of {max(1, safe // unit) * unit:.1g} works. Or give no rate, and the columns are "
        "standardised and a safe rate is chosen."
    )


def centres_and_scales(summary: Summary, fit_intercept: bool = True) -> Scaling:
    """What standardises the columns, whatever the unit of the weights.

    A constant column is left unscaled. Without an intercept, none can be centred.
    """
    variances = summary.x_squares / summary.weight * summary.count / max(summary.count - 1, 1)
    centres = summary.x_mean if fit_intercept else np.zeros(summary.columns)
    scales = np.sqrt(variances + (summary.x_mean - centres) ** 2)
    return centres, np.where(scales > 0, scales, 1.0)


def unscaled(columns: int) -> Scaling:
    return np.zeros(columns), np.ones(columns)


def in_scaled_units(weights: Floats, centres: Floats, scales: Floats) -> Floats:
    """Rows of an intercept and coefficients, as the same models on `(x - centres) / scales`."""
    return np.column_stack([weights[:, 0] + weights[:, 1:] @ centres, weights[:, 1:] * scales])


def in_data_units(weights: Floats, centres: Floats, scales: Floats) -> Floats:
    return in_scaled_units(weights, -centres / scales, 1 / scales)


def as_weights(fit: LinearFit) -> Floats:
    return np.concatenate([[fit.intercept], fit.coefficients])


def as_fit(weights: Floats) -> LinearFit:
    return LinearFit(float(weights[0]), weights[1:].copy())
