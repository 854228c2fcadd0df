"""The lasso and the elastic net, with `alpha` chosen by cross-validation."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fitline.api.estimators.lasso import ElasticNet, L1Regressor, Lasso, alpha_grid
from fitline.api.estimators.shared.base import warn_unless
from fitline.api.estimators.shared.dask_input import RowsOrSource
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.folds import Folds, folds_of, folds_of_source, splits_of
from fitline.api.estimators.shared.penalized import (
    TunedRegressor,
    checked_strengths,
)
from fitline.api.estimators.shared.sklearn_private import Interval
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.evaluation.curve import ErrorCurve, best_curve
from fitline.execution.source import Source
from fitline.execution.threads import run_serially
from fitline.linear.penalized import search
from fitline.linear.penalized.lasso import LassoSolver, prefers_rows
from fitline.linear.penalized.problem import PenalizedProblem

_FOLD_TOLERANCE = 1e-4
"""Where a fold's solver must iterate, its error needs fewer digits than the final fit."""


@documented
class ElasticNetCV(L1Regressor, TunedRegressor):
    """The elastic net with `alpha`, and `l1_ratio` from a list, chosen by cross-validation.

    Minimises the objective of `ElasticNet` on all the rows, at the values with the least held-out
    mean squared error. It takes one target.

    Parameters
    ----------
    l1_ratio : float or list of float, default 0.5
        The lasso's share of the penalty, from 0 to 1, or the shares to try. 0 needs a list of
        `alphas`.

    Attributes
    ----------
    $coefficients
    $lasso_curve
    l1_ratio_ : float
        The chosen share.
    $lasso_solver
    $columns

    Examples
    --------
    >>> import fitline
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 4))
    >>> y = 3 * X[:, 0] + random.normal(size=200)
    >>> model = fitline.ElasticNetCV(l1_ratio=[0.5, 0.9]).fit(X, y)
    >>> model.l1_ratio_, round(float(model.coef_[0]))
    (0.9, 3)
    """

    _takes_several_targets = False
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **L1Regressor._parameter_constraints,
        "l1_ratio": [Interval(Real, 0, 1, closed="both"), "array-like"],
        "eps": [Interval(Real, 0, 1, closed="right"), None],
        "alphas": [Interval(Integral, 1, None, closed="left"), "array-like", None],
        "cv": ["cv_object"],
        "verbose": ["verbose"],
        "n_jobs": [Integral, None],
        "one_standard_error": ["boolean"],
    }
    path = staticmethod(ElasticNet.path)

    def __init__(
        self, *, l1_ratio: Any = 0.5, eps: float | None = None, alphas: Any = None,
        fit_intercept: bool = True, precompute: Any = "auto", max_iter: int | None = None,
        tol: float | None = None, cv: Any = None, copy_X: bool = True, verbose: Any = 0,
        n_jobs: int | None = None, positive: bool = False, random_state: Any = None,
        selection: str = "cyclic", one_standard_error: bool = False,
    ) -> None:  # fmt: skip
        self.l1_ratio, self.eps, self.alphas, self.cv = l1_ratio, eps, alphas, cv
        self.fit_intercept, self.positive = fit_intercept, positive
        self.precompute, self.max_iter, self.copy_X, self.tol = precompute, max_iter, copy_X, tol
        self.verbose, self.n_jobs, self.random_state = verbose, n_jobs, random_state
        self.selection, self.one_standard_error = selection, one_standard_error

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, then fit all the rows with it. They may be a Dask array or frame.

        Parameters
        ----------
        y : array of shape (rows,)
            The target.

        Returns
        -------
        self
            The fitted estimator.
        """
        data = self._rows_or_source(X, y, sample_weight)
        if self.n_jobs == 1:  # The solvers would otherwise start threads of their own.
            return run_serially(self._fit, data, groups)
        return self._fit(data, groups)

    def _fit(self, data: RowsOrSource, groups: Any) -> Self:
        if isinstance(data, Source):
            folds = folds_of_source(data, self.cv, groups)
        else:
            splits = splits_of(self.cv, data.x, data.y, groups)
            keep_rows = prefers_rows(data.x, search.POINTS)
            folds = folds_of(data, splits, keep_rows=keep_rows, n_jobs=self.n_jobs)
        ratios = checked_strengths(self.l1_ratio, "l1_ratio")
        if ratios.max() > 1:
            raise FitlineError(f"l1_ratio must be from 0 to 1, but has {ratios.max():g}.")
        whole, *trains = search.over_splits(
            self._problem, [folds.whole, *folds.trains], self.n_features_in_, self.n_jobs
        )
        curves = self._curves(whole, trains, folds, ratios)
        winner = best_curve(curves)
        curve, self.l1_ratio_ = curves[winner], float(ratios[winner])
        self.alpha_ = float(curve.values[curve.best(one_standard_error=self.one_standard_error)])
        self.mse_path_ = np.squeeze([curve.errors.T for curve in curves])
        given = not (self.alphas is None or isinstance(self.alphas, Integral))
        grids = np.array([curve.values for curve in curves])
        self.alphas_ = grids[0] if given or len(grids) == 1 else grids
        path, gaps, self.n_iter_ = self._solve_path(whole, self.l1_ratio_, np.array([self.alpha_]))
        self._set_coefficients(path.coefficients, path.intercepts, flat=True)
        self.dual_gap_ = gaps[0]
        return self

    def _curves(
        self,
        whole: PenalizedProblem,
        trains: Sequence[PenalizedProblem],
        folds: Folds,
        ratios: Floats,
    ) -> list[ErrorCurve]:
        curves, scorers, limits = [], [], self._limits(_FOLD_TOLERANCE)
        for penalty in map(self._penalty, ratios):
            solvers = [LassoSolver(train, penalty, limits=limits) for train in trains]
            paths = [solver.advance for solver in solvers]
            errors_at = search.held_out_errors(paths, folds.tests, whole.columns, self.n_jobs)
            grid = alpha_grid(whole, penalty, self.alphas, self.eps)
            widens = self.alphas is None and self.eps is None
            curve = search.widened(errors_at, grid) if widens else ErrorCurve(grid, errors_at(grid))
            curves.append(curve)
            scorers.append(errors_at)
            warn_unless(all(solver.converged for solver in solvers))
        # `mse_path_` is one array, so every ratio goes as far as the one that went furthest.
        points = max(len(curve.values) for curve in curves)
        return [
            search.continued(curve, errors_at, points - len(curve.values))
            for curve, errors_at in zip(curves, scorers, strict=True)
        ]


@documented
class LassoCV(ElasticNetCV):
    """The lasso with `alpha` chosen by cross-validation.

    Minimises ``‖y − intercept − Xw‖² / 2n + alpha ‖w‖₁`` on all the rows, at the `alpha` with the
    least held-out mean squared error. It takes one target.

    Attributes
    ----------
    $coefficients
    $lasso_curve
    l1_ratio, l1_ratio_ : float
        Always 1: this is `ElasticNetCV` without the squared penalty.
    $lasso_solver
    $columns

    Examples
    --------
    >>> import fitline
    >>> import numpy as np
    >>> random = np.random.default_rng(0)
    >>> X = random.normal(size=(200, 4))
    >>> y = 3 * X[:, 0] + random.normal(size=200)
    >>> model = fitline.LassoCV(one_standard_error=True).fit(X, y)
    >>> model.coef_.nonzero()[0]
    array([0])
    """

    path = staticmethod(Lasso.path)

    def __init__(
        self, *, eps: float | None = None, alphas: Any = None, fit_intercept: bool = True,
        precompute: Any = "auto", max_iter: int | None = None, tol: float | None = None,
        copy_X: bool = True, cv: Any = None, verbose: Any = False, n_jobs: int | None = None,
        positive: bool = False, random_state: Any = None, selection: str = "cyclic",
        one_standard_error: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(
            l1_ratio=1.0, eps=eps, alphas=alphas, fit_intercept=fit_intercept, cv=cv, tol=tol,
            precompute=precompute, max_iter=max_iter, copy_X=copy_X, verbose=verbose, n_jobs=n_jobs,
            positive=positive, random_state=random_state, selection=selection,
            one_standard_error=one_standard_error,
        )  # fmt: skip
