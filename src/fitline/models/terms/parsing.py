"""Reads the terms that users name. The text is matched against patterns, and never run.

A column's name may hold any of the signs of the notation, so each way to read a piece of text is
tried in turn, and the first whose names are all columns is taken.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product as combinations
from math import isfinite, prod

from fitline.errors import FitlineError
from fitline.models.terms.factors import STEPS, Factor, Term, is_linear, product
from fitline.models.terms.naming import TermNames
from fitline.tables.design.design import LARGEST
from fitline.tables.values.cells import level_key, truth
from fitline.tables.values.names import name_key, quoted, suggestion

_LONGEST = 400
_MOST_SIGNS = 40
_MOST_TERMS = 1000
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_TIMES = re.compile(r"[:×/]|(?<!\*)\*(?!\*)")
_EXAMPLES = (
    "Terms look like TV:radio, log(TV), sqrt(TV), TV^2, max(0, TV - 100), TV > 100 or region=north."
)

Choices = list[Factor]
"""What a factor stands for: one factor, or for a category one for each level."""


def parse_terms(texts: Sequence[str], names: TermNames) -> dict[Term, str]:
    """The terms, each once, with what to call them."""
    reader, terms = _TermReader(names), dict[Term, str]()
    for text in texts:
        factors = reader.read(" ".join(text.replace("−", "-").split()))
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
            largest *= min(max(size, 1.0), LARGEST ** (1.1 / max(abs(factor.power), 1))) ** abs(
                factor.power
            )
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
                category = block.label
                self._columns.setdefault(category, []).append(column)
        self._by_key = {name_key(name): columns for name, columns in self._columns.items()}
        self._unknown: list[str] = []
        self._factors, self._factor = cache(self._read_factors), cache(self._read_factor)

    def read(self, text: str) -> list[Choices]:
        if len(text) > _LONGEST or len(re.findall(r"[:×/*(^]", text)) > _MOST_SIGNS:
            raise FitlineError(f"The term {quoted(text)} is too long. {_EXAMPLES}")
        self._unknown.clear()
        if factors := self._factors(text):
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

    def _read_factors(self, text: str, divisor: bool = False) -> list[Choices] | None:
        """A product. `divisor` says that its first factor follows a division sign."""
        for end in [len(text), *(sign.start() for sign in _TIMES.finditer(text))]:
            first = self._factor(text[:end].strip())
            first = self._raised(first, -1.0) if divisor else first
            if first and end == len(text):
                return [first]
            if first and (rest := self._factors(text[end + 1 :], text[end] == "/")):
                return [first, *rest]
        bracketed = re.fullmatch(r"I?\((.+)\)", text.strip())
        return self._factors(bracketed[1]) if bracketed and not divisor else None

    def _read_factor(self, text: str) -> Choices | None:
        if columns := self._named(text):
            return [Factor(column) for column in columns]
        line, factor = self._line, self._factor
        readings: dict[str, Callable[..., Choices | None]] = {
            r"I?\((.+)\)": factor,
            rf"(.+?) ?(?:\^|\*\*) ?\(?({_NUMBER})\)?": lambda a, p: self._raised(
                factor(a), float(p)
            ),
            r"1 ?/ ?(.+)": lambda a: self._raised(factor(a), -1.0),
            r"sqrt\((.+)\)": lambda a: self._raised(factor(a.strip()), 0.5),
            r"(?:log|ln)\((.+)\)": lambda a: line(a, "log"),
            r"max\( ?0 ?,(.+)\)": self._hinge,
            r"max\((.+), ?0 ?\)": self._hinge,
            rf"(.+?) ?([<>]=?) ?({_NUMBER})": lambda a, sign, at: line(a, sign, float(at)),
            rf"(.+?) ?([-+]) ?({_NUMBER})": lambda a, sign, by: line(
                a, "line", float(by) * (1 if sign == "-" else -1)
            ),
            r"(.+?) ?(==?|!=) ?(.+)": self._level,
            r"not (.+)": lambda a: self._negated(factor(a)),
        }
        for pattern, reading in readings.items():
            if (match := re.fullmatch(pattern, text, re.IGNORECASE)) and (
                found := reading(*match.groups())
            ):
                return found
        return None

    def _named(self, text: str) -> list[int] | None:
        for name in (text, _unquoted(text)):
            if columns := self._columns.get(name) or self._by_key.get(name_key(name)):
                return columns
        self._unknown.append(_unquoted(text))
        return None

    def _line(self, text: str, shape: str, shift: float = 0.0) -> Choices | None:
        """A shape of a number, which may be shifted already: `x - 3`."""
        inner = self._numeric(self._factor(text.strip()))
        if not (inner and inner.is_line and isfinite(shift)):
            return None
        return [inner._replace(shape=shape, at=inner.at + shift)]

    def _hinge(self, text: str) -> Choices | None:
        if rising := self._line(text, "above"):
            return rising
        falling = re.fullmatch(rf"({_NUMBER}) ?- ?(.+)", text.strip(), re.IGNORECASE)
        return self._line(falling[2], "below", float(falling[1])) if falling else None

    def _raised(self, choices: Choices | None, power: float) -> Choices | None:
        base = self._numeric(choices)
        # An even power loses the sign, which multiplying the powers would bring back.
        if not base or not 0 < abs(power) <= 100 or (base.power % 2 == 0 and power % 1):
            return None
        return [base._replace(power=base.power * power)]

    def _numeric(self, choices: Choices | None) -> Factor | None:
        return choices[0] if choices and not self._names.is_level[choices[0].column] else None

    def _level(self, name: str, sign: str, level: str) -> Choices | None:
        level, columns = _unquoted(level), self._named(name) or []
        meaning = {"1": 1, "0": 0}.get(level, truth(level_key(level)))
        if len(columns) == 1 and self._names.is_level[columns[0]] and meaning is not None:
            chosen = [Factor(columns[0])]
            return chosen if bool(meaning) == (sign != "!=") else self._negated(chosen)
        found = self._named(f"{_unquoted(name)}={level}") if columns else None
        chosen = [Factor(column) for column in found or []]
        return self._negated(chosen) if sign == "!=" else chosen

    def _negated(self, choices: Choices | None) -> Choices | None:
        if not choices or len(choices) > 1 or self._numeric(choices) or not choices[0].is_line:
            return None
        return [Factor(choices[0].column, "below", 1.0)]


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "`'\"" else text
