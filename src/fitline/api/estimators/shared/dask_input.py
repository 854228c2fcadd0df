"""Dask arrays and frames as input to the classes, read a block at a time where they are."""

from typing import Any, TypeAlias

import numpy as np
from sklearn.utils.validation import validate_data

from fitline.api.estimators.shared.input_checks import checked_weights, in_fitted_order
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.execution.cluster import dask_source
from fitline.execution.source import Source
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import WeightedRows

RowsOrSource: TypeAlias = WeightedRows | Source[WeightedRows]
"""Rows in memory, or in blocks on Dask."""


def dask_rows(estimator: Any, X: Any, y: Any, weights: Any, *, reset: bool) -> Source[WeightedRows]:
    if y is None or getattr(y, "ndim", 1) > 2:
        raise FitlineError("y must be given, with one or two dimensions.")
    X = with_checked_columns(estimator, X, reset=reset)
    return dask_source(X, y, weights).map(block_rows)


def lazy_predictions(estimator: Any, X: Any) -> Any:
    X = with_checked_columns(estimator, X, reset=False)
    array = X.to_dask_array(lengths=True) if hasattr(X, "columns") else X.rechunk({1: -1})
    coefficients, intercept = estimator.coef_, estimator.intercept_
    targets = coefficients.shape[:-1]
    return array.map_blocks(
        lambda block: predict_rows(_numbers(block), coefficients, intercept, 1),
        drop_axis=[] if targets else [1],
        chunks=(array.chunks[0], *targets),
        meta=np.empty((0, *targets)),
    )


def with_checked_columns(estimator: Any, X: Any, *, reset: bool) -> Any:
    if X.ndim != 2:
        raise FitlineError(f"X must have two dimensions, but has {X.ndim}. Reshape it.")
    X = X if reset else in_fitted_order(estimator, X)
    empty = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
    validate_data(estimator, empty, reset=reset, skip_check_array=True)
    return X


def block_rows(index: int, batch: tuple[Any, ...]) -> WeightedRows:
    x, y = _numbers(batch[0]), _numbers(batch[1]).astype(np.float64, copy=False)
    y = y[:, None] if y.ndim == 1 else y
    return WeightedRows(x, y, checked_weights(batch[2], len(y), whole=False))


def _numbers(block: Any) -> Floats:
    if is_sparse(block) or (isinstance(block, np.ndarray) and block.dtype.kind in "fiub"):
        return block  # type: ignore[no-any-return]
    if hasattr(block, "to_numpy"):
        block = block.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(block, np.float64)
