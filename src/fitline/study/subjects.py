"""Finds the columns that label a subject, such as a person or a firm, and do not measure it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.study.sampling import row_keys, whole_groups
from fitline.study.timelines import time_unit, words_of
from fitline.study.value_counts import value_counts
from fitline.tables.profiles import ColumnProfile
from fitline.tables.table import Batch, Table
from fitline.tables.values.names import id_likeness
from fitline.tables.values.readings import Reading

FEWEST_SUBJECTS = 10
"""Fewer are the levels of a category, which new rows will share."""
_FEWEST_ROWS_EACH = 1.25
_BEINGS = (
    "subject|subj|patient|person|individual|participant|respondent|customer|client|user"
    "|proband|teilnehmer|kunde|sujet|sujeto|paciente|participante|cliente|usuario"
)
_PLACES = "firm|store|shop|site|station|batch|machine"
_COUNTABLE = (
    "student|employee|worker|member|player|household|family|animal|child|driver|company|school"
    "|hospital|clinic|branch|plot|lot"
)
"""Alone, these also name amounts: years of school, stays in hospital."""
_NUMBER_WORDS = "nr|no|num|number|code|key|#"
_OCCASION = re.compile(
    r"(visit|wave|session|round|trial|occasion|season|age|years|hours?|minutes?"
    r"|time ?point|follow ?up|besuch|welle|visite|visita)"
    rf"( ?({_NUMBER_WORDS}))?"
)
"""What a subject is measured at, if not at times of a timeline."""
_SUBJECTS_IN_ARM = 5
"""On average, and for three arms at least. With fewer, what is left of a curve looks unordered."""
_STRONG_EVIDENCE = 4.0
"""Standard errors by which subjects must differ. Every whole-number column is tried."""
_UNRELATED = 0.3
"""The most that the means of neighbouring numbers may correlate, beyond chance."""


@dataclass(frozen=True)
class Label:
    column: str
    count: int
    """Of its values in a sample of the table."""
    rows_each: float

    @property
    def is_subject(self) -> bool:
        return self.count >= FEWEST_SUBJECTS


def find_labels(table: Table, columns: Sequence[ColumnProfile], target: str) -> list[Label]:
    """Among `columns`, those whose values repeat and name something. The finest comes first."""
    times = [c.name for c in table.columns if c.name != target and _is_occasion(c)]
    candidates = [column for column in columns if _may_label(column, bool(times))]
    candidates.sort(key=lambda column: (not _is_named(column), column.is_numeric))
    if not candidates:
        return []
    labels: list[Label] = []
    samples = whole_groups(table, [[column.name] for column in candidates])
    for column, sample in zip(candidates, samples, strict=True):
        frame = sample.frame.filter(sample.frame[column.name].is_not_null())
        values = frame[column.name]
        count = values.n_unique()
        if len(frame) < _FEWEST_ROWS_EACH * count:
            continue
        if column.is_numeric and (values.to_numpy() % 1).any():
            continue
        # Whatever is measured once for each subject looks like a second label for it.
        is_new = all(count > label.count for label in labels)
        if _is_named(column) or (
            is_new and count >= FEWEST_SUBJECTS and _acts_as_subject(frame, column, target, times)
        ):
            labels.append(Label(column.name, count, len(frame) / count))
    return sorted(labels, key=lambda label: -label.count)


def _is_occasion(column: ColumnProfile) -> bool:
    return bool(time_unit(column) or _OCCASION.fullmatch(_words(column)))


def _may_label(column: ColumnProfile, has_times: bool) -> bool:
    if column.is_declared or column.is_unnamed or _is_occasion(column):
        return False
    if column.reading.kind == "label":
        return column.role != "text" and (has_times or _is_named(column))
    low, high = column.min or 0.0, column.max or 0.0
    is_whole = column.reading.kind == "number" and low >= 0 and not (low % 1 or high % 1)
    return is_whole and high - low >= (2 if _is_named(column) else FEWEST_SUBJECTS - 1)


def _is_named(column: ColumnProfile) -> bool:
    """A place that is named by text is an ordinary category; one that is numbered is a label."""
    things = f"{_BEINGS}|{_PLACES}" if column.is_numeric else _BEINGS
    pattern = f"nr|{things}|({things}|{_COUNTABLE}) ?({_NUMBER_WORDS})|({_BEINGS}) name"
    return id_likeness(column.name) == "id" or bool(re.fullmatch(pattern, _words(column)))


def _words(column: ColumnProfile) -> str:
    return "" if re.search(r"\d", column.name) else words_of(column)


def _acts_as_subject(
    frame: pl.DataFrame, column: ColumnProfile, target: str, times: Sequence[str]
) -> bool:
    """Each value is seen once at each time or equally often, and a number's size says nothing."""
    frame = frame.filter(row_keys(frame, [column.name, target, *times]).is_first_distinct())
    groups = _codes(frame[column.name])
    sizes = np.bincount(groups)
    if sizes.mean() < 2:
        return False
    crossed = [
        time
        for time in times
        if row_keys(frame, [column.name, time]).n_unique() == len(frame)
        and 4 * sizes.mean() >= frame[time].n_unique()
    ]
    if not column.is_numeric:
        return bool(crossed)
    # If nothing else varies within a value, its rows are replicates.
    others = [name for name in frame.columns if name != target]
    varies = row_keys(frame, others).n_unique() > len(sizes)
    is_balanced = np.mean(sizes == np.median(sizes)) >= 0.7 and np.median(sizes) >= 3 and varies
    if not (crossed or is_balanced or re.fullmatch(_COUNTABLE, _words(column))):
        return False
    y = frame[target].to_numpy()
    y = np.argsort(np.argsort(y, kind="stable")).astype(float) if len(np.unique(y)) > 20 else y
    one_arm = np.zeros_like(groups)
    if not crossed:
        return _differ_in_no_order(groups, y, one_arm)
    # Growth over time hides how subjects differ, and they are often numbered arm by arm.
    y = _less_means(y, _codes(frame[crossed[0]]))
    arms = (
        _codes(frame[name])
        for name in others
        if _SUBJECTS_IN_ARM * max(frame[name].n_unique(), 3) <= len(sizes)
        and row_keys(frame, [column.name, name]).n_unique() == len(sizes)
    )
    return any(_differ_in_no_order(groups, y, arm) for arm in (one_arm, *arms))


