"""Standard errors and tests of the terms of least squares. Weights count as precisions.

Everything rests on `whitening`, which takes a centred row to coordinates in which the weighted
training rows are orthonormal. A row's leverage is then its weight times its squared length. What
needs rows is in `sandwich` for those of training, and in `intervals` for new ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.budgets.memory import WHITENED_BLOCK_VALUES
from fitline.errors import FitlineError
from fitline.linear.covariance.choice import HC3, ErrorChoice
from fitline.linear.covariance.meat import Meat
from fitline.linear.fits import LinearFit
from fitline.linear.ols.records import (
    Contrast,
    JointTest,
    ModelStatistics,
    TermLayout,
    TermTable,
)
from fitline.linear.ols.solution import Solution, dependencies
from fitline.linear.summary.columns import dense_rows
from fitline.linear.summary.moments import Summary

INTERCEPT = "(intercept)"
_Tests: TypeAlias = tuple[Floats, Floats, Floats, Floats, Floats]
"""Standard errors, t, p, and the lower and upper ends of the intervals."""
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

    @property
    def identified(self) -> Bools:
        """The terms that are the same in every best fit, or that are left without the redundant."""
        if self.layout.is_written:
            return ~np.isin(np.arange(-self.has_intercept, len(self.names)), self.redundant)
        return np.asarray(~self.dependencies[:, self._first_term :].any(axis=0))

    @property
    def estimates(self) -> Floats:
        return np.concatenate(([self.line.intercept][self._first_term :], self.line.coefficients))

    @property
    def _first_term(self) -> int:
        return 0 if self.has_intercept else 1

    @cached_property
    def to_terms(self) -> Floats:
        """Takes whitened coefficients, that of the constant first, to the terms."""
        matrix = np.zeros((len(self.names) + 1, len(self.whitening) + 1))
        matrix[0, 0], matrix[0, 1:] = self.weight**-0.5, -self.whitened_mean
        matrix[1:, 1:] = self.whitening.T
        return matrix[self._first_term :, self._first_term :]

    @_undefined_is_nan
    def terms(self, level: float = 0.95) -> TermTable:
        estimates, unit = self.estimates, np.vecdot(self.to_terms, self.to_terms)
        of_columns = slice(self.has_intercept, None)
        inflation, sizes, no_errors = np.full((3, len(unit)), np.nan)
        inflation[of_columns] = unit[of_columns] * self.x_squares
        sizes[of_columns] = self.line.coefficients * self.spread_ratios
        if len(self.redundant):
            unknown = ~self.identified
            unit[unknown] = sizes[unknown] = np.nan
            inflation[of_columns][unknown[of_columns]] = np.inf
            estimates[unknown & self.layout.is_written] = np.nan

        def robust_tests(meat: Floats, testable: Bools, df: float) -> _Tests:
            variances = abs(np.vecdot(self.to_terms @ meat, self.to_terms))
            return self._t_tests(estimates, np.where(testable, variances, np.nan), level, df)

        df, hc3 = self._df_of_tests(robust=False), (no_errors,) * 5
        classical = self._t_tests(estimates, self.variance * unit, level, df)
        if self.sandwich:
            hc3 = robust_tests(self.sandwich.meat, self._has_hc3(self.sandwich, unit), df)
        robust = classical if self.errors.kind == "classical" else hc3
        if self.meat:
            robust = robust_tests(self.meat.matrix, self.identified, self._df_of_tests(robust=True))
        return TermTable(self.term_names, estimates, *classical, *hc3, inflation, sizes, *robust)

    @_undefined_is_nan
    def model(self) -> ModelStatistics:
        from scipy.special import fdtrc

        count, rank, left = self.count, len(self.whitening), np.float64(self.residual_squares)
        total = self.y_squares or math.nan
        f = np.maximum(total - left, 0) / (rank or math.nan) / self.variance
        likelihood, parameters = self._log_likelihood(), count - self.df_residual
        return ModelStatistics(
            rows=count,
            df_model=rank,
            df_residual=self.df_residual,
            residual_std_error=math.sqrt(self.variance),
            r2=float(1 - left / total),
            adjusted_r2=1 - self.variance * (self.df_residual + rank) / total,
            f=float(f),
            f_p=float(fdtrc(rank, self.df_residual, f)),
            log_likelihood=likelihood,
            aic=2 * parameters - 2 * likelihood,
            bic=math.log(count) * parameters - 2 * likelihood,
            weighted=self.weight != count or self.log_weight != 0,
        )

    def _log_likelihood(self) -> float:
        spread = np.log(2 * math.pi * self.residual_squares / self.count)
        return float(self.log_weight - self.count * (spread + 1)) / 2

    def covariance(self, *, robust: bool = False) -> Floats:
        """Of the terms: classical, or by the chosen errors."""
        known = np.where(self._testable(robust=robust), 1, np.nan)
        return np.asarray(self._covariance(self.to_terms, robust) * np.outer(known, known))

    @_undefined_is_nan
    def contrast(self, factors: Floats, *, level: float = 0.95, robust: bool = False) -> Contrast:
        """Test `factors @ terms`, which may be identified even when those terms are not."""
        full = np.append([0.0] * self._first_term, factors)
        variance = abs(self._covariance(factors[None] @ self.to_terms, robust))[0]
        no_hc3 = robust and (self.identified & ~self._testable(robust=True))[factors != 0].any()
        if no_hc3 or self.not_estimable(full[0], full[None, 1:])[0]:
            variance[:] = np.nan
        estimate = factors[None] @ self.estimates
        tests = self._t_tests(estimate, variance, level, self._df_of_tests(robust=robust))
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
        from scipy.special import chdtrc, fdtrc

        terms = terms[self._testable(robust=True)[terms]]
        f, df = math.nan, self.df_robust
        if 0 < len(terms) <= (df if self.meat else math.inf) and self.residual_squares and df > 0:
            # In orthonormal coordinates, how the terms are correlated costs no digits.
            basis, triangle = np.linalg.qr(self.to_terms[terms].T)
            values, vectors = np.linalg.eigh(self._covariance(basis.T, True))
            if values[0] > 1e-12 * values[-1]:  # Few clusters cannot test many terms at once.
                turned = np.linalg.solve(triangle.T, self.estimates[terms]) @ vectors
                f = float(np.mean(turned**2 / values))
        count, left = len(terms), self._df_of_tests(robust=True)
        p = chdtrc(count, count * f) if math.isinf(left) else fdtrc(count, left, f)
        return JointTest(f, count, left, float(p))

    def whiten(self, x: Any, rows: slice) -> tuple[Floats, Floats]:
        """For some rows: the fitted values, and a whitened column for each, the constant first."""
        centred = dense_rows(x, rows, self.columns) - self.x_mean
        whitened = np.empty((len(self.whitening) + self.has_intercept, len(centred)))
        whitened[: self.has_intercept] = self.weight**-0.5
        np.matmul(self.whitening, centred.T, out=whitened[self.has_intercept :])
        return self.y_mean + centred @ self.line.coefficients, whitened

    def blocks(self, rows: int) -> list[slice]:
        """The runs in which to `whiten` so many rows."""
        size = max(1024, WHITENED_BLOCK_VALUES // (len(self.names) + 1))
        return [slice(start, start + size) for start in range(0, max(rows, 1), size)]

    def not_estimable(self, constant: float, x: Floats) -> Bools:
        """The rows that break a dependency among the training columns: best fits differ there."""
        lifts, directions = self.dependencies[:, 0], self.dependencies[:, 1:]
        spread = 1e-7 * constant * np.sqrt(self.x_squares / self.weight)
        allowed = 1e-12 * abs(x) + 1e-8 * abs(x - constant * self.x_mean) + abs(spread)
        broken = abs(x @ directions.T + constant * lifts) > allowed @ abs(directions.T)
        return np.asarray(broken.any(axis=1))

    def _testable(self, *, robust: bool) -> Bools:
        if not robust or self.errors.kind != "hc3":
            return self.identified
        unit = np.vecdot(self.to_terms, self.to_terms)
        return self.identified & self._has_hc3(self._sandwich(), unit)

    def _has_hc3(self, sandwich: Sandwich, unit: Floats) -> Bools:
        """Which terms rest on rows with residuals, given their variances for errors of 1."""
        most = 1e-10 * self.count / self.weight if self.df_residual > 0 else math.nan
        return sandwich.full_leverage <= most * unit

    def _sandwich(self) -> Sandwich:
        if self.sandwich is None:
            raise FitlineError("HC3 needs the training rows: call summary(X, y).")
        return self.sandwich

    def _covariance(self, lines: Floats, robust: bool) -> Floats:
        if not robust or self.errors.kind == "classical":
            return self.variance * (lines @ lines.T)
        return lines @ (self.meat.matrix if self.meat else self._sandwich().meat) @ lines.T

    def _df_of_tests(self, *, robust: bool) -> float:
        return self.df_robust if robust else self.df_residual

    def _t_tests(self, estimates: Floats, variances: Floats, level: float, df: float) -> _Tests:
        from scipy.special import stdtr

        errors = np.sqrt(variances)
        t, reach = estimates / errors, t_quantile(level, df) * errors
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
    inverse, squares = factor.inverse(), factor.lengths**2
    means = summary.stored.means[0] * float(fit_intercept)
    return Inference(
        names=tuple(names),
        columns=np.arange(size) if columns is None else columns,
        line=LinearFit(float(solution.intercepts[target]), solution.coefficients[target]),
        has_intercept=bool(fit_intercept),
        count=summary.count,
        weight=summary.weight,
        log_weight=summary.stored.log_weight,
        x_mean=means[:size],
        y_mean=float(means[size + target]),
        x_squares=squares[:size],
        y_squares=float(squares[size + target]),
        residual_squares=float(factor.residual_squares[target]),
        spread_ratios=np.sqrt(summary.x_squares / summary.yy[target]),
        whitening=inverse.root,
        whitened_mean=inverse.at_mean,
        redundant=solution.redundant.nonzero()[0],
        dependencies=dependencies(summary, factor),
    )


@lru_cache(64)  # It takes a search, and is the same for every table of a fit.
def t_quantile(level: float, df: float) -> float:
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise FitlineError(f"The level must lie between 0 and 1, such as 0.95, not {level}.")
    return -float(stdtrit(df, (1 - level) / 2))
