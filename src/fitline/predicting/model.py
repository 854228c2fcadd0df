"""A fitted model with all that it needs to predict from a table, and its file."""

from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.errors import FitlineError
from fitline.evaluation.intervals import Calibration
from fitline.evaluation.metrics import Metrics
from fitline.execution.files import PathLike
from fitline.linear.summary.maps import LinearMap
from fitline.models import registry
from fitline.models.expression import Equation, Expression, prepared_columns
from fitline.models.method import Chosen, Fitted
from fitline.models.scoring import FoldModels
from fitline.predicting.archive import read_archive, write_archive
from fitline.predicting.format import CHECKPOINT
from fitline.predicting.jackknife import Jackknife
from fitline.tables.design.design import Design

_CLEARLY = 0.1
"""Outside the training range by this share of its width, the refits widen an interval."""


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

    def expression(self) -> Expression | None:
        """The whole prediction, from the table's columns. A model that holds rows has none."""
        return self.fitted.expression(self.design, prepared_columns(self.design, self.preparation))

    @cached_property
    def equation(self) -> Equation | None:
        expression = self.expression()
        return None if expression is None else Equation.of(expression)

    def predict(self, x: Floats) -> Floats:
        """From rows as the design encodes them."""
        prediction: Floats = FoldModels(self.preparation, (self.fitted,)).predict(x)[0]
        return prediction

    def columns(self, x: Floats, interval: float | None) -> dict[str, Floats]:
        """`prediction` and, given an interval's level, `lower` and `upper`."""
        prediction = self.predict(x)
        if interval is None:
            return {"prediction": prediction}
        doubt = np.zeros(len(x))
        # No held-out row says how large errors are out there, but the refits drift apart.
        if self.jackknife and (beyond := self._beyond_range(x)).any():
            doubt[beyond] = self.jackknife.margin(self.jackknife.predict(x[beyond]), interval)
        lower, upper = self.calibrated(interval).bounds(x, prediction, interval, doubt)
        return {"prediction": prediction, "lower": lower, "upper": upper}

    def _beyond_range(self, x: Floats) -> Bools:
        outside = [block.is_outside(x[:, block.start], _CLEARLY) for block in self.design.numbers]
        return np.asarray(np.any([np.zeros(len(x), bool), *outside], axis=0))

    def calibrated(self, level: float) -> Calibration:
        if self.calibration is None:
            raise FitlineError(
                "This model has no held-out errors to set intervals by. Leave out --interval, or "
                "make the model with fitline fit --save."
            )
        self.calibration.check(level)
        return self.calibration


def save_predictor(predictor: Predictor, path: PathLike | BytesIO, **more: object) -> None:
    write_archive(path, replace(predictor, fitted=predictor.fitted.for_saving()), **more)


def load_predictor(path: PathLike | BytesIO) -> Predictor:
    with read_archive(path) as archive:
        archive.record.pop(CHECKPOINT, None)
        (name,) = registry.model_names([archive.read(archive.record["card"], Card).name])
        return archive.read(archive.record, Predictor, {Fitted: registry.method(name).fitted})
