"""Standard errors, tests and intervals for least squares. Weights count as precisions.

Everything rests on `whitening`, which takes a centred row to coordinates in which the weighted
training rows are orthonormal. A row's leverage is then its weight times its squared length.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats, Ints, weights_at, weights_or_ones
from fitline.budgets.memory import WHITENED_BLOCK_VALUES
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.linear.covariance.choice import HC3, ErrorChoice
from fitline.linear.covariance.meat import Meat
from fitline.linear.fits import LinearFit
from fitline.linear.ols.records import (
    Contrast,
    IntervalTable,
    JointTest,
    ModelStatistics,
    RowTable,
    TermLayout,
    TermTable,
)
from fitline.linear.ols.solution import Solution, dependencies
from fitline.linear.summary.columns import dense_rows
from fitline.linear.summary.moments import Summary

INTERCEPT = "(intercept)"
_Tests: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats]
"""Standard errors, t, p, and the lower and upper ends of the intervals."""
_FULL_LEVERAGE = 1 - 1e-9
_undefined_is_nan = np.errstate(divide="ignore", invalid="ignore")


@dataclass(frozen=True)
class Sandwich:
    """What HC3 needs from the rows, in whitened coordinates. Those of batches merge."""

    count: int
    residual_squares: float
    meat: Floats
    full_leverage: Floats
    """For each term, how much it rests on rows of leverage 1, whose residuals say nothing."""

    def merge(self, other: "Sandwich") -> "Sandwich":
        return Sandwich(
            self.count + other.count,
            self.residual_squares + other.residual_squares,
            self.meat + other.meat,
            self.full_leverage + other.full_leverage,
        )


@dataclass(frozen=True)
class Inference:
    """All that tests and intervals need, and no rows. Terms are the intercept, then `names`."""

    names: tuple[str, ...]
    columns: Ints
    """Where the named columns are in the rows that the methods take."""
    line: LinearFit
    has_intercept: bool
    count: int
    weight: float
    log_weight: float
    x_mean: Floats
    y_mean: float
    """The means are 0 without an intercept, and the sums of squares below are then about 0."""
    x_squares: Floats
    y_squares: float
    residual_squares: float
    spread_ratios: Floats
    """Each column's standard deviation over the target's."""
    whitening: Floats
    whitened_mean: Floats
    redundant: Ints
    dependencies: Floats
    """For each redundant column, factors of 1 and the columns whose sum is 0 in every row."""
    sandwich: Sandwich | None = None
    errors: ErrorChoice = HC3
    """What `robust` means."""
    meat: Meat | None = None
    """Of clustered or Newey-West errors, in whitened coordinates."""
    absorbed: int = 0
    """The degrees of freedom of effects that were taken out of the rows beforehand."""
    layout: TermLayout = field(default_factory=TermLayout)

    @property
    def term_names(self) -> tuple[str, ...]:
        return (INTERCEPT,) * self.has_intercept + self.names

    @property
    def df_residual(self) -> int:
        return self.count - len(self.whitening) - self.has_intercept - self.absorbed

    @property
    def df_robust(self) -> int:
        return self.meat.df if self.meat else self.df_residual

    @property
    def has_robust_errors(self) -> bool:
        """HC3 needs the rows to be seen again."""
        return self.errors.kind != "hc3" or self.sandwich is not None

    @property
    def variance(self) -> float:
        """Of the error of a row of weight 1."""
        return self.residual_squares / self.df_residual if self.df_residual > 0 else math.nan

    @cached_property
    def identified(self) -> Bools:
        """The terms that are the same in every best fit, or that are left without the redundant."""
        if self.layout.is_written:
            return ~np.isin(np.arange(-self.has_intercept, len(self.names)), self.redundant)
        return np.asarray(~self.dependencies[:, self._first_term :].any(axis=0))

    @cached_property
    def estimates(self) -> Floats:
        return self._with_intercept(self.line.intercept, self.line.coefficients)

    def _with_intercept(self, first: float, others: Floats) -> Floats:
        return np.concatenate(([first][self._first_term :], others))

    @property
    def _first_term(self) -> int:
        return 0 if self.has_intercept else 1

    @cached_property
    def _to_terms(self) -> Floats:
        """Takes whitened coefficients, that of the constant first, to the terms."""
        matrix = np.zeros((len(self.names) + 1, len(self.whitening) + 1))
        matrix[0, 0], matrix[0, 1:] = self.weight**-0.5, -self.whitened_mean
        matrix[1:, 1:] = self.whitening.T
        return matrix[self._first_term :, self._first_term :]

    @_undefined_is_nan
    def terms(self, level: float = 0.95) -> TermTable:
        known = np.where(self.identified, 1, np.nan)
        unit = known * _squared_lengths(self._to_terms)
        classical = self._t_tests(self.estimates, np.sqrt(self.variance * unit), level)
        hc3 = robust = self._robust_tests(level)
        if self.errors.kind != "hc3":
            hc3 = replace(self, errors=HC3, meat=None)._robust_tests(level)
        inflation = np.where(
            self.identified, unit * self._with_intercept(0, self.x_squares), np.inf
        )
        inflation[: self.has_intercept] = np.nan
        sizes = self._with_intercept(np.nan, self.line.coefficients * self.spread_ratios)
        estimates = self.estimates * known if self.layout.is_written else self.estimates
        return TermTable(
            self.term_names, estimates, *classical, *hc3, inflation, known * sizes, *robust
        )

    def _robust_tests(self, level: float) -> _Tests:
        if not self.has_robust_errors:
            errors, t, p, lower, upper = np.full((5, len(self._to_terms)), np.nan)
            return errors, t, p, lower, upper
        squares = np.vecdot(self._times_meat(self._to_terms, True), self._to_terms)
        variances = np.where(self._testable(robust=True), abs(squares), np.nan)
        return self._t_tests(self.estimates, np.sqrt(variances), level, robust=True)

    @_undefined_is_nan
    def model(self) -> ModelStatistics:
        from scipy.special import fdtrc

        count, rank, left = self.count, len(self.whitening), np.float64(self.residual_squares)
        total = self.y_squares or math.nan
        f = np.maximum(total - left, 0) / (rank or math.nan) / self.variance
        likelihood = (self.log_weight - count * (np.log(2 * math.pi * left / count) + 1)) / 2
        parameters = count - self.df_residual
        return ModelStatistics(
            rows=count,
            df_model=rank,
            df_residual=self.df_residual,
            residual_std_error=math.sqrt(self.variance),
            r2=float(1 - left / total),
            adjusted_r2=1 - self.variance * (self.df_residual + rank) / total,
            f=float(f),
            f_p=float(fdtrc(rank, self.df_residual, f)),
            log_likelihood=float(likelihood),
            aic=float(2 * parameters - 2 * likelihood),
            bic=float(math.log(count) * parameters - 2 * likelihood),
            weighted=self.weight != count or self.log_weight != 0,
        )

    def covariance(self, *, robust: bool = False) -> Floats:
        """Of the terms: classical, or by the chosen errors."""
        known = np.where(self._testable(robust=robust), 1, np.nan)
        return np.asarray(self._covariance(self._to_terms, robust) * np.outer(known, known))

    @_undefined_is_nan
    def contrast(self, factors: Floats, *, level: float = 0.95, robust: bool = False) -> Contrast:
        """Test `factors @ terms`, which may be identified even when those terms are not."""
        full = np.append([0.0] * self._first_term, factors)
        error = np.sqrt(abs(self._covariance(factors[None] @ self._to_terms, robust)))[0]
        no_hc3 = robust and (self.identified & ~self._testable(robust=True))[factors != 0].any()
        if no_hc3 or self._not_estimable(full[0], full[None, 1:])[0]:
            error[:] = np.nan
        estimate = factors[None] @ self.estimates
        tests = self._t_tests(estimate, error, level, robust=robust)
        return Contrast(*(value.item() for value in (estimate, *tests)))

    def within_dependencies(self, factors: Floats) -> Floats:
        """Factors of 1 and the columns, with those of redundant ones set as the others imply."""
        mended = factors.copy()
        mended[..., 1 + self.redundant] = 0
        mended[..., 1 + self.redundant] = -mended @ self.dependencies.T
        return mended

    def joint_tests(self) -> dict[str, JointTest]:
        groups = self.layout.groups if self.has_robust_errors else {}
        return {
            name: self.joint_test(np.array(columns) + self.has_intercept)
            for name, columns in groups.items()
        }

    def joint_test(self, terms: Ints) -> JointTest:
        """Whether the terms at these places are all 0, by the chosen errors.

        Terms that have no test of their own are left out of it.
        """
        from scipy.special import fdtrc

        terms = terms[self._testable(robust=True)[terms]]
        f, df = math.nan, self.df_robust
        if 0 < len(terms) <= (df if self.meat else math.inf) and self.residual_squares and df > 0:
            # In orthonormal coordinates, how the terms are correlated costs no digits.
            basis, triangle = np.linalg.qr(self._to_terms[terms].T)
            values, vectors = np.linalg.eigh(self._covariance(basis.T, True))
            if values[0] > 1e-12 * values[-1]:  # Few clusters cannot test many terms at once.
                turned = np.linalg.solve(triangle.T, self.estimates[terms]) @ vectors
                f = float(np.mean(turned**2 / values))
        return JointTest(f, len(terms), df, float(fdtrc(len(terms), df, f)))

    @_undefined_is_nan
    def intervals(
        self, x: Any, level: float = 0.95, weights: Floats | None = None
    ) -> IntervalTable:
        """For new rows, by default of the average training weight.

        A row that breaks a dependency among the training columns has no interval.
        """

        def block(rows: slice) -> Floats:
            values = dense_rows(x, rows, self.columns)
            fitted, whitened = self._whiten(values)
            unit = _squared_lengths(whitened)
            unit[self._not_estimable(1, values)] = np.nan
            return np.array([fitted, unit])

        quantile = _t_quantile(level, self.df_residual)
        fitted, unit = np.concatenate(parallel_map(block, self._blocks(x)), axis=1)
        error = np.sqrt(self.variance * unit)
        own = self.count / self.weight if weights is None else 1 / weights
        narrow, wide = quantile * error, quantile * np.sqrt(self.variance * (unit + own))
        return IntervalTable(
            fitted, error, fitted - narrow, fitted + narrow, fitted - wide, fitted + wide
        )

    def sandwich_of(
        self,
        x: Any,
        y: Floats,
        weights: Floats | None = None,
        scores: Floats | None = None,
        absorbed_leverage: Floats | None = None,
    ) -> Sandwich:
        """The HC3 step on one batch of the training rows. It also fills in their `scores`."""
        return self._hc3_pass(x, y, weights, None, scores, absorbed_leverage)

    def with_sandwich(self, sandwich: Sandwich) -> "Inference":
        """With HC3, given the merged steps of all the training rows."""
        root, length = math.sqrt(self.weight), math.sqrt(self.residual_squares)
        sizes = abs(self.line.coefficients) @ (np.sqrt(self.x_squares) + root * abs(self.x_mean))
        rounding = 1e-12 * (sizes + root * abs(self.y_mean) + math.sqrt(self.y_squares))
        gap = abs(math.sqrt(sandwich.residual_squares) - length)
        if sandwich.count != self.count or gap > 1e-5 * length + rounding:
            raise FitlineError(
                "These are not the rows that the model was fitted on. Pass the same X, y and "
                "sample_weight as in fitting, with all the batches after partial_fit."
            )
        return replace(self, sandwich=sandwich)

    @_undefined_is_nan
    def rows(
        self,
        x: Any,
        y: Floats,
        weights: Floats | None = None,
        absorbed_leverage: Floats | None = None,
    ) -> tuple[RowTable, Sandwich]:
        """The influence of some training rows, and from the same pass their HC3 step."""
        fitted, leverage = found = np.empty((2, len(y)))
        sandwich = self._hc3_pass(x, y, weights, found, None, absorbed_leverage)
        residual = y - fitted
        free = np.where(leverage < _FULL_LEVERAGE, 1 - leverage, np.nan)
        variance = self.variance or math.nan
        standardized = residual * np.sqrt(weights_or_ones(weights, len(y)) / (variance * free))
        squares, df = standardized**2, self.df_residual
        others = (df - 1 if df > 1 else np.nan) / np.maximum(df - squares, 0)
        cook = squares * leverage / (free * (self.count - df))
        table = RowTable(
            fitted, residual, leverage, standardized, standardized * np.sqrt(others), cook
        )
        return table, sandwich

    def _hc3_pass(
        self,
        x: Any,
        y: Floats,
        weights: Floats | None,
        out: Floats | None,
        scores: Floats | None = None,
        absorbed_leverage: Floats | None = None,
    ) -> Sandwich:
        """Sum HC3's meat over the rows, and put their fitted values and leverages in `out`."""

        def block(rows: slice) -> Sandwich:
            fitted, whitened = self._whiten(dense_rows(x, rows, self.columns))
            weight = weights_or_ones(weights_at(weights, rows), len(fitted))
            residual, leverage = y[rows] - fitted, weight * _squared_lengths(whitened)
            weighted = weight * residual
            if absorbed_leverage is not None:
                leverage += absorbed_leverage[rows]
            if scores is not None:
                np.multiply(whitened, weighted[:, None], out=scores[rows])
            if out is not None:
                out[0, rows], out[1, rows] = fitted, np.minimum(leverage, 1)
            alone, free = (leverage >= _FULL_LEVERAGE).nonzero()[0], 1 - leverage
            full_leverage = np.zeros(len(self.term_names))
            if len(alone):
                full_leverage = _squared_lengths(self._to_terms @ whitened[alone].T)
                free[alone] = np.inf
            whitened *= (weighted / free)[:, None]
            count, squares = int(np.count_nonzero(weight)), float(weighted @ residual)
            return Sandwich(count, squares, whitened.T @ whitened, full_leverage)

        def run(blocks: Sequence[slice]) -> Sandwich:
            return reduce(Sandwich.merge, map(block, blocks))

        blocks = self._blocks(x)
        if len(blocks) == 1:
            return block(blocks[0])
        runs = [blocks[part] for part in even_slices(len(blocks), 2 * thread_count())]
        return reduce(Sandwich.merge, parallel_map(run, runs))

    def _whiten(self, x: Floats) -> tuple[Floats, Floats]:
        """The fitted values, and the whitened rows with the constant first."""
        centred = x - self.x_mean
        whitened = np.empty((len(x), len(self.whitening) + self.has_intercept), order="F")
        whitened[:, : self.has_intercept] = self.weight**-0.5
        np.matmul(self.whitening, centred.T, out=whitened.T[self.has_intercept :])
        return self.y_mean + centred @ self.line.coefficients, whitened

    def _blocks(self, x: Any) -> list[slice]:
        size = max(1024, WHITENED_BLOCK_VALUES // (len(self.names) + 1))
        return [slice(start, start + size) for start in range(0, max(x.shape[0], 1), size)]

    def _not_estimable(self, constant: float, x: Floats) -> Bools:
        """The rows that break a dependency among the training columns: best fits differ there."""
        lifts, directions = self.dependencies[:, 0], self.dependencies[:, 1:]
        if not len(lifts):
            return np.zeros(len(x), np.bool_)
        spread = 1e-7 * constant * np.sqrt(self.x_squares / self.weight)
        allowed = 1e-12 * abs(x) + 1e-8 * abs(x - constant * self.x_mean) + abs(spread)
        broken = abs(x @ directions.T + constant * lifts) > allowed @ abs(directions.T)
        return np.asarray(broken.any(axis=1))

    def _testable(self, *, robust: bool) -> Bools:
        if not robust or self.errors.kind != "hc3":
            return self.identified
        unit = _squared_lengths(self._to_terms) * self.count / self.weight
        has_residuals = self._sandwich().full_leverage <= 1e-10 * unit
        return self.identified & has_residuals & (self.df_residual > 0)

    def _sandwich(self) -> Sandwich:
        if self.sandwich is None:
            raise FitlineError("HC3 needs the training rows: call summary(X, y).")
        return self.sandwich

    def _covariance(self, lines: Floats, robust: bool) -> Floats:
        return self._times_meat(lines, robust) @ lines.T

    def _times_meat(self, lines: Floats, robust: bool) -> Floats:
        if not robust or self.errors.kind == "classical":
            return lines * self.variance
        return lines @ (self.meat.matrix if self.meat else self._sandwich().meat)

    def _df_of_tests(self, *, robust: bool) -> float:
        return self.df_robust if robust else self.df_residual

    def _t_tests(
        self, estimates: Floats, errors: Floats, level: float, *, robust: bool = False
    ) -> _Tests:
        from scipy.special import stdtr

        df = self._df_of_tests(robust=robust)
        t, reach = estimates / errors, _t_quantile(level, df) * errors
        if not self.residual_squares:  # In an exact fit, rounding alone is infinitely significant.
            t = t * np.nan
        return errors, t, 2 * stdtr(df, -abs(t)), estimates - reach, estimates + reach


@_undefined_is_nan
def infer(
    summary: Summary,
    solution: Solution,
    names: Sequence[str],
    *,
    fit_intercept: bool = True,
    target: int = 0,
    columns: Ints | None = None,
) -> Inference:
    """Classical inference for one target of a solution that has a factor."""
    factor, size = solution.factor, summary.columns
    assert factor
    directions, lifts = dependencies(summary, factor)
    inverse = factor.inverse()
    return Inference(
        names=tuple(names),
        columns=np.arange(size) if columns is None else columns,
        line=LinearFit(float(solution.intercepts[target]), solution.coefficients[target]),
        has_intercept=bool(fit_intercept),
        count=summary.count,
        weight=summary.weight,
        log_weight=summary.stored.log_weight,
        x_mean=summary.x_mean * fit_intercept,
        y_mean=float(summary.y_mean[target] * fit_intercept),
        x_squares=factor.lengths[:size] ** 2,
        y_squares=float(factor.lengths[size + target] ** 2),
        residual_squares=float(factor.residual_squares[target]),
        spread_ratios=np.sqrt(summary.x_squares / summary.yy[target]),
        whitening=inverse.root,
        whitened_mean=inverse.at_mean,
        redundant=solution.redundant.nonzero()[0],
        dependencies=np.concatenate([-lifts[:, None], directions], axis=1),
    )


@lru_cache(64)  # It takes a search, and is the same for every table of a fit.
def _t_quantile(level: float, df: float) -> float:
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise FitlineError(f"The level must lie between 0 and 1, such as 0.95, not {level}.")
    return -float(stdtrit(df, (1 - level) / 2))


def _squared_lengths(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
