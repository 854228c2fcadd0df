"""What all the scikit-learn classes share: quick input checks, `score` and linear prediction."""

import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from fitline.api.estimators.shared.dask_input import RowsOrSource, dask_rows, lazy_predictions
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.input_checks import (
    checked_features,
    checked_target,
    checked_weights,
)
from fitline.api.estimators.shared.sklearn_private import check_constraints
from fitline.api.estimators.shared.to_onnx import OnnxLine
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.execution.cluster import is_dask
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.moments import WeightedRows

STOPPED_SHORT = "The solver stopped at max_iter, short of tol. Raise max_iter or alpha."
_PLAIN = (bool, int, float, str, type(None))
_valid_settings: set[tuple[Any, ...]] = set()


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Subclasses list their `_parameter_constraints` and start `fit` with `_fit_input`."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    _takes_sparse: ClassVar[bool] = True
    _takes_several_targets: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        tags.target_tags.multi_output = self._takes_several_targets
        return tags

    def _check_parameters(self) -> None:
        """scikit-learn's check takes longer than a small fit, so plain settings pass it once."""
        values = [getattr(self, name, None) for name in self._parameter_constraints]
        kinds = [type(value) for value in values]
        key = (type(self), *kinds, *values) if all(kind in _PLAIN for kind in kinds) else None
        if key not in _valid_settings:
            check_constraints(self, self._parameter_constraints)
            if key and len(_valid_settings) < 1000:
                _valid_settings.add(key)

    def _fit_input(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        reset: bool = True,
        finite: bool = True,
        in_place: bool = False,
    ) -> tuple[Any, Floats, Floats | None]:
        """Check the parameters and the input, and with `reset` record its columns.

        `x` comes back as a float64 or float32 array of any layout, or as CSR or CSC; `y` as
        float64, 1-D or 2-D as given. None is a copy unless it must be, so never write to them.
        Pass `finite=False` when the solver itself reports NaN and infinity, as `summarize` does.
        With `in_place`, `x` may also be an array of integers, or the `Columns` of a data frame.
        """
        self._check_parameters()
        if y is None:
            raise FitlineError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        x = checked_features(self, X, reset=reset, finite=finite, in_place=in_place)
        rows = x.shape[0]
        target = checked_target(y, rows, several=self._takes_several_targets, finite=finite)
        return x, target, checked_weights(sample_weight, rows)

    def _predict_input(self, X: Any, *, finite: bool = True) -> Any:
        """New rows, in the forms that `_fit_input` gives and with the columns in fitted order."""
        if "n_features_in_" not in self.__dict__:
            check_is_fitted(self, "n_features_in_")
        return checked_features(self, X, reset=False, finite=finite)

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of the predictions for `X`, averaged over the targets.

        Returns
        -------
        float
            1 is a perfect fit, and 0 is no better than the mean. It is undefined, so NaN, when a
            target is constant.
        """
        predicted = np.asarray(self.predict(X))
        rows = len(predicted)
        actual = checked_target(y, rows, several=True, finite=True).reshape(rows, -1)
        if actual.size != predicted.size:
            raise FitlineError(
                f"y has {actual.shape[1]} targets, but the model has {predicted.size // rows}."
            )
        weights = checked_weights(sample_weight, rows)
        errors = np.average((actual - predicted.reshape(rows, -1)) ** 2, 0, weights)
        # Measured from one of its own values, a constant target is exactly zero.
        shifted = actual - actual[0 if weights is None else weights.argmax()]
        spread = np.average((shifted - np.average(shifted, 0, weights)) ** 2, 0, weights)
        return float(np.mean(1 - errors / np.where(spread > 0, spread, np.nan)))


class LinearRegressor(OnnxLine, Regressor):
    """A model with `coef_`, shaped (p,) or (targets, p), and `intercept_`."""

    coef_: Floats
    intercept_: Any
    _flat: bool
    """Whether `y` was 1-D."""

    def _rows_or_source(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool = True
    ) -> RowsOrSource:
        """The checked input where it lies, in memory or on Dask, with a column for each target."""
        data: RowsOrSource
        if is_dask(X):
            self._check_parameters()
            data, target = dask_rows(self, X, y, sample_weight, reset=reset), y
        else:
            x, target, weights = self._fit_input(
                X, y, sample_weight, reset=reset, finite=False, in_place=True
            )
            data = WeightedRows(x, target.reshape(len(target), -1), weights)
        if reset:
            self._flat = np.ndim(target) == 1
        return data

    def _set_coefficients(self, coefficients: Floats, intercepts: Floats, *, flat: bool) -> None:
        """Store (targets, p) coefficients and their intercepts; `flat` when `y` was 1-D."""
        self.coef_ = coefficients[0] if flat else coefficients
        self.intercept_ = intercepts[0] if flat else intercepts

    def _line(self) -> tuple[Floats, Floats, bool]:
        return self.coef_, self.intercept_, False

    @documented
    def predict(self, X: Any) -> Any:
        """Predict ``X @ coef_.T + intercept_``.

        Returns
        -------
        array of shape (rows,) or (rows, targets)
            A Dask array or frame gives a lazy Dask array.
        """
        if "coef_" not in self.__dict__:
            check_is_fitted(self, "coef_")
        if type(X) is not np.ndarray and is_dask(X):
            return lazy_predictions(self, X)
        x = checked_features(self, X, reset=False, finite=False, in_place=True)
        return predict_rows(x, self.coef_, self.intercept_, getattr(self, "n_jobs", None))


def warn_unless(converged: bool, message: str = STOPPED_SHORT) -> None:
    if not converged:
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
