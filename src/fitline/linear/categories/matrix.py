"""A matrix with a column for every level, which stores one code for each category instead."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.summary.levels import add_effects

Matrix: TypeAlias = Any
"""An array of floats or a `CodedMatrix`, which can be read in the same ways."""
NO_LEVEL = -1
"""The code of a row that has none of a category's levels, and gets the category's `fill`."""


@dataclass(frozen=True, eq=False)
class CodedCategory:
    """The neighbouring columns of one category's levels."""

    start: int
    size: int
    fill: Floats | None = None
    """What those columns hold in a row with `NO_LEVEL`; by default 0."""

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def fill_or_zeros(self) -> Floats:
        return np.zeros(self.size) if self.fill is None else self.fill


@dataclass(frozen=True, eq=False)
class CodedLayout:
    """Which of a matrix's columns are levels. The categories come in the order of their columns."""

    columns: int
    categories: tuple[CodedCategory, ...]

    @cached_property
    def owners(self) -> Ints:
        """For each column the number of its category, or -1 if it is stored as a number."""
        owners = np.full(self.columns, -1)
        for number, category in enumerate(self.categories):
            owners[category.span] = number
        return owners

    @cached_property
    def number_columns(self) -> Ints:
        return np.flatnonzero(self.owners < 0)

    @cached_property
    def number_places(self) -> Ints:
        """For each column that is stored as a number, its place among those."""
        return np.cumsum(self.owners < 0) - 1

    @cached_property
    def level_columns(self) -> Ints:
        """The levels of all the categories, in one run."""
        return np.flatnonzero(self.owners >= 0)

    @cached_property
    def offsets(self) -> Ints:
        """Where each category starts in that run, and where the last one ends."""
        return np.cumsum([0, *(category.size for category in self.categories)])

    def levels_of(self, category: int) -> slice:
        """A category's part of that run."""
        return slice(*self.offsets[category : category + 2].tolist())

    @cached_property
    def largest_first(self) -> Ints:
        return np.argsort(-np.diff(self.offsets), kind="stable")

    def spread(self, of_numbers: Floats, of_levels: Floats) -> Floats:
        """Values for the numbers and for the levels, along the last axis, in the columns' order."""
        values = np.empty((*of_numbers.shape[:-1], self.columns))
        values[..., self.number_columns], values[..., self.level_columns] = of_numbers, of_levels
        return values


@dataclass(frozen=True, eq=False)
class CodedMatrix:
    """Stands for the array that has a 0/1 column for each level, and is read like it.

    `x[rows]` is coded again. `x[rows, columns]` is an array of just those columns. `x @ b` and
    `r @ x` cost no more for many levels than for few. `x.T` serves for those, and `x.T[columns]`.
    `np.asarray(x)` makes every column, which is only for small matrices.

    >>> x = CodedMatrix.of(np.array([[0.5], [1.5]]), [np.array([2, 0])], [3])
    >>> np.asarray(x).tolist()
    [[0.5, 0.0, 0.0, 1.0], [1.5, 1.0, 0.0, 0.0]]
    >>> (x @ np.array([2.0, 10, 20, 30])).tolist()
    [31.0, 13.0]
    """

    numbers: Floats
    """The columns that are not levels."""
    codes: Array
    """int32, with a column for each category. Both arrays are in Fortran order."""
    layout: CodedLayout

    ndim = 2
    __array_priority__ = 1.0  # So that `array @ x` comes here.

    @classmethod
    def of(cls, numbers: Floats, codes: Sequence[Array], sizes: Sequence[int]) -> "CodedMatrix":
        """The numbers, then the levels of each category, whose codes run from 0 to its size."""
        stacked = np.empty((len(numbers), len(sizes)), np.int32, order="F")
        categories, start = [], numbers.shape[1]
        for column, own, size in zip(stacked.T, codes, sizes, strict=True):
            if len(own) and not NO_LEVEL <= own.min() <= own.max() < size:
                raise ValueError(f"codes must lie between {NO_LEVEL} and {size - 1}")
            column[:] = own
            categories.append(CodedCategory(start, int(size)))
            start += int(size)
        layout = CodedLayout(start, tuple(categories))
        return cls(np.asfortranarray(numbers, np.float64), stacked, layout)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.layout.columns

    @property
    def size(self) -> int:
        """The values that are stored, which is what work on the matrix costs."""
        return self.numbers.size + self.codes.size

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._columns(np.arange(self.layout.columns)).astype(dtype, copy=False)

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, None)
        if isinstance(rows, int | np.integer):
            return self[[rows], slice(None) if columns is None else columns][0]
        if columns is None:
            return replace(
                self, numbers=rows_of(self.numbers, rows), codes=rows_of(self.codes, rows)
            )
        if isinstance(columns, int | np.integer):
            if self.layout.owners[columns] < 0:
                return np.array(self.numbers[rows, self.layout.number_places[columns]])
            return self[rows]._columns(np.array([columns]) % self.layout.columns)[:, 0]
        return self[rows]._columns(np.arange(self.layout.columns)[columns])

    def __setitem__(self, key: Any, values: Any) -> None:
        """Only numbers can be set in this way. For levels, see `set_levels` and `set_columns`."""
        rows, columns = key
        if (self.layout.owners[columns] >= 0).any():
            raise TypeError("a level's own column cannot be set")
        self.numbers[rows, self.layout.number_places[columns]] = values

    def copy(self, order: str = "F") -> "CodedMatrix":
        return replace(self, numbers=self.numbers.copy("F"), codes=self.codes.copy("F"))

    def _columns(self, columns: Ints) -> Floats:
        layout = self.layout
        owners, found = layout.owners[columns], np.empty((len(columns), len(self)))
        places = np.searchsorted(layout.number_columns, columns[owners < 0])
        found[owners < 0] = self.numbers.T[places]
        for owner in set(owners.tolist()) - {-1}:
            category, codes = layout.categories[owner], self.codes[:, owner]
            own = np.flatnonzero(owners == owner)
            levels = columns[own] - category.start
            found[own] = levels[:, None] == codes
            if category.fill is not None and len(rows := np.flatnonzero(codes == NO_LEVEL)):
                found[np.ix_(own, rows)] = category.fill[levels, None]
        return found.T

    def __matmul__(self, coefficients: Floats) -> Floats:
        layout = self.layout
        if len(coefficients) != layout.columns:
            raise ValueError(f"there are {len(coefficients)} coefficients for {layout.columns}")
        products = np.asfortranarray(self.numbers @ coefficients[layout.number_columns])
        self.add_effects(coefficients[layout.level_columns], products)
        return products

    def add_effects(self, effects: Floats, out: Floats) -> None:
        """Add to each row of `out`, in Fortran order, the rows of `effects` for its levels."""
        if not out.size:
            return
        lines, effects = out.T.reshape(-1, len(self), copy=False), effects.reshape(len(effects), -1)
        for number, category in enumerate(self.layout.categories):
            own = effects[self.layout.levels_of(number)]
            table = np.ascontiguousarray(np.vstack([own, category.fill_or_zeros @ own]).T)
            if len(lines) == 1:  # As in prediction, which should not have to load Numba.
                lines[0] += table[0].take(self.codes[:, number])
            else:
                add_effects(read_only(np.ascontiguousarray(self.codes[:, number])), table, lines)

    def __rmatmul__(self, factors: Floats) -> Floats:
        if factors.ndim > 1:
            return np.array([line @ self for line in factors]).reshape(-1, self.layout.columns)
        products = np.empty(self.layout.columns)
        products[self.layout.number_columns] = factors @ self.numbers
        for category, codes in zip(self.layout.categories, self.codes.T, strict=True):
            sums = np.bincount(codes + 1, factors, category.size + 1)
            products[category.span] = sums[1:] + sums[0] * category.fill_or_zeros
        return products


