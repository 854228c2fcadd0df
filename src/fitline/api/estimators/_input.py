"""Input checks. Plain numbers pass in microseconds; anything else goes to scikit-learn's."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from fitline.arrays import Floats
from fitline.errors import FitlineError

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


def checked_features(estimator: Any, X: Any, *, reset: bool, finite: bool) -> Any:
    """`X` as floats, its columns recorded on the estimator or checked against that record."""
    state = estimator.__dict__
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.size
        and X.dtype in _FLOATS
        and "feature_names_in_" not in state
        and (reset or X.shape[1] == state.get("n_features_in_"))
    ):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        x = X
    else:
        x = validate_data(
            estimator,
            X if reset else _in_fitted_order(X, state.get("feature_names_in_")),
            reset=reset,
            accept_sparse=["csr", "csc"] if estimator._takes_sparse else False,
            dtype=_FLOATS,
            ensure_all_finite=False,
        )
    if finite:
        check_finite(x if isinstance(x, np.ndarray) else x.data, "X")
    return x


def _in_fitted_order(X: Any, names: Any) -> Any:
    if names is None or not hasattr(X, "columns"):
        return X
    given, fitted = list(X.columns), list(names)
    reordered = given != fitted and len(given) == len(fitted) and set(given) == set(fitted)
    return X[fitted] if reordered else X


def checked_target(y: Any, rows: int, *, several: bool, finite: bool) -> Floats:
    if not (type(y) is np.ndarray and y.dtype == np.float64 and 1 <= y.ndim <= 2 and y.size):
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


def checked_weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=np.float64, order="C")
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise FitlineError(f"sample_weight.shape == {weights.shape}, expected {(rows,)}.")
    smallest, largest = weights.min(), weights.max()
    if not np.isfinite([smallest, largest]).all():
        check_finite(weights, "sample_weight")
    if smallest < 0:
        raise FitlineError(
            f"Negative values in data passed to `sample_weight`, such as {smallest:g}. "
            "Use 0 to leave a row out."
        )
    if largest == 0:
        raise FitlineError("Sample weights must contain at least one non-zero number.")
    return weights


def check_finite(values: Any, name: str) -> None:
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(values.sum()) or np.isfinite(values).all():
            return
    found = "NaN" if np.isnan(values).any() else "infinity"
    raise FitlineError(f"Input {name} contains {found}. Drop or fill those values.")
