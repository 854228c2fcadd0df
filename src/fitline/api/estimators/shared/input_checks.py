"""Input checks. Plain numbers pass in microseconds; anything else goes to scikit-learn's."""

import math
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from fitline.arrays import Floats
from fitline.budgets.solvers import FRAME_IN_PLACE_FROM_ROWS
from fitline.errors import FitlineError
from fitline.linear.summary.columns import Columns, check_finite

_FLOAT64 = np.dtype(np.float64)
_FLOATS = (_FLOAT64, np.dtype(np.float32))


def checked_features(
    estimator: Any, X: Any, *, reset: bool, finite: bool, in_place: bool = False
) -> Any:
    """`X` as numbers, its columns recorded on the estimator or checked against that record."""
    state = estimator.__dict__
    if reset:
        state.pop("_labels", None)
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size
        and (X.dtype is _FLOAT64 or X.dtype in _FLOATS or (in_place and X.dtype.kind in "iub"))
        and "feature_names_in_" not in state
        and (reset or X.shape[1] == state.get("n_features_in_"))
    ):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        x = X
    elif (x := _plain_frame(estimator, X, reset, in_place)) is None:
        x = validate_data(
            estimator,
            X if reset else in_fitted_order(estimator, X),
            reset=reset,
            accept_sparse=["csr", "csc"] if estimator._takes_sparse else False,
            dtype=_FLOATS,
            ensure_all_finite=False,
        )
        if reset and hasattr(X, "columns") and "feature_names_in_" not in state:
            state["_labels"] = list(X.columns)  # scikit-learn records only names that are text.
    if finite:
        check_finite(x, "X")
    return x


def _plain_frame(estimator: Any, X: Any, reset: bool, in_place: bool) -> Any:
    """The numbers of a pandas or Polars frame that needs no further checks, or else `None`."""
    library = type(X).__module__.partition(".")[0] if type(X).__name__ == "DataFrame" else None
    if library == "pandas":
        names, kinds = X.columns.tolist(), set(X.dtypes.tolist())
        plain = all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in kinds)
    elif library == "polars":
        names, kinds = X.columns, set(X.dtypes)
        plain = all(kind.is_float() or kind.is_integer() for kind in kinds)
    else:
        return None
    if not (plain and len(X) and set(map(type, names)) == {str} and len(set(names)) == len(names)):
        return None
    if reset:
        estimator.feature_names_in_ = np.array(names, dtype=object)
        estimator.n_features_in_ = len(names)
    elif names != (fitted := list(getattr(estimator, "feature_names_in_", ()))):
        if set(names) != set(fitted):
            return None
        X = X[fitted]
    if in_place and len(X) >= FRAME_IN_PLACE_FROM_ROWS:
        series = X.get_columns() if library == "polars" else [column for _, column in X.items()]
        columns = [column.to_numpy() for column in series]
        # Views of one array are better read as that array, which the frame then gives uncopied.
        if any(c.base is None or c.base is not columns[0].base for c in columns):
            return Columns(tuple(column[:, None] for column in columns))
    x = X.to_numpy() if library == "polars" or len(kinds) == 1 else X.to_numpy(np.float64)
    return x if x.dtype in _FLOATS else x.astype(np.float64)


def in_fitted_order(estimator: Any, X: Any) -> Any:
    """A data frame with the fitted columns in another order is put back in theirs."""
    labels = getattr(estimator, "feature_names_in_", getattr(estimator, "_labels", None))
    if labels is None or not hasattr(X, "columns"):
        return X
    given, fitted = list(getattr(X, "column_names", X.columns)), list(labels)
    if given == fitted or len(given) != len(fitted) or set(given) != set(fitted):
        return X
    return X.select(fitted) if hasattr(X, "column_names") else X[fitted]


def checked_target(y: Any, rows: int, *, several: bool, finite: bool) -> Floats:
    if type(y).__name__ == "Series" and hasattr(y, "to_numpy"):
        values = y.to_numpy()
        y = values if values.dtype.kind in "fiub" else y
    if type(y) is np.ndarray and y.dtype.kind in "fiub" and 1 <= y.ndim <= 2 and y.size:
        y = y.astype(np.float64, copy=False)
    else:
        y = check_array(
            y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y"
        )
    if len(y) != rows:
        raise FitlineError(
            f"Found input variables with inconsistent numbers of samples: [{rows}, {len(y)}]"
        )
    if finite:
        check_finite(y, "y")
    target: Floats = y if several or y.ndim == 1 else column_or_1d(y, warn=True)
    return target


def checked_weights(sample_weight: Any, rows: int, *, whole: bool = True) -> Floats | None:
    """Unless they are the `whole` of the weights, all may be zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64, order="C")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise FitlineError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}.")
    smallest, largest = weights.min(initial=0), weights.max(initial=0)
    if not math.isfinite(largest - smallest):
        check_finite(weights, "sample_weight")
    if smallest < 0:
        raise FitlineError(
            f"Negative values in data passed to `sample_weight`, such as {smallest:g}. "
            "Use 0 to leave a row out."
        )
    if whole and largest == 0:
        raise FitlineError("Sample weights must contain at least one non-zero number.")
    return weights
