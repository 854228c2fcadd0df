"""Linear regression on terms found by search or named by the user, alone or with kNN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.fits import LinearFit
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.records import TermLayout
from fitline.linear.ols.sandwich import with_errors
from fitline.linear.ols.solution import solve
from fitline.models.expression import Expression
from fitline.models.knn import FittedNeighbors, NearestNeighbors
from fitline.models.least_squares import made_rows, precise_summary
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.settings import ERRORS, Option, Settings, switch
from fitline.models.terms.edges import supported_edges
from fitline.models.terms.effects import TermEffect, main_effects
from fitline.models.terms.factors import Term, evaluate
from fitline.models.terms.formula import Expansion, Formula, Response, columns_of
from fitline.models.terms.naming import TermNames
from fitline.models.terms.parsing import parse_terms
from fitline.models.terms.search.finding import find_terms
from fitline.models.terms.sentences import sentences
from fitline.tables.design.design import Design
from fitline.training.rows import Rows, joined
from fitline.training.training_set import TrainingSet
from fitline.wording import as_names, counted

TERMS = Option("terms", "--term", lambda flag, texts: as_names(texts))
ONLY_TERMS = Option("only_terms", "--only-terms", switch)
_WORTH_SAMPLING = 1.3
_MOST_SCALED = 30
"""Columns. A formula's errors hold too little pattern to be worth learning more scales from."""


