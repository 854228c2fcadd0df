"""Least squares as the penalised solvers see it: centred, scaled, and divided by the weight.

In these terms the loss is `½ w'Gw − xy'w + ½ yy`. A `GramProblem` holds `G`; a `RowsProblem` holds
the rows, and makes only the parts that are asked for.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitline.arrays import Floats, Ints, weights_or_ones
from fitline.budgets.memory import CENTRED_BLOCK_VALUES
from fitline.budgets.threads import GATHERED_VALUES_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.solvers.coordinate import centred_columns
from fitline.linear.fits import LinearFit, TargetFits
from fitline.linear.penalized.centred import CentredColumns
from fitline.linear.prediction import vectors_times
from fitline.linear.summary.centring import centred_where_full
from fitline.linear.summary.columns import check_finite, dense_rows, is_sparse, refuse_overflow
from fitline.linear.summary.moments import Summary, WeightedRows

_DENSE_SHARE = 0.2
"""Sparse columns this full are quicker to treat as dense."""


@dataclass(frozen=True)
class SolverLimits:
    """When an iterative solver stops. `None` leaves it to the solver."""

    tolerance: float | None = None
    steps: int | None = None


NO_LIMITS = SolverLimits()


@dataclass(frozen=True)
class Path:
    """Fits of one target in the data's units, a row for each penalty. Other columns are zero."""

    intercepts: Floats
    values: Floats
    used: Ints
    columns: int
    converged: bool = True

    @classmethod
    def of(cls, fits: TargetFits) -> "Path":
        """Whose fits are those of one target."""
        columns = fits.coefficients.shape[1]
        return cls(fits.intercepts, fits.coefficients, np.arange(columns), columns, fits.converged)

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
        return np.asarray(_take(x, self.used) @ self.values.T + self.intercepts)

    def mean_squared_errors(self, test: Summary | WeightedRows, target: int = 0) -> Floats:
        if isinstance(test, Summary):
            if test.rows is None:
                return test.squared_errors(self.intercepts, self.coefficients, target) / test.weight
            test = test.rows
        weights = weights_or_ones(test.weights, len(test.y))
        held = np.flatnonzero(weights)
        residuals = _take(test.x, self.used)[held] @ self.values.T + self.intercepts
        residuals -= test.y[held, target, None]
        return np.asarray(weights[held] @ residuals**2 / weights.sum())


def as_matrix(x: Any) -> Any:
    """`x` in float64, as a contiguous array or CSC."""
    if is_sparse(x):
        return x.tocsc().astype(np.float64, copy=False)
    x = np.asarray(x, np.float64)
    return x if x.flags.forc else x.copy()


def _take(x: Any, columns: Ints) -> Any:
    if len(columns) == x.shape[1]:
        return x
    by_rows = isinstance(x, np.ndarray) and x.flags.c_contiguous
    return x.take(columns, axis=1) if by_rows else x[:, columns]


class PenalizedProblem:
    weight: float
    count: int
    centred: bool
    x_mean: Floats
    y_mean: Floats
    scale: Floats
    """What each column has been multiplied by."""
    xy: Floats
    yy: Floats
    variances: Floats

    @property
    def columns(self) -> int:
        return len(self.x_mean)

    def gradients(self, coefficients: Floats, target: int) -> Floats:
        """Each column's product with the residuals, for each row of `coefficients`."""
        raise NotImplementedError

    def path(
        self, values: Floats, target: int, used: Ints | None = None, *, converged: bool = True
    ) -> Path:
        """Undo the centring and scaling of solutions on the sorted columns `used`."""
        used = np.arange(self.columns) if used is None else used
        values = values * self.scale[used]
        intercepts = self.y_mean[target] - values @ self.x_mean[used]
        return Path(intercepts, values, used, self.columns, converged)


class GramProblem(PenalizedProblem):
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
        self.variances = self.gram.diagonal()

    def gradients(self, coefficients: Floats, target: int) -> Floats:
        return self.xy[:, target] - coefficients @ self.gram


