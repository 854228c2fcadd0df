"""Finds the rows that could sway least squares, among more rows than the checks keep."""

import operator
from collections.abc import Iterable

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.sandwich import FittedRows, row_table
from fitline.models import registry
from fitline.models.method import SQUARED_ERROR
from fitline.models.scoring import UNBOUNDED
from fitline.predicting.model import Predictor
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows, joined

MOST_SUSPECTS = 50
LEAST_SHIFT = 0.1
"""As a share of the residual standard error, per standard deviation of the column."""
LARGE_COOKS_DISTANCE = 0.5


def least_squares_of(predictor: Predictor) -> Inference | None:
    """The inference of a model that is plain least squares on the design's columns."""
    inference, loss = predictor.fitted.inference, registry.method(predictor.card.name).loss
    is_plain = inference and not inference.absorbed and loss == SQUARED_ERROR
    return inference if is_plain and predictor.fitted.as_linear() else None


def suspects(dataset: Dataset, predictors: Iterable[Predictor]) -> Rows | None:
    """The training rows that pull hardest, from one more pass, unless no row can pull enough.

    `None` if the checks see every row anyway, or least squares did not run.
    """
    predictor = next(filter(least_squares_of, predictors), None)
    if not (predictor and (inference := least_squares_of(predictor)) and inference.whitening.size):
        return None
    limit = samples.LEVERAGE.rows((len(inference.names) + 1) ** 2)
    is_exact = inference.df_residual < 3 or not inference.residual_squares
    if (dataset.in_memory and dataset.count <= limit) or is_exact or dataset.design.has_many_levels:
        return None
    parts, preparation, least = dataset.plan.final, predictor.preparation, _least_reach(inference)
    if dataset.sample.weights is None and predictor.card.training:
        squares = np.array([predictor.card.training.max_error**2])
        leverage = _leverage_bound(dataset, inference)
        if predictor.bounds != UNBOUNDED:  # The line may pass a floor by all that it can stray.
            squares = (np.sqrt(squares) + np.sqrt(leverage * inference.y_squares)) ** 2
        if _reach(inference, squares, leverage)[0] < least:
            return dataset.sample.take(np.empty(0, np.int64))

    def hardest(rows: Rows) -> Rows:
        table = row_table(inference, FittedRows(preparation.apply(rows.x), rows.y, rows.weights))
        reach = _reach(inference, rows.each_weight * table.residual**2, table.leverage)
        return rows.take(np.argsort(-reach)[: min(np.sum(reach >= least), MOST_SUSPECTS)])

    found = dataset.source.reduce(
        lambda rows: [hardest(rows.take(rows.among(parts)))], operator.add, "Finding influence"
    )
    return hardest(joined(found))


def _reach(inference: Inference, squares: Floats, leverage: Floats) -> Floats:
    """The most standard errors by which leaving out a row can move any coefficient."""
    free = np.maximum(1 - leverage, 1e-12)
    left = np.maximum(inference.residual_squares - squares / free, 1e-12 * inference.y_squares)
    reach = np.sqrt(squares * leverage * (inference.df_residual - 1) / left) / free
    return np.where(free > 1e-9, reach, np.inf)


def _least_reach(inference: Inference) -> float:
    """Below it, a row neither shifts a slope by `LEAST_SHIFT` nor has a large Cook's distance."""
    errors = np.sqrt((inference.whitening**2).sum(axis=0) * inference.x_squares / inference.weight)
    by_cook = np.sqrt(LARGE_COOKS_DISTANCE * (inference.count - inference.df_residual))
    return float(min(max(LEAST_SHIFT / errors.max(), 1), by_cook))


def _leverage_bound(dataset: Dataset, inference: Inference) -> Floats:
    """That of a row at the worst corner of the columns' ranges."""
    ends = np.repeat([[0.0], [1.0]], len(dataset.design.names), axis=1)
    for block in dataset.design.numbers:
        powers = np.arange(1, len(block.names) + 1)
        corners = np.array([[block.low], [block.high], [np.clip(0, block.low, block.high)]])
        ends[:, block.span] = np.sort(corners**powers, axis=0)[[0, -1]]
    distances = np.abs(ends[:, inference.columns] - inference.x_mean).max(axis=0)
    return np.array([1 / inference.weight + np.sum((np.abs(inference.whitening) @ distances) ** 2)])
