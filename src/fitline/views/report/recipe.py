"""The command or call that gives a comparison again. It names files, but never their folders."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from fitline.comparing.comparison import Comparison
from fitline.study.options import SETTING_OPTIONS, FitOptions
from fitline.version import __version__
from fitline.views.document import Lines
from fitline.views.report.parts import SectionContent

_FLAGS = SETTING_OPTIONS | {"features": "--feature", "models": "--model", "roles": "--as"}
_KEYWORDS = {"penalty": "lambda_"}
_MOST_FILES = 5
_REPORT = "report.html"


def recipe(comparison: Comparison) -> SectionContent:
    job, files = comparison.job, comparison.files
    options = dict(_changed(job, FitOptions(job.target)))
    same = (
        f"The rows are dealt by a fixed seed ({job.seed}), so the same data gives the same numbers."
    )
    if not files:
        keywords = "".join(f", {_KEYWORDS.get(k, k)}={_literal(v)}" for k, v in options.items())
        return [
            f"In Python, with fitline {__version__} and the table in data:",
            Lines([f"fitline.fit(data, {comparison.target!r}{keywords}).report({_REPORT!r})"]),
            same,
        ]
    names = [f"./{file.name}" if file.name.startswith("-") else file.name for file in files]
    place = "in the folder that holds the data"
    if len(names) > _MOST_FILES or len({file.parent for file in files}) > 1:
        names, place = ["FILES"], f"with the {len(files):,} data files or their folder as FILES"
    arguments = [word for option in options.items() for word in _arguments(*option)]
    command = ["fitline", "fit", *names, "--target", comparison.target, *arguments]
    return [
        f"With fitline {__version__}, run this {place}:",
        Lines([shlex.join([*command, "--report", _REPORT])]),
        f"{same} With --save MODEL it keeps the model, for use by fitline predict.",
    ]


def _changed(given: Any, usual: Any) -> Iterator[tuple[str, Any]]:
    for field in fields(given):
        value, default = getattr(given, field.name), getattr(usual, field.name)
        if is_dataclass(value):
            yield from _changed(value, default)
        elif value != default:
            yield field.name, value


def _literal(value: object) -> str:
    return (
        repr(list(value))
        if isinstance(value, tuple)
        else (repr(value) if isinstance(value, str) else str(value))
    )


def _arguments(name: str, value: Any) -> list[str]:
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if value is True:
        return [flag]
    if isinstance(value, Mapping):
        value = tuple(f"{column}={role}" for column, role in value.items())
    elif name == "start":
        value = ",".join(map(str, value))
    elif value == "\t":
        value = "tab"
    values = value if isinstance(value, tuple) else (value,)
    return [word for each in values for word in (flag, str(each))]
