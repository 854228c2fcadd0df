"""Batch and online gradient descent as scikit-learn estimators."""

import warnings
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fitline.api.estimators.shared.base import LinearRegressor
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.sklearn_private import Interval, StrOptions
from fitline.errors import FitlineError
from fitline.linear.descent.gradient import MOST_STEPS, TOLERANCE, descend
from fitline.linear.descent.history import (
    Descended,
    DivergenceError,
    Scaling,
    centres_and_scales,
    in_data_units,
    in_scaled_units,
    unscaled,
)
from fitline.linear.fits import LinearFit
from fitline.linear.summary.moments import Summary, is_wide, summarize

AUTO = StrOptions({"auto"})
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
COUNT = Interval(Integral, 1, None, closed="left")


class DescentRegressor(LinearRegressor):
    """What the two descents share: the penalty, the start and the results."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "penalty": [StrOptions({"auto", "l2", "l1", "elasticnet"}), None],
        "alpha": [NOT_NEGATIVE, None],
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), None],
        "fit_intercept": ["boolean"],
        "max_iter": [COUNT],
        "eta0": [Interval(Real, 0, None, closed="neither"), None],
        "standardize": ["boolean", AUTO],
        "warm_start": ["boolean"],
    }

    def _penalties(self) -> tuple[float, float]:
        """The factors of `‖w‖₁` and `‖w‖₂² / 2`."""
        if self.penalty is None or (self.penalty == "auto" and self.alpha is None):
            return 0.0, 0.0
        alpha = 1e-4 if self.alpha is None else self.alpha
        share = self.l1_ratio if self.penalty == "elasticnet" else self.penalty == "l1"
        if share is None:
            raise FitlineError("l1_ratio must be set when penalty is 'elasticnet'.")
        return alpha * share, alpha * (1 - share)

    @property
    def _in_scaled_units(self) -> bool:
        return self.standardize != "auto" and bool(self.standardize)

    def _starts(
        self, coef_init: Any, intercept_init: Any, targets: int, scaling: Scaling | None
    ) -> list[Any]:
        """Each target's starting intercept and coefficients in the data's units, or `None`."""
        given = coef_init is not None or intercept_init is not None
        if not given and not (self.warm_start and hasattr(self, "coef_")):
            return [None] * targets
        starts = np.zeros((targets, self.n_features_in_ + 1))
        parts = (intercept_init, coef_init) if given else (self.intercept_, self.coef_)
        for part, place in zip(parts, (starts[:, :1], starts[:, 1:]), strict=True):
            if part is not None:
                if np.size(part) != place.size or not np.isfinite(part).all():
                    raise FitlineError(
                        f"The start must be {starts[:, 1:].size} finite coefficients and "
                        f"{targets} intercept, but a part of it has {np.size(part)} values."
                    )
                place[:] = np.reshape(part, place.shape)
        starts[:, 0] *= self.fit_intercept
        return list(
            in_data_units(starts, *scaling)
            if given and scaling and self._in_scaled_units
            else starts
        )

    def _show(self, fits: list[LinearFit]) -> None:
        coefficients = np.array([fit.coefficients for fit in fits])
        intercepts = np.array([fit.intercept for fit in fits])
        self._set_coefficients(coefficients, intercepts, flat=len(fits) == 1)

    def _keep(self, results: list[Descended]) -> None:
        self._show([result.fit for result in results])
        histories = [result.history for result in results]
        self.history_ = histories[0] if len(results) == 1 else histories
        self.n_iter_ = max(result.passes for result in results)
        if self.tol is not None and not all(result.converged for result in results):
            message = f"Descent had not converged after max_iter={self.max_iter}. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _forget(self) -> None:
        """Become unfitted again."""
        for name in list(vars(self)):
            if name.endswith("_") or name in ("_learners", "_single", "_published"):
                delattr(self, name)


@documented
class GradientDescentRegressor(DescentRegressor):
    """Least squares by batch gradient descent.

    Minimises ``(1/2n) Σ (y − intercept − x·w)² + alpha (r ‖w‖₁ + (1 − r) ‖w‖₂² / 2)``, where `r`
    is 0 for the ``"l2"`` penalty, 1 for ``"l1"``, and otherwise `l1_ratio`.

    By default it standardises, picks a safe rate and adds momentum, so it converges on raw data in
    any units. Given `eta0`, each step is exactly ``w ← w − η (1/n) Σ (w·x − y) x``, and a rate that
    diverges is an error. The rows are read once, however many steps follow.

    Parameters
    ----------
    eta0 : float, optional
        The rate η. By default it is chosen.
    standardize : bool or "auto", default "auto"
        ``"auto"`` standardises only when choosing the rate. With `True`, the rate, the start and
        the history refer to standardised columns. `coef_` is always in the data's units.
    alpha : float, optional
        The strength of the penalty: 1e-4 if only `penalty` is given.
    l1_ratio : float, default 0.15
        The lasso's share of the ``"elasticnet"`` penalty.
    max_iter : int, default 100000
        The most steps.
    tol : float or None, default 1e-11
        Stop when no column's slope exceeds this share of the target's spread. `None` never does.
    warm_start : bool, default False
        Start from the last fit.

    Attributes
    ----------
    $coefficients
    n_iter_ : int
        The steps taken.
    eta_ : float
        The rate used.
    history_ : History, or a list with one for each target
        The way down from the start: `steps`, `weights` (the intercept first) and `losses`.
    $columns

    Examples
    --------
    >>> import fitline
    >>> area, price = [[500], [900], [1300], [1700]], [100, 140, 180, 220]
    >>> model = fitline.GradientDescentRegressor().fit(area, price)
    >>> model.predict([[1000]]).round(6)
    array([150.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DescentRegressor._parameter_constraints,
        "tol": [NOT_NEGATIVE, None],
    }

    def __init__(
        self, eta0: float | None = None, *, standardize: bool | str = "auto",
        penalty: str | None = "auto", alpha: float | None = None, l1_ratio: float | None = 0.15,
        fit_intercept: bool = True, max_iter: int = MOST_STEPS, tol: float | None = TOLERANCE,
        warm_start: bool = False,
    ) -> None:  # fmt: skip
        self.eta0, self.standardize = eta0, standardize
        self.penalty, self.alpha, self.l1_ratio = penalty, alpha, l1_ratio
        self.fit_intercept, self.max_iter, self.tol = fit_intercept, max_iter, tol
        self.warm_start = warm_start

    @documented
    def fit(
        self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:  # fmt: skip
        """Descend until the slope vanishes, for each target on its own.

        Returns
        -------
        self
            The fitted estimator.
        """
        x, target, weights = self._fit_input(X, y, sample_weight, finite=False)
        columns = target.reshape(len(target), -1).T
        # A step on the products of many sparse columns would cost more than one on the rows.
        wide = is_wide(*x.shape) or (hasattr(x, "nnz") and x.shape[1] ** 2 > 10 * x.nnz + 10_000)
        summaries = [summarize(x, column, weights, wide=wide) for column in columns]
        if self._in_scaled_units or (self.standardize == "auto" and self.eta0 is None):
            scaling = centres_and_scales(summaries[0], self.fit_intercept)
        else:
            scaling = unscaled(x.shape[1])
        starts = self._starts(coef_init, intercept_init, len(columns), scaling)
        try:
            results = [
                self._descend(*pair, scaling) for pair in zip(summaries, starts, strict=True)
            ]
        except DivergenceError:
            self._forget()
            raise
        self._keep(results)
        self.eta_ = results[0].rate
        return self

    def _descend(self, summary: Summary, start: Any, scaling: Scaling) -> Descended:
        (l1, l2), scales = self._penalties(), scaling[1]
        result = descend(
            summary,
            rate=self.eta0,
            start=None if start is None else in_scaled_units(start[None], *scaling)[0],
            scaling=scaling,
            l1=l1 / scales,
            l2=l2 / scales**2,
            fit_intercept=self.fit_intercept,
            steps=self.max_iter,
            tolerance=self.tol,
        )
        if self._in_scaled_units:
            return result
        return result.with_path(in_data_units(result.history.weights, *scaling))
