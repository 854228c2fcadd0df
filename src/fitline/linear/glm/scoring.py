"""Fisher's scoring with the curvature of a sample, whose passes need only the slope of the loss.

Such a pass costs under half of a summary's, and with many rows it still gains a digit and a half.
"""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.execution.source import Source
from fitline.linear.fits import LinearFit
from fitline.linear.glm.fit import Glm, GlmFit
from fitline.linear.glm.reweighting import Observations, TargetTotals, reweighted
from fitline.linear.ols.factorization import factorize
from fitline.linear.summary.columns import blocks_of
from fitline.linear.summary.moments import summarize

_SLOWEST = 0.15  # Steps that shrink by less are better left to Newton's method.
_MARGIN = 5  # Newton's steps land well within a tolerance, and these should be as exact.
_LONGEST = 0.5  # Past this move in `eta`, the sample was no guide to the other rows.


def scored(
    glm: Glm, source: Source[Observations], totals: TargetTotals, sample: Observations,
    start: LinearFit,
) -> GlmFit:  # fmt: skip
    """From the sample's own fit. If the result has not converged, it is still a start."""
    family, line = glm.family, start
    fit = GlmFit(line, family.link(totals.rate), 0, converged=False)
    _, problem = reweighted(sample, family, sample.along(line), "expected")
    assert problem
    summary, share = summarize(*problem), sample.total(np.ones(len(sample.y))) / totals.weight
    factor = factorize(summary.stored, fit_intercept=glm.fit_intercept, ridge=glm.ridge * share)
    if not (factor.coefficients_trusted and factor.kept.all() and summary.x_squares.all()):
        return fit
    centre, before = summary.x_mean * glm.fit_intercept, 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def slopes(rows: Observations) -> Floats:
        scores = family.derivatives(rows.y, rows.with_offset(rows.along(line))).score
        if rows.weights is not None:
            scores *= rows.weights
        return np.hstack([scores.sum(), *(scores @ block for block in blocks_of(rows.x))])

    for steps in range(1, glm.most_steps + 1):
        sums = share * source.reduce(slopes, lambda earlier, later: earlier + later)
        if not np.isfinite(sums).all():
            break
        pulls = sums[1:] - share * glm.ridge * line.coefficients - sums[0] * centre
        step = factor.solve(pulls)
        lift = (sums[0] / summary.weight - centre @ step) * glm.fit_intercept
        moved = float(abs(sample.along(LinearFit(lift, step))).max())
        if moved > (_SLOWEST * before if before else _LONGEST):
            break
        line = LinearFit(line.intercept + lift, line.coefficients + step)
        remaining = moved**2 / (before - moved) if before else math.inf
        is_close = _MARGIN * remaining <= min(glm.tolerance, glm.wanted)
        fit, before = GlmFit(line, fit.null, steps, is_close), moved
        if fit.converged:
            break
    return fit
