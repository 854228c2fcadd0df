"""Finds the terms of a formula, and the scale of the target on which they do best."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.execution.threads import serial_blas
from fitline.linear.terms.catalogue import Catalogue
from fitline.linear.terms.factors import Factor, Term, is_linear
from fitline.linear.terms.formula import Response, Scale, renumbered
from fitline.linear.terms.screening import shortlist
from fitline.linear.terms.search import Search

_FEWEST_ROWS = 4
TRIAL_CURVES = 8
MOST_CURVES = 48
ROUNDS = 2
SCALE_PRICE = 6.0
SCALE_SHARE = 0.01


@dataclass(frozen=True)
class _Contender:
    response: Response
    search: Search

    def criterion(self, y: Floats, weights: Floats) -> float:
        """Lower is better: the leave-one-out error in the target's own units, and the prices."""
        left_out = self.search.left_out()
        errors = y - self.response.corrected(left_out, y, weights).back(left_out)
        share = np.average((errors / np.ptp(y)) ** 2, weights=weights) + 1e-16
        # Leaving a row out has charged 2 for each coefficient already.
        price = self.search.price - 2 * len(self.search.best)
        if self.response.scale != "own":
            price += max(SCALE_PRICE, SCALE_SHARE * len(y))
        return float(len(y) * np.log(share) + price)


def find_terms(
    x: Floats, y: Floats, weights: Floats | None, usable: Ints, given: Floats
) -> tuple[list[Term], Scale]:
    """Terms in the `usable` columns of `x` that add to the columns `given`.

    With given columns the target stays in its own units, in which the user chose them.
    """
    usable = usable[np.ptp(x, axis=0)[usable] > 0]
    if len(y) < _FEWEST_ROWS or not len(usable) or not np.ptp(y):
        return [], "own"
    shares = np.ones(len(y)) if weights is None else weights / weights.mean()
    # Powers of extreme numbers may overflow; the search passes over those candidates.
    with serial_blas(), np.errstate(all="ignore"):
        kept, count = shortlist(x[:, usable], y, shares)
        columns = usable[kept]
        catalogue = Catalogue(np.asfortranarray(x[:, columns]))

        def tried(scale: Scale) -> _Contender:
            response = Response(scale, float(y.min()), float(y.max()))
            search = Search(catalogue, response.forward(y), shares, count, given)
            search.extend(TRIAL_CURVES, polish=False)
            return _Contender(response, search)

        def best(contenders: list[_Contender]) -> _Contender:
            return min(contenders, key=lambda contender: contender.criterion(y, shares))

        trials = [tried(scale) for scale in (["own"] if given.size else _scales(y))]
        finalists = trials[:1] + [leader for leader in [best(trials)] if leader is not trials[0]]
        for finalist in finalists:
            for _ in range(ROUNDS):
                if not finalist.search.extend(MOST_CURVES, polish=True):
                    break
        winner = best(finalists)
    terms = renumbered(winner.search.best, columns.tolist())
    # The intercept takes up the origin of a straight line.
    terms = [(Factor(term[0].column),) if is_linear(term) else term for term in terms]
    return terms, winner.response.scale


def _scales(y: Floats) -> list[Scale]:
    lowest = y.min()
    return ["own", "sqrt", "log"] if lowest > 0 else ["own", "sqrt"] if lowest == 0 else ["own"]
