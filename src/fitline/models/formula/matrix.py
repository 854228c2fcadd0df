"""A formula's columns, made from those of a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import inference as budgets
from fitline.linear.categories.matrix import CodedMatrix, Matrix
from fitline.models.formula.computation import Computation


class LevelSpan(NamedTuple):
    """A design's columns for the levels of one category, which travels as codes."""

    start: int
    size: int


@dataclass(frozen=True)
class ModelMatrix:
    names: tuple[str, ...]
    columns: tuple[Computation, ...]
    """Of the design's columns. The intercept is not among them."""
    offset: Computation | None = None
    absorbed: tuple[LevelSpan, ...] = ()

    def __post_init__(self) -> None:
        if len(self.names) != len(self.columns):
            raise ValueError("each column of a formula needs a name")

    @property
    def level_columns(self) -> Ints:
        """The design's columns for the absorbed levels."""
        spans = (np.arange(start, start + size) for start, size in self.absorbed)
        return np.concatenate([np.empty(0, np.int64), *spans])

    @cached_property
    def _inputs(self) -> list[int]:
        return inputs_of(self.columns)

    def numbers(self, x: Matrix) -> Floats:
        """The formula's columns, in Fortran order. For many rows, go by `blocks`."""
        values, found = read_columns(x, self._inputs), np.empty((len(self.columns), len(x)))
        for row, computation in zip(found, self.columns, strict=True):
            row[:] = computation.evaluate(values)
        return found.T

    @property
    def block_rows(self) -> int:
        return max(budgets.FORMULA_BLOCK_VALUES // (len(self.columns) + 1), 1)


def inputs_of(computations: Sequence[Computation]) -> list[int]:
    """The design's columns that they read."""
    return sorted({place for each in computations for place in each.columns if place >= 0})


def read_columns(x: Matrix, columns: Sequence[int]) -> dict[int, Floats]:
    if not isinstance(x, CodedMatrix):
        return {place: x[:, place] for place in columns}
    return dict(zip(columns, x[:, np.array(columns, np.int64)].T, strict=True))


def evaluated(computation: Computation, x: Matrix, more: dict[int, Floats] | None = None) -> Floats:
    """For each row of a design. `more` has what is not among its columns, such as the target."""
    values = read_columns(x, inputs_of([computation])) | (more or {})
    return np.broadcast_to(computation.evaluate(values), len(x))
