"""Huber regression with its scale: minimise `Σ (σ + σ H(r/σ)) + alpha ‖w‖²` over w and σ.

`H(u)` is `u²` up to `|u| = ε` and linear beyond. The objective is convex, and its curvature is the
summary of the rows within ε, so each of Newton's steps takes one weighted summary.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.execution.source import Source
from fitline.execution.threads import even_slices
from fitline.linear.centring import centred_where_filled
from fitline.linear.columns import is_sparse
from fitline.linear.fits import LinearFit
from fitline.linear.huber_loss import Curvature, Local, Objective, products_pay, solved_by_products
from fitline.linear.summary import Rows, Summary, summarize

EPSILON = 1.35
"""95% as efficient as least squares when the errors are normal."""
_LEAST_SCALE = 1e-12  # Of the target's spread. An exact fit drives the scale towards 0.
_LEAST_DAMPING = 1e-8
_BATCH_VALUES = 500_000

Measure: TypeAlias = Callable[[Floats, float], Local]
"""The loss at a point, with the damping that its curvature will probably be wanted for."""


@dataclass(frozen=True)
class HuberFit:
    line: LinearFit
    scale: float
    steps: int = 0
    converged: bool = False


@dataclass(frozen=True)
class Huber:
    """Its methods take rows with a flat `y`, and their summary, of which the diagonal will do."""

    epsilon: float = EPSILON
    alpha: float = 0.0
    fit_intercept: bool = True
    tolerance: float = 1e-5
    """Stop after a step that moves the fit by less than this share of the scale."""
    steps: int = 100

    def fit_arrays(self, rows: Rows, start: HuberFit | None = None) -> HuberFit:
        """Large arrays are read in batches, and not copied."""
        (count, columns), summary = rows.x.shape, summarize(*rows, wide=True)
        size = sample_size(columns)
        if summary.count < 4 * size or not products_pay(rows.x):
            return self.fit(rows, summary, start)
        x = rows.x.tocsr() if is_sparse(rows.x) else rows.x

        def take(which: slice | Ints) -> Rows:
            return Rows(
                x[which], rows.y[which], None if rows.weights is None else rows.weights[which]
            )

        usable = count if rows.weights is None else np.flatnonzero(rows.weights)
        sample = take(np.sort(np.random.default_rng(0).choice(usable, size)))
        batches = even_slices(count, 2 + count // max(2048, _BATCH_VALUES // (columns + 4)))
        return self.fit_large(Source(batches, lambda _, run: take(run)), summary, sample, start)

    def fit(self, rows: Rows, summary: Summary, start: HuberFit | None = None) -> HuberFit:
        objective = Objective.of(summary, rows, self.epsilon, self.fit_intercept)
        x, offsets = centred_where_filled(rows.x, objective.centres)
        centred = Rows(x, rows.y, rows.weights)
        return self._minimise(
            objective, lambda point, _: objective.at(point, centred, offsets), summary.weight, start
        )

    def fit_large(
        self, source: Source[Rows], summary: Summary, sample: Rows, start: HuberFit | None = None
    ) -> HuberFit:
        """From the fit of a sample, a few passes over all the rows find their own."""
        if start is None:
            part = summarize(*sample, wide=True)
            alpha = self.alpha * part.weight / summary.weight
            start = replace(self, alpha=alpha, tolerance=1e-2, steps=100).fit(sample, part)
        objective = Objective.of(summary, sample, self.epsilon, self.fit_intercept)

        def measure(point: Floats, damping: float) -> Local:
            loss, slope, products = source.reduce(
                lambda rows: objective.sums(point, rows, damping),
                lambda a, b: (a[0] + b[0], a[1] + b[1], a[2] + b[2]),
                "Huber regression",
            )
            return Local(loss, slope, lambda _: solved_by_products(products))

        return self._minimise(objective, measure, summary.weight, start)

    def _minimise(
        self, objective: Objective, measure: Measure, weight: float, start: HuberFit | None
    ) -> HuberFit:
        """Damped Newton steps. A point is an intercept, coefficients and σ, in standard units."""
        point = np.zeros(len(objective.scales) + 2)
        point[-1], damping = 1.0, 0.3
        if start is not None:
            point, damping = objective.point_of(start.line, start.scale), 1e-3
            point[-1] = max(point[-1], _LEAST_SCALE)
        ridge = np.concatenate([[0], 2 * self.alpha * objective.spread / objective.scales**2, [0]])

        def penalised(point: Floats, damping: float) -> Local:
            local = measure(point, damping)
            if not self.alpha:
                return local
            pull = ridge * point
            return Local(local.loss + pull @ point / 2, local.slope + pull, local.curvature)

        here, converged, step = penalised(point, damping), False, 0
        while step < self.steps and not converged:
            step += 1
            move = _newton_move(here.curvature(damping), here.slope, ridge, point[-1])
            gain = -here.slope @ move
            converged = gain <= weight * (self.tolerance**2 * point[-1] + 1e-15)
            share = 1.0
            while not converged:
                there = penalised(point + share * move, damping / 10)
                rise = there.slope @ move
                # With a wild outlier the loss cannot show a small fall, but its slope can.
                if rise <= 0 or (there.loss < here.loss and rise < 0.9 * gain):
                    here = there
                    break
                share *= min(max(gain / (gain + rise), 0.1), 0.6)
                converged = share < 1e-12
            point = point + share * move
            damping = max(damping / 10, _LEAST_DAMPING) if share == 1 else min(damping / share, 1)
        return HuberFit(objective.line_of(point), point[-1] * objective.spread, step, converged)


def sample_size(columns: int) -> int:
    """Enough rows for a start from which Newton's steps need no damping."""
    return max(10_000, 100 * columns)


def _newton_move(curvature: Curvature, slope: Floats, ridge: Floats, scale: float) -> Floats:
    """The minimum of the quadratic model, with σ kept positive and within reach of the model."""
    solve, coupling, own = curvature(ridge[:-1] * scale / 2)
    pull = slope * (-scale / 2)
    fixed, per_scale = solve(np.array([pull[:-1], coupling]))
    firmness = max(own - coupling @ per_scale, 1e-12 * own, 1e-100)
    change = (pull[-1] - coupling @ fixed) / firmness
    change = min(max(change, -0.9 * scale, _LEAST_SCALE - scale), 10 * scale)
    return np.append(fixed - change * per_scale, change)
