"""What every model provides. Nothing outside `models/` asks which model it is dealing with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.linear.fits import LinearFit
from fitline.linear.glm.reweighting import Deviances
from fitline.linear.ols.inference import Inference
from fitline.models.expression import Equation, Expression, Sum, Summand
from fitline.models.settings import Option, Parameter, Settings

if TYPE_CHECKING:
    from fitline.tables.design.design import Design
    from fitline.training.training_set import TrainingSet

Chosen: TypeAlias = dict[str, bool | int | float | str | dict[str, float] | None]
"""What a fit settled on, as users see it: `{"k": 9}`, `{"lambda": 0.1}`."""


SQUARED_ERROR, HUBER_LOSS, DEVIANCE = "squared error", "Huber's loss", "deviance"


class Fitted(ABC):
    """A fitted model on the prepared columns of a design.

    Subclasses are frozen dataclasses whose fields are what a model file holds: numbers, text,
    arrays, and tuples, dicts and dataclasses of these. Anything else is a cached property.
    """

    inference: Inference | None = None
    """Standard errors and tests, for a model that was neither penalised nor selected."""
    deviances: Deviances | None = None
    """Of the training rows, for a model that minimises the deviance."""
    warnings: tuple[str, ...] = ()
    """The `notices` of a model that words them as it is fitted."""

    @abstractmethod
    def predict(self, x: Floats) -> Floats: ...

    @abstractmethod
    def settings(self, design: Design) -> Chosen: ...

    def as_linear(self) -> LinearFit | None:
        """The model as a line in the prepared columns, if it is one."""
        return None

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression | None:
        """The prediction in terms of the prepared `columns`, if it can be written down."""
        return None

    def equation(self) -> Equation | None:
        """For a model whose equation is not simply the sum at the heart of its `expression`."""
        return None

    def extremes(self, x: Floats) -> Floats | None:
        """For a model whose curves may be held at the edges of the data, two rows of predictions:
        with every curve held, and with every curve going on. Intervals take in both."""
        return None

    def held(self, x: Floats) -> Bools:
        """The rows whose prediction is held short of what the model's equation or curves give."""
        return np.zeros(len(x), bool)

    def line_rows(self, x: Floats) -> Floats:
        """The rows as `inference` takes them, for a model that makes columns of its own."""
        return x

    def support(self) -> tuple[float, float]:
        """The range that the model allows the target, which no interval leaves."""
        return -np.inf, np.inf

    def link_slopes(self, x: Floats, predictions: Floats) -> Floats:
        """How fast each prediction moves with the line that `inference` describes."""
        return np.ones(len(predictions))

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        """Sentences on what the model found, given the same method's fit in each fold."""
        return ()

    def notices(self) -> tuple[str, ...]:
        """What the user must know however the model ranks, such as that it used a sample."""
        return self.warnings

    def scoring_limit(self) -> int | None:
        """For a model that is slow to predict, the most rows that it should be scored on."""
        return None

    def stored_rows(self) -> int:
        """How many training rows the model contains."""
        return 0

    def nearest_rows(self, x: Floats, count: int) -> Ints | None:
        """For a model that goes by near training rows, where the nearest were in the input."""
        return None

    def for_saving(self) -> Fitted:
        """The model with everything that it needs in its own fields."""
        return self

    def drop_caches(self) -> None:
        """Free what predicting has built, such as a search index. It is built again on demand."""
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                vars(self).pop(name, None)


@dataclass(frozen=True)
class FittedLine(Fitted):
    line: LinearFit
    chosen: Chosen

    def predict(self, x: Floats) -> Floats:
        return self.line.predict(x)

    def settings(self, design: Design) -> Chosen:
        return self.chosen

    def as_linear(self) -> LinearFit | None:
        return self.line

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression:
        slopes = self.line.coefficients.tolist()
        terms = (Summand(design.names[j], slopes[j], columns[j]) for j in self.term_columns())
        return Sum(float(self.line.intercept), tuple(terms))

    def term_columns(self) -> Iterable[int]:
        """The columns that the equation lists. Any other has a coefficient of 0."""
        return range(len(self.line.coefficients))


@dataclass(frozen=True)
class Sweep:
    """One fit for each value of a method's parameter."""

    predict: Callable[[Floats], Floats]
    """Prepared rows to predictions, with a column for each value."""
    coefficients: Floats | None = None
    """For linear methods, a row of coefficients for each value, in the data's units."""


class Method(ABC):
    """A way to fit a model. Several threads may call one method at once."""

    title: str
    """For sentences: "ridge regression"."""
    fitted: type[Fitted]
    """The class that `fit` returns and a model file is read into."""
    fitted_from_formula: type[Fitted] | None = None
    """The same for a fit of `Settings.formula`, if the method takes one."""
    options: tuple[Option[Any], ...] = ()
    """What a user may fix."""
    parameter: Parameter | None = None
    """What `tune` varies by default: one of `options`, or the design's degree."""
    loss = SQUARED_ERROR
    """What fitting minimises, apart from any penalty."""
    refits_quickly = False
    """A fit at a given value of its parameter neither searches nor iterates."""
    learns_from_sample = False
    """It learns from `TrainingSet.sample`, which should therefore be large."""
    needs_timeline = False
    """It follows a series from its last rows. See `Ranking.pick_forward`."""
    is_baseline = False
    """It is there to be beaten."""
    only_if_clearly_best = False
    """In the default comparison it is shown only when it wins beyond doubt."""

    @abstractmethod
    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        """Tune what `settings` leaves open, then fit, using nothing but `training`."""

    def applies(self, training: TrainingSet) -> bool:
        """Whether the table is of the kind that this method is for. If not, nothing is said."""
        return not self.needs_timeline or training.design.timeline is not None

    def objection(self, training: TrainingSet) -> str | None:
        """A sentence on why the default comparison should leave this method out, if it should."""
        return None

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        """Values of `parameter` that are worth trying, in rising order."""
        return np.empty(0)

    def sweep(self, training: TrainingSet, settings: Settings, values: Floats) -> Sweep:
        """A fit at each value of `parameter`. A method that can share the work overrides this."""
        parameter = self.parameter
        assert parameter
        fits = [self.fit(training, settings.fixing(parameter, parameter.exact(v))) for v in values]
        return Sweep(lambda x: np.column_stack([fit.predict(x) for fit in fits]))
