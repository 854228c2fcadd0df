"""A fitted model as users hold it: `Model`, `load` and `show`."""

import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from io import BytesIO
from typing import Any, NamedTuple, Unpack, overload

import numpy as np

from fitline.api.docstrings import documented
from fitline.api.inference import Statistics
from fitline.api.options import ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.arrays import Floats
from fitline.errors import FitlineError, FitlineWarning
from fitline.evaluation.metrics import Metrics
from fitline.execution.files import PathLike, check_output
from fitline.models.method import Chosen
from fitline.models.part_records import PartEffect
from fitline.predicting.model import Predictor, load_predictor, save_predictor
from fitline.predicting.prediction import Predictions
from fitline.predicting.single_row import PlainRowPredictor
from fitline.study.options import check_share
from fitline.views.document import Document
from fitline.views.text import model as view
from fitline.wording import counted


@documented
class Intervals(NamedTuple):
    """Predictions with their intervals, as `Model.predict` returns them.

    Attributes
    ----------
    prediction : numpy.ndarray
        One for each row.
    lower : numpy.ndarray
        The lower end of each row's interval.
    upper : numpy.ndarray
        The upper end.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> intervals = model.predict(ads, interval=0.9)
    >>> prediction, lower, upper = intervals
    >>> bool(np.all((lower < prediction) & (prediction < upper)))
    True
    """

    prediction: Floats
    lower: Floats
    upper: Floats


