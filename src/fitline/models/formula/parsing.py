"""Reads a formula into its terms, by the rules of R's `terms` and of fixest's bar."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from fitline.budgets import inference as budgets
from fitline.errors import FitlineError
from fitline.models.formula.computation import Computation, column, computed
from fitline.models.formula.target import TARGET, TargetScale
from fitline.models.formula.variables import (
    Category,
    FormulaInput,
    Quantity,
    Variable,
    VariableReader,
)
from fitline.models.terms.syntax import COMPARISONS, SyntaxNode, TermParser, UnreadableError
from fitline.tables.profiles import ColumnProfile
from fitline.tables.values.names import quoted

_PRECEDENCE = ("~",), ("|",), ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%",), (":", "×")
_SIGN = re.compile(r"[-~|&=<>!+*/:×^(),`]")
"""A name with one of these needs backticks, so that no column changes what a formula means."""
_EXAMPLE = "A formula looks like 'log(wage) ~ educ + I(exper^2) + union * sex | person + year'."

_Terms: TypeAlias = list[frozenset[int]]
"""Each is the numbers of the variables that it multiplies."""


@dataclass(frozen=True)
class ParsedFormula:
    """The columns of its computations are places in `inputs`."""

    text: str
    target: str
    response: Quantity
    """The left side, in which the target is the column `TARGET`."""
    terms: tuple[tuple[Variable, ...], ...]
    """Main effects first, then the interactions of two variables, and so on."""
    has_intercept: bool
    absorbed: tuple[Category, ...]
    offset: Computation | None
    """A term whose coefficient is 1."""
    inputs: tuple[FormulaInput, ...]
    has_dot: bool

    @property
    def numbers(self) -> tuple[str, ...]:
        """The table's columns that it computes with."""
        return tuple(used.source for used in self._used_inputs() if used.level is None)

    @property
    def categories(self) -> tuple[Category, ...]:
        """All whose levels it needs."""
        own = (v for term in self.terms for v in term if isinstance(v, Category))
        tested = (Category(used.source) for used in self._used_inputs() if used.level is not None)
        return tuple(dict.fromkeys([*own, *tested, *self.absorbed]))

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.numbers, *(c.source for c in self.categories)]))

    def _used_inputs(self) -> list[FormulaInput]:
        values = [v.value for term in self.terms for v in term if isinstance(v, Quantity)]
        values += [self.response.value, *filter(None, [self.offset])]
        places = {place for value in values for place in value.columns} - {TARGET}
        return [self.inputs[place] for place in sorted(places)]


def parse_formula(
    text: str,
    columns: Mapping[str, ColumnProfile],
    others: Callable[[str], Sequence[str]],
    target: str | None = None,
) -> ParsedFormula:
    """`others(target)` gives the columns that `.` stands for. `target` is the one that was named
    apart from the formula, which may then start with `~`."""
    if len(text) > budgets.FORMULA_CHARACTERS:
        raise FitlineError(
            f"A formula may have {budgets.FORMULA_CHARACTERS:,} characters. Write . for all."
        )
    if target and (text.lstrip().startswith("~") or "~" not in text):
        text = f"`{target}` ~ {text.lstrip().removeprefix('~').strip()}"
    parser = TermParser((name for name in columns if not _SIGN.search(name)), _PRECEDENCE)
    try:
        whole = parser.parse(text)
    except UnreadableError as error:
        raise FitlineError(f"Cannot read the formula: {error}. {_EXAMPLE}") from None
    if whole.signs != ("~",):
        raise FitlineError(f"A formula has one ~, with the target on its left. {_EXAMPLE}")
    left, right = whole.parts
    right, *bars = right.parts if right.is_chain("|") else (right,)
    if len(bars) > 1:
        raise FitlineError("A formula has at most one |. After it, join columns with +.")

    reader = VariableReader(columns)
    target, response = _response(reader, left, target)
    absorbed = tuple(dict.fromkeys(_absorbed(reader, bars[0]))) if bars else ()
    taken = {used.source for used in reader.inputs} | {category.source for category in absorbed}
    algebra = _Algebra(reader, lambda: [name for name in others(target) if name not in taken])
    terms = sorted(algebra.terms(right), key=len)
    variables = list(algebra.variables)
    formula = ParsedFormula(
        whole.text,
        target,
        response,
        tuple(tuple(variables[number] for number in sorted(term)) for term in terms),
        algebra.has_intercept or bool(absorbed),
        absorbed,
        computed("add", *algebra.offsets) if algebra.offsets else None,
        tuple(reader.inputs),
        algebra.has_dot,
    )
    if target in formula.sources:
        raise FitlineError(f"{quoted(target)} is the target, so it cannot also follow the ~.")
    if not (formula.sources and (terms or formula.has_intercept)):
        raise FitlineError("The formula names no predictor. For the mean alone, use --model mean.")
    return formula


