"""A model's expression, lowered to a graph of few operations that export and explanation share.

Equal parts become one node, sums are flattened, and all that depends on one column's level alone
becomes one lookup. A new kind of expression needs only its case in `Lowering._lower`.
"""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.models.expression import (
    BrokenLine,
    ByLevel,
    Call,
    Expression,
    IsLevel,
    Number,
    Sum,
    applied,
    call,
    clamped,
)
from fitline.predicting.arithmetic import easter, remainder, weighted
from fitline.tables.design.design import Block

TERMS_AT_ONCE = 20
"""Longer sums and maxima go in groups, since engines limit an expression's depth and width."""
_LARGEST_EXPONENT = 700.0
"""`exp` overflows a little past this, which is an error in most languages."""


@dataclass(frozen=True, eq=False)
class Node:
    """One of `FUNCTIONS` of its arguments, or one of these.

    `constant` is its one number. `sum` has the intercept, then a coefficient for each argument.
    `number` is the block's value. `levels` has a number for each place in the block, then one for
    a row that has no place. `broken line` has its knots, then the height at each.
    """

    operation: str
    arguments: tuple["Node", ...] = ()
    numbers: tuple[float, ...] = ()
    block: Block | None = None
    keys: tuple[str | float, ...] = ()
    """Of a lookup in an export, one for each number."""

    @cached_property
    def sources(self) -> frozenset[str]:
        """The table's columns that it depends on."""
        own = frozenset([self.block.source] if self.block else [])
        return own.union(*(argument.sources for argument in self.arguments))

    def of(self, values: Sequence[Any]) -> Floats:
        """The operation on these values of its arguments."""
        if self.operation in ("constant", "sum"):
            terms = map(operator.mul, self.numbers[1:], values)
            return np.asarray(sum(terms, self.numbers[0]), float)
        if self.operation == "broken line":
            return np.asarray(np.interp(values[0], *np.reshape(self.numbers, (2, -1))))
        return applied(self.operation, values)


def in_order(root: Node) -> list[Node]:
    """Every node once, after its arguments."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for argument in node.arguments:
                visit(argument)
            seen[node] = None

    visit(root)
    return list(seen)


class _Term(NamedTuple):
    """`factor`, in the rows that have this place in a block. Either half may be absent."""

    factor: Node | None = None
    block: int = 0
    """Its `id`, since a block's own hash goes over all its levels."""
    place: int = 0


_Form: TypeAlias = dict[_Term, float]
"""A sum, as the coefficient of each term."""
_ONE = _Term()


def _combined(parts: Iterable[tuple[float, _Form]]) -> _Form:
    total: _Form = defaultdict(float)
    for coefficient, form in parts:
        for term, own in form.items():
            total[term] += coefficient * own
    return {term: coefficient for term, coefficient in total.items() if coefficient}


