"""Which columns are predictors, and which terms each of them gives."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.design.design import CALENDAR_LABELS, LARGEST, Block, Design
from fitline.tables.profiles import ColumnProfile
from fitline.tables.remarks import column_notices, with_counts
from fitline.tables.table import Table
from fitline.tables.values.cells import level_key, truth
from fitline.tables.values.names import distinct, quoted, quoted_list, shortened
from fitline.wording import counted, listed

_LEFT_OUT = {
    "identifier": "identifier",
    "text": "free text",
    "constant": "constant",
    "empty": "empty",
}
_MANY_LEVELS = 50
_MOST_LEVELS = 300
_RARE = 5
# For each calendar part: the days that the dates must span, and the rows needed for each level.
_CALENDAR_NEEDS = {"month": (360, 4), "weekday": (14, 8), "hour": (2, 5)}

_Planned = tuple[Block, list[float]]
"""A block that has no place yet, and its defaults."""


def require_numbers(table: Table, name: str, purpose: str = "target") -> str:
    """The name of a column that must hold numbers."""
    column = table.profile(name)
    if not column.present:
        raise FitlineError(f"The {purpose} {quoted(column.name)} has no values. Choose another.")
    if not column.is_numeric:
        kind = column.reading.kind
        examples = f", such as {quoted_list(list(column.levels)[-3:])}" if column.levels else ""
        raise FitlineError(
            f"The {purpose} {quoted(column.name)} must hold numbers, but holds "
            f"{'text' if kind == 'label' else kind + 's'}{examples}. Choose another column, or "
            f"{_way_to_numbers(column)}."
        )
    _check_size(column, 1)
    return column.name


def _way_to_numbers(column: ColumnProfile) -> str:
    if column.reading.kind != "label":
        return "write it as a number of days or seconds"
    if column.levels and all(truth(level_key(level)) is not None for level in column.levels):
        return f"read it as 0 and 1 with --as {quoted(column.name + '=boolean')}"
    return f"read what numbers it has with --as {quoted(column.name + '=number')}"


def choose_predictors(
    table: Table,
    target: str,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    reserved: Iterable[str] = (),
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The predictors, and notices about them and the target.

    `reserved` columns, such as the weights, are predictors only when `features` names them.
    """
    target = require_numbers(table, target)
    excluded = {table.find(name) for name in exclude or ()}
    reserved = [table.find(name) for name in reserved]
    notices = []
    if features:
        names = list(dict.fromkeys(map(table.find, features)))
        if target in names:
            raise FitlineError(f"{quoted(target)} is the target, so it cannot also be a feature.")
        if both := [name for name in names if name in excluded]:
            raise FitlineError(f"Both --feature and --exclude name {quoted_list(both)}. Drop one.")
    else:
        taken = {target, *excluded, *reserved}
        offered = [column for column in table.columns if column.name not in taken]
        if not offered:
            raise FitlineError(
                f"No column is left to predict {quoted(target)} from. "
                "Check --exclude, or --separator if the table has more columns than this."
            )
        alone = len(offered) == 1
        names = [column.name for column in offered if alone or column.role not in _LEFT_OUT]
        reasons = [
            f"{listed(left_out)} ({reason})"
            for role, reason in _LEFT_OUT.items()
            if not alone and (left_out := [_title(c, table) for c in offered if c.role == role])
        ]
        notices += column_notices(
            [c for c in offered if c.doubt and c.role in _LEFT_OUT and not alone]
        )
        if reasons:
            notices.append(f"Left out: {'; '.join(reasons)}. --feature or --as keeps a column.")
        if not names:
            raise FitlineError(f"No column can serve as a predictor. {' '.join(notices)}")
    used = [table.profile(name) for name in dict.fromkeys([target, *names, *reserved])]
    return tuple(names), (*column_notices(used), *notices)


def _title(column: ColumnProfile, table: Table) -> str:
    if column.is_unnamed and column is table.columns[0]:
        return "the unnamed first column"
    return shortened(column.name)


def plan_design(
    table: Table, predictors: Sequence[str], degree: int = 1
) -> tuple[Design, tuple[str, ...]]:
    """The design for these rows, and a notice if levels were pooled or values will be filled."""
    columns = [table.profile(name) for name in predictors]
    _check_degree(columns, degree)
    blocks, names, defaults = [], list[str](), list[float]()
    for column in columns:
        for block, values in _plan_column(column, degree):
            start, stop = len(names), len(names) + len(block.names)
            indicated = block.kind != "levels" and column.missing > 0
            blocks.append(replace(block, start=start, indicator=stop if indicated else None))
            names += [*block.names, *[f"{column.name} (missing)"] * indicated]
            defaults += [*values, *[column.missing / max(table.rows, 1)] * indicated]
        if len(names) > limits.MAX_TERMS:
            raise FitlineError(
                f"The predictors make over {limits.MAX_TERMS:,} terms, which is the limit. "
                "Choose fewer with --feature or --exclude."
            )
    unique = distinct(names)
    if list(unique) != names:
        blocks = [replace(block, names=unique[block.start : block.stop]) for block in blocks]
    readings = {column.name: column.reading for column in columns}
    design = Design(tuple(blocks), unique, np.array(defaults, float), readings, table.na)
    return design, tuple(_design_notices(columns, blocks))


