"""Least squares that absorbs categories: the answer of a column for every level, without them.

By the theorem of Frisch, Waugh and Lovell, the slopes are those of the numbers and the target after
the levels are partialled out of each. All of that comes from a `CodedSummary`.

>>> person, year = np.repeat(np.arange(4), 3), np.tile(np.arange(3), 4)
>>> hours = np.array([1.0, 4, 2, 8, 5, 7, 1, 3, 9, 2, 6, 4])
>>> x, y = CodedMatrix.of(hours[:, None], [person, year], [4, 3]), 2 * hours + person - year
>>> fit = absorb_rows(x, y)
>>> fit.slopes.round(6).tolist(), fit.equations.rank, fit.df_residual
([2.0], 6, 5)

**Batches.** Every batch must use the same codes and sizes. Say how to make a pass:

    def one_pass(step):
        return source.reduce(lambda rows: step(rows.x, rows.y, rows.weights), CodedSummary.merge)

    fit = absorb(one_pass(summarize_coded), one_pass)

`one_pass` is called again only if the levels explain nearly all of a column, or the numbers are
collinear or ill-conditioned.

**Standard errors** come from `infer_absorbed` and `with_absorbed_errors`, in `inference`. For any
other second pass, `fit.partial.apply(x, y)` takes the levels out of a batch.

**Singletons** change neither the slopes nor `df_residual`. `fixed_effects` leaves them out,
to count rows and clusters as fixest does.

**A GLM's step** is `absorb` of the summary of the working response with the working weights, and
`fit.line.predict(x)` is the new linear predictor. Only the last step needs `one_pass`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.kernels.doubled import add_scaled
from fitline.linear.categories.equations import LevelEquations
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.categories.summary import CodedSummary, summarize_coded
from fitline.linear.fits import LinearFit
from fitline.linear.ols.factorization import largest_inflation
from fitline.linear.ols.solution import Solution, solve
from fitline.linear.summary.moments import Summary, needs_double_double, with_enough_precision

SummaryStep: TypeAlias = Callable[[CodedMatrix, Floats, Floats | None], CodedSummary]
SummaryPass: TypeAlias = Callable[[SummaryStep], CodedSummary]
"""Takes a step on `x`, `y` and the weights of every batch, and merges the results."""

# The share of a column's length below which what the levels leave of it is rounding error: when
# that is found by subtracting squares, and when it is found by subtracting from the rows.
_LEFT_IN_SUMS, _LEFT_IN_ROWS = 1e-6, 1e-13
_MOST_CANCELLATION = 1e5
"""Sums are good to about 14 digits, so this leaves 9."""


@dataclass(frozen=True)
class Partial:
    """The regression of each number, and then of each target, on the levels."""

    effects: Floats
    """A line for each level. Each category's effects average 0 over the rows."""

    def numbers(self, x: CodedMatrix) -> Floats:
        """The numbers with the levels partialled out. Over all rows they keep their means."""
        return self._less_effects(x, x.numbers, slice(x.numbers.shape[1]))

    def apply(self, x: CodedMatrix, y: Floats) -> tuple[Floats, Floats]:
        """The same for both the numbers and the targets."""
        return self.numbers(x), self._less_effects(x, y, slice(x.numbers.shape[1], None))

    def _less_effects(self, x: CodedMatrix, values: Floats, columns: slice) -> Floats:
        left = np.array(values, np.float64, order="F")
        x.add_effects(-self.effects[:, columns], left)
        return left


@dataclass(frozen=True)
class Absorbed:
    """The fit. Where it speaks of one target, that is the first."""

    summary: CodedSummary
    equations: LevelEquations
    partial: Partial
    within: Summary
    """Of the rows that `partial` gives."""
    solution: Solution
    """Of `within`. Numbers that the levels or earlier numbers explain are `redundant`, and at 0."""

    @property
    def slopes(self) -> Floats:
        return self.solution.fit.coefficients

    @cached_property
    def level_effects(self) -> Floats:
        """Measured from each category's average, which is what a level without rows gets."""
        effects, count = self.partial.effects, len(self.slopes)
        return np.asarray(effects[:, count] - effects[:, :count] @ self.slopes)

    @property
    def line(self) -> LinearFit:
        """On all the matrix's columns."""
        coefficients = self.summary.layout.spread(self.slopes, self.level_effects)
        return LinearFit(self.solution.fit.intercept, coefficients)

    def solve_again(self, products: Floats) -> Floats:
        """The coefficients of another target, given its centred products with every column."""
        assert self.solution.factor
        layout, effects = self.summary.layout, self.partial.effects[:, : len(self.slopes)]
        sums = products[layout.level_columns]
        slopes = self.solution.factor.solve(products[layout.number_columns] - sums @ effects)
        levels = _about_zero(self.summary, self.equations.solve(sums[:, None]))[:, 0]
        return layout.spread(slopes, levels - effects @ slopes)

    @property
    def df_residual(self) -> int:
        return self.summary.count - self.equations.rank - self.solution.rank


