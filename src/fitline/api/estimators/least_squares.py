"""`LinearRegression` and the baseline `MeanRegressor`."""

from dataclasses import replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from fitline.api.estimators.shared.base import Regressor
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.error_keys import RelatedRows
from fitline.api.estimators.shared.input_checks import checked_features, checked_weights
from fitline.api.estimators.shared.sklearn_private import Interval
from fitline.api.estimators.shared.summarized import SummaryRegressor
from fitline.api.estimators.shared.to_onnx import OnnxLine
from fitline.arrays import Floats
from fitline.budgets.solvers import SPARSE_OLS_ITERATES_FROM_COLUMNS
from fitline.errors import FitlineError
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.ols import sparse
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.intervals import classical_intervals
from fitline.linear.ols.records import IntervalTable
from fitline.linear.ols.sandwich import FittedRows, check_same_rows, hc3_pass, with_errors
from fitline.linear.ols.solution import (
    Solution,
    measured_squares,
    singular_directions,
    solve,
    truncated,
)
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, summarize

if TYPE_CHECKING:
    from fitline.api.inference import Statistics


# Nothing of scikit-learn's class is used, but tools such as RANSACRegressor ask for it by type.
@documented
class LinearRegression(SummaryRegressor, linear_model.LinearRegression):  # type: ignore[misc]
    """Ordinary least squares, with standard errors, tests and intervals.

    Minimises ``Σ weight × (y − intercept − Xw)²``. The answer does not depend on the columns' units
    or offsets, and of several best fits it is the one with the shortest coefficients.

    Parameters
    ----------
    tol : float, optional
        Drop the directions whose singular value is below this share of the largest; for large
        sparse input it is the iteration's tolerance. By default only what rounding errors could
        explain is dropped.

    Attributes
    ----------
    $coefficients
    rank_ : int
        The rank of the centred columns. It is not set with `positive`, or after iterating.
    $columns

    Examples
    --------
    >>> import fitline
    >>> model = fitline.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 5, 8])
    >>> model.coef_
    array([2.3])
    >>> model.summary().terms.std_error.round(3)
    array([0.324, 0.173])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "copy_X": ["boolean"],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "n_jobs": [None, Integral],
        "positive": ["boolean"],
    }

    _solution: Solution | None = None
    _unconverged = "Least squares did not converge on these sparse columns. Use Ridge."

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept, self.copy_X, self.tol = fit_intercept, copy_X, tol
        self.n_jobs, self.positive = n_jobs, positive

    def __getstate__(self) -> dict[str, Any]:
        # These are larger than the summary, from which they are soon found again.
        return {**super().__getstate__(), "_solution": None, "_inferences": {}}

    def _solve(self, summary: Summary, rows: WeightedRows | None) -> bool:
        centred = self._centred = self.fit_intercept
        self._inferences: dict[int, Inference] = {}
        self._residual_squares: Floats | None = None
        self._restricted = self.positive
        self.__dict__.pop("rank_", None)
        self._solution = None
        if self.positive:
            return self._solve_positive(summary)
        solution = self._solution = self._solved(summary)
        intercepts, coefficients, rank = solution.intercepts, solution.coefficients, solution.rank
        if self.tol:
            intercepts, coefficients, rank = truncated(summary, solution, self.tol, centred)
        self._set_coefficients(coefficients, intercepts, flat=self._flat)
        self.rank_, self._restricted = rank, rank < solution.rank
        if rows and not solution.trusted:
            self._residual_squares = measured_squares(summary, solution, rows, self.n_jobs)
        return solution.trusted or self._residual_squares is not None

    def _solved(self, summary: Summary) -> Solution:
        """The solution of the summary that `_solve` was last given."""
        return self._solution or solve(summary, fit_intercept=self._centred)

    def _solve_positive(self, summary: Summary) -> bool:
        from fitline.linear.penalized.lasso import fit_nonnegative

        fits = fit_nonnegative(summary, np.zeros(len(summary.y_mean)), self.fit_intercept)
        trusted = True
        if not summary.rows:  # Where no bound binds, least squares' own solver has more digits.
            free = solve(summary, fit_intercept=self.fit_intercept)
            own = (free.coefficients >= 0).all(axis=1)
            fits.intercepts[own] = free.intercepts[own]
            fits.coefficients[own] = free.coefficients[own]
            trusted = not free.factor or free.factor.coefficients_trusted
        return self._keep(fits) and trusted

    def _solve_rows(self, rows: WeightedRows) -> bool:
        if not is_sparse(rows.x) or rows.x.shape[1] < SPARSE_OLS_ITERATES_FROM_COLUMNS:
            return False
        self.__dict__.pop("rank_", None)
        if self.positive:
            return self._solve_positive(summarize(*rows, wide=True, n_jobs=self.n_jobs))
        fits = sparse.solve_by_iteration(rows, self.fit_intercept, self.tol, self.n_jobs)
        return fits is not None and self._keep(fits)

    @property
    def singular_(self) -> Floats:
        """The singular values of the weighted, centred columns, computed when they are read."""
        summary = getattr(self, "_summary", None)
        if summary is None:
            raise AttributeError("singular_ needs a fit on data that is not wide or large sparse")
        values = singular_directions(summary, self._solved(summary), self._centred)[0]
        size = min(summary.count, summary.columns)
        return np.append(values, np.zeros(size))[:size]

    @documented
    def summary(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        level: float = 0.95,
        target: int | None = None,
        errors: str | None = None,
        groups: Any = None,
        time: Any = None,
    ) -> "Statistics":
        """Standard errors, tests and intervals, per term and for the model.

        Parameters
        ----------
        X : array, data frame or sparse matrix, optional
            The training rows, which the model does not keep. Give them again to add robust
            standard errors and the table per row.
        y : array, optional
            Their targets.
        sample_weight : array, optional
            Their weights, as in fitting. They count as precisions.
        level : float, default 0.95
            The level of the confidence intervals.
        target : int, optional
            With several targets, the number of one, from 0.
        errors : str, optional
            What the ``robust_`` columns hold: ``"classical"``, ``"hc3"``, ``"cluster"`` (by
            `groups`), ``"cluster:firm"`` or ``"cluster:firm,year"`` (by columns of `X`, which need
            not have been fitted), or Newey-West as ``"hac"`` or ``"hac:4"``. By default,
            Newey-West with `time`, clustered with `groups`, and otherwise HC3.
        groups : array of shape (rows,) or (rows, 2), optional
            Each row's cluster, one or two ways. For Newey-West, its series within a panel.
        time : array of shape (rows,), optional
            Each row's number or date for Newey-West. By default the rows are in time order.

        Returns
        -------
        Statistics
            Its tables are ``terms``, ``model`` and ``rows``.
        """
        from fitline.api.inference import Statistics

        inference, influence = self._inference(target), None
        usual: Any = "hac" if time is not None else "hc3" if groups is None else "cluster"
        choice = ErrorChoice.parse(errors, "errors") if errors else ErrorChoice(usual)
        if choice != inference.errors:
            inference = replace(inference, errors=choice)
        if X is None:
            if choice.kind != "classical" and (errors or choice.is_dependent):
                raise FitlineError(f"{choice.name} errors need the rows: call summary(X, y, ...).")
            return Statistics(inference, level)
        related = RelatedRows.of(self, X, choice, groups, time)
        data = self._rows_or_source(related.x, y, sample_weight, reset=False)
        if isinstance(data, WeightedRows):
            rows = FittedRows(data.x, data.y[:, target or 0], data.weights)
            sandwich, influence = hc3_pass(inference, rows)
            inference = replace(inference, sandwich=sandwich)
        if influence is None or choice.is_dependent:
            source = related.keyed(data, y, sample_weight, target or 0)
            inference = with_errors(inference, source, related.choice)
        check_same_rows(inference)
        return Statistics(inference, level, influence)

    @documented
    def predict_interval(
        self, X: Any, level: float = 0.95, *, sample_weight: Any = None, target: int | None = None
    ) -> IntervalTable:
        """Predict, with confidence intervals for the mean and prediction intervals for a new row.

        Parameters
        ----------
        level : float, default 0.95
            The level of both intervals.
        sample_weight : array of shape (rows,), optional
            The precisions of the new rows. By default, the average training weight.
        target : int, optional
            With several targets, the number of one, from 0.

        Returns
        -------
        IntervalTable
            For each row: ``prediction``, ``std_error``, ``confidence_lower``, ``confidence_upper``,
            ``prediction_lower`` and ``prediction_upper``.

        Examples
        --------
        >>> import fitline
        >>> model = fitline.LinearRegression().fit([[0], [1], [2], [3]], [1, 3, 5, 8])
        >>> table = model.predict_interval([[4]])
        >>> table.prediction_lower.round(1), table.prediction_upper.round(1)
        (array([7.4]), array([12.6]))
        """
        inference = self._inference(target)
        x = checked_features(self, X, reset=False, finite=True, in_place=True)
        weights = checked_weights(sample_weight, x.shape[0])
        return classical_intervals(inference, x.tocsr() if is_sparse(x) else x, level, weights)

    def _inference(self, target: int | None) -> Inference:
        if "_summary" not in self.__dict__:
            check_is_fitted(self, "_summary")
        summary = self._summary
        if summary is None or summary.rows:
            raise FitlineError(
                "There are no standard errors with more columns than rows, or after iterating on "
                "large sparse input. For the latter, fit with partial_fit, which keeps a summary."
            )
        if self._restricted:
            raise FitlineError(
                "The usual standard errors do not hold for a fit restricted by positive or tol. "
                "Fit without them."
            )
        targets = len(summary.y_mean)
        target = 0 if target is None and targets == 1 else target
        if target is None or not 0 <= target < targets:
            raise FitlineError(f"Choose one target, by a number from target=0 to {targets - 1}.")
        if target not in self._inferences:
            numbered = [f"x{column}" for column in range(summary.columns)]
            solution = self._solved(summary)
            names = getattr(self, "feature_names_in_", numbered)
            found = infer(summary, solution, names, fit_intercept=self._centred, target=target)
            if self._residual_squares is not None:
                found = replace(found, residual_squares=float(self._residual_squares[target]))
            self._inferences[target] = found
        return self._inferences[target]


@documented
class MeanRegressor(OnnxLine, Regressor):
    """The baseline, which predicts the weighted mean of the training targets.

    That is the constant which minimises ``Σ weight × (y − constant)²``. Only the shape of `X` is
    used, so it may hold NaN. There are no parameters.

    Attributes
    ----------
    mean_ : float or array of shape (targets,)
        The weighted mean.
    $columns

    Examples
    --------
    >>> import fitline
    >>> model = fitline.MeanRegressor().fit([[0], [1], [2]], [1, 2, 6])
    >>> model.predict([[9]])
    array([3.])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = tags.input_tags.allow_nan = True
        return tags

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take the mean of these rows alone.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.__dict__.pop("mean_", None)
        return self.partial_fit(X, y, sample_weight)

    @documented
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is the mean of all rows so far.

        Returns
        -------
        self
            The fitted estimator.
        """
        first = "mean_" not in self.__dict__
        _, target, weights = self._fit_input(
            X, y, sample_weight, reset=first, finite=False, in_place=True
        )
        if not first and target.size != len(target) * np.size(self.mean_):
            raise FitlineError(f"y must have {np.size(self.mean_)} targets, as it had before.")
        summary = summarize(np.empty((len(target), 0)), target, weights)
        self._summary: Summary = summary if first else self._summary.merge(summary)
        self.mean_: Any = self._summary.y_mean[0] if target.ndim == 1 else self._summary.y_mean
        return self

    def _line(self) -> tuple[Floats, Floats, bool]:
        return np.zeros((np.size(self.mean_), self.n_features_in_)), self.mean_, False

    @documented
    def predict(self, X: Any) -> Floats:
        """Predict the mean for every row.

        Returns
        -------
        array of shape (rows,) or (rows, targets)
            `mean_`, repeated.
        """
        check_is_fitted(self, "mean_")
        x = checked_features(self, X, reset=False, finite=False, in_place=True)
        return np.full((x.shape[0], *np.shape(self.mean_)), self.mean_)
