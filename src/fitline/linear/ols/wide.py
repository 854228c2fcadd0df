"""Ridge, and the shortest least-squares solution, when there are more columns than rows."""

import numpy as np

from fitline.arrays import Floats, weights_or_ones
from fitline.linear.fits import TargetFits
from fitline.linear.prediction import vectors_times
from fitline.linear.summary.columns import check_finite, is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, products_of

_MOST_CONDITION = 1e9  # Of the rows' products, for which refinement converges at once.


def shortest_solution(summary: Summary, fit_intercept: bool) -> tuple[Floats, Floats, int]:
    """The intercepts, coefficients and rank of a wide summary."""
    x, y = centred_rows(summary, fit_intercept)
    fits = by_row_products(WeightedRows(x, y, None), 0.0, fit_intercept=False) if len(y) else None
    coefficients, rank = (fits.coefficients, len(y)) if fits else _by_singular_values(x, y)
    return (summary.y_mean - coefficients @ summary.x_mean) * fit_intercept, coefficients, rank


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


def by_row_products(rows: WeightedRows, ridge: float, fit_intercept: bool) -> TargetFits | None:
    """`X'(XX' + ridge I)⁻¹ y` with no copy of `X`, unless the rows are close to dependent."""
    from scipy.linalg import lapack

    x, y, weights = rows.x, rows.y, weights_or_ones(rows.weights, len(rows.y))
    check_finite(y, "y")
    roots, origin = np.sqrt(weights), y[weights.argmax()] * fit_intercept
    products = products_of(x.T)
    products *= np.outer(roots, roots)
    norm, unit = abs(products).sum(axis=0).max(), roots / np.linalg.norm(roots) * fit_intercept
    # The direction that centring empties gets a middling eigenvalue, on which nothing depends.
    cross = products @ unit
    cross -= (unit @ cross + products.trace() / len(y)) / 2 * unit
    products -= np.array([cross, unit]).T @ np.array([unit, cross])
    products[np.diag_indices_from(products)] += ridge
    factor, failed = lapack.dpotrf(products.T, lower=True, overwrite_a=True)
    if failed or not lapack.dpocon(factor, norm, uplo="L")[0] * _MOST_CONDITION >= 1:
        return None

    def centred(values: Floats) -> Floats:
        return np.asarray(values - np.outer(values @ unit, unit))

    residuals = targets = (y - origin).T
    duals, coefficients = np.zeros(targets.shape), np.zeros((len(targets), x.shape[1]))
    for _ in range(2):  # The second turn wins back the digits that the products lost.
        pulls = centred(residuals * roots) - ridge * duals
        change = centred(lapack.dpotrs(factor, pulls.T, lower=True)[0].T)
        duals += change
        coefficients += vectors_times(change * roots, x)
        residuals = targets - vectors_times(coefficients, x.T)
    return TargetFits(origin + residuals @ unit**2, coefficients)


def _by_singular_values(x: Floats, y: Floats) -> tuple[Floats, int]:
    """The rank is that of the scaled columns, so that it does not depend on their units."""
    from scipy import linalg

    lengths = np.sqrt(np.einsum("ij,ij->j", x, x))
    triangle = np.linalg.qr((x / np.where(lengths > 0, lengths, 1)).T, mode="r")
    _, values, basis = np.linalg.svd(triangle)
    basis = basis[values > 1e-13 * values.max(initial=0)]
    coefficients = np.zeros((x.shape[1], y.shape[1]))
    if len(basis):
        # Householder's method keeps small rows accurate if they come last and it pivots.
        order = np.argsort(-lengths)
        q, r, pivots = linalg.qr((basis @ x).T[order], mode="economic", pivoting=True)
        coefficients[order] = q @ linalg.solve_triangular(r, (basis @ y)[pivots], trans="T")
    return np.ascontiguousarray(coefficients.T), len(basis)
