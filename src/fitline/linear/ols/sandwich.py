"""The pass over the training rows that gives robust standard errors, and each row's influence."""

import math
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.execution.threads import even_slices, parallel_map, serial_blas, thread_count
from fitline.linear.categories.matrix import Matrix
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.covariance.meat import dependent_meat
from fitline.linear.covariance.totals import KeyedScores, KeyTotals
from fitline.linear.ols.inference import Inference, Sandwich
from fitline.linear.ols.records import RowTable

_FULL_LEVERAGE = 1 - 1e-9


class FittedRows(NamedTuple):
    """A batch of the rows that a line was fitted to.

    A generalised linear model gives its working response and working weights.
    """

    x: Matrix
    y: Floats
    weights: Floats | None = None
    keys: Ints | None = None
    """A column for each way of clustering, or for Newey-West the series and the time."""
    absorbed_leverage: Floats | None = None
    """What absorbed effects add to each row's leverage."""


class Influence(NamedTuple):
    """What the pass finds for each row of a batch."""

    weights: Floats
    fitted: Floats
    residuals: Floats
    leverages: Floats

    @np.errstate(divide="ignore", invalid="ignore")
    def table(self, inference: Inference) -> RowTable:
        weights, fitted, residuals, leverages = self
        leverages, df = np.minimum(leverages, 1), inference.df_residual
        free = np.where(leverages < _FULL_LEVERAGE, 1 - leverages, np.nan)
        standardized = residuals * np.sqrt(weights / ((inference.variance or math.nan) * free))
        others = (df - 1 if df > 1 else np.nan) / np.maximum(df - standardized**2, 0)
        studentized = standardized * np.sqrt(others)
        cook = standardized**2 * leverages / (free * (inference.count - df))
        return RowTable(fitted, residuals, leverages, standardized, studentized, cook)


def hc3_pass(
    inference: Inference, rows: FittedRows, scores: Floats | None = None
) -> tuple[Sandwich, Influence]:
    """Sum HC3's meat over a batch. Its `scores` are filled in too, a column for each row."""
    found = np.empty((4, len(rows.y)))
    found[0] = 1 if rows.weights is None else rows.weights

    def block(run: slice) -> Sandwich:
        weights, fitted, residuals, leverages = found[:, run]
        fitted[:], whitened = inference.whiten(rows.x, run)
        weighted = weights * np.subtract(rows.y[run], fitted, out=residuals)
        np.multiply(weights, np.einsum("kn,kn->n", whitened, whitened), out=leverages)
        if rows.absorbed_leverage is not None:
            leverages += rows.absorbed_leverage[run]
        if scores is not None:
            np.multiply(whitened, weighted, out=scores[:, run])
        alone, free = (leverages >= _FULL_LEVERAGE).nonzero()[0], 1 - leverages
        full_leverage = np.zeros(len(inference.term_names))
        if len(alone):
            full_leverage = ((inference.to_terms @ whitened[:, alone]) ** 2).sum(axis=1)
            free[alone] = np.inf
        whitened *= weighted / free
        count, squares = int(np.count_nonzero(weights)), float(weighted @ residuals)
        return Sandwich(count, squares, whitened @ whitened.T, full_leverage)

    def merged(runs: list[slice]) -> Sandwich:
        return reduce(Sandwich.merge, map(block, runs))

    blocks = inference.blocks(len(rows.y))
    if len(blocks) == 1:
        return block(blocks[0]), Influence(*found)
    shares = [blocks[part] for part in even_slices(len(blocks), 2 * thread_count())]
    return reduce(Sandwich.merge, parallel_map(merged, shares)), Influence(*found)


def row_table(inference: Inference, rows: FittedRows) -> RowTable:
    return hc3_pass(inference, rows)[1].table(inference)


def check_same_rows(inference: Inference) -> None:
    """Refuse a sandwich whose rows do not have the count and the residuals of the fit."""
    sandwich, length = inference.sandwich, math.sqrt(inference.residual_squares)
    assert sandwich
    root = math.sqrt(inference.weight)
    lengths = np.sqrt(inference.x_squares) + root * abs(inference.x_mean)
    size = abs(inference.line.coefficients) @ lengths + root * abs(inference.y_mean)
    allowed = 1e-5 * length + 1e-12 * (size + math.sqrt(inference.y_squares))
    if sandwich.count != inference.count or abs(sandwich.residual_squares**0.5 - length) > allowed:
        raise FitlineError(
            "These are not the rows that the model was fitted on. Pass the same X, y and "
            "sample_weight as in fitting, with all the batches after partial_fit."
        )


def with_errors(
    inference: Inference, source: Source[FittedRows], choice: ErrorChoice, nested: int = 0
) -> Inference:
    """The inference with HC3 and with the chosen errors.

    `nested` absorbed effects lie within clusters, and so cost those errors no degrees of freedom.
    """

    def scored(index: int, rows: FittedRows) -> tuple[Sandwich, KeyedScores]:
        count = len(rows.y) * choice.is_dependent
        values = np.empty((len(inference.whitening) + inference.has_intercept, count))
        sandwich, _ = hc3_pass(inference, rows, values if count else None)
        keys = np.empty((0, 1), np.int64) if rows.keys is None else rows.keys[:count]
        scores = KeyedScores(values.T, keys)
        if count and rows.weights is not None and not rows.weights.all():
            scores = scores.take(rows.weights > 0)
        return sandwich, scores

    batches = source.map(scored)
    sandwich, totals = batches.reduce(
        lambda found: (found[0], KeyTotals.of(found[1])),
        lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1])),
        "Standard errors",
    )
    inference = replace(inference, sandwich=sandwich, errors=choice)
    if not choice.is_dependent:
        return inference
    parameters = inference.count - inference.df_residual - nested
    runs = totals.runs(batches.map(lambda _, found: found[1]))
    with serial_blas():
        meat, choice = dependent_meat(choice, runs, inference.count, parameters)
    inference = replace(inference, errors=choice, meat=meat)
    if len(meat.counts) == 2 and (inference.covariance(robust=True).diagonal() < 0).any():
        return replace(inference, meat=meat.positive())
    return inference
