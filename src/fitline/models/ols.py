"""The mean baseline, and least squares with its inference."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeVar

import numpy as np

from fitline.arrays import Ints
from fitline.linear.categories.absorption import Absorbed, absorb
from fitline.linear.categories.fixed_effects import passes_over
from fitline.linear.categories.inference import infer_absorbed, with_absorbed_errors
from fitline.linear.categories.summary import CodedSummary
from fitline.linear.fits import LinearFit
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.records import TermLayout
from fitline.linear.ols.sandwich import with_errors
from fitline.linear.ols.solution import solve
from fitline.linear.summary.maps import LinearMap
from fitline.models.formula.fitted import FittedFormula
from fitline.models.formula.least_squares import fit_formula
from fitline.models.least_squares import made_rows, precise_summary
from fitline.models.method import Fitted, FittedLine, Method
from fitline.models.settings import DEGREE, ERRORS, FORMULA, REFERENCE, Settings
from fitline.tables.design.design import Design
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed

AnyInference = TypeVar("AnyInference", bound=Inference)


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
class FittedColumns(FittedLine):
    """A line on a design's own columns, as least squares and the generalised models give."""

    columns: Ints
    """The design's columns that are terms: all but reference levels and levels with no rows."""
    references: tuple[str, ...] = ()
    absorbed: tuple[str, ...] = ()
    """The categories whose levels have effects but no tests."""
    inference: Inference | None = None
    warnings: tuple[str, ...] = ()

    def term_columns(self) -> Iterable[int]:
        return np.union1d(self.columns, np.flatnonzero(self.line.coefficients))

    def level_sentences(self, effect: str = "its own effect") -> Iterator[str]:
        if self.references:
            yield f"Levels are measured from {listed(self.references)}."
        if absorbed := listed(self.absorbed):
            yield f"The levels of {absorbed} are absorbed: each has {effect}, but no test."


@dataclass(frozen=True)
class FittedLeastSquares(FittedColumns):
    redundant: tuple[str, ...] = ()

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        sentences = tuple(self.level_sentences("its own effect, measured from the average"))
        if left := listed(self.redundant):
            sentences += (
                f"Left at 0 as redundant: {left}. The columns involved have no p-values.",
            )
        return sentences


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
        design, (columns, references) = training.design, term_columns(training)
        if training.count <= len(columns) and not design.has_many_levels:
            return _interpolate(training)
        if absorbs_levels(training):
            return _absorb(training, [j for j in references if not design.owners[j].coded])
        selection, rows = LinearMap.select(len(design.names), columns), made_rows(training)
        if design.layout:  # The sums of coded levels lack the digits that their dummies need.
            summary = precise_summary(rows, (training.count, selection.inputs), selection)
        else:
            summary = training.summary.mapped(selection)
        solution, names = solve(summary, shortest=False), names_at(design, columns)
        line, inference = training.with_absent_at_average(selection.pull_back(solution.fit)), None
        if training.final:
            inference = on_columns(infer(summary, solution, names), design, columns)
            inference = with_errors(inference, rows, training.dataset.errors)
        levels, redundant = names_at(design, references), tuple(compress(names, solution.redundant))
        return FittedLeastSquares(line, {}, columns, levels, (), inference, redundant=redundant)


def absorbs_levels(training: TrainingSet) -> bool:
    """A few coded levels become columns, but only where they are to be tested."""
    design = training.design
    return design.layout is not None and (design.has_many_levels or not training.final)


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


def names_at(design: Design, columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(design.names[column] for column in columns)


def on_columns(inference: AnyInference, design: Design, columns: Ints) -> AnyInference:
    """Told which of the design's columns its terms are, and so where each category's levels lie."""
    groups: dict[str, list[int]] = {}
    for place, block in enumerate(design.owners[column] for column in columns):
        if block.kind == "levels":
            groups.setdefault(block.label, []).append(place)
    layout = TermLayout({name: tuple(places) for name, places in groups.items()})
    return replace(inference, columns=columns, layout=layout)


def absorbed_fit(training: TrainingSet) -> tuple[LinearMap, Absorbed]:
    """Least squares with the coded categories absorbed, and the choice of columns that it is on."""

    def fit() -> tuple[LinearMap, Absorbed]:
        assert training.design.layout
        columns = np.union1d(term_columns(training)[0], training.design.layout.level_columns)
        selection = LinearMap.select(training.summary.columns, columns)
        summary = training.summary.mapped(selection)
        assert isinstance(summary, CodedSummary)
        return selection, absorb(summary, passes_over(made_rows(training, selection.apply)))

    return training.shared("absorbed", fit)


def _absorb(training: TrainingSet, references: list[int]) -> Fitted:
    design, (selection, fit) = training.design, absorbed_fit(training)
    numbers = selection.sources[fit.summary.layout.number_columns]
    names, inference, warnings = names_at(design, numbers), None, []
    absorbed = tuple(block.label for block in design.blocks if block.coded)
    if training.final and fit.df_residual <= 0:
        warnings.append(
            f"With {counted(training.count, 'row')} for {counted(selection.outputs, 'term')}, "
            "least squares fits every row exactly, and has no standard errors."
        )
    elif training.final:
        rows, errors = made_rows(training, selection.apply), training.dataset.errors
        inference = with_absorbed_errors(infer_absorbed(fit, names), fit, rows, errors)
        inference = on_columns(inference, design, numbers)
        if errors.kind == "hc3" and not fit.equations.is_factored:
            warnings.append(
                f"With so many levels in {listed(absorbed)}, the leverages in least squares' HC3 "
                "errors are approximate. Clustered errors need none."
            )
    line, levels = selection.pull_back(fit.line), names_at(design, references)
    redundant = tuple(compress(names, fit.solution.redundant))
    return FittedLeastSquares(
        line, {}, selection.sources, levels, absorbed, inference, tuple(warnings), redundant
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
