"""Sparse linear changes of columns: selecting, scaling, filling and pooling."""

import numpy as np
from numpy.typing import ArrayLike

from fitline.arrays import Floats
from fitline.linear.fits import LinearFit


class LinearMap:
    """`x -> x @ A + offset`, where `A[sources[i], targets[i]]` gains `factors[i]`."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        sources: ArrayLike,
        targets: ArrayLike,
        factors: ArrayLike,
        offset: ArrayLike | None = None,
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self.sources = np.array(sources, dtype=np.int64)
        self.targets = np.array(targets, dtype=np.int64)
        self.factors = np.array(factors, dtype=np.float64)
        self.offset = np.zeros(outputs) if offset is None else np.array(offset, dtype=np.float64)
        self.is_identity = bool(
            inputs == outputs
            and np.array_equal(self.sources, np.arange(inputs))
            and np.array_equal(self.targets, self.sources)
            and (self.factors == 1).all()
            and not self.offset.any()
        )

    @classmethod
    def identity(cls, inputs: int) -> "LinearMap":
        return cls.select(inputs, np.arange(inputs))

    @classmethod
    def select(cls, inputs: int, columns: ArrayLike) -> "LinearMap":
        """Keep the columns with these numbers, in this order."""
        count = np.size(columns)
        return cls(inputs, count, columns, np.arange(count), np.ones(count))

    def apply(self, x: Floats) -> Floats:
        """The mapped rows, in Fortran order. The identity returns `x` itself."""
        if self.is_identity:
            return x
        mapped = np.empty((len(x), self.outputs), order="F")
        mapped[:] = self.offset
        for source, target, factor in zip(self.sources, self.targets, self.factors, strict=True):
            mapped[:, target] += x[:, source] if factor == 1 else factor * x[:, source]
        return mapped

    def pull_back(self, fit: LinearFit) -> LinearFit:
        """The model on the map's inputs that predicts what `fit` does on its outputs."""
        coefficients = np.zeros(self.inputs)
        np.add.at(coefficients, self.sources, self.factors * fit.coefficients[self.targets])
        return LinearFit(float(fit.intercept + self.offset @ fit.coefficients), coefficients)
