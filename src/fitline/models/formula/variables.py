"""What the pieces of a formula stand for: a category, or arithmetic on the table's columns."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

from fitline.errors import FitlineError
from fitline.models.formula.computation import (
    Computation,
    column,
    complement,
    computed,
    constant,
    difference,
    negated,
    standardised,
)
from fitline.models.terms.syntax import SyntaxNode
from fitline.tables.design.design import CALENDAR_LABELS
from fitline.tables.design.references import find_level
from fitline.tables.profiles import ColumnProfile
from fitline.tables.values.cells import level_key, truth
from fitline.tables.values.names import find_name, quoted

LOGARITHMS = {"log": 1.0, "ln": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}
"""For each, the natural logarithm of its base."""
_AS_CATEGORY = ("c", "factor", "as.factor", "relevel", "i")
_LONGEST = 400
_LARGEST = 2000
"""Steps in one computation. Some functions repeat their argument, so nested ones multiply."""
_HIGHEST_DEGREE = 15

_Arithmetic: TypeAlias = Callable[..., Computation]


def _equal(a: Computation, b: Computation) -> Computation:
    return computed("multiply", computed(">=", a, b), computed("<=", a, b))


def _applying(function: str) -> _Arithmetic:
    return partial(computed, function)


def _is_false(a: Computation) -> Computation:
    return _equal(a, constant(0))


_SIGNS: dict[str, _Arithmetic] = {
    **{sign: _applying(sign) for sign in (">", ">=", "<", "<=")},
    "+": _applying("add"),
    "-": difference,
    "*": _applying("multiply"),
    "×": _applying("multiply"),
    "/": _applying("divide"),
    "==": _equal,
    "=": _equal,
    "!=": lambda a, b: complement(_equal(a, b)),
    "&": lambda a, b: complement(_is_false(computed("multiply", a, b))),
    "|": lambda a, b: complement(computed("multiply", _is_false(a), _is_false(b))),
}
_CALLS: dict[tuple[str, int], _Arithmetic] = {
    **{(name, 1): _applying(name) for name in ("log", "exp", "sin", "cos", "mean", "sd")},
    ("ln", 1): _applying("log"),
    ("log1p", 1): lambda a: computed("log", computed("add", a, 1)),
    ("log2", 1): lambda a: computed("divide", computed("log", a), LOGARITHMS["log2"]),
    ("log10", 1): lambda a: computed("divide", computed("log", a), LOGARITHMS["log10"]),
    ("sqrt", 1): lambda a: computed("power", a, 0.5),
    ("abs", 1): lambda a: computed("max", a, negated(a)),
    ("scale", 1): standardised,
    **{(name, 2): _applying(name[-3:]) for name in ("max", "pmax", "min", "pmin")},
    ("ifelse", 3): lambda test, yes, no: computed("choose", no, yes, _is_false(test)),
}
_FUNCTION_NAMES = (
    "I, log, log2, log10, log1p, exp, sqrt, abs, sin, cos, pmax, pmin, ifelse, mean, sd and "
    "scale; and, as a whole term, poly, C, factor, month, weekday, hour and offset"
)


class FormulaInput(NamedTuple):
    """What a computation's column is: a number of the table, or 1 at a level and else 0."""

    source: str
    level: str | None = None


@dataclass(frozen=True)
class Category:
    source: str
    part: str = ""
    """Of a date: "month", "weekday" or "hour"."""
    base: str | None = field(default=None, compare=False)

    @property
    def name(self) -> str:
        return f"{self.source} ({self.part})" if self.part else self.source


@dataclass(frozen=True)
class Quantity:
    value: Computation
    """Its columns are places in `VariableReader.inputs`."""
    name: str = field(compare=False)
    degree: int = 0
    """For `poly`, how many columns it gives."""
    is_raw: bool = False
    is_yes_no: bool = False
    """It is coded like a category of two levels."""
    log_base: float = 0.0
    """If it is a logarithm, the entry of `LOGARITHMS`."""


Variable: TypeAlias = Category | Quantity


