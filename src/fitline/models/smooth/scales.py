"""The choice among the target's own scale, its root and its log."""

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import smooth as budgets
from fitline.models.smooth.fitting import Solution
from fitline.models.smooth.products import CrossProducts
from fitline.training.rows import Rows

_DOUBT = {"own": 0.0, "sqrt": 0.0, "log": 1.0}
"""Standard errors by which a scale must win. A log's errors can be huge, and too rare to show."""


def best_target(solution: Solution, products: CrossProducts, rows: Rows) -> tuple[int, Floats]:
    """The scale of least leave-one-out error in the target's units, and its coefficients."""
    posterior, targets, weights = solution.posterior, solution.layout.targets, rows.each_weight
    equations = posterior.equations
    leverages = weights * (1 + posterior.freedom.sum()) / equations.weight
    if len(rows) <= budgets.EXACT_LEVERAGE_ROWS:
        centred = products.columns() - equations.means
        leverages = weights * (
            1 / equations.weight + posterior.spread(np.arange(centred.shape[1]), centred)
        )
    solved, losses = [], []
    for place, target in enumerate(targets):
        coefficients = posterior.solve(place, solution.coefficients, 12, 1.0)
        residuals = products.dense[:, 1 + place] - products.fitted(coefficients)
        residuals -= np.average(residuals, weights=weights)
        residuals *= target.spread / (1 - np.minimum(leverages, 0.95))
        fitted = target.response.forward(rows.y) - residuals
        predicted = target.response.corrected(fitted, rows.y, rows.weights).back(fitted)
        solved.append(coefficients)
        losses.append(weights * (rows.y - predicted.clip(*target.bounds)) ** 2)
    gaps = np.array(losses) - losses[0]
    doubts = [_DOUBT[target.response.scale] for target in targets] * gaps.std(axis=1)
    best = int(np.argmin(gaps.mean(axis=1) + doubts / np.sqrt(len(rows))))
    return best, solved[best]