def _response(reader: VariableReader, left: SyntaxNode, named: str | None) -> tuple[str, Quantity]:
    """The target is the one that was named, or else the first column of the left side."""
    if left.kind == "chain" and left.signs[0] == "+":
        raise FitlineError("A formula has one target. For a sum, write I(a + b) ~ ...")
    found = reader.variable(left if left.kind in ("name", "call") else _as_arithmetic(left))
    if isinstance(found, Category):  # The study says why text is no target.
        return found.source, Quantity(column(TARGET), found.source)
    target = named or next(iter(reader.inputs)).source
    if FormulaInput(target) not in reader.inputs or found.degree:
        raise FitlineError(
            f"The left side of the formula, {quoted(left.text)}, does not give the target "
            f"{quoted(target)} as a number."
            + " With a formula, --target can be left out."
            * bool(named)
        )
    value = found.value.substituted({reader.inputs[FormulaInput(target)]: column(TARGET)})
    TargetScale.of(value, found.name)
    return target, replace(found, value=value)


def _as_arithmetic(node: SyntaxNode) -> SyntaxNode:
    return SyntaxNode("brackets", node.text, parts=(node,))


def _absorbed(reader: VariableReader, node: SyntaxNode) -> Iterable[Category]:
    parts = node.parts if node.kind == "chain" and set(node.signs) == {"+"} else (node,)
    for part in parts:
        if part.kind == "power" or part.is_chain(":", "*"):
            raise FitlineError(
                f"{quoted(part.text)} cannot be absorbed. Join those columns into one, or put "
                "their interaction before the |, as in C(a):C(b)."
            )
        if part.text != "0":
            yield reader.category(part)


class _Algebra:
    """Expands `+ - : * / ^` and `%in%` into a set of terms, in order of first appearance."""

    def __init__(self, reader: VariableReader, others: Callable[[], Sequence[str]]) -> None:
        self._reader, self._others = reader, others
        self.variables: dict[Variable, int] = {}
        self.offsets: list[Computation] = []
        self.has_intercept, self.has_dot = True, False

    def terms(self, node: SyntaxNode, adding: bool = True) -> _Terms:
        """`adding` is false after a minus, where 1 takes the intercept away."""
        if node.kind == "brackets":
            return self.terms(node.parts[0], adding)
        if node.kind == "minus":
            self.terms(node.parts[0], not adding)
            return []
        if node.text in ("0", "1"):
            self.has_intercept = (node.text == "1") == adding
            return []
        if node.text == ".":
            self.has_dot = True
            return [self._term(SyntaxNode("name", name, name)) for name in self._others()]
        if node.kind == "call" and node.word == "offset" and len(node.parts) == 1 and adding:
            self.offsets.append(self._reader.value(node.parts[0]))
            return []
        if node.kind in ("name", "call"):
            return [self._term(node)]
        if node.kind == "power":
            return self._crossed(node)
        if not node.is_chain("+", "-", "*", "/", "%in%", ":", "×"):
            if node.kind == "number":
                raise FitlineError(
                    f"{node.text} is no term. Write arithmetic inside I(), as in I(x / 1000), and "
                    "a column that has a number for its name in backticks."
                )
            return [self._term(_as_arithmetic(node))]
        terms = self.terms(node.parts[0], adding)
        for sign, part in zip(node.signs, node.parts[1:], strict=True):
            more = self.terms(part, adding != (sign == "-"))
            if sign not in "+-" and not (terms and more):
                raise FitlineError(
                    f"Cannot read {quoted(node.text)} as terms. Write arithmetic inside I()."
                )
            terms = _joined(sign, terms, more)
        return terms

    def _crossed(self, node: SyntaxNode) -> _Terms:
        """`(a + b + c)^2` is every interaction of up to two."""
        terms, order = self.terms(node.parts[0]), node.parts[1].number
        if len(terms) < 2 or order is None or order < 1 or order % 1:
            # R would read x^2 as x, and say nothing.
            raise FitlineError(
                f"In a formula, ^ crosses terms, as in (a + b + c)^2. For a power, write "
                f"I({node.text})."
            )
        crossed = terms
        for _ in range(int(min(order, len(terms))) - 1):
            crossed = _joined(":", terms, crossed)
        return crossed

    def _term(self, node: SyntaxNode) -> frozenset[int]:
        variable = self._reader.variable(node)
        return frozenset([self.variables.setdefault(variable, len(self.variables))])


def _joined(sign: str, left: _Terms, right: _Terms) -> _Terms:
    if sign == "-":
        gone = set(right)
        return [term for term in left if term not in gone]
    pairs = 0 if sign in ("+", "/", "%in%") else len(left) * len(right)
    if pairs <= 20 * budgets.FORMULA_COLUMNS:
        if sign == "/":  # Nesting: a / b is a + a:b.
            made = [*left, *(term.union(*left) for term in right)]
        elif sign == "%in%":
            made = [term.union(*right) for term in left]
        else:
            made = [*left, *right] if sign in "+*" else []
            made += [one | other for one in left for other in right] if pairs else []
        if len(terms := list(dict.fromkeys(made))) <= budgets.FORMULA_COLUMNS:
            return terms
    raise FitlineError(
        f"The formula makes over {budgets.FORMULA_COLUMNS:,} terms, which is the limit. Use fewer "
        "columns or interactions."
    )
