"""The evidence that a term must show to be in a formula.

As in the extended BIC, a price is about twice the log of the number of terms that could have been
chosen in its place: choices of column, of shape and of knot. A table in which several curves have
explained much of what lines left probably has more of them, so there curves get a discount.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from fitline.models.terms.factors import Term, is_linear

LINEAR = 4.0
SMOOTH = 1.0
CENTRED = 2.0
HINGE = 5.5
STEP = 7.0
_BY_DEGREE = (7.0, 6.0, 12.0)
_CURVES_AT_FULL_PRICE = 3
_CURVES_TO_HALVE = 10
_DEEPEST_DISCOUNT = 0.35
_LEAST_SHARE = 0.0005
"""Of the squared error. On many rows, a term can be significant and not worth reading."""


def entry_price(columns: int, used: int) -> float:
    """For bringing in one more column: dear while only a few of many have mattered."""
    return 2 * math.log((columns + 1) / (used + 1))


@dataclass(frozen=True)
class Prices:
    """What it costs to add a term to some others. Its shapes cost extra, times `discount`."""

    used: frozenset[int]
    entry: float
    linear: float
    by_degree: tuple[float, ...]
    discount: float

    @classmethod
    def of(cls, used: Iterable[int], curves: int, left: float, columns: int, rows: int) -> "Prices":
        """The others use the columns `used`, and leave the share `left` of the lines' error."""
        used = frozenset(used)
        by_count = 1 / (1 + max(curves - _CURVES_AT_FULL_PRICE, 0) / _CURVES_TO_HALVE)
        discount = max(by_count, math.sqrt(min(left, 1)), _DEEPEST_DISCOUNT)
        each, least = 2 * math.log(max(len(used), 1) + 1), _LEAST_SHARE * rows
        by_degree = tuple(
            discount * (base + each * degree) + least for degree, base in enumerate(_BY_DEGREE, 1)
        )
        return cls(
            used,
            entry_price(columns, len(used)),
            max(LINEAR - len(used) / 10, 2) + least,
            by_degree,
            discount,
        )

    def for_columns(self, term: Term) -> float:
        return self.entry * sum(factor.column not in self.used for factor in term)

    def for_term(self, term: Term) -> float:
        form = self.linear if is_linear(term) else self.by_degree[len(term) - 1]
        return form + self.for_columns(term)
