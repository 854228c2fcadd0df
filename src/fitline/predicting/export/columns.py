"""How an export reads the table's columns, and what it says that it expects of them."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from fitline.predicting.graph import Lowering, Node
from fitline.tables.design.design import CALENDAR_LABELS, Block, Design
from fitline.tables.values.cells import TRUTH, Marks, level_key
from fitline.tables.values.codes import UNMISTAKABLE, suspect
from fitline.tables.values.dates import DATE, Clock
from fitline.tables.values.readings import Reading
from fitline.wording import listed

DAY, HOUR = 86_400, 3_600
"""In seconds."""
_WEEKDAY_OF_1970 = 3
_ANSWERS = TRUTH | {"1": 1.0, "1.0": 1.0, "0": 0.0, "0.0": 0.0}
_Keyed: TypeAlias = tuple[Node, Node, Iterable[tuple[float, int]]]
"""A value that may be missing, the key that is made from it, and each key's place."""


class Column(NamedTuple):
    """One of the table's columns that the model takes."""

    name: str
    reading: Reading
    block: Block
    """One of its blocks: that of its number, if it has one."""
    codes: tuple[float, ...]
    """The numbers that mean missing."""
    is_optional: bool

    @property
    def expected(self) -> str:
        """In words, for whoever supplies the rows."""
        reading, labels = self.reading, self.block.levels
        if reading.kind == "label":
            return f"text, such as {listed([*map(repr, labels[:3])], 'or')}" if labels else "text"
        if reading.kind == "boolean":
            return "true or false, yes or no, 1 or 0"
        if reading.kind != "number":
            what = "a time of day" if reading.kind == "time" else "a date, or a date and time"
            return what + _on_clock(reading.clock)
        if "%" in reading.units:
            return f"a number: {'0.58' if reading.percent_power else '58'} for 58%"
        unit = reading.duration_unit or listed([*filter(None, reading.units)], "or")
        return f"a number, in {unit}" if unit else "a number"


def _on_clock(clock: Clock) -> str:
    if clock.offset is None:
        return ""
    hours, minutes = divmod(abs(clock.offset), 60)
    offset = f"{'-' if clock.offset < 0 else '+'}{hours:02}:{minutes:02}" if clock.offset else ""
    return f", on the clock of {clock.zone or 'UTC' + offset}"


def columns_of(design: Design, subjects: Block | None) -> dict[str, Column]:
    blocks = {block.source: block for block in (*design.blocks, *design.numbers)}
    found = {}
    for name, block in (blocks | ({subjects.source: subjects} if subjects else {})).items():
        reading = design.readings.get(name, Reading("label"))
        codes = {*reading.missing_codes, *Marks.of(design.na).numbers}
        if reading.finds_codes and block.kind == "number":
            # Those that predict takes for missing in a row on its own.
            suspects = (
                suspect(code, 1 + (code < 0), block.low, block.high) for code in UNMISTAKABLE
            )
            codes |= {one.value for one in suspects if one and one.is_sure}
        finite = sorted(filter(math.isfinite, map(float, codes)), reverse=True)
        found[name] = Column(name, reading, block, tuple(finite), name not in blocks)
    return found


