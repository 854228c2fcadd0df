"""The pass over the training rows that gives robust standard errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.execution.source import Source
from fitline.execution.threads import serial_blas
from fitline.linear.categories.matrix import Matrix
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.covariance.meat import dependent_meat
from fitline.linear.covariance.totals import KeyedScores, KeyTotals
from fitline.linear.ols.inference import Inference, Sandwich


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


def with_errors(
    inference: Inference, source: Source[FittedRows], choice: ErrorChoice, nested: int = 0
) -> Inference:
    """The inference with HC3 and with the chosen errors.

    `nested` absorbed effects lie within clusters, and so cost those errors no degrees of freedom.
    """

    def scored(index: int, rows: FittedRows) -> tuple[Sandwich, KeyedScores]:
        count = len(rows.y) * choice.is_dependent
        values = np.empty((count, len(inference.whitening) + inference.has_intercept), order="F")
        sandwich = inference.sandwich_of(
            rows.x, rows.y, rows.weights, values if count else None, rows.absorbed_leverage
        )
        scores = KeyedScores(
            values, np.empty((0, 1), np.int64) if rows.keys is None else rows.keys[:count]
        )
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
