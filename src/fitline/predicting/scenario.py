"""Changes to columns such as `TV*=2` or `region=north`. They are parsed, never run as code."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from fitline.errors import FitlineError
from fitline.tables.design.design import Design
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.powers import LARGEST
from fitline.tables.options import ReadOptions
from fitline.tables.remarks import UnsettledError
from fitline.tables.values.names import match_names, quoted, quoted_list, suggestion

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_WORDS = {"+": "raised", "-": "lowered", "*": "multiplied", "/": "divided"}
_MOST_DAYS = 365_000
_MOST_SIGNS = 50


@dataclass(frozen=True)
class Edit:
    column: str
    sign: str
    """One of + - * /, or empty to set the column."""
    value: float | timedelta | pl.Series
    """To set a column, one cell typed as that column is."""
    description: str

    def applied(self, frame: pl.DataFrame) -> pl.DataFrame:
        if isinstance(self.value, pl.Series):
            cells = self.value.new_from_index(0, frame.height)
        else:
            cells = _OPERATIONS[self.sign](frame[self.column], self.value)
        if cells.dtype == pl.Float64 and (cells.abs() > LARGEST).any():
            raise FitlineError(f"With {self.description}, its values are too large to work with.")
        return frame.with_columns(cells.alias(self.column))


def parse_edits(texts: Sequence[str], design: Design, reading: ReadOptions) -> list[Edit]:
    if not texts:
        raise FitlineError(f"Name a change with --set, such as {_example(design)}.")
    return [_edit(text, design, reading) for text in texts]


def _example(design: Design) -> str:
    first = design.blocks[0]
    return quoted(f"{first.source}={first.levels[0]}" if first.levels else f"{first.source}+=1")


def _edit(text: str, design: Design, reading: ReadOptions) -> Edit:
    column, sign, written = _parts(text, design)
    kind, verb = design.readings[column].kind, f"{_WORDS[sign]} by" if sign else "set to"
    description = f"{column} {verb} {written}"
    if not written:
        raise FitlineError(f"--set {quoted(text)} has no value after its =.")
    if not sign:
        return Edit(column, sign, _cell(column, written, design, reading), description)
    if kind != "number" and not (kind == "date" and sign in "+-"):
        way = {"date": "set it, or move it by days with += or -="}.get(kind, "only set it, with =")
        raise FitlineError(f"{quoted(column)} is not a number, so {sign}= does not apply: {way}.")
    amount = _number(written)
    if amount is None:
        hint = "For a rise of 10%, write *=1.1" if "%" in written else "Write it like 2 or 0.5"
        raise FitlineError(f"--set {quoted(text)} needs one plain number after {sign}=. {hint}.")
    if sign == "/" and not amount:
        raise FitlineError(f"--set {quoted(text)} divides by zero. Use another number.")
    if kind == "number":
        return Edit(column, sign, amount, description)
    if abs(amount) > _MOST_DAYS:
        raise FitlineError(f"A date can move by at most {_MOST_DAYS:,} days, not {written}.")
    return Edit(column, sign, timedelta(amount), f"{description} days")


def _parts(text: str, design: Design) -> tuple[str, str, str]:
    """Names and levels may hold = and signs of their own, so the columns decide where to cut."""
    cuts = []
    for place in [place for place, letter in enumerate(text) if letter == "="][:_MOST_SIGNS]:
        left, value = text[:place], _unquoted(text[place + 1 :])
        cuts += [(left[:-1], left[-1], value)] if left[-1:] in _OPERATIONS else []
        cuts.append((left, "", value))
    if not cuts:
        raise FitlineError(
            f"--set needs a column, one of = += -= *= /=, and a value, such as {_example(design)}, "
            f"not {quoted(text)}."
        )
    matches = [
        (column, sign, value)
        for name, sign, value in cuts
        for column in match_names({name.strip(), _unquoted(name)}, design.sources).values()
    ]
    if not matches:
        name = _unquoted(cuts[0][0])
        raise FitlineError(
            f"The model does not predict from {quoted(name)}, so that cannot be changed. "
            f"{suggestion(name, design.sources)}"
        )
    return min(matches, key=lambda match: len(match[2]))


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"`" else text


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _cell(column: str, written: str, design: Design, reading: ReadOptions) -> pl.Series:
    """The value, read as it would be in that column of a file."""
    kind = design.readings[column].kind
    if kind == "number" and (value := _number(written)) is not None:
        if 0 < abs(value) <= design.readings[column].fraction_limit:
            raise FitlineError(
                f"{quoted(column)} is in percent, so {written} can be read in two ways. "
                f"Write it like {100 * value:g}% or {value:g}%."
            )
        return pl.Series([value])
    block = design.blocks_of(column)[0]
    row = {name: [written if name == column else ""] for name in design.sources}
    options = ReadOptions(decimal=reading.decimal, date_order=reading.date_order)
    wanted = {"boolean": "yes or no", "label": "one of its levels"}.get(kind, f"a {kind}")
    refusal = f"{quoted(column)} can be set to {wanted}, not {quoted(written)}."
    plain = "2024-03-31" if kind == "date" else "1200 or 1.2"
    unsettled = FitlineError(f"{quoted(written)} can be read in two ways. Write it like {plain}.")
    try:
        table = open_for_design(row, design, options)
    except FitlineError as error:
        raise (unsettled if isinstance(error, UnsettledError) else FitlineError(refusal)) from None
    cell = table.head(1)[column]
    if kind == "label" and block.places(cell)[0] < 0:
        raise FitlineError(f"{refusal} They are {quoted_list(block.levels, 12)}.")
    if table.profile(column).doubt:
        raise unsettled
    if kind != "label" and cell.has_nulls():
        raise FitlineError(refusal)
    return cell
