"""The summary of a `CodedMatrix`, in which a level's cross-products are counts and sums."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.errors import FitlineError
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.summary.levels import TALLIES, add_level_totals, count_pairs
from fitline.linear.categories.matrix import NO_LEVEL, CodedLayout, CodedMatrix
from fitline.linear.summary.accumulation import Moments, check_paired
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import Summary, summarize_groups


@dataclass(frozen=True, kw_only=True)
class CodedSummary(Summary):
    """A `Summary` of every column, which makes their square matrix only if it is asked for that.

    Levels are numbered in one run, as in `CodedLayout.level_columns`.
    """

    layout: CodedLayout
    numbers: Summary
    """Of the columns that are not levels, and the targets."""
    totals: Floats
    """For each level: its rows, its weight, and its weighted sums of the centred `numbers`."""
    pair_pieces: tuple[Any, ...]
    """They add up to `pairs`. Only those of like size are added, so that a long stream is cheap."""

    @classmethod
    def of(
        cls, layout: CodedLayout, numbers: Summary, totals: Floats, pair_pieces: tuple[Any, ...]
    ) -> "CodedSummary":
        own, count, weights = numbers.stored, numbers.columns, totals[:, 1]
        shares = np.where(totals[:, 0] == (own.count or 1), 1, weights / (numbers.weight or 1))

        def widened(of_numbers: Floats, of_levels: Floats) -> Floats:
            both = np.zeros((2, layout.columns + of_numbers.shape[1] - count))
            both[:, layout.number_columns] = of_numbers[:, :count]
            both[:, layout.columns :] = of_numbers[:, count:]
            for number, category in enumerate(layout.categories):
                both[0, category.span] = of_levels[layout.levels_of(number)]
            return both

        means, squares = widened(own.means, shares), widened(own.squares, weights * (1 - shares))
        no_products = np.empty((means.shape[1], 1, 0))
        stored = replace(own, means=means, squares=squares, probes=0 * means, products=no_products)
        return cls(
            stored, layout.columns, layout=layout, numbers=numbers, totals=totals,
            pair_pieces=pair_pieces,
        )  # fmt: skip

    @property
    def level_counts(self) -> Floats:
        """The rows of positive weight."""
        return self.totals[:, 0]

    @property
    def level_weights(self) -> Floats:
        return self.totals[:, 1]

    @property
    def level_sums(self) -> Floats:
        """Each level's centred products with the numbers, and then with the targets."""
        return self.totals[:, TALLIES:]

    @cached_property
    def pairs(self) -> Any:
        """CSR: the weight that two levels share, in the line of the one of the larger category."""
        from scipy import sparse

        if self.pair_pieces:
            return reduce(add, reversed(self.pair_pieces))
        return sparse.csr_array((len(self.totals), len(self.totals)))

    def level_products(self, effects: Floats) -> Floats:
        """`D'WD @ effects`, where `D` has the levels' columns, not centred."""
        products: Floats = (self.level_weights * effects.T).T
        if self.pair_pieces:
            products += self.pairs @ effects + self.pairs.T @ effects
        return products

    @property
    def xy(self) -> Floats:
        sums = self.level_sums[:, self.numbers.columns :]
        return self.layout.spread(self.numbers.xy.T, sums.T).T

    @cached_property
    def moments(self) -> Moments:
        check_paired(self.columns)
        shares = self.x_mean * (self.layout.owners >= 0)
        xx = self.sparse_products().toarray() - np.outer(shares, shares * self.weight)
        np.fill_diagonal(xx, self.x_squares)
        products = np.vstack([xx, self.xy.T])
        constant = np.flatnonzero(self.x_squares == 0)
        products[constant] = products[:, constant] = 0
        return replace(self.stored, products=products[:, None])

    def sparse_products(self) -> Any:
        """`xx` as CSR, but with the levels' own block not centred. It is too large to keep."""
        from scipy import sparse

        layout, sums = self.layout, self.level_sums[:, : self.numbers.columns]
        numbers, levels, pairs = layout.number_columns, layout.level_columns, self.pairs.tocoo()
        halves = [
            (self.numbers.xx / 2, numbers[:, None], numbers),
            (sums, levels[:, None], numbers),
            (self.level_weights / 2, levels, levels),
            (pairs.data, levels[pairs.row], levels[pairs.col]),
        ]
        entries = zip(*(np.broadcast_arrays(*block) for block in halves), strict=True)
        values, *places = (np.concatenate(part, axis=None) for part in entries)
        shape = self.columns, self.columns
        half = sparse.csr_array((values, tuple(np.array(places, np.int32))), shape)
        return half + half.T

    def with_absent_at_average(self, coefficients: Floats) -> Floats:
        """Coefficients, along the last axis, with the average effect for levels with no rows."""
        filled = coefficients.copy()
        for category in self.layout.categories:
            own, shares = filled[..., category.span], self.x_mean[category.span]
            own[..., shares == 0] = (own @ shares)[..., None]
        return filled

    def mapped(self, change: LinearMap) -> Summary:
        """It stays coded if the map only moves the levels."""
        if change.is_identity or change.inputs != self.columns:
            return super().mapped(change)
        if not (found := change.on_numbers(self.layout)):
            return Summary(self.moments, self.columns).mapped(change)
        (on_numbers, layout), count = found, self.numbers.columns
        numbers = self.numbers.mapped(on_numbers)
        if layout is None:
            return numbers
        sums = replace(on_numbers, offset=None).apply(self.level_sums[:, :count])
        parts = self.totals[:, :TALLIES], sums * (numbers.x_squares > 0), self.level_sums[:, count:]
        return CodedSummary.of(layout, numbers, np.hstack(parts), self.pair_pieces)

    def merge(self, other: Summary) -> Any:
        """The summary of both sets of rows: a `CodedSummary`, if both are."""
        if not (self.count and other.count and isinstance(other, CodedSummary)):
            return super().merge(other)
        numbers = self.numbers.merge(other.numbers)
        # Each part's sums move to the new means by its levels' weights times the gap.
        gaps = np.zeros((2, self.totals.shape[1]))
        for gap, part in zip(gaps, (self, other), strict=True):
            gap[TALLIES:] = (part.numbers.stored.means - numbers.stored.means).sum(axis=0)
        totals = np.column_stack([self.level_weights, other.level_weights]) @ gaps
        totals += self.totals
        totals += other.totals
        pieces = sorted([*self.pair_pieces, *other.pair_pieces], key=lambda piece: -piece.nnz)
        while len(pieces) > 1 and 2 * pieces[-1].nnz >= pieces[-2].nnz:
            pieces.append(pieces.pop() + pieces.pop())
        return CodedSummary.of(self.layout, numbers, totals, tuple(pieces))

    def squared_errors(self, intercepts: Floats, coefficients: Floats, target: int = 0) -> Floats:
        layout, count = self.layout, self.numbers.columns
        slopes = coefficients[:, layout.number_columns]
        effects = coefficients.T[layout.level_columns]
        averages = self.x_mean[layout.level_columns] @ effects
        pulls = self.level_sums[:, :count] @ slopes.T - self.level_sums[:, [count + target]]
        spread = np.einsum("lm,lm->m", effects, self.level_products(effects) + 2 * pulls)
        errors = self.numbers.squared_errors(intercepts + averages, slopes, target)
        return np.asarray(np.maximum(errors + spread - self.weight * averages**2, 0))