class FromColumns(Lowering):
    """Lowers numbers and levels further, to what every language can read and look up.

    `read number`, `read seconds` (since 1970, on the model's clock), `read text` and `read key`
    (text without its case) take a column. `lookup(key, default)` has `keys` and their numbers.
    """

    def __init__(
        self, columns: dict[str, Column], marks: Marks, keys_of: Callable[[str], Iterable[str]]
    ) -> None:
        """`keys_of` gives what the language's `read key` may make of a cell."""
        super().__init__()
        self._columns, self._marks, self._keys_of = columns, marks, keys_of
        self._spellings: dict[int, tuple[dict[str, int], dict[str, int]]] = {}

    def number(self, block: Block) -> Node:
        kind = self._columns[block.source].reading.kind
        if kind == "boolean":
            cells = (cell for cell in _ANSWERS if level_key(cell) not in self._marks.keys)
            answers = {key: _ANSWERS[cell] for cell in cells for key in self._keys_of(cell)}
            key = self._read("key", block)
            return self.node("lookup", key, math.nan, keys=answers, numbers=answers.values())
        if kind == "number":
            return self._read("number", block)
        read = self._read("seconds", block)
        seconds = self.node("fill", read, 0.0)
        if block.part == "hours":
            value = self.node("divide", self._remainder(seconds, DAY), HOUR)
        else:
            since = self.node("sum", seconds, numbers=[-int(block.origin) * DAY, 1])
            value = self.node("divide", since, DAY)
        return self.node("choose", math.nan, value, self.node("is_missing", read))

    def levels(self, block: Block, values: Sequence[float]) -> Node:
        other = values[-1]
        if self._columns[block.source].reading.kind != "label":
            read, key, places = self._calendar(block) if block.part else self._valued(block)
            found = self._lookup(key, places, values, other)
            missing = values[-2] if block.missing_level else other
            return self.node("choose", missing, found, self.node("is_missing", read))
        by_key, by_text = self._tables(block)
        found = self._lookup(self._read("key", block), by_key.items(), values, other)
        if not by_text:
            return found
        return self._lookup(self._read("text", block), by_text.items(), values, found)

    def _read(self, what: str, block: Block) -> Node:
        return self.node(f"read {what}", block=self._columns[block.source].block)

    def _whole(self, value: Node, unit: int) -> Node:
        return self.node("floor", self.node("divide", value, unit))

    def _remainder(self, value: Node, unit: int) -> Node:
        """Never negative, which the languages' own do not agree on."""
        return self.node("sum", value, self._whole(value, unit), numbers=[0, 1, -unit])

    def _calendar(self, block: Block) -> _Keyed:
        """By the month from 1, the weekday from Monday as 0, or the hour."""
        read = self._read("seconds", block)
        seconds = self.node("fill", read, 0.0)
        days = self._whole(seconds, DAY)
        if block.part == "hour":
            key = self._whole(self._remainder(seconds, DAY), HOUR)
        elif block.part == "month":
            key = self.node("month", days)
        else:
            key = self._remainder(self.node("sum", days, numbers=[_WEEKDAY_OF_1970, 1]), 7)
        places = replace(block, part="").places(pl.Series(CALENDAR_LABELS[block.part]))
        return read, key, enumerate(places.tolist(), int(block.part == "month"))

    def _valued(self, block: Block) -> _Keyed:
        """By the number or the moment itself, as for `C(year)` in a formula."""
        labels = [*block.levels, *block.pooled]
        if self._columns[block.source].reading.kind == "date":
            read, keys = self._read("seconds", block), np.array(labels, DATE).astype(float) / 1e6
        else:
            read, keys = self.number(block), np.array(labels, float)
        places = np.minimum(np.arange(len(labels)), len(block.levels))
        return read, self.node("fill", read, 0.0), zip(keys.tolist(), places.tolist(), strict=True)

    def _lookup(
        self,
        key: Node,
        places: Iterable[tuple[str | float, int]],
        values: Sequence[float],
        default: Node | float,
    ) -> Node:
        table = {own: value for own, at in places if (value := values[max(at, -1)]) != default}
        if not table:
            return default if isinstance(default, Node) else self.graph(default)
        return self.node("lookup", key, default, keys=table, numbers=table.values())

    def _tables(self, block: Block) -> tuple[dict[str, int], dict[str, int]]:
        """The place of each key, and of each text whose key stands for several, as `Aa` and `aa`.

        The places are those that predict gives these spellings, so its rules are not repeated.
        """
        if id(block) in self._spellings:
            return self._spellings[id(block)]
        reading, labels = self._columns[block.source].reading, (*block.levels, *block.pooled)
        spellings = [spelling for label in labels for spelling in _spellings(label)]
        cells = list(dict.fromkeys([*spellings, *sorted(self._marks.level_marks()), *_ANSWERS]))
        present = [None if reading.level(cell, self._marks) is None else cell for cell in cells]
        places = block.places(pl.Series(present, dtype=pl.String)).tolist()
        groups: dict[str, dict[str, int]] = defaultdict(dict)
        for cell, place in zip(cells, places, strict=True):
            for key in self._keys_of(cell):
                groups[key][cell] = max(place, -1)
        by_key, by_text = dict[str, int](), dict[str, int]()
        for key, group in groups.items():
            if len(set(group.values())) == 1:
                by_key[key] = min(group.values())
            else:
                by_text |= group
        return self._spellings.setdefault(id(block), (by_key, by_text))


def _spellings(label: str) -> list[str]:
    """Those that a typed column may bring and that simple string functions do not unify."""
    key = level_key(label)
    spellings = [label, key]
    if key.lstrip("-").isdecimal():
        spellings.append(f"{key}.0")
    if not label.isascii():
        spellings += [label.upper(), label.title(), unicodedata.normalize("NFD", label)]
    return spellings
