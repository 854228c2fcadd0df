"""Huber's loss with its slope and curvature, on standardised columns and a standardised target.

Rows beyond ε have no curvature, which can leave a direction without any. So they keep a share, the
damping, of the weight `ε/|u|` that reweighted least squares would give them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.linear.columns import is_sparse
from fitline.linear.descent import centres_and_scales
from fitline.linear.fits import LinearFit
from fitline.linear.summary import Rows, Summary, summarize

Curvature: TypeAlias = Callable[[Floats], tuple[Callable[[Floats], Floats], Floats, float]]
"""The Hessian times σ/2. Given a ridge, it yields a solver for the block of the intercept and the
coefficients (one system to a row), that block's coupling to σ, and σ's own entry."""

_SMALL = 200_000  # Multiplications below which a summary costs more to set up than to run.


class Local(NamedTuple):
    loss: float
    slope: Floats
    curvature: Callable[[float], Curvature]
    """For a damping. It is worked out only if asked for."""


def products_pay(x: Any) -> bool:
    """Whether all products of columns cost less than the passes of conjugate gradients."""
    rows, columns = x.shape
    return bool(columns < rows and columns <= (100 if is_sparse(x) else 500))


@dataclass(frozen=True)
class Objective:
    epsilon: float
    has_intercept: bool
    centres: Floats
    scales: Floats
    middle: float
    spread: float
    """Of the target, by medians: one wild value must not set the units."""

    @classmethod
    def of(cls, summary: Summary, rows: Rows, epsilon: float, intercept: bool) -> "Objective":
        y = rows.y if rows.weights is None else rows.y[rows.weights > 0]
        half = len(y) // 2
        middle = float(np.partition(y, half)[half]) if intercept else 0.0
        distances = abs(y - middle)
        spread = float(np.partition(distances, half)[half] or distances.mean() or 1)
        return cls(epsilon, intercept, *centres_and_scales(summary, intercept), middle, spread)

    def line_of(self, point: Floats) -> LinearFit:
        coefficients = point[1:-1] * self.spread / self.scales
        intercept = self.middle + point[0] * self.spread - coefficients @ self.centres
        return LinearFit(float(intercept), coefficients)

    def point_of(self, line: LinearFit, scale: float) -> Floats:
        height = line.intercept + line.coefficients @ self.centres - self.middle
        parts = [height * self.has_intercept], line.coefficients * self.scales, [scale]
        return np.concatenate(parts) / self.spread

    def at(self, point: Floats, rows: Rows, offsets: Floats) -> Local:
        """On rows whose columns are centred but for `offsets`."""
        loss, slope, clipped, shares = self._measure(point, rows, offsets)

        def curvature(damping: float) -> Curvature:
            if products_pay(rows.x):
                return solved_by_products(self._products(rows.x, offsets, clipped, shares(damping)))
            return self._solved_by_passes(rows.x, offsets, clipped, shares(damping))

        return Local(loss, slope, curvature)

    def sums(self, point: Floats, rows: Rows, damping: float) -> tuple[float, Floats, Floats]:
        """The loss, the slope and the products of a batch of uncentred rows. Those of batches add."""
        loss, slope, clipped, shares = self._measure(point, rows, self.centres)
        return loss, slope, self._products(rows.x, self.centres, clipped, shares(damping))

    def _times(self, x: Any, offsets: Floats, weights: Floats) -> Floats:
        coefficients = weights[1:] / self.scales
        fitted: Floats = x @ coefficients + (weights[0] - offsets @ coefficients)
        return fitted

    def _transposed_times(self, x: Any, offsets: Floats, values: Floats) -> Floats:
        result, total = np.empty(len(offsets) + 1), values.sum()
        result[0], result[1:] = (
            total * self.has_intercept,
            (x.T @ values - total * offsets) / self.scales,
        )
        return result

    def _measure(
        self, point: Floats, rows: Rows, offsets: Floats
    ) -> tuple[float, Floats, Floats, Callable[[float], Floats]]:
        (x, y, weights), scale, epsilon = rows, point[-1], self.epsilon
        errors = ((y - self.middle) / self.spread - self._times(x, offsets, point[:-1])) / scale
        clipped = np.minimum(np.maximum(errors, -epsilon), epsilon)
        pulls = clipped if weights is None else clipped * weights
        scale_slope = (len(y) if weights is None else weights.sum()) - pulls @ clipped
        slope = np.concatenate([-2 * self._transposed_times(x, offsets, pulls), [scale_slope]])

        def shares(damping: float) -> Floats:
            kept = epsilon / np.maximum(abs(errors), epsilon)
            kept *= (kept == 1) * (1 - damping) + damping
            return kept if weights is None else kept * weights

        return scale * (scale_slope + 2 * (pulls @ errors)), slope, clipped, shares

    def _products(self, x: Any, offsets: Floats, clipped: Floats, shares: Floats) -> Floats:
        """Of the constant, the standardised columns and the clipped errors."""
        size = len(offsets) + 2
        if len(shares) * size**2 < _SMALL and not is_sparse(x):
            columns = np.empty((size, len(shares)))
            columns[0], columns[-1] = self.has_intercept, clipped
            columns[1:-1] = (x.T - offsets[:, None]) / self.scales[:, None]
            return (columns * shares) @ columns.T
        summary = summarize(x, clipped, shares)
        means = np.concatenate([[self.has_intercept], summary.x_mean - offsets, summary.y_mean])
        products = np.outer(means, means * summary.weight)
        products[1:-1, 1:-1] += summary.xx
        products[1:-1, -1] += summary.xy[:, 0]
        products[-1, 1:] = *products[1:-1, -1], products[-1, -1] + summary.yy[0]
        scales = np.concatenate([[1], self.scales, [1]])
        return products / scales / scales[:, None]

    def _solved_by_passes(
        self, x: Any, offsets: Floats, clipped: Floats, shares: Floats
    ) -> Curvature:
        """Conjugate gradients, whose steps stay in the span of the rows as a wide fit needs."""

        def solve(target: Floats, ridge: Floats) -> Floats:
            diagonal = 1 + ridge / shares.sum()
            solution, left = np.zeros_like(target), target.copy()
            direction = left / diagonal
            first = size = left @ direction
            for _ in range(min(4 * len(shares), 500)):
                if size <= 1e-4 * first:
                    break
                weighted = shares * self._times(x, offsets, direction)
                pushed = self._transposed_times(x, offsets, weighted) + ridge * direction
                firmness = direction @ pushed
                if not firmness > 0:
                    break
                solution += size / firmness * direction
                left -= size / firmness * pushed
                before, size = size, left @ (left / diagonal)
                direction = left / diagonal + size / before * direction
            return solution

        coupling = self._transposed_times(x, offsets, shares * clipped)
        return lambda ridge: (
            lambda targets: np.array([solve(target, ridge) for target in targets]),
            coupling,
            float(shares @ clipped**2),
        )


def solved_by_products(products: Floats) -> Curvature:
    def with_ridge(ridge: Floats) -> tuple[Callable[[Floats], Floats], Floats, float]:
        block = products[:-1, :-1].copy()
        diagonal = block.reshape(-1)[:: len(block) + 1]
        # A trace of damping makes redundant columns harmless, and leaves the minimum where it is.
        diagonal += 1e-11 * diagonal + ridge + (diagonal == 0)
        return lambda rows: np.linalg.solve(block, rows.T).T, products[-1, :-1], products[-1, -1]

    return with_ridge