def absorb(
    summary: CodedSummary, one_pass: SummaryPass | None = None, *, ridge: float | Floats = 0.0
) -> Absorbed:
    """Minimise `Σ w (y − intercept − x @ b)² + Σ ridge b²`, where only the numbers have a ridge.

    Without `one_pass`, a column of which the levels leave under a millionth counts as redundant.
    """
    if not summary.count:
        raise FitlineError("There are no rows of positive weight to fit.")
    equations, lengths = LevelEquations(summary), np.sqrt(summary.numbers.stored.squares[0])

    def fitted(own: CodedSummary, earlier: float | Floats, resolution: float) -> Absorbed:
        effects = _about_zero(own, equations.solve(own.level_sums))
        within = _within(own, effects, resolution * lengths)
        solution = solve(within, ridge=ridge, shortest=False)
        return Absorbed(summary, equations, Partial(earlier + effects), within, solution)

    first = fitted(summary, 0.0, _LEFT_IN_SUMS)
    if one_pass is None or _kept_its_digits(first, lengths):
        return first

    def refined(exact: bool) -> Absorbed:
        again = one_pass(partial(_summarize_partialled, first.partial, exact))
        return fitted(again, first.partial.effects, _LEFT_IN_ROWS)

    shape = summary.count, summary.numbers.columns
    return with_enough_precision(refined, shape, lambda fit: needs_double_double(fit.within, ridge))


def absorb_rows(
    x: CodedMatrix, y: Floats, weights: Floats | None = None, *, ridge: float | Floats = 0.0
) -> Absorbed:
    """`absorb`, for rows in memory."""
    return absorb(summarize_coded(x, y, weights), lambda step: step(x, y, weights), ridge=ridge)


def _summarize_partialled(
    levels: Partial, exact: bool, x: CodedMatrix, y: Floats, weights: Floats | None
) -> CodedSummary:
    numbers, targets = levels.apply(x, y)
    return summarize_coded(replace(x, numbers=numbers), targets, weights, exact=exact)


def _about_zero(summary: CodedSummary, effects: Floats) -> Floats:
    for category in range(len(summary.layout.categories)):
        own = summary.layout.levels_of(category)
        shares = summary.level_weights[own] / summary.weight
        effects[own] -= np.outer(shares > 0, shares @ effects[own])
    return effects


def _within(summary: CodedSummary, effects: Floats, rounding: Floats) -> Summary:
    """The summary of the numbers and targets less their `effects`."""
    moments, count, sums = summary.numbers.stored, summary.numbers.columns, summary.level_sums
    # In this form an error in the effects counts only by its square.
    explained = sums.T @ effects + effects.T @ (sums - summary.level_products(effects))
    squares, products = moments.squares.copy(), moments.products.copy()
    add_scaled(squares, np.outer([1, 0], explained.diagonal()), (-1.0, 0.0))
    if products.shape[1] == 1:
        products[:, 0] -= explained[:, :count]
    else:
        for line, taken in zip(products, explained, strict=True):
            add_scaled(line, np.outer([1, 0], taken[:count]), (-1.0, 0.0))
    absorbed, probes = np.flatnonzero(squares[0] <= rounding**2), moments.probes.copy()
    squares[:, absorbed] = probes[:, absorbed] = products[absorbed] = 0
    products[:, :, absorbed[absorbed < count]] = 0
    left = replace(moments, squares=squares, products=products, probes=probes, rounding=rounding)
    return Summary(left, count)


def _kept_its_digits(fit: Absorbed, lengths: Floats) -> bool:
    """Whether taking what the levels explain from columns of these lengths left enough digits."""
    factor, count = fit.solution.factor, fit.within.columns
    assert factor
    if lengths[:count][~factor.kept].any():
        return False
    sizes = lengths[count:] ** 2 + fit.solution.coefficients**2 @ lengths[:count] ** 2
    cancels = sizes > _MOST_CANCELLATION * factor.residual_squares
    return largest_inflation(factor, lengths) <= _MOST_CANCELLATION and not cancels.any()
