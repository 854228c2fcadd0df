"""A model refitted without each part of its rows, which shows how far its answers could be off."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from fitline.arrays import Floats
from fitline.evaluation.chance import t_quantile
from fitline.linear.summary.maps import LinearMap
from fitline.models.method import Fitted
from fitline.models.scoring import FoldModels

F_co = TypeVar("F_co", bound=Fitted, covariant=True)


@dataclass(frozen=True)
class Jackknife(Generic[F_co]):
    preparations: tuple[LinearMap, ...]
    fits: tuple[F_co, ...]
    share: float = 1.0
    """Of the model's rows that took part, where its variance falls in step with their number."""

    def __post_init__(self) -> None:
        if not (len(self.preparations) == len(self.fits) > 1 and 0 < self.share <= 1):
            raise ValueError("a jackknife needs several refits")

    def predict(self, x: Floats) -> Floats:
        """A row of predictions for each refit, from rows as the design encodes them."""
        pairs = zip(self.preparations, self.fits, strict=True)
        return np.vstack([FoldModels(preparation, (fit,)).predict(x) for preparation, fit in pairs])

    def margin(self, answers: Floats, level: float) -> Floats:
        """Half the width of an interval, given each refit's answer along the first axis."""
        freedom = len(self.fits) - 1
        error = np.sqrt(freedom * self.share * answers.var(axis=0))
        return np.asarray(t_quantile(freedom, level) * error)
