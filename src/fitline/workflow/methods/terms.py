"""Linear regression on terms found by search or named by the user, alone or with kNN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.linear.fits import LinearFit
from fitline.linear.ols import solve
from fitline.linear.summary import Summary, care_is_free, needs_care, summarize
from fitline.linear.terms.effects import Effect, main_effects
from fitline.linear.terms.factors import Factor, Term, evaluate, is_linear
from fitline.linear.terms.finding import find_terms
from fitline.linear.terms.formula import Expansion, Formula, Response, columns_of
from fitline.tables.design import Design
from fitline.wording import counted
from fitline.workflow.method import Chosen, Equation, Fitted, Method, Settings
from fitline.workflow.methods.knn import FittedNeighbors, NearestNeighbors
from fitline.workflow.rows import Rows
from fitline.workflow.terms.naming import Names
from fitline.workflow.terms.parsing import parse_terms
from fitline.workflow.terms.sentences import sentences
from fitline.workflow.training import Training

_SEARCHED_ROWS = 2_000, 8_000
_SEARCHED_VALUES = 4_000_000
_ALONE = 4
"""How many times more rows are searched when the model is asked for alone."""
_RANGE_ROWS = 50_000
_DESCRIBED_ROWS = 2_000
_MOST_FINDINGS = 5


@dataclass(frozen=True)
class FittedTerms(Fitted):
    formula: Formula
    named: tuple[str, ...]
    """What the user called the first terms."""
    effects: tuple[Effect, ...]
    searched_rows: int
    training_rows: int

    def predict(self, x: Floats) -> Floats:
        return self.formula.predict(x)

    def settings(self, design: Design) -> Chosen:
        chosen: Chosen = {"terms": len(self.formula.terms)}
        response = self.formula.response
        if response.scale != "own":
            chosen |= {"target scale": response.scale, "correction": response.correction}
        return chosen

    def equation(self, design: Design) -> Equation:
        line, scale = self.formula.line, self.formula.response.scale
        found = Names(design).of_terms(self.formula.terms[len(self.named) :])
        coefficients = dict(zip([*self.named, *found], line.coefficients.tolist(), strict=True))
        return Equation(line.intercept, coefficients, "{}" if scale == "own" else f"{scale}({{}})")

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        formulas = [fold.formula for fold in folds if isinstance(fold, FittedTerms)]
        named = self.formula.terms[: len(self.named)]
        return sentences(self.formula, self.effects, named, formulas, Names(design), target)

    def notices(self) -> tuple[str, ...]:
        if self.searched_rows in (0, self.training_rows):
            return ()
        return (
            f"Terms were searched for on a sample of {self.searched_rows:,} of the "
            f"{self.training_rows:,} rows, and then fitted on all of them.",
        )


class Terms(Method):
    title = "a formula of curves and interactions"
    fitted = FittedTerms
    uses = ("terms", "only_terms")

    def fit(self, training: Training, settings: Settings) -> FittedTerms:
        key = f"terms {settings.terms} {settings.only_terms}"
        return training.shared(key, lambda: _fit(training, settings))


def _fit(training: Training, settings: Settings) -> FittedTerms:
    names = Names(training.design)
    named = parse_terms(settings.terms, names)
    if settings.only_terms and not named:
        raise FitlineError("--only-terms needs at least one --term.")
    limit = int(np.clip(_SEARCHED_VALUES // max(len(names.columns), 1), *_SEARCHED_ROWS))
    searched = training.sample(limit * (_ALONE if settings.every_row else 1))
    usable = names.plain[:0] if settings.only_terms else names.plain
    given = evaluate(list(named), searched.x)
    found, scale = find_terms(searched.x, searched.y, searched.weights, usable, given)
    terms = [*named, *sorted(found, key=_reading_order)]

    # The search saw only its own rows, and a log that it chose may be undefined beyond them.
    rows = training.sample(_RANGE_ROWS)
    x = _defined(rows.x, searched.x, found)
    if named and len(rows) < training.count:
        x = np.vstack([x, _defined(_extreme_rows(training, list(named)), searched.x, found)])
    expansion = Expansion.within(terms, x, scale)
    response = Response(scale, float(searched.y.min()), float(rows.y.max()))
    formula = Formula(expansion, _coefficients(training, expansion, response), response)
    if scale != "own":
        response = response.corrected(formula.fitted(rows.x), rows.y, rows.weights)
        formula = replace(formula, response=response)
    effects: tuple[Effect, ...] = ()
    if training.final:
        described = training.sample(_DESCRIBED_ROWS).x
        effects = main_effects(formula, described, names.is_level, _MOST_FINDINGS)
    searched_rows = 0 if settings.only_terms else len(searched)
    return FittedTerms(formula, tuple(named.values()), effects, searched_rows, training.count)


def _reading_order(term: Term) -> tuple[int, list[int], bool]:
    return len(term), columns_of([term]), not is_linear(term)


def _defined(x: Floats, searched: Floats, found: Sequence[Term]) -> Floats:
    """`x`, with no value below those searched in a column that has a log, root or reciprocal."""
    columns = columns_of([(f,) for term in found for f in term if f.shape == "log" or f.power < 1])
    if len(x) == len(searched) or not columns:
        return x
    held = x.copy(order="F")
    held[:, columns] = np.maximum(x[:, columns], searched[:, columns].min(axis=0))
    return held


def _extreme_rows(training: Training, terms: list[Term]) -> Floats:
    """The rows on which each term, and each of its columns, is lowest and highest."""
    watched = [*terms, *((Factor(column),) for column in columns_of(terms))]

    def extremes(x: Floats) -> Floats:
        if not len(x):
            return x
        values = evaluate(watched, x)
        return x[np.union1d(values.argmin(axis=0), values.argmax(axis=0))]

    source = training.source()
    return source.reduce(lambda rows: extremes(rows.x), lambda a, b: extremes(np.vstack([a, b])))


def _coefficients(training: Training, expansion: Expansion, response: Response) -> LinearFit:
    """Least squares on every training row."""
    if not expansion.terms:
        return LinearFit(float(training.summary.y_mean[0]), np.empty(0))

    def summary(exact: bool) -> Summary:
        def step(rows: Rows) -> Summary:
            y = response.forward(rows.y)
            return summarize(expansion.apply(rows.x), y, rows.weights, exact=exact)

        return training.source().reduce(step, Summary.merge)

    exact = care_is_free(training.count, len(expansion.terms))
    first = summary(exact)
    return solve(summary(True) if not exact and needs_care(first) else first, shortest=False).fit


@dataclass(frozen=True)
class FittedTermsWithNeighbors(Fitted):
    terms: FittedTerms
    neighbors: FittedNeighbors | None
    """Of the formula's errors; `None` when those of near rows say nothing about each other."""

    def predict(self, x: Floats) -> Floats:
        return self.terms.predict(x) + (self.neighbors.predict(x) if self.neighbors else 0.0)

    def settings(self, design: Design) -> Chosen:
        return self.terms.settings(design) | (
            self.neighbors.settings(design) if self.neighbors else {}
        )

    def equation(self, design: Design) -> Equation | None:
        return None if self.neighbors else self.terms.equation(design)

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        formulas = [fold.terms for fold in folds if isinstance(fold, FittedTermsWithNeighbors)]
        found = self.terms.findings(design, target, formulas)
        if not self.neighbors:
            return ("kNN finds no pattern in the formula's errors, so it adds nothing.", *found)
        return (
            "A prediction is that of the terms formula, plus the formula's average error on the "
            f"{counted(self.neighbors.k, 'nearest training row')}. That second part has no "
            "equation; what follows describes the formula.",
            *found,
        )

    def notices(self) -> tuple[str, ...]:
        if self.stored_rows() in (0, self.terms.training_rows):
            return self.terms.notices()
        return (
            *self.terms.notices(),
            f"The kNN part of terms_knn learned from a sample of {self.stored_rows():,} rows.",
        )

    def scoring_limit(self) -> int | None:
        return self.neighbors.scoring_limit() if self.neighbors else None

    def stored_rows(self) -> int:
        return self.neighbors.stored_rows() if self.neighbors else 0


class _Errors(Training):
    """A training set whose samples have a model's errors in place of the target."""

    def __init__(self, training: Training, model: Fitted) -> None:
        vars(self).update(vars(training))
        self._model = model

    def sample(self, limit: int | None = None) -> Rows:
        rows = super().sample(limit)
        return replace(rows, y=rows.y - self._model.predict(rows.x))


class TermsWithNeighbors(Method):
    title = "a formula, with kNN on its errors"
    fitted = FittedTermsWithNeighbors
    uses = Terms.uses
    learns_from_sample = True
    only_if_clearly_best = True

    def fit(self, training: Training, settings: Settings) -> FittedTermsWithNeighbors:
        terms = Terms().fit(training, settings)
        neighbors = NearestNeighbors().fit(_Errors(training, terms), Settings())
        is_mean = neighbors.k >= neighbors.stored_rows() or neighbors.k >= training.summary.weight
        return FittedTermsWithNeighbors(terms, None if is_mean else neighbors)


METHODS: dict[str, Method] = {"terms": Terms(), "terms_knn": TermsWithNeighbors()}
