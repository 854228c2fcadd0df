"""Sparse linear changes of columns: selecting, scaling, filling and pooling."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fitline.arrays import Floats, Ints
from fitline.linear.categories.matrix import CodedLayout, CodedMatrix, Matrix
from fitline.linear.fits import LinearFit


@dataclass(frozen=True)
class LinearMap:
    """`x -> x @ A + offset`, where `A[sources[i], targets[i]]` gains `factors[i]`."""

    inputs: int
    outputs: int
    sources: Ints
    targets: Ints
    factors: Floats
    offset: Floats | None = None

    def __post_init__(self) -> None:
        # Kernels follow these numbers unchecked, and a map may come from a file.
        for name, limit in ("sources", self.inputs), ("targets", self.outputs):
            numbers = np.array(getattr(self, name), dtype=np.int64)
            if numbers.shape != (len(self.factors),) or ((numbers < 0) | (numbers >= limit)).any():
                raise ValueError(f"a linear map's {name} do not fit its size")
            object.__setattr__(self, name, numbers)
        object.__setattr__(self, "factors", np.array(self.factors, dtype=np.float64))
        if self.offset is not None and np.shape(self.offset) != (self.outputs,):
            raise ValueError("a linear map's offset does not fit its size")

    @cached_property
    def is_identity(self) -> bool:
        return bool(
            self.inputs == self.outputs
            and np.array_equal(self.sources, np.arange(self.inputs))
            and np.array_equal(self.targets, self.sources)
            and (self.factors == 1).all()
            and not np.any(self.constants)
        )

    @property
    def constants(self) -> Floats:
        return np.zeros(self.outputs) if self.offset is None else np.asarray(self.offset)

    @classmethod
    def identity(cls, inputs: int) -> "LinearMap":
        return cls.select(inputs, np.arange(inputs))

    @classmethod
    def select(cls, inputs: int, columns: ArrayLike) -> "LinearMap":
        """Keep the columns with these numbers, in this order."""
        count = np.size(columns)
        return cls(inputs, count, np.asarray(columns), np.arange(count), np.ones(count))

    def on_numbers(self, layout: CodedLayout) -> "tuple[LinearMap, CodedLayout | None] | None":
        """What the map does to a coded matrix's numbers, and the layout that results.

        That is for a map that drops all the levels, or only moves them. Any other gives nothing.
        """
        of_levels = layout.owners[self.sources] >= 0
        moved, places = None, np.arange(self.outputs)
        if of_levels.any():
            order = np.argsort(self.sources[of_levels], kind="stable")
            sources, targets = self.sources[of_levels][order], self.targets[of_levels][order]
            if not np.array_equal(sources, layout.level_columns):
                return None
            starts = zip(layout.categories, targets[layout.offsets[:-1]].tolist(), strict=True)
            moved = CodedLayout(self.outputs, tuple(replace(c, start=at) for c, at in starts))
            if (
                not np.array_equal(targets, moved.level_columns)
                or (self.factors[of_levels] != 1).any()
                or self.constants[targets].any()
                or (moved.owners[self.targets[~of_levels]] >= 0).any()
            ):
                return None
            places = moved.number_columns
        numbers = LinearMap(
            len(layout.number_columns),
            len(places),
            np.searchsorted(layout.number_columns, self.sources[~of_levels]),
            np.searchsorted(places, self.targets[~of_levels]),
            self.factors[~of_levels],
            self.constants[places],
        )
        return numbers, moved

    def apply(self, x: Matrix) -> Matrix:
        """The mapped rows, in Fortran order. The identity returns `x` itself."""
        if self.is_identity:
            return x
        if isinstance(x, CodedMatrix):
            if not (found := self.on_numbers(x.layout)):
                return self.apply(np.asarray(x))
            numbers, layout = found[0].apply(x.numbers), found[1]
            return CodedMatrix(numbers, x.codes, layout) if layout else numbers
        mapped = np.empty((len(x), self.outputs), order="F")
        mapped[:] = self.constants
        for source, target, factor in zip(self.sources, self.targets, self.factors, strict=True):
            mapped[:, target] += x[:, source] if factor == 1 else factor * x[:, source]
        return mapped

    def pull_back(self, fit: LinearFit) -> LinearFit:
        """The model on the map's inputs that predicts what `fit` does on its outputs."""
        coefficients = np.zeros(self.inputs)
        np.add.at(coefficients, self.sources, self.factors * fit.coefficients[self.targets])
        return LinearFit(float(fit.intercept + self.constants @ fit.coefficients), coefficients)