def _codes(values: pl.Series) -> Ints:
    """From 0, in the order of the values, with gaps last."""
    return (values.rank("dense").fill_null(values.n_unique()) - 1).to_numpy().astype(np.int64)


def _less_means(y: Floats, groups: Ints) -> Floats:
    return np.asarray(y - (np.bincount(groups, y) / np.bincount(groups))[groups])


def _differ_in_no_order(groups: Ints, y: Floats, arms: Ints) -> bool:
    """Whether an arm's groups differ in mean, but neighbours are no more alike than others."""
    y, sizes = _less_means(y, arms), np.bincount(groups)
    means = np.bincount(groups, y) / sizes
    between, count = sizes @ means**2 / (len(sizes) - 1), len(sizes)
    within = np.sum((y - means[groups]) ** 2) / (len(y) - count)
    doubt = np.sqrt(2 / (count - 1) + 2 / (len(y) - count))
    differ = between > within * (1 + _STRONG_EVIDENCE * doubt)
    alike = (means[1:] * means[:-1])[np.diff(np.bincount(groups, arms) / sizes) == 0]
    return bool(
        differ and alike.sum() <= _UNRELATED * (1 - within / between) * len(alike) * means.var()
    )


def as_category(table: Table, name: str) -> Table:
    """The table with a column of whole numbers read as levels."""
    counts = value_counts(table, name) or {}
    levels = {f"{float(label):.0f}": count for label, count in counts.items()}
    kind, old = pl.Enum(list(levels)), table.profile(name)

    def recast(index: int, batch: Batch) -> Batch:
        labels = batch.frame[name].cast(pl.Int64).cast(pl.String).cast(kind)
        return replace(batch, frame=batch.frame.with_columns(labels))

    new = ColumnProfile(
        name,
        Reading("label"),
        role="category",
        present=old.present,
        missing=old.missing,
        levels=levels,
    )
    columns = tuple(new if column is old else column for column in table.columns)
    return replace(table, columns=columns, batches=table.batches.map(recast))
