"""What makes a generalised linear model safe on any table: a penalty, and a ceiling."""

import math

import numpy as np

from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import BINOMIAL
from fitline.linear.glm.reweighting import Deviances, Observations
from fitline.models.glm.problem import GlmProblem
from fitline.models.glm.terms import NO_CEILING

# What the penalty expects of the linear predictor's variance: that the predictors move a mean by a
# factor of about e either way, or a probability from about 12% to 88%.
_SIGNAL_IN_LOGS, _SIGNAL_IN_LOGITS = 1.0, 4.0
_LEAST_DISPERSION = 0.01  # Of the null model's, since rows that separate show none at all.
_HEADROOM = math.log(3)  # One row at three times the highest fit adds little to an RMSE.


def careful_penalty(problem: GlmProblem) -> tuple[float, LinearFit | None]:
    """The λ of a normal prior that shares the expected signal among the predictors, and a start.

    It needs the dispersion, which comes from a rough fit under the null model's larger one.
    """
    family, rows, totals = problem.family, problem.sample, problem.totals
    signal = _SIGNAL_IN_LOGITS if family == BINOMIAL else _SIGNAL_IN_LOGS
    per_dispersion = len(problem.training.design.blocks) / signal / (2 * totals.weight)
    null, count = family.link(totals.rate), len(rows.y)
    most = Deviances.of(rows, family, np.full(count, null), null).pearson / count or 1.0
    start, freedom = problem.rough_fit(most * per_dispersion), count - len(problem.terms.names) - 1
    if start is None or freedom < 1:
        return most * per_dispersion, start
    dispersion = Deviances.of(rows, family, rows.along(start), null).pearson / freedom
    return min(max(dispersion, _LEAST_DISPERSION * most), most) * per_dispersion, start


def ceiling_of(problem: GlmProblem, line: LinearFit) -> float:
    """A little above the highest fit. A trend in time may first go as far again as it has come."""

    def ends(rows: Observations) -> tuple[float, float]:
        eta = rows.along(line)
        return float(eta.min(initial=math.inf)), float(eta.max(initial=-math.inf))

    low, high = problem.source.reduce(ends, lambda a, b: (min(a[0], b[0]), max(a[1], b[1])))
    trend = (high - low) * problem.training.dataset.plan.in_time_order
    return min(high + trend + _HEADROOM, NO_CEILING)
