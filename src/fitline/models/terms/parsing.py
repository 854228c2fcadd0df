"""Reads the terms that users name with `--term`, as products of factors."""

import re
from collections.abc import Sequence
from itertools import product as combinations
from math import isfinite, prod

from fitline.errors import FitlineError
from fitline.models.terms.factors import STEPS, Factor, Term, is_linear, product
from fitline.models.terms.naming import TermNames
from fitline.models.terms.syntax import COMPARISONS, SyntaxNode, TermParser, UnreadableError
from fitline.tables.design.powers import LARGEST
from fitline.tables.values.cells import level_key, truth
from fitline.tables.values.names import name_key, quoted, suggestion

_LONGEST = 400
_MOST_TERMS = 1000
_PRECEDENCE = (":", "×"), COMPARISONS, ("+", "-"), ("*", "/")
"""A step or a level needs no brackets in a product: `TV > 100:radio`."""
_EXAMPLES = (
    "Terms look like TV:radio, log(TV), sqrt(TV), TV^2, max(0, TV - 100), TV > 100 or region=north."
)

Choices = list[Factor]
"""What a factor stands for: one factor, or for a category one for each level."""


def parse_terms(texts: Sequence[str], names: TermNames) -> dict[Term, str]:
    """The terms, each once, with what to call them."""
    if not texts:  # A reader indexes every name, which with many levels takes a while.
        return {}
    reader, terms = _TermReader(names), dict[Term, str]()
    for text in texts:
        factors = reader.read(text)
        count = prod(map(len, factors))
        if len(terms) + count > _MOST_TERMS:
            raise FitlineError(f"--term may name up to {_MOST_TERMS:,} terms, counting each level.")
        for chosen in combinations(*factors):
            term = product(*chosen)
            _check(term, text, names)
            terms.setdefault(term, text.strip() if count == 1 else names.of_term(term))
    return terms


def _check(term: Term, text: str, names: TermNames) -> None:
    """Refuse a term that is undefined or overflows somewhere in its columns' ranges."""
    largest = 1.0
    for factor in term:
        if names.is_level[factor.column]:
            continue
        block, name = names.blocks[factor.column], quoted(names.columns[factor.column])
        ends = [block.low - factor.at, block.high - factor.at]
        if factor.shape == "log":
            defined = ends[0] > 0 and factor.power > 0 and factor.power % 1 == 0
        elif factor.shape == "line":
            has_zero = ends[0] <= 0 <= ends[1]
            defined = (ends[0] >= 0 or factor.power % 1 == 0) and (factor.power > 0 or not has_zero)
        else:
            defined = factor.power > 0
        if not defined:
            raise FitlineError(
                f"The term {quoted(text)} is undefined for some values of {name}, which runs from "
                f"{block.low:g} to {block.high:g}. Shift it first, as in log(x + 1), or use "
                "another shape."
            )
        if factor.shape not in ("log", *STEPS) and not is_linear(term):
            sizes = sorted(map(abs, ends))
            size = sizes[1] if factor.power > 0 else 1 / sizes[0]
            power = abs(factor.power)
            largest *= min(max(size, 1.0), LARGEST ** (1.1 / max(power, 1))) ** power
    if largest > LARGEST:
        raise FitlineError(
            f"The term {quoted(text)} gives numbers too large to fit. Lower its power."
        )


