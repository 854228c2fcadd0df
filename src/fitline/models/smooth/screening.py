"""Which curves and pairs the residuals call for, by score tests that allow for unequal noise."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Array, Floats
from fitline.budgets import smooth as budgets
from fitline.models.smooth.basis import axis_columns
from fitline.models.smooth.covariates import Axis
from fitline.models.smooth.products import Located

_WAVES, _LEVELS = 6, 8
"""The columns of a number, and of a category, that are tested."""
_STRICTNESS = 0.8
"""Laurent and Massart's bound on the largest of many weighted χ² has 2 here. That is loose, and
what passes by chance is still shrunken."""


class Screen:
    """The slowest columns of each covariate's coarse axis, at every row."""

    def __init__(self, rows: Located) -> None:
        self._rows = rows
        self._columns: dict[Axis, tuple[Floats, Floats]] = {}
        self._values: dict[Axis, Array] = {}

    def columns(self, axis: Axis) -> tuple[Floats, Floats]:
        if axis not in self._columns:
            self._columns[axis] = axis_columns(axis, self._rows.position(axis))
        return self._columns[axis]

    def bends(self, axes: Sequence[Axis], residuals: Floats) -> list[Axis]:
        """The axes along which the weighted residuals bend, the clearest first."""
        gains, own = np.zeros(len(axes)), residuals.astype(np.float32)
        for place, axis in enumerate(axes):
            products = self._at_rows(axis)[1:] * own
            scores = products.sum(axis=1) ** 2 / (np.einsum("ij,ij->i", products, products) + 1e-30)
            gains[place] = scores.sum() - 2 * len(scores)
        return [axes[place] for place in np.argsort(-gains) if gains[place] > 0]

    def pairs(self, axes: Sequence[Axis], residuals: Floats) -> list[tuple[Axis, Axis]]:
        """The pairs that pass, the largest gain first. `axes` come in order of importance."""
        axes = axes[: budgets.SCREENED_COVARIATES]
        if len(axes) < 2:
            return []
        each = [
            self._at_rows(a)[: None if at < budgets.PAIRED_COVARIATES else 1]
            for at, a in enumerate(axes)
        ]
        starts = np.cumsum([0, *map(len, each[:-1])])
        values = np.vstack(each)
        weighted = values * residuals.astype(np.float32)
        scores = (weighted @ values.T) ** 2
        values *= weighted  # Its square is the variance's term.
        np.abs(values, out=values)
        scores /= values @ values.T + 1e-30
        likings = np.concatenate(
            [1 / self.columns(a)[1][: len(v)] for a, v in zip(axes, each, strict=True)]
        )
        likings = np.outer(likings, likings)

        def by_pair(cells: Array) -> Floats:
            return np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)

        first, second = np.triu_indices(len(axes), 1)
        surprise = np.log(3 + len(first))
        bound = _STRICTNESS * np.sqrt(by_pair(likings**2) * surprise) + 2 * surprise
        passes = (by_pair(likings * (scores - 1)) > bound)[first, second]
        order = np.argsort(-by_pair(scores - 1.5)[first, second], kind="stable")
        return [(axes[first[k]], axes[second[k]]) for k in order[passes[order]]]

    def _at_rows(self, axis: Axis) -> Array:
        if axis not in self._values:
            places, shares = self._rows.position(axis)
            # All the hours, as the most frequent ones are no more telling than the others.
            levels = None if axis.covariate.block.part else _LEVELS
            tested = (
                self.columns(axis)[0].T[: levels if shares is None else _WAVES].astype(np.float32)
            )
            values = tested.take(places, axis=1)
            if shares is not None:
                values += np.diff(tested, axis=1).take(places, axis=1) * shares.astype(np.float32)
            self._values[axis] = values
        return self._values[axis]
