"""A model as one SELECT. SQLGlot puts its names, texts and functions into each dialect."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

import numpy as np
import sqlglot
from sqlglot import exp
from sqlglot.dialects import Dialects

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.predicting.export.columns import Column
from fitline.predicting.export.program import INDENT, Code, Program, by_value, lowered, nested
from fitline.predicting.export.sqlite_clock import sqlite_seconds
from fitline.predicting.graph import Node
from fitline.predicting.model import Predictor
from fitline.tables.values.dates import Clock

_UNFIT = {"", "dax", "prql", "solr", "tableau", "teradata"}
"""Of what SQLGlot writes, these are not SQL, or lack functions that are needed."""
TESTED = ("sqlite", "duckdb", "postgres")
DIALECTS = sorted({dialect.value for dialect in Dialects} - _UNFIT)
_ALIASES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql", "mariadb": "mysql"}
_LEAVE_OUT = {"duckdb": "EXCLUDE", "snowflake": "EXCLUDE"}
_LEAVE_OUT |= dict.fromkeys(["bigquery", "databricks", "clickhouse"], "EXCEPT")
"""These can drop the steps from `*`. The other tested ones hide them in a subquery."""
_MOST_STEPS = 1_000
"""PostgreSQL allows 1,664 columns, and SQLite 2,000. Past this, the formula is written in full."""
_MOST_IN_FULL = 20_000
"""Operations. Where steps cannot be hidden, a longer formula has them as columns of the result."""
_FEW_VALUES = 3
_BLANKS = 9, 10, 13, 160
"""Code points that count as a space. Some engines would take the last for a byte."""
_ROW = "new_row"
_CALENDAR = {"year": "%Y", "month": "%m", "day": "%d"}

_STANDARD = {
    "if": "CASE\nWHEN {2} THEN {0}\nELSE {1}\nEND",
    "missing": "NULL",
    "undefined": "NULL",
    "is_missing": "{0} IS NULL",
    "fill": "COALESCE({0}, {1})",
    "max": "GREATEST({0}, {1})",
    "min": "LEAST({0}, {1})",
    **{name: f"{name.upper()}({{0}})" for name in ("floor", "sin", "cos")},
    "is_not_among": "{0} NOT IN ({1})",
}
_TRANSLATED = {
    "log": "LN({0})",
    "exp": "EXP({0})",
    "power": "POWER({0}, {1})",
    "double": "CAST({0} AS DOUBLE)",
    "is_finite": "ABS(CAST({0} AS DOUBLE)) <= 1e308",
    "string": "CAST({0} AS VARCHAR)",
    "blanked": "REPLACE({0}, CHR({1}), ' ')",
    "trimmed": "TRIM({0})",
    "single_spaces": "REPLACE(REPLACE(REPLACE({0}, '  ', ' '), '  ', ' '), '  ', ' ')",
    "key": "LOWER(RTRIM({0}, '.'))",
    **{
        part: part.upper() + "(DATEADD(DAY, CAST({0} AS INT), CAST('1970-01-01' AS DATE)))"
        for part in _CALENDAR
    },
    "date": "CAST(DATEDIFF(DAY, CAST('1970-01-01' AS DATE), CAST({0} AS DATE)) AS DOUBLE) * 86400"
    " + 3600 * EXTRACT(HOUR FROM CAST({0} AS DATETIME))"
    " + 60 * EXTRACT(MINUTE FROM CAST({0} AS DATETIME))"
    " + EXTRACT(SECOND FROM CAST({0} AS DATETIME))",
    "time": "CAST(3600 * EXTRACT(HOUR FROM {0}) + 60 * EXTRACT(MINUTE FROM {0})"
    " + EXTRACT(SECOND FROM {0}) AS DOUBLE)",
}
"""In Snowflake's dialect, whose date functions SQLGlot carries over best."""
_EPOCHS = {
    "date": "DATE_PART('epoch', CAST({0} AS TIMESTAMP))",
    "time": "DATE_PART('epoch', CAST({0} AS TIME))",
}
_OWN: dict[str, dict[str, str]] = {
    # DuckDB would make a join of each long IN.
    "duckdb": {**_EPOCHS, "is_not_among": "NOT LIST_CONTAINS([{1}], {0})"},
    # These want a length, and SQL Server would cut text at 30 letters.
    **{name: {"string": "CAST({0} AS NVARCHAR(4000))"} for name in ("tsql", "exasol")},
    "fabric": {"string": "CAST({0} AS VARCHAR(4000))"},
    "postgres": {**_EPOCHS, "exp": "EXP(GREATEST({0}, -700))"},  # An underflow is an error.
    "sqlite": {
        "max": "MAX({0}, {1})",
        "min": "MIN({0}, {1})",
        "is_finite": "{0} GLOB '*[0-9]*'",
        **{
            part: f"CAST(STRFTIME('{code}', ({{0}}) * 86400, 'unixepoch') AS INTEGER)"
            for part, code in _CALENDAR.items()
        },
    },
    "oracle": {
        "string": "TO_CHAR({0})",
        **{part: f"EXTRACT({part.upper()} FROM DATE '1970-01-01' + ({{0}}))" for part in _CALENDAR},
        "date": "ROUND((CAST({0} AS DATE) - DATE '1970-01-01') * 86400)",
    },
}