@dataclass(frozen=True)
class FittedTerms(Fitted):
    formula: Formula
    named: tuple[str, ...]
    """What the user called the first terms."""
    effects: tuple[TermEffect, ...]
    searched_rows: int
    training_rows: int
    inference: Inference | None = None
    """Only of terms that the user named and no search added to."""

    def predict(self, x: Floats) -> Floats:
        return self.formula.predict(x)

    def extremes(self, x: Floats) -> Floats:
        written = self.formula.written(x)
        return np.array([written if self.formula.is_named else self.formula.tame(x), written])

    def held(self, x: Floats) -> Bools:
        return self.formula.is_held(x)

    def line_rows(self, x: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return evaluate(self.formula.terms, x)

    def settings(self, design: Design) -> Chosen:
        chosen: Chosen = {"terms": len(self.formula.terms)}
        response = self.formula.response
        if response.scale != "own":
            chosen |= {"target scale": response.scale, "back": {"correction": response.correction}}
        return chosen

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression:
        found = TermNames(design).of_terms(self.formula.terms[len(self.named) :])
        return self.formula.expression([*self.named, *found], columns)

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        formulas = [fold.formula for fold in folds if isinstance(fold, FittedTerms)]
        named = self.formula.terms[: len(self.named)]
        return sentences(self.formula, self.effects, named, formulas, TermNames(design), target)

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
    options = (TERMS, ONLY_TERMS, ERRORS)

    def fit(self, training: TrainingSet, settings: Settings) -> FittedTerms:
        key = f"terms {settings[TERMS]} {settings[ONLY_TERMS]}"
        return training.shared(key, lambda: _fit(training, settings))


def _fit(training: TrainingSet, settings: Settings) -> FittedTerms:
    names = TermNames(training.design)
    named = parse_terms(settings[TERMS] or (), names)
    if settings[ONLY_TERMS] and not named:
        raise FitlineError("--only-terms needs at least one --term.")
    rows = _searched_rows(training, list(named))
    usable = names.plain[:0] if settings[ONLY_TERMS] else names.plain
    seen = training.without_copies(rows)
    given, levels = evaluate(list(named), seen.x), np.flatnonzero(names.is_level).tolist()
    found, scale = find_terms(seen.x, seen.y, seen.weights, usable, given, levels)
    expansion = Expansion.within([*named, *found], rows.x, scale)
    response = Response.of(scale, rows.y)
    line, inference = LinearFit(float(training.summary.y_mean[0]), np.empty(0)), None
    if expansion.terms:
        source = made_rows(training, expansion.apply, response.forward)
        summary = precise_summary(source, (training.count, len(expansion.terms)))
        solution = solve(summary, shortest=False)
        line = solution.fit
        if training.final and settings[ONLY_TERMS] and training.count > len(named):
            inference = infer(summary, solution, list(named.values()))
            inference = replace(inference, layout=TermLayout(is_written=True))
            inference = with_errors(inference, source, training.dataset.errors)
    formula = Formula.calibrated(expansion, line, response, rows)
    edges = _edges(formula, rows, list(named))
    formula = replace(formula, edges=edges, is_named=not found and bool(named))
    effects: tuple[TermEffect, ...] = ()
    if training.final:
        formula = formula.by_importance(rows.x, len(named))
        described = training.sample(samples.DESCRIBED_ROWS).x
        effects = main_effects(formula, described, names.is_level, settings.bounds)
    searched_rows = 0 if settings[ONLY_TERMS] else len(rows)
    return FittedTerms(
        formula, tuple(named.values()), effects, searched_rows, training.count, inference
    )


def _edges(formula: Formula, rows: Rows, named: list[Term]) -> Floats:
    """Where curves go on: on the columns of named terms, and where the data's edges support it."""
    columns, y = formula.expansion.columns, formula.response.forward(rows.y)
    goes_on = supported_edges(formula.expansion, rows.x, y, rows.weights)
    goes_on |= np.isin(columns, columns_of(named))
    own = np.asarray(rows.x[:, columns])
    return np.where(goes_on, [own.min(axis=0), own.max(axis=0)], [[-np.inf], [np.inf]])


def _searched_rows(training: TrainingSet, named: list[Term]) -> Rows:
    """Every row, or a sample with the extreme rows, which show how far the formula must reach."""
    limit = samples.SEARCH_SAMPLE.rows(training.design.width)
    sample = training.sample()
    if training.count > _WORTH_SAMPLING * limit:
        # The seed is there to deal the folds, and should not change the formula.
        sample = replace(training.dataset, seed=0).thinned(sample, limit)
    if len(sample) == training.count:
        return sample
    watched = sorted(
        {*training.design.common_columns[: samples.EXTREME_COLUMNS], *columns_of(named)}
    )

    def extremes(rows: Rows) -> Rows:
        if not len(rows):
            return rows
        values = [*(rows.x[:, column] for column in watched), *evaluate(named, rows.x).T, rows.y]
        return rows.take(np.unique([(column.argmin(), column.argmax()) for column in values]))

    # The user's own terms are worth a pass, so that no training row meets a limit.
    source = training.source() if named else Source([training.sample(samples.EXTREME_ROWS)])
    extreme = source.reduce(extremes, lambda earlier, later: extremes(joined([earlier, later])))
    return joined([sample, extreme.take(~np.isin(extreme.positions, sample.positions))])


@dataclass(frozen=True)
class FittedTermsWithNeighbors(Fitted):
    terms: FittedTerms
    neighbors: FittedNeighbors | None
    """Of the formula's errors; `None` when those of near rows say nothing about each other."""

    def predict(self, x: Floats) -> Floats:
        return self.terms.predict(x) + (self.neighbors.predict(x) if self.neighbors else 0.0)

    def extremes(self, x: Floats) -> Floats:
        return self.terms.extremes(x) + (self.neighbors.predict(x) if self.neighbors else 0.0)

    def held(self, x: Floats) -> Bools:
        return self.terms.held(x)

    def settings(self, design: Design) -> Chosen:
        own = self.neighbors.settings(design) if self.neighbors else {}
        return self.terms.settings(design) | own

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression | None:
        return None if self.neighbors else self.terms.expression(design, columns)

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

    def nearest_rows(self, x: Floats, count: int) -> Ints | None:
        return self.neighbors.nearest_rows(x, count) if self.neighbors else None


class TermsWithNeighbors(Method):
    title = "a formula, with kNN on its errors"
    fitted = FittedTermsWithNeighbors
    options = (TERMS, ONLY_TERMS)
    learns_from_sample = True

    def fit(self, training: TrainingSet, settings: Settings) -> FittedTermsWithNeighbors:
        terms = Terms().fit(training, settings)
        method = NearestNeighbors(learns_scales=len(training.design.blocks) <= _MOST_SCALED)
        limit = samples.NEIGHBOR_SAMPLE.rows(training.design.width)
        errors = training.with_target(lambda rows: rows.y - terms.predict(rows.x), limit)
        neighbors = method.fit(errors, Settings())
        return FittedTermsWithNeighbors(terms, None if neighbors.is_mean else neighbors)


METHODS: dict[str, Method] = {"terms": Terms(), "terms_knn": TermsWithNeighbors()}
