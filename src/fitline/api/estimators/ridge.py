"""Ridge regression, with `alpha` given or cross-validated."""

from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from fitline.api.estimators.shared.dask_input import RowsOrSource
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.folds import refuse_groups
from fitline.api.estimators.shared.penalized import (
    PenalizedRegressor,
    TunedRegressor,
    checked_strengths,
)
from fitline.api.estimators.shared.ridge_losses import (
    AlphaSearch,
    FoldLosses,
    LeaveOneOutLosses,
    Scoring,
)
from fitline.api.estimators.shared.sklearn_private import Interval, StrOptions
from fitline.api.estimators.shared.summarized import SummaryRegressor
from fitline.arrays import Floats, weights_or_ones
from fitline.errors import FitlineError
from fitline.evaluation.curve import ErrorCurve
from fitline.execution.source import Source
from fitline.linear.fits import TargetFits
from fitline.linear.penalized import search
from fitline.linear.penalized.lasso import fit_nonnegative, prefers_rows
from fitline.linear.penalized.problem import SolverLimits
from fitline.linear.penalized.ridge import each_target, ridge_of_rows, ridge_of_summary
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows

_SOLVERS = {"auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"}


@documented
class Ridge(PenalizedRegressor, SummaryRegressor):
    """Least squares with a penalty on the squared coefficients.

    Minimises ``Σ weight × (y − intercept − Xw)² + alpha ‖w‖₂²``, on the columns as they are given.

    Parameters
    ----------
    alpha : float or array of shape (targets,), default 1
        The strength of the penalty. At 0 this is least squares.
    max_iter : int, optional
        The most steps of an iterative solver, which only large sparse input needs.
    tol : float, optional
        That solver's relative tolerance: by default 1e-9, or 1e-6 with `positive`.
    solver : str, default "auto"
        Any of scikit-learn's names. It changes nothing: the shape of `X` picks the solver.

    Attributes
    ----------
    $coefficients
    solver_ : {"cholesky", "sparse_cg", "active_set"}
        The kind of solver that was used.
    n_iter_ : array of shape (targets,)
        The steps of conjugate gradients, or 1 for any other solver.
    $columns

    Examples
    --------
    >>> import fitline
    >>> model = fitline.Ridge(alpha=5).fit([[0], [1], [2], [3]], [1, 3, 5, 7])
    >>> model.coef_
    array([1.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PenalizedRegressor._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
        "solver": [StrOptions(_SOLVERS)],
    }

    def __init__(
        self, alpha: Any = 1.0, *, fit_intercept: bool = True, copy_X: bool = True,
        max_iter: int | None = None, tol: float | None = None, solver: str = "auto",
        positive: bool = False, random_state: Any = None,
    ) -> None:  # fmt: skip
        self.alpha, self.fit_intercept, self.positive = alpha, fit_intercept, positive
        self.copy_X, self.max_iter, self.tol = copy_X, max_iter, tol
        self.solver, self.random_state = solver, random_state

    def _alphas(self, targets: int) -> Floats:
        alphas = checked_strengths(self.alpha, "alpha")
        if len(alphas) not in (1, targets):
            raise FitlineError(f"There are {len(alphas)} values of alpha for {targets} targets.")
        return alphas.repeat(targets // len(alphas))

    def _solve(self, summary: Summary, rows: WeightedRows | None) -> bool:
        alphas, centred = self._alphas(len(summary.y_mean)), self.fit_intercept
        if self.positive:
            return self._keep(fit_nonnegative(summary, alphas, centred, self._limits()))
        return self._keep(ridge_of_summary(summary, alphas, fit_intercept=centred, rows=rows))

    def _solve_rows(self, rows: WeightedRows) -> bool:
        alphas, centred = self._alphas(rows.y.shape[1]), self.fit_intercept
        if self.positive:
            on_rows = is_sparse(rows.x) and prefers_rows(rows.x, 1)
            return on_rows and self._keep(fit_nonnegative(rows, alphas, centred, self._limits()))
        fits = ridge_of_rows(rows, alphas, fit_intercept=centred, limits=self._limits())
        return fits is not None and self._keep(fits)

    def _limits(self) -> SolverLimits:
        return SolverLimits(self.tol, self.max_iter)

    def _keep(self, fits: TargetFits) -> bool:
        self.n_iter_ = np.full(len(fits.intercepts), max(fits.steps, 1))
        self.solver_ = "active_set" if self.positive else "sparse_cg" if fits.steps else "cholesky"
        return super()._keep(fits)


@documented
class RidgeCV(TunedRegressor):
    """Ridge regression with `alpha` chosen by leave-one-out or cross-validation.

    Minimises ``Σ weight × (y − intercept − Xw)² + alpha ‖w‖₂²`` on all the rows, at the `alpha`
    that scores best on held-out ones.

    Parameters
    ----------
    alphas : float or array, optional
        The values to try. By default the range comes from the data, and grows while the best is at
        its edge.
    scoring : str or callable, optional
        A scikit-learn scorer. By default, minus the squared error for leave-one-out, and R² for
        `cv`.
    cv : int, splitter or list of (train, test) indices, optional
        How to split the rows. By default each row is left out in turn, which needs no refits.
    gcv_mode : {"auto", "svd", "eigen"}, optional
        Changes nothing: the shape of `X` picks the decomposition.
    store_cv_results : bool, default False
        Keep `cv_results_`. It needs ``cv=None``.
    alpha_per_target : bool, default False
        Choose an `alpha` for each target. It needs ``cv=None``.

    Attributes
    ----------
    $coefficients
    alpha_ : float or array of shape (targets,)
        The chosen `alpha`. Of values whose scores only rounding parts, it is the largest.
    alphas_ : array
        The values that were tried.
    best_score_ : float or array of shape (targets,)
        The held-out score at `alpha_`.
    cv_results_ : array of shape (rows, alphas) or (rows, targets, alphas)
        If kept, each left-out row's weighted squared error or, with `scoring`, its prediction.
    $columns

    Examples
    --------
    >>> import fitline
    >>> model = fitline.RidgeCV(alphas=[0.1, 1, 10]).fit([[0], [1], [2], [3]], [1, 4, 3, 7])
    >>> model.alpha_
    0.1
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alphas": ["array-like", Interval(Real, 0, None, closed="neither"), None],
        "fit_intercept": ["boolean"],
        "scoring": [str, callable, None],
        "cv": ["cv_object"],
        "gcv_mode": [StrOptions({"auto", "svd", "eigen"}), None],
        "store_cv_results": ["boolean"],
        "alpha_per_target": ["boolean"],
    }

    def __init__(
        self, alphas: Any = None, *, fit_intercept: bool = True, scoring: Any = None,
        cv: Any = None, gcv_mode: str | None = None, store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:  # fmt: skip
        self.alphas, self.fit_intercept, self.scoring, self.cv = alphas, fit_intercept, scoring, cv
        self.gcv_mode, self.store_cv_results = gcv_mode, store_cv_results
        self.alpha_per_target = alpha_per_target

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose `alpha`, then fit all the rows with it. They may be a Dask array or frame.

        Returns
        -------
        self
            The fitted estimator.
        """
        data, scoring = self._rows_or_source(X, y, sample_weight), None
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            raise FitlineError("store_cv_results and alpha_per_target need cv=None.")
        if self.scoring is not None:
            scoring = Scoring(self.scoring, _in_memory(data), self.alpha_per_target, self._model_of)
        given = None if self.alphas is None else checked_strengths(self.alphas, "alphas")
        request = AlphaSearch(data, self.fit_intercept, given, scoring)
        judge: LeaveOneOutLosses | FoldLosses
        if self.cv is None:
            refuse_groups(groups)
            judge = LeaveOneOutLosses(request)
        else:
            judge = FoldLosses(request, self.cv, groups)
        self._choose(judge, given)
        if self.store_cv_results and isinstance(judge, LeaveOneOutLosses):
            rows = _in_memory(data)
            results = judge.residuals(rows, self.alphas_)
            weights = weights_or_ones(rows.weights, len(rows.y))[:, None, None]
            results = rows.y[..., None] - results if scoring else weights * results**2
            self.cv_results_ = results[:, 0] if self._flat else results
        alphas, fit = np.resize(self.alpha_, len(judge.problem.y_mean)), None
        if isinstance(judge.whole, Summary):
            at_hand = data if isinstance(data, WeightedRows) else None
            fit = ridge_of_summary(
                judge.whole, alphas, fit_intercept=self.fit_intercept, rows=at_hand
            )
        elif isinstance(judge, LeaveOneOutLosses) and judge.problem.count <= judge.problem.columns:
            fit = each_target(judge.spectrum, alphas)
        if fit and fit.trusted:
            self._set_coefficients(fit.coefficients, fit.intercepts, flat=self._flat)
        else:
            model = Ridge(alphas, fit_intercept=self.fit_intercept).fit(X, y, sample_weight)
            self.coef_, self.intercept_ = model.coef_, model.intercept_
        return self

    def _choose(self, judge: LeaveOneOutLosses | FoldLosses, grid: Floats | None) -> None:
        if grid is None:
            grid = search.ridge_grid(judge.problem, judge.points) * judge.problem.weight
            curve = search.widened(judge.losses, grid, upward=True)
        else:
            curve = ErrorCurve(grid, judge.losses(grid))
        self.alphas_, best = curve.values, curve.best()
        perfect = 1 if self.cv is not None and self.scoring is None else 0
        self.alpha_: Any = float(curve.values[best])
        self.best_score_: Any = perfect - float(curve.mean[best])
        if self.alpha_per_target and len(curve.errors) > 1:
            bests = curve.best_by_split()  # By leave-one-out, a row of errors is a target's.
            self.alpha_, self.best_score_ = curve.values[bests], -curve.errors[:, bests].diagonal()

    def _model_of(self, alpha: float, coefficients: Floats, intercepts: Floats) -> Ridge:
        model = Ridge(alpha, fit_intercept=self.fit_intercept)
        model.n_features_in_ = self.n_features_in_
        model._set_coefficients(coefficients, intercepts, flat=self._flat)
        return model


def _in_memory(data: RowsOrSource) -> WeightedRows:
    if isinstance(data, Source):
        raise FitlineError("scoring and store_cv_results need the rows in memory, not on Dask.")
    return data
