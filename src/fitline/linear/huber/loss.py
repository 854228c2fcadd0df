"""Huber's loss on some rows, with its slope and its curvature.

A point holds the fit's height at the centres of the columns, the coefficients, and the scale σ.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import add
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.solvers import DIRECT_CURVATURE_WORK
from fitline.execution.source import Source
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.solvers.huber import weigh_rows
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.summary.centring import centred_where_filled
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import WeightedRows, summarize


class Local(NamedTuple):
    loss: float
    slope: Floats
    curvature: Callable[[float], Floats]
    """The Hessian times σ/2, for a damping.

    Rows beyond ε have no curvature, which can leave a direction without any. So they keep a share,
    the damping, of the weight that reweighted least squares would give them.
    """


Measure: TypeAlias = Callable[[Floats, float], Local]
"""The loss at a point, given the damping that its curvature will probably be wanted for."""


@dataclass(frozen=True)
class HuberLoss:
    epsilon: float
    has_intercept: bool
    centres: Floats
    middle: float
    """Of the target. Heights are measured from it."""
    spread: float
    """Of the target, by medians: one wild value must not set the units."""

    def over(self, source: Source[WeightedRows], *, has_curvature: bool) -> Measure:
        """On rows that come in batches, so that each measure is a pass over them."""

        def sums(point: Floats, damping: float, rows: WeightedRows) -> tuple[Any, ...]:
            loss, slope, curvature = self.on(rows, centre=False)(point, damping)
            return loss, slope, curvature(damping) if has_curvature else np.empty(0)

        def at(point: Floats, damping: float) -> Local:
            loss, slope, curvature = source.reduce(
                partial(sums, point, damping),
                lambda a, b: tuple(map(add, a, b)),
                "Huber regression",
            )
            return Local(loss, slope, lambda _: curvature.copy())

        return at

    def on(self, rows: WeightedRows, *, centre: bool) -> Measure:
        """On rows in memory. With `centre` it uses a centred copy, which is more exact."""
        x, offsets, columns = rows.x, self.centres, None
        count, size = x.shape[0], x.shape[1] + 2
        if isinstance(x, CodedMatrix):
            numbers = x.layout.owners < 0
            x, offsets = replace(x, numbers=x.numbers - offsets[numbers]), offsets * ~numbers
        elif centre and count * size**2 < DIRECT_CURVATURE_WORK and not is_sparse(x):
            columns = np.empty((size, count))
            columns[0] = self.has_intercept
            x = np.subtract(np.asarray(x).T, offsets[:, None], out=columns[1:-1]).T
            offsets = 0 * offsets
        elif centre:
            x, offsets = centred_where_filled(x, offsets)
        elif not is_sparse(x):
            x = np.asarray(x, np.float64)
        y, has_offsets, transposed = rows.y - self.middle, offsets.any(), x.T
        weights = read_only(np.ascontiguousarray(y[:0] if rows.weights is None else rows.weights))

        def at(point: Floats, damping: float) -> Local:
            fitted, slope, (clipped, kept) = x @ point[1:-1], np.empty(size), np.empty((2, count))
            height = point[0] - (has_offsets and offsets @ point[1:-1])
            loss, total, slope[-1] = weigh_rows(
                fitted, y, weights, height, point[-1], self.epsilon, clipped, kept
            )
            slope[0], slope[1:-1] = total * self.has_intercept, transposed @ fitted
            if has_offsets:
                slope[1:-1] -= total * offsets
            return Local(loss, slope, partial(curvature, clipped, kept))

        def curvature(clipped: Floats, kept: Floats, damping: float) -> Floats:
            shares = np.maximum(kept * damping, kept == 1)
            if len(weights):
                shares *= weights
            if columns is None:
                return self._products(x, offsets, clipped, shares)
            columns[-1] = clipped
            return np.asarray((columns * shares) @ columns.T)

        return at

    def _products(self, x: Any, offsets: Floats, clipped: Floats, shares: Floats) -> Floats:
        summary = summarize(x, clipped, shares)
        means = np.concatenate([[self.has_intercept], summary.x_mean - offsets, summary.y_mean])
        products = np.outer(means, means * summary.weight)
        products[1:-1, 1:-1] += summary.xx
        products[1:-1, -1:] += summary.xy
        products[-1, 1:] += np.append(summary.xy, summary.yy)
        return products