@dataclass(frozen=True, eq=False)
class _Transposed:
    T: CodedMatrix

    __array_priority__ = 1.0

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.T, dtype).T

    def __getitem__(self, columns: Any) -> Floats:
        return np.asarray(self.T[:, columns].T)

    def __matmul__(self, factors: Floats) -> Floats:
        return self.T.__rmatmul__(factors.T).T

    def __rmatmul__(self, coefficients: Floats) -> Floats:
        return (self.T @ coefficients.T).T


def rows_of(x: Matrix, rows: Any) -> Matrix:
    """`x[rows]`, which stays in Fortran order."""
    if isinstance(x, CodedMatrix) or isinstance(rows, slice):
        return x[rows]
    rows = np.asarray(rows)
    places = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
    return x.T.take(places, axis=1).T


def coded_levels(x: Matrix, start: int) -> Array | None:
    """A view of the codes of the category whose columns begin at `start`, if it travels so."""
    is_coded = isinstance(x, CodedMatrix) and x.layout.owners[start] >= 0
    return x.codes[:, x.layout.owners[start]] if is_coded else None


def set_levels(x: Matrix, span: slice, levels: Ints) -> None:
    """Give the rows these levels of the category whose columns are `span`."""
    if (codes := coded_levels(x, span.start)) is None:
        x[:, span] = levels[:, None] == np.arange(span.stop - span.start)
    else:
        codes[:] = levels


def set_columns(x: Matrix, columns: Ints, donor: Matrix) -> None:
    """`x[:, columns] = donor[:, columns]`, where a coded category is taken whole."""
    if isinstance(x, CodedMatrix):
        owners = x.layout.owners[columns]
        categories, columns = np.unique(owners[owners >= 0]), columns[owners < 0]
        x.codes[:, categories] = donor.codes[:, categories]
    x[:, columns] = donor[:, columns]


def column_products(x: Matrix, columns: Ints, coefficients: Floats) -> Floats:
    """`x[:, columns] @ coefficients[columns]`, without making the columns of coded levels."""
    if isinstance(x, CodedMatrix) and (x.layout.owners[columns] >= 0).any():
        own = np.zeros_like(coefficients)
        own[columns] = coefficients[columns]
        return x @ own
    return np.asarray(x[:, columns] @ coefficients[columns])


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    """The rows of matrices that have the same columns, in Fortran order."""
    first = matrices[0]
    if isinstance(first, CodedMatrix):
        numbers = stacked([x.numbers for x in matrices])
        return CodedMatrix(numbers, stacked([x.codes for x in matrices]), first.layout)
    return np.concatenate([x.T for x in matrices], axis=-1).T
