"""Newton's step, which takes online descent along the directions that its own steps cannot go.

Descent moves along each principal axis of the standardised columns in proportion to its variance,
so it hardly moves between columns that are nearly alike, such as a year and its square. A learner
with the automatic rate therefore keeps the means and cross-products of a thin sample of its rows,
and reviews them as the sample grows. While they show an axis that descent would not settle, every
row joins the sample, and each review moves the weights to the sample's penalised least squares.

That is the fit itself for the squared loss, when the sample covers all the columns. Otherwise the
sample's target depends on the weights of the moment, so old rows fade and the steps close in.
"""

import math
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import descent as budget
from fitline.kernels.online import layout as at
from fitline.kernels.online.running_stats import settle
from fitline.linear.penalized import active_set

_REDUNDANT = 1e-13  # An axis with less than this share of the largest variance is rounding error.
_CHANCE = 0.1  # Independent columns show no axis this weak in a sample of `rows_to_judge`.


class _SampleLoss(NamedTuple):
    """`(yy - 2 w·xy + wᵀ gram w) / 2 + l1 ‖w‖₁ + l2 ‖w‖₂² / 2`, the mean loss on the sample."""

    gram: Floats
    xy: Floats
    yy: float
    l1: float
    l2: float

    @classmethod
    def of(cls, state: Floats, moments: Floats) -> "_SampleLoss":
        lower = moments[at.PRODUCTS :] / state[at.SAMPLED_WEIGHT]
        products = lower + lower.T
        products.flat[:: len(lower) + 1] = lower.diagonal()
        if not state[at.HAS_INTERCEPT]:
            products += np.outer(moments[at.MEANS], moments[at.MEANS])
        l1, l2 = state[at.L1] * state[at.PACE], state[at.L2] * state[at.PACE]
        return cls(products[1:, 1:], products[1:, 0], products[0, 0], l1, l2)

    def scales(self) -> Floats:
        """Factors that give each column a curvature of 1, or 0 if it is constant."""
        varies = self.gram.diagonal() > 1e-280
        return varies / np.sqrt(self.gram.diagonal() + self.l2 + ~varies)

    def curvature(self, scales: Floats) -> Floats:
        penalised = self.gram + self.l2 * np.eye(len(scales)) if self.l2 else self.gram
        return penalised * scales * scales[:, None]

    def minimiser(self, start: Floats) -> Floats:
        scales = self.scales()
        if self.l1:
            l1, l2, start = np.array([self.l1]), np.array([self.l2]), start * (scales > 0)
            path, _ = active_set.solve(self.gram, self.xy, l1, l2, start, positive=False)
            return np.asarray(path[0])
        inverse = np.linalg.pinv(self.curvature(scales), _REDUNDANT, hermitian=True)
        return start + scales * (
            inverse @ (scales * (self.xy - self.gram @ start - self.l2 * start))
        )


def review(state: Floats, table: Floats, moments: Floats) -> None:
    """Judge the sample, take Newton's step if descent needs it, and plan the next review."""
    sampled, steps = table[at.PLACE].nonzero()[0], state[at.STEPS]
    columns, remembered = len(sampled), min(steps, state[at.MEMORY])
    enough, is_undecided = budget.rows_to_judge(columns), True
    if state[at.SAMPLED] >= enough:
        loss = _SampleLoss.of(state, moments)
        variances = _variances_of_axes(loss, table, sampled)
        # The rate is about 2 / √(columns * steps), so by now the error along an axis of variance v
        # has fallen by exp(-4 v √(steps / columns)).
        settled = min(3 * math.sqrt(columns / remembered), _CHANCE)
        state[at.IS_COLLINEAR] = (variances < settled).any()
        # In sorted rows, an axis may show only later.
        is_undecided = len(variances) < columns and steps < budget.rows_to_wait(columns)
        if state[at.IS_COLLINEAR]:
            is_thin = 10 * state[at.SAMPLED] < remembered
            _step(loss, state, table, moments[at.MEANS], is_thin or not state[at.FROM_SCRATCH])

    is_collinear = bool(state[at.IS_COLLINEAR])
    is_whole = is_collinear and _is_whole(table)
    kept = math.exp((state[at.LAST_REVIEW] - steps) / state[at.MEMORY])
    if is_collinear and not (is_whole and state[at.LOSS] == at.SQUARED):
        kept *= max((state[at.LAST_REVIEW] / steps) ** 2, min(1, enough / state[at.SAMPLED]))
    # Between reviews the last weights would chase the latest rows, and the average stays near.
    state[at.KEEPS_AVERAGE] = is_whole
    if kept < 1:
        moments[at.PRODUCTS :] *= kept
        state[[at.SAMPLED, at.SAMPLED_WEIGHT]] *= kept
    takes_all = is_collinear or is_undecided or state[at.SAMPLED] < enough
    state[at.STRIDE] = 1 if takes_all else budget.sampling_stride(columns, remembered)
    state[at.NEXT_REVIEW] = max(state[at.SAMPLED] * budget.review_growth(is_collinear), enough)
    state[at.LAST_REVIEW] = steps


def _variances_of_axes(loss: _SampleLoss, table: Floats, sampled: Ints) -> Floats:
    """Of the columns as descent scales them, without the axes along which no row differs."""
    scales, gains = loss.scales(), table[at.GAIN, sampled]
    # A column with far-off values has a smaller gain than its variance calls for.
    scales = np.where(table[at.IS_CENTRED, sampled], np.minimum(scales, np.sqrt(gains)), scales)
    variances = np.linalg.eigvalsh(loss.curvature(scales))
    return np.asarray(variances[variances > _REDUNDANT * variances[-1]])


def _step(loss: _SampleLoss, state: Floats, table: Floats, means: Floats, is_wary: bool) -> None:
    """Move to the minimum. Where the weights may know more than the sample does, `is_wary` keeps
    them unless the gain passes Akaike's criterion."""
    settle(state, table)
    sampled = np.flatnonzero(table[at.PLACE])
    weights = loss.minimiser(table[at.WEIGHT, sampled])
    change, residual_variance = weights - table[at.WEIGHT, sampled], loss.yy - weights @ loss.xy
    gain = state[at.SAMPLED] * change @ loss.gram @ change
    if is_wary and gain < 2 * len(weights) * residual_variance:
        return
    table[at.WEIGHT, sampled], table[at.LAG, sampled] = weights, 0
    table[at.L1_PAID, sampled] = -np.sign(weights) * state[at.L1_OWED]
    if state[at.HAS_INTERCEPT]:
        state[at.INTERCEPT] = means[0] + weights @ (table[at.CENTRE, sampled] - means[1:])
        state[at.INTERCEPT_LAG] = 0


def _is_whole(table: Floats) -> bool:
    """Whether the sample covers every column that has varied."""
    return not (table[at.REACH, table[at.PLACE] == 0] > 0).any()
