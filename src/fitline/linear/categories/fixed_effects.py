"""Inference for the slopes beside fixed effects, with rows and effects counted as fixest does."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitline.arrays import Bools
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.categories.absorption import Absorbed, SummaryPass, absorb
from fitline.linear.categories.inference import infer_absorbed, with_absorbed_errors
from fitline.linear.categories.summary import CodedSummary, summarize_coded
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.sandwich import FittedRows


def passes_over(source: Source[FittedRows]) -> SummaryPass:
    return lambda step: source.reduce(
        lambda rows: step(rows.x, rows.y, rows.weights), CodedSummary.merge, "Absorbing levels"
    )


def infer_slopes(
    fit: Absorbed, names: Sequence[str], source: Source[FittedRows], choice: ErrorChoice
) -> Inference:
    """`source` has the coded rows of the fit. Singletons are not counted among them."""
    fit, source = without_singletons(fit, source)
    return without_intercept(with_absorbed_errors(infer_absorbed(fit, names), fit, source, choice))


def without_singletons(
    fit: Absorbed, source: Source[FittedRows]
) -> tuple[Absorbed, Source[FittedRows]]:
    """A row that is alone in a level is fitted exactly. It changes no slope, but counting it makes
    clustered errors too small (Correia, 2015). Leaving it out may leave another row alone."""
    summary, kept = fit.summary, source
    lonely = np.zeros(len(summary.level_counts), np.bool_)
    while (summary.level_counts == 1).any():
        lonely = lonely | (summary.level_counts == 1)
        kept = _outside(lonely, source)
        summary = passes_over(kept)(summarize_coded)
    if not summary.count:
        raise FitlineError(
            "The absorbed effects fit every row exactly, so none is left to estimate from. Absorb "
            "only columns whose levels recur."
        )
    return (fit, source) if kept is source else (absorb(summary, passes_over(kept)), kept)


def _outside(levels: Bools, source: Source[FittedRows]) -> Source[FittedRows]:
    def others(index: int, rows: FittedRows) -> FittedRows:
        kept = ~levels[rows.x.codes + rows.x.layout.offsets[:-1]].any(axis=1)
        return FittedRows._make(None if values is None else values[kept] for values in rows)

    return source.map(others)


def without_intercept(inference: Inference) -> Inference:
    """The effects stand in for it, so it has no meaning of its own. Rows are then given centred."""
    sandwich, meat, dependencies = inference.sandwich, inference.meat, inference.dependencies.copy()
    dependencies[:, 0] = 0
    if sandwich:
        sandwich = replace(
            sandwich, meat=sandwich.meat[1:, 1:], full_leverage=sandwich.full_leverage[1:]
        )
    return replace(
        inference,
        has_intercept=False,
        absorbed=inference.absorbed + 1,
        dependencies=dependencies,
        sandwich=sandwich,
        meat=meat and replace(meat, matrix=meat.matrix[1:, 1:]),
    )
