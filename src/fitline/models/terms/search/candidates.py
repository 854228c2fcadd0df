"""Every product of a parent term and one more factor, with what it would add to the fit."""

from collections.abc import Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.models.terms.factors import Term, evaluate
from fitline.models.terms.search.catalogue import Catalogue
from fitline.models.terms.search.projection import INDEPENDENT, Projection


class Candidates:
    """Tables with a row for each factor and a column for each parent.

    When the fit gains or loses a direction, one pass over the rows updates them all.
    """

    def __init__(self, catalogue: Catalogue, root_weights: Floats) -> None:
        self._catalogue, self._root = catalogue, root_weights
        self.parents: list[Term] = []
        self._values = np.empty((len(root_weights), 0))
        empty = np.empty((len(catalogue.factors), 0))
        self._inner = empty
        """The inner product with the residuals."""
        self._outside = empty
        """The sum of squares that the fit's columns do not span."""
        self._least = empty
        """What `_outside` must exceed; infinite where the parent already has the column."""
        self.trust = empty
        """The share of its promise that a candidate kept when it was last checked exactly."""

    def set_parents(self, parents: Sequence[Term], fit: Projection) -> None:
        new = [parent for parent in parents if parent not in self.parents]
        if not new:
            return
        kept = [index for index, parent in enumerate(self.parents) if parent in parents]
        self.parents = [self.parents[index] for index in kept] + new
        values = evaluate(new, self._catalogue.x) * self._root[:, None]
        squares = self._catalogue.products(np.ones(len(values)), values**2, 2)
        inner, outside = np.empty_like(squares), squares.copy()
        least = INDEPENDENT * np.abs(squares) + 1e-300
        known = np.empty((len(values), len(fit.basis) + 1))
        known[:, :-1], known[:, -1] = fit.basis.T, fit.residuals
        for index, parent in enumerate(new):
            products = self._catalogue.products(values[:, index], known)
            inner[:, index] = products[:, -1]
            outside[:, index] -= np.vecdot(products[:, :-1], products[:, :-1])
            for factor in parent:
                least[self._catalogue.columns == factor.column, index] = np.inf

        def joined(old: Floats, added: Floats) -> Floats:
            table = np.empty((len(old), len(self.parents)))
            table[:, : len(kept)], table[:, len(kept) :] = old.take(kept, axis=1), added
            return table

        self._values, self._inner = joined(self._values, values), joined(self._inner, inner)
        self._outside, self._least = joined(self._outside, outside), joined(self._least, least)
        self.trust = joined(self.trust, np.ones_like(inner))

    def follow(self, direction: Floats, fit: Projection, *, gained: bool) -> None:
        self._inner, self._outside = self._moved(direction, fit, 1 if gained else -1)

    def promises(self, fit: Projection, without: Floats | None) -> Floats:
        """The evidence for each candidate, were the noise even; or in place of one direction."""
        inner, outside, left = self._inner, self._outside, fit.unexplained
        if without is not None:
            inner, outside = self._moved(without, fit, -1)
            left += float(without @ fit.target) ** 2
        shares = inner**2 / (np.maximum(outside, self._least) * left)
        promises = -fit.freedom * np.log1p(-np.minimum(shares, 1 - 1e-9))
        # Powers of extreme numbers overflow.
        return np.where((outside > self._least) & np.isfinite(shares), promises, -np.inf)

    def _moved(self, direction: Floats, fit: Projection, sign: int) -> tuple[Floats, Floats]:
        along = self._catalogue.products(direction, self._values)
        effect = sign * (direction @ fit.target)
        return self._inner - effect * along, self._outside - sign * along**2
