"""The mean baseline, and least squares with its inference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fitline.arrays import Ints
from fitline.linear.categories.absorption import Absorbed, SummaryStep, absorb
from fitline.linear.categories.inference import infer_absorbed, with_absorbed_errors
from fitline.linear.categories.summary import CodedSummary
from fitline.linear.fits import LinearFit
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.records import TermLayout
from fitline.linear.ols.sandwich import FittedRows, with_errors
from fitline.linear.ols.solution import solve
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import (
    Summary,
    needs_double_double,
    summarize,
    with_enough_precision,
)
from fitline.models.formula.fitted import FittedFormula
from fitline.models.formula.least_squares import fit_formula
from fitline.models.method import Fitted, FittedLine, Method
from fitline.models.settings import DEGREE, ERRORS, FORMULA, REFERENCE, Settings
from fitline.tables.design.design import Design
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed


@dataclass(frozen=True)
class FittedMean(FittedLine):
    def term_columns(self) -> Iterable[int]:
        return ()


class Mean(Method):
    title = "the mean"
    fitted = FittedMean

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        summary = training.summary
        return FittedMean(LinearFit(float(summary.y_mean[0]), np.zeros(summary.columns)), {})


@dataclass(frozen=True)
class FittedLeastSquares(FittedLine):
    columns: Ints
    """The design's columns that are terms: all but reference levels and levels with no rows."""
    references: tuple[str, ...] = ()
    redundant: tuple[str, ...] = ()
    inference: Inference | None = None
    warnings: tuple[str, ...] = ()
    absorbed: tuple[str, ...] = ()
    """The categories whose levels have effects but no tests."""

    def term_columns(self) -> Iterable[int]:
        return np.union1d(self.columns, np.flatnonzero(self.line.coefficients))

    def statistics(self) -> Inference | None:
        return self.inference

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        sentences = []
        if self.references:
            sentences.append(f"Levels are measured from {listed(self.references)}.")
        if self.absorbed:
            sentences.append(
                f"The levels of {listed(self.absorbed)} are absorbed: each has its own effect, "
                "measured from the average, but no test."
            )
        if self.redundant:
            sentences.append(
                f"Left at 0 as redundant: {listed(self.redundant)}. The columns involved have no "
                "p-values."
            )
        return tuple(sentences)

    def notices(self) -> tuple[str, ...]:
        return self.warnings


class LeastSquares(Method):
    title = "least squares"
    fitted = FittedLeastSquares
    fitted_from_formula = FittedFormula
    options = (ERRORS, FORMULA, REFERENCE)
    parameter = DEGREE  # Other methods would crawl on a stack of raw powers.
    refits_quickly = True

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        if settings.formula:
            return fit_formula(training, settings.formula)
        names = training.design.names
        columns, references = term_columns(training)
        if training.design.has_many_levels:
            return _absorb(training)
        if training.count <= len(columns):
            return _interpolate(training)
        if training.design.layout and not training.final:
            return _absorb(training)
        selection = LinearMap.select(len(names), columns)
        summary = _with_dummies(training, selection)
        solution = solve(summary, shortest=False)
        line, inference = training.with_absent_at_average(selection.pull_back(solution.fit)), None
        if training.final:
            inference = infer(summary, solution, [names[j] for j in columns], columns=columns)
            inference = replace(inference, layout=term_layout(training.design, columns))
            rows = training.source().map(lambda _, r: FittedRows(r.x, r.y, r.weights, r.keys))
            inference = with_errors(inference, rows, training.dataset.errors)
        redundant = tuple(names[j] for j in columns[solution.redundant])
        levels = tuple(names[j] for j in references)
        return FittedLeastSquares(line, {}, columns, levels, redundant, inference)


def term_columns(training: TrainingSet) -> tuple[Ints, list[int]]:
    """The columns to fit, and the reference levels, which are not among them."""
    summary, references = training.summary, []
    used = (summary.x_squares > 0) | (summary.x_mean != 0)
    for block in training.design.blocks:
        if block.kind != "levels":
            used[block.span] = True
        elif used[block.span].any():
            references.append(block.start + training.dataset.base_level(block, used[block.span]))
    used[references] = False
    return np.flatnonzero(used), references


