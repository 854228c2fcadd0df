"""How each column is read, decided from evidence gathered over every row."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Ints
from fitline.tables.chunks import Column, Text, as_text, without_marks
from fitline.tables.options import DATE_ORDERS
from fitline.tables.values import dates
from fitline.tables.values.cells import Marks, by_shape, level_key, truth
from fitline.tables.values.names import name_words, quoted
from fitline.tables.values.numbers import number_form, parse_numbers

Kind: TypeAlias = Literal["number", "boolean", "date", "time", "label"]

_FEW = 12
"""Up to this many distinct cells, a word among numbers may well be one more level."""
_ENOUGH_WORDS = 2000
_MULTIPLIERS = ("k", "m", "b", "bn", "mn", "mm", "million", "billion", "thousand", "lakh", "cr")


@dataclass(frozen=True)
class Reading:
    """The kind of a column, and the conventions that its cells needed."""

    kind: Kind = "number"
    decimal: str | None = None
    date_order: str | None = None
    units: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ",") or self.date_order not in (None, *DATE_ORDERS):
            raise ValueError("an unknown convention")


@dataclass
class Evidence:
    """How many of a column's cells can be read in each way. It merges."""

    counts: Counter[str] = field(default_factory=Counter)
    units: Counter[tuple[str, bool]] = field(default_factory=Counter)
    """Numbers, by their unit and whether that is a word."""
    examples: dict[str, str] = field(default_factory=dict)
    """For each ambiguity, the first cell that shows it."""
    distinct: set[str | float] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """Both sets stop growing soon after `_FEW`."""

    def merge(self, later: "Evidence") -> "Evidence":
        return Evidence(
            self.counts + later.counts,
            self.units + later.units,
            later.examples | self.examples,
            self.distinct if len(self.distinct) > _FEW else self.distinct | later.distinct,
            self.words if len(self.words) > _FEW else self.words | later.words,
        )

    @property
    def decimal(self) -> str | None:
        return _leader(self.counts, ".", ",")

    @property
    def date_order(self) -> str | None:
        return _leader(self.counts, "dmy", "mdy")


def _leader(counts: Mapping[str, int], one: str, other: str) -> str | None:
    return None if counts[one] == counts[other] else max(one, other, key=counts.__getitem__)


def may_hold_dates(name: str) -> bool:
    """Whether numbers under this name may be yyyymmdd or a spreadsheet's days."""
    words = name_words(name) or [""]
    return words == ["day"] or bool({words[0], words[-1]} & {"date", "datum", "fecha"})


def gather(column: Column, marks: Marks) -> Evidence:
    if isinstance(column, Text):
        return _gather_text(column.values.to_list(), column.counts(), marks)
    present = column[~np.isnan(column)]
    found = Evidence(Counter(present=len(present)))
    if column.dtype == dates.DATE:
        found.counts.update(dmy=len(present), mdy=len(present))
    elif column.dtype == dates.TIME:
        found.counts["time"] = len(present)
    else:
        found.units["", False] = len(present)
        found.distinct = set(np.unique(present)[: _FEW + 1].tolist())
        days = present[((present > 2e4) & (present < 6e4)) | ((present > 18e6) & (present < 22e6))]
        found.counts["day number"] = int((~np.isnat(dates.dates_from_numbers(days))).sum())
    return found


def _gather_text(cells: list[str], counts: Ints, marks: Marks) -> Evidence:
    found, words = Evidence(Counter(present=int(counts.sum()))), 0
    for seen, (shape, places, alike) in enumerate(by_shape(cells)):
        count, first = int(counts[places].sum()), alike[0]
        if form := number_form(shape):
            found.units[form.unit, form.is_word] += count
            if len(found.distinct) <= _FEW:
                found.distinct.update(parse_numbers(alike[: _FEW + 1], units=[form.unit]).tolist())
            if form.is_ambiguous:
                found.examples.setdefault("," if "," in shape else ".", first.strip())
            elif len(form.decimals) == 1:
                found.counts[form.decimals] += count
        elif dates.date_fields(shape) or dates.time_fields(shape):
            _gather_moments(shape, alike, counts[places], found)
        elif marks.hides_value(first) or first.strip(" +-").lower() in ("inf", "infinity"):
            found.counts["present"] -= count
        else:
            key = level_key(first)
            if truth(key) is not None:
                found.counts["truth"] += count
            if len(found.words) <= _FEW:
                found.words.add(key)
            words += 1
            if words > max(_ENOUGH_WORDS, 0.9 * seen):
                break
    return found


def _gather_moments(shape: str, cells: list[str], counts: Ints, found: Evidence) -> None:
    if places := dates.time_fields(shape):
        found.counts["time"] += int(counts[~np.isnat(dates.Fields(cells, places).times())].sum())
    if places := dates.date_fields(shape):
        fields = dates.Fields(cells, places)
        day_first = fields.moments("dmy")
        month_first = fields.moments("mdy") if "first" in fields.text else day_first
        found.counts["dmy"] += int(counts[~np.isnat(day_first)].sum())
        found.counts["mdy"] += int(counts[~np.isnat(month_first)].sum())
        for place in np.flatnonzero((day_first < month_first) | (day_first > month_first))[:1]:
            found.examples.setdefault("date", cells[place].strip())


def _units(evidence: Evidence) -> tuple[tuple[str, ...], int]:
    """The units that a column of numbers may mix, and how many cells have one of them."""
    bare = evidence.units["", False]
    others = [
        (count, unit, is_word)
        for (unit, is_word), count in evidence.units.items()
        if unit and (count > bare or not is_word)
    ]
    if not others:
        return ("",), bare
    count, unit, _ = max(others)
    return ((unit,), count) if unit in _MULTIPLIERS else (("", unit), count + bare)


