"""Least squares as the penalised solvers see it: centred, scaled, and divided by the weight.

In these terms the loss is `½ w'Gw − xy'w + ½ yy`. A `GramProblem` holds `G`; a `RowsProblem` holds
the rows, and makes only the parts that are asked for.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.kernels.compiler import read_only
from fitline.kernels.coordinate import centred_columns
from fitline.linear.columns import check_finite, is_sparse
from fitline.linear.fits import LinearFit
from fitline.linear.summary import Rows, Summary


@dataclass(frozen=True)
class Stopping:
    """When an iterative solver stops. `None` leaves it to the solver."""

    tolerance: float | None = None
    steps: int | None = None


@dataclass(frozen=True)
class Path:
    """Fits of one target in the data's units, a row for each penalty. Other columns are zero."""

    intercepts: Floats
    values: Floats
    used: Ints
    columns: int

    @property
    def coefficients(self) -> Floats:
        if len(self.used) == self.columns:
            return self.values
        coefficients = np.zeros((len(self.values), self.columns))
        coefficients[:, self.used] = self.values
        return coefficients

    @property
    def last(self) -> LinearFit:
        return LinearFit(float(self.intercepts[-1]), self.coefficients[-1])

    def predict(self, x: Any) -> Floats:
        """A column of predictions for each penalty."""
        predictions: Floats = _take(x, self.used) @ self.values.T + self.intercepts
        return predictions

    def mean_squared_errors(self, test: Summary | Rows, target: int = 0) -> Floats:
        if isinstance(test, Summary):
            if test.rows is None:
                return test.squared_errors(self.intercepts, self.coefficients, target) / test.weight
            test = test.rows
        residuals = self.predict(test.x) - test.y[:, target, None]
        errors: Floats = np.average(residuals**2, 0, test.weights)
        return errors


def as_matrix(x: Any) -> Any:
    """`x` in float64, as a contiguous array or CSC."""
    if is_sparse(x):
        return x.tocsc().astype(np.float64, copy=False)
    x = np.asarray(x, np.float64)
    return x if x.flags.forc else x.copy()


def _runs(length: int, work: int) -> list[slice]:
    """A share of `range(length)` for each thread, if so many values are worth sharing."""
    return even_slices(length, thread_count() if work > 1e6 else 1)


