"""The stepwise search for terms on one scale of the target: add, drop, exchange."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.linear.terms.candidates import Candidates
from fitline.linear.terms.catalogue import Catalogue
from fitline.linear.terms.factors import STEPS, Factor, Term, evaluate, is_linear, product
from fitline.linear.terms.prices import Prices
from fitline.linear.terms.projection import EXACT, Projection
from fitline.linear.terms.screening import pair_scores, standardized

DEGREE = 3
PARENTS = 32
PATIENCE = 3
CHECKED = 4
MARGIN = 4.0
REFINE = 0.5


class Search:
    """Linear terms come first, so that a curve has to beat the best straight fit.

    `given` columns are always in the fit. `columns` counts those that `catalogue` was chosen from.
    """

    def __init__(
        self, catalogue: Catalogue, y: Floats, weights: Floats, columns: int, given: Floats
    ) -> None:
        self._catalogue, self._columns, self._root = catalogue, columns, np.sqrt(weights)
        self._standardized = standardized(catalogue.x, weights)
        self._fit = Projection.start(self._root, self._root * (y - y[0]))
        for column in (given - given[0]).T * self._root:
            if self._fit.gains(column[None])[0] >= 0:
                self._fit, _ = self._fit.add(column)
        self._given = len(self._fit.duals)
        self._terms: list[Term] = []
        self._candidates = Candidates(catalogue, self._root)
        self._candidates.set_parents([()], self._fit)
        self.best: tuple[Term, ...] = ()
        self.price = 0.0
        """Of the best terms so far, which are `best`."""
        self._best_fit, self._y = self._fit, y
        self._to_beat = self._criterion() - MARGIN
        self._grow(0)
        self._prune()
        if self._record():
            self._to_beat -= MARGIN

    def extend(self, most_curves: int, *, polish: bool) -> bool:
        """One more round. Says whether it found a better formula."""
        self._grow(most_curves)
        self._prune()
        if polish:
            self._exchange()
            self._prune()
        self._turn_round()
        return self._record()

    def left_out(self) -> Floats:
        """Each row's prediction by the best terms, with coefficients from the other rows."""
        fit = self._best_fit
        errors = fit.length * fit.residuals / np.maximum(1 - fit.leverages, 1e-9) / self._root
        return self._y - errors

    def _record(self) -> bool:
        criterion = self._criterion()
        if criterion >= self._to_beat - 1e-6:
            return False
        self.best, self.price, self._to_beat = tuple(self._terms), self._total_price(), criterion
        self._best_fit = self._fit
        return True

    def _criterion(self) -> float:
        rows = len(self._root) - len(self._terms) / 2
        return rows * math.log(self._fit.unexplained) + self._total_price()

    def _total_price(self) -> float:
        terms = sorted(self._terms, key=lambda term: not is_linear(term))
        return sum(self._price(term, self._prices(terms[:i])) for i, term in enumerate(terms))

    def _prices(self, others: Sequence[Term]) -> Prices:
        return Prices.beside(others, self._columns, len(self._root))

    def _price(self, term: Term, prices: Prices) -> float:
        return prices.of(term) + prices.discount * sum(map(self._catalogue.price, term))

    def _values(self, terms: Sequence[Term]) -> Floats:
        return evaluate(terms, self._catalogue.x).T * self._root

    def _add(self, term: Term) -> None:
        self._fit, direction = self._fit.add(self._values([term])[0])
        self._terms.append(term)
        self._candidates.follow(direction, self._fit, gained=True)

    def _drop(self, index: int) -> None:
        self._fit, direction = self._fit.drop(self._given + index)
        del self._terms[index]
        self._candidates.follow(direction, self._fit, gained=False)

    def _grow(self, most_curves: int) -> None:
        """Add terms, a few past the last that pays: some pay only together."""
        misses, extras = 0, self._likely_parents() if most_curves else []
        while misses < PATIENCE and self._fit.unexplained > 100 * EXACT:
            curves = sum(not is_linear(term) for term in self._terms)
            if len(self._fit.duals) >= len(self._root) // 3 or curves >= most_curves > 0:
                return
            if most_curves:
                self._choose_parents(extras)
            term, worth = self._best_addition(linear_only=not most_curves)
            if worth == -np.inf:
                return
            misses = 0 if worth > 0 else misses + 1
            self._add(term)

    def _prune(self) -> None:
        while self._terms:
            worths = self._worths(self._fit, self._terms)
            if worths.min() > 0:
                return
            self._drop(int(worths.argmin()))

    def _worths(self, fit: Projection, terms: list[Term]) -> Floats:
        prices = [
            self._price(term, self._prices(terms[:i] + terms[i + 1 :]))
            for i, term in enumerate(terms)
        ]
        return fit.losses()[self._given :] - prices

    def _exchange(self) -> None:
        """Give each term's place to the best candidate, now that the others are known."""
        self._choose_parents([])
        for old in list(self._terms):
            index = self._terms.index(old)
            new, _ = self._best_addition(replacing=index)
            if new != old:
                self._drop(index)
                self._add(new)

    def _turn_round(self) -> None:
        """Face a hinge, step or level the other way where that makes another term needless."""
        for old in list(self._terms):
            for new, companion in self._opposites(old):
                if len({old, companion}.intersection(self._terms)) < 2:
                    continue
                index = self._terms.index(old)
                fit, _ = self._fit.drop(self._given + index)
                values = self._values([new])
                if fit.gains(values)[0] < 0:
                    continue
                terms = [*self._terms[:index], *self._terms[index + 1 :], new]
                if self._worths(fit.add(values[0])[0], terms)[terms.index(companion)] < 0:
                    self._drop(index)
                    self._add(new)
                    self._prune()

    def _opposites(self, term: Term) -> Iterator[tuple[Term, Term]]:
        """`term` with one factor turned round, and the term by which the two differ."""
        for factor, rest in _splits(term):
            if opposite := self._catalogue.opposite(factor):
                yield product(*rest, opposite), rest
                yield product(*rest, opposite), product(*rest, self._catalogue.lines[factor.column])

    def _likely_parents(self) -> list[Term]:
        """Columns that may matter in a product although they do not alone."""
        scores = pair_scores(self._standardized, self._root * self._fit.residuals)
        likely = np.argsort(-np.triu(scores, 1).max(axis=1), kind="stable")[:3]
        lines, partners = self._catalogue.lines, self._catalogue.partners
        return [(factor,) for column in likely for factor in (lines[column], partners[column])]

    def _choose_parents(self, extras: list[Term]) -> None:
        wanted = [(), *extras]
        order = np.argsort(-self._fit.strengths()[self._given :].round(9), kind="stable")
        for term in self._terms[-1:] + [self._terms[index] for index in order]:
            wanted += [term] if len(term) < DEGREE else []
            for factor, rest in _splits(term):
                wanted += [rest, (self._catalogue.lines[factor.column],)]
                if not rest and (opposite := self._catalogue.opposite(factor)):
                    wanted.append((opposite,))
        wanted += [(line,) for line in self._catalogue.lines[:8]]
        self._candidates.set_parents(list(dict.fromkeys(wanted))[:PARENTS], self._fit)

    def _best_addition(
        self, *, linear_only: bool = False, replacing: int | None = None
    ) -> tuple[Term, float]:
        """The best candidate, and its evidence less its price."""
        prices = self._prices([term for i, term in enumerate(self._terms) if i != replacing])
        without = None if replacing is None else self._fit.own_directions(self._given + replacing)

        def judge(terms: list[Term]) -> tuple[Floats, Floats]:
            gains = self._fit.gains(self._values(terms), without)
            return gains, gains - [self._price(term, prices) for term in terms]

        promises = self._candidates.promises(self._fit, without)
        places = self._front_runners(promises, prices, linear_only)
        terms = [self._term_at(*place) for place in places]
        gains, worths = judge(terms if replacing is None else [*terms, self._terms[replacing]])
        for place, gain in zip(places, gains, strict=False):
            self._candidates.trust[place] = min(1, (max(gain, 0) + 1e-3) / (promises[place] + 1e-3))
        if replacing is not None:
            terms.append(self._terms[replacing])
            worths[-1] += 0.1
        term, worth = terms[int(worths.argmax())], worths.max()
        for reach in (0.06, 0.01):  # The catalogue's knots are coarse.
            moved = [
                product(*rest, other)
                for factor, rest in _splits(term)
                if reach > 0.01 or factor.shape in STEPS
                for other in self._catalogue.near(factor, reach)
            ]
            if moved and (worths := judge(moved)[1]).max() > worth + REFINE:
                term, worth = moved[int(worths.argmax())], worths.max()
        return term, float(worth)

    def _front_runners(
        self, promises: Floats, prices: Prices, linear_only: bool
    ) -> list[tuple[int, int]]:
        """The few pairs of factor and parent that are worth checking exactly."""
        catalogue = self._catalogue
        entries = np.full(len(catalogue.lines), prices.entry)
        entries[list(prices.used)] = 0
        scores = promises * self._candidates.trust
        scores -= (prices.discount * catalogue.prices + entries[catalogue.columns])[:, None]
        scores -= [
            prices.by_degree[len(parent)]
            + prices.for_columns(parent)
            + prices.discount * sum(map(catalogue.price, parent))
            for parent in self._candidates.parents
        ]
        scores[catalogue.is_line, 0] += prices.by_degree[0] - prices.linear
        if linear_only:
            scores[~catalogue.is_line] = -np.inf
        leaders = scores.argmax(axis=0)
        parents = np.argsort(-scores[leaders, np.arange(len(leaders))])[:CHECKED].tolist()
        places = [(int(leaders[parent]), parent) for parent in parents]
        for parent in (0, parents[0]):
            places += [(factor, parent) for factor in np.argsort(-scores[:, parent])[:3].tolist()]
        return [place for place in dict.fromkeys(places) if scores[place] > -np.inf]

    def _term_at(self, factor: int, parent: int) -> Term:
        term = product(*self._candidates.parents[parent], self._catalogue.factors[factor])
        return (self._catalogue.lines[term[0].column],) if is_linear(term) else term


def _splits(term: Term) -> Iterator[tuple[Factor, Term]]:
    """Each factor, with the others."""
    return ((factor, term[:i] + term[i + 1 :]) for i, factor in enumerate(term))