class VariableReader:
    def __init__(self, columns: Mapping[str, ColumnProfile]) -> None:
        self._columns = columns
        self.inputs: dict[FormulaInput, int] = {}

    def profile(self, node: SyntaxNode) -> ColumnProfile:
        if node.kind != "name":
            raise FitlineError(f"The formula needs a column in place of {quoted(node.text)}.")
        if node.word in self._columns:
            return self._columns[node.word]
        try:
            return self._columns[find_name(node.word, list(self._columns))]
        except FitlineError as error:
            odd = [name for name in self._columns if node.word in name and not name.isidentifier()]
            hint = f" Put a name such as `{odd[0]}` in backticks." if odd else ""
            raise FitlineError(f"{error}{hint}") from None

    def variable(self, node: SyntaxNode) -> Variable:
        function = _function(node)
        if node.kind == "name":
            found = self.profile(node)
            if found.reading.kind == "label":
                return Category(found.name)
            return Quantity(self.value(node), found.name, is_yes_no=found.reading.kind == "boolean")
        if function in CALENDAR_LABELS and len(node.parts) == 1:
            found = self.profile(node.parts[0])
            if function not in found.calendar:
                raise FitlineError(f"{quoted(node.text)} needs dates, which {found.name} lacks.")
            return Category(found.name, function)
        if function in _AS_CATEGORY and node.word != "I":
            return self._category(node)
        if function == "poly":
            return self._polynomial(node)
        value = self.value(node)
        if not value.columns:
            raise FitlineError(f"The formula's term {quoted(node.text)} names no column.")
        base = LOGARITHMS.get(_function(node.bare), 0.0)
        return Quantity(value, node.text.replace("`", ""), log_base=base)

    def category(self, node: SyntaxNode) -> Category:
        """A column that is absorbed, whatever it holds."""
        found = self.variable(node) if node.kind == "call" else Category(self.profile(node).name)
        if not isinstance(found, Category):
            raise FitlineError(f"After | come columns to absorb, not {quoted(node.text)}.")
        return found

    def _category(self, node: SyntaxNode) -> Category:
        given = _arguments(node, "x", "ref")
        first, base = given["x"], given.get("ref")
        if base and _function(base) == "treatment":  # As statsmodels writes it.
            base = _arguments(base, "reference")["reference"]
        inner = self.category(first)
        return Category(inner.source, inner.part, base.label if base else inner.base)

    def _polynomial(self, node: SyntaxNode) -> Quantity:
        given = _arguments(node, "x", "degree", "raw")
        degree = given["degree"].number if "degree" in given else 1
        is_raw = truth(given["raw"].label.lower()) if "raw" in given else 0
        is_raw = {"T": 1, "F": 0}.get(given["raw"].label) if is_raw is None else is_raw
        if degree not in range(1, _HIGHEST_DEGREE + 1) or degree is None or is_raw is None:
            raise FitlineError(
                f"Cannot read {quoted(node.text)}. Write it like poly(x, 3) or poly(x, 3, "
                f"raw = TRUE), with a degree from 1 to {_HIGHEST_DEGREE}."
            )
        return Quantity(
            self.value(given["x"]), node.text.replace("`", ""), int(degree), bool(is_raw)
        )

    def value(self, node: SyntaxNode) -> Computation:
        """The node read as arithmetic, as it is inside `I()`."""
        if len(node.text) <= _LONGEST:
            value = self._value(node.bare)
            if sum(1 for _ in value.nodes()) <= _LARGEST:
                return value
        raise FitlineError(f"The term {quoted(node.text)} is too long. Make it a column first.")

    def _value(self, node: SyntaxNode) -> Computation:
        if node.kind == "number":
            return constant(float(node.text))
        if node.kind == "name":
            if node.text == "pi" and "pi" not in self._columns:
                return constant(math.pi)
            found = self.profile(node)
            if found.reading.kind == "label":
                raise FitlineError(
                    f"{quoted(found.name)} holds text, so the formula cannot compute with it. "
                    f"If it is meant as numbers, add --as {quoted(found.name + '=number')}."
                )
            return self._column(FormulaInput(found.name))
        if level := self._level_test(node):
            return level
        parts = list(map(self.value, node.parts))
        if node.kind == "chain" and set(node.signs) <= _SIGNS.keys():
            total = parts[0]
            for sign, part in zip(node.signs, parts[1:], strict=True):
                total = _SIGNS[sign](total, part)
                if sum(1 for _ in total.nodes()) > _LARGEST:
                    break
            return total
        match node.kind:
            case "minus":
                return negated(parts[0])
            case "not":
                return _is_false(parts[0])
            case "power":
                return computed("power", *parts)
        if arithmetic := _CALLS.get((_function(node), len(parts))):
            return arithmetic(*parts)
        raise FitlineError(
            f"Cannot read {quoted(node.text)} in the formula. Its functions are {_FUNCTION_NAMES}."
        )

    def _level_test(self, node: SyntaxNode) -> Computation | None:
        """`region == "north"`, or the like for yes and no."""
        if node.signs not in (("==",), ("=",), ("!=",)) or node.parts[0].kind != "name":
            return None
        found, label = self.profile(node.parts[0]), node.parts[1].label
        if found.reading.kind == "label":
            level = find_level(found.name, found.levels, label)
            holds = self._column(FormulaInput(found.name, level))
        elif (meaning := truth(level_key(label))) is not None and label not in self._columns:
            holds = _equal(self._column(FormulaInput(found.name)), constant(meaning))
        else:
            return None
        return complement(holds) if node.signs == ("!=",) else holds

    def _column(self, wanted: FormulaInput) -> Computation:
        return column(self.inputs.setdefault(wanted, len(self.inputs)))


def _function(node: SyntaxNode) -> str:
    return node.word.lower().removeprefix("np.") if node.kind == "call" else ""


def _arguments(node: SyntaxNode, *keywords: str) -> dict[str, SyntaxNode]:
    """A call's arguments, each given by its place or as `keyword = value`."""
    given = {}
    for usual, part in zip(keywords, node.parts, strict=False):
        key, value = (part.parts[0].word, part.parts[1]) if part.signs == ("=",) else (usual, part)
        given[key] = value
    if len(given) < len(node.parts) or given.keys() - {*keywords} or keywords[0] not in given:
        raise FitlineError(f"Cannot read {quoted(node.text)}, which takes {', '.join(keywords)}.")
    return given