def _times(vectors: Floats, x: Any) -> Floats:
    """`vectors @ x` on our own threads: those of BLAS spin between calls, and slow the kernels."""
    if is_sparse(x):
        return np.asarray(vectors @ x)

    def part(run: slice) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.asarray(vectors @ x[:, run])

    parts = parallel_map(part, _runs(x.shape[1], x.size))
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def products_of(x: Any) -> Floats:
    """`x.T @ x`, dense."""
    if is_sparse(x):
        return np.asarray((x.T @ x).toarray(order="C"))
    parts = parallel_map(lambda run: x[run].T @ x[run], _runs(len(x), x.size * x.shape[1] // 50))
    return np.asarray(reduce(iadd, parts))


def _take(x: Any, columns: Ints) -> Any:
    if len(columns) == x.shape[1]:
        return x
    by_rows = isinstance(x, np.ndarray) and x.flags.c_contiguous
    return x.take(columns, axis=1) if by_rows else x[:, columns]


class Problem:
    weight: float
    count: int
    centred: bool
    x_mean: Floats
    y_mean: Floats
    scale: Floats
    """What each column has been multiplied by."""
    xy: Floats
    yy: Floats

    @property
    def columns(self) -> int:
        return len(self.x_mean)

    @property
    def variances(self) -> Floats:
        raise NotImplementedError

    def gradients(self, coefficients: Floats, target: int) -> Floats:
        """Each column's product with the residuals, for each row of `coefficients`."""
        raise NotImplementedError

    def path(self, values: Floats, target: int, used: Ints | None = None) -> Path:
        """Undo the centring and scaling of solutions on the sorted columns `used`."""
        used = np.arange(self.columns) if used is None else used
        values = values * self.scale[used]
        return Path(self.y_mean[target] - values @ self.x_mean[used], values, used, self.columns)


class GramProblem(Problem):
    def __init__(
        self, summary: Summary, *, fit_intercept: bool = True, scale: Floats | None = None
    ) -> None:
        self.weight, self.count, self.centred = summary.weight, summary.count, fit_intercept
        self.x_mean, self.y_mean = summary.x_mean, summary.y_mean
        self.scale = np.ones(summary.columns) if scale is None else scale
        self.gram, self.xy = summary.xx / self.weight, summary.xy / self.weight
        self.yy = summary.yy / self.weight
        if not fit_intercept:
            self.gram += np.outer(self.x_mean, self.x_mean)
            self.xy += np.outer(self.x_mean, self.y_mean)
            self.yy += self.y_mean**2
            self.x_mean, self.y_mean = 0 * self.x_mean, 0 * self.y_mean
        if scale is not None:
            self.gram *= scale
            self.gram *= scale[:, None]
            self.xy *= scale[:, None]

    @property
    def variances(self) -> Floats:
        return self.gram.diagonal()

    def gradients(self, coefficients: Floats, target: int) -> Floats:
        return self.xy[:, target] - coefficients @ self.gram


class RowsProblem(Problem):
    """`x` is never changed or centred, so it may be sparse, and shared by all the folds."""

    def __init__(
        self, rows: Rows, *, fit_intercept: bool = True, scale: Floats | None = None
    ) -> None:
        self.sparse, self.x = is_sparse(rows.x), as_matrix(rows.x)
        self.centred = fit_intercept
        self.scale = np.ones(self.x.shape[1]) if scale is None else scale
        weights = np.ones(len(rows.y)) if rows.weights is None else rows.weights
        self.weight, self.count = float(weights.sum()), int(np.count_nonzero(weights))
        self.roots = np.sqrt(weights / self.weight)
        """Each row is multiplied by its entry here; their squares sum to 1."""
        self._anchor = int(weights.argmax())
        check_finite(rows.y, "y")
        y, self.y_mean = self._centre(rows.y)
        self.y = y * self.roots[:, None]
        self.yy = np.einsum("ij,ij->j", self.y, self.y)
        sums = _times(np.vstack([self.roots, self.y.T]) * self.roots, self.x)
        if not np.isfinite(sums).all():
            check_finite(self.x, "X")
            raise FitlineError("X or y has values too large to multiply. Use larger units.")
        self.x_mean = sums[0] * fit_intercept
        self.xy = ((sums[1:] - np.outer(self.roots @ self.y, self.x_mean)) * self.scale).T

    def _centre(self, values: Floats) -> tuple[Floats, Floats]:
        if not self.centred:
            return values, np.zeros(values.shape[1])
        # Measured from one of its own values, a constant column is exactly zero.
        centred = values - values[self._anchor]
        shift = self.roots**2 @ centred
        centred -= shift
        return centred, values[self._anchor] + shift

    def correlations(self, residuals: Floats) -> Floats:
        """The product of every column with each row of `residuals`."""
        weighted = residuals * self.roots
        products = _times(weighted, self.x)
        if self.centred:
            products -= weighted.sum(axis=1)[:, None] * self.x_mean
        products *= self.scale
        return products

    def gradients(self, coefficients: Floats, target: int) -> Floats:
        used = np.flatnonzero(coefficients.any(axis=0))
        return self.correlations(self.y[:, target] - self.block(used).times(coefficients[:, used]))

    def block(self, columns: Ints | None = None) -> "Block":
        """A copy of some sorted columns, or of all."""
        columns = np.arange(self.columns) if columns is None else columns
        scale = self.scale[columns]
        if not self.sparse:
            return self._dense_block(self.x, columns, scale)
        x = _take(self.x, columns)
        if x.nnz >= _DENSE_SHARE * x.shape[0] * x.shape[1]:
            return self._dense_block(x.toarray(order="F"), np.arange(len(columns)), scale)
        x = self._centre_full_columns(x.copy() if x is self.x else x)
        x.data *= self.roots[x.indices] * np.repeat(scale, np.diff(x.indptr))
        return Block(x, self.roots, (self.roots @ x) * self.centred)

    def _dense_block(self, x: Floats, columns: Ints, scale: Floats) -> "Block":
        out = np.empty((len(columns), len(x)))
        origins, shares = x[self._anchor, columns] * self.centred, self.roots**2 * self.centred

        def fill(run: slice) -> None:
            centred_columns(
                read_only(x), columns[run], origins[run], shares, self.roots, scale[run], out[run]
            )

        parallel_map(fill, even_slices(len(columns), min(out.size // 2**17, len(columns) // 50)))
        return Block(out.T, self.roots, np.zeros(len(columns)))

    def _centre_full_columns(self, x: Any) -> Any:
        """Only a column without zeros can have a mean so large that it cancels its spread."""
        x.sum_duplicates()
        for column in np.flatnonzero(np.diff(x.indptr) == x.shape[0]):
            values = x.data[x.indptr[column] : x.indptr[column + 1], None]
            values[:] = self._centre(values)[0]
        return x

    @cached_property
    def variances(self) -> Floats:
        if self.sparse:
            return self.block().squares()
        parts = np.array_split(np.arange(self.columns), min(self.columns, self.x.size // 2**18 + 1))
        return np.concatenate([self.block(part).squares() for part in parts])


_DENSE_SHARE = 0.2


@dataclass(frozen=True)
class Block:
    """The columns `x − outer(roots, means)`. `x` is CSC, or dense with its means already out."""

    x: Any
    roots: Floats
    means: Floats

    @property
    def sparse(self) -> bool:
        return is_sparse(self.x)

    def times(self, coefficients: Floats) -> Floats:
        """Fitted values, a row for each row of coefficients."""
        fitted = _times(coefficients, self.x.T)
        return fitted - np.multiply.outer(coefficients @ self.means, self.roots)

    def correlations(self, residuals: Floats) -> Floats:
        products = _times(residuals, self.x)
        return products - np.multiply.outer(residuals @ self.roots, self.means)

    def squares(self) -> Floats:
        if not self.sparse:
            squares: Floats = np.einsum("ij,ij->j", self.x, self.x)
            return squares
        whole = np.asarray(self.x.power(2).sum(axis=0)).ravel()
        squares = whole - self.means**2
        return np.where(squares > 1e-14 * whole, squares, 0)

    def gram(self) -> Floats:
        gram = products_of(self.x)
        if self.sparse:
            gram -= np.outer(self.means, self.means)
            np.fill_diagonal(gram, self.squares())
        return gram

    def row_products(self) -> Floats:
        products = products_of(self.x.T)
        if self.sparse:
            cross = self.x @ self.means - self.means @ self.means / 2 * self.roots
            products -= np.outer(cross, self.roots)
            products -= np.outer(self.roots, cross)
        return products


def standard_scale(summary: Summary) -> Floats:
    sd = summary.x_sd
    return 1 / np.where(sd > 0, sd, np.inf)


def problem_of(
    data: Summary | Rows, *, fit_intercept: bool = True, standardize: bool = False
) -> Problem:
    if not isinstance(data, Summary):
        return RowsProblem(data, fit_intercept=fit_intercept)
    scale = standard_scale(data) if standardize else None
    if data.rows is None:
        return GramProblem(data, fit_intercept=fit_intercept, scale=scale)
    return RowsProblem(data.rows, fit_intercept=fit_intercept, scale=scale)
