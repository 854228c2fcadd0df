"""Writes a model's graph as formulas and named steps. A language gives only its own words."""

import math
import re
import shlex
import textwrap
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.models.expression import COMPARISONS
from fitline.predicting.export.columns import Column, FromColumns, columns_of
from fitline.predicting.export.domains import fragile, guarded
from fitline.predicting.graph import TERMS_AT_ONCE, Node, in_order
from fitline.predicting.model import Predictor
from fitline.tables.values.cells import Marks
from fitline.version import __version__
from fitline.wording import counted, number

INDENT = "    "
_LINE = 80
_SUFFIXES = {
    "read number": "value", "read seconds": "seconds", "read text": "spelling", "read key": "level",
    "fill": "filled", "is_missing": "missing", "max": "held", "min": "held", "lookup": "effect",
    "broken line": "curve", "year": "year", "month": "month", "day": "day",
}  # fmt: skip


class Code(NamedTuple):
    text: str
    depth: int = 0
    """The longest chain of steps that it refers to."""
    is_loose: bool = False
    """It needs brackets before it is multiplied."""

    @property
    def tight(self) -> str:
        return f"({nested(self.text)})" if self.is_loose else self.text


def nested(text: str) -> str:
    """For the inside of brackets: on lines of its own, if it has several."""
    return f"\n{textwrap.indent(text, INDENT)}\n" if "\n" in text else text


def by_value(table: Mapping[str | float, float]) -> dict[float, list[str | float]]:
    keys: dict[float, list[str | float]] = {}
    for key, value in table.items():
        keys.setdefault(value, []).append(key)
    return keys


def lowered(text: str) -> list[str]:
    """What LOWER may make of it. Engines differ in how far they go past A to Z, and on İ and Σ."""
    letters = [(letter, letter.lower()) for letter in text]
    return [
        text.lower(),
        "".join(lower[0] for _, lower in letters),
        "".join(lower if len(lower) == 1 else letter for letter, lower in letters),
        "".join(lower if letter.isascii() else letter for letter, lower in letters),
    ]


