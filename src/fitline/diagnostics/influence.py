"""How hard single rows pull on the least-squares line."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison
from fitline.comparing.suspects import (
    LARGE_COOKS_DISTANCE,
    LEAST_SHIFT,
    MOST_SUSPECTS,
    least_squares_of,
)
from fitline.evaluation.chance import t_limit
from fitline.linear.categories.absorption import Absorbed, absorb_rows
from fitline.linear.categories.inference import infer_absorbed, partialled
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.sandwich import FittedRows, row_table
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import summarize
from fitline.models.formula.coding import CodedFormula, code_formula
from fitline.models.formula.least_squares import fitted_rows
from fitline.models.least_squares import classical_inference
from fitline.training.rows import Rows, joined
from fitline.training.training_set import TrainingSet

_CHANCE = 0.01
_ALONE = 0.9
"""A leverage at which a row decides the slope, so that its residual cannot show it."""
_LEAST_CHANGE = 0.02
"""As a share of the slope. Less would not show in the digits that anybody quotes."""


@dataclass(frozen=True)
class Leverage:
    """For every training row or a sample. A row of leverage 1 has NaN for the other two."""

    positions: Ints
    leverage: Floats
    studentized: Floats
    cooks_distance: Floats
    parameters: int
    is_complete: bool
    """Whether every row that could sway the line is among these."""


@dataclass(frozen=True)
class Pull:
    """Without the row at `position`, the coefficient of `term` goes from `before` to `after`.

    `after` is NaN where the row is so far out that the others say next to nothing.
    """

    position: int
    term: str
    source: str
    before: float
    after: float
    standard_errors: float


@dataclass(frozen=True)
class RowInfluence:
    leverage: Leverage
    pulls: list[Pull]
    """The unusual rows that each move a number's coefficient by over a standard error."""


def influence(comparison: Comparison) -> RowInfluence | None:
    """`None` where least squares passes through every row."""
    found = _examined(comparison)
    return found and RowInfluence(found[2], _pulls(comparison, *found))


def leverage(comparison: Comparison) -> Leverage | None:
    found = _examined(comparison)
    return found[2] if found else None


def _pulls(comparison: Comparison, inference: Inference, rows: Rows, table: Leverage) -> list[Pull]:
    sources = {block.start: block.source for block in comparison.dataset.design.numbers}
    fitted = np.delete(np.arange(len(inference.columns)), inference.redundant)
    terms = [int(term) for term in fitted if inference.columns[term] in sources]
    wild = np.abs(table.studentized) > t_limit(inference.df_residual - 1, _CHANCE / inference.count)
    far = table.leverage > max(6 * table.parameters / inference.count, 0.3)
    odd = wild | (far & (table.leverage > _ALONE))
    odd |= far & (np.abs(table.studentized) > t_limit(inference.df_residual - 1, _CHANCE))
    suspects = np.flatnonzero(odd & np.isfinite(table.cooks_distance))
    suspects = suspects[np.argsort(-table.cooks_distance[suspects])[:MOST_SUSPECTS]]

    def pull(position: int, place: int, change: float, standard_errors: float) -> Pull:
        term = terms[place]
        name, source = inference.names[term], sources[inference.columns[term]]
        slope = float(inference.line.coefficients[term])
        return Pull(int(position), name, source, slope, slope - float(change), standard_errors)

    # Of the rows with a leverage of 1, some owe it to a number, and not to a rare level.
    alone = rows.take(np.isnan(table.cooks_distance))
    deviations = alone.x[:, inference.columns[terms]] - inference.x_mean[terms]
    is_deciding = alone.each_weight[:, None] * deviations**2 / inference.x_squares[terms] > _ALONE
    result = [pull(alone.positions[row], j, np.nan, np.inf) for row, j in np.argwhere(is_deciding)]
    if not (terms and len(suspects)):
        return result
    rows, root = rows.take(suspects), inference.whitening
    x = rows.x[:, inference.columns]
    residuals = rows.y - inference.line.predict(x)
    force = rows.each_weight * residuals / (1 - table.leverage[suspects])
    changes = force[:, None] * ((x - inference.x_mean) @ root.T @ root[:, terms])
    # The standard error is the one without the row, which the row cannot inflate.
    left = np.maximum(inference.residual_squares - force * residuals, 1e-12 * inference.y_squares)
    sigma = np.sqrt(left / (inference.df_residual - 1))[:, None]
    moves = np.abs(changes) / (sigma * np.linalg.norm(root[:, terms], axis=0))
    spreads = np.sqrt(inference.x_squares[terms] / inference.weight)
    is_slight = np.abs(changes) * spreads < LEAST_SHIFT * sigma
    moves[is_slight & (table.cooks_distance[suspects, None] < LARGE_COOKS_DISTANCE)] = 0
    moves[np.abs(changes) < _LEAST_CHANGE * np.abs(inference.line.coefficients[terms])] = 0
    for position, move, change in zip(rows.positions, moves, changes, strict=True):
        if move[worst := int(move.argmax())] > 1:
            result.append(pull(position, worst, change[worst], move[worst]))
    return sorted(result, key=lambda found: -found.standard_errors)


