"""Fitted linear models, of one target or of several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fitline.arrays import Floats


@dataclass(frozen=True)
class LinearFit:
    """`intercept + x @ coefficients`, in the data's own units."""

    intercept: float
    coefficients: Floats

    def predict(self, x: Floats) -> Floats:
        return x @ self.coefficients + self.intercept


@dataclass(frozen=True)
class TargetFits:
    """`intercepts` (t,) and `coefficients` (t, p) for t targets, and how their solver fared."""

    intercepts: Floats
    coefficients: Floats
    trusted: bool = True
    """False when the rows should be summarised again with `exact=True`."""
    converged: bool = True
    steps: int = 0
    """Of conjugate gradients, if they were used."""

    @classmethod
    def of(cls, fits: Sequence[LinearFit], *, converged: bool = True, steps: int = 0) -> Self:
        intercepts, coefficients = [f.intercept for f in fits], [f.coefficients for f in fits]
        return cls(np.array(intercepts), np.array(coefficients), converged=converged, steps=steps)