def one_line(text: str) -> str:
    """Text that cannot end a comment."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


class Program(ABC):
    """One export of one model."""

    templates: Mapping[str, str]
    """A format for each operation, for `missing`, and for `if` (then, else, condition)."""
    longest_formula = math.inf
    """Anything longer becomes a step."""
    takes_steps = True

    def __init__(self, predictor: Predictor) -> None:
        expression = predictor.expression()
        if expression is None:
            raise FitlineError(_refusal(predictor))
        design, subjects = predictor.design, predictor.subjects
        self.card, self.marks = predictor.card, Marks.of(design.na)
        self.columns = columns_of(design, subjects.block if subjects else None)
        lowering = FromColumns(self.columns, self.marks, self.keys_of)
        self._root = guarded(lowering.graph(expression), lowering)
        self.nodes = in_order(self._root)
        self._uses = Counter(argument for node in self.nodes for argument in node.arguments)
        # A broken line refers to its value at every knot.
        self._uses.update(n.arguments[0] for n in self.nodes if n.operation == "broken line")
        self._written: dict[Node, Code] = {}
        self._names = Counter[str]()
        self._fragile = fragile(self._root)

    @abstractmethod
    def keys_of(self, cell: str) -> Iterable[str]:
        """What `read key` may make of this cell."""

    @abstractmethod
    def read(self, what: str, column: Column) -> str:
        """The column as a `number`, `seconds`, `text` or a `key`. Missing text is empty."""

    @abstractmethod
    def lookup(
        self, name: str, key: str, table: Mapping[str | float, float], default: str
    ) -> str: ...

    @abstractmethod
    def broken_line(self, name: str, value: str, knots: Floats, heights: Floats) -> str: ...

    @abstractmethod
    def step(self, name: str, code: Code) -> str:
        """Have the code worked out once, and give what refers to it."""

    def constant(self, value: float) -> str:
        value = float(value)
        if math.isnan(value):
            return self.templates["missing"]
        return str(int(value)) if value.is_integer() and abs(value) < 2**31 else repr(value)

    def about(self) -> Iterator[str]:
        """Sentences on the model, for the top of the export."""
        card = self.card
        yield one_line(
            f"Predicts {card.target} with the model {card.name}, which learned from "
            f"{counted(card.rows, 'row')}. Written by fitline {__version__}."
        )
        if card.held_out:
            yield f"Its error (RMSE) on rows it had not seen was {number(card.held_out.rmse)}."
        yield "A missing value or an unseen level is treated as fitline predict treats it."

    def expectations(self) -> list[str]:
        return [one_line(f"{INDENT}{name}: {c.expected}") for name, c in self.columns.items()]

    def prediction(self) -> Code:
        """The last formula. Writing it takes the steps that it needs."""
        return self._code(self._root)

    def is_step(self, node: Node) -> bool:
        """Whether it is worth a name: it reads a column, or is used more than once."""
        is_shared = self._uses[node] > 1 and bool(node.sources) and node not in self._fragile
        return is_shared or node.block is not None

    def _code(self, node: Node) -> Code:
        if node not in self._written:
            self._written[node] = self._stepped(node, self._formula(node), self.is_step(node))
        return self._written[node]

    def _stepped(self, node: Node, code: Code, is_wanted: bool = False) -> Code:
        if self.takes_steps and (is_wanted or len(code.text) > self.longest_formula):
            return Code(self.step(self._name(node), code), code.depth + 1)
        return code

    def _name(self, node: Node) -> str:
        """A new one of plain letters, whatever the column is called."""
        words = re.findall("[a-z0-9]+", min(node.sources).lower()) if len(node.sources) == 1 else []
        stem = "_".join(words)[:30].lstrip("0123456789_")
        name = f"{stem or 'model'}_{_SUFFIXES.get(node.operation, 'part')}"
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}_{self._names[name]}"

    def _formula(self, node: Node) -> Code:
        operation = node.operation
        if operation == "constant":
            return Code(self.constant(node.numbers[0]))
        if operation == "undefined":
            return Code(self.templates[operation])
        if node.block:
            return Code(self.read(operation.removeprefix("read "), self.columns[node.block.source]))
        if operation == "sum":
            return self._sum(node)
        if operation in (*COMPARISONS, "is_missing"):
            return self._filled("if", [Code("1"), Code("0"), self._condition(node)])
        if operation == "choose":
            *branches, condition = node.arguments
            return self._filled("if", [*map(self._code, branches), self._condition(condition)])
        codes = list(map(self._code, node.arguments))
        depth = max(code.depth for code in codes)
        if operation in ("multiply", "divide"):
            sign = " * " if operation == "multiply" else " / "
            texts = [code.tight for code in codes]
            if operation == "divide":
                # A product is no divisor without brackets, and SQL would divide whole numbers.
                texts[1] = texts[1] if not node.arguments[1].arguments else f"({codes[1].text})"
                texts[0] = self._as_float(node.arguments[0], texts[0])
            return Code(sign.join(texts), depth, operation == "divide")
        if operation == "lookup":
            table = dict(zip(node.keys, node.numbers, strict=True))
            return Code(self.lookup(self._name(node), codes[0].text, table, codes[1].text), depth)
        if operation == "broken line":
            knots, heights = np.reshape(node.numbers, (2, -1))
            return Code(self.broken_line(self._name(node), codes[0].tight, knots, heights), depth)
        if operation == "max" and len(codes) > 2:
            codes[1:] = [Code(",\n".join(code.text for code in codes[1:]), depth)]
        return self._filled(operation, codes)

    def _as_float(self, node: Node, text: str) -> str:
        is_float = node.block or (node.operation == "fill" and node.arguments[0].block)
        return text if is_float else self.templates.get("double", "{0}").format(text)

    def _filled(self, template: str, codes: Sequence[Code]) -> Code:
        """A template's line breaks, and those between a call's arguments, are for long formulas."""
        texts, words = [code.text for code in codes], self.templates[template]
        if any("\n" in text for text in texts):
            if call := re.fullmatch(r"([\w.]+\()([{}\d, ]+)\)", words):
                words = "\n".join([call[1], *re.findall(r"{\d},?", call[2]), ")"])
            text = words.format(*texts)
            if "\n" in words:
                start, *middle, end = text.split("\n")
                text = start + nested("\n".join(middle)) + end
        else:
            text = words.replace("(\n", "(").replace("\n)", ")").replace("\n", " ").format(*texts)
        return Code(text, max(code.depth for code in codes))

    def _condition(self, node: Node) -> Code:
        if node.operation == "is_missing":
            return self._filled("is_missing", [self._code(node.arguments[0])])
        if node.operation in COMPARISONS:
            sign, (left, right) = node.operation, map(self._code, node.arguments)
        else:
            sign, left, right = ">", self._code(node), Code("0")
        return Code(f"{left.text} {sign} {right.text}", max(left.depth, right.depth))

    def _sum(self, node: Node) -> Code:
        intercept, *coefficients = node.numbers
        terms = list(zip(coefficients, map(self._code, node.arguments), strict=True))
        if intercept:
            constant = math.copysign(1, intercept), Code(self.constant(abs(intercept)))
            terms.insert(0 if len(terms) > 1 else 1, constant)
        while len(terms) > TERMS_AT_ONCE:
            starts = range(0, len(terms), TERMS_AT_ONCE)
            groups = (self._added(terms[start : start + TERMS_AT_ONCE]) for start in starts)
            terms = [(1.0, self._stepped(node, group)) for group in groups]
        return self._added(terms)

    def _added(self, terms: Sequence[tuple[float, Code]]) -> Code:
        texts = []
        for coefficient, code in terms:
            times = "" if abs(coefficient) == 1 else f"{self.constant(abs(coefficient))} * "
            texts.append(f"{'-' if coefficient < 0 else '+'} {times}{code.tight}")
        texts[0] = texts[0][2:] if texts[0][0] == "+" else f"-{texts[0][2:]}"
        between = "\n" if sum(map(len, texts)) > _LINE else " "
        return Code(between.join(texts), max(code.depth for _, code in terms), True)


def _refusal(predictor: Predictor) -> str:
    card = predictor.card
    why = "holds its training rows" if predictor.fitted.stored_rows() else "has no equation"
    start = f"The model {card.name} {why}, so it cannot be exported."
    if not (card.readable and card.held_out):
        return f"{start} Fit one that can be, with --model ols,terms,smooth, and save that."
    name, error = card.readable
    # Otherwise a named model takes the subjects for a predictor, which the comparison did not.
    group = f" --group {shlex.quote(subject)}" if (subject := predictor.design.subject) else ""
    return (
        f"{start} In the same comparison, the best one that can be was {name}, with a held-out "
        f"RMSE of {number(error)} against {number(card.held_out.rmse)}. Fit again with --model "
        f"{name}{group}, and save that. Its error can differ, as a model that is named goes "
        "without the default comparison's safeguards, such as a floor."
    )