class Lowering:
    """Makes the graph of one expression. An export overrides how the table's columns are read."""

    def __init__(self) -> None:
        self._nodes: dict[tuple[object, ...], Node] = {}
        self._forms: dict[int, tuple[Expression, _Form]] = {}
        self._blocks: dict[int, Block] = {}

    def graph(self, expression: Expression) -> Node:
        return self._sealed(self._form(expression))

    def number(self, block: Block) -> Node:
        return self.node("number", block=block)

    def levels(self, block: Block, values: Sequence[float]) -> Node:
        return self.node("levels", numbers=values, block=block)

    def node(
        self,
        operation: str,
        *arguments: Node | float,
        numbers: Iterable[float] = (),
        block: Block | None = None,
        keys: Iterable[str | float] = (),
    ) -> Node:
        """The one node that has these parts."""
        own = (a if isinstance(a, Node) else self.node("constant", numbers=[a]) for a in arguments)
        new = Node(operation, tuple(own), tuple(map(float, numbers)), block, tuple(keys))
        key = operation, new.arguments, new.numbers, id(block), new.keys
        return self._nodes.setdefault(key, new)

    def _form(self, expression: Expression) -> _Form:
        if id(expression) not in self._forms:  # It is kept, so that no other gets its id.
            self._forms[id(expression)] = expression, self._lower(expression)
        return self._forms[id(expression)][1]

    def _lower(self, expression: Expression) -> _Form:
        match expression:
            case Number(block):
                return {_Term(self.number(block)): 1.0}
            case IsLevel(block, place, default):
                return self._at_places(block, [(place, 1.0), (-1, default)])
            case ByLevel(block, values, default):
                return self._at_places(block, [*enumerate(values), (-1, default)])
            case BrokenLine(value, knots, heights):
                return self._broken_line(self._form(value), np.array(knots), np.array(heights))
            case Sum(intercept, terms):
                parts = ((t.coefficient, self._form(t.value)) for t in terms if t.coefficient)
                return _combined([(intercept, {_ONE: 1.0}), *parts])
            case Call("add", arguments):
                return _combined((1.0, self._form(argument)) for argument in arguments)
            case Call("multiply", arguments):
                return self._product([self._form(argument) for argument in arguments])
            case Call("square", (value,)):
                return self._form(call("power", value, 2.0))
            case Call("clamp" | "bound", (value, low, high)):
                form = self._form(value)
                for function, end in ("max", low), ("min", high):
                    if end not in (-math.inf, math.inf):
                        form = self._applied(function, [form, self._form(end)])
                return form
            case Call("logistic", (value,)):
                against = clamped(call("multiply", value, -1.0), -math.inf, _LARGEST_EXPONENT)
                return self._form(call("power", call("add", 1.0, call("exp", against)), -1.0))
            case Call("max", arguments) if len(arguments) > TERMS_AT_ONCE:
                first = call("max", *arguments[:TERMS_AT_ONCE])
                return self._form(call("max", first, *arguments[TERMS_AT_ONCE:]))
            case Call("mod", (value, float(divisor))):
                return self._form(remainder(value, divisor))
            case Call("month_day", (day,)):
                return self._form(weighted(0, (100, call("month", day)), (1, call("day", day))))
            case Call("days_after_easter", (day,)):
                return self._form(weighted(0, (1, day), (-1, easter(call("year", day)))))
            case Call(function, arguments):
                return self._applied(function, [self._form(argument) for argument in arguments])
            case _:
                return {_ONE: float(expression)}

    def _at_places(self, block: Block, values: Iterable[tuple[int, float]]) -> _Form:
        """The place -1 is that of a row that has none."""
        self._blocks[id(block)] = block
        return {_Term(None, id(block), place): value for place, value in values}

    def _applied(self, function: str, forms: list[_Form]) -> _Form:
        terms = [term for form in forms for term in form]
        blocks = {term.block for term in terms} - {0}
        if len(blocks) > 1 or any(term.factor for term in terms):
            return {_Term(self.node(function, *map(self._sealed, forms))): 1.0}
        block = max(blocks, default=0)
        values = Node(function).of([self._by_place(form, block) for form in forms])
        *placed, last = values.tolist()
        if not block:
            return {_ONE: last}
        return self._at_places(self._blocks[block], [*enumerate(placed), (-1, last)])

    def _broken_line(self, value: _Form, knots: Floats, heights: Floats) -> _Form:
        rises = np.diff(heights, prepend=heights[0], append=heights[-1]) != 0
        corners = rises[:-1] | rises[1:]
        if not corners.any():
            return {_ONE: float(heights[0])}
        numbers = [*knots[corners], *heights[corners]]
        return {_Term(self.node("broken line", self._sealed(value), numbers=numbers)): 1.0}

    def _product(self, forms: list[_Form]) -> _Form:
        """Constants and one column's levels stay outside, where a sum can gather them."""
        outside: _Form = {_ONE: 1.0}
        inside, block = list[_Form](), 0
        for form in forms:
            blocks = {term.block for term in form}
            if blocks <= {0} and not any(term.factor for term in form):
                outside = _combined([(form.get(_ONE, 0.0), outside)])
            elif not block and len(blocks - {0}) == 1 and not any(term.factor for term in form):
                outside, block = _combined([(outside.get(_ONE, 0.0), form)]), max(blocks)
            else:
                inside.append(form)
        if not inside:
            return outside
        if not block and len(inside) == 1:
            return _combined([(outside.get(_ONE, 0.0), inside[0])])
        factors = list(map(self._sealed, inside))
        factor = self.node("multiply", *factors) if len(factors) > 1 else factors[0]
        return {term._replace(factor=factor): own for term, own in outside.items()}

    def _by_place(self, form: _Form, block: int) -> Floats:
        """The values of a sum whose terms are a constant and the levels of one block."""
        own = self._blocks.get(block)  # A block of subjects has levels, but no names.
        values = np.zeros(len(own.names or own.levels) + 1 if own else 1)
        for term, coefficient in form.items():
            values[term.place if term.block else slice(None)] += coefficient
        return values

    def _sealed(self, form: _Form) -> Node:
        groups: dict[tuple[Node | None, int], _Form] = defaultdict(dict)
        for term, coefficient in form.items():
            groups[term.factor, term.block][term] = coefficient
        intercept, terms = form.get(_ONE, 0.0), dict[Node, float]()
        for (factor, block), group in groups.items():
            if block:
                lookup = self.levels(self._blocks[block], self._by_place(group, block).tolist())
                node, weight = self.node("multiply", lookup, factor) if factor else lookup, 1.0
            elif factor:
                node, weight = factor, group[_Term(factor)]
            else:
                continue
            terms[node] = terms.get(node, 0.0) + weight
        if not intercept and list(terms.values()) == [1]:
            return next(iter(terms))
        return self.node(
            "sum" if terms else "constant", *terms, numbers=[intercept, *terms.values()]
        )
