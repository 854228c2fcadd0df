"""The normal equations of the levels alone: `(D'WD + diag(ridge)) effects = sums`.

The largest category's own block of `D'WD` is a diagonal `A`, so it is eliminated exactly. With `C`
its products with the other levels, and `B` their own block, they solve the Schur complement
`S = B − C'A⁻¹C`. That is factored when it is small, and otherwise left to conjugate gradients.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.solvers import QUICKLY_FACTORED_SIDE
from fitline.errors import FitlineError
from fitline.execution.threads import serial_blas
from fitline.kernels.summary.levels import partialled_lengths, subtract_outer_products
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.categories.summary import CodedSummary

_REDUNDANT = 1e-11
"""The share of a level's weight below which what the others leave of it is rounding error."""
_TOLERANCE = 1e-12
"""Of conjugate gradients, on the residual. Rounding would stall them not far below it."""
_DENSE_SHARE = 0.15
"""With more of `C` filled, BLAS is quicker than going through its entries."""


class _SchurFactor(NamedTuple):
    """Of the Schur complement, scaled by the levels' weights."""

    kept: Ints
    lower: Floats
    null: Floats
    """An orthonormal basis of the changes to the effects that change no fitted value."""


class LevelEquations:
    """Levels with no rows get 0. What could go to either of two categories goes to the larger."""

    def __init__(self, summary: CodedSummary, ridge: float | Floats = 0.0) -> None:
        layout = self._layout = summary.layout
        self._summary, self._ridge = summary, ridge
        self._first = layout.levels_of(int(layout.largest_first[0]))
        self._rest = np.delete(np.arange(layout.offsets[-1]), self._first)
        diagonal = summary.level_weights + ridge
        inverse = 1 / np.where(summary.level_weights > 0, diagonal, np.inf)
        self._inverse, self._scales = inverse[self._first], np.sqrt(inverse[self._rest])
        self._diagonal = diagonal[self._rest]
        if len(self._rest):
            self._cross = self._among_rest(summary.pairs[self._first])
            self._others = self._among_rest(summary.pairs[self._rest])

    def _among_rest(self, lines: Any) -> Any:
        """The lines without the largest category's columns, which hold nothing."""
        gap = np.int32(self._first.stop - self._first.start)
        places = lines.indices - gap * (lines.indices >= self._first.stop)
        return type(lines)((lines.data, places, lines.indptr), (lines.shape[0], len(self._rest)))

    @property
    def is_factored(self) -> bool:
        """Whether the levels outside the largest category are few enough for exact `leverage`."""
        return len(self._rest) <= QUICKLY_FACTORED_SIDE

    def solve(self, sums: Floats) -> Floats:
        """A column of effects for each column of `sums`."""
        effects = np.zeros_like(sums)
        own = sums[self._first]
        if len(self._rest):
            left = sums[self._rest] - self._cross.T @ (own * self._inverse[:, None])
            with serial_blas():
                others = self._by_factor(left) if self.is_factored else self._by_steps(left, sums)
            effects[self._rest], own = others, own - self._cross @ others
        effects[self._first] = own * self._inverse[:, None]
        return effects

    @cached_property
    def rank(self) -> int:
        """How many of the levels' columns are independent. The intercept is among them.

        With three or more categories too large to factor, only dependence between two at a time
        is found, so that the rank can be too high, and tests cautious.
        """
        first = int(np.count_nonzero(self._inverse))
        if not len(self._rest):
            return first
        if self.is_factored:
            return first + len(self._factor.kept)
        order = self._layout.largest_first.tolist()
        repeats = sum(
            max(self._connected_sets(larger, category) for larger in order[:place])
            for place, category in enumerate(order[1:], 1)
        )
        return int(np.count_nonzero(self._summary.level_counts)) - repeats

    def _connected_sets(self, larger: int, smaller: int) -> int:
        """Of the levels that rows link. Each makes one level redundant (Abowd and others, 2002)."""
        from scipy import sparse
        from scipy.sparse.csgraph import connected_components

        spans = self._layout.levels_of(larger), self._layout.levels_of(smaller)
        links = self._summary.pairs[spans]
        graph = sparse.block_array([[None, links], [links.T, None]])
        empty = sum(np.count_nonzero(self._summary.level_counts[span] == 0) for span in spans)
        return int(connected_components(graph, directed=False)[0] - empty)

    def leverage(self, x: CodedMatrix) -> Floats:
        """`d' (D'WD)⁻¹ d` for each row's levels `d`: its leverage there, per unit of weight.

        Unless `is_factored`, the levels are taken as evenly crossed, which is only roughly so.
        """
        if not self.is_factored:
            weights = self._summary.level_weights[x.codes + self._layout.offsets[:-1]]
            each = 1 / np.where(weights > 0, weights, np.inf) - 1 / self._summary.weight
            return np.asarray(each.sum(axis=1) + 1 / self._summary.weight)
        largest = self._layout.largest_first[0]
        lines = np.array(x.codes[:, largest])
        lengths = np.zeros(len(x))
        if len(self._rest):
            levels = np.delete(x.codes + self._layout.offsets[:-1], largest, axis=1)
            places = np.ascontiguousarray(np.searchsorted(self._rest, levels))
            partialled_lengths(*self._leverage_parts, lines, places, lengths)
        return np.asarray(lengths + self._inverse[lines])

    @cached_property
    def _leverage_parts(self) -> tuple[Ints, Ints, Floats, Floats]:
        from scipy.linalg import lapack

        cross, (kept, lower, _) = self._cross, self._factor
        inverse = np.zeros((len(self._rest), len(self._rest)))
        if len(kept):
            half = np.tril(lapack.dpotri(lower, lower=True)[0])
            inverse[np.ix_(kept, kept)] = half + np.tril(half, -1).T
        inverse *= np.outer(self._scales, self._scales)
        shares = cross.data * np.repeat(self._inverse, np.diff(cross.indptr))
        return cross.indptr, cross.indices, shares, inverse

    @cached_property
    def _factor(self) -> _SchurFactor:
        from scipy.linalg import lapack, solve_triangular

        cross, half = self._cross, self._others.toarray()
        if cross.nnz > _DENSE_SHARE * cross.shape[0] * cross.shape[1]:
            scaled = cross.toarray() * np.sqrt(self._inverse / 2)[:, None]
            half -= scaled.T @ scaled
        else:
            subtract_outer_products(cross.indptr, cross.indices, cross.data, self._inverse, half)
        schur = half + half.T
        schur[np.diag_indices_from(schur)] += self._diagonal
        schur *= self._scales
        schur *= self._scales[:, None]
        is_free = schur.diagonal() > _REDUNDANT
        if not is_free.any():
            return _SchurFactor(np.empty(0, np.int64), np.empty((0, 0)), np.empty((len(schur), 0)))
        factor, pivots, rank, _ = lapack.dpstrf(schur.T, _REDUNDANT, lower=True, overwrite_a=True)
        kept, lower = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])
        tied = rank + np.flatnonzero(is_free[pivots[rank:] - 1])
        null = np.zeros((len(schur), len(tied)))
        null[kept] = -solve_triangular(lower, factor[tied, :rank].T, 1, True, check_finite=False)
        null[pivots[tied] - 1, np.arange(len(tied))] = 1
        return _SchurFactor(kept, lower, np.linalg.qr(null)[0])

    def _by_factor(self, left: Floats) -> Floats:
        from scipy.linalg import lapack

        kept, lower, null = self._factor
        scales, effects = self._scales[:, None], np.zeros_like(left)
        if len(kept):
            effects[kept] = lapack.dpotrs(lower, (left * scales)[kept], lower=True)[0]
        # Rounding decides which levels the pivoting keeps. The shortest effects are unique.
        return np.asarray((effects - null @ (null.T @ effects)) * scales)

    def _by_steps(self, left: Floats, sums: Floats) -> Floats:
        """Conjugate gradients on all the columns at once, with the diagonal as preconditioner."""
        cross, others, inverse = self._cross, self._others, self._inverse[:, None]
        back, others_back = cross.T, others.T
        diagonal = self._diagonal - back.power(2) @ self._inverse
        scales = 1 / np.where(diagonal * self._scales**2 > _REDUNDANT, diagonal, np.inf)[:, None]
        sizes = self._inverse @ sums[self._first] ** 2 + self._scales**2 @ sums[self._rest] ** 2
        effects, going = np.zeros_like(left), np.arange(left.shape[1])
        residual, direction = left.copy(), left * scales
        size = np.einsum("lc,lc->c", residual, direction)
        # Without rounding they would end within as many steps as there are levels.
        for _ in range(4 * len(left)):
            if not (unmet := size > _TOLERANCE**2 * sizes[going]).all():
                going, size = going[unmet], size[unmet]
                residual, direction = residual[:, unmet], direction[:, unmet]
            if not len(going):
                return effects
            product = self._diagonal[:, None] * direction - back @ (inverse * (cross @ direction))
            if others.nnz:
                product += others @ direction + others_back @ direction
            length = size / np.einsum("lc,lc->c", direction, product)
            effects[:, going] += length * direction
            residual -= length * product
            size, before = np.einsum("lc,lc->c", residual, residual * scales), size
            direction = residual * scales + size / before * direction
        raise FitlineError(
            "The effects of the categories did not settle, because few rows link their levels. "
            "Leave out one of the large categories."
        )
