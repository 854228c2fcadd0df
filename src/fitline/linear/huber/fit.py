"""Huber regression with its scale: minimise `Σ (σ + σ H(r/σ)) + alpha ‖w‖²` over w and σ.

`H(u)` is `u²` up to `|u| = ε` and linear beyond. The objective is convex, and its curvature is the
summary of the rows within ε, so one of Newton's steps takes one weighted summary.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints, weights_at
from fitline.budgets.memory import HUBER_BATCH_VALUES
from fitline.budgets.solvers import (
    HUBER_BATCHED_COLUMNS,
    HUBER_CURVATURE_SIDE,
    HUBER_FREE_CURVATURE_COLUMNS,
    HUBER_FREE_CURVATURE_WORK,
)
from fitline.budgets.threads import VALUES_FOR_LIMITING_BLAS, WIDE_HUBER_ROWS_FOR_BLAS_THREADS
from fitline.execution.source import Source
from fitline.execution.threads import even_slices, serial_blas
from fitline.linear.categories.absorption import Absorbed
from fitline.linear.descent.history import centres_and_scales
from fitline.linear.fits import LinearFit
from fitline.linear.huber.loss import HuberLoss, Measure
from fitline.linear.huber.steps import HuberProblem, minimise
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import Summary, WeightedRows, summarize

EPSILON = 1.35
"""95% as efficient as least squares when the errors are normal."""
MOST_STEPS = 1000


@dataclass(frozen=True)
class HuberFit:
    line: LinearFit
    scale: float
    steps: int = 0
    converged: bool = False


def sample_size(columns: int) -> int:
    """Enough rows for a start from which Newton's steps need no damping."""
    return max(4000, 100 * columns)


