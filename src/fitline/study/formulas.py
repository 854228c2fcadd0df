"""The columns and the design that a formula asks for. No level is pooled, and no gap filled."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from fitline.errors import FitlineError
from fitline.models.formula.parsing import ParsedFormula, parse_formula
from fitline.models.formula.variables import Category
from fitline.models.settings import FORMULA
from fitline.study.options import FitOptions
from fitline.study.value_counts import value_counts
from fitline.tables import limits
from fitline.tables.design.design import CALENDAR_LABELS, Design
from fitline.tables.design.planning import (
    assemble,
    choose_predictors,
    level_block,
    number_block,
)
from fitline.tables.table import Table
from fitline.tables.values.names import quoted


def read_formula(
    table: Table, options: FitOptions, reserved: Iterable[str]
) -> tuple[ParsedFormula, tuple[str, ...]]:
    """The formula, and notices on its columns. `.` leaves out the `reserved` ones."""
    notices = list[str]()

    def others(target: str) -> tuple[str, ...]:
        names, said = choose_predictors(table, target, options.features, options.exclude, reserved)
        notices.extend(said)
        return names

    text, columns = options.settings[FORMULA] or "", {c.name: c for c in table.columns}
    formula = parse_formula(text, columns, others, options.target and table.find(options.target))
    if (options.features or options.exclude) and not formula.has_dot:
        raise FitlineError(
            "The formula names its own columns, so --feature and --exclude have no effect. They "
            "choose what a . in it stands for."
        )
    return formula, tuple(notices)


def plan_formula(table: Table, formula: ParsedFormula, exposure: str | None = None) -> Design:
    """For rows that miss none of the formula's values. Absorbed categories travel as codes."""
    planned, more = [], [exposure] if exposure and exposure not in formula.numbers else []
    for column in map(table.profile, [*formula.numbers, *more]):
        part = {"date": "days", "time": "hours"}.get(column.reading.kind, "")
        planned.append(number_block(column, part))
    for category in formula.categories:
        block, shares = level_block(category.source, category.part, _level_rows(table, category))
        planned.append((replace(block, coded=category in formula.absorbed), shares))
    readings = {name: table.profile(name).reading for name in (*formula.sources, *more)}
    return assemble(planned, readings, table.na)


def _level_rows(table: Table, category: Category) -> Mapping[str, int]:
    column = table.profile(category.source)
    if category.part:
        tallied = zip(CALENDAR_LABELS[category.part], column.calendar[category.part], strict=False)
        return {label: count for label, count in tallied if count}
    if column.reading.kind == "time":
        raise FitlineError(
            f"{quoted(column.name)} holds times. For levels, use hour({column.name})."
        )
    is_label = column.reading.kind == "label"
    counts = column.levels if is_label else value_counts(table, column.name, limits.MAX_LEVELS)
    if counts is None:
        raise FitlineError(
            f"{quoted(column.name)} has over {limits.MAX_LEVELS:,} levels, which is the limit. "
            "Leave it out, or group its values first."
        )
    return counts
