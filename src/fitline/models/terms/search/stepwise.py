"""The stepwise search for terms on one scale of the target: add, drop, exchange."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from fitline.arrays import Floats
from fitline.models.terms.factors import STEPS, Factor, Term, evaluate, is_linear, product
from fitline.models.terms.formula import columns_of
from fitline.models.terms.search.candidates import Candidates
from fitline.models.terms.search.catalogue import NEAR_KNOTS, Catalogue
from fitline.models.terms.search.prices import Prices
from fitline.models.terms.search.projection import EXACT, Projection
from fitline.models.terms.search.screening import pair_scores, standardized

MOST_TERMS = 12
"""About as many as a person can read."""
_MOST_FACTORS = 3
_MOST_PARENTS = 16
_PATIENCE = 2
_CHECKED_PARENTS = 4
_MEANS_HEAD_START = 4.0
_LINES_HEAD_START = 8.0
"""The evidence, beyond the price, by which a formula must beat the best straight fit."""
_WORTH_MOVING = 0.5
_STRONG_SHARE = 0.3
"""Of the rows. A term worth more removes a quarter of the squared error."""
_KNOT_REACH = 0.06
_WORTH_CLOSING_IN = 4.0


class TermSearch:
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
            if _evidence(self._fit, column) >= 0:
                self._fit, _ = self._fit.add(column)
        self._given = len(self._fit.duals)
        self._sharp = 30 + 0.02 * len(y)
        """A step worth this much can gain from a move of a single row."""
        self._terms: list[Term] = []
        self._candidates = Candidates(catalogue, self._root)
        self._candidates.set_parents([()], self._fit)
        self.best: tuple[Term, ...] = ()
        self.price = 0.0
        """Of the best terms so far, which are `best`."""
        self._best_fit, self._y = self._fit, y
        self._to_beat = self._criterion(0) - _MEANS_HEAD_START
        self._grow(MOST_TERMS, products=False, linear_only=True)
        self._prune()
        self._record()
        self._to_beat -= _LINES_HEAD_START if self.best else 0

    def extend(self, additions: int, *, products: bool = True, polish: bool = False) -> None:
        """One more round, which may leave a better formula in `best`. Once a round has allowed
        products, so do the later ones."""
        self._grow(additions, products=products)
        self._prune()
        if polish:
            self._exchange()
            self._prune()
            self._simplify()
        self._turn_round()
        self._record()

    def left_out(self) -> Floats:
        """Each row's prediction by the best terms, with coefficients from the other rows."""
        fit = self._best_fit
        errors = fit.length * fit.residuals / np.maximum(1 - fit.leverages, 1e-9) / self._root
        return self._y - errors

    def _record(self) -> None:
        price = self._total_price()
        if (criterion := self._criterion(price)) < self._to_beat - 1e-6:
            self.best, self.price = tuple(self._terms), price
            self._best_fit, self._to_beat = self._fit, criterion

    def _criterion(self, price: float) -> float:
        rows = len(self._root) - len(self._terms) / 2
        return rows * math.log(self._fit.unexplained) + price

    def _total_price(self) -> float:
        terms = sorted(self._terms, key=lambda term: not is_linear(term))
        return sum(self._price(term, self._prices(terms[:i])) for i, term in enumerate(terms))

    def _prices(self, others: Sequence[Term]) -> Prices:
        return Prices.of(columns_of(others), self._columns, len(self._root))

    def _price(self, term: Term, prices: Prices) -> float:
        return prices.for_term(term) + sum(map(self._catalogue.price, term))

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

    def _grow(self, additions: int, *, products: bool, linear_only: bool = False) -> None:
        """Add terms, a few past the last that pays: some pay only together."""
        misses, extras = 0, self._likely_parents() if products else []
        for _ in range(additions):
            is_full = len(self._fit.duals) >= len(self._root) // 3
            if is_full or misses == _PATIENCE or self._fit.unexplained <= 100 * EXACT:
                return
            if products:
                self._choose_parents(extras)
            term, worth = self._best_addition(linear_only=linear_only)
            if worth == -np.inf:
                return
            misses = 0 if worth > 0 else misses + 1
            self._add(term)

    def _prune(self) -> None:
        while self._terms:
            worths = self._worths(self._fit, self._terms)
            if worths.min() > 0 and len(self._terms) <= MOST_TERMS:
                return
            self._drop(int(worths.argmin()))

    def _worths(self, fit: Projection, terms: list[Term]) -> Floats:
        """Each term's evidence less its price, given the others."""
        uses, prices = Counter(f.column for term in terms for f in term), []
        for term in terms:
            used = uses.keys() - {factor.column for factor in term if uses[factor.column] == 1}
            prices.append(self._price(term, Prices.of(used, self._columns, len(self._root))))
        return fit.losses()[self._given :] - prices

    def _exchange(self) -> None:
        """Give each term's place to the best candidate, now that the others are known."""
        self._choose_parents([])
        for old in list(self._terms):
            if is_linear(old) and self._catalogue.two_valued[old[0].column]:
                continue
            index = self._terms.index(old)
            new, _ = self._best_addition(replacing=index)
            if new == old:
                continue
            # A dearer term must earn the difference beside the old one, and not by one odd row.
            prices = self._prices(self._terms[:index] + self._terms[index + 1 :])
            extra = self._price(new, prices) - self._price(old, prices)
            if extra <= _WORTH_MOVING or _evidence(self._fit, self._values([new])[0]) > extra:
                self._drop(index)
                self._add(new)

    def _simplify(self) -> None:
        """Put one plain term in place of a curve and a line that stand in for it together."""
        for old in [term for term in self._terms if not is_linear(term)]:
            for line in [(self._catalogue.lines[factor.column],) for factor in old]:
                if not {old, line} <= set(self._terms):
                    continue
                smooth = self._catalogue.smooth(old[0].column) if len(old) == 1 else []
                plainer = [*self._simpler(old), *((factor,) for factor in smooth)]
                places = sorted(map(self._terms.index, (old, line)), reverse=True)
                fit = self._fit.drop(self._given + places[0])[0].drop(self._given + places[1])[0]
                prices = self._prices([term for term in self._terms if term not in (old, line)])
                costs = np.array([self._price(term, prices) for term in plainer])
                values = self._values(plainer)
                worths = fit.gains(values).even - costs
                best = int(worths.argmax())
                if worths[best] == -np.inf:
                    continue
                lost = math.log(fit.add(values[best])[0].unexplained / self._fit.unexplained)
                if fit.freedom * lost < self._price(old, prices) + prices.linear - costs[best]:
                    for place in places:
                        self._drop(place)
                    self._add(plainer[best])

    def _turn_round(self) -> None:
        """Face a hinge, step or level the other way where that makes another term needless."""
        for old in list(self._terms):
            for new, difference in self._opposites(old):
                alike = [t for t in self._terms if t != old and _form(t) == _form(difference)]
                if not alike or old not in self._terms:
                    continue
                index, values = self._terms.index(old), self._values([new])[0]
                fit, _ = self._fit.drop(self._given + index)
                if _evidence(fit, values) < 0:
                    continue
                terms = [*self._terms[:index], *self._terms[index + 1 :], new]
                fit, _ = fit.add(values)
                needless = self._worths(fit, terms)[terms.index(alike[0])] < 0
                if needless and fit.unexplained < self._fit.unexplained * (1 + 8 / fit.freedom):
                    self._drop(index)
                    self._add(new)
                    self._prune()

    def _opposites(self, term: Term) -> Iterator[tuple[Term, Term]]:
        """`term` with one factor turned round, and the term by which the two differ."""
        for factor, rest in _splits(term):
            if opposite := self._catalogue.opposite(factor):
                yield product(*rest, opposite), rest
                yield product(*rest, opposite), product(*rest, self._catalogue.lines[factor.column])

    def _simpler(self, term: Term) -> Iterator[Term]:
        """`term` with one factor straightened or left out."""
        for factor, rest in _splits(term):
            yield self._term(*rest, self._catalogue.lines[factor.column])
            if rest:
                yield self._term(*rest)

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
            wanted += [term] if len(term) < _MOST_FACTORS else []
            for factor, rest in _splits(term):
                wanted += [rest, (self._catalogue.lines[factor.column],)]
                if not rest and (opposite := self._catalogue.opposite(factor)):
                    wanted.append((opposite,))
        wanted += [(line,) for line in self._catalogue.lines[:4]]
        varied = self._catalogue.varied
        parents = [term for term in dict.fromkeys(wanted) if all(varied[f.column] for f in term)]
        self._candidates.set_parents(parents[:_MOST_PARENTS], self._fit)

    def _best_addition(
        self, *, linear_only: bool = False, replacing: int | None = None
    ) -> tuple[Term, float]:
        """The best candidate, and its worth: its evidence less its price."""
        prices = self._prices([term for i, term in enumerate(self._terms) if i != replacing])
        without = None if replacing is None else self._fit.own_directions(self._given + replacing)
        judge = partial(self._judged, prices=prices, without=without)
        promises = self._candidates.promises(self._fit, without)
        places = self._front_runners(promises, prices, linear_only)
        parents, factors = self._candidates.parents, self._catalogue.factors
        terms = [self._term(*parents[parent], factors[factor]) for factor, parent in places]
        if replacing is not None:
            terms += [*self._simpler(self._terms[replacing]), self._terms[replacing]]
        if not terms:
            return (), -np.inf
        worths, even_worths = judge(terms)
        for place, term, worth in zip(places, terms, worths, strict=False):
            gain = max(worth + self._price(term, prices), 0)
            self._candidates.trust[place] = min(1, (gain + 1e-3) / (promises[place] + 1e-3))
        if replacing is not None:
            worths[-1] += _WORTH_MOVING
        leader = int(worths.argmax())
        best = terms[leader], float(worths[leader])
        # Finer knots are half the search's time, so a weak term gets them only if it stays.
        if replacing is not None or best[1] > _STRONG_SHARE * len(self._root):
            best = self._refined(*best, lambda moved: judge(moved)[0])
        # Rows on the wrong side of a coarse step look like outliers, so it is placed by fit alone.
        step = int(np.where(list(map(_has_step, terms)), even_worths, -np.inf).argmax())
        if _has_step(terms[step]) and even_worths[step] > max(self._sharp, even_worths.max() / 2):
            placed, _ = self._refined(terms[step], even_worths[step], lambda moved: judge(moved)[1])
            best = max(best, (placed, float(judge([placed])[0][0])), key=itemgetter(1))
        return best

    def _judged(
        self, terms: list[Term], prices: Prices, without: Floats | None
    ) -> tuple[Floats, Floats]:
        """Each term's worth, and what that would be were the noise even."""
        values = self._values(terms)
        evidence, even, support = self._fit.gains(values, without)
        # A common product may still differ from the other terms in only a few rows.
        rare = (
            np.minimum(np.count_nonzero(values, axis=1), 3 * support) < self._catalogue.fewest_rows
        )
        costs = np.array([self._price(term, prices) for term in terms])
        costs[rare & [len(term) > 1 for term in terms]] = np.inf
        return evidence - costs, even - costs

    def _refined(
        self, term: Term, worth: float, judge: Callable[[list[Term]], Floats]
    ) -> tuple[Term, float]:
        """Close in on better knots than the catalogue's, one factor at a time."""
        if worth == -np.inf:
            return term, worth
        for column in columns_of([term]):
            reach = _KNOT_REACH * len(self._root)
            while True:
                factor, rest = next(split for split in _splits(term) if split[0].column == column)
                moved = [product(*rest, other) for other in self._catalogue.near(factor, reach)]
                before = worth
                if moved and (worths := judge(moved)).max() > worth + _WORTH_MOVING:
                    term, worth = moved[int(worths.argmax())], worths.max()
                sharp = factor.shape in STEPS and worth > self._sharp
                if 2 * reach < NEAR_KNOTS or not (sharp or worth > before + _WORTH_CLOSING_IN):
                    break
                reach *= 2 / NEAR_KNOTS
        return term, float(worth)

    def _front_runners(
        self, promises: Floats, prices: Prices, linear_only: bool
    ) -> list[tuple[int, int]]:
        """The few pairs of factor and parent that are worth checking exactly."""
        catalogue = self._catalogue
        entries = np.full(len(catalogue.lines), prices.entry)
        entries[list(prices.used)] = 0
        scores = promises * self._candidates.trust
        scores -= (catalogue.prices + entries[catalogue.columns])[:, None]
        scores -= [
            prices.by_degree[len(parent)]
            + prices.for_columns(parent)
            + sum(map(catalogue.price, parent))
            for parent in self._candidates.parents
        ]
        scores[catalogue.is_line, 0] += prices.by_degree[0] - prices.linear
        scores[~catalogue.varied[catalogue.columns], 1:] = -np.inf
        if linear_only:
            scores[~catalogue.is_line] = -np.inf
        leaders = scores.argmax(axis=0)
        parents = np.argsort(-scores[leaders, np.arange(len(leaders))])[:_CHECKED_PARENTS].tolist()
        places = [(int(leaders[parent]), parent) for parent in parents]
        for parent in (0, parents[0]):
            places += [(factor, parent) for factor in np.argsort(-scores[:, parent])[:3].tolist()]
        steps = np.where(catalogue.is_step[:, None], scores, -np.inf)
        places.append(divmod(int(steps.argmax()), steps.shape[1]))
        return [place for place in dict.fromkeys(places) if scores[place] > -np.inf]

    def _term(self, *factors: Factor) -> Term:
        term = product(*factors)
        return (self._catalogue.lines[term[0].column],) if is_linear(term) else term


def _evidence(fit: Projection, column: Floats) -> float:
    return float(fit.gains(column[None]).evidence[0])


def _form(term: Term) -> list[tuple[int, str, float]]:
    """A term without its knots."""
    return [(factor.column, factor.shape, factor.power) for factor in term]


def _has_step(term: Term) -> bool:
    return any(factor.shape in STEPS for factor in term)


def _splits(term: Term) -> Iterator[tuple[Factor, Term]]:
    """Each factor, with the others."""
    return ((factor, term[:i] + term[i + 1 :]) for i, factor in enumerate(term))