@dataclass(frozen=True)
class Huber:
    """Its methods take rows with a flat `y`, and their summary, of which the diagonal will do."""

    epsilon: float = EPSILON
    alpha: float = 0.0
    fit_intercept: bool = True
    tolerance: float = 1e-5
    """Stop after a step that moves the fit by less than this share of the scale."""
    steps: int = MOST_STEPS

    def fit_arrays(self, rows: WeightedRows, start: HuberFit | None = None) -> HuberFit:
        """Long arrays are read in batches, and not copied."""
        (count, columns), summary = rows.x.shape, summarize(*rows, wide=True)
        size = sample_size(columns)
        if summary.count < 4 * size or columns > HUBER_BATCHED_COLUMNS:
            return self.fit(rows, summary, start)
        x = rows.x.tocsr() if is_sparse(rows.x) else rows.x

        def take(which: slice | Ints) -> WeightedRows:
            return WeightedRows(x[which], rows.y[which], weights_at(rows.weights, which))

        usable = count if rows.weights is None else np.flatnonzero(rows.weights)
        sample = take(np.sort(np.random.default_rng(0).choice(usable, size)))
        batches = even_slices(count, 2 + count * (columns + 4) // HUBER_BATCH_VALUES)
        return self.fit_large(Source(batches, lambda _, run: take(run)), summary, sample, start)

    def fit(self, rows: WeightedRows, summary: Summary, start: HuberFit | None = None) -> HuberFit:
        count, columns = rows.x.shape
        can_be_dense = not is_sparse(rows.x) or count * columns <= 10 * HUBER_BATCH_VALUES
        if summary.count < columns and count <= HUBER_CURVATURE_SIDE and can_be_dense:
            with serial_blas() if count < WIDE_HUBER_ROWS_FOR_BLAS_THREADS else nullcontext():
                return self._fit_wide(rows, summary)
        loss = self._loss(summary, rows)
        measure = loss.on(rows, centre=True)
        work = count * columns**2
        free = columns <= HUBER_FREE_CURVATURE_COLUMNS or work < HUBER_FREE_CURVATURE_WORK
        cost = 0 if free else 1 + columns / 100
        thin = is_sparse(rows.x) and columns**2 > 10 * rows.x.nnz + 1e5
        if thin or columns > HUBER_CURVATURE_SIDE:
            cost = math.inf
        # BLAS's idle threads spin, and would hold up a summary at every step.
        limited = not cost and count * columns > VALUES_FOR_LIMITING_BLAS
        with serial_blas() if limited else nullcontext():
            return self._minimise(measure, loss, cost, summary, start)

    def fit_large(
        self,
        source: Source[WeightedRows],
        summary: Summary,
        sample: WeightedRows,
        start: HuberFit | None = None,
    ) -> HuberFit:
        """From the fit of a sample, a few passes over all the rows find their own."""
        if start is None:
            part = summarize(*sample, wide=True)
            alpha = self.alpha * part.weight / summary.weight
            start = replace(self, alpha=alpha, tolerance=0.1, steps=100).fit(sample, part)
        loss = self._loss(summary, sample)
        return self._minimise(loss.over(source, has_curvature=True), loss, 0, summary, start)

    def fit_coded(
        self, source: Source[WeightedRows], least_squares: Absorbed, sample: WeightedRows
    ) -> HuberFit:
        """With too many levels for a curvature, that of least squares stands in for it."""
        summary, line = least_squares.summary, least_squares.line
        loss = self._loss(summary, sample)
        if len(sample.y) == summary.count:
            measure = loss.on(sample, centre=True)
        else:
            measure = loss.over(source, has_curvature=False)

        def solve_in_full(slope: Floats) -> Floats:
            move = slope / summary.weight
            move[1:-1] = least_squares.solve_again(slope[1:-1])
            return move

        scale = float(np.median(abs(sample.y - line.predict(sample.x)))) or loss.spread
        return self._minimise(
            measure, loss, math.inf, summary, HuberFit(line, scale), solve_in_full
        )

    def _fit_wide(self, rows: WeightedRows, summary: Summary) -> HuberFit:
        """The shortest solution lies in the span of the rows, which has few dimensions."""
        centres, scales = centres_and_scales(summary, self.fit_intercept)
        scales = np.ones_like(scales) if self.alpha else scales
        x = ((rows.x.toarray() if is_sparse(rows.x) else np.asarray(rows.x)) - centres) / scales
        spanning = x if rows.weights is None else x[rows.weights > 0]
        squares, turns = np.linalg.eigh(spanning @ spanning.T)
        real = squares >= 1e-14 * squares[-1]
        real[0] &= len(real) == 1 or not self.fit_intercept  # Centring takes one dimension away.
        axes = spanning.T @ (turns[:, real] / np.sqrt(squares[real].clip(1e-300)))
        narrow = WeightedRows(x @ axes, rows.y, rows.weights)
        fit = self.fit(narrow, summarize(*narrow, wide=True))
        coefficients = axes @ fit.line.coefficients / scales
        line = LinearFit(fit.line.intercept - coefficients @ centres, coefficients)
        return replace(fit, line=line)

    def _loss(self, summary: Summary, rows: WeightedRows) -> HuberLoss:
        y = rows.y if rows.weights is None else rows.y[rows.weights > 0]
        half = len(y) // 2
        middle = float(np.partition(y, half)[half]) if self.fit_intercept else 0.0
        distances = abs(y - middle)
        spread = float(np.partition(distances, half)[half] or distances.mean() or abs(middle) or 1)
        centres = summary.x_mean * self.fit_intercept
        return HuberLoss(float(self.epsilon), self.fit_intercept, centres, middle, spread)

    def _minimise(
        self, measure: Measure, loss: HuberLoss, cost: float, summary: Summary,
        start: HuberFit | None, solve_in_full: Callable[[Floats], Floats] | None = None,
    ) -> HuberFit:  # fmt: skip
        point, squares = np.zeros(summary.columns + 2), np.full(summary.columns + 2, summary.weight)
        point[-1], damping = loss.spread, 0.1
        if start is not None:
            point[0] = (start.line.predict(loss.centres) - loss.middle) * self.fit_intercept
            point[1:-1], point[-1], damping = start.line.coefficients, start.scale, 1e-3
        if cost:
            squares[1:-1] = summary.weight * centres_and_scales(summary, self.fit_intercept)[1] ** 2
        problem = HuberProblem(measure, self.alpha, squares, loss.spread, cost, solve_in_full)
        point, _, steps, converged = minimise(problem, point, damping, self.tolerance, self.steps)
        line = LinearFit(float(loss.middle + point[0] - point[1:-1] @ loss.centres), point[1:-1])
        return HuberFit(line, float(point[-1]), steps, converged)
