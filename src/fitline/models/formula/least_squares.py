"""Least squares on a formula's columns. One pass summarises them for every fold."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.execution.source import Source
from fitline.linear.categories.absorption import absorb
from fitline.linear.categories.fixed_effects import infer_slopes, passes_over
from fitline.linear.categories.summary import CodedSummary, summarize_coded_groups
from fitline.linear.ols.inference import infer
from fitline.linear.ols.sandwich import FittedRows, with_errors
from fitline.linear.ols.solution import solve
from fitline.linear.summary.moments import (
    Summary,
    merged,
    needs_double_double,
    summarize_groups,
    with_enough_precision,
)
from fitline.models.formula.coding import CodedFormula, code_formula
from fitline.models.formula.computation import constant
from fitline.models.formula.fitted import FittedFormula
from fitline.models.formula.matrix import evaluated
from fitline.models.formula.parsing import ParsedFormula
from fitline.models.formula.target import CORRECTION, FITTED, TARGET
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import number

_ROUGH_LEVERAGES = (
    "With so many absorbed levels, the leverages in HC3 errors are approximate. Clustered errors "
    "need none."
)


def fit_formula(training: TrainingSet, parsed: ParsedFormula) -> FittedFormula:
    dataset, summary = training.dataset, training.summary
    coded = code_formula(parsed, dataset)
    if not coded.is_design:
        summaries = dataset.shared("formula summaries", lambda: _summaries(coded, dataset))
        summary = merged(summaries[part] for part in training.parts)
    source = coded.source(dataset, training.parts)
    names, errors = coded.matrix.names, dataset.errors
    rows, inference = source.map(lambda _, batch: fitted_rows(coded, batch)), None
    if isinstance(summary, CodedSummary):
        fit = absorb(summary, passes_over(rows))
        inference = infer_slopes(fit, names, rows, errors) if training.final else None
        line, effects = fit.solution.fit, fit.level_effects
        fitted = FittedFormula.of(coded, line, inference, training.count, effects)
        is_rough = errors.kind == "hc3" and not fit.equations.is_factored
    else:
        solution = solve(summary, fit_intercept=parsed.has_intercept, shortest=False)
        if training.final:
            inference = infer(summary, solution, names, fit_intercept=parsed.has_intercept)
            inference = with_errors(inference, rows, errors)
        fitted, is_rough = FittedFormula.of(coded, solution.fit, inference, training.count), False
    fitted = _corrected(fitted, coded, source)
    return replace(fitted, sentences=fitted.sentences + (_ROUGH_LEVERAGES,) * is_rough)


def fitted_rows(coded: CodedFormula, rows: Rows) -> FittedRows:
    """Training rows as least squares takes them: the formula's columns, and its left side."""
    if coded.is_design:
        return FittedRows(rows.x, rows.y, rows.weights, rows.keys)
    y = coded.response(rows) - coded.offsets(rows)
    return FittedRows(coded.columns(rows), y, rows.weights, rows.keys)


def _summaries(coded: CodedFormula, dataset: Dataset) -> list[Summary]:
    """One for each of the plan's parts."""
    count, has_levels = dataset.plan.parts, bool(coded.matrix.absorbed)

    def one_pass(exact: bool) -> list[Summary]:
        def step(rows: Rows) -> list[Summary]:
            x, y, weights, *_ = fitted_rows(coded, rows)
            summarize = summarize_coded_groups if has_levels else summarize_groups
            return [*summarize(x, y, rows.parts, count, weights, exact=exact)]

        def merge(earlier: list[Summary], later: list[Summary]) -> list[Summary]:
            return [one.merge(other) for one, other in zip(earlier, later, strict=True)]

        return coded.source(dataset).reduce(step, merge, "Summarising the formula")

    if has_levels:  # Absorbing reads the rows again itself, if it needs more digits.
        return one_pass(exact=False)
    shape = dataset.count, len(coded.matrix.names)
    return with_enough_precision(one_pass, shape, lambda found: needs_double_double(merged(found)))


def _corrected(fitted: FittedFormula, coded: CodedFormula, source: Source[Rows]) -> FittedFormula:
    """With the way back that is right on average. See `MeanCorrection`."""
    if not (correction := coded.scale.correction):
        return fitted

    def step(rows: Rows) -> Floats:
        known, weights = {TARGET: rows.y, FITTED: fitted.line_values(rows.x)}, rows.each_weight
        both = (evaluated(each, rows.x, known) for each in (correction.wanted, correction.found))
        return np.array([weights.sum(), *(weights @ values for values in both)])

    totals: Floats = source.reduce(step, np.add)
    wanted, found = (totals[1:] / totals[0]).tolist()
    size, kind = (wanted / found, "factor") if correction.is_factor else (wanted - found, "shift")
    sentence = (
        f"Predictions and their errors are in the units of {coded.parsed.target}. So that they are "
        f"right on average, undoing {fitted.response} includes a {kind} of {number(size)}."
    )
    back = fitted.back.substituted({CORRECTION: constant(size)})
    return replace(fitted, back=back, sentences=(*fitted.sentences, sentence))
