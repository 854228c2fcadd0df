"""Ridge, lasso and elastic net, with λ tuned on the summaries of the inner splits."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.linear.penalized.standardised import (
    best_strength,
    fit_penalized,
    penalized_curve,
    penalized_path,
    penalty_grid,
)
from fitline.models.method import Chosen, Fitted, FittedLine, Method, Sweep
from fitline.models.settings import Option, Parameter, Settings, number_that
from fitline.training.training_set import TrainingSet

PENALTY = Parameter(
    "lambda_",
    "--lambda",
    number_that(lambda value: value >= 0, "a finite number, 0 or more"),
    symbol="λ",
    meaning="the penalty that shrinks coefficients",
    axis="Penalty, λ (more is smoother)",
    is_whole=False,
    smooths=True,
)
L1_RATIO = Option("l1_ratio", "--l1-ratio", number_that(lambda r: 0 <= r <= 1, "from 0 to 1"))


def l1_ratio_of(settings: Settings) -> float:
    return 0.5 if (ratio := settings[L1_RATIO]) is None else ratio


@dataclass(frozen=True)
class FittedPenalized(FittedLine):
    converged: bool = True

    def notices(self) -> tuple[str, ...]:
        stopped = (
            f"The fit with λ = {self.chosen['lambda']:.3g} stopped before it had converged, so its "
            "coefficients are not the best ones. Give a larger --lambda."
        )
        return () if self.converged else (stopped,)


class Penalized(Method):
    fitted = FittedPenalized
    parameter = PENALTY
    refits_quickly = True

    def __init__(self, title: str, l1_ratio: float | None) -> None:
        """Without `l1_ratio`, the user's is taken."""
        self.title, self._fixed_ratio = title, l1_ratio
        self.options = (PENALTY, L1_RATIO) if l1_ratio is None else (PENALTY,)

    def _l1_ratio(self, settings: Settings) -> float:
        return l1_ratio_of(settings) if self._fixed_ratio is None else self._fixed_ratio

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        ratio, strength = self._l1_ratio(settings), settings[PENALTY]
        if strength is None:
            strength = best_strength(training.summary, training.summary_splits(), ratio)
        path = fit_penalized(training.summary, ratio, strength)
        chosen: Chosen = {PENALTY.name: strength}
        if self._fixed_ratio is None:
            chosen["l1_ratio"] = ratio
        return FittedPenalized(path.last, chosen, path.converged)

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
