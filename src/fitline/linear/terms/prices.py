"""The evidence that a term must show to be in a formula.

As in the extended BIC, a price is about twice the log of the number of terms that could have been
chosen in its place: choices of column, of shape and of knot. Prices fall as a formula grows, since
a table that has shown several real curves probably has more.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fitline.linear.terms.factors import Term, is_linear

LINEAR = 3.0
CURVED = 6.0
FLOOR = 0.35
HALF = 15
COLUMN = 2.0
THIRD = 6.0
MATERIAL = 0.0005


def entry_price(columns: int, used: int) -> float:
    """For bringing in one more column: the step in `2 log C(columns, used)`."""
    return 2 * math.log(max((columns - used) / (used + 1), 1))


@dataclass(frozen=True)
class Prices:
    """What it costs to add a term to some others, apart from the price of its shapes."""

    used: frozenset[int]
    entry: float
    linear: float
    by_degree: tuple[float, ...]
    discount: float

    @classmethod
    def beside(cls, others: Sequence[Term], columns: int, rows: int) -> "Prices":
        used = frozenset(factor.column for term in others for factor in term)
        discount = max(1 / (1 + sum(not is_linear(term) for term in others) / HALF), FLOOR)
        each = COLUMN * math.log(max(len(used), 1) + 1)
        least = MATERIAL * rows  # On many rows, significant is not yet worth reading.
        by_degree = tuple(
            max(discount * (CURVED + each * degree + THIRD * (degree > 2)), least)
            for degree in (1, 2, 3)
        )
        return cls(used, entry_price(columns, len(used)), max(LINEAR, least), by_degree, discount)

    def for_columns(self, term: Term) -> float:
        return self.entry * sum(factor.column not in self.used for factor in term)

    def of(self, term: Term) -> float:
        form = self.linear if is_linear(term) else self.by_degree[len(term) - 1]
        return form + self.for_columns(term)
