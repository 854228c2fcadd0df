"""How the errors of forecasts grow with the distance ahead, and with the level of the series."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fitline.arrays import Floats, Ints

_GROWING_SHARES = 0.05, 0.2, 0.4, 0.6, 0.8, 0.9, 0.96, 0.99
"""Never 0: later is never as sure as sooner."""
_POWERS = 1.0, 2.0
"""Of the distance in the variance: a level that wanders, and a slope that is wrong."""
_LEVEL_POWERS = 0.0, 0.5, 1.0
_CLEARLY = 0.03
"""The gain in log variance that it takes to leave the usual form: a wandering level, with errors
in proportion to it."""


@dataclass(frozen=True)
class Horizon:
    """Errors go with `√(1 − share + share (ahead / reach)^power) × level^level_power`."""

    end: float
    """The last training time, in steps."""
    reach: float
    """The furthest ahead that errors were seen."""
    share: float
    power: float
    level_power: float
    lowest: float
    """A lower prediction counts as this one."""

    def scale(self, ahead: Floats, predictions: Floats) -> Floats:
        distance = np.fmax(ahead, 1) / self.reach
        growth = np.sqrt(1 - self.share + self.share * distance**self.power)
        if not self.level_power:
            return growth
        return growth * np.maximum(predictions / self.lowest, 1) ** self.level_power


def fit_horizon(ahead: Floats, predictions: Floats, residuals: Floats, end: float) -> Horizon:
    """By normal likelihood, from errors that were made `ahead` steps after their training rows."""
    reach, lowest = float(np.nanmax(ahead, initial=1)), float(np.quantile(predictions, 0.02))
    squares = np.minimum(residuals**2, np.quantile(residuals**2, 0.99)) + 1e-300

    def loss(horizon: Horizon) -> float:
        variances = horizon.scale(ahead, predictions) ** 2
        price = _CLEARLY * (horizon.power - horizon.level_power)
        return float(np.log(np.mean(squares / variances)) + np.log(variances).mean() + price)

    forms = product(_GROWING_SHARES, _POWERS, _LEVEL_POWERS if lowest > 0 else (0.0,))
    return min((Horizon(end, reach, *form, lowest) for form in forms), key=loss)


def effective_freedom(scores: Floats, folds: Ints) -> float:
    """The degrees of freedom of the mean square of errors that run together within a fold.

    A third of Satterthwaite's, from how much the folds' own mean squares differ: so few folds tell
    that only roughly, and the horizon was fitted to the same errors.
    """
    sizes = np.bincount(folds)
    squares = np.bincount(folds, scores**2)[sizes > 0] / sizes[sizes > 0]
    if len(squares) < 2 or not squares.var():
        return float(len(scores))
    freedom = 2 / 3 * len(squares) * squares.mean() ** 2 / squares.var(ddof=1)
    return float(min(max(freedom, len(squares) - 1.5, 2), len(scores)))
