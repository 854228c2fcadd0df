"""Online descent over the same rows again and again, until the loss stops falling."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints, weights_or_ones
from fitline.budgets.descent import LEAST_ROWS_IN_A_ROUND, MOST_FIRST_PASSES
from fitline.errors import FitlineError
from fitline.linear.descent.history import Descended, Recorder, as_weights
from fitline.linear.descent.online import Learner
from fitline.linear.fits import LinearFit
from fitline.linear.prediction import predict_rows


class Feed(NamedTuple):
    """A learner's rows."""

    rows: int
    give: Callable[[int], float]
    """Makes that many passes, and returns the mean loss before each step."""
    loss_of: Callable[[LinearFit], float]


_RELATIVE_TOLERANCE = 1e-4  # Of the loss: far less than its sampling error.
_HEAVY = 4  # Times the mean weight.


@dataclass(frozen=True)
class EarlyStopping:
    """Stop after `patience` rounds in a row that each improve by less than the tolerance."""

    passes: int = 1000
    tolerance: float | str | None = "auto"
    """In the units of the loss; "auto" for a share of the loss; `None` to make every pass."""
    patience: int | None = None
    """By default 5, or fewer when rounds grow."""
    slows_down: bool = False
    """Divide the rate by 5 instead of stopping, until it is tiny."""


def feed_of(
    learner: Learner, x: Any, y: Floats, weights: Floats | None, random: np.random.Generator | None
) -> Feed:
    """Rows in memory, shuffled for each pass if `random` is given."""
    x, shares = learner.arranged(x), weights
    times: Ints | None = None
    if weights is not None and random is not None and learner.is_automatic:
        # A step stops at an exact fit, which would cap a heavy row. So that row comes more often.
        heavy = _HEAVY * weights.sum() / np.count_nonzero(weights)
        times = np.maximum(np.ceil(weights / heavy), 1).astype(np.int64)
        shares = weights / times

    def order_of(passes: int) -> Ints:
        visits = np.arange(len(y))
        order = (visits if times is None else visits.repeat(times))[None].repeat(passes, axis=0)
        return (order if random is None else random.permuted(order, axis=1, out=order)).reshape(-1)

    def give(passes: int) -> float:
        if random is None and passes == 1:
            return learner.learn(x, y, weights)
        return learner.learn(x, y, shares, order_of(passes))

    def loss_of(fit: LinearFit) -> float:
        return learner.loss(predict_rows(x, fit.coefficients, fit.intercept) - y, weights)

    return Feed(len(y), give, loss_of)


def hold_out(
    x: Any, y: Floats, weights: Floats | None, share: float, random: np.random.Generator
) -> tuple[Floats, Callable[[LinearFit], float]]:
    """Weights that leave out a share of the rows, and `1 - R²` on those rows."""
    kept = weights_or_ones(weights, len(y)).copy()
    usable = np.flatnonzero(kept)
    held = np.sort(random.permutation(usable)[: math.ceil(share * len(usable))])
    if len(held) == len(usable):
        raise FitlineError("Too few rows are left to train on. Lower validation_fraction.")
    x, y, held_weights = x[held], y[held], kept[held]
    spread = held_weights @ (y - np.average(y, weights=held_weights)) ** 2 or 1.0
    kept[held] = 0
    return kept, lambda fit: float(held_weights @ (y - fit.predict(x)) ** 2 / spread)


def descend_online(
    learner: Learner,
    feed: Feed,
    stopping: EarlyStopping,
    held_out_loss: Callable[[LinearFit], float] | None = None,
) -> Descended:
    """Run rounds of one pass each, or with the automatic rate and rule, of ever more passes.

    Small gains in a growing round mean that little is left, which in a single pass they need not.
    """
    recorder, fit = Recorder(), learner.model()
    recorder.add(0, as_weights(fit), math.nan)
    grows = learner.is_automatic and stopping.tolerance == "auto" and stopping.passes > 1
    patience = stopping.patience or (2 if grows else 5)
    least = max(1, min(LEAST_ROWS_IN_A_ROUND // feed.rows, MOST_FIRST_PASSES))
    done = stalls = 0
    first = best = math.inf
    converged = False
    while done < stopping.passes and not converged:
        passes = min(max(least, done // 3) if grows else 1, stopping.passes - done)
        loss, done = feed.give(passes), done + passes
        learner.catch_up()
        fit = learner.model()
        if not loss < math.inf:
            break
        loss = (feed.loss_of(fit) if grows else loss) + learner.penalty(fit.coefficients)
        recorder.add(learner.steps, as_weights(fit), loss)
        loss = held_out_loss(fit) if held_out_loss else loss
        first = loss if first == math.inf else first
        if isinstance(stopping.tolerance, str):
            converged = loss <= 1e-26 * first
            stalls = stalls + 1 if loss * (1 + _RELATIVE_TOLERANCE) >= best else 0
            best = best if stalls else loss
        elif stopping.tolerance is not None:
            stalls = stalls + 1 if loss > best - stopping.tolerance else 0
            best = min(best, loss)
        if stalls >= patience:
            converged = not (stopping.slows_down and learner.rate > 1e-6)
            learner.rate, stalls = learner.rate / (1 if converged else 5), 0
    learner.check_divergence(feed.rows)
    # An exact fit is approached for ever, so it counts once the loss has all but vanished.
    converged = converged or best <= 1e-8 * first < math.inf
    return Descended(fit, recorder.history(), learner.rate, done, converged)
