"""Factors the products of the predictors: the rank, the least-squares solution and its trust."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.budgets.solvers import LAPACK_FROM_COLUMNS
from fitline.budgets.threads import CHOLESKY_SIDE_FOR_BLAS_THREADS, ELIMINATION_WORK_FOR_THREADS
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map, serial_blas, thread_count
from fitline.kernels.doubled import add_outer, add_scaled
from fitline.kernels.solvers.elimination import eliminate
from fitline.linear.summary.accumulation import Moments

_EPSILON = 2.0**-52
# The shortest residual, as a share of a centred column, that each kind of sum can show.
_SEEN_BY_FLOATS, _SEEN_BY_PROBES, _SEEN_EXACTLY = 1e-7, 3e-13, 3e-14
# Each factor of ten in these costs float64 products one digit.
_MOST_INFLATION, _MOST_CANCELLATION = 3e4, 2e7
_LEAST_PENALISED_PIVOT = 1e-6
"""A ridge leaves no column redundant. Down to here, the factor is good enough to refine with."""
_PIVOTS = 16
_SMALLEST_SQUARES = 1e-280


class Inverse(NamedTuple):
    """`root.T @ root` inverts the kept columns' products. `at_mean` is `root @ x_mean`."""

    root: Floats
    at_mean: Floats


@dataclass(frozen=True)
class Factorization:
    """Regressions on the kept predictors: of each redundant predictor, then of each target."""

    kept: Bools
    coefficients: Floats
    intercepts: Floats
    residual_squares: Floats
    lengths: Floats
    """Of every predictor and target, centred if there is an intercept."""
    inverse: Callable[[], Inverse]
    solve: Callable[[Floats], Floats]
    """Multiplies by that inverse along the last axis, which is quicker than making it."""
    coefficients_trusted: bool = True
    residuals_trusted: bool = True
    """Each is false when float64 products were not enough, so that exact ones would differ."""

    @property
    def trusted(self) -> bool:
        return self.coefficients_trusted and self.residuals_trusted


def factorize(
    moments: Moments, *, fit_intercept: bool = True, ridge: float | Floats = 0.0
) -> Factorization:
    """A predictor is redundant when those before it explain all but its rounding errors.

    `ridge` is added to the diagonal of the products.
    """
    _, parts, columns = moments.products.shape
    magnitudes = np.sqrt(moments.squares[0]) + math.sqrt(moments.weight[0]) * abs(moments.means[0])
    if moments.rounding is not None:
        magnitudes += moments.rounding / _EPSILON
    if not fit_intercept:
        moments = _uncentred(moments)
    penalised = bool(np.any(ridge)) if isinstance(ridge, np.ndarray) else ridge > 0
    if penalised:
        moments = _with_ridge(moments, ridge)
    elif moments.squares[0].min() < _SMALLEST_SQUARES:
        _check_no_underflow(moments)
    lengths = np.sqrt(moments.squares[0])
    noise = np.empty((2, len(lengths)))
    noise[:] = lengths * (_SEEN_EXACTLY if parts == 2 else _SEEN_BY_FLOATS)
    noise[0] += _EPSILON * magnitudes
    if parts == 2:
        return _by_kernel(moments, lengths, noise)
    by_lapack = None
    if columns >= LAPACK_FROM_COLUMNS:
        with serial_blas() if columns < CHOLESKY_SIDE_FOR_BLAS_THREADS else nullcontext():
            by_lapack = _by_lapack(moments, lengths, noise, penalised)
    if by_lapack:
        found, inflation = by_lapack
    else:
        found = _by_kernel(moments, lengths, noise)
        inflation = largest_inflation(found, lengths)
    good, residuals_good = _trusted(found, inflation, moments, magnitudes, penalised)
    return replace(found, coefficients_trusted=good, residuals_trusted=residuals_good)


def largest_inflation(factor: Factorization, lengths: Floats) -> float:
    """The largest variance inflation factor, were the columns of these lengths."""
    scaled = factor.inverse().root * lengths[: len(factor.kept)]
    return float((scaled**2).sum(axis=0).max(initial=1))


def _check_no_underflow(moments: Moments) -> None:
    """The probes square nothing, so they still show a column whose squares have underflowed."""
    if moments.probes[:, moments.squares[0] < _SMALLEST_SQUARES].any():
        raise FitlineError(
            "A column varies by so little (under about 1e-140) that its squares underflow. "
            "Rescale it or leave it out."
        )


def _uncentred(moments: Moments) -> Moments:
    products, squares, means = moments.products.copy(), moments.squares.copy(), moments.means
    add_outer(products, squares, means, moments.weight)
    probes = moments.probes + math.sqrt(moments.weight[0]) * means[0]
    return replace(moments, products=products, squares=squares, probes=probes, means=0 * means)


def _with_ridge(moments: Moments, ridge: float | Floats) -> Moments:
    _, parts, columns = moments.products.shape
    products, squares, added = moments.products.copy(), moments.squares.copy(), 0 * moments.squares
    added[0, :columns] = ridge
    add_scaled(squares, added, (1.0, 0.0))
    products[np.arange(columns), :, np.arange(columns)] = squares[:parts, :columns].T
    return replace(moments, products=products, squares=squares)


