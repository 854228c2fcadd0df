"""Least squares in rational arithmetic, as an answer that owes nothing to rounding."""

from fractions import Fraction

import numpy as np

rational = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])


def centred_products(columns, weights=None):
    """The weighted means of the columns, and their products about those means."""
    values = rational(columns)
    weights = rational(np.ones(len(values)) if weights is None else weights)
    means = weights @ values / weights.sum()
    return means, (values - means).T * weights @ (values - means)


def least_squares(x, y, weights=None):
    """The intercept and coefficients, and the sum of squared residuals. `x` has full rank."""
    means, products = centred_products(np.column_stack([x, y]), weights)
    for k in range(x.shape[1]):
        products[k] /= products[k, k]
        for row in range(len(products)):
            if row != k:
                products[row] -= products[row, k] * products[k]
    slopes = products[:-1, -1]
    line = np.array([means[-1] - means[:-1] @ slopes, *slopes], float)
    return line, float(products[-1, -1])