class _TermReader:
    def __init__(self, names: TermNames) -> None:
        self._names = names
        self._columns: dict[str, list[int]] = {}
        for column in names.plain.tolist():
            name, block = names.columns[column], names.blocks[column]
            self._columns[name] = [column]
            if block.kind == "levels":
                self._columns.setdefault(block.label, []).append(column)
        self._by_key = {name_key(name): columns for name, columns in self._columns.items()}
        self._unknown: list[str] = []
        self._parser = TermParser(self._columns, _PRECEDENCE)

    def read(self, text: str) -> list[Choices]:
        if len(text) > _LONGEST:
            raise FitlineError(f"The term {quoted(text)} is too long. {_EXAMPLES}")
        self._unknown.clear()
        try:
            factors = self._factors(self._parser.parse(text))
        except UnreadableError as error:
            raise FitlineError(
                f"Cannot read the term {quoted(text)}: {error}. {_EXAMPLES}"
            ) from None
        if all(factors):
            return factors
        words = [name for name in self._unknown if re.fullmatch(r"[^\W\d][\w .=]*", name)]
        if not words:
            raise FitlineError(f"Cannot read the term {quoted(text)}. {_EXAMPLES}")
        word = max(words, key=len)
        known = [name for name in self._columns if ("=" in name) == ("=" in word)]
        raise FitlineError(
            f"The term {quoted(text)} names {quoted(word)}, which is not among the predictors. "
            f"{suggestion(word, known or list(self._columns))}"
        )

    def _factors(self, node: SyntaxNode) -> list[Choices]:
        """Those of a product. One that cannot be read has no choices."""
        node = node.bare
        if not node.is_chain(":", "×", "*", "/"):
            return [self._factor(node)]
        factors: list[Choices] = []
        for sign, part in zip(("*", *node.signs), node.parts, strict=True):
            if sign == "/":
                factors.append(self._raised(self._factor(part), -1.0))
            elif part.text != "1" or part.text in self._columns:
                factors += self._factors(part)
        return factors or [[]]

    def _factor(self, node: SyntaxNode) -> Choices:
        node = node.bare
        numbers = [part.number for part in node.parts]
        match node.kind, node.word.lower(), node.signs, node.parts, numbers:
            case "name" | "number", *_:
                return [Factor(column) for column in self._named(node.label)]
            case "power", _, _, (base, _), (_, float(power)):
                return self._raised(self._factor(base), power)
            case "chain", _, ("/",), (_, divisor), (1.0, _):
                return self._raised(self._factor(divisor), -1.0)
            case "call", "sqrt", _, (inner,), _:
                return self._raised(self._factor(inner), 0.5)
            case "call", "log" | "ln", _, (inner,), _:
                return self._line(inner, "log")
            case "call", "max", _, (first, second), both if 0.0 in both:
                return self._hinge((second if both[0] == 0 else first).bare)
            case "chain", _, (step,), (inner, _), (_, float(at)) if step in STEPS:
                return self._line(inner, step, at)
            case "chain", _, ("+" | "-" as sign,), (inner, _), (_, float(by)):
                return self._line(inner, "line", by if sign == "-" else -by)
            case "chain", _, ("=" | "==" | "!=" as sign,), (name, level), _:
                return self._level(name.label, sign, level.label)
            case "not", _, _, (inner,), _:
                return self._negated(self._factor(inner))
        return []

    def _named(self, name: str) -> list[int]:
        columns = self._columns.get(name) or self._by_key.get(name_key(name), [])
        if not columns:
            self._unknown.append(name)
        return columns

    def _line(self, node: SyntaxNode, shape: str, shift: float = 0.0) -> Choices:
        """A shape of a number, which may be shifted already: `x - 3`."""
        inner = self._numeric(self._factor(node))
        if not (inner and inner.is_line and isfinite(shift)):
            return []
        return [inner._replace(shape=shape, at=inner.at + shift)]

    def _hinge(self, node: SyntaxNode) -> Choices:
        rising = self._line(node, "above")
        if rising or node.signs != ("-",) or (knot := node.parts[0].number) is None:
            return rising
        return self._line(node.parts[1], "below", knot)

    def _raised(self, choices: Choices, power: float) -> Choices:
        base = self._numeric(choices)
        # An even power loses the sign, which multiplying the powers would bring back.
        if not base or not 0 < abs(power) <= 100 or (base.power % 2 == 0 and power % 1):
            return []
        return [base._replace(power=base.power * power)]

    def _numeric(self, choices: Choices) -> Factor | None:
        return choices[0] if choices and not self._names.is_level[choices[0].column] else None

    def _level(self, name: str, sign: str, level: str) -> Choices:
        columns = self._named(name)
        meaning = {"1": 1, "0": 0}.get(level, truth(level_key(level)))
        if len(columns) == 1 and self._names.is_level[columns[0]] and meaning is not None:
            chosen = [Factor(columns[0])]
            return chosen if bool(meaning) == (sign != "!=") else self._negated(chosen)
        chosen = [Factor(column) for column in (self._named(f"{name}={level}") if columns else ())]
        return self._negated(chosen) if sign == "!=" else chosen

    def _negated(self, choices: Choices) -> Choices:
        if len(choices) != 1 or self._numeric(choices) or not choices[0].is_line:
            return []
        return [Factor(choices[0].column, "below", 1.0)]
