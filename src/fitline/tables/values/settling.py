"""From the evidence of a table's columns to the reading of each, and to what is still in doubt."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from fitline.tables.options import ReadOptions
from fitline.tables.profiles import ColumnProfile
from fitline.tables.values import calendars, dates
from fitline.tables.values.evidence import BARE, FEW, Evidence
from fitline.tables.values.names import quoted
from fitline.tables.values.numbers import parse_numbers
from fitline.tables.values.readings import Doubt, Kind, Reading

_POINT_CURRENCIES = {"$", "us$", "usd", "£", "gbp", "¥", "₹"}
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class Conventions:
    """What the table as a whole says, for a column whose own cells do not."""

    options: ReadOptions
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    likely_decimal: str | None = None
    likely_order: str | None = None
    """These two rest on how values are spread, so a model's own convention goes before them."""


def _readable(evidence: Evidence, reading: Reading) -> int:
    counts = evidence.affixes.items()
    return sum(count for affixes, count in counts if reading.power_of(affixes) is not None)


def _has_short_magnitudes(evidence: Evidence) -> bool:
    """Whether 5 m is millions: it is beside a fair share of cells such as 5k, 2 bn or $5m."""
    rows = {affixes: count for affixes, count in evidence.affixes.items() if affixes.power}
    usual = max(rows, key=rows.__getitem__, default=BARE).power
    support = sum(count for a, count in rows.items() if a.is_sure or a.power != usual)
    total = sum(rows.values())
    if usual == 3:  # 1.2 K is no temperature beside any other magnitude, or many bare numbers.
        return support > 0 or total < 4 * evidence.affixes[BARE]
    return support > total / 20


def _notation(evidence: Evidence, base: Reading, is_declared: bool = False) -> Reading:
    """The units and magnitudes that let the most cells be numbers on one scale."""
    seen = [affixes for affixes in evidence.affixes if base.is_extended or not affixes.is_extended]
    bare = evidence.affixes[BARE]
    if _has_short_magnitudes(evidence):
        base = replace(base, short_magnitudes=True)
    if is_declared:
        every = replace(base, units=tuple(sorted({"", *(affixes.unit for affixes in seen)})))
        rest = {affixes.letters for affixes in seen if every.power_of(affixes) is None}
        return replace(every, units=tuple(sorted({*every.units, *rest})))
    if base.units:  # A new file may add or drop a currency sign, but not change the unit.
        return base
    rows = Counter[str]()
    for affixes in seen:
        own = {affixes.letters or affixes.unit, affixes.unit * base.is_extended}
        for unit in () if affixes.is_code else own:
            rows[unit] += evidence.affixes[affixes]
    symbols = {affixes.unit for affixes in seen if not affixes.is_word}
    magnitudes = {affixes.letters for affixes in seen if affixes.power}
    choices = [base]
    for unit in sorted(filter(None, rows), key=lambda unit: (rows[unit], unit), reverse=True)[:9]:
        alike = {unit}
        if base.is_extended and len(stem := unit.removesuffix("s")) > 1:
            alike |= {stem, stem + "s"} & rows.keys()
        if unit in symbols or sum(map(rows.__getitem__, alike)) > bare:
            # Beside 5 m, a bare 5 may be on another scale.
            units = alike if unit in magnitudes else {"", *alike}
            choices.append(replace(base, units=tuple(sorted(units))))
    if not base.is_extended:
        return choices[min(1, len(choices) - 1)]
    # 57k is a magnitude before it is a unit.
    choices.sort(key=lambda reading: not magnitudes.isdisjoint(reading.units))
    return max(choices, key=lambda reading: _readable(evidence, reading))


def _timed(evidence: Evidence) -> int:
    """The cells that are durations, with any bare numbers among them."""
    durations, bare = evidence.counts["duration"], evidence.affixes[BARE]
    return durations + bare if durations > bare else 0


def _level_names(evidence: Evidence, notation: Reading) -> int:
    """Among a few whole numbers, the cells such as 3+, 4K, or 400m beside 5k, that name levels."""
    if evidence.decimal or evidence.annotated_decimal:
        return 0
    read = [affixes for affixes in evidence.affixes if notation.power_of(affixes) is not None]
    is_mixed = len({affixes.power for affixes in read} - {0}) > 1
    named = (a for a in read if a.is_limit or (a.power and (a.is_extended or is_mixed)))
    return sum(map(evidence.affixes.__getitem__, named))


