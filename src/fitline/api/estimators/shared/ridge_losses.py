"""The two ways in which `RidgeCV` judges alphas. A loss is minus a score, or 1 − R²."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from fitline.api.estimators.shared.dask_input import RowsOrSource
from fitline.api.estimators.shared.folds import Data, folds_of, folds_of_source, splits_of
from fitline.api.estimators.shared.sklearn_private import takes_sample_weight
from fitline.arrays import Floats
from fitline.budgets.memory import LARGE_BLOCK_VALUES
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.ols.solution import solve
from fitline.linear.penalized import leave_one_out, search
from fitline.linear.penalized.problem import Path, problem_of
from fitline.linear.penalized.ridge import needs_gradients, path_solver
from fitline.linear.penalized.spectrum import LARGEST_SIDE, decompose
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, is_wide, summarize

_POINTS_BY_GRADIENTS = 20


@dataclass(frozen=True)
class Scoring:
    """The user's scorer, with the rows that it needs."""

    scoring: Any
    rows: WeightedRows
    per_target: bool
    model_of: Callable[[float, Floats, Floats], Any]
    """A fitted estimator, from its alpha, coefficients and intercepts."""

    def score(self, model: Any, x: Any, y: Floats, weights: Floats | None) -> float:
        scorer = get_scorer(self.scoring)
        weighted = weights is not None and takes_sample_weight(scorer)
        y = y[:, 0] if y.shape[1] == 1 else y
        return float(scorer(model, x, y, **({"sample_weight": weights} if weighted else {})))

    def of_residuals(self, residuals: Floats) -> list[float]:
        _, y, weights = self.rows
        parts = np.arange(y.shape[1]).reshape((-1, 1) if self.per_target else (1, -1))
        model = _GivenPredictions()
        return [self.score(model, (y - residuals)[:, at], y[:, at], weights) for at in parts]

    def of_paths(self, paths: list[Path], alphas: Floats, held: Floats) -> Floats:
        """`paths` has a path for each target, and `held` the weight of each row in the test."""
        chosen = np.flatnonzero(held)
        x, y = self.rows.x[chosen], self.rows.y[chosen]
        x = x if is_sparse(x) else np.asarray(x)
        weights = None if self.rows.weights is None and held.max() == 1 else held[chosen]
        coefficients = np.stack([path.coefficients for path in paths], axis=1)
        intercepts = np.stack([path.intercepts for path in paths], axis=1)
        models = map(self.model_of, alphas, coefficients, intercepts)
        return np.array([self.score(model, x, y, weights) for model in models])


