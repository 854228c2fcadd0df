"""The evidence that a term must show to be in a formula.

As in the extended BIC, a price is about twice the log of the number of terms that could have been
chosen in its place: choices of column, of shape and of knot.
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
_LEAST_SHARE = 0.003
"""Of the squared error. On many rows, a term can be significant and not worth reading."""


def entry_price(columns: int, used: int) -> float:
    """For bringing in one more column: dear while only a few of many have mattered."""
    return 2 * math.log((columns + 1) / (used + 1))


@dataclass(frozen=True)
class Prices:
    """What it costs to add a term to some others. Its shapes cost extra."""

    used: frozenset[int]
    entry: float
    linear: float
    by_degree: tuple[float, ...]

    @classmethod
    def of(cls, used: Iterable[int], columns: int, rows: int) -> "Prices":
        """The others use the columns `used`."""
        used = frozenset(used)
        each, least = 2 * math.log(max(len(used), 1) + 1), _LEAST_SHARE * rows
        by_degree = tuple(base + each * degree + least for degree, base in enumerate(_BY_DEGREE, 1))
        linear = max(LINEAR - len(used) / 10, 2) + least
        return cls(used, entry_price(columns, len(used)), linear, by_degree)

    def for_columns(self, term: Term) -> float:
        return self.entry * sum(factor.column not in self.used for factor in term)

    def for_term(self, term: Term) -> float:
        form = self.linear if is_linear(term) else self.by_degree[len(term) - 1]
        return form + self.for_columns(term)
