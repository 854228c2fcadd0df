"""The command or call that gives a comparison again. It names files, but never their folders."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from fitline.comparing.comparison import Comparison
from fitline.models.settings import Settings
from fitline.study.options import FitOptions
from fitline.version import __version__
from fitline.views.document import Lines
from fitline.views.report.parts import SectionContent

_FLAGS = {"features": "--feature", "models": "--model", "roles": "--as"}
_MOST_FILES = 5
_REPORT = "report.html"


def recipe(comparison: Comparison) -> SectionContent:
    options, files = comparison.options, comparison.files
    changed = dict(_changed(options, FitOptions(options.target)))
    flags = _FLAGS | {option.keyword: option.flag for option in options.settings.values}
    if files:
        names = [f"./{file.name}" if file.name.startswith("-") else file.name for file in files]
        place = "in the folder of the data"
        if len(names) > _MOST_FILES or len({file.parent for file in files}) > 1:
            names, place = ["FILES"], f"with the {len(files):,} data files or their folder as FILES"
        arguments = [word for option in changed.items() for word in _arguments(flags, *option)]
        command = ["fitline", "fit", *names, "--target", comparison.target, *arguments]
        line = shlex.join([*command, "--report", _REPORT])
    else:
        keywords = "".join(f", {k}={_literal(v)}" for k, v in changed.items())
        place = "in Python, with the table in data"
        line = f"fitline.fit(data, {comparison.target!r}{keywords}).report({_REPORT!r})"
    yield f"For the record, fitline {__version__} made it {place}:"
    yield Lines([line])
    yield f"With its fixed seed ({options.seed}), the same data gives the same numbers."


def _changed(given: Any, usual: Any) -> Iterator[tuple[str, Any]]:
    for field in fields(given):
        value, default = getattr(given, field.name), getattr(usual, field.name)
        if isinstance(value, Settings):
            yield from ((option.keyword, fixed) for option, fixed in value.values.items())
        elif is_dataclass(value):
            yield from _changed(value, default)
        elif value != default:
            yield field.name, value


def _literal(value: object) -> str:
    if isinstance(value, tuple):
        return repr(list(value))
    return repr(value) if isinstance(value, str) else str(value)


def _arguments(flags: Mapping[str, str], name: str, value: Any) -> list[str]:
    flag = flags.get(name, f"--{name.replace('_', '-')}")
    if value is True:
        return [flag]
    if isinstance(value, Mapping):
        value = tuple(f"{column}={role}" for column, role in value.items())
    elif isinstance(value, tuple) and isinstance(value[0], float):
        value = ",".join(map(str, value))
    elif value == "\t":
        value = "tab"
    values = value if isinstance(value, tuple) else (value,)
    return [word for each in values for word in (flag, str(each))]
