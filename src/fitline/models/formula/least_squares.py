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
from fitline.models.formula.sentences import ROUGH_LEVERAGES, correction_sentence, formula_sentences
from fitline.models.formula.target import CORRECTION, FITTED, TARGET, MeanCorrection
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet


def fit_formula(training: TrainingSet, parsed: ParsedFormula) -> FittedFormula:
    dataset = training.dataset
    coded = code_formula(parsed, dataset)
    summary = training.summary
    if not coded.is_design:
        summaries = dataset.shared("formula summaries", lambda: _summaries(coded, dataset))
        summary = merged(summaries[part] for part in training.parts)
    rows = coded.source(dataset, training.parts)
    columns = rows.map(lambda _, batch: fitted_rows(coded, batch))
    fit_line = _absorbing if isinstance(summary, CodedSummary) else _plain
    fitted = fit_line(coded, summary, columns, training)
    sentences = formula_sentences(coded, fitted, training.count) if training.final else ()
    if coded.scale.correction is not None:
        correction = _correction(coded.scale.correction, fitted, rows)
        fitted = replace(fitted, back=fitted.back.substituted({CORRECTION: constant(correction)}))
        sentences += (correction_sentence(coded, correction),)
    return replace(fitted, sentences=(*sentences, *fitted.sentences))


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


def _plain(
    coded: CodedFormula, summary: Summary, rows: Source[FittedRows], training: TrainingSet
) -> FittedFormula:
    has_intercept, inference = coded.parsed.has_intercept, None
    solution = solve(summary, fit_intercept=has_intercept, shortest=False)
    if training.final:
        inference = infer(summary, solution, coded.matrix.names, fit_intercept=has_intercept)
        inference = with_errors(inference, rows, training.dataset.errors)
    return FittedFormula.of(coded, solution.fit, solution.redundant, inference)


def _absorbing(
    coded: CodedFormula, summary: Summary, rows: Source[FittedRows], training: TrainingSet
) -> FittedFormula:
    assert isinstance(summary, CodedSummary)
    fit, inference = absorb(summary, passes_over(rows)), None
    if training.final:
        inference = infer_slopes(fit, coded.matrix.names, rows, training.dataset.errors)
    line, redundant = fit.solution.fit, fit.solution.redundant
    fitted = FittedFormula.of(coded, line, redundant, inference, fit.level_effects)
    if inference and inference.errors.kind == "hc3" and not fit.equations.is_factored:
        return replace(fitted, sentences=(ROUGH_LEVERAGES,))
    return fitted


def _correction(correction: MeanCorrection, fitted: FittedFormula, source: Source[Rows]) -> float:
    def step(rows: Rows) -> Floats:
        known, weights = {TARGET: rows.y, FITTED: fitted.line_values(rows.x)}, rows.each_weight
        both = (evaluated(each, rows.x, known) for each in (correction.wanted, correction.found))
        return np.array([weights.sum(), *(weights @ values for values in both)])

    weight, wanted, found = source.reduce(step, lambda a, b: a + b).tolist()
    return correction.of_means(wanted / weight, found / weight)
