"""The factors that the search may use, and their inner products with many vectors at once.

Each column is cut into a few bins, within which every factor is a straight line (hinges and steps
exactly, logs and powers nearly). Sums by bin then give the inner products of all its factors.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.models.terms import add_by_bin
from fitline.models.terms.factors import HINGES, STEPS, Factor
from fitline.models.terms.search import prices

_CUTS = np.r_[0.01, 0.03, np.arange(1, 12) / 12, 0.97, 0.99]
_CUT_AT_EVERY_VALUE = 24
_END_ROWS = 8
_FEWEST_ROWS = 12
NEAR_KNOTS = 10


class _BinnedColumn:
    def __init__(self, index: int, values: Floats, is_level: bool) -> None:
        self.index, self.ordered = index, np.sort(values)
        self.end = min(_END_ROWS, max(len(values) // 4, 1))
        """The fewest rows on either side of a knot."""
        distinct = np.unique(self.ordered)
        cuts = distinct[:-1]
        if len(distinct) > _CUT_AT_EVERY_VALUE:
            cuts = self._cuts_at(_CUTS * len(values))
        self.lows, self.highs = np.r_[distinct[0], self._following(cuts)], np.r_[cuts, distinct[-1]]
        self.bins = np.searchsorted(cuts, values)
        widths = np.where(self.highs > self.lows, self.highs - self.lows, 1.0)
        self.places = (values - self.lows[self.bins]) / widths[self.bins]
        """How far across its bin each value lies, from 0 to 1."""
        self.two_valued = is_level or len(distinct) == 2
        """A level has a third value where a gap was filled, but no curve."""
        low, high = float(distinct[0]), float(distinct[-1])
        # Zero is a natural origin unless the values lie far from it, as years and timestamps do.
        near_zero = max(low, -high) < 2 * (high - low) and not self.two_valued
        self.line = Factor(index, at=0.0 if near_zero else low)
        self.partner = Factor(index, "below", high)
        """The other way for the column to scale a term: the other level, or centred."""
        if not self.two_valued:
            self.partner = Factor(index, at=float(values.mean()))
        self.factors = [self.line, self.partner]
        if not self.two_valued:
            self.factors += [self.line._replace(power=2.0), self.partner._replace(power=2.0)]
            if near_zero and low >= 0:
                self.factors.append(Factor(index, power=0.5))
            if near_zero and low > 0:
                self.factors += [Factor(index, "log"), Factor(index, power=-1.0)]
            for shape in ("above", "below", ">", "<="):
                self.factors += self._knotted(shape, cuts)

    def near(self, factor: Factor, reach: float) -> list[Factor]:
        offsets = np.linspace(-reach, reach, NEAR_KNOTS)
        cuts = self._cuts_at(np.searchsorted(self.ordered, factor.at) + offsets)
        return self._knotted(factor.shape, cuts)

    def _cuts_at(self, ranks: Floats) -> Floats:
        inner = np.clip(ranks.astype(int), self.end - 1, len(self.ordered) - self.end - 1)
        below_top = self.ordered[np.searchsorted(self.ordered, self.ordered[-1]) - 1]
        return np.unique(np.minimum(self.ordered[inner], below_top))

    def _following(self, cuts: Floats) -> Floats:
        return self.ordered[np.searchsorted(self.ordered, cuts, "right")]

    def _knotted(self, shape: str, cuts: Floats) -> list[Factor]:
        following = self._following(cuts)
        allowed = (cuts >= self.ordered[self.end - 1]) & (following <= self.ordered[-self.end])
        if shape in STEPS:
            # Just off the middle, where rounding would decide the side of a value met only later.
            cuts = cuts + (following - cuts) * 0.500001
        elif shape == "below":
            allowed &= cuts > self.ordered[0]
        return [Factor(self.index, shape, cut) for cut in cuts[allowed].tolist()]


@dataclass(frozen=True)
class _PaddedColumns:
    """Columns padded to the same number of bins and factors, for one batched product."""

    slots: slice
    commonest: Ints
    """Each column's fullest bin, whose rows are skipped and found from the total."""
    maps: tuple[Floats, Floats]
    """From sums by bin to inner products with the factors, and with their squares."""
    real: Ints

    @classmethod
    def of(cls, columns: list[_BinnedColumn], start: int) -> "_PaddedColumns":
        bins, factors = max(len(c.lows) for c in columns), max(len(c.factors) for c in columns)
        ends = np.zeros((len(columns), factors, 2, bins))
        for padded, column in zip(ends, columns, strict=True):
            edges = np.stack([column.lows, column.highs])
            padded[: len(column.factors), :, : len(column.lows)] = [
                factor.of(edges) for factor in column.factors
            ]
        base, rise = ends[:, :, 0], ends[:, :, 1] - ends[:, :, 0]
        plain, squared = (
            np.stack(powers, axis=-1).reshape(len(columns), factors, -1)
            for powers in ((base, rise), (base**2, 2 * base * rise, rise**2))
        )
        real = np.flatnonzero([np.arange(factors) < len(c.factors) for c in columns])
        commonest = np.array([np.bincount(c.bins).argmax() for c in columns])
        return cls(slice(start, start + len(columns) * bins), commonest, (plain, squared), real)

    def products(self, sums: Floats, totals: Floats) -> Floats:
        _, powers, count = sums.shape
        columns = len(self.commonest)
        block = sums[self.slots].reshape(columns, -1, powers, count)
        block[np.arange(columns), self.commonest, 0] += totals - block[:, :, 0].sum(axis=1)
        padded = self.maps[powers - 2] @ block.reshape(columns, -1, count)
        return padded.reshape(-1, count)[self.real]