def summarize_coded(
    x: CodedMatrix, y: Floats, weights: Floats | None = None, *, exact: bool = False
) -> CodedSummary:
    """One pass. With `exact`, the numbers' own products are in double-double."""
    return summarize_coded_groups(x, y, None, 1, weights, exact=exact)[0]


def summarize_coded_groups(
    x: CodedMatrix,
    y: Floats,
    groups: Ints | None,
    count: int,
    weights: Floats | None = None,
    *,
    exact: bool = False,
) -> list[CodedSummary]:
    """A summary for each of `count` groups. Rows of group -1 are skipped."""
    layout = x.layout
    if x.codes.size and x.codes.min() == NO_LEVEL:
        raise FitlineError("A row to be fitted has none of the levels of one of its categories.")
    numbers = summarize_groups(x.numbers, y, groups, count, weights, exact=exact)
    means = np.array([summary.stored.means for summary in numbers])
    codes, targets = _readable(x.codes.T, np.int32), _readable(np.atleast_2d(y.T), np.float64)
    chosen = _readable(weights, np.float64), _readable(groups, np.int64)
    totals = np.zeros((count, layout.offsets[-1], TALLIES + means.shape[2]))
    columns = _readable(x.numbers.T, np.float64)
    add_level_totals(codes, layout.offsets, columns, targets, *chosen, means, totals)
    summaries = []
    for group, (summary, own) in enumerate(zip(numbers, totals, strict=True)):
        pieces: tuple[Any, ...] = ()
        if len(codes) > 1 and summary.count:
            rows = np.arange(len(x)) if groups is None else np.flatnonzero(groups == group)
            rows = rows if weights is None else rows[weights[rows] > 0]
            pieces = (_pairs(layout, codes, chosen[0], rows, own[:, 0]),)
        summaries.append(CodedSummary.of(layout, summary, own, pieces))
    return summaries


def _readable(values: Array | None, dtype: type) -> Array:
    return read_only(np.ascontiguousarray(() if values is None else values, dtype))


def _pairs(layout: CodedLayout, codes: Array, weights: Floats, rows: Ints, counts: Floats) -> Any:
    from scipy import sparse

    sizes = np.diff(layout.offsets)
    most = int(np.triu(np.minimum(np.outer(sizes, sizes), len(rows)), 1).sum())
    starts = np.empty(len(counts) + 1, np.int64)
    partners, shared = np.empty(most, np.int32), np.empty(most)
    count_pairs(
        codes, layout.offsets, layout.largest_first, weights, rows, counts.astype(np.int64),
        starts, partners, shared,
    )  # fmt: skip
    lines = starts.astype(sparse.get_index_dtype(maxval=most))
    entries = shared[: starts[-1]], partners[: starts[-1]], lines
    return sparse.csr_array(entries, shape=(len(counts), len(counts)))