_RowMap: TypeAlias = Callable[[Rows], FittedRows]


def _least_squares(comparison: Comparison) -> tuple[Inference, _RowMap, Absorbed | None] | None:
    """Its inference, the map to the rows that this takes, and any levels to partial out of them."""
    dataset = comparison.dataset
    if formula := comparison.options.settings.formula:
        return _of_formula(code_formula(formula, dataset), dataset.rows_in(dataset.plan.final))
    if dataset.design.has_many_levels:
        training = TrainingSet(dataset, dataset.plan.final)
        rows = training.sample()
        fit = absorb_rows(rows.x, rows.y, rows.weights)
        names = [dataset.design.names[column] for column in fit.summary.layout.number_columns]
        return infer_absorbed(fit, names), _prepared(training.preparation), fit
    for entry in comparison.entries.values():
        if inference := least_squares_of(entry.predictor):
            return inference, _prepared(entry.predictor.preparation), None
    training = TrainingSet(dataset, dataset.plan.final)
    summary = training.summary
    if summary.rows or summary.columns > min(summary.count - 2, samples.FACTORED_COLUMNS):
        return None
    return classical_inference(summary, dataset.design.names), _prepared(training.preparation), None


def _prepared(preparation: LinearMap) -> _RowMap:
    return lambda rows: FittedRows(preparation.apply(rows.x), rows.y, rows.weights)


def _of_formula(coded: CodedFormula, rows: Rows) -> tuple[Inference, _RowMap, Absorbed | None]:
    as_fitted, names = partial(fitted_rows, coded), coded.matrix.names
    x, y, weights, *_ = as_fitted(rows)
    if coded.matrix.absorbed:
        fit = absorb_rows(x, y, weights)
        return infer_absorbed(fit, names), as_fitted, fit
    summary = summarize(x, y, weights)
    return classical_inference(summary, names, coded.parsed.has_intercept), as_fitted, None


def _examined(comparison: Comparison) -> tuple[Inference, Rows, Leverage] | None:
    if not (found := _least_squares(comparison)):
        return None
    dataset, (inference, as_fitted, levels) = comparison.dataset, found
    if inference.df_residual < 3 or inference.residual_squares <= 1e-18 * inference.y_squares:
        return None
    limit = samples.LEVERAGE.rows((len(inference.names) + 1) ** 2)
    rows = dataset.thinned(dataset.sample, limit)
    rows = rows.take(rows.among(dataset.plan.final))
    if (suspects := comparison.suspects) is not None:
        rows = joined([rows, suspects.take(~np.isin(suspects.positions, rows.positions))])
    count = comparison.pick.predictor.card.rows
    given = as_fitted(rows)
    given = partialled(levels, given) if levels else given
    rows = replace(rows, x=given.x, y=given.y)
    table = row_table(inference, given)
    parameters = inference.count - inference.df_residual
    measures = table.leverage, table.studentized_residual, table.cooks_distance
    is_complete = suspects is not None or len(rows) >= count
    return inference, rows, Leverage(rows.positions, *measures, parameters, is_complete)
