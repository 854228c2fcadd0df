"""A fitted model with all that it needs to predict from a table, and its file."""

from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.evaluation.intervals import Calibration
from fitline.evaluation.metrics import Metrics
from fitline.execution.files import PathLike
from fitline.linear.ols.intervals import classical_intervals
from fitline.linear.summary.maps import LinearMap
from fitline.models import registry
from fitline.models.expression import (
    Equation,
    Expression,
    IsLevel,
    Sum,
    Summand,
    call,
    finite_or_none,
    prepared_columns,
)
from fitline.models.forecast.history import TimeReader
from fitline.models.method import Chosen, Fitted
from fitline.models.part_records import PartEffect
from fitline.models.scoring import UNBOUNDED, Bounds, FoldModels
from fitline.predicting import widening
from fitline.predicting.archive import read_archive, write_archive
from fitline.predicting.format import CHECKPOINT
from fitline.predicting.jackknife import Jackknife
from fitline.predicting.subjects import KnownSubjects
from fitline.tables.design.design import Design
from fitline.tables.design.surprises import Surprises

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
    known_subjects: Metrics | None = None
    """Where `held_out` is for new subjects, the error on further rows of known ones."""
    formula: str | None = None
    readable: tuple[str, float] | None = None
    """For a model with no expression, the best compared one that has one, and its held-out RMSE."""


@dataclass(frozen=True)
class Predictor:
    card: Card
    design: Design
    preparation: LinearMap
    fitted: Fitted
    calibration: Calibration | None = None
    jackknife: Jackknife[Fitted] | None = None
    bounds: Bounds = UNBOUNDED
    subjects: KnownSubjects | None = None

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
        found = self.fitted.expression(self.design, prepared_columns(self.design, self.preparation))
        if found is not None and self.subjects and self.subjects.effects.any():
            block, effects = self.subjects.block, self.subjects.effects.tolist()
            own = (
                Summand(f"{block.source}={label}", effects[place], IsLevel(block, place, 0.0))
                for place, label in enumerate(block.levels)
            )
            found = call("add", self._bounded(found), Sum(0.0, tuple(own)))
        return None if found is None else self._bounded(found)

    def _bounded(self, value: Expression) -> Expression:
        return value if self.bounds == UNBOUNDED else call("bound", value, *self.bounds)

    @cached_property
    def equation(self) -> Equation | None:
        if own := self.fitted.equation():
            floor, ceiling = (finite_or_none(float(end)) for end in self.bounds)
            own = replace(own, floor=floor) if own.floor is None else own
            return replace(own, ceiling=ceiling) if own.ceiling is None else own
        expression = self.expression()
        return None if expression is None else Equation.of(expression)

    @property
    def response(self) -> str:
        """The left side of the equation: the target, or the likes of `log(price)`."""
        return (self.equation.response if self.equation else "{}").replace("{}", self.card.target)

    @property
    def parts(self) -> tuple[PartEffect, ...]:
        return self.equation.parts if self.equation else ()

    def predict(self, x: Floats) -> Floats:
        """From rows as the design encodes them."""
        alone = FoldModels(self.preparation, (self.fitted,), bounds=self.bounds)
        return np.asarray(alone.predict(x)[0])

    def predicted(
        self, x: Floats, subjects: Ints | None, surprises: Surprises
    ) -> tuple[Floats, Surprises]:
        """With the effects of the subjects at these places, and with what the model held back."""
        prediction = self.predict(x)
        if not self.fitted.as_linear():
            held, undefined = self.fitted.held(self.preparation.apply(x)), np.isnan(prediction)
            surprises = replace(surprises, held=int(held.sum()), undefined=int(undefined.sum()))
        if self.subjects and subjects is not None:
            effects = np.where(subjects >= 0, self.subjects.effects[subjects.clip(0)], 0)
            prediction = np.clip(prediction + effects, *self.bounds)
        return prediction, surprises

    def columns(
        self, frame: pl.DataFrame, interval: float | None = None
    ) -> tuple[dict[str, Floats], Surprises]:
        """`prediction` and, given a level, `lower` and `upper`; and what was new in the rows."""
        x = self.design.encode(frame)
        places = self.subjects.places(frame) if self.subjects else None
        prediction, surprises = self.predicted(x, places, self.design.surprises(frame))
        if interval is None:
            return {"prediction": prediction}, surprises
        ends = self._interval(self.calibrated(interval), frame, x, prediction, interval)
        if self.subjects and places is not None and (known := places >= 0).any():
            own = self._interval(self.subjects.calibration, frame, x, prediction, interval)
            ends = np.where(known, own, ends)
        lower, upper = ends.clip(*self.bounds).clip(*self.fitted.support())
        return {"prediction": prediction, "lower": lower, "upper": upper}, surprises

    def _interval(
        self,
        calibration: Calibration,
        frame: pl.DataFrame,
        x: Floats,
        prediction: Floats,
        level: float,
    ) -> Floats:
        design, times = self.design, self.design.time_sources
        doubt, scale = np.zeros(len(x)), np.ones(len(x))
        if calibration.widens:
            subject = self.subjects.block.source if self.subjects else None
            doubt = widening.unseen_margin(design, frame, self.predict, level, subject)
        if calibration.is_classical and (inference := self.fitted.inference):
            prepared = self.preparation.apply(x)
            table = classical_intervals(inference, self.fitted.line_rows(prepared), level)
            margin = np.hypot((table.prediction_upper - table.prediction_lower) / 2, doubt)
            is_line = (self.fitted.link_slopes(prepared, prediction) == 1).all()
            if is_line and not inference.layout.absorbed and np.isfinite(margin).all():
                return np.array([prediction - margin, prediction + margin])
        if horizon := calibration.horizon:
            scale = horizon.scale(TimeReader.of(design).steps(x) - horizon.end, prediction)
        # No held-out row says how large errors are out there, but the refits drift apart.
        beyond = np.flatnonzero(widening.outside(design, x, _CLEARLY, times))
        if self.jackknife and len(beyond):
            drift = self.jackknife.margin(self.jackknife.predict(x[beyond]), level)
            doubt[beyond] = np.hypot(doubt[beyond], drift)
        ends = np.array(calibration.bounds(x, prediction, level, doubt, scale))
        past = np.flatnonzero(widening.outside(design, x, 0.0, times))
        if calibration.widens and len(past) and not self.fitted.as_linear():
            # Nobody knows whether a curve goes on out there, so the interval takes in both.
            courses = self.fitted.extremes(self.preparation.apply(x[past]))
            if courses is None:
                courses = widening.held_and_onward(design, x[past], self.predict, times)
            gaps = courses - self.predict(x[past])
            # With the courses far apart, each can be missed on its outer side alone.
            apart = past[np.ptp(gaps, axis=0) > np.diff(ends[:, past], axis=0)[0] / 2]
            if level > 0.5 and len(apart):
                given = x[apart], prediction[apart], 2 * level - 1, doubt[apart], scale[apart]
                ends[:, apart] = calibration.bounds(*given)
            ends[:, past] += [gaps.min(axis=0, initial=0), gaps.max(axis=0, initial=0)]
        return ends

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
        card = archive.read(archive.record["card"], Card)
        method = registry.method(registry.model_names([card.name])[0])
        fitted = (card.formula and method.fitted_from_formula) or method.fitted
        return archive.read(archive.record, Predictor, {Fitted: fitted})
