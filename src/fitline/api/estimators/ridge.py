"""Ridge regression, with `alpha` given or cross-validated."""

from collections.abc import Callable
from inspect import signature
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils._param_validation import Interval, StrOptions

from fitline.api.estimators._folds import Data, folds_of, folds_of_source, splits_of
from fitline.api.estimators._penalized import (
    PenalizedRegressor,
    TunedRegressor,
    checked_strengths,
    warn_unless,
)
from fitline.api.estimators._summarized import SummaryRegressor
from fitline.api.estimators._summarized import _is_flat as is_flat
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear import leave_one_out, search
from fitline.linear.columns import is_sparse
from fitline.linear.lasso import LassoSolver, Penalty, prefers_rows
from fitline.linear.problem import Path, Problem, Stopping, problem_of
from fitline.linear.ridge import (
    RidgeFit,
    needs_gradients,
    path_solver,
    ridge_of_rows,
    ridge_of_summary,
)
from fitline.linear.spectrum import LARGEST_SIDE, decompose
from fitline.linear.summary import Rows, Summary, is_wide, summarize

_SOLVERS = {"auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"}
_POINTS_BY_GRADIENTS = 20


class Ridge(PenalizedRegressor, SummaryRegressor):
    """Minimises `Σ weight × (y − intercept − Xw)² + alpha ‖w‖₂²`.

    The parameters are scikit-learn's, and `alpha` may have an entry for each target. Whichever
    `solver` is named, the answer is the exact one; `tol` and `max_iter` apply only to large sparse
    input. `partial_fit` gives the fit to all the rows so far.

    Examples
    --------
    >>> Ridge(alpha=5).fit([[0], [1], [2], [3]], [1, 3, 5, 7]).coef_
    array([1.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "alpha": [Interval(Real, 0, None, closed="left"), "array-like"],
        "fit_intercept": ["boolean"],
        "copy_X": ["boolean"],
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "solver": [StrOptions(_SOLVERS)],
        "positive": ["boolean"],
        "random_state": ["random_state"],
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

    def _solve(self, summary: Summary) -> bool:
        alphas = self._alphas(len(summary.y_mean))
        if self.positive:
            return self._keep(self._nonnegative(summary, alphas))
        return self._keep(ridge_of_summary(summary, alphas, fit_intercept=self.fit_intercept))

    def _solve_rows(self, rows: Rows) -> bool:
        alphas, stopping = self._alphas(rows.y.shape[1]), Stopping(self.tol, self.max_iter)
        if self.positive:
            on_rows = is_sparse(rows.x) and prefers_rows(rows.x, 1)
            return on_rows and self._keep(self._nonnegative(rows, alphas))
        fit = ridge_of_rows(rows, alphas, fit_intercept=self.fit_intercept, stopping=stopping)
        return fit is not None and self._keep(fit)

    def _nonnegative(self, data: Data, alphas: Floats) -> RidgeFit:
        problem = problem_of(data, fit_intercept=self.fit_intercept)
        penalty, stopping = Penalty(0, 1, True), Stopping(self.tol, self.max_iter)
        solvers = [
            LassoSolver(problem, penalty, target=at, stopping=stopping) for at in range(len(alphas))
        ]
        l2 = alphas[:, None] / problem.weight
        paths = [solver.advance(strength) for solver, strength in zip(solvers, l2, strict=True)]
        return RidgeFit.of(paths, converged=all(solver.converged for solver in solvers))

    def _keep(self, fit: RidgeFit) -> bool:
        warn_unless(fit.converged)
        self._set_coefficients(fit.coefficients, fit.intercepts, flat=self._flat)
        self.n_iter_ = np.full(len(fit.intercepts), max(fit.steps, 1))
        self.solver_ = "active_set" if self.positive else "sparse_cg" if fit.steps else "cholesky"
        return fit.trusted


class _GivenPredictions(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge leave-one-out predictions, which no one model makes."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


Losses = Callable[[Floats], Floats]
"""From alphas to a row of losses for each target or split. A loss is minus a score."""


class RidgeCV(TunedRegressor):
    """Ridge with `alpha` chosen by leave-one-out or, given `cv`, by the R² on its splits.

    The parameters are scikit-learn's. By default the range of `alphas` comes from the data, and
    grows while the best is at its edge; `alphas_` holds those that were tried.

    Examples
    --------
    >>> RidgeCV(alphas=[0.1, 1, 10]).fit([[0], [1], [2], [3]], [1, 4, 3, 7]).alpha_
    1.0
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`groups` go to a `cv` that needs them."""
        data = self._rows_or_source(X, y, sample_weight)
        self._flat = is_flat(y)
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            raise FitlineError("store_cv_results and alpha_per_target need cv=None.")
        if isinstance(data, Source) and (self.store_cv_results or self.scoring is not None):
            raise FitlineError("store_cv_results and scoring need the rows in memory, not on Dask.")
        if self.cv is None and groups is not None:
            raise FitlineError("groups needs a cv that uses them, such as cv=GroupKFold(5).")
        whole = self._by_leaving_out(data) if self.cv is None else self._by_splits(data, groups)
        alphas = np.resize(
            self.alpha_, len(whole.y_mean if isinstance(whole, Summary) else whole.y.T)
        )
        if isinstance(whole, Summary):
            fit = ridge_of_summary(whole, alphas, fit_intercept=self.fit_intercept)
        if isinstance(whole, Summary) and fit.trusted:
            self._set_coefficients(fit.coefficients, fit.intercepts, flat=self._flat)
        else:
            model = Ridge(alphas, fit_intercept=self.fit_intercept).fit(X, y, sample_weight)
            self.coef_, self.intercept_ = model.coef_, model.intercept_
        return self

    def _problem(self, data: Data) -> Problem:
        return problem_of(data, fit_intercept=self.fit_intercept)

    def _curve(self, losses: Losses, problem: Problem, points: int = search.POINTS) -> search.Curve:
        if self.alphas is None:
            grid = search.ridge_grid(problem, points) * problem.weight
            curve = search.widened(losses, grid, upward=True)
        else:
            grid = checked_strengths(self.alphas, "alphas")
            if self.cv is None and not grid.all():
                raise FitlineError("For leave-one-out, alphas must be above 0.")
            curve = search.Curve(grid, losses(grid))
        self.alphas_, best = curve.strengths, curve.best()
        self.alpha_: Any = float(curve.strengths[best])
        self.best_score_: Any = -float(curve.mean[best])
        return curve

    def _score(self, model: Any, x: Any, y: Floats, weights: Floats | None) -> float:
        scorer = check_scoring(model, self.scoring)
        metric = getattr(scorer, "_score_func", scorer)
        weighted = weights is not None and "sample_weight" in signature(metric).parameters
        y = y[:, 0] if y.shape[1] == 1 else y
        return float(scorer(model, x, y, **({"sample_weight": weights} if weighted else {})))

    def _by_leaving_out(self, data: Rows | Source[Rows]) -> Data:
        whole: Data
        if isinstance(data, Source):
            whole = data.reduce(lambda rows: summarize(*rows), Summary.merge)
        elif min(data.x.shape) > LARGEST_SIDE:
            raise FitlineError(
                f"Leave-one-out takes at most {LARGEST_SIDE:,} rows or that many columns, and X is "
                f"{data.x.shape[0]:,} × {data.x.shape[1]:,}. Give cv=5."
            )
        else:
            whole = data if is_wide(*data.x.shape) else summarize(*data)
        problem = self._problem(whole)
        if problem.count < 2:
            raise FitlineError(
                "Leave-one-out needs 2 rows of positive weight, not 1 sample or none."
            )
        spectrum, source = decompose(problem), data if isinstance(data, Source) else Source([data])

        def squared_errors(alphas: Floats) -> Floats:
            l2 = alphas / problem.weight
            return source.reduce(lambda r: leave_one_out.squared_errors(spectrum, r, l2), np.add)

        def residuals(alphas: Floats) -> Floats:
            assert isinstance(data, Rows)
            return leave_one_out.residuals(spectrum, data, alphas / problem.weight)

        def losses(alphas: Floats) -> Floats:
            if self.scoring is None:
                return squared_errors(alphas) / (
                    len(data.y) if isinstance(data, Rows) else problem.count
                )
            assert isinstance(data, Rows)
            runs = np.array_split(alphas, min(len(alphas), 1 + len(alphas) * data.y.size // 10**7))
            each = (part for run in runs for part in np.moveaxis(residuals(run), 2, 0))
            return -np.array([self._scores_left_out(data, part) for part in each]).T

        curve = self._curve(losses, problem)
        if self.alpha_per_target and len(curve.errors) > 1:
            self.alpha_ = curve.strengths[curve.errors.argmin(axis=1)]
            self.best_score_ = -curve.errors.min(axis=1)
        if self.store_cv_results:
            assert isinstance(data, Rows)
            results = residuals(curve.strengths)
            weights = 1 if data.weights is None else data.weights[:, None, None]
            results = weights * results**2 if self.scoring is None else data.y[..., None] - results
            self.cv_results_ = results[:, 0] if self._flat else results
        return whole

    def _scores_left_out(self, rows: Rows, residuals: Floats) -> list[float]:
        predicted, targets = rows.y - residuals, rows.y.shape[1]
        columns = range(targets) if self.alpha_per_target or targets == 1 else None
        if columns is None:
            return [self._score(_GivenPredictions(), predicted, rows.y, rows.weights)]
        return [
            self._score(_GivenPredictions(), predicted[:, at], rows.y[:, [at]], rows.weights)
            for at in columns
        ]

    def _by_splits(self, data: Rows | Source[Rows], groups: Any) -> Data:
        iterative = isinstance(data, Rows) and needs_gradients(data.x)
        if isinstance(data, Source):
            folds = folds_of_source(data, self.cv, groups)
        else:
            splits = splits_of(self.cv, data.x, data.y[:, 0] if self._flat else data.y, groups)
            folds = folds_of(data, splits, keep_rows=iterative or is_wide(*data.x.shape))
            held = [] if self.scoring is None else [test for _, test in splits.weights(data)]
        whole = self._problem(folds.whole)
        targets = range(len(whole.y_mean))
        solvers = search.over_splits(
            lambda train: path_solver(self._problem(train)), folds.trains, whole.columns
        )

        def split_losses(split: int, alphas: Floats) -> Floats:
            solver, test = solvers[split], folds.tests[split]
            paths = [solver.solve(alphas / solver.problem.weight, target) for target in targets]
            if self.scoring is not None:
                assert isinstance(data, Rows)
                return -self._scores_held_out(paths, alphas, data, held[split])
            # R² is undefined on a constant, so such a split is measured by the spread of all rows.
            spread = _variances(test)
            spread = np.where(spread > 0, spread, np.where(whole.yy > 0, whole.yy, 1))
            errors = [paths[at].mean_squared_errors(test, at) / spread[at] for at in targets]
            return np.asarray(np.mean(errors, axis=0))

        def losses(alphas: Floats) -> Floats:
            rows = search.over_splits(
                lambda split: split_losses(split, alphas), range(len(solvers)), whole.columns,
                None if self.scoring is None else 1,
            )  # fmt: skip
            return np.array(rows)

        self._curve(losses, whole, _POINTS_BY_GRADIENTS if iterative else search.POINTS)
        self.best_score_ += self.scoring is None
        return folds.whole

    def _scores_held_out(
        self, paths: list[Path], alphas: Floats, rows: Rows, held: Floats
    ) -> Floats:
        chosen = np.flatnonzero(held)
        x = rows.x[chosen] if is_sparse(rows.x) else np.asarray(rows.x[chosen])
        weights = None if rows.weights is None and held.max() == 1 else held[chosen]
        intercepts = np.array([path.intercepts for path in paths])
        coefficients, scores = (
            np.array([path.coefficients for path in paths]),
            np.empty(len(alphas)),
        )
        for at, alpha in enumerate(alphas):
            model = Ridge(alpha, fit_intercept=self.fit_intercept)
            model.n_features_in_ = self.n_features_in_
            model._set_coefficients(coefficients[:, at], intercepts[:, at], flat=self._flat)
            scores[at] = self._score(model, x, rows.y[chosen], weights)
        return scores


def _variances(test: Data) -> Floats:
    if not isinstance(test, Summary):
        test = summarize(np.empty((len(test.y), 0)), test.y, test.weights)
    return test.yy / test.weight