def infer_kind(name: str, evidence: Evidence) -> Kind:
    counts, present = evidence.counts, evidence.counts["present"]
    if not present:
        return "label"
    if counts["day number"] == present and may_hold_dates(name):
        return "date"
    # Yes and no alone stay two levels, so that a fit does not depend on what they are called.
    if counts["truth"] == present and not any(
        evidence.words <= pair for pair in ({"yes", "no"}, {"y", "n"}, {"t"}, {"f"}, {"f", "n"})
    ):
        return "boolean"
    readable: dict[Kind, int] = {
        "number": _units(evidence)[1],
        "date": max(counts["dmy"], counts["mdy"]),
        "time": counts["time"],
    }
    kind = max(readable, key=readable.__getitem__)
    strays = present - readable[kind]
    if strays <= max(1, present // 50):
        return kind if readable[kind] > strays else "label"
    if kind == "number" and len(evidence.distinct) <= _FEW:
        return "label"
    # Such as "not measured" in many rows.
    few_words = 0 < len(evidence.words) <= 3 and sum(evidence.units.values()) in (0, readable[kind])
    return kind if strays <= present / 10 or (few_words and strays <= 0.8 * present) else "label"


@dataclass(frozen=True)
class Conventions:
    """What settles a column whose own cells do not."""

    decimal: str | None
    date_order: str | None
    forced_decimal: str | None
    forced_date_order: str | None
    separator: str | None


def settle(
    kind: Kind, evidence: Evidence, table: Conventions, trained: Reading
) -> tuple[Reading, str]:
    """The reading of a column, and a notice if it rests on a guess."""
    doubt, examples = "", evidence.examples
    if kind == "number":
        decimal = table.forced_decimal or evidence.decimal or table.decimal or trained.decimal
        if decimal is None and (example := examples.get(",") or examples.get(".")):
            continental = table.separator == ";"
            decimal = "," if continental and "," in examples else "."
            if continental or "," in examples:
                other = "." if decimal == "," else ","
                doubt = (
                    f"{quoted(example)} can be read two ways. It was taken as "
                    f"{parse_numbers([example], decimal, _all_units(evidence))[0]:g}; "
                    f"if that is wrong, use --decimal '{other}'."
                )
        if not doubt and evidence.units["%", False] and evidence.units["", False]:
            doubt = "only some cells have a % sign. 58% was read as 58, and 0.58 as 0.58."
        # A new file may add or drop a currency sign, but not change the unit.
        units = trained.units or _units(evidence)[0]
        return Reading(kind, decimal, units=tuple(sorted({*units})) if any(units) else ()), doubt
    if kind == "date":
        order = (
            table.forced_date_order or evidence.date_order or table.date_order or trained.date_order
        )
        if order is None and (example := examples.get("date")):
            dotted = "." in example[:3]
            order = "dmy" if dotted or table.decimal == "," or table.separator == ";" else "mdy"
            if not dotted:
                first, other = ("day", "mdy") if order == "dmy" else ("month", "dmy")
                doubt = (
                    f"{quoted(example)} can be read two ways. It was taken as {first} first; "
                    f"if that is wrong, use --date-order {other}."
                )
        return Reading(kind, date_order=order), doubt
    numbers = sum(evidence.units.values())
    if len(evidence.distinct) > _FEW and numbers > evidence.counts["present"] / 2:
        doubt = (
            "numbers are mixed with words or with different units, so the cells were read as "
            "text. To use just the numbers, add --as COLUMN=number."
        )
    return Reading(kind), doubt


def _all_units(evidence: Evidence) -> list[str]:
    return [unit for unit, _ in evidence.units]


@dataclass(frozen=True)
class Strays:
    """Cells that held something, but not a value of their column's kind."""

    count: int = 0
    example: str = ""

    def merge(self, later: "Strays") -> "Strays":
        return Strays(self.count + later.count, self.example or later.example)


def convert(column: Column, reading: Reading, marks: Marks) -> tuple[Column, Strays]:
    """The column as its kind: floats for numbers and booleans, dates, times, or text."""
    kind = reading.kind
    if kind == "label":
        return as_text(column), Strays()
    wanted = {"date": dates.DATE, "time": dates.TIME}.get(kind, np.dtype(float))
    if not isinstance(column, Text) and column.dtype == wanted and kind != "boolean":
        return column, Strays()
    text = as_text(column)
    cells = text.values.to_list()
    if kind == "number":
        values = parse_numbers(cells, reading.decimal or ".", reading.units or ("",))
        for place in np.flatnonzero(np.isnan(values)):
            values[place] = {"true": 1, "false": 0}.get(cells[place].lower(), np.nan)
    elif kind == "boolean":
        keys = map(level_key, cells)
        values = np.array([float(key) if key in ("0", "1") else truth(key) for key in keys], float)
    elif kind == "time":
        values = dates.parse_times(cells)
    else:
        values = dates.parse_dates(cells, reading.date_order or "dmy")
        if (unread := np.flatnonzero(np.isnat(values))).size:
            numbers = parse_numbers([cells[place] for place in unread])
            values[unread] = dates.dates_from_numbers(without_marks(numbers, marks))
    odd = [i for i in np.flatnonzero(np.isnan(values)) if not marks.hides_value(cells[i])]
    strays = Strays(int(text.counts()[odd].sum()), cells[odd[0]].strip()[:80]) if odd else Strays()
    if kind == "number":
        values = without_marks(values, marks)
    elif marks.keys:
        values[[level_key(cell) in marks.keys for cell in cells]] = None
    return text.spread(values, None), strays
