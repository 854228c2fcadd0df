"""Huber regression as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fitline.api.estimators.shared.base import LinearRegressor, warn_unless
from fitline.api.estimators.shared.sklearn_private import Interval
from fitline.linear.fits import LinearFit
from fitline.linear.huber.fit import EPSILON, MOST_STEPS, Huber, HuberFit
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.moments import WeightedRows


class HuberRegressor(LinearRegressor):
    """Linear regression that gross errors in `y` cannot pull far.

    Minimises `Σ (σ + σ H(r/σ)) + alpha ‖w‖²` over the coefficients and the scale σ, where `H(u)` is
    `u²` for `|u| ≤ epsilon` and `2 epsilon |u| - epsilon²` beyond.

    Parameters
    ----------
    epsilon : residuals beyond `epsilon * scale_` count linearly.
    alpha : 0 by default, so that the fit does not depend on units.
    tol : stop after a Newton step that moves the fit by less than this share of `scale_`.
    max_iter, warm_start, fit_intercept : as in scikit-learn.

    Attributes
    ----------
    coef_, intercept_, scale_, n_iter_
    outliers_ : whether each row's residual is beyond `epsilon * scale_`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "epsilon": [Interval(Real, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "warm_start": ["boolean"],
        "fit_intercept": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self, *, epsilon: float = EPSILON, max_iter: int = MOST_STEPS, alpha: float = 0.0,
        warm_start: bool = False, fit_intercept: bool = True, tol: float = 1e-5,
    ) -> None:  # fmt: skip
        self.epsilon, self.max_iter, self.alpha = epsilon, max_iter, alpha
        self.warm_start, self.fit_intercept, self.tol = warm_start, fit_intercept, tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, target, weights = self._fit_input(X, y, sample_weight, finite=False)
        huber = Huber(self.epsilon, self.alpha, self.fit_intercept, self.tol, self.max_iter)
        columns = target.reshape(len(target), -1).T
        target = columns[0] if len(columns) == 1 else target
        fits = [
            huber.fit_arrays(WeightedRows(x, np.ascontiguousarray(column), weights), start)
            for column, start in zip(columns, self._starts(len(columns)), strict=True)
        ]
        coefficients = np.array([fit.line.coefficients for fit in fits])
        intercepts = np.array([fit.line.intercept for fit in fits])
        self._set_coefficients(coefficients, intercepts, flat=target.ndim == 1)
        self.scale_ = fits[0].scale if target.ndim == 1 else np.array([fit.scale for fit in fits])
        residuals = target - predict_rows(x, self.coef_, self.intercept_)
        self.outliers_ = abs(residuals) > self.epsilon * self.scale_
        self.n_iter_ = max(fit.steps for fit in fits)
        message = f"The fit had not converged after max_iter={self.max_iter}. Raise max_iter."
        warn_unless(all(fit.converged for fit in fits), message)
        return self

    def _starts(self, targets: int) -> list[HuberFit | None]:
        shape = (targets, self.n_features_in_)
        if not self.warm_start or np.atleast_2d(getattr(self, "coef_", [])).shape != shape:
            return [None] * targets
        parts = np.ravel(self.intercept_), np.atleast_2d(self.coef_), np.ravel(self.scale_)
        return [HuberFit(LinearFit(b, w), scale) for b, w, scale in zip(*parts, strict=True)]
