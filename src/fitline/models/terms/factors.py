"""A factor is one shape of one column. A term is a product of factors."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from fitline.arrays import Array, Floats
from fitline.models.expression import COMPARISONS, Expression, Function, call


class Factor(NamedTuple):
    """`shape(x[column] - at) ** power`."""

    column: int
    shape: str = "line"
    at: float = 0.0
    power: float = 1.0

    def of(self, values: Floats) -> Floats:
        shaped = np.asarray(SHAPES[self.shape](values - self.at), dtype=np.float64)
        return shaped if self.power == 1 else shaped**self.power

    def expression(self, value: Expression) -> Expression:
        """The same as `of`, written down."""
        shaped = call("add", value, -self.at) if self.at else value
        if self.shape in HINGES:
            distance = shaped if self.shape == "above" else call("multiply", shaped, -1.0)
            shaped = call("max", distance, 0.0)
        elif self.shape != "line":
            shaped = call(cast(Function, self.shape), shaped, *[0.0] * (self.shape in STEPS))
        return shaped if self.power == 1 else call("power", shaped, self.power)

    @property
    def is_line(self) -> bool:
        return self.shape == "line" and self.power == 1

    @property
    def has_pole(self) -> bool:
        """Whether the factor is undefined at `at`, or below it."""
        return self.shape == "log" or self.power < 0 or self.power % 1 != 0


Term: TypeAlias = tuple[Factor, ...]

SHAPES: dict[str, Callable[[Floats], Array]] = {
    "line": lambda distance: distance,
    "log": np.log,
    "above": lambda distance: np.maximum(distance, 0),
    "below": lambda distance: np.maximum(-distance, 0),
    ">": lambda distance: distance > 0,
    ">=": lambda distance: distance >= 0,
    "<": lambda distance: distance < 0,
    "<=": lambda distance: distance <= 0,
}
HINGES = ("above", "below")
STEPS = tuple(COMPARISONS)


def product(*factors: Factor) -> Term:
    """The term with these factors, in the one order that makes equal terms compare equal."""
    return tuple(sorted(factors))


def is_linear(term: Term) -> bool:
    return len(term) == 1 and term[0].is_line


def evaluate(terms: Sequence[Term], x: Floats) -> Floats:
    """A column for each term, in Fortran order."""
    values = np.ones((len(terms), len(x)))
    for row, term in zip(values, terms, strict=True):
        for factor in term:
            row *= factor.of(x[:, factor.column])
    return values.T
