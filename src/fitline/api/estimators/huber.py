"""Huber regression as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fitline.api.estimators.shared.base import LinearRegressor, warn_unless
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.sklearn_private import Interval
from fitline.linear.fits import LinearFit
from fitline.linear.huber.fit import EPSILON, MOST_STEPS, Huber, HuberFit
from fitline.linear.prediction import predict_rows
from fitline.linear.summary.moments import WeightedRows


@documented
class HuberRegressor(LinearRegressor):
    """Linear regression that gross errors in `y` cannot pull far.

    Minimises ``Σ weight × (σ + σ H(r/σ)) + alpha ‖w‖²`` over the coefficients and the scale σ. Here
    ``r`` is a residual, and ``H(u)`` is ``u²`` for ``|u| ≤ epsilon`` and
    ``2 epsilon |u| − epsilon²`` beyond.

    Parameters
    ----------
    epsilon : float, default 1.35
        Residuals beyond ``epsilon * scale_`` count linearly. It is at least 1; the smaller, the
        more robust.
    max_iter : int, default 1000
        The most Newton steps.
    alpha : float, default 0
        The strength of a ridge penalty. Without one, the fit does not depend on units.
    tol : float, default 1e-5
        Stop after a step that moves the fit by less than this share of `scale_`.

    Attributes
    ----------
    $coefficients
    scale_ : float or array of shape (targets,)
        The fitted σ.
    outliers_ : array of bool, shaped like y
        Whether each training residual is beyond ``epsilon * scale_``.
    n_iter_ : int
        The steps taken; with several targets, the most.
    $columns

    Examples
    --------
    >>> import fitline
    >>> X, y = [[0], [1], [2], [3], [4], [5], [6]], [0.1, 1.9, 4.1, 60, 7.9, 10.1, 11.9]
    >>> model = fitline.HuberRegressor().fit(X, y)
    >>> model.coef_.round(1), bool(model.outliers_[3])
    (array([2.]), True)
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

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the coefficients and the scale, for each target on its own.

        Returns
        -------
        self
            The fitted estimator.
        """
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
