"""Finds the terms of a formula, and the scale of the target on which they do best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints, weights_or_ones
from fitline.budgets.solvers import DENSE_LEVELS
from fitline.execution.threads import serial_blas
from fitline.linear.categories.matrix import CodedMatrix
from fitline.models.terms.factors import Factor, Term, is_linear
from fitline.models.terms.formula import Response, Scale, renumbered
from fitline.models.terms.search.catalogue import Catalogue
from fitline.models.terms.search.screening import shortlist, weak_levels
from fitline.models.terms.search.stepwise import TermSearch

_FEWEST_ROWS = 4
_FEWEST_UNUSUAL = 5
_CURVES, _PRODUCTS, _LAST = 4, 3, 8
"""The additions in each round: curves alone, products too, and those of the winning scale."""
_SEARCHED_LINES, _SEARCHED_SPARES = 18, 14


@dataclass(frozen=True)
class _Contender:
    response: Response
    search: TermSearch

    def criterion(self, y: Floats, weights: Floats) -> float:
        """Lower is better: the leave-one-out error in the target's own units, and the prices."""
        left_out = self.search.left_out()
        errors = y - self.response.corrected(left_out, y, weights).back(left_out)
        share = np.average((errors / np.ptp(y)) ** 2, weights=weights) + 1e-16
        # Leaving a row out has charged 2 for each coefficient already.
        price = self.search.price - 2 * len(self.search.best)
        if self.response.scale != "own":
            price += max(6, 0.01 * len(y))  # Significant, and at least 1% of the squared error.
        return float(len(y) * np.log(share) + price)


def find_terms(
    x: Floats,
    y: Floats,
    weights: Floats | None,
    usable: Ints,
    given: Floats,
    levels: Sequence[int] = (),
) -> tuple[list[Term], Scale]:
    """Terms in the `usable` columns of `x` that add to the columns `given`.

    With given columns the target stays in its own units, in which the user chose them. The columns
    `levels` say yes or no.
    """
    if isinstance(x, CodedMatrix) and len(x.layout.level_columns) > DENSE_LEVELS:
        usable = np.setdiff1d(usable, weak_levels(x, y, weights))
    # A rare level would only fit its own few rows.
    least = np.clip(len(y) // 20, 1, _FEWEST_UNUSUAL)
    usable = usable[_unusual_rows(x[:, usable]) >= least]
    if len(y) < _FEWEST_ROWS or not len(usable) or not np.ptp(y):
        return [], "own"
    shares = weights_or_ones(weights, len(y))
    shares = shares / shares.mean()
    # Powers of extreme numbers may overflow; the search passes over those candidates.
    with serial_blas(), np.errstate(all="ignore"):
        kept, count = shortlist(x[:, usable], y, shares, _SEARCHED_LINES, _SEARCHED_SPARES)
        columns = usable[kept]
        catalogue = Catalogue(
            np.asfortranarray(x[:, columns]), np.flatnonzero(np.isin(columns, levels)).tolist()
        )

        def straight(scale: Scale) -> _Contender:
            response = Response.of(scale, y)
            search = TermSearch(catalogue, response.forward(y), shares, count, given)
            return _Contender(response, search)

        def best(contenders: list[_Contender]) -> _Contender:
            return min(contenders, key=lambda contender: contender.criterion(y, shares))

        # Another scale races the target's own only if it is ahead with straight lines.
        own = straight("own")
        leader = best([own, *map(straight, [] if given.size else _other_scales(y))])
        contenders = [own] if leader is own else [own, leader]
        for contender in contenders:
            contender.search.extend(_CURVES, products=False)
            contender.search.extend(_PRODUCTS)
        winner = best(contenders)
        winner.search.extend(_LAST, polish=True)
    terms = renumbered(winner.search.best, columns.tolist())
    # The intercept takes up the origin of a straight line.
    terms = [(Factor(term[0].column),) if is_linear(term) else term for term in terms]
    return terms, winner.response.scale


def _unusual_rows(x: Floats) -> Ints:
    """For each column, the rows that are not at its commoner extreme."""
    at_ends = [np.count_nonzero(x == end, axis=0) for end in (x.min(axis=0), x.max(axis=0))]
    counts: Ints = len(x) - np.maximum(*at_ends)
    return counts


def _other_scales(y: Floats) -> list[Scale]:
    return ["sqrt", "log"] if y.min() > 0 else ["sqrt"] if y.min() == 0 else []
