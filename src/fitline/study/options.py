"""What the user asked for, checked before any data is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from fitline.errors import FitlineError
from fitline.models import registry
from fitline.models.settings import FORMULA, Settings, whole_number
from fitline.tables.options import ReadOptions

DEFAULT_FOLDS = 5
MAX_FOLDS = 1000


@dataclass(frozen=True)
class FitOptions:
    target: str
    """Empty if a formula is to name it."""
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """Empty for the default comparison."""
    settings: Settings = field(default_factory=Settings)
    degree: int = 1
    folds: int | None = None
    holdout: float | None = None
    seed: int = 0
    split: str = "auto"
    group: str | None = None
    time: str | None = None
    weights: str | None = None
    missing: str = "fill"
    reading: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        whole_number("--degree", self.degree)
        whole_number("--folds", DEFAULT_FOLDS if self.folds is None else self.folds, 2, MAX_FOLDS)
        whole_number("--seed", self.seed, 0, 2**32 - 1)
        check_share("--holdout", self.holdout, example=0.2)
        if self.split not in ("auto", "shuffled"):
            raise FitlineError(f"--split must be auto or shuffled, not {self.split!r}.")
        if self.missing not in ("fill", "drop"):
            raise FitlineError(f"--missing must be fill or drop, not {self.missing!r}.")
        if self.folds is not None and self.holdout is not None:
            raise FitlineError("--folds and --holdout are two ways to validate. Give only one.")
        if self.group is not None and self.time is not None:
            raise FitlineError("--group and --time are two ways to split rows. Give only one.")
        if self.settings[FORMULA] is None and not self.target:
            raise FitlineError("Name the column to predict with --target, or give a --formula.")
        if self.settings[FORMULA] is not None:
            self._check_formula()

    def _check_formula(self) -> None:
        if self.degree != 1:
            raise FitlineError(
                "A formula has its own powers, as in poly(x, 3). Leave out --degree."
            )
        if self.missing != "drop":
            raise FitlineError("A formula drops the rows that miss a value. Leave out --missing.")
        if len(self.model_names) > 1:
            raise FitlineError("A formula is one model. Leave out --model, or name only one.")

    @property
    def named_predictors(self) -> tuple[str, ...]:
        """The columns that the user chose, which are used as they are."""
        return self.settings.formula.sources if self.settings.formula else self.features

    @property
    def splits_itself(self) -> bool:
        """Whether the table decides how it is split."""
        return self.split == "auto" and (self.group, self.time, self.holdout) == (None, None, None)

    @property
    def model_names(self) -> tuple[str, ...]:
        return registry.model_names(self.models or registry.DEFAULT)


def settings_for(models: Sequence[str], given: Mapping[str, Any]) -> Settings:
    """Check the keywords that are meant for these models. An unset one is not given."""
    options = {o.keyword: o for name in models for o in registry.method(name).options}
    given = {k: value for k, value in given.items() if not _is_unset(value)}
    for keyword in given.keys() - options.keys():
        takers = registry.takers(keyword)
        flag = next(o.flag for o in registry.method(takers[0]).options if o.keyword == keyword)
        raise FitlineError(
            f"{flag} has no effect on {', '.join(models)}. "
            f"Leave it out, or add --model {' or '.join(takers)}."
        )
    return Settings({o: o.checked(o.flag, given[k]) for k, o in options.items() if k in given})


def _is_unset(value: object) -> bool:
    return value is False or (isinstance(value, tuple | list) and not value)


def check_share(option: str, value: object, example: float) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise FitlineError(f"{option} must be between 0 and 1, such as {example}, not {value!r}.")
