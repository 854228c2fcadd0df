"""A model as a Python module that needs only the standard library."""

import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType

from fitline.arrays import Floats
from fitline.predicting.export import readers
from fitline.predicting.export.columns import Column
from fitline.predicting.export.program import INDENT, Code, Program, by_value, nested
from fitline.predicting.model import Predictor

_TEMPLATES = {
    "if": "(\n{0}\nif {2} else\n{1}\n)",
    "missing": "None",
    "undefined": "math.nan",
    "is_missing": "{0} is None",
    **{name: f"{name}({{0}}, {{1}})" for name in ("fill", "max", "min")},
    **{name: f"math.{name}({{0}})" for name in ("log", "exp", "sin", "cos", "floor")},
    "power": "math.pow({0}, {1})",
    **{name: f"date_of({{0}}).{name}" for name in ("year", "month", "day")},
}


class PythonModule(Program):
    templates = _TEMPLATES

    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor)
        self._statements: list[str] = []
        self._tables: list[str] = []
        self._codes: dict[tuple[float, ...], str] = {}

    def keys_of(self, cell: str) -> Iterable[str]:
        return [readers.read_key(cell)]

    def read(self, what: str, column: Column) -> str:
        cell = f"row.get({column.name!r})" if column.is_optional else f"row[{column.name!r}]"
        if what == "seconds":
            clock = column.reading.clock
            return f"read_seconds({cell}, {clock.offset}, {clock.local_offsets}, {clock.zone!r})"
        if what == "number" and column.codes:
            if column.codes not in self._codes:
                self._codes[column.codes] = f"CODES_FOR_MISSING_{len(self._codes) + 1}"
                self._tables.append(f"{self._codes[column.codes]} = {column.codes}")
            return f"read_number({cell}, {self._codes[column.codes]})"
        return f"read_{what}({cell})"

    def lookup(self, name: str, key: str, table: Mapping[str | float, float], default: str) -> str:
        entries = "".join(
            f"{INDENT}{keys[0]!r}: {value!r},\n"
            if len(keys) == 1
            else f"{INDENT}**dict.fromkeys({keys!r}, {value!r}),\n"
            for value, keys in by_value(table).items()
        )
        self._tables.append(f"{name.upper()} = {{\n{entries}}}")
        return f"{name.upper()}.get({key}, {default})"

    def broken_line(self, name: str, value: str, knots: Floats, heights: Floats) -> str:
        points = zip(knots.tolist(), heights.tolist(), strict=True)
        entries = "".join(f"{INDENT}{point!r},\n" for point in points)
        self._tables.append(f"{name.upper()} = [\n{entries}]")
        return f"broken_line({value}, {name.upper()})"

    def step(self, name: str, code: Code) -> str:
        value = f"({nested(code.text)})" if "\n" in code.text else code.text
        self._statements.append(f"{name} = {value}")
        return name

    def text(self) -> str:
        result = f"return float({nested(self.prediction().text)})"
        docstring = '"""The prediction for one row. None is a missing value."""'
        body = [docstring, *self._statements, result]
        function = "def predict(row: dict) -> float:\n" + textwrap.indent("\n".join(body), INDENT)
        called = set(re.findall(r"(\w+)\(", function))
        imports, helpers = self._helpers(name for name in vars(readers) if name in called)
        notes = [*self.about(), "", "predict takes a dict with these keys:", *self.expectations()]
        head = [
            '"""A regression model that needs only the standard library."""',
            "from __future__ import annotations",
            "\n".join(f"# {note}".rstrip() for note in notes),
            "\n".join(f"import {name}" for name in sorted(imports)),
        ]
        return "\n\n\n".join(["\n\n".join(head), function, *self._tables, *helpers]) + "\n"

    def _helpers(self, names: Iterable[str]) -> tuple[set[str], list[str]]:
        """The modules and the source that these readers need. Since it is fitline's own source,
        the export merges spellings just as predict does."""
        imports, sources = {"math"}, dict[str, str]()

        def include(name: str, thing: object) -> None:
            if isinstance(thing, ModuleType):
                imports.add(name)
            elif isinstance(thing, re.Pattern):
                imports.add("re")
                # Python before 3.11 has no possessive quantifiers, which only save time here.
                pattern = thing.pattern.replace("++", "+").replace("*+", "*")
                sources[name] = f"{name} = re.compile({pattern!r})"
            elif thing is readers.MISSING:
                sources[name] = f"{name} = {tuple(sorted({*self.marks.level_marks()}))!r}"
            elif isinstance(thing, FunctionType) and name not in sources:
                sources[name] = inspect.getsource(thing).replace(": Any", "").rstrip()
                for other in thing.__code__.co_names:
                    include(other, thing.__globals__.get(other))

        for name in names:
            include(name, vars(readers)[name])
        return imports, list(sources.values())
