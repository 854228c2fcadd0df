"""The lasso and the elastic net, with `alpha` given."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np

from fitline.api.estimators.shared.base import warn_unless
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.folds import Data
from fitline.api.estimators.shared.penalized import (
    PenalizedRegressor,
    checked_strengths,
)
from fitline.api.estimators.shared.sklearn_private import Interval, StrOptions
from fitline.api.estimators.shared.summarized import SummaryRegressor
from fitline.arrays import Floats, weights_or_ones
from fitline.errors import FitlineError
from fitline.linear.fits import TargetFits
from fitline.linear.penalized import search
from fitline.linear.penalized.lasso import LassoSolver, Penalty, prefers_rows
from fitline.linear.penalized.problem import Path, PenalizedProblem, SolverLimits, problem_of
from fitline.linear.penalized.ridge import ridge_of_rows, ridge_of_summary
from fitline.linear.summary.moments import Summary, WeightedRows


class L1Regressor(PenalizedRegressor):
    """What the classes with the lasso's penalty share."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **PenalizedRegressor._parameter_constraints,
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "precompute": ["boolean", StrOptions({"auto"}), "array-like"],
        "selection": [StrOptions({"cyclic", "random"})],
    }
    max_iter: int | None
    tol: float | None
    positive: bool

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a CSR array, with a row for each target."""
        from scipy.sparse import csr_array

        return csr_array(np.atleast_2d(self.coef_))

    def _problem(self, data: Data) -> PenalizedProblem:
        return problem_of(data, fit_intercept=self.fit_intercept)

    def _penalty(self, l1_ratio: float) -> Penalty:
        return Penalty(float(l1_ratio), 1 - float(l1_ratio), self.positive)

    def _limits(self, tolerance: float | None = None) -> SolverLimits:
        return SolverLimits(tolerance if self.tol is None else max(self.tol, 1e-13), self.max_iter)

    def _solve_path(
        self, problem: PenalizedProblem, l1_ratio: float, alphas: Floats, target: int = 0,
        start: Floats | None = None,
    ) -> tuple[Path, Floats, int]:  # fmt: skip
        """The fits, their duality gaps and the steps taken."""
        penalty, limits = self._penalty(l1_ratio), self._limits()
        solver = LassoSolver(problem, penalty, target=target, start=start, limits=limits)
        path = solver.advance(alphas)
        warn_unless(solver.converged)
        return path, solver.gaps(path, alphas), max(solver.steps, 1)


@documented
class ElasticNet(L1Regressor, SummaryRegressor):
    """Least squares with both the lasso's penalty and ridge's.

    Minimises ``‖y − intercept − Xw‖² / 2n + alpha × (l1_ratio ‖w‖₁ + ½ (1 − l1_ratio) ‖w‖₂²)``,
    where with weights the first term is half the weighted mean. The solution is exact unless there
    are thousands of non-zero coefficients. Of equally good solutions it is the shortest.

    Parameters
    ----------
    alpha : float, default 1
        The strength of the penalty. At 0 this is least squares.

    Attributes
    ----------
    $coefficients
    $lasso_solver
    $columns

    Examples
    --------
    >>> import fitline
    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]
    >>> model = fitline.ElasticNet(alpha=0.5).fit(X, y)
    >>> model.coef_
    array([1.5, 0. ])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **L1Regressor._parameter_constraints,
        "alpha": [Interval(Real, 0, None, closed="left")],
        "warm_start": ["boolean"],
    }

    def __init__(
        self, alpha: float = 1.0, *, l1_ratio: float = 0.5, fit_intercept: bool = True,
        precompute: Any = False, max_iter: int | None = None, copy_X: bool = True,
        tol: float | None = None, warm_start: bool = False, positive: bool = False,
        random_state: Any = None, selection: str = "cyclic",
    ) -> None:  # fmt: skip
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.precompute, self.max_iter, self.copy_X, self.tol = precompute, max_iter, copy_X, tol
        self.warm_start, self.positive = warm_start, positive
        self.random_state, self.selection = random_state, selection

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to these rows alone, which may also be a Dask array or frame.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, y, sample_weight)

    def _is_ridge(self) -> bool:
        return not (self.alpha * self.l1_ratio or self.positive)

    def _solve(self, summary: Summary, rows: WeightedRows | None) -> bool:
        if not self._is_ridge():
            return self._solve_problem(self._problem(summary))
        alphas = np.full(len(summary.y_mean), self.alpha * summary.weight)
        fits = ridge_of_summary(summary, alphas, fit_intercept=self.fit_intercept, rows=rows)
        return self._keep(fits)

    def _solve_rows(self, rows: WeightedRows) -> bool:
        targets = rows.y.shape[1]
        if not self._is_ridge():
            return prefers_rows(rows.x, targets) and self._solve_problem(self._problem(rows))
        weight = weights_or_ones(rows.weights, len(rows.y)).sum()
        alphas, limits = np.full(targets, self.alpha * weight), self._limits()
        fit = ridge_of_rows(rows, alphas, fit_intercept=self.fit_intercept, limits=limits)
        return fit is not None and self._keep(fit)

    def _solve_problem(self, problem: PenalizedProblem) -> bool:
        targets, alphas = len(problem.y_mean), np.array([self.alpha], np.float64)
        last = np.atleast_2d(getattr(self, "coef_", []))
        warm = self.warm_start and last.shape == (targets, problem.columns)

        def follow(target: int) -> tuple[Path, Floats, int]:
            start = last[target] if warm else None
            return self._solve_path(problem, self.l1_ratio, alphas, target, start)

        paths, gaps, steps = zip(
            *search.over_splits(follow, range(targets), problem.columns), strict=True
        )
        return self._keep(
            TargetFits.of([path.last for path in paths]), np.concatenate(gaps), list(steps)
        )

    def _keep(self, fits: TargetFits, gaps: Any = None, steps: Any = None) -> bool:
        if gaps is None:
            gaps = np.zeros(len(fits.intercepts))
            steps = [max(fits.steps, 1)] * len(gaps)
        self.dual_gap_, self.n_iter_ = (gaps[0], steps[0]) if len(gaps) == 1 else (gaps, steps)
        return super()._keep(fits)

    @staticmethod
    @documented
    def path(
        X: Any, y: Any, *, l1_ratio: float = 0.5, eps: float = 1e-3, alphas: Any = None,
        coef_init: Any = None, sample_weight: Any = None, return_n_iter: bool = False,
        Xy: Any = None, verbose: Any = False, check_input: bool = True,
        **parameters: Any,
    ) -> tuple[Any, ...]:  # fmt: skip
        """The coefficients at each of a falling series of alphas, with no intercept.

        Parameters
        ----------
        y : array of shape (rows,)
            The target.
        eps : float, default 1e-3
            The smallest `alpha` as a share of the one that leaves every coefficient at 0.
        alphas : int or array, optional
            The values of `alpha`, or how many. By default 100.
        coef_init : array of shape (columns,), optional
            The coefficients to start from.
        return_n_iter : bool, default False
            Also return the solver's steps.
        Xy : array, optional
            Changes nothing: the products are always made from `X` and `y`.
        parameters : keywords
            More of `ElasticNet`'s, such as `positive` and `tol`.

        Returns
        -------
        alphas : array
            Falling.
        coefficients : array of shape (columns, alphas)
            The solution at each.
        dual_gaps : array of shape (alphas,)
            How far each objective can be above its minimum.
        steps : list of int
            Only with `return_n_iter`: the mean steps for an `alpha`, repeated for each.
        """
        model = ElasticNet(l1_ratio=l1_ratio, fit_intercept=False, **parameters)
        data = model._rows_or_source(X, y, sample_weight)
        if isinstance(data, WeightedRows) and prefers_rows(data.x, search.POINTS):
            problem = model._problem(data)
        else:
            problem = model._problem(model._summarize(data, exact=False, wide=False))
        start = None if coef_init is None else np.asarray(coef_init, np.float64).ravel()
        if start is not None and not (len(start) == problem.columns and np.isfinite(start).all()):
            raise FitlineError(f"coef_init must be {problem.columns} finite numbers.")
        grid = alpha_grid(problem, model._penalty(l1_ratio), alphas, eps)
        path, gaps, steps = model._solve_path(problem, l1_ratio, grid, 0, start)
        mean_steps = [-(-steps // len(grid))] * len(grid)
        return (grid, path.coefficients.T, gaps, mean_steps)[: 3 + return_n_iter]


def alpha_grid(
    problem: PenalizedProblem, penalty: Penalty, alphas: Any, eps: float | None
) -> Floats:
    """The falling alphas that `alphas` and `eps` ask for."""
    if (targets := len(problem.y_mean)) > 1:
        raise FitlineError(f"y must be one target, but has {targets}. Fit each in turn.")
    if not (alphas is None or isinstance(alphas, Integral)):
        return np.sort(checked_strengths(alphas, "alphas"))[::-1]
    if not penalty.l1:
        raise FitlineError("With l1_ratio=0 no alpha gives all zeros. Give alphas, or use RidgeCV.")
    if alphas is None:
        return search.lasso_grid(problem, penalty, eps)
    return search.lasso_grid(problem, penalty, eps or 1e-3, int(alphas))


@documented
class Lasso(ElasticNet):
    """Least squares with a penalty that sets some coefficients to exactly 0.

    Minimises ``‖y − intercept − Xw‖² / 2n + alpha ‖w‖₁``, where with weights the first term is half
    the weighted mean. The solution is exact unless there are thousands of non-zero coefficients. Of
    equally good solutions it is the shortest.

    Parameters
    ----------
    alpha : float, default 1
        The strength of the penalty. At 0 this is least squares.

    Attributes
    ----------
    $coefficients
    $lasso_solver
    l1_ratio : float
        Always 1: this is `ElasticNet` without the squared penalty.
    $columns

    Examples
    --------
    >>> import fitline
    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]
    >>> model = fitline.Lasso(alpha=0.5).fit(X, y)
    >>> model.coef_
    array([1.6, 0. ])
    """

    def __init__(
        self, alpha: float = 1.0, *, fit_intercept: bool = True, precompute: Any = False,
        copy_X: bool = True, max_iter: int | None = None, tol: float | None = None,
        warm_start: bool = False, positive: bool = False, random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:  # fmt: skip
        super().__init__(
            alpha, l1_ratio=1.0, fit_intercept=fit_intercept, precompute=precompute, copy_X=copy_X,
            max_iter=max_iter, tol=tol, warm_start=warm_start, positive=positive,
            random_state=random_state, selection=selection,
        )  # fmt: skip

    @staticmethod
    @documented
    def path(X: Any, y: Any, *, l1_ratio: float = 1.0, **options: Any) -> tuple[Any, ...]:
        """The lasso's coefficients at each of a falling series of alphas, with no intercept.

        Parameters
        ----------
        y : array of shape (rows,)
            The target.
        l1_ratio : float, default 1
            The lasso's share of the penalty.
        options : keywords
            Those of `ElasticNet.path`, such as `alphas` and `eps`.

        Returns
        -------
        tuple
            The alphas, coefficients and duality gaps, as from `ElasticNet.path`.
        """
        return ElasticNet.path(X, y, l1_ratio=l1_ratio, **options)
