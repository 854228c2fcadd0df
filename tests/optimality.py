"""Data and independent checks for the penalised models."""

import mpmath
import numpy as np


def correlated(rows, columns, seed=0, correlation=0.5, nonzero=5):
    random = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * random.standard_normal((rows, columns))
    x += np.sqrt(correlation) * random.standard_normal((rows, 1))
    truth = random.standard_normal(columns) * (np.arange(columns) < nonzero)
    return x, 3 + x @ truth + random.standard_normal(rows)


def word_counts(rows, columns, per_row=8, seed=0):
    from scipy.sparse import csr_array

    random = np.random.default_rng(seed)
    places = np.repeat(np.arange(rows), per_row), columns * random.random(rows * per_row) ** 2
    x = csr_array((np.ones(rows * per_row), np.array(places, np.int32)), shape=(rows, columns))
    return x, x @ random.standard_normal(columns) + random.standard_normal(rows)


def assert_optimal(model, x, y, l1, l2=0.0, weights=None, tolerance=1e-9):
    """The subgradient of `J + l1 ‖w‖₁ + ½ l2 ‖w‖²` holds zero, relative to the data's pull."""
    shares = np.ones(len(y)) if weights is None else weights
    shares, w = shares / shares.sum(), model.coef_
    residuals = y - model.intercept_ - x @ w
    slack = tolerance * (np.abs((shares * y) @ x).max() + np.abs(y).max())
    if model.fit_intercept:
        assert abs(shares @ residuals) <= slack
    else:
        assert model.intercept_ == 0
    gradient = (shares * residuals) @ x - l2 * w
    positive = getattr(model, "positive", False)
    assert not positive or (w >= 0).all()
    assert np.abs(gradient - l1 * np.sign(w))[w != 0].max(initial=0) <= slack
    assert (gradient if positive else np.abs(gradient))[w == 0].max(initial=0) <= l1 + slack


def exact_ridge(x, y, alpha):
    """The intercept, then the coefficients, in 120 digits."""
    with mpmath.workdps(120):
        design = mpmath.matrix(np.column_stack([np.ones(len(y)), x]).tolist())
        penalty = mpmath.diag([0] + [alpha] * x.shape[1])
        solution = mpmath.lu_solve(design.T * design + penalty, design.T * mpmath.matrix(list(y)))
        return np.array(solution.tolist(), float).ravel()
