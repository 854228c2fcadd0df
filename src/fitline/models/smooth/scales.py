"""The choice among the target's own scale, its root and its log."""

from dataclasses import replace

import numpy as np

from fitline.models.smooth.fitting import SmoothEstimate
from fitline.models.smooth.products import CrossProducts
from fitline.models.smooth.variances import ROUGHLY
from fitline.training.rows import Rows

_DOUBT = {"own": 0.0, "sqrt": 0.0, "log": 0.5}
"""Standard errors by which a scale must win. A log's errors can be huge, and too rare to show."""
_MOST_LEVERAGE = 0.95


def on_best_scale(estimate: SmoothEstimate, products: CrossProducts, rows: Rows) -> SmoothEstimate:
    """The estimate of least leave-one-out error in the target's units.

    The scales share the penalties, and the rows the average leverage. Exact ones choose no better.
    """
    posterior, targets, weights = estimate.posterior, estimate.plan.targets, rows.each_weight
    leverages = weights * (1 + posterior.freedom.sum()) / posterior.equations.weight
    estimates, losses = [], []
    for place, target in enumerate(targets):
        if place != estimate.target:
            coefficients = posterior.solve(place, estimate.coefficients, ROUGHLY)
            estimates.append(replace(estimate, target=place, coefficients=coefficients))
        else:
            estimates.append(estimate)
        left_out = estimates[-1].residuals(products) / (1 - np.minimum(leverages, _MOST_LEVERAGE))
        fitted = target.response.forward(rows.y) - target.spread * left_out
        predicted = target.response.corrected(fitted, rows.y, rows.weights).back(fitted)
        losses.append(
            weights * ((rows.y - predicted.clip(*target.bounds)) / targets[1].spread) ** 2
        )
    gaps = np.array(losses) - losses[0]
    doubts = [_DOUBT[target.response.scale] for target in targets] * gaps.std(axis=1)
    return estimates[np.argmin(gaps.mean(axis=1) + doubts / np.sqrt(len(rows)))]
