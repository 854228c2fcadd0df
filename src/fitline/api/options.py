"""The keywords of the public functions. Each is the command line's option of the same name."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, TypedDict

from fitline.models.method import Settings
from fitline.study.options import FitOptions
from fitline.tables.options import ReadOptions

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
    roles: Mapping[str, str] | None


class _SharedKeywords(ReadKeywords, total=False):
    """Which columns and rows to use, and how to validate. See docs/commands.md."""

    features: Names | None
    exclude: Names | None
    folds: int | None
    holdout: float | None
    seed: int | None
    group: str | None
    time: str | None
    weights: str | None
    missing: str | None
    l1_ratio: float | None
    terms: Names | None
    only_terms: bool | None
    rate: float | None
    start: Sequence[float] | None
    steps: int | None
    raw: bool | None


class FitKeywords(_SharedKeywords, total=False):
    degree: int | None


class TuneKeywords(_SharedKeywords, total=False):
    """As `FitKeywords`, but with a degree that may be several: "1:8", or a list."""

    degree: str | int | Iterable[int] | None


_SETTINGS = ("k", "l1_ratio", "terms", "only_terms", "rate", "start", "steps", "raw")
_NAME_LISTS = ("na", "features", "exclude", "terms", "models")


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    return ReadOptions(**_given(options, ReadKeywords.__annotations__))


def job_from(target: str, options: Mapping[str, Any]) -> FitOptions:
    """`options` are those of `FitKeywords`, with `models`, `k` and `lambda_`."""
    given = _given(options, [*FitKeywords.__annotations__, "models", "k", "lambda_"])
    reading = ReadOptions(**_take(given, ReadKeywords.__annotations__))
    if "start" in given:
        given["start"] = tuple(map(float, given["start"]))
    settings = Settings(penalty=given.pop("lambda_", None), **_take(given, _SETTINGS))
    return FitOptions(str(target), settings=settings, reading=reading, **given)


def _given(options: Mapping[str, Any], allowed: Iterable[str]) -> dict[str, Any]:
    for name in options.keys() - set(allowed):
        near = get_close_matches(name, list(allowed), 1)
        raise TypeError(f"There is no option {name}." + "".join(f" Use {n}." for n in near))
    return {
        name: as_names(value) if name in _NAME_LISTS else value
        for name, value in options.items()
        if value is not None
    }


def as_names(value: object) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def _take(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}
