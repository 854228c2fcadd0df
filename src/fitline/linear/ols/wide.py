"""The shortest least-squares solution when there are more columns than rows."""

import numpy as np

from fitline.arrays import Floats, weights_or_ones
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary

_MOST_CONDITION = 1e9  # Of the rows' products, for which refinement converges at once.


def shortest_solution(summary: Summary, fit_intercept: bool) -> tuple[Floats, Floats, int]:
    """The intercepts, coefficients and rank of a wide summary."""
    x, y = centred_rows(summary, fit_intercept)
    coefficients, rank = _by_row_products(x, y), len(y)
    if coefficients is None:
        coefficients, rank = _by_singular_values(x, y)
    intercepts = (summary.y_mean - summary.x_mean @ coefficients) * fit_intercept
    return intercepts, np.ascontiguousarray(coefficients.T), rank


def centred_rows(summary: Summary, fit_intercept: bool) -> tuple[Floats, Floats]:
    """Dense rows with the summary's products. With an intercept there is one fewer."""
    assert summary.rows
    x, y, weights = summary.rows
    x = x.toarray() if is_sparse(x) else x
    roots = np.sqrt(weights_or_ones(weights, len(y)))
    if fit_intercept:
        x, y = x - summary.x_mean, y - summary.y_mean
    if weights is not None:
        x, y = x * roots[:, None], y * roots[:, None]
    if fit_intercept:
        x, y = _without_direction(x, roots), _without_direction(y, roots)
    return x, y


def _without_direction(rows: Floats, roots: Floats) -> Floats:
    """Reflect the direction that centring emptied into the first row, and drop it. Overwrites."""
    unit = roots / np.linalg.norm(roots)
    taken = (unit @ rows + rows[0]) / (1 + unit[0])
    rows[1:] -= taken * unit[0] if np.ptp(unit) == 0 else np.outer(unit[1:], taken)
    return rows[1:]


def _by_row_products(x: Floats, y: Floats) -> Floats | None:
    """`x.T @ inv(x @ x.T) @ y`, unless the rows are close to dependent."""
    from scipy.linalg import lapack

    if not len(x):
        return np.zeros((x.shape[1], y.shape[1]))
    products = x @ x.T
    lower, failed = lapack.dpotrf(products, lower=True)
    norm = abs(products).sum(axis=0).max()
    if failed or lapack.dpocon(lower, norm, uplo="L")[0] * _MOST_CONDITION < 1:
        return None
    coefficients: Floats = x.T @ lapack.dpotrs(lower, y, lower=True)[0]
    coefficients += x.T @ lapack.dpotrs(lower, y - x @ coefficients, lower=True)[0]
    return coefficients


def _by_singular_values(x: Floats, y: Floats) -> tuple[Floats, int]:
    """The rank is that of the scaled columns, so that it does not depend on their units."""
    from scipy import linalg

    lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
    triangle = np.linalg.qr((x / np.where(lengths > 0, lengths, 1)).T, mode="r")
    _, values, basis = np.linalg.svd(triangle)
    basis = basis[values > 1e-13 * values[0]]
    coefficients = np.zeros((x.shape[1], y.shape[1]))
    if len(basis):
        # Householder's method keeps small rows accurate if they come last and it pivots.
        order = np.argsort(-lengths)
        q, r, pivots = linalg.qr((basis @ x).T[order], mode="economic", pivoting=True)
        coefficients[order] = q @ linalg.solve_triangular(r, (basis @ y)[pivots], trans="T")
    return coefficients, len(basis)
