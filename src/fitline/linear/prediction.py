"""Products with any kind of matrix. Prediction also checks it: a NaN shows in the result."""

import math
from typing import Any

import numpy as np

from fitline.arrays import Floats, runs_of
from fitline.budgets.memory import PREDICTION_BLOCK_VALUES
from fitline.budgets.solvers import DIRECT_PREDICTION_VALUES
from fitline.budgets.threads import VALUES_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.llvm.reading import READABLE, block_table
from fitline.kernels.prediction import predict_blocks
from fitline.linear.summary.columns import blocks_of, check_finite, dense_rows, is_sparse


@np.errstate(invalid="ignore")  # An infinity times 0 is reported below, by name.
def predict_rows(x: Any, coefficients: Floats, intercept: Any, n_jobs: int | None = None) -> Floats:
    """`x @ coefficients.T + intercept` in float64, for any kind of matrix."""
    rows, columns = x.shape
    if type(x) is np.ndarray and rows * columns <= DIRECT_PREDICTION_VALUES:
        predicted: Floats = x.dot(coefficients.T)
        if predicted.shape == (1,) and isinstance(intercept, float):
            predicted[0] = value = predicted.item() + intercept  # Quicker than any array operation.
            if math.isfinite(value):
                return predicted
        predicted += intercept
    elif is_sparse(x):
        predicted = x @ coefficients.T + intercept
    else:
        predicted, finite = _in_runs(x, coefficients, intercept, n_jobs)
        if finite:
            return predicted
    if not np.isfinite(predicted).all():
        check_finite(x, "X")
    return predicted


def _in_runs(
    x: Any, coefficients: Floats, intercept: Any, n_jobs: int | None
) -> tuple[Floats, bool]:
    rows, columns = x.shape
    predicted = np.empty((rows, *coefficients.shape[:-1]))
    if coefficients.shape[-1] != columns:
        raise ValueError(f"There are {coefficients.shape[-1]} coefficients for {columns} columns.")
    by_kernel = coefficients.size == columns and all(b.dtype in READABLE for b in blocks_of(x))

    def fill(run: slice) -> bool:
        if by_kernel:
            line = read_only(np.ascontiguousarray(coefficients, np.float64).ravel())
            table, start = block_table(blocks_of(x[run])), float(np.asarray(intercept).item())
            return predict_blocks(table, line, start, predicted[run].ravel())
        with np.errstate(invalid="ignore"):
            np.matmul(dense_rows(x, run), coefficients.T, out=predicted[run])
        predicted[run] += intercept
        return bool(np.isfinite(predicted[run]).all())

    runs = runs_of(rows, max(256, PREDICTION_BLOCK_VALUES // columns))
    return predicted, all(parallel_map(fill, runs, n_jobs))


def vectors_times(vectors: Floats, x: Any) -> Floats:
    """`vectors @ x` on our own threads: those of BLAS spin between calls, and slow the kernels."""
    if is_sparse(x):
        return np.asarray(vectors @ x)
    runs = even_slices(x.shape[1], thread_count() if x.size > 2 * VALUES_FOR_A_THREAD else 1)
    part = np.errstate(invalid="ignore")(lambda run: vectors @ x[:, run])
    return np.concatenate(parallel_map(part, runs), axis=-1)