def _design_notices(columns: Sequence[ColumnProfile], blocks: Sequence[Block]) -> Iterator[str]:
    gappy = [column for column in columns if column.missing]
    if filled := {c.name: c.missing for c in gappy if c.reading.kind != "label"}:
        yield (
            f"Filled {counted(sum(filled.values()), 'missing value')} with the training mean, "
            f"and marked them, in {with_counts(filled, after_total=True)}."
        )
    if labels := {c.name: c.missing for c in gappy if c.reading.kind == "label"}:
        yield f"Missing text is a level of its own in {with_counts(labels)}."
    if pooled := {block.source: len(block.pooled) for block in blocks if block.pooled}:
        yield f"Rare levels were pooled as (other) in {with_counts(pooled)}."


def _check_degree(columns: Sequence[ColumnProfile], degree: int) -> None:
    if not 1 <= degree <= limits.MAX_DEGREE:
        raise FitlineError(f"--degree must be from 1 to {limits.MAX_DEGREE}, not {degree}.")
    terms = degree * sum(column.reading.kind == "number" for column in columns)
    if degree > 1 and terms > limits.MAX_POLYNOMIAL_TERMS:
        raise FitlineError(
            f"Degree {degree} makes {terms:,} polynomial terms, and the limit is "
            f"{limits.MAX_POLYNOMIAL_TERMS:,}. Lower --degree, or choose columns with --feature."
        )


def _check_size(column: ColumnProfile, degree: int) -> None:
    size = max(abs(column.min or 0), abs(column.max or 0))
    if size > LARGEST ** (1 / degree):
        power = f" for --degree {degree}" if degree > 1 else ""
        raise FitlineError(
            f"{quoted(column.name)} reaches {size:.3g}, which is too large{power}. Divide the "
            "column by a constant or, if that value marks a missing one, use --na."
        )


def _plan_column(column: ColumnProfile, degree: int) -> Iterator[_Planned]:
    kind = column.reading.kind
    if kind == "label":
        yield _plan_levels(column)
    elif kind == "date":
        yield _plan_number(column, degree, "days", math.floor(column.min or 0))
        yield from _plan_calendar(column)
    elif kind == "time":
        hours = list(_plan_calendar(column))
        if not hours or any(column.calendar["minute"][1:]):
            yield _plan_number(column, degree, "hours")
        yield from hours
    else:
        yield _plan_number(column, degree)


def _plan_number(column: ColumnProfile, degree: int, part: str = "", origin: int = 0) -> _Planned:
    low, high, mean = ((value or 0.0) - origin for value in (column.min, column.max, column.mean))
    if degree > 1 and column.sd is not None:
        # Only a column with two values has this much variance, and its powers would repeat it.
        variance = column.sd**2 * (1 - 1 / column.present)
        if variance >= (mean - low) * (high - mean) * (1 - 1e-12):
            degree = 1
    _check_size(column, degree)
    name = column.name
    if part:
        since = f" since {date(1970, 1, 1) + timedelta(origin)}" if part == "days" else ""
        name = f"{name} ({part}{since})"
    names = (name, *(f"{name}^{power}" for power in range(2, degree + 1)))
    is_boolean = column.reading.kind == "boolean"
    block = Block(
        column.name, "boolean" if is_boolean else "number", 0, names, None, part, low, high, origin
    )
    return block, [mean**power for power in range(1, degree + 1)]


def _plan_levels(column: ColumnProfile) -> _Planned:
    counts = column.levels
    if counts is None:
        raise FitlineError(
            f"{quoted(column.name)} has over {limits.MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out, or group its values first."
        )
    kept = set(counts)
    if len(counts) > _MANY_LEVELS:
        ranked = sorted(counts, key=counts.__getitem__, reverse=True)[:_MOST_LEVELS]
        kept = {label for label in ranked if counts[label] >= _RARE} or set(ranked)
    levels = tuple(label for label in counts if label in kept)
    pooled = tuple(label for label in counts if label not in kept)
    sizes = [(label, counts[label]) for label in levels]
    if pooled:
        sizes.append(("(other)", sum(counts[label] for label in pooled)))
    if has_gaps := column.missing > 0 or not sizes:
        sizes.append(("(missing)", column.missing))
    names = tuple(f"{column.name}={label}" for label, _ in sizes)
    block = Block(
        column.name, "levels", 0, names, levels=levels, pooled=pooled, missing_level=has_gaps
    )
    return block, [size / max(column.present + column.missing, 1) for _, size in sizes]


def _plan_calendar(column: ColumnProfile) -> Iterator[_Planned]:
    span = (column.max or 0) - (column.min or 0) if column.reading.kind == "date" else math.inf
    days = column.calendar.get("day", ())
    monthly = sum(map(bool, days[:27])) <= 1
    for part, (least_span, rows_each) in _CALENDAR_NEEDS.items():
        tallied = zip(CALENDAR_LABELS[part], column.calendar.get(part, ()), strict=False)
        counts = {label: count for label, count in tallied if count}
        supported = span >= least_span and column.present >= rows_each * len(counts)
        if supported and len(counts) > 1 and not (monthly and part == "weekday"):
            names = tuple(f"{column.name} ({part})={label}" for label in counts)
            block = Block(column.name, "levels", 0, names, part=part, levels=tuple(counts))
            yield block, [count / column.present for count in counts.values()]