class _GivenPredictions(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a scorer judge leave-one-out predictions, which no one model makes."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions


@dataclass(frozen=True)
class AlphaSearch:
    data: RowsOrSource
    fit_intercept: bool
    alphas: Floats | None
    scoring: Scoring | None

    def needs_rows(self, summary: Summary) -> bool:
        """Whether the rows are at hand, and their products too coarse for the smallest alpha."""
        if isinstance(self.data, Source) or is_sparse(self.data.x):
            return False
        alphas = self.alphas
        if alphas is None:
            problem = problem_of(summary, fit_intercept=self.fit_intercept)
            alphas = search.ridge_grid(problem) * summary.weight
        # Without a penalty, columns that are merely redundant are trusted.
        return not any(
            solve(summary, fit_intercept=self.fit_intercept, ridge=ridge).trusted
            for ridge in (float(alphas.min()), 0.0)
        )


class LeaveOneOutLosses:
    points = search.POINTS

    def __init__(self, request: AlphaSearch) -> None:
        data = request.data
        self.whole: Data
        if isinstance(data, Source):
            self.whole = data.reduce(lambda rows: summarize(*rows), Summary.merge)
        elif min(data.x.shape) > LARGEST_SIDE:
            raise FitlineError(
                f"Leave-one-out takes at most {LARGEST_SIDE:,} rows or that many columns, and X is "
                f"{data.x.shape[0]:,} × {data.x.shape[1]:,}. Give cv=5."
            )
        else:
            self.whole = data if is_wide(*data.x.shape) else summarize(*data)
            if isinstance(self.whole, Summary) and request.needs_rows(self.whole):
                self.whole = data
        self.problem = problem_of(self.whole, fit_intercept=request.fit_intercept)
        if self.problem.count < 2:
            raise FitlineError("Leave-one-out needs 2 rows of positive weight, not 1 sample.")
        self.spectrum, self._scoring = decompose(self.problem), request.scoring
        self._source = data if isinstance(data, Source) else Source([data])

    def residuals(self, rows: WeightedRows, alphas: Floats) -> Floats:
        return leave_one_out.residuals(self.spectrum, rows, alphas / self.problem.weight)

    def losses(self, alphas: Floats) -> Floats:
        """A row for each target, or one for them all."""
        if not alphas.all():
            raise FitlineError("For leave-one-out, alphas must be above 0.")
        spectrum, scoring, l2 = self.spectrum, self._scoring, alphas / self.problem.weight
        if scoring is None:
            errors, count = self._source.reduce(
                lambda rows: (leave_one_out.squared_errors(spectrum, rows, l2), len(rows.y)),
                lambda a, b: (a[0] + b[0], a[1] + b[1]),
            )
            return errors / count
        step = max(1, LARGE_BLOCK_VALUES // scoring.rows.y.size)
        runs = (self.residuals(scoring.rows, alphas[i:][:step]) for i in range(0, len(l2), step))
        return -np.array([scoring.of_residuals(one.T) for run in runs for one in run.T]).T


class FoldLosses:
    def __init__(self, request: AlphaSearch, cv: Any, groups: Any) -> None:
        data, fit_intercept, scoring = request.data, request.fit_intercept, request.scoring
        iterative = isinstance(data, WeightedRows) and needs_gradients(data.x)
        if isinstance(data, Source):
            folds = folds_of_source(data, cv, groups)
        else:
            splits = splits_of(cv, data.x, data.y, groups)
            folds = folds_of(data, splits, keep_rows=iterative or is_wide(*data.x.shape))
            if isinstance(folds.whole, Summary) and request.needs_rows(folds.whole):
                folds = folds_of(data, splits, keep_rows=True)
            self._held = [test for _, test in splits.weights(data)] if scoring else []
        self.points = _POINTS_BY_GRADIENTS if iterative else search.POINTS
        self.whole, self._tests, self._scoring = folds.whole, folds.tests, scoring
        self.problem = problem_of(folds.whole, fit_intercept=fit_intercept)
        solver_of = partial(path_solver, fit_intercept=fit_intercept)
        self._solvers = search.over_splits(solver_of, folds.trains, self.problem.columns)

    def losses(self, alphas: Floats) -> Floats:
        """A row for each split."""
        splits, n_jobs = range(len(self._tests)), 1 if self._scoring else None
        losses = partial(self._split_losses, alphas=alphas)
        return np.array(search.over_splits(losses, splits, self.problem.columns, n_jobs))

    def _split_losses(self, split: int, alphas: Floats) -> Floats:
        solver, test, overall = self._solvers[split], self._tests[split], self.problem.yy
        paths = [solver(alphas, at) for at in range(len(overall))]
        if self._scoring:
            return -self._scoring.of_paths(paths, alphas, self._held[split])
        own = test if isinstance(test, Summary) else summarize(test.y[:, :0], *test[1:])
        # R² is undefined on a constant, so such a split is measured by the spread of all the rows.
        spread = np.where(own.yy > 0, own.yy / own.weight, np.where(overall > 0, overall, 1))
        errors = [path.mean_squared_errors(test, at) / spread[at] for at, path in enumerate(paths)]
        return np.asarray(np.mean(errors, axis=0))