class Catalogue:
    """The factors of the columns of `x`, none of which is constant."""

    def __init__(self, x: Floats, levels: Collection[int] = ()) -> None:
        self.x = x
        self._columns = [_BinnedColumn(at, x[:, at], at in levels) for at in range(x.shape[1])]
        self.two_valued = [column.two_valued for column in self._columns]
        self.fewest_rows = min(_FEWEST_ROWS, len(x) // 8)
        """That a product must rest on."""
        self.varied = np.count_nonzero(x != np.median(x, axis=0), axis=0) >= self.fewest_rows
        """The columns that differ from their usual value often enough to be in a product."""
        self.lines = [column.line for column in self._columns]
        self.partners = [column.partner for column in self._columns]
        self._groups: list[_PaddedColumns] = []
        self.factors: list[Factor] = []
        entries, self._slots = [], 0
        by_kind = sorted(self._columns, key=lambda column: column.two_valued)
        for _, alike in groupby(by_kind, key=lambda column: column.two_valued):
            columns = list(alike)
            group = _PaddedColumns.of(columns, self._slots)
            self._groups.append(group)
            for column, commonest in zip(columns, group.commonest, strict=True):
                needed = (column.bins != commonest) | (column.places != 0)
                entries.append((column.bins + self._slots, column.places, needed))
                self._slots += (group.slots.stop - group.slots.start) // len(columns)
                self.factors += column.factors
        bins, places, needed = (np.array(part).T for part in zip(*entries, strict=True))
        self._entries = np.r_[0, np.cumsum(needed.sum(axis=1))], bins[needed], places[needed]
        self.columns = np.array([factor.column for factor in self.factors])
        self.prices = np.array([self.price(factor) for factor in self.factors])
        self.is_step = np.array([factor.shape in STEPS for factor in self.factors])
        self.is_line = np.array([factor == self.lines[factor.column] for factor in self.factors])

    def price(self, factor: Factor) -> float:
        """The evidence that a factor's shape costs. Tiny extras settle ties, not rounding."""
        column = self._columns[factor.column]
        extra = 1e-3 * factor.column + 1e-4 * (factor.shape in ("below", "<="))
        if column.two_valued or factor == column.line:
            return extra
        if factor.shape in HINGES + STEPS:
            return extra + (prices.HINGE if factor.shape in HINGES else prices.STEP)
        return extra + (prices.CENTRED if factor.at == column.partner.at else prices.SMOOTH)

    def products(self, vector: Floats, matrix: Floats, power: int = 1) -> Floats:
        """`sum(factor**power * vector * column)`, by factor and by column of `matrix`."""
        sums = np.zeros((self._slots, power + 1, matrix.shape[1]))
        add_by_bin(*self._entries, np.ascontiguousarray(vector), np.ascontiguousarray(matrix), sums)
        totals = vector @ matrix
        return np.concatenate([group.products(sums, totals) for group in self._groups])

    def near(self, factor: Factor, reach: float) -> list[Factor]:
        """The same hinge or step at other knots, up to `reach` rows away."""
        column = self._columns[factor.column]
        if factor.shape not in HINGES + STEPS or column.two_valued:
            return []
        return [other for other in column.near(factor, reach) if other != factor]

    def smooth(self, column: int) -> list[Factor]:
        return [f for f in self._columns[column].factors if f.shape not in HINGES + STEPS]

    def opposite(self, factor: Factor) -> Factor | None:
        """The hinge or step that faces the other way, or the other level."""
        column = self._columns[factor.column]
        if column.two_valued:
            return column.partner if factor == column.line else column.line
        shape = {"above": "below", "below": "above", ">": "<=", "<=": ">"}.get(factor.shape)
        return factor._replace(shape=shape) if shape else None
