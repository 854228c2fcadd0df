"""The options that a method declares, and the values that the user gave them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fitline.errors import FitlineError
from fitline.linear.covariance.choice import ErrorChoice
from fitline.wording import as_names

if TYPE_CHECKING:
    from fitline.models.formula.parsing import ParsedFormula

T = TypeVar("T")


@dataclass(frozen=True)
class Option(Generic[T]):
    """Something that a user may fix about a method."""

    keyword: str
    """In Python."""
    flag: str
    """On the command line."""
    checked: Callable[[str, Any], T]
    """Takes the flag and what was given, and returns the value or refuses it."""


@dataclass(frozen=True, kw_only=True)
class Parameter(Option[Any]):
    """An option that moves a method between smooth and flexible, and that `tune` can vary."""

    symbol: str
    meaning: str
    """Follows the symbol in a heading: "the number of similar rows averaged"."""
    axis: str
    """The label of a plot's axis."""
    is_whole: bool
    """Whole numbers from 1, or else any from 0."""
    smooths: bool
    """Whether a larger value gives a smoother fit."""
    counts_rows: bool = False
    """It can be no larger than the training rows' total weight."""
    caveat: str = ""
    """How `fit` differs from the curve that `tune` draws."""

    @property
    def name(self) -> str:
        """In JSON and in a model's settings."""
        return self.flag.lstrip("-")

    def exact(self, value: float) -> float:
        return int(value) if self.is_whole else float(value)


@dataclass(frozen=True)
class Settings:
    """What the user fixed. The rest is the method's to choose."""

    values: Mapping[Option[Any], Any] = field(default_factory=dict)
    every_row: bool = False
    """The method was asked for alone, so it should not save time by learning from a sample."""
    by_default: bool = False
    """No model was asked for, so a method must be safe on any table to which it `applies`."""
    formula: "ParsedFormula | None" = None
    """`FORMULA`, once the study has read it against the table's columns."""
    bounds: tuple[float, float] = (-float("inf"), float("inf"))
    """The comparison holds predictions within these, so what a model says of itself must too."""

    def __getitem__(self, option: Option[T]) -> T | None:
        return self.values.get(option)

    def fixing(self, option: Option[T], value: T) -> "Settings":
        return replace(self, values={**self.values, option: value})

    def row_counts(self) -> dict[Parameter, int]:
        """The settings that need as many training rows."""
        return {o: v for o, v in self.values.items() if isinstance(o, Parameter) and o.counts_rows}


def whole_number(flag: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if isinstance(value, Integral) and low <= int(value) <= high:
        return int(value)
    allowed = f"{low} or more" if high == math.inf else f"from {low} to {high}"
    raise FitlineError(f"{flag} must be a whole number, {allowed}, not {value!r}.")


def number_that(is_allowed: Callable[[float], bool], wanted: str) -> Callable[[str, Any], float]:
    """The check of a finite number. `wanted` completes "It must be ..."."""

    def checked(flag: str, value: Any) -> float:
        if isinstance(value, Real) and math.isfinite(value) and is_allowed(float(value)):
            return float(value)
        raise FitlineError(f"{flag} must be {wanted}, not {value!r}.")

    return checked


def switch(flag: str, value: Any) -> bool:
    return bool(value)


def _error_choice(flag: str, text: Any) -> str:
    ErrorChoice.parse(text, flag)
    return str(text)


def _text(flag: str, given: Any) -> str:
    return str(given)


def _level_pairs(flag: str, given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        given = [f"{name}={level}" for name, level in given.items()]
    if wrong := [text for text in as_names(given) if "=" not in text]:
        raise FitlineError(f"{flag} takes COLUMN=LEVEL, such as region=north, not {wrong[0]!r}.")
    return as_names(given)


FORMULA = Option("formula", "--formula", _text)
REFERENCE = Option("reference", "--reference", _level_pairs)
"""The study finds these levels in its design, and the dataset carries them."""
ERRORS = Option("errors", "--errors", _error_choice)
"""The study acts on it, since its rows must carry their clusters or times."""
EXPOSURE = Option("exposure", "--exposure", _text)
"""The study makes it one of the design's columns, so that new rows must have it too."""
DEGREE = Parameter(
    "degree",
    "--degree",
    whole_number,
    symbol="degree",
    meaning="the highest power of each number",
    axis="Degree (higher is more flexible)",
    is_whole=True,
    smooths=False,
)
"""It belongs to the design, so it can be varied for any method."""
