"""The cross-products of the model's columns over some rows: all that fitting needs of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.kernels.models.segments import add_cross_products, add_dense_products, add_heights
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
        spans = list(map(slice, edges, edges[1:]))
        segments = [self.rows.segments(component.axes) for component in self.components]
        for at in range(done, len(self.components)):
            component, own = self.components[at], self._weighted(segments[at])
            matrix[: edges[0], spans[at]] = self._with_dense(component, own).T
            for other, theirs, span in zip(
                self.components[: at + 1], segments, spans, strict=False
            ):
                on_grids = np.zeros((other.points + 1, component.points + 1))
                add_cross_products(*theirs, *own, on_grids)
                matrix[span, spans[at]] = component.reduced(other.reduced(on_grids[:-1, :-1]).T).T
            matrix[spans[at], : edges[at]] = matrix[: edges[at], spans[at]].T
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
            heights = np.append(component.heights(coefficients[start:stop]), 0.0)
            add_heights(*self.rows.segments(component.axes), heights, total)
        return total

    def _with_dense(self, component: Component, weighted: Segments) -> Floats:
        on_grid = np.zeros((component.points + 1, self.dense.shape[1]))
        add_dense_products(*weighted, self.dense, on_grid)
        return component.reduced(on_grid[:-1])

    def _weighted(self, segments: Segments) -> Segments:
        if self.weights is None:
            return segments
        return Segments(
            segments.places, segments.lower * self.weights, segments.upper * self.weights
        )
