"""What the distance is made from: standardised numbers, and the codes of categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Array, Floats
from fitline.budgets import kernel as budget
from fitline.models.terms.search.screening import shortlist
from fitline.tables.design.design import Block, Design
from fitline.training.rows import Rows

_TAIL = 3.0
"""Beyond about this many standard deviations, a number counts by its logarithm."""
_FARTHEST = 1e12
"""In standard deviations. It keeps a wild new value finite."""
_FLAG_SPREAD = 0.7
"""Yes and no start as far apart as two typical values of a number, however rare one of them is."""
_COLLINEAR_SHARE = 0.995
_MOST_AXES = 20
_FEWEST_COLLINEAR = 8
_NO_LEVEL = -1.0


@dataclass(frozen=True)
class Inputs:
    numbers: tuple[Block, ...]
    """With flags, and categories of two levels."""
    gaps: tuple[Block, ...]
    """Those for which being missing is an input too. They follow the numbers."""
    centres: Floats
    spreads: Floats
    axes: Floats | None
    """Principal axes that stand in for nearly collinear numbers, such as a spectrum's."""
    categories: tuple[Block, ...]

    def __post_init__(self) -> None:
        count = len(self.numbers) + len(self.gaps)
        if not self.centres.shape == self.spreads.shape == (count,) or (
            self.axes is not None and (self.axes.ndim != 2 or len(self.axes) != count)
        ):
            raise ValueError("the kernel model's inputs do not match")

    @classmethod
    def of(cls, design: Design, rows: Rows) -> "Inputs":
        """The inputs that vary in these rows; of very many numbers, the promising ones."""
        categories = [block for block in design.categories if len(block.names) > 2]
        numbers = [b for b in design.blocks if b.kind != "levels" or len(b.names) <= 2]
        gaps = [block for block in numbers if block.indicator is not None]
        values = _numbers_and_gaps(numbers, gaps, rows.x)
        centres, spreads = _centres_and_spreads(values, rows.each_weight)
        is_flag = [block.kind != "number" for block in numbers] + [True] * len(gaps)
        spreads = np.where((spreads > 0) & np.array(is_flag, bool), _FLAG_SPREAD, spreads)
        kept = np.flatnonzero(spreads)
        values = _standardized(values[:, kept], centres[kept], spreads[kept])
        axes = _principal_axes(values)
        if axes is None and len(kept) > sum(budget.SCREENED_NUMBERS):
            promising, _ = shortlist(values, rows.y, rows.each_weight, *budget.SCREENED_NUMBERS)
            kept = np.sort(kept[promising])
        return cls(
            tuple(numbers[place] for place in kept if place < len(numbers)),
            tuple(gaps[place - len(numbers)] for place in kept if place >= len(numbers)),
            centres[kept],
            spreads[kept],
            axes,
            tuple(block for block in categories if np.ptp(_codes([block], rows.x))),
        )

    @property
    def labels(self) -> list[str]:
        """Of the numbers and then the categories, unless axes stand in for the numbers."""
        return [block.label for block in (*self.numbers, *self.gaps, *self.categories)]

    def values(self, x: Floats) -> Floats:
        """A column for each number or axis, with a gap at the training mean."""
        values = _numbers_and_gaps(self.numbers, self.gaps, x)
        values = _standardized(values, self.centres, self.spreads)
        softened: Floats = _TAIL * np.arcsinh(
            (values if self.axes is None else values @ self.axes) / _TAIL
        )
        return softened

    def codes(self, x: Floats) -> Array:
        """A column for each category. An unseen level differs from all the others."""
        return _codes(self.categories, x)


def _numbers_and_gaps(numbers: Sequence[Block], gaps: Sequence[Block], x: Floats) -> Floats:
    known = {block.start: block.observed(x) for block in numbers}
    missing = [np.isnan(known[b.start] if b.start in known else b.observed(x)) for b in gaps]
    return _as_columns([*known.values(), *missing], len(x))


def _codes(categories: Sequence[Block], x: Floats) -> Array:
    places = _as_columns([block.observed(x) for block in categories], len(x))
    return np.fmax(places, _NO_LEVEL).astype(np.float32)


def _as_columns(columns: Sequence[Array], rows: int) -> Floats:
    return np.array(columns, float).reshape(len(columns), rows).T


def _centres_and_spreads(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of the known values in each column. One that does not vary has a spread of exactly 0."""
    shares = weights[:, None] * ~np.isnan(values)
    shares /= np.maximum(shares.sum(axis=0), np.finfo(float).tiny)
    centres = np.nansum(shares * values, axis=0)
    spreads = np.sqrt(np.nansum(shares * (values - centres) ** 2, axis=0))
    return centres, spreads * (np.fmax.reduce(values) > np.fmin.reduce(values))


def _standardized(values: Floats, centres: Floats, spreads: Floats) -> Floats:
    with np.errstate(over="ignore"):
        scores = ((values - centres) / spreads).clip(-_FARTHEST, _FARTHEST)
    return np.where(np.isnan(scores), 0, scores)


def _principal_axes(values: Floats) -> Floats | None:
    """The leading axes, if a quarter as many as there are numbers hold nearly all the variance.

    They are whitened halfway, as what matters in such columns is often in the minor axes.
    """
    values = values[:: 1 + len(values) // budget.AXES_ROWS]
    rows, columns = values.shape
    if min(rows, columns) < _FEWEST_COLLINEAR:
        return None
    is_wide = columns > rows
    variances, axes = np.linalg.eigh(values @ values.T if is_wide else values.T @ values)
    leading = min(min(rows, columns) // 4, _MOST_AXES)
    if variances[-leading:].sum() <= _COLLINEAR_SHARE * variances.sum():
        return None
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[-_MOST_AXES:]
    variances, axes = variances[kept], axes[:, kept]
    if is_wide:
        axes = values.T @ axes / np.sqrt(variances)
    whitened: Floats = axes / variances**0.25 / np.sqrt(np.sqrt(variances).mean() / rows)
    return whitened
