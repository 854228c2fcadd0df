"""Poisson, gamma and Tweedie regression as scikit-learn estimators."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fitline.api.estimators.shared.base import LinearRegressor, warn_unless
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.input_checks import checked_target, checked_weights
from fitline.api.estimators.shared.sklearn_private import Interval, StrOptions
from fitline.arrays import Floats
from fitline.budgets.solvers import GLM_FREE_STEP_VALUES
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import GAMMA, POISSON, Tweedie
from fitline.linear.glm.fit import FULL_PRECISION, Glm, GlmFit, Separation, check_target
from fitline.linear.glm.in_memory import fit_arrays
from fitline.linear.glm.reweighting import Deviances, Observations, TargetTotals
from fitline.linear.summary.moments import WeightedRows


class GlmRegressor(LinearRegressor):
    """Subclasses name their `_family`."""

    _takes_several_targets = False
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": [Interval(Real, 0, None, closed="left")],
        "fit_intercept": ["boolean"],
        "solver": [StrOptions({"lbfgs", "newton-cholesky"})],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "warm_start": ["boolean"],
        "verbose": ["verbose"],
    }

    def __init__(
        self, *, alpha: float = 1.0, fit_intercept: bool = True, solver: str = "lbfgs",
        max_iter: int = 100, tol: float = 1e-4, warm_start: bool = False, verbose: int = 0,
    ) -> None:  # fmt: skip
        self.alpha, self.fit_intercept, self.solver = alpha, fit_intercept, solver
        self.max_iter, self.tol, self.warm_start, self.verbose = max_iter, tol, warm_start, verbose

    def _family(self) -> Tweedie:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        power = getattr(self, "power", 1)  # Tags are read before parameters are checked.
        tags.target_tags.positive_only = isinstance(power, Real) and float(power) > 0
        return tags

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows, which may also be a Dask array or frame.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        FitlineError
            If ``alpha=0`` and some columns mark out rows whose `y` is always 0 (separation).
        """
        try:
            fit = self._fit(X, y, sample_weight)
        except Separation as separation:
            numbered = [f"column {column}" for column in range(self.n_features_in_)]
            names = list(getattr(self, "feature_names_in_", numbered))
            cause = separation.described(names, self._fitted_family, "y")
            raise FitlineError(f"{cause} Set alpha above 0, or leave those rows out.") from None
        self.coef_, self.intercept_ = fit.line.coefficients, np.float64(fit.line.intercept)
        self.n_iter_ = fit.steps
        message = f"The fit had not converged after {fit.steps} steps. Raise max_iter or alpha."
        warn_unless(fit.converged, message)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> GlmFit:
        data = self._rows_or_source(X, y, sample_weight)
        source = (data if isinstance(data, Source) else Source([data])).map(_observations)
        self._fitted_family = self._family()
        glm = Glm(self._fitted_family, 0.0, bool(self.fit_intercept), self.tol, self.max_iter)
        totals, start = glm.totals(source), self._start()
        glm = replace(glm, ridge=float(self.alpha) * totals.weight)
        if totals.count * self.n_features_in_ <= GLM_FREE_STEP_VALUES:
            glm = replace(glm, wanted=FULL_PRECISION)
        if isinstance(data, Source):
            return glm.fit(source, totals, start or self.n_features_in_)
        return fit_arrays(glm, _observations(0, data), totals, start)

    def _start(self) -> LinearFit | None:
        if not self.warm_start or np.shape(getattr(self, "coef_", ())) != (self.n_features_in_,):
            return None
        return LinearFit(float(self.intercept_) * self.fit_intercept, np.array(self.coef_, float))

    def _line(self) -> tuple[Floats, Floats, bool]:
        return self.coef_, self.intercept_, not self._fitted_family.is_linear

    @documented
    def predict(self, X: Any) -> Any:
        """Predict the mean: ``exp(X @ coef_ + intercept_)``, or with the identity link that sum.

        Returns
        -------
        array of shape (rows,)
            A Dask array or frame gives a lazy Dask array.
        """
        eta = super().predict(X)
        return getattr(self, "_fitted_family", self._family()).mean(eta)

    @documented
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance about the mean of `y` that the predictions remove.

        Returns
        -------
        float
            1 is a perfect fit, and 0 is no better than the mean. It is undefined, so NaN, when `y`
            is constant.
        """
        eta = np.asarray(super().predict(X))
        family = getattr(self, "_fitted_family", self._family())
        target = checked_target(y, len(eta), several=False, finite=True)
        rows = Observations(None, target, checked_weights(sample_weight, len(eta)))
        totals = TargetTotals.of(rows, family)
        check_target(family, totals, "y", has_intercept=False)
        if totals.smallest == totals.largest:
            return float("nan")
        return Deviances.of(rows, family, eta, family.link(totals.rate)).explained


def _observations(index: int, rows: WeightedRows) -> Observations:
    if rows.y.shape[1] != 1:
        raise FitlineError(f"y must be one column, but has {rows.y.shape[1]}.")
    return Observations(rows.x, rows.y[:, 0], rows.weights)


@documented
class PoissonRegressor(GlmRegressor):
    """Regression for counts and rates, whose mean is ``exp(intercept + Xw)``.

    Minimises ``Σ weight × deviance / (2 Σ weight) + alpha ‖w‖₂² / 2``, with Poisson's deviance. `y`
    may be 0 or more. For counts over unequal exposures, fit ``y / exposure`` with
    ``sample_weight=exposure``.

    Parameters
    ----------
    $glm_parameters

    Attributes
    ----------
    $glm_attributes
    $columns

    Examples
    --------
    >>> import fitline, numpy
    >>> model = fitline.PoissonRegressor(alpha=0).fit([[0], [1], [2], [3]], [3, 6, 12, 24])
    >>> numpy.exp(model.coef_).round(6), model.predict([[4]]).round(6)
    (array([2.]), array([48.]))
    """

    def _family(self) -> Tweedie:
        return POISSON


@documented
class GammaRegressor(GlmRegressor):
    """Regression for positive amounts whose spread grows with their mean, ``exp(intercept + Xw)``.

    Minimises ``Σ weight × deviance / (2 Σ weight) + alpha ‖w‖₂² / 2``, with the gamma deviance. `y`
    must be above 0.

    Parameters
    ----------
    $glm_parameters

    Attributes
    ----------
    $glm_attributes
    $columns

    Examples
    --------
    >>> import fitline
    >>> model = fitline.GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 10, 30])
    >>> model.predict([[0], [1]]).round(6)
    array([ 2., 20.])
    """

    def _family(self) -> Tweedie:
        return GAMMA


@documented
class TweedieRegressor(GlmRegressor):
    """Regression for a target whose variance is a power of its mean, such as zeros and amounts.

    Minimises ``Σ weight × deviance / (2 Σ weight) + alpha ‖w‖₂² / 2``, with Tweedie's deviance.

    Parameters
    ----------
    power : float, default 0
        0 is the normal distribution, 1 Poisson, 2 gamma and 3 inverse Gaussian. Between 1 and 2 it
        suits exact zeros among positive amounts. Above 0, `y` may not be negative, and from 2 it
        may not be 0.
    link : {"auto", "identity", "log"}, default "auto"
        What function of the mean is ``intercept + Xw``: by default the log if `power` is above 0.
    $glm_parameters

    Attributes
    ----------
    $glm_attributes
    $columns

    Examples
    --------
    >>> import fitline
    >>> X, y = [[0], [0], [0], [1], [1], [1]], [0, 0, 30, 0, 40, 80]
    >>> model = fitline.TweedieRegressor(power=1.5, alpha=0).fit(X, y)
    >>> model.predict([[0], [1]]).round(6)
    array([10., 40.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **GlmRegressor._parameter_constraints,
        "power": [Interval(Real, None, None, closed="neither")],
        "link": [StrOptions({"auto", "identity", "log"})],
    }

    def __init__(
        self, *, power: float = 0.0, alpha: float = 1.0, fit_intercept: bool = True,
        link: str = "auto", solver: str = "lbfgs", max_iter: int = 100, tol: float = 1e-4,
        warm_start: bool = False, verbose: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(
            alpha=alpha, fit_intercept=fit_intercept, solver=solver, max_iter=max_iter, tol=tol,
            warm_start=warm_start, verbose=verbose,
        )  # fmt: skip
        self.power, self.link = power, link

    def _family(self) -> Tweedie:
        is_linear = self.power <= 0 if self.link == "auto" else self.link == "identity"
        return Tweedie(float(self.power), bool(is_linear))