def _eliminate(run: Callable[[int, int, int, int], None], lines: int, columns: int) -> None:
    """Many columns go a few at a time, which stay in the cache while threads share the others."""
    if lines * columns**2 < ELIMINATION_WORK_FOR_THREADS:
        run(0, columns, 0, lines)
        return
    for first in range(0, columns, _PIVOTS):
        last = min(first + _PIVOTS, columns)
        run(first, last, first, last)
        parts = even_slices(lines - last, thread_count())
        spans = [(first, last, last + part.start, last + part.stop) for part in parts]
        parallel_map(lambda span: run(*span), spans)


def _by_kernel(moments: Moments, lengths: Floats, noise: Floats) -> Factorization:
    lines, parts, columns = moments.products.shape
    work, found = np.zeros((lines, 2, columns + 1)), np.zeros((lines, columns + 1))
    work[:, :parts, :columns], work[:, :, columns] = moments.products, moments.means.T
    residuals, kept = moments.squares.copy(), np.empty(columns, np.bool_)
    _eliminate(partial(eliminate, work, residuals, noise, kept, found), lines, columns)
    roots, regressions = found[:columns], found[columns:]
    if np.count_nonzero(kept) < columns:
        roots, regressions = roots[kept], np.vstack([roots[~kept], regressions])
    coefficients, intercepts = regressions[:, :columns].copy(), regressions[:, columns].copy()

    def inverse() -> Inverse:
        return Inverse(roots[:, :columns].copy(), roots[:, columns].copy())

    def solve(pulls: Floats) -> Floats:
        return pulls @ roots[:, :columns].T @ roots[:, :columns]

    left = residuals[0, columns:]
    return Factorization(kept, coefficients, intercepts, left, lengths, inverse, solve)


def _by_lapack(
    moments: Moments, lengths: Floats, noise: Floats, penalised: bool
) -> tuple[Factorization, float] | None:
    """Cholesky's factor in float64 and about its `largest_inflation`, or nothing if that fails."""
    from scipy.linalg import lapack

    products, means = moments.products[:, 0], moments.means[0]
    columns = products.shape[1]
    kept = lengths[:columns] > noise[0, :columns]
    scales = 1 / np.where(kept, lengths[:columns], np.inf)

    def cholesky(ridge: float) -> tuple[Floats, Floats]:
        """A column that is not kept has a scale of 0, and so a line of the identity."""
        scaled = np.multiply(products[:columns], scales, order="C")
        scaled *= scales[:, None]
        np.fill_diagonal(scaled, 1 + ridge)
        lower, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)
        return lower, lower.diagonal() * (not failed)

    lower, pivots = cholesky(0.0)
    if pivots.min() < (_LEAST_PENALISED_PIVOT if penalised else 3e-4):
        # With a trace of ridge the factor exists, and is tiny at just the redundant columns.
        kept &= cholesky(1e-12)[1] >= 3e-4
        scales *= kept
        lower, pivots = cholesky(0.0)
    if not (kept.any() and pivots.all()):
        return None

    def solve(pulls: Floats) -> Floats:
        return np.asarray(lapack.dpotrs(lower, (pulls * scales).T, lower=True)[0].T * scales + 0.0)

    def inverse() -> Inverse:
        root = lapack.dtrtri(lower, lower=True)[0][kept] * scales
        return Inverse(root, root @ means[:columns])

    others = np.append(~kept, np.ones(len(means) - columns, bool))
    coefficients = solve(products[others])
    fits = coefficients[np.count_nonzero(~kept) :]
    left = lengths[columns:] ** 2 - np.vecdot(fits, products[columns:])
    doubts = noise[1, columns:] + abs(fits) @ noise[1, :columns]
    # LAPACK estimates a sum over a row of the inverse, where the kernel takes the diagonal entry.
    inflation = 1 / lapack.dpocon(lower, 1.0, uplo="L")[0] / math.sqrt(columns)
    if penalised:
        inflation = max(inflation, pivots.min() ** -2)
    intercepts = means[others] - coefficients @ means[:columns]
    left[left <= doubts**2] = 0
    found = Factorization(kept, coefficients, intercepts, left, lengths, inverse, solve)
    return found, max(inflation, 1)


def _trusted(
    found: Factorization, inflation: float, moments: Moments, magnitudes: Floats, penalised: bool
) -> tuple[bool, bool]:
    """Whether float64 was enough for the coefficients, and for the sums of squared residuals."""
    if inflation > (_MOST_CANCELLATION if penalised else _MOST_INFLATION):
        return False, False
    columns, lengths, left = len(found.kept), found.lengths, found.residual_squares
    repeats, fits = found.coefficients[: -len(left)], found.coefficients[-len(left) :]

    def residuals_vanish(lines: Ints, coefficients: Floats) -> bool:
        """What the products took for no residual at all, the probes must confirm."""
        residuals = moments.probes[:, lines] - moments.probes[:, :columns] @ coefficients.T
        if lines[0] < columns:
            noise = _SEEN_BY_PROBES * lengths + 4 * _EPSILON * magnitudes
        else:  # Two probes can both be small by chance, so allow little more than rounding.
            noise = min(_SEEN_BY_PROBES, 50 * _EPSILON * inflation) * lengths
        return bool((abs(residuals) <= noise[lines] + abs(coefficients) @ noise[:columns]).all())

    if len(repeats) and not residuals_vanish(np.flatnonzero(~found.kept), repeats):
        return False, False
    size = lengths[columns:] ** 2 + fits**2 @ lengths[:columns] ** 2
    doubtful = size * inflation > 2 * _MOST_CANCELLATION * left
    if penalised or not doubtful.any():
        return True, True
    lines = columns + np.flatnonzero(doubtful)
    return True, not left[doubtful].any() and residuals_vanish(lines, fits[doubtful])
