"""What every model provides. Nothing outside `methods/` asks which model it is dealing with."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.linear.fits import LinearFit

if TYPE_CHECKING:
    from fitline.linear.ols.inference import Inference
    from fitline.tables.design.design import Design
    from fitline.training.training_set import TrainingSet

Chosen: TypeAlias = dict[str, bool | int | float | str | dict[str, float] | None]
"""What a fit settled on, as users see it: `{"k": 9}`, `{"lambda": 0.1}`."""


@dataclass(frozen=True)
class Settings:
    """What the user fixed. `None` leaves the choice to the method."""

    k: int | None = None
    penalty: float | None = None
    l1_ratio: float | None = None
    terms: tuple[str, ...] = ()
    only_terms: bool = False
    rate: float | None = None
    start: tuple[float, ...] | None = None
    steps: int | None = None
    raw: bool = False
    every_row: bool = False
    """The method was asked for alone, so it should not save time by learning from a sample."""


@dataclass(frozen=True)
class Equation:
    """`response = intercept + Σ coefficient × term`, in the data's units."""

    intercept: float
    coefficients: dict[str, float]
    response: str = "{}"
    """The left side, with `{}` in place of the target's name: `log({})`."""


class Fitted(ABC):
    """A fitted model on the prepared columns of a design.

    Subclasses are frozen dataclasses whose fields are what a model file holds: numbers, text,
    arrays, and tuples, dicts and dataclasses of these. Anything else is a cached property.
    """

    @abstractmethod
    def predict(self, x: Floats) -> Floats: ...

    @abstractmethod
    def settings(self, design: Design) -> Chosen: ...

    def as_linear(self) -> LinearFit | None:
        """The model as a line in the prepared columns, if it is one."""
        return None

    def equation(self, design: Design) -> Equation | None:
        return None

    def statistics(self) -> Inference | None:
        """Standard errors and tests, for a model that was neither penalised nor selected."""
        return None

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        """Sentences on what the model found, given the same method's fit in each fold."""
        return ()

    def notices(self) -> tuple[str, ...]:
        """What the user must know however the model ranks, such as that it used a sample."""
        return ()

    def scoring_limit(self) -> int | None:
        """For a model that is slow to predict, the most rows that it should be scored on."""
        return None

    def stored_rows(self) -> int:
        """How many training rows the model contains."""
        return 0

    def for_saving(self) -> Fitted:
        """The model with everything that it needs in its own fields."""
        return self


@dataclass(frozen=True)
class FittedLine(Fitted):
    line: LinearFit
    chosen: Chosen

    def predict(self, x: Floats) -> Floats:
        return self.line.predict(x)

    def settings(self, design: Design) -> Chosen:
        return self.chosen

    def as_linear(self) -> LinearFit:
        return self.line

    def equation(self, design: Design) -> Equation:
        coefficients = dict(zip(design.names, self.line.coefficients.tolist(), strict=True))
        return Equation(float(self.line.intercept), coefficients)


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
    uses: tuple[str, ...] = ()
    """The fields of `Settings` that change its answer."""
    parameter: str | None = None
    """What `sweep` varies: "k" or "lambda"."""
    learns_from_sample = False
    """It learns from `TrainingSet.sample`, which should therefore be large."""
    only_if_clearly_best = False
    """In the default comparison it is shown only when it wins beyond doubt."""

    @abstractmethod
    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        """Tune what `settings` leaves open, then fit, using nothing but `training`."""

    def objection(self, training: TrainingSet) -> str | None:
        """A sentence on why the default comparison should leave this method out, if it should."""
        return None

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        """Values of `parameter` that are worth trying, in rising order."""
        return np.empty(0)

    def sweep(self, training: TrainingSet, settings: Settings, values: Floats) -> Sweep:
        raise FitlineError(f"{self.title.capitalize()} has no k or λ to vary.")
