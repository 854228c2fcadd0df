"""The mean baseline, and least squares with its inference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Ints
from fitline.linear.fits import LinearFit
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.sandwich import FittedRows, with_errors
from fitline.linear.ols.solution import solve
from fitline.linear.summary.maps import LinearMap
from fitline.models.method import Fitted, FittedLine, Method
from fitline.models.settings import DEGREE, ERRORS, Settings
from fitline.tables.design.design import Design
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

    def term_columns(self) -> Iterable[int]:
        return self.columns

    def statistics(self) -> Inference | None:
        return self.inference

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        sentences = []
        if self.references:
            sentences.append(f"Levels are measured from {listed(self.references)}.")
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
    options = (ERRORS,)
    parameter = DEGREE  # Other methods would crawl on a stack of raw powers.
    refits_quickly = True

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        names = training.design.names
        columns, references = term_columns(training)
        if training.count <= len(columns):
            return _interpolate(training)
        selection = LinearMap.select(len(names), columns)
        summary = training.summary.mapped(selection)
        solution = solve(summary, shortest=False)
        line, inference = selection.pull_back(solution.fit), None
        if training.final:
            inference = infer(summary, solution, [names[j] for j in columns], columns=columns)
            rows = training.source().map(lambda _, r: FittedRows(r.x, r.y, r.weights, r.keys))
            inference = with_errors(inference, rows, training.dataset.errors)
        redundant = tuple(names[j] for j in columns[solution.redundant])
        levels = tuple(names[j] for j in references)
        return FittedLeastSquares(line, {}, columns, levels, redundant, inference)


def term_columns(training: TrainingSet) -> tuple[Ints, list[int]]:
    """The columns to fit, and the reference levels: the first of each block that has rows."""
    summary, references = training.summary, []
    used = (summary.x_squares > 0) | (summary.x_mean != 0)
    for block in training.design.blocks:
        if block.kind != "levels":
            used[block.span] = True
        elif len(present := np.flatnonzero(used[block.span])):
            references.append(block.start + int(present[0]))
    used[references] = False
    return np.flatnonzero(used), references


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
    line = scaling.pull_back(solve(summary.mapped(scaling)).fit)
    return FittedLeastSquares(line, {}, everything, warnings=(notice,))


METHODS: dict[str, Method] = {"mean": Mean(), "ols": LeastSquares()}