@documented
class Model(Shown):
    """A fitted model that carries its columns and their preparation.

    Models come from `fit`, `learn` and `load`. A model displays its equation and settings.
    Its pickle holds just what `save` would write.

    Attributes
    ----------
    predictor : Predictor
        The record behind the model. It is for fitline's own use, and may change.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> model.name, model.target, model.features
    ('ols', 'sales', ['tv', 'radio'])
    >>> round(model.intercept)
    5
    """

    def __init__(
        self,
        predictor: Predictor,
        files: Iterable[PathLike] = (),
        calibrate: Callable[[], Predictor] | None = None,
    ) -> None:
        self.predictor = predictor
        self._files, self._calibrate = tuple(files), calibrate

    def __getstate__(self) -> bytes:
        """A pickle holds the model file alone: `_calibrate` would bring the training rows."""
        save_predictor(self.with_intervals, file := BytesIO())
        return file.getvalue()

    def __setstate__(self, file: bytes) -> None:
        self.predictor = load_predictor(BytesIO(file))
        self._files, self._calibrate = (), None

    @cached_property
    def with_intervals(self) -> Predictor:
        """`predictor` with what intervals need, which a new model works out on first use."""
        return self._calibrate() if self._calibrate else self.predictor

    @cached_property
    def _single_rows(self) -> PlainRowPredictor:
        return PlainRowPredictor(self.predictor)

    @property
    def name(self) -> str:
        """The kind of model, such as ``"ols"``."""
        return self.predictor.card.name

    @property
    def target(self) -> str:
        """The column that it predicts."""
        return self.predictor.card.target

    @property
    def features(self) -> list[str]:
        """The columns that it needs."""
        return list(self.predictor.design.sources)

    @property
    def settings(self) -> Chosen:
        """What tuning chose or the user fixed, as a dict with keys such as ``"k"``."""
        return self.predictor.settings

    @property
    def held_out(self) -> Metrics | None:
        """The `mse`, `rmse`, `mae`, `max_error` and `r2` on unseen rows, or ``None`` if unknown."""
        return self.predictor.card.held_out

    @property
    def training(self) -> Metrics | None:
        """The same metrics as `held_out`, on the rows that it learned from."""
        return self.predictor.card.training

    @property
    def intercept(self) -> float | None:
        """The equation's constant, or ``None`` for a model with no equation."""
        equation = self.predictor.equation
        return equation.intercept if equation else None

    @property
    def coefficients(self) -> dict[str, float] | None:
        """Each term's coefficient in the data's units, or ``None`` with no equation."""
        equation = self.predictor.equation
        return equation.coefficients if equation else None

    @property
    def parts(self) -> dict[str, PartEffect]:
        """The curves, levels' effects and surfaces of ``smooth`` by name, largest first.

        Each has a `size`, `axes`, the `effect` along them, and its band from `lower` to `upper`.
        """
        return {part.name: part for part in self.predictor.parts}

    @overload
    def predict(
        self, data: Any, *, interval: None = None, **reading: Unpack[ReadKeywords]
    ) -> Floats: ...
    @overload
    def predict(
        self, data: Any, *, interval: float, **reading: Unpack[ReadKeywords]
    ) -> Intervals: ...
    @documented
    def predict(
        self, data: Any, *, interval: float | None = None, **reading: Unpack[ReadKeywords]
    ) -> Floats | Intervals:
        """Predict each row of a file or table. Columns are matched by name.

        One row may be a dict, which takes microseconds if its values are plain numbers, labels and
        dates. What was filled in, or never seen in training, comes as a `FitlineWarning`.

        Parameters
        ----------
        interval : float, optional
            The level of a prediction interval for each row, such as 0.95.

        Returns
        -------
        numpy.ndarray or Intervals
            The predictions or, given `interval`, three arrays: ``prediction, lower, upper``.

        Examples
        --------
        $ads
        >>> model = fitline.fit(ads, "sales", models="ols").best
        >>> new = pl.DataFrame({"tv": [2.0, 6.0], "radio": [5.0, 5.0]})
        >>> model.predict(new).round()
        array([21., 33.])
        """
        is_one_row = type(data) is dict and interval is None and not reading
        if is_one_row and (found := self._single_rows.predict(data)):
            warn(found[1])
            return found[0]
        check_share("--interval", interval, example=0.95)
        predictor = self.predictor if interval is None else self.with_intervals
        predictions = Predictions(predictor, data, read_options(reading), interval=interval)
        batches = [columns.values() for columns, _ in predictions.batches()]
        values = [np.concatenate(column) for column in zip(*batches, strict=True)]
        warn(predictions.notices)
        return values[0] if interval is None else Intervals(*values)

    @documented
    def summary(self, level: float = 0.95) -> Statistics:
        """Standard errors, tests and intervals, for a least-squares model.

        Parameters
        ----------
        level : float, default 0.95
            The level of the coefficients' intervals.

        Returns
        -------
        Statistics
            Tables per term and for the whole model.

        Examples
        --------
        $ads
        >>> model = fitline.fit(ads, "sales", models="ols").best
        >>> bool(model.summary().terms.p.max() < 0.001)
        True
        """
        inference = self.predictor.fitted.inference
        if inference is None:
            raise FitlineError(
                f"The model {self.name} has no standard errors: the usual ones hold only for ols "
                "and the unpenalised generalised linear models, with more rows than terms."
            )
        return Statistics(inference, level)

    @documented
    def save(self, path: PathLike) -> None:
        """Write the model to a file, which appears whole or not at all.

        A model that holds training rows, as kNN does, says so in a `FitlineWarning`.

        Parameters
        ----------
        path : path
            The file to write, by custom ending in .fitline.

        Examples
        --------
        $ads
        >>> model = fitline.fit(ads, "sales", models="ols").best
        >>> model.save("sales.fitline")
        """
        check_output(path, self._files)
        save_predictor(self.with_intervals, path)
        if rows := self.predictor.fitted.stored_rows():
            held = f"The saved {self.name} model contains its {counted(rows, 'training row')}."
            warn([f"{held} Share it only with those who may see the data."])

    def document(self) -> Document:
        return view.model_document(self.predictor)

    def _record(self) -> dict[str, object]:
        card = self.predictor.card
        about = {"model": card.name, "target": card.target, "features": self.features}
        learned = {"rows": {"used": card.rows}, "validation": card.validation}
        return {**about, **learned, **view.model_record(self.predictor)}


@documented
def load(path: PathLike) -> Model:
    """Open a saved model. The file holds numbers and text only; no code in it is ever run.

    Parameters
    ----------
    path : path
        A file written by `Model.save`, or by the option `save` of `fit` or `learn`.

    Returns
    -------
    Model
        The model, which predicts as it did when it was saved.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models="ols", save="sales.fitline")
    >>> fitline.load("sales.fitline").features
    ['tv', 'radio']
    """
    return Model(load_predictor(path))


@documented
def show(model: Model | PathLike) -> Model:
    """Give a model, which displays its equation, coefficient table and settings.

    Returns
    -------
    Model
        The model given, or the one in the file.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> "sales =" in str(fitline.show(model))
    True
    """
    return model if isinstance(model, Model) else load(model)


def warn(notices: Iterable[str]) -> None:
    for notice in notices:
        warnings.warn(notice, FitlineWarning, stacklevel=3)
