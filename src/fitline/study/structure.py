"""What ties a table's rows together, which decides how it must be split for an honest score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fitline.errors import FitlineError
from fitline.study.options import FitOptions
from fitline.study.repeats import Repeats, find_repeats
from fitline.study.row_order import is_in_time_order
from fitline.study.subjects import Label, as_category, find_labels
from fitline.study.timelines import MANY_TIMES, TimeSurvey, examine, find_timeline, time_unit
from fitline.tables import limits
from fitline.tables.design.timeline import Timeline
from fitline.tables.remarks import as_option
from fitline.tables.table import Table

_RECURRING_ROWS = 4
"""With fewer for each subject, most later rows are of subjects that no earlier row has."""


@dataclass(frozen=True)
class Structure:
    """At most one of `timeline`, `subject`, `is_series` and `repeats` is set."""

    table: Table
    """With the numbers that are labels read as such."""
    predictors: tuple[str, ...]
    timeline: Timeline | None = None
    subject: str | None = None
    is_series: bool = False
    """No column gives the time, but the rows come in its order."""
    repeats: Repeats | None = None
    notices: tuple[str, ...] = ()


def find_structure(
    table: Table, target: str, predictors: Sequence[str], options: FitOptions
) -> Structure:
    """Predictors that the user names stay as they are, and excluded columns are not looked at."""
    hidden = {table.find(name) for name in (target, *options.exclude, options.weights) if name}
    columns = [
        c for c in table.columns if c.name not in hidden and c.role not in ("constant", "empty")
    ]
    if options.time is not None:
        column = table.profile(options.time)
        if not (column.is_numeric or column.reading.kind in ("date", "time")):
            raise FitlineError(
                f"--time needs a column of dates or numbers, but {column.name} holds text, whose "
                "order is not known. Write its dates as 2024-03-31, or number the periods."
            )
        given = Timeline((column.name,), (time_unit(column) or "step",))
        named = [c for c in columns if c.name in predictors]
        return Structure(table, tuple(predictors), examine(table, given, named).timeline)
    if not options.splits_itself:
        repeats = None if options.group else find_repeats(table, predictors, target)
        return Structure(table, tuple(predictors), notices=_unheeded(repeats))

    record, labels = find_timeline(table, columns), find_labels(table, columns, target)
    subject = next((label for label in labels if label.is_subject), None)
    if record and subject and _is_a_short_panel(record, subject):
        record = None
    found = Structure(table, tuple(predictors), record.timeline if record else None)
    if subject and not record:
        found = replace(found, subject=subject.column)
    if not options.named_predictors:
        found = _with_labels(found, labels, keeps_text=bool(options.models))
    if record or subject:
        return found
    if is_in_time_order(
        found.table, [found.table.profile(c.name) for c in columns], predictors, target
    ):
        return replace(found, is_series=True)
    return replace(found, repeats=find_repeats(found.table, found.predictors, target))


def _unheeded(repeats: Repeats | None) -> tuple[str, ...]:
    if not (repeats and repeats.are_copies):
        return ()
    return (
        f"{repeats.share:.0%} of the rows are copies of another, and this split parts them, so "
        "held-out scores look better than they are.",
    )


def _with_labels(found: Structure, labels: Sequence[Label], keeps_text: bool) -> Structure:
    """Subjects are no predictors, unless later rows share them. Any other number is a category.

    With `keeps_text`, a text category stays, as the textbook models have it.
    """
    table, shared = found.table, found.timeline.series if found.timeline else ()
    if found.timeline:
        shared += tuple(label.column for label in labels if _recurs(table, label))
    offered = list(dict.fromkeys([*found.predictors, *shared]))
    labels = [label for label in labels if label.column in offered]
    numbers = [label.column for label in labels if table.profile(label.column).is_numeric]
    subjects = {label.column for label in labels if label.is_subject}
    left_out = subjects & {*numbers, *[found.subject] * (not keeps_text)} - {*shared}
    predictors = [name for name in offered if name not in left_out] or offered
    for name in (name for name in numbers if name in predictors):
        table = as_category(table, name)
    notices = tuple(
        f"The numbers in {name} are labels, not amounts. If they are amounts, add "
        f"{as_option(name, 'number')}."
        for name in numbers
        if name in found.predictors
    )
    return replace(found, table=table, predictors=tuple(predictors), notices=notices)


def _recurs(table: Table, label: Label) -> bool:
    """Whether it is a subject with rows enough to learn each one's effect from."""
    column = table.profile(label.column)
    can_be_levels = column.is_numeric or bool(column.levels)
    enough = max(_RECURRING_ROWS, 2 * table.rows / limits.MAX_LEVELS)
    return label.is_subject and can_be_levels and label.rows_each >= enough


def _is_a_short_panel(record: TimeSurvey, subject: Label) -> bool:
    """Many subjects over a few years say more about another subject than about another year."""
    return record.timeline.units != ("date",) and record.times < min(MANY_TIMES, subject.count)
