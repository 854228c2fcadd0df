"""What the user asked for, checked before any data is read."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real

from fitline.errors import FitlineError
from fitline.models import registry
from fitline.models.method import Settings
from fitline.tables.options import ReadOptions

DEFAULT_FOLDS = 5
MAX_FOLDS = 1000
SETTING_OPTIONS = {
    "k": "--k",
    "penalty": "--lambda",
    "l1_ratio": "--l1-ratio",
    "terms": "--term",
    "only_terms": "--only-terms",
    "rate": "--rate",
    "start": "--start",
    "steps": "--steps",
    "raw": "--raw",
}


@dataclass(frozen=True)
class FitOptions:
    target: str
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """Empty for the default comparison."""
    settings: Settings = field(default_factory=Settings)
    degree: int = 1
    folds: int | None = None
    holdout: float | None = None
    seed: int = 0
    group: str | None = None
    time: str | None = None
    weights: str | None = None
    missing: str = "fill"
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        settings = self.settings
        check_whole("--k", settings.k, 1)
        check_whole("--steps", settings.steps, 1)
        check_whole("--degree", self.degree, 1)
        check_whole("--folds", self.folds, 2, MAX_FOLDS)
        check_whole("--seed", self.seed, 0, 2**32 - 1)
        check_share("--holdout", self.holdout, example=0.2)
        _check_number("--lambda", settings.penalty, math.inf, "a finite number, 0 or more")
        _check_number("--l1-ratio", settings.l1_ratio, 1, "from 0 to 1")
        _check_number("--rate", settings.rate, math.inf, "a number above 0")
        if settings.rate == 0:
            raise FitlineError("--rate must be a number above 0, not 0.")
        if self.missing not in ("fill", "drop"):
            raise FitlineError(f"--missing must be fill or drop, not {self.missing!r}.")
        if self.folds is not None and self.holdout is not None:
            raise FitlineError("--folds and --holdout are two ways to validate. Give only one.")
        if self.group is not None and self.time is not None:
            raise FitlineError("--group and --time are two ways to split rows. Give only one.")
        self._check_settings_are_used()

    @property
    def model_names(self) -> tuple[str, ...]:
        return registry.model_names(self.models or registry.DEFAULT)

    def _check_settings_are_used(self) -> None:
        names = self.model_names
        for setting, option in SETTING_OPTIONS.items():
            if getattr(self.settings, setting) is getattr(Settings, setting):
                continue
            if not any(setting in registry.method(name).uses for name in names):
                users = [name for name in registry.NAMES if setting in registry.method(name).uses]
                raise FitlineError(
                    f"{option} has no effect on {', '.join(names)}. "
                    f"Leave it out, or add --model {' or '.join(users)}."
                )


def check_whole(option: str, value: object, low: int, high: float = math.inf) -> None:
    if value is None or (isinstance(value, Integral) and low <= int(value) <= high):
        return
    allowed = f"{low} or more" if high == math.inf else f"from {low} to {high}"
    raise FitlineError(f"{option} must be a whole number, {allowed}, not {value!r}.")


def check_share(option: str, value: object, example: float) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise FitlineError(f"{option} must be between 0 and 1, such as {example}, not {value!r}.")


def _check_number(option: str, value: object, high: float, allowed: str) -> None:
    if value is None:
        return
    if not (isinstance(value, Real) and math.isfinite(value) and 0 <= float(value) <= high):
        raise FitlineError(f"{option} must be {allowed}, not {value!r}.")
