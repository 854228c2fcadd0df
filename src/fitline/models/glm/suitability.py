"""Which family, if any, a target calls for."""

import numpy as np

from fitline.arrays import Floats

_SKEWED = 0.5  # The usual bound of "fairly symmetric".
_MANY_ZEROS = 0.02
_HIGH_SHARE = 0.5  # Skewed values that all lie below it may as well be amounts in a large unit.
# Whole numbers are also prices and scores. Counts are small, or at least start near 0.
_SMALL_COUNT, _NEAR_ZERO, _LARGE_COUNT = 100, 5, 1000


def suited_family(y: Floats, *, has_exposure: bool) -> str | None:
    """An exposure says that the target accumulates, so then any that is not negative has one."""
    low, high = y.min(), y.max()
    if low < 0 or low == high:
        return None
    deviations = (y - y.mean()) / (high - low)
    skewness = np.mean(deviations**3) / np.mean(deviations**2) ** 1.5
    zeros = np.mean(y == 0)
    is_small_amount = high < _HIGH_SHARE and skewness > _SKEWED and not zeros
    if high <= 1 and not (has_exposure or is_small_amount):
        return "binomial"
    if (y == y.round()).all():
        typical = np.median(y[y > 0])
        starts_low = low <= _NEAR_ZERO and zeros < _MANY_ZEROS and typical <= _LARGE_COUNT
        if (typical <= _SMALL_COUNT or starts_low) and (skewness > 0 or zeros or has_exposure):
            return "poisson"
    if skewness > _SKEWED or zeros >= _MANY_ZEROS or has_exposure:
        return "tweedie" if zeros else "gamma"
    return None