def infer_kind(name: str, evidence: Evidence) -> Kind:
    counts, present = evidence.counts, evidence.counts["present"]
    if not present:
        return "label"
    if calendars.are_day_numbers(name, evidence):
        return "date"
    # Yes and no alone stay two levels, so that a fit does not depend on what they are called.
    if counts["truth"] == present and not any(
        evidence.words <= pair for pair in ({"yes", "no"}, {"y", "n"}, {"t"}, {"f"}, {"f", "n"})
    ):
        return "boolean"
    notation = _notation(evidence, Reading(is_extended=True))
    numbers, timed = _readable(evidence, notation), _timed(evidence)
    is_timed = timed > numbers and calendars.are_durations(name, evidence)
    has_few = len(evidence.distinct) <= FEW
    if has_few and present >= 2 * len(evidence.distinct):
        numbers -= _level_names(evidence, notation)
    readable: dict[Kind, int] = {
        "number": timed if is_timed else numbers,
        "date": max(counts["dmy"], counts["mdy"], counts["ymd"]),
        "time": counts["time"],
    }
    kind = max(readable, key=readable.__getitem__)
    strays = present - readable[kind]
    if strays <= max(1, present // 50):
        return kind if readable[kind] > strays else "label"
    if kind == "number" and has_few and not is_timed:
        return "label"
    # Such as "not measured" in many rows.
    few_words = 0 < len(evidence.words) <= 3 and evidence.numbers in (0, readable[kind])
    return kind if strays <= present / 10 or (few_words and strays <= 0.8 * present) else "label"


def _is_list(evidence: Evidence, has_points: bool, separator: str | None) -> bool:
    """Whether cells such as `1,2` are choices from a list, and not numbers."""
    counts = evidence.counts
    if evidence.decimal != "," or evidence.affixes.keys() != {BARE}:
        return False
    is_ascending, has_few = counts["ascending"] == counts[","], len(evidence.distinct) <= FEW
    if has_points:
        return is_ascending or (has_few and counts["present"] >= 3 * len(evidence.distinct))
    # Single choices are bare, and ratings such as 1,5 and 2,5 all end alike.
    endings = {round(value % 1, 2) for value in evidence.distinct}
    is_repeated = counts["present"] >= 2 * len(evidence.distinct)
    return is_ascending and is_repeated and separator != ";" and 0 in endings and len(endings) > 2


def _likely_decimal(evidence: Evidence) -> str | None:
    """The mark, where the cells that could be either are far more likely to be thousands."""
    counts, marks = evidence.counts, evidence.examples.keys() & {".", ","}
    if evidence.annotated_decimal or len(marks) != 1:
        return evidence.annotated_decimal
    if any(affixes.unit in _POINT_CURRENCIES for affixes in evidence.affixes):
        return "."
    # Nobody writes 850 beside 1,234 and means one and a bit. A point takes more to overrule, since
    # programs drop the zeros that end a fraction: but then one in ten would have two decimals.
    mixes = counts["hundreds"] and counts["few thousands"] and not counts["ungrouped"]
    if "," in marks:
        return "." if mixes or counts["round"] == counts["two ways"] > 2 else None
    return "," if mixes and counts["two ways"] >= 50 else None


def _agreed(choices: Iterable[str | None]) -> str | None:
    choices = set(choices) - {None}
    return choices.pop() if len(choices) == 1 else None


def settle_table(
    evidence: Mapping[str, Evidence],
    given: Mapping[str, Reading],
    options: ReadOptions,
    separator: str | None = None,
    decimals: Iterable[str | None] = (),
    is_declared: bool = True,
) -> dict[str, ColumnProfile]:
    """The reading of each column. `decimals` are those that the other columns show.

    `given` has the readings that the user declared or, failing `is_declared`, that a model learned.
    """
    kinds = {
        name: given[name].kind if name in given else infer_kind(name, found)
        for name, found in evidence.items()
    }
    numbers = {name: evidence[name] for name in evidence if kinds[name] == "number"}
    moments = {name: evidence[name] for name in evidence if kinds[name] == "date"}
    shown = {*decimals, *(found.decimal for found in numbers.values())}
    has_points = (options.decimal or ("." if "." in shown else None)) == "."
    lists = {
        name
        for name, found in numbers.items()
        if name not in given and options.decimal != "," and _is_list(found, has_points, separator)
    }
    if lists and not any(numbers[name].decimal == "," for name in numbers.keys() - lists):
        shown.discard(",")
    table = Conventions(
        options,
        separator,
        _agreed(shown),
        _agreed(found.date_order for found in moments.values()),
        _agreed(map(_likely_decimal, numbers.values())),
        _agreed({calendars.likely_order(*column) for column in moments.items()} - {"ymd"}),
    )
    settled = {}
    for name, found in evidence.items():
        trained = None if is_declared else given.get(name)
        if name in lists:
            note = "cells such as '1,2' were read as labels. For numbers, add --as COLUMN=number."
            settled[name] = ColumnProfile(name, Reading("label", is_extended=True), notes=(note,))
        elif kinds[name] == "number":
            settled[name] = _settle_number(name, found, table, trained, name in given)
        elif kinds[name] == "date":
            settled[name] = _settle_date(name, found, table, trained)
        else:
            reading = trained or Reading(kinds[name], is_extended=True, clock=dates.AS_WRITTEN)
            settled[name] = ColumnProfile(
                name, reading, notes=tuple(_label_notes(kinds[name], found))
            )
    return settled


def _label_notes(kind: Kind, evidence: Evidence) -> Iterable[str]:
    has_numbers = len(evidence.distinct) > FEW and evidence.numbers > evidence.counts["present"] / 2
    if kind == "label" and has_numbers:
        yield (
            "numbers are mixed with words or with different units, so the cells were read as "
            "text. To use just the numbers, add --as COLUMN=number."
        )


def _settle_number(
    name: str, evidence: Evidence, table: Conventions, trained: Reading | None, is_given: bool
) -> ColumnProfile:
    is_declared = is_given and not trained
    base = trained or Reading(is_extended=True, finds_codes=not is_declared)
    reading = base if base.duration_unit else _notation(evidence, base, is_declared)
    if not trained and _timed(evidence) > _readable(evidence, _notation(evidence, base)):
        unit, pair_unit = calendars.duration_units(name, evidence)
        reading = replace(base, duration_unit=unit, pair_unit=pair_unit)
    decimal = table.options.decimal or evidence.decimal or table.decimal or base.decimal
    if base.is_extended:
        decimal = decimal or _likely_decimal(evidence) or table.likely_decimal
    decimal, doubt = (decimal, None) if decimal else _guess_decimal(evidence, table, bool(trained))
    reading = replace(reading, decimal=decimal)
    return ColumnProfile(
        name, reading, doubt, tuple(_number_notes(evidence, reading, bool(trained)))
    )


def _guess_decimal(
    evidence: Evidence, table: Conventions, is_trained: bool
) -> tuple[str | None, Doubt | None]:
    """A point is a decimal point unless a semicolon, or 850 beside 1.234, puts that in doubt."""
    counts, examples, is_continental = evidence.counts, evidence.examples, table.separator == ";"
    if not (example := examples.get(",") or examples.get(".")):
        return None, None
    if not (is_continental or "," in examples or (counts["hundreds"] and not is_trained)):
        return ".", None
    marks = ",." if is_continental and "," in examples else ".,"
    taken, other = (
        (f"'{mark}'", f"{parse_numbers([example], mark, lambda a: a.power)[0]:.10g}")
        for mark in marks
    )
    return marks[0], Doubt(example, "--decimal", (taken, other))


def _number_notes(evidence: Evidence, reading: Reading, is_trained: bool) -> Iterable[str]:
    read = [affixes for affixes in evidence.affixes if reading.power_of(affixes) is not None]
    if reading.duration_unit and not is_trained:
        yield f"durations were read as {reading.duration_unit}."
    if any(affixes.is_limit for affixes in read):
        yield "a value such as <0.5 or 100+ counts as its limit."
    if any(affixes.has_margin for affixes in read):
        yield "a value such as 14.7 ± 0.2 counts as 14.7, without its margin."
    if any(a.is_flag and a.letters not in reading.units and not reading.power_of(a) for a in read):
        yield "letters after a number were taken for status flags, and dropped."
    if len({unit.removesuffix("s") for unit in reading.units} - {""}) > 1 and not is_trained:
        units = ", ".join(map(quoted, [unit for unit in reading.units if unit][:5]))
        yield f"numbers were taken as they stand, whatever their unit: {units}."


def _settle_date(
    name: str, evidence: Evidence, table: Conventions, trained: Reading | None
) -> ColumnProfile:
    counts, base = evidence.counts, trained or Reading("date", is_extended=True)
    shown = evidence.date_order or table.date_order or base.date_order
    if base.is_extended:
        likely = calendars.likely_order(name, evidence)
        # With the year first, a cell such as 21/03/04 shows nothing about the other two orders.
        fits_year_first = counts["ymd"] >= max(counts["dmy"], counts["mdy"])
        is_year_first = (base.date_order or likely) == "ymd" and fits_year_first
        shown = "ymd" if is_year_first else shown or likely or table.likely_order
    order = table.options.date_order or shown
    order, doubt = (order, None) if order else _guess_order(evidence, table)
    reading = replace(base, date_order=order)
    if not trained:
        reading = replace(
            reading,
            packed_stamps=counts["packed day"] < counts["packed"] == counts["present"],
            last_year=calendars.last_year(name, evidence, order),
            clock=calendars.local_clock(evidence),
        )
    return ColumnProfile(name, reading, doubt)


def _guess_order(evidence: Evidence, table: Conventions) -> tuple[str | None, Doubt | None]:
    if not (example := evidence.examples.get("date")):
        return None, None
    if "." in example[:3]:  # Nobody writes the month first with dots.
        return "dmy", None
    is_continental = table.decimal == "," or table.separator == ";"
    taken, other = ("dmy", "mdy") if is_continental else ("mdy", "dmy")
    # One day of the year, or any two dates without times, give the same line.
    is_yearly = len({triple // 10**4 for triple in evidence.triples}) == 1
    is_two = len(evidence.triples) <= 2 and not evidence.counts["stamps"]
    changes_fit = bool(evidence.years) or not (is_yearly or is_two)
    meanings = (taken, _ORDER_WORDS[taken]), (other, _ORDER_WORDS[other])
    return taken, Doubt(example, "--date-order", meanings, changes_fit)
