"""Using a model: `Model`, `load`, `predict`, `evaluate` and `show`."""

import sys
import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, Unpack, overload

import numpy as np
import polars as pl

from fitline.api.inference import Statistics
from fitline.api.options import ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.arrays import Floats
from fitline.errors import FitlineError, FitlineWarning
from fitline.evaluation.metrics import Metrics
from fitline.execution.cluster import engine_for
from fitline.execution.files import PathLike, check_output
from fitline.models.method import Chosen
from fitline.predicting.model import Predictor, load_predictor, save_predictor
from fitline.predicting.prediction import Predictions, Score, score_new_rows
from fitline.study.options import check_share
from fitline.tables.write import check_format, write_table
from fitline.views.document import Document, printable
from fitline.views.text import model as view
from fitline.wording import counted


class Intervals(NamedTuple):
    prediction: Floats
    lower: Floats
    upper: Floats


class Model(Shown):
    """A fitted model that carries its columns and their preparation."""

    def __init__(
        self,
        predictor: Predictor,
        files: Iterable[PathLike] = (),
        calibrate: Callable[[], Predictor] | None = None,
    ) -> None:
        self.predictor = predictor
        self._files, self._calibrate = tuple(files), calibrate

    @cached_property
    def with_intervals(self) -> Predictor:
        """The predictor with what intervals need, which a new model works out on first use."""
        return self._calibrate() if self._calibrate else self.predictor

    @property
    def name(self) -> str:
        return self.predictor.card.name

    @property
    def target(self) -> str:
        return self.predictor.card.target

    @property
    def features(self) -> list[str]:
        return list(self.predictor.design.sources)

    @property
    def settings(self) -> Chosen:
        """What tuning chose or the user fixed, such as `{"k": 9}`."""
        return self.predictor.settings

    @property
    def held_out(self) -> Metrics | None:
        return self.predictor.card.held_out

    @property
    def training(self) -> Metrics | None:
        return self.predictor.card.training

    @property
    def intercept(self) -> float | None:
        """`None` for a model with no equation, as is `coefficients`."""
        equation = self.predictor.equation
        return equation.intercept if equation else None

    @property
    def coefficients(self) -> dict[str, float] | None:
        equation = self.predictor.equation
        return equation.coefficients if equation else None

    @overload
    def predict(
        self, data: Any, *, interval: None = None, **reading: Unpack[ReadKeywords]
    ) -> Floats: ...
    @overload
    def predict(
        self, data: Any, *, interval: float, **reading: Unpack[ReadKeywords]
    ) -> Intervals: ...
    def predict(
        self, data: Any, *, interval: float | None = None, **reading: Unpack[ReadKeywords]
    ) -> Floats | Intervals:
        """A prediction for each row of a file or table. Columns are matched by name.

        Given a level such as `interval=0.95`, three arrays: `prediction, lower, upper`.
        """
        check_share("--interval", interval, example=0.95)
        predictor = self.predictor if interval is None else self.with_intervals
        predictions = Predictions(predictor, data, read_options(reading), interval=interval)
        batches = [columns.values() for columns in predictions.columns()]
        values = [np.concatenate(column) for column in zip(*batches, strict=True)]
        warn(predictions.notices)
        return values[0] if interval is None else Intervals(*values)

    def summary(self, level: float = 0.95) -> Statistics:
        """Standard errors, tests and intervals, for a least-squares model."""
        inference = self.predictor.fitted.statistics()
        if inference is None:
            raise FitlineError(
                f"The model {self.name} has no standard errors: the usual ones hold only for ols, "
                "with more rows than terms."
            )
        return Statistics(inference, level)

    def save(self, path: PathLike) -> None:
        check_output(path, self._files)
        save_predictor(self.with_intervals, path)
        if rows := self.predictor.fitted.stored_rows():
            warn(
                [
                    f"The saved {self.name} model contains its {counted(rows, 'training row')}. "
                    "Share it only with those who may see the data."
                ]
            )

    def document(self) -> Document:
        return view.model_document(self.predictor)

    def _record(self) -> dict[str, object]:
        card = self.predictor.card
        about = {"model": card.name, "target": card.target, "features": self.features}
        learned = {"rows": {"used": card.rows}, "validation": card.validation}
        return {**about, **learned, **view.model_record(self.predictor)}


class Evaluation(Shown):
    """A model's five metrics on new rows."""

    def __init__(self, predictor: Predictor, score: Score) -> None:
        self.metrics = score.metrics
        self._predictor, self._score = predictor, score

    @property
    def notices(self) -> tuple[str, ...]:
        return self._score.notices

    def document(self) -> Document:
        return view.score_document(self._predictor, self._score)

    def _record(self) -> dict[str, object]:
        card, score = self._predictor.card, self._score
        rows = {"read": score.rows_read, "used": score.rows_used}
        return {"model": card.name, "target": card.target, "rows": rows, "metrics": score.metrics}


def load(path: PathLike) -> Model:
    """Open a saved model. The file holds numbers and text only; no code in it is ever run."""
    return Model(load_predictor(path))


def show(model: Model | PathLike) -> Model:
    """The model, which displays its equation, coefficient table and settings."""
    return model if isinstance(model, Model) else load(model)


def predict(
    model: Model | PathLike,
    data: Any,
    *,
    output: PathLike | None = None,
    interval: float | None = None,
    cluster: Any = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame | None:
    """Every row of `data` in order, with `prediction` and, given a level, `lower` and `upper`.

    With `output` the rows stream to that .csv, .parquet or .xlsx file, or for "-" to standard
    output, and nothing is returned.
    """
    check_share("--interval", interval, example=0.95)
    path = None if output == "-" else output
    check_format(path)
    predictor = show(model).predictor if interval is None else show(model).with_intervals
    with engine_for(cluster, in_runs=False) as engine:
        predictions = Predictions(
            predictor, data, read_options(reading), engine, interval, with_cells=True
        )
        if path is not None:
            models = [] if isinstance(model, Model) else [model]
            check_output(path, [*predictions.table.files, *models])
        rows = pl.concat(predictions.frames()) if output is None else None
        if rows is None:
            frames = predictions.frames()
            if path is None and sys.stdout.isatty():
                frames = map(_for_terminal, frames)
            write_table(frames, path, from_text=predictions.table.is_text)
    warn(predictions.notices)
    return rows


def _for_terminal(frame: pl.DataFrame) -> pl.DataFrame:
    cells = pl.col(pl.String, pl.Categorical).cast(pl.String).map_elements(printable, pl.String)
    return frame.with_columns(cells).rename(printable)


def evaluate(
    model: Model | PathLike, data: Any, *, cluster: Any = None, **reading: Unpack[ReadKeywords]
) -> Evaluation:
    """Score a model on rows whose target is known."""
    predictor = show(model).predictor
    with engine_for(cluster) as engine:
        return Evaluation(predictor, score_new_rows(predictor, data, read_options(reading), engine))


def warn(notices: Iterable[str]) -> None:
    for notice in notices:
        warnings.warn(notice, FitlineWarning, stacklevel=3)
