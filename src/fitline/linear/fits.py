"""A fitted linear model of one target."""

from dataclasses import dataclass

from fitline.arrays import Floats


@dataclass(frozen=True)
class LinearFit:
    """`intercept + x @ coefficients`, in the data's own units."""

    intercept: float
    coefficients: Floats

    def predict(self, x: Floats) -> Floats:
        return x @ self.coefficients + self.intercept