def term_layout(design: Design, columns: Ints) -> TermLayout:
    """Where each category's levels are among these columns."""
    groups: dict[str, list[int]] = {}
    for place, block in enumerate(design.owners[column] for column in columns):
        if block.kind == "levels":
            groups.setdefault(block.label, []).append(place)
    return TermLayout({name: tuple(places) for name, places in groups.items()})


def absorbed_fit(training: TrainingSet) -> tuple[LinearMap, Absorbed]:
    """Least squares with the coded categories absorbed, and the choice of columns that it is on."""

    def fit() -> tuple[LinearMap, Absorbed]:
        assert training.design.layout
        columns = np.union1d(term_columns(training)[0], training.design.layout.level_columns)
        selection = LinearMap.select(training.summary.columns, columns)
        summary, source = training.summary.mapped(selection), training.source()
        assert isinstance(summary, CodedSummary)

        def one_pass(step: SummaryStep) -> CodedSummary:
            def summarise(rows: Rows) -> CodedSummary:
                return step(selection.apply(rows.x), rows.y, rows.weights)

            return source.reduce(summarise, CodedSummary.merge, "Absorbing levels")

        return selection, absorb(summary, one_pass)

    return training.shared("absorbed", fit)


def _with_dummies(training: TrainingSet, selection: LinearMap) -> Summary:
    """The summary of the selected columns, with the digits that coded levels' own sums lack."""
    if not training.design.layout:
        return training.summary.mapped(selection)

    def summary(exact: bool) -> Summary:
        def step(rows: Rows) -> Summary:
            return summarize(rows.x, rows.y, rows.weights, exact=exact)

        return training.source().reduce(step, Summary.merge, "Summarising").mapped(selection)

    return with_enough_precision(summary, (training.count, selection.inputs), needs_double_double)


def _absorb(training: TrainingSet) -> Fitted:
    design, (selection, fit) = training.design, absorbed_fit(training)
    numbers = selection.sources[fit.summary.layout.number_columns]
    names, inference, warnings = [design.names[j] for j in numbers], None, []
    absorbed = tuple(block.label for block in design.blocks if block.coded)
    if training.final and fit.df_residual <= 0:
        warnings.append(
            f"With {counted(training.count, 'row')} for {counted(selection.outputs, 'term')}, "
            "least squares fits every row exactly, and has no standard errors."
        )
    elif training.final:
        rows = training.source().map(
            lambda _, r: FittedRows(selection.apply(r.x), r.y, r.weights, r.keys)
        )
        errors = training.dataset.errors
        inference = with_absorbed_errors(infer_absorbed(fit, names), fit, rows, errors)
        inference = replace(inference, columns=numbers, layout=term_layout(design, numbers))
        if errors.kind == "hc3" and not fit.equations.is_factored:
            warnings.append(
                f"With so many levels in {listed(absorbed)}, the leverages in least squares' HC3 "
                "errors are approximate. Clustered errors need none."
            )
    references = [j for j in term_columns(training)[1] if not design.owners[j].coded]
    return FittedLeastSquares(
        selection.pull_back(fit.line),
        {},
        selection.sources,
        tuple(design.names[j] for j in references),
        tuple(compress(names, fit.solution.redundant)),
        inference,
        tuple(warnings),
        absorbed,
    )


def _interpolate(training: TrainingSet) -> Fitted:
    """Of the many best fits, the shortest on standardised columns: no unit or name counts."""
    summary = training.summary
    everything = np.arange(summary.columns)
    scales = 1 / np.where(summary.x_sd > 0, summary.x_sd, np.inf)
    scaling = LinearMap(summary.columns, summary.columns, everything, everything, scales)
    notice = (
        f"With {counted(summary.count, 'row')} for {counted(summary.columns, 'term')}, least "
        "squares has many best fits. It gives the one with the smallest standardised "
        "coefficients, and no standard errors."
    )
    line = training.with_absent_at_average(scaling.pull_back(solve(summary.mapped(scaling)).fit))
    return FittedLeastSquares(line, {}, everything, warnings=(notice,))


METHODS: dict[str, Method] = {"mean": Mean(), "ols": LeastSquares()}
