"""The cross-products of the model's columns over some rows: all that fitting needs of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.kernels.segments import add_cross_products, add_dense_products
from fitline.models.smooth.basis import Component, Segments
from fitline.models.smooth.covariates import Axis, Covariate, Position


class Located:
    """Rows, with each covariate read once and placed once on each axis."""

    def __init__(self, x: Floats) -> None:
        self._x = x
        self._values: dict[tuple[object, ...], Floats] = {}
        self._positions: dict[Axis, Position] = {}
        self._segments: dict[tuple[Axis, ...], Segments] = {}

    def __len__(self) -> int:
        return len(self._x)

    def values(self, covariate: Covariate) -> Floats:
        if covariate.key not in self._values:
            self._values[covariate.key] = covariate.values(self._x)
        return self._values[covariate.key]

    def position(self, axis: Axis) -> Position:
        if axis not in self._positions:
            self._positions[axis] = axis.position(self.values(axis.covariate))
        return self._positions[axis]

    def segments(self, axes: tuple[Axis, ...]) -> Segments:
        if axes not in self._segments:
            self._segments[axes] = Segments.on(axes, [self.position(axis) for axis in axes])
        return self._segments[axes]


@dataclass(frozen=True)
class StraightLines:
    """A straight line for each number: standardised, and held at the ends of its range."""

    covariates: tuple[Covariate, ...]
    lows: Floats
    highs: Floats
    means: Floats
    spreads: Floats

    @classmethod
    def of(cls, covariates: Sequence[Covariate], rows: Located) -> "StraightLines":
        values = np.array([rows.values(v) for v in covariates]).reshape(len(covariates), len(rows))
        return cls((*covariates,), values.min(1), values.max(1), values.mean(1), values.std(1))

    def __len__(self) -> int:
        return len(self.covariates)

    def columns(self, rows: Located) -> Floats:
        values = np.array([rows.values(v) for v in self.covariates]).reshape(len(self), len(rows)).T
        np.clip(values, self.lows, self.highs, out=values)
        values -= self.means
        values /= self.spreads
        return values


class CrossProducts:
    """`Z'WZ` for the columns: a constant, the targets, the lines, and then each component's."""

    def __init__(
        self, rows: Located, weights: Floats | None, targets: Floats, lines: StraightLines
    ) -> None:
        self.rows, self.weights = rows, weights
        self.components: list[Component] = []
        self.first = 1 + targets.shape[1]
        """The first of the model's own columns."""
        self.dense = np.empty((len(rows), self.first + len(lines)))
        self.dense[:, 0], self.dense[:, 1 : self.first] = 1, targets
        self.dense[:, self.first :] = lines.columns(rows)
        weighted = self.dense if weights is None else self.dense * weights[:, None]
        self.matrix: Floats = weighted.T @ self.dense

    def extend(self, added: Sequence[Component]) -> None:
        done, self.components = len(self.components), [*self.components, *added]
        edges = self.edges()
        matrix = np.empty((edges[-1], edges[-1]))
        matrix[: edges[done], : edges[done]] = self.matrix
        grids = np.cumsum([0, *(math.prod(c.grid) for c in self.components)]).tolist()
        segments = [self.rows.segments(c.axes) for c in self.components]
        # The grids of all the added components side by side, so that one product reduces a strip.
        for at, component in enumerate(self.components):
            later = range(max(at, done), len(self.components))
            strip = np.zeros((grids[-1] - grids[later.start] + 1, grids[at + 1] - grids[at] + 1))
            own = self._weighted(segments[at])
            for other in later:
                add_cross_products(
                    *segments[other], *own, strip[grids[other] - grids[later.start] :]
                )
            half = component.reduced(strip[:, :-1].T).T
            columns = slice(edges[at], edges[at + 1])
            for other in later:
                start, stop = (grids[k] - grids[later.start] for k in (other, other + 1))
                block = self.components[other].reduced(half[start:stop])
                matrix[edges[other] : edges[other + 1], columns] = block
            matrix[columns, edges[later.start] :] = matrix[edges[later.start] :, columns].T
            if at >= done:
                matrix[columns, : edges[0]] = self._with_dense(component, own)
                matrix[: edges[0], columns] = matrix[columns, : edges[0]].T
        self.matrix = matrix

    def keep(self, kept: Sequence[Bools]) -> None:
        """Drop all but these columns of each component, and the components that have none left."""
        columns = np.flatnonzero(np.concatenate([np.ones(self.dense.shape[1], bool), *kept]))
        if len(columns) < len(self.matrix):
            self.matrix = self.matrix[columns[:, None], columns]
        pairs = zip(self.components, kept, strict=True)
        self.components = [component.only(own) for component, own in pairs if own.any()]

    def edges(self) -> list[int]:
        """Where each component's columns start, and where the last one's end."""
        return list(np.cumsum([self.dense.shape[1], *(c.width for c in self.components)]).tolist())

    def fitted(self, coefficients: Floats) -> Floats:
        """`Z coefficients`, for the model's own columns."""
        edges = [edge - self.first for edge in self.edges()]
        total: Floats = self.dense[:, self.first :] @ coefficients[: edges[0]]
        for component, start, stop in zip(self.components, edges, edges[1:], strict=False):
            self.rows.segments(component.axes).add(
                component.heights(coefficients[start:stop]), total
            )
        return total

    def _with_dense(self, component: Component, weighted: Segments) -> Floats:
        on_grid = np.zeros((math.prod(component.grid) + 1, self.dense.shape[1]))
        add_dense_products(*weighted, self.dense, on_grid)
        return component.reduced(on_grid[:-1])

    def _weighted(self, segments: Segments) -> Segments:
        if self.weights is None:
            return segments
        return Segments(
            segments.places, segments.lower * self.weights, segments.upper * self.weights
        )