def dialect_named(name: str) -> str:
    dialect = _ALIASES.get(name.lower(), name.lower())
    if dialect not in DIALECTS:
        raise FitlineError(f"There is no dialect {name!r}. The dialects are {', '.join(DIALECTS)}.")
    return dialect


@cache
def _templates(dialect: str) -> dict[str, str]:
    def translated(template: str) -> str:
        (sql,) = sqlglot.transpile(template.format("arg_0", "arg_1"), "snowflake", dialect)
        return re.sub(r"arg_(\d)", r"{\1}", sql)

    own = _OWN.get(dialect, {})
    return _STANDARD | {n: translated(t) for n, t in _TRANSLATED.items() if n not in own} | own


class Query(Program):
    def __init__(self, predictor: Predictor, dialect: str, table: str) -> None:
        super().__init__(predictor)
        self._dialect, self._table, self.templates = dialect, table, _templates(dialect)
        sizes: dict[Node, int] = {}
        for node in self.nodes:
            repeats = len(node.numbers) if node.operation == "broken line" else 1
            sizes[node] = 1 + repeats * sum(sizes[argument] for argument in node.arguments)
        self._hides_steps = dialect in TESTED or dialect in _LEAVE_OUT
        is_narrow = sum(map(self.is_step, self.nodes)) <= _MOST_STEPS
        self.takes_steps = is_narrow and (self._hides_steps or max(sizes.values()) > _MOST_IN_FULL)
        # No step has the name of one of the model's columns.
        underscores = (len(name) - len(name.lstrip("_")) for name in self.columns)
        self._prefix = "_" * (1 + max(underscores, default=0))
        self._layers: dict[int, dict[str, str]] = defaultdict(dict)
        self._misfits: list[str] = []
        """SQLite takes any cell for a number or a date. These conditions catch what is neither."""

    def keys_of(self, cell: str) -> Iterable[str]:
        return lowered(cell.rstrip("."))

    def constant(self, value: float) -> str:
        text = super().constant(value)
        # Most engines take 0.1 for a decimal of few digits, and only 0.1e0 for a float.
        is_decimal = "." in text and "e" not in text and self._dialect not in ("sqlite", "postgres")
        return f"{text}e0" if is_decimal else text

    def read(self, what: str, column: Column) -> str:
        cell, words = f"{_ROW}.{self._quoted(column.name)}", self.templates
        if what == "number":
            value, test = words["double"].format(cell), words["is_finite"].format(cell)
            if self._dialect == "sqlite":
                self._misfits.append(f"{test} AND {value} <> {cell}")
            if codes := ", ".join(map(self.constant, column.codes)):
                test += f"\n{INDENT}AND {words['is_not_among'].format(value, codes)}"
            return _case([f"WHEN {test}", f"THEN {value}"], "NULL")
        if what == "seconds":
            return self._seconds(cell, column.reading.kind, column.reading.clock)
        # The word null is a mark for missing, and Oracle has no empty text.
        text = words["fill"].format(words["string"].format(cell), "'null'")
        for code in _BLANKS if self._dialect in TESTED else _BLANKS[:-1]:
            text = words["blanked"].format(text, code)
        text = words["trimmed"].format(text)
        if any(" " in label for label in (*column.block.levels, *column.block.pooled)):
            text = words["single_spaces"].format(text)
        return words["key"].format(text) if what == "key" else text

    def _seconds(self, cell: str, kind: str, clock: Clock) -> str:
        if self._dialect == "sqlite":
            stamp = f"('1970-01-01 ' || {cell})" if kind == "time" else cell
            is_iso = f"{stamp} LIKE '____-%' AND DATE({stamp}) IS NOT NULL"
            self._misfits.append(f"{cell} GLOB '*[0-9]*' AND NOT ({is_iso})")
            return sqlite_seconds(stamp, clock)
        seconds = self.templates[kind].format(cell)
        if kind == "time" or clock.offset is None or self._dialect not in TESTED:
            return f"({seconds})" if self._dialect not in TESTED else seconds
        # A plain cast would show a moment with a zone on the clock of the session.
        moment = f"CAST({cell} AS TIMESTAMPTZ) AT TIME ZONE {self._literal(clock.zone or 'UTC')}"
        shift = 0 if clock.zone or 0 in clock.local_offsets else 60 * clock.offset
        zoned = self.templates[kind].format(moment) + (f" + {shift}" if shift else "")
        has_zone = f"LOWER(CAST(PG_TYPEOF({cell}) AS TEXT)) = 'timestamp with time zone'"
        return _case([f"WHEN {has_zone}", f"THEN {zoned}"], seconds)

    def lookup(self, name: str, key: str, table: Mapping[str | float, float], default: str) -> str:
        keys = {value: list(map(self._literal, own)) for value, own in by_value(table).items()}
        if len(keys) <= _FEW_VALUES < len(table) and key.isidentifier():
            start = ""
            tests = [(f"{key} IN ({', '.join(own)})", value) for value, own in keys.items()]
        else:
            start = f" {key}"
            tests = [(one, value) for value, own in keys.items() for one in own]
        lines = [f"WHEN {test} THEN {self.constant(value)}" for test, value in tests]
        return _case(lines, default, start)

    def broken_line(self, name: str, value: str, knots: Floats, heights: Floats) -> str:
        slopes = np.diff(heights) / np.diff(knots)
        at, height, slope = (list(map(self.constant, each)) for each in (knots, heights, slopes))
        lines = [f"WHEN {value} <= {at[0]} THEN {height[0]}"] + [
            f"WHEN {value} <= {at[i + 1]} THEN {height[i]} + {slope[i]} * ({value} - {at[i]})"
            for i in range(len(slope))
        ]
        return _case(lines, height[-1])

    def step(self, name: str, code: Code) -> str:
        self._layers[code.depth][self._prefix + name] = code.text
        return self._prefix + name

    def text(self) -> str:
        formula = self.templates["double"].format(self.prediction().tight)
        start, columns, table = "", f"{_ROW}.*", self._from()
        layers = [steps for _, steps in sorted(self._layers.items())]
        last = f"FROM _step_{len(layers)}"
        if layers and self._dialect in _LEAVE_OUT:
            names = ", ".join(name for steps in layers for name in steps)
            columns = f"* {_LEAVE_OUT[self._dialect]} ({names})"
            table = "(" + nested(f"{_chain(layers, table)}SELECT * {last}") + f") AS {_ROW}"
        elif layers and self._hides_steps:
            formula = "(" + nested(f"{_chain(layers)}SELECT {formula}\n{last}") + ")"
        elif layers:
            start, table = _chain(layers, table), f"_step_{len(layers)} {_ROW}"
        if self._misfits:
            formula = _case([f"WHEN {misfit} THEN NULL" for misfit in self._misfits], formula)
        select = nested(f"{columns},\n{formula} AS prediction")
        comments = "".join(f"-- {note}".rstrip() + "\n" for note in self._notes())
        return f"{comments}{start}SELECT{select}FROM {table}\n"

    def _notes(self) -> Iterator[str]:
        yield from (*self.about(), "", "The table needs these columns. NULL is a missing value.")
        yield from self.expectations()
        if self._misfits:
            yield "A row gets NULL if a number is not like 1234.5, or a date like 2020-03-31 14:30."
        if self._layers and not self._hides_steps:
            yield "The result also has the steps of the formula, whose names start with _."
        if self._dialect not in TESTED:
            yield f"fitline is not tested on {self._dialect}: check some rows with predict."

    def _from(self) -> str:
        *schema, name = parts = self._table.split(".")
        if not all(parts) or len(parts) > 3 or not self._table.isprintable():
            raise FitlineError(
                f"--table takes a name such as sales or shop.sales, not {self._table!r}."
            )
        table = exp.table_(name, *reversed(schema), quoted=True)  # type: ignore[arg-type, misc]
        return exp.alias_(table, _ROW, table=True).sql(self._dialect)

    def _quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._dialect)

    def _literal(self, text: str | float) -> str:
        if not isinstance(text, str):
            return self.constant(text)
        is_national = self._dialect in ("tsql", "fabric") and not text.isascii()
        return "N" * is_national + exp.Literal.string(text).sql(self._dialect)


def _case(tests: list[str], default: str, key: str = "") -> str:
    return f"CASE{key}" + nested("\n".join([*tests, f"ELSE {default}"])) + "END"


def _chain(layers: list[dict[str, str]], table: str = "") -> str:
    """Each layer adds its steps to the one before. With no table, they are for the outer row."""
    # An OFFSET keeps SQLite and PostgreSQL from copying a step into every formula that uses it.
    parts, end = [], "" if table else "LIMIT 1 OFFSET 0"
    for place, steps in enumerate(layers, 1):
        columns = ["*"] * bool(table) + [f"{text} AS {name}" for name, text in steps.items()]
        select = "SELECT\n" + textwrap.indent(",\n".join(columns), INDENT)
        clauses = [select, table and f"FROM {table}", end]
        parts.append(f"_step_{place} AS (" + nested("\n".join(filter(None, clauses))) + ")")
        table = f"_step_{place}"
    return "WITH " + ",\n".join(parts) + "\n"
