"""How hard single rows pull on the least-squares line."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison
from fitline.evaluation.chance import t_limit
from fitline.linear.categories.absorption import Absorbed, absorb_rows
from fitline.linear.categories.inference import infer_absorbed, partialled
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.sandwich import FittedRows
from fitline.linear.ols.solution import solve
from fitline.linear.summary.maps import LinearMap
from fitline.models import registry
from fitline.models.method import SQUARED_ERROR
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet

_SUSPECTS = 50
_CHANCE = 0.01
_ALONE = 0.9
"""A leverage at which a row decides the slope, so that its residual cannot show it."""
_LEAST_SHIFT = 0.1
"""As a share of the residual standard error, per standard deviation of the column."""


@dataclass(frozen=True)
class Leverage:
    """For every training row or a sample. A row of leverage 1 has NaN for the other two."""

    positions: Ints
    leverage: Floats
    studentized: Floats
    cooks_distance: Floats
    parameters: int


@dataclass(frozen=True)
class Pull:
    """Without the row at `position`, the coefficient of `term` goes from `before` to `after`."""

    position: int
    term: str
    source: str
    before: float
    after: float
    standard_errors: float


def leverage(comparison: Comparison) -> Leverage | None:
    """`None` where least squares passes through every row."""
    found = _examined(comparison)
    return found[2] if found else None


def pulls(comparison: Comparison) -> list[Pull] | None:
    """The unusual rows that each move a number's coefficient by over a standard error."""
    if not (found := _examined(comparison)):
        return None
    inference, rows, table = found
    sources = {block.start: block.source for block in comparison.dataset.design.numbers}
    fitted = np.delete(np.arange(len(inference.columns)), inference.redundant)
    terms = [term for term in fitted if inference.columns[term] in sources]
    wild = np.abs(table.studentized) > t_limit(inference.df_residual - 1, _CHANCE / len(rows))
    far = table.leverage > max(6 * table.parameters / inference.count, 0.3)
    odd = wild | (far & (table.leverage > _ALONE))
    odd |= far & (np.abs(table.studentized) > t_limit(inference.df_residual - 1, _CHANCE))
    suspects = np.flatnonzero(odd & np.isfinite(table.cooks_distance))
    suspects = suspects[np.argsort(-table.cooks_distance[suspects])[:_SUSPECTS]]
    if not (terms and len(suspects)):
        return []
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
    moves[np.abs(changes) * spreads < _LEAST_SHIFT * sigma] = 0
    result = []
    for position, move, change in zip(rows.positions, moves, changes, strict=True):
        if move[worst := int(move.argmax())] > 1:
            term = terms[worst]
            slope, source = (
                float(inference.line.coefficients[term]),
                sources[inference.columns[term]],
            )
            after = slope - float(change[worst])
            result.append(
                Pull(int(position), inference.names[term], source, slope, after, move[worst])
            )
    return sorted(result, key=lambda pull: -pull.standard_errors)


def _least_squares(comparison: Comparison) -> tuple[Inference, LinearMap, Absorbed | None] | None:
    """Its inference, the map to the rows that this takes, and any levels to partial out of them."""
    dataset = comparison.dataset
    if dataset.design.has_many_levels:
        training = TrainingSet(dataset, dataset.plan.final)
        rows = training.sample()
        fit = absorb_rows(rows.x, rows.y, rows.weights)
        names = [dataset.design.names[column] for column in fit.summary.layout.number_columns]
        return infer_absorbed(fit, names), training.preparation, fit
    for name, entry in comparison.entries.items():
        inference = entry.predictor.fitted.statistics()
        is_plain = inference and not inference.absorbed and entry.predictor.fitted.as_linear()
        if inference and is_plain and registry.method(name).loss == SQUARED_ERROR:
            return inference, entry.predictor.preparation, None
    training = TrainingSet(dataset, dataset.plan.final)
    summary = training.summary
    if summary.rows or summary.columns > min(summary.count - 2, samples.FACTORED_COLUMNS):
        return None
    solution = solve(summary, shortest=False)
    return infer(summary, solution, dataset.design.names), training.preparation, None


def _examined(comparison: Comparison) -> tuple[Inference, Rows, Leverage] | None:
    if not (found := _least_squares(comparison)):
        return None
    dataset, (inference, preparation, levels) = comparison.dataset, found
    if inference.df_residual < 3 or inference.residual_squares <= 1e-18 * inference.y_squares:
        return None
    limit = samples.LEVERAGE.rows((len(inference.names) + 1) ** 2)
    rows = dataset.thinned(dataset.sample, limit)
    rows = rows.take(rows.among(dataset.plan.final))
    given = FittedRows(preparation.apply(rows.x), rows.y, rows.weights)
    given = partialled(levels, given) if levels else given
    rows = replace(rows, x=given.x, y=given.y)
    table = inference.rows(rows.x, rows.y, rows.weights, given.absorbed_leverage)[0]
    parameters = inference.count - inference.df_residual
    return (
        inference,
        rows,
        Leverage(
            rows.positions,
            table.leverage,
            table.studentized_residual,
            table.cooks_distance,
            parameters,
        ),
    )
