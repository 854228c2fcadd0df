"""Faults of a final model that its held-out error does not show, and that bar it from the pick."""

from collections.abc import Sequence

import numpy as np

from fitline.evaluation.metrics import Metrics
from fitline.evaluation.ranking import Ranking
from fitline.models.method import Fitted
from fitline.training.training_set import TrainingSet
from fitline.wording import listed, number

_WORSE_WHEN_SEEN = 2.0
"""A sound model does better on rows that it has seen, or at worst about as well."""
_CANCELLATION = 1000.0
"""The sizes of a line's terms over the target's. Rounding new rows to four digits then swamps the
prediction. Longley's data, a byword for collinearity, have 6."""


def flaws(
    training: TrainingSet,
    ranking: Ranking,
    fits: dict[int, Fitted],
    on_training: Sequence[Metrics],
) -> dict[int, str]:
    """For each flawed one of the `fits`, a clause that says what is wrong."""
    found = {}
    if ranking.total.count == training.count and not training.dataset.plan.in_time_order:
        found = {
            model: f"fitted to every row, it has an RMSE of {number(seen)} on those very rows"
            for model in fits
            if (seen := on_training[model].rmse) > _WORSE_WHEN_SEEN * ranking.rmse[model]
            and seen > ranking.rounding
        }
    fragile = {model: names for model, fit in fits.items() if (names := _cancelling(training, fit))}
    if not (sound := [model for model in fits if model not in found and model not in fragile]):
        return {}
    for model, names in fragile.items():
        # If it is clearly ahead, the small differences between those columns are the signal.
        if not ((gap := ranking.gap(ranking.order(sound)[0], model)).clear and gap.rmse > 0):
            found[model] = (
                f"its slopes for {listed(names, most=4)} are huge and cancel, so that rounding "
                "new rows would ruin its predictions"
            )
    return found


def _cancelling(training: TrainingSet, fit: Fitted) -> list[str]:
    """As when a total is the sum of its parts but for rounding. A number's powers always cancel."""
    summary, design = training.summary, training.design
    if not (line := fit.as_linear()) or design.degree > 1:
        return []
    sizes = np.abs(line.coefficients) * summary.x_sd
    if sizes.sum() <= _CANCELLATION * np.sqrt(summary.yy[0] / summary.weight):
        return []
    return list(
        dict.fromkeys(design.owners[c].source for c in np.flatnonzero(sizes > sizes.max() / 20))
    )
