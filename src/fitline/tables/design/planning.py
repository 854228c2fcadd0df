"""Which columns are predictors, and which terms each of them gives, for `fit` and `learn`."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from fitline.budgets.solvers import CODED_FROM_LEVELS
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Sighting
from fitline.tables.design.design import CALENDAR_LABELS, Block, Design
from fitline.tables.design.powers import LARGEST
from fitline.tables.profiles import ColumnProfile
from fitline.tables.remarks import as_option, column_notices, require_settled, with_counts
from fitline.tables.table import Table
from fitline.tables.values.cells import level_key, truth
from fitline.tables.values.names import distinct, id_likeness, quoted, quoted_list, shortened
from fitline.tables.values.numbers import parse_numbers
from fitline.tables.values.readings import Reading
from fitline.wording import counted, listed

_LEFT_OUT = {
    "identifier": "identifier",
    "text": "free text",
    "constant": "constant",
    "empty": "empty",
}
_MANY_LEVELS = 50
_RARE = 5
_POOLED = 0.05
"""The share of the rows that pooling may take from levels that have more than one."""
# For each calendar part: the days that the dates must span, and the rows needed for each level.
_CALENDAR_NEEDS = {"month": (360, 4), "weekday": (14, 8), "hour": (2, 5)}

PlannedBlock = tuple[Block, list[float]]
"""A block that starts at 0 until it gets its place, and the defaults of its columns."""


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
            f"{'text' if kind == 'label' else kind + 's'}{examples}. Choose another column"
            f"{_way_to_numbers(column)}."
        )
    require_settled([column], on_any_scale=purpose != "target")
    _check_size(column, 1)
    return column.name


def _way_to_numbers(column: ColumnProfile) -> str:
    """Only an option that would give this column numbers is named."""
    kind, levels = column.reading.kind, list(column.levels or ())
    if kind == "time":
        return f", or read them as durations with {as_option(column.name, 'number')}"
    if kind != "label":
        return ", or write it as a number of days or seconds"
    if levels and all(truth(level_key(level)) is not None for level in levels):
        return f", or read it as 0 and 1 with {as_option(column.name, 'boolean')}"
    if levels and np.isnan(parse_numbers(levels, ".", lambda affixes: 0)).all():
        return ""
    return f", or read what numbers it has with {as_option(column.name, 'number')}"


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
            [_with_advice_only(c) for c in offered if c.role in _LEFT_OUT and not alone]
        )
        if reasons:
            notices.append(f"Left out: {'; '.join(reasons)}. --feature or --as keeps a column.")
        if not names:
            raise FitlineError(f"No column can serve as a predictor. {' '.join(notices)}")
    require_settled(map(table.profile, names), on_any_scale=True)
    used = [table.profile(name) for name in dict.fromkeys([target, *names, *reserved])]
    return tuple(names), (*column_notices(used), *notices)


def _with_advice_only(column: ColumnProfile) -> ColumnProfile:
    """Of a column that is left out, all that matters is how it could be used."""
    return ColumnProfile(column.name, notes=tuple(n for n in column.notes if "--as" in n))


def with_room_to_change(column: ColumnProfile) -> ColumnProfile:
    """A column of a stream's first rows, without the roles that later rows could take from it.

    It may be constant only at first, and levels that have not yet recurred still may. Stray cells
    and huge values are left to be counted over the whole stream.
    """
    column = replace(column, strays=Sighting(), min=None, max=None)
    if column.role in ("constant", "empty"):
        return replace(column, role="number")
    may_recur = column.present < 50 or len(column.levels or ()) < 0.9 * column.present
    if column.levels and column.role == "identifier" and not column.is_declared and may_recur:
        return column if id_likeness(column.name) else replace(column, role="category")
    return column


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
    planned = (_block(column, part, degree) for column in columns for part in column_parts(column))
    design = assemble(planned, {column.name: column.reading for column in columns}, table.na)
    return design, tuple(_design_notices(columns, design.blocks))


def assemble(
    planned: Iterable[PlannedBlock], readings: Mapping[str, Reading], na: tuple[str, ...]
) -> Design:
    """The design with these blocks side by side, and a name of its own for every column."""
    blocks, names, defaults = [], list[str](), list[float]()
    for block, values in planned:
        indicator = block.indicator and len(names) + block.indicator
        blocks.append(replace(block, start=len(names), indicator=indicator))
        names += [*block.names, *[f"{block.source} (missing)"] * bool(indicator)]
        defaults += values
        if len(names) > limits.MAX_TERMS:
            raise FitlineError(
                f"The predictors make over {limits.MAX_TERMS:,} terms, which is the limit. "
                "Choose fewer with --feature or --exclude."
            )
    unique = distinct(names)
    if list(unique) != names:
        blocks = [replace(block, names=unique[block.start : block.stop]) for block in blocks]
    used = {block.source: readings[block.source] for block in blocks}
    return Design(tuple(blocks), unique, np.array(defaults, float), used, na)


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


def column_parts(column: ColumnProfile, *, is_head: bool = False) -> list[str]:
    """The `Block.part` of each block that a column gives.

    With `is_head` more rows will come, so a calendar part is kept until the rows tell against it.
    """
    if column.reading.kind not in ("date", "time"):
        return [""]
    verdicts = {p: calendar_verdict(column, p) for p in _CALENDAR_NEEDS if p in column.calendar}
    cycles = [p for p, verdict in verdicts.items() if verdict or (is_head and verdict is None)]
    if column.reading.kind == "date":
        return ["days", *cycles]
    is_on_the_hour = verdicts.get("hour") and not any(column.calendar["minute"][1:])
    return cycles if is_on_the_hour else ["hours", *cycles]


def calendar_verdict(column: ColumnProfile, part: str) -> bool | None:
    """Whether the month, weekday or hour should have terms; `None` if the rows are too few."""
    least_span, rows_each = _CALENDAR_NEEDS[part]
    span = (column.max or 0) - (column.min or 0) if column.reading.kind == "date" else math.inf
    levels = sum(map(bool, column.calendar[part]))
    if span < least_span or column.present < rows_each * levels:
        return None
    is_monthly = "day" in column.calendar and sum(map(bool, column.calendar["day"][:27])) <= 1
    return levels > 1 and not (is_monthly and part == "weekday")


def _block(column: ColumnProfile, part: str, degree: int) -> PlannedBlock:
    if part in CALENDAR_LABELS:
        tallied = zip(CALENDAR_LABELS[part], column.calendar[part], strict=False)
        return level_block(column.name, part, {label: count for label, count in tallied if count})
    if column.reading.kind == "label":
        return category_block(column)
    return number_block(column, part, degree)


def number_block(
    column: ColumnProfile, part: str, degree: int = 1, since: float | None = None
) -> PlannedBlock:
    """The powers of a number. A trend counts days from `since`, by default the earliest."""
    origin = math.floor((column.min or 0) if since is None else since) if part == "days" else 0
    low, high, mean = ((value or 0.0) - origin for value in (column.min, column.max, column.mean))
    if degree > 1 and column.sd is not None:
        # Only a column with two values has this much variance, and its powers would repeat it.
        variance = column.sd**2 * (1 - 1 / column.present)
        if variance >= (mean - low) * (high - mean) * (1 - 1e-12):
            degree = 1
    _check_size(column, degree)
    name = column.name
    if part:
        start = f" since {date(1970, 1, 1) + timedelta(origin)}" if part == "days" else ""
        name = f"{name} ({part}{start})"
    names = (name, *(f"{name}^{power}" for power in range(2, degree + 1)))
    is_boolean = column.reading.kind == "boolean"
    block = Block(
        column.name, "boolean" if is_boolean else "number", 0, names, None, part, low, high, origin
    )
    defaults = [mean**power for power in range(1, degree + 1)]
    if not column.missing:
        return block, defaults
    share = column.missing / (column.present + column.missing)
    return replace(block, indicator=degree), [*defaults, share]


def category_block(column: ColumnProfile, *, absorbed: bool = False) -> PlannedBlock:
    """A text column's levels. Those that are to be `absorbed` are coded, and never pooled."""
    counts = column.levels
    if counts is None:
        raise FitlineError(
            f"{quoted(column.name)} has over {limits.MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out, or group its values first."
        )
    fewest = 0 if absorbed or len(counts) <= _MANY_LEVELS else _enough_rows(list(counts.values()))
    own = {label: count for label, count in counts.items() if count >= fewest}
    pooled = tuple(label for label, count in counts.items() if count < fewest)
    other = sum(counts[label] for label in pooled)
    block, shares = level_block(column.name, "", own, pooled, other, column.missing)
    return replace(block, coded=absorbed or len(block.names) >= CODED_FROM_LEVELS), shares


def _enough_rows(counts: Sequence[int]) -> int:
    """For a level to stand alone. Where small levels are usual, as in a panel, it takes fewer."""
    sizes = np.sort(counts)
    small, median = sizes[np.searchsorted(sizes.cumsum(), sizes.sum() * np.array([_POOLED, 0.5]))]
    return int(min(_RARE, max(small, 2), median))


def level_block(
    source: str, part: str, counts: Mapping[str, int],
    pooled: tuple[str, ...] = (), other: int = 0, missing: int = 0,
) -> PlannedBlock:  # fmt: skip
    """Columns for the counted levels, the `other` rows (of `pooled` levels) and the `missing`."""
    levels, sizes = tuple(counts), list(counts.values())
    extra = {"(other)": other} if pooled else {}
    if has_gaps := missing > 0 or not (levels or pooled):
        extra["(missing)"] = missing
    sizes += extra.values()
    title = f"{source} ({part})" if part else source
    names = tuple(map(f"{title}=".__add__, (*levels, *extra)))
    block = Block(source, "levels", 0, names, part=part, levels=levels, pooled=pooled)
    return replace(block, missing_level=has_gaps), np.divide(sizes, max(sum(sizes), 1)).tolist()