class RowsProblem(PenalizedProblem):
    """`x` is never changed or centred, so it may be sparse, and shared by all the folds."""

    def __init__(
        self, rows: WeightedRows, *, fit_intercept: bool = True, scale: Floats | None = None
    ) -> None:
        self.sparse, self.x = is_sparse(rows.x), as_matrix(rows.x)
        self.centred = fit_intercept
        self.scale = np.ones(self.x.shape[1]) if scale is None else scale
        weights = weights_or_ones(rows.weights, len(rows.y))
        self.weight, self.count = float(weights.sum()), int(np.count_nonzero(weights))
        self.roots = np.sqrt(weights / self.weight)
        """Each row is multiplied by its entry here; their squares sum to 1."""
        self._anchor = int(weights.argmax())
        check_finite(rows.y, "y")
        y, self.y_mean = self._centre(rows.y)
        self.y = y * self.roots[:, None]
        self.yy = np.einsum("ij,ij->j", self.y, self.y)
        sums = vectors_times(np.vstack([self.roots, self.y.T]) * self.roots, self.x)
        if not np.isfinite(sums).all():
            refuse_overflow(self.x, y)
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
        products = vectors_times(weighted, self.x)
        if self.centred:
            products -= weighted.sum(axis=1)[:, None] * self.x_mean
        products *= self.scale
        return products

    def gradients(self, coefficients: Floats, target: int) -> Floats:
        used = np.flatnonzero(coefficients.any(axis=0))
        return self.correlations(self.y[:, target] - self.block(used).times(coefficients[:, used]))

    def block(self, columns: Ints | None = None) -> CentredColumns:
        """A copy of some sorted columns, or of all."""
        columns = np.arange(self.columns) if columns is None else columns
        scale = self.scale[columns]
        if not self.sparse:
            return self._dense_block(self.x, columns, scale)
        x = _take(self.x, columns)
        if x.nnz >= _DENSE_SHARE * x.shape[0] * x.shape[1]:
            return self._dense_block(x.toarray(order="F"), np.arange(len(columns)), scale)
        x = centred_where_full(x.copy() if x is self.x else x, self._origins[columns])[0]
        x.data *= self.roots[x.indices] * np.repeat(scale, np.diff(x.indptr))
        return CentredColumns(x, self.roots, (self.roots @ x) * self.centred)

    def _dense_block(self, x: Floats, columns: Ints, scale: Floats) -> CentredColumns:
        out = np.empty((len(columns), len(x)))
        origins, shares = x[self._anchor, columns] * self.centred, self.roots**2 * self.centred

        def fill(run: slice) -> None:
            centred_columns(
                read_only(x), columns[run], origins[run], shares, self.roots, scale[run], out[run]
            )

        runs = min(out.size // GATHERED_VALUES_FOR_A_THREAD, len(columns) // 50)
        parallel_map(fill, even_slices(len(columns), runs))
        return CentredColumns(out.T, self.roots, np.zeros(len(columns)))

    @cached_property
    def _origins(self) -> Floats:
        """One of the rows. Measured from it, no column has an offset that cancels its spread."""
        return dense_rows(self.x, slice(self._anchor, self._anchor + 1)).ravel() * self.centred

    @cached_property
    def variances(self) -> Floats:  # type: ignore[override]
        if self.sparse:
            return self.block().squares()
        count = min(self.columns, self.x.size // CENTRED_BLOCK_VALUES + 1)
        parts = np.array_split(np.arange(self.columns), count)
        return np.concatenate([self.block(part).squares() for part in parts])


def standard_scale(summary: Summary) -> Floats:
    sd = summary.x_sd
    return 1 / np.where(sd > 0, sd, np.inf)


def problem_of(
    data: Summary | WeightedRows, *, fit_intercept: bool = True, standardize: bool = False
) -> PenalizedProblem:
    if not isinstance(data, Summary):
        return RowsProblem(data, fit_intercept=fit_intercept)
    scale = standard_scale(data) if standardize else None
    if data.rows is None:
        return GramProblem(data, fit_intercept=fit_intercept, scale=scale)
    return RowsProblem(data.rows, fit_intercept=fit_intercept, scale=scale)
