"""A model's prediction as a tree over the table's columns, with every fill, clamp and transform.

The printed equation is read off the tree, so it cannot say one thing while the model does another.
"""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.linear.summary.maps import LinearMap
from fitline.models.part_records import PartEffect
from fitline.tables.design.design import Block, Design

Function: TypeAlias = Literal[
    "add", "multiply", "power", "log", "exp", "logistic", "square", "max", ">", ">=", "<", "<=",
    "clamp", "bound", "choose", "fill", "is_missing",
    "floor", "mod", "month_day", "days_after_easter",
    "divide", "sin", "cos", "min", "year", "month", "day",
]  # fmt: skip
"""`add` and `multiply` take any number of arguments. Comparisons and `is_missing` give 1 or 0.
`clamp(value, low, high)` may have infinite ends, and `bound` is the same for the target's own
floor and ceiling. `choose(a, b, condition)` is `a` where the condition is above 0 and else `b`;
the other may be undefined. `fill(value, default)` replaces a missing value, and is the only
function besides `is_missing` that ever sees one. `max` takes two arguments or more, and `mod` has
its divisor's sign. `year`, `month`, `day`, `month_day` and `days_after_easter` take whole days
since 1970: the fourth gives `100 × month + day`, and the last counts from Western Easter of that
year. `logistic(value)` is `1 / (1 + exp(-value))`."""

COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add": lambda *values: reduce(operator.add, values),
    "multiply": lambda *values: reduce(operator.mul, values),
    "max": lambda *values: reduce(np.maximum, values),
    "min": np.minimum,
    **{
        name: getattr(np, name) for name in ("divide", "power", "log", "exp", "sin", "cos", "floor")
    },
    "logistic": lambda value: 1 / (1 + np.exp(-value)),
    "year": lambda days: _since_1970(days, "Y") + 1970,
    "month": lambda days: _since_1970(days, "M") % 12 + 1,
    "day": lambda days: days - _since_1970(days, "M", "D") + 1,
    "choose": lambda a, b, condition: np.where(condition > 0, a, b),
    "fill": lambda value, default: np.where(np.isnan(value), default, value),
    "is_missing": np.isnan,
    **COMPARISONS,
}
"""On arrays, for formulas and for the graph, which builds the other functions from these."""


def _since_1970(days: Floats, *units: str) -> Floats:
    """Whole days, rounded down to each unit in turn and counted in the last."""
    dates = np.asarray(days).astype(np.int64).astype("datetime64[D]")
    for unit in units:
        dates = dates.astype(f"datetime64[{unit}]")
    return dates.astype(float)


def applied(function: str, values: Iterable[Any]) -> Floats:
    """One of `FUNCTIONS`. Where it is undefined, the result is not finite."""
    with np.errstate(all="ignore"):
        return np.asarray(FUNCTIONS[function](*values), float)


@dataclass(frozen=True)
class Number:
    """A block's value in the table, which may be missing. See `Block.values`."""

    block: Block


@dataclass(frozen=True)
class IsLevel:
    """1 where a row's place in the block is `place`, else 0. See `Block.places`."""

    block: Block
    place: int
    default: float
    """For a row that has no place: an unseen level, or a gap where training had none."""


@dataclass(frozen=True)
class ByLevel:
    """The value at a row's place in the block. See `Block.places`."""

    block: Block
    values: tuple[float, ...]
    default: float
    """For a row that has no place."""


@dataclass(frozen=True)
class BrokenLine:
    """Straight from knot to knot, and level beyond the first and the last."""

    value: "Expression"
    knots: tuple[float, ...]
    heights: tuple[float, ...]


@dataclass(frozen=True)
class Call:
    function: Function
    arguments: tuple["Expression", ...]


class Summand(NamedTuple):
    name: str
    coefficient: float
    value: "Expression"


@dataclass(frozen=True)
class Sum:
    """`intercept + Σ coefficient × value`."""

    intercept: float
    terms: tuple[Summand, ...]


Expression: TypeAlias = float | Number | IsLevel | ByLevel | BrokenLine | Call | Sum


def call(function: Function, *arguments: Expression) -> Call:
    return Call(function, arguments)


def clamped(value: Expression, low: float, high: float) -> Expression:
    return value if (low, high) == (-math.inf, math.inf) else call("clamp", value, low, high)


def prepared_columns(design: Design, preparation: LinearMap) -> list[Expression]:
    """Each column as a model gets it: encoded by the design, then mapped by the preparation."""
    encoded: list[Expression] = []
    for block in design.blocks:
        for place, default in enumerate(design.defaults[block.span].tolist()):
            if block.kind == "levels":
                encoded.append(IsLevel(block, place, default))
            elif not place:
                encoded.append(call("fill", Number(block), default))
            else:
                power = call("power", call("fill", Number(block), 0.0), place + 1.0)
                gap = call("multiply", call("is_missing", Number(block)), default)
                encoded.append(call("add", power, gap))
        encoded += [call("is_missing", Number(block))] * (block.indicator is not None)
    terms: list[list[Summand]] = [[] for _ in encoded]
    links = preparation.sources, preparation.targets, preparation.factors.tolist()
    for source, target, factor in zip(*links, strict=True):
        if factor:
            terms[target].append(Summand(design.names[source], factor, encoded[source]))
    return [
        own[0].value
        if not constant and [t.coefficient for t in own] == [1]
        else Sum(constant, (*own,))
        for own, constant in zip(terms, preparation.constants.tolist(), strict=True)
    ]


def finite_or_none(end: object) -> float | None:
    """A bound as an `Equation` has it."""
    return end if isinstance(end, float) and math.isfinite(end) else None


_LINKS = {"exp": "log", "square": "sqrt", "logistic": "logit"}


@dataclass(frozen=True)
class Equation:
    """`response = intercept + Σ coefficient × term`, in the data's units."""

    intercept: float
    coefficients: dict[str, float]
    response: str = "{}"
    """The left side, with `{}` in place of the target's name: `log({})`."""
    floor: float | None = None
    ceiling: float | None = None
    """Of the prediction, in the target's own units."""
    parts: tuple[PartEffect, ...] = ()
    """Curves and the like that are added too, largest first."""

    @classmethod
    def of(cls, expression: Expression) -> "Equation | None":
        """The sum at the heart of a prediction, which is reached by first arguments."""
        response, ends = "{}", list[float | None]((None, None))
        while isinstance(expression, Call):
            if expression.function == "bound":
                ends = [finite_or_none(end) for end in expression.arguments[1:]]
            if link := _LINKS.get(expression.function):
                response = f"{link}({response})"
            match expression:
                case Call("multiply", (_, Call("fill", (Number(exposure), _)))):
                    response = f"{response} / {exposure.source}"
            expression = expression.arguments[0]
        if not isinstance(expression, Sum):
            return None
        coefficients = {term.name: term.coefficient for term in expression.terms}
        return cls(expression.intercept, coefficients, response, ends[0], ends[1])
