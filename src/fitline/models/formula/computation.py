"""Arithmetic on columns, as a tree that can be evaluated, saved and written as an expression."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from fitline.arrays import Floats
from fitline.models.expression import FUNCTIONS, Expression, Function, applied, call

STATISTICS = ("mean", "sd")
"""Of the training rows. They become constants before anything is evaluated."""


@dataclass(frozen=True)
class Computation:
    function: str
    """One of `Function` or of `STATISTICS`, or the leaf "constant" or "column"."""
    arguments: tuple["Computation", ...] = ()
    number: float = 0.0
    """The constant, or the number of the column."""

    def __post_init__(self) -> None:
        is_leaf = self.function in ("constant", "column")
        if not (is_leaf or (self.function in (*FUNCTIONS, *STATISTICS) and self.arguments)):
            raise ValueError(f"there is no function {self.function!r}")

    @property
    def columns(self) -> tuple[int, ...]:
        """Those that it reads, from left to right, with repeats."""
        return tuple(int(node.number) for node in self.nodes() if node.function == "column")

    def nodes(self) -> Iterator["Computation"]:
        yield self
        for argument in self.arguments:
            yield from argument.nodes()

    def rewritten(self, change: Callable[["Computation"], "Computation"]) -> "Computation":
        """With `change` applied to every node, from the leaves up."""
        arguments = tuple(argument.rewritten(change) for argument in self.arguments)
        return change(Computation(self.function, arguments, self.number))

    def substituted(self, columns: Mapping[int, "Computation"]) -> "Computation":
        return self.rewritten(
            lambda n: columns.get(int(n.number), n) if n.function == "column" else n
        )

    def evaluate(self, columns: Mapping[int, Floats]) -> Floats:
        """Where it is undefined, the result is not finite."""
        if not self.arguments:
            return columns[int(self.number)] if self.function == "column" else np.array(self.number)
        return applied(self.function, (part.evaluate(columns) for part in self.arguments))

    def expression(self, columns: Mapping[int, Expression]) -> Expression:
        """The same as `evaluate`, written down."""
        if not self.arguments:
            return columns[int(self.number)] if self.function == "column" else self.number
        parts = (part.expression(columns) for part in self.arguments)
        return call(cast(Function, self.function), *parts)


def column(number: int) -> Computation:
    return Computation("column", number=float(number))


def constant(value: float) -> Computation:
    return Computation("constant", number=float(value))


def computed(function: str, *arguments: Computation | float) -> Computation:
    """A call, which is worked out at once if its arguments are constants."""
    parts = tuple(a if isinstance(a, Computation) else constant(a) for a in arguments)
    if function in ("add", "multiply") and len(parts) == 1:
        return parts[0]
    tree = Computation(function, parts)
    is_known = function in FUNCTIONS and all(part.function == "constant" for part in parts)
    return constant(float(tree.evaluate({}))) if is_known else tree


def negated(value: Computation) -> Computation:
    return computed("multiply", value, -1)


def difference(value: Computation, less: Computation) -> Computation:
    return computed("add", value, negated(less))


def complement(condition: Computation) -> Computation:
    return computed("add", negated(condition), 1)


def standardised(value: Computation) -> Computation:
    return computed("divide", difference(value, computed("mean", value)), computed("sd", value))
