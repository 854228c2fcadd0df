"""The powers of a column, to the last digit."""

import numpy as np

from fitline.arrays import Floats

LARGEST = 1e150
"""Terms stay below this, so that their squares are finite."""


def _halves(values: Floats) -> tuple[Floats, Floats]:
    scaled = values * (2.0**27 + 1)
    upper = scaled - (scaled - values)
    return upper, values - upper


def raise_to_powers(values: Floats, out: Floats) -> None:
    """Fill `out[:, k]` with `values ** (k + 1)`, each rounded once.

    Plain products round at every step, and an ill-conditioned polynomial fit loses digits to that.
    So the error of each product is carried along (Dekker, 1971).
    """
    bound = LARGEST ** (2 / out.shape[1]) / 2
    power = base = np.clip(values, -bound, bound)
    (base_upper, base_lower), error = _halves(base), np.zeros_like(base)
    for column in range(1, out.shape[1]):
        (upper, lower), product = _halves(power), power * base
        lost = upper * base_upper - product + upper * base_lower + lower * base_upper
        power, error = product, lost + lower * base_lower + error * base
        np.add(power, error, out=out[:, column])
