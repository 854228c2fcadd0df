"""Ridge, lasso and elastic net, with λ tuned on the summaries of the inner splits."""

import numpy as np

from fitline.arrays import Floats
from fitline.linear.penalized.standardised import (
    fit_penalized,
    penalized_curve,
    penalized_path,
    penalty_grid,
    tune_penalized,
)
from fitline.models.method import Chosen, Fitted, FittedLine, Method, Settings, Sweep
from fitline.training.training_set import TrainingSet

_DEFAULT_L1_RATIO = 0.5


class Penalized(Method):
    fitted = FittedLine
    parameter = "lambda"

    def __init__(self, title: str, l1_ratio: float | None) -> None:
        """Without `l1_ratio`, the user's is taken."""
        self.title, self._fixed_ratio = title, l1_ratio
        self.uses = ("penalty", "l1_ratio") if l1_ratio is None else ("penalty",)

    def _l1_ratio(self, settings: Settings) -> float:
        ratios = self._fixed_ratio, settings.l1_ratio, _DEFAULT_L1_RATIO
        return next(ratio for ratio in ratios if ratio is not None)

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        ratio, strength = self._l1_ratio(settings), settings.penalty
        if strength is None:
            line, strength = tune_penalized(training.summary, training.summary_splits(), ratio)
        else:
            line = fit_penalized(training.summary, ratio, strength)
        chosen: Chosen = {"lambda": strength}
        if self._fixed_ratio is None:
            chosen["l1_ratio"] = ratio
        return FittedLine(line, chosen)

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        ratio, splits = self._l1_ratio(settings), training.summary_splits()
        if not splits:
            return np.sort(penalty_grid(training.summary, ratio))
        return np.sort(penalized_curve(training.summary, splits, ratio).values)

    def sweep(self, training: TrainingSet, settings: Settings, values: Floats) -> Sweep:
        path = penalized_path(training.summary, self._l1_ratio(settings), values.astype(float))
        return Sweep(path.predict, path.coefficients)


METHODS: dict[str, Method] = {
    "ridge": Penalized("ridge regression", 0.0),
    "lasso": Penalized("the lasso", 1.0),
    "elasticnet": Penalized("the elastic net", None),
}
