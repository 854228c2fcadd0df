"""A fitted model with all that it needs to predict from a table, and its file."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.evaluation.intervals import Calibration
from fitline.evaluation.metrics import Metrics
from fitline.execution.files import PathLike
from fitline.linear.summary.maps import LinearMap
from fitline.models import registry
from fitline.models.method import Chosen, Equation, Fitted
from fitline.models.scoring import FoldModels
from fitline.predicting.archive import read_archive, write_archive
from fitline.predicting.format import CHECKPOINT
from fitline.predicting.jackknife import Jackknife
from fitline.tables.design.design import Design
from fitline.training.columns import beyond_range


@dataclass(frozen=True)
class Card:
    """What a model is and how it did."""

    name: str
    target: str
    rows: int
    """How many it learned from."""
    validation: str
    """How the held-out rows were chosen."""
    held_out: Metrics | None
    training: Metrics | None
    findings: tuple[str, ...] = ()
    weights: str | None = None
    """The column that weighted the rows."""


@dataclass(frozen=True)
class Predictor:
    card: Card
    design: Design
    preparation: LinearMap
    fitted: Fitted
    calibration: Calibration | None = None
    jackknife: Jackknife[Fitted] | None = None

    def __post_init__(self) -> None:
        trends = self.calibration.spread.trends if self.calibration else ()
        if any(not -1 <= trend.column < len(self.design.names) for trend in trends):
            raise ValueError("the calibration is for other columns")

    @property
    def title(self) -> str:
        return registry.method(self.card.name).title

    @property
    def settings(self) -> Chosen:
        return self.fitted.settings(self.design)

    @property
    def equation(self) -> Equation | None:
        return self.fitted.equation(self.design)

    def predict(self, x: Floats) -> Floats:
        """From rows as the design encodes them."""
        prediction: Floats = FoldModels(self.preparation, (self.fitted,), ()).predict(x)[0]
        return prediction

    def columns(self, x: Floats, interval: float | None) -> dict[str, Floats]:
        """`prediction` and, given an interval's level, `lower` and `upper`."""
        prediction = self.predict(x)
        if interval is None:
            return {"prediction": prediction}
        doubt = np.zeros(len(x))
        # No held-out row says how large errors are out there, but the refits drift apart.
        if self.jackknife and (beyond := beyond_range(self.design, x)).any():
            doubt[beyond] = self.jackknife.margin(self.jackknife.predict(x[beyond]), interval)
        lower, upper = self.calibrated(interval).bounds(x, prediction, interval, doubt)
        return {"prediction": prediction, "lower": lower, "upper": upper}

    def calibrated(self, level: float) -> Calibration:
        if self.calibration is None:
            raise FitlineError(
                "This model has no held-out errors to set intervals by. Leave out --interval, or "
                "make the model with fitline fit --save."
            )
        self.calibration.check(level)
        return self.calibration


def save_predictor(predictor: Predictor, path: PathLike, **more: object) -> None:
    write_archive(path, replace(predictor, fitted=predictor.fitted.for_saving()), **more)


def load_predictor(path: PathLike) -> Predictor:
    with read_archive(path) as archive:
        archive.record.pop(CHECKPOINT, None)
        (name,) = registry.model_names([archive.read(archive.record["card"], Card).name])
        return archive.read(archive.record, Predictor, {Fitted: registry.method(name).fitted})
