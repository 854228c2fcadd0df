"""The keywords of the public functions. Each is the command line's option of the same name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from difflib import get_close_matches
from typing import Any, TypedDict

from fitline.errors import FitlineError
from fitline.models import registry
from fitline.study.options import FitOptions, settings_for
from fitline.tables.options import ReadOptions
from fitline.wording import as_names, listed

Names = str | Sequence[str]


class ReadKeywords(TypedDict, total=False):
    """How to read a table, where the file does not say. See docs/tables.md."""

    na: str | float | Sequence[str | float] | None
    sheet: str | None
    encoding: str | None
    separator: str | None
    decimal: str | None
    date_order: str | None
    header: int | None
    keep_totals: bool | None
    roles: Mapping[str, str] | None


class _SharedKeywords(ReadKeywords, total=False):
    """Which columns and rows to use, and how to validate. See docs/commands.md."""

    features: Names | None
    exclude: Names | None
    folds: int | None
    holdout: float | None
    seed: int | None
    split: str | None
    group: str | None
    time: str | None
    weights: str | None
    missing: str | None
    errors: str | None
    family: str | None
    exposure: str | None
    power: float | None
    l1_ratio: float | None
    terms: Names | None
    only_terms: bool | None
    pairs: int | None
    rate: float | None
    start: Sequence[float] | None
    steps: int | None
    raw: bool | None


class FitKeywords(_SharedKeywords, total=False):
    degree: int | None
    smoothing: float | None
    formula: str | None
    reference: Names | Mapping[str, Any] | None


class TuneKeywords(_SharedKeywords, total=False):
    """As `FitKeywords`, but with a degree that may be several: "1:8", or a list."""

    degree: str | int | Iterable[int] | None
    smoothing: str | float | Iterable[float] | None


_NAME_LISTS = ("na", "features", "exclude", "models")


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**_given(options, ReadKeywords.__annotations__))


def fit_options(target: str | None, keywords: Mapping[str, Any]) -> FitOptions:
    """`keywords` are those of `FitKeywords`, `models`, and the options that models declare."""
    keywords = _with_family(keywords)
    if keywords.get("formula") is not None:
        implied = {"models": "ols", "missing": "drop"}
        keywords = {**keywords, **{k: keywords.get(k) or usual for k, usual in implied.items()}}
    names = registry.model_names(as_names(keywords.get("models") or registry.DEFAULT))
    declared = [option.keyword for name in names for option in registry.method(name).options]
    known = [*FitKeywords.__annotations__, "models", "k", "lambda_", *declared]
    given = _given(keywords, known + [k for k in keywords if k not in known and registry.takers(k)])
    reading = ReadOptions(**_take(given, ReadKeywords.__annotations__))
    own = _take(given, [field.name for field in fields(FitOptions)])
    named = "" if target is None else str(target)
    settings = replace(settings_for(names, given), by_default=not keywords.get("models"))
    return FitOptions(named, settings=settings, reading=reading, **own)


def _with_family(keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """A family is the model of that name."""
    if (family := keywords.get("family")) is None:
        return keywords
    if (name := str(family).strip().lower()) not in registry.FAMILIES:
        raise FitlineError(f"--family must be {listed(registry.FAMILIES, 'or')}, not {family!r}.")
    if name not in registry.model_names(as_names(keywords.get("models") or name)):
        raise FitlineError(f"--family {name} is the model {name}. Leave out --model or --family.")
    return {**keywords, "family": None, "models": keywords.get("models") or name}


def _given(options: Mapping[str, Any], allowed: Iterable[str]) -> dict[str, Any]:
    for name in options.keys() - set(allowed):
        near = get_close_matches(name, list(allowed), 1)
        raise TypeError(f"There is no option {name}." + "".join(f" Use {n}." for n in near))
    return {
        name: as_names(value) if name in _NAME_LISTS else value
        for name, value in options.items()
        if value is not None
    }


def _take(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}
