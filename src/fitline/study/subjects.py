"""Finds the columns that label a subject, such as a person or a firm, and do not measure it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.study.sampling import as_numbers, less_means, ranks, row_keys, whole_groups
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
_SUBJECTS_IN_ARM = 3
"""On average. With fewer, the arms are all but the subjects themselves."""
_STRONG_EVIDENCE = 4.0
"""Standard errors by which subjects must differ. Every whole-number column is tried."""
_UNRELATED, _LOOSELY_RELATED = 0.3, 0.7
"""The most that the means of neighbouring numbers may correlate. A line through ten gives 0.78."""
_MANY_SUBJECTS = 30
"""A design has fewer settings."""
_PAIRS = 300
"""Of rows of one subject, which show what is constant within it."""
_MOST_COMPARED = 12
"""Columns that are tried as arms or as evidence. Each try may succeed by chance."""
_RAGGED = 0.7
"""The most that groups fill of a count's numbers, if these cannot name subjects seen in each."""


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
    counts = [c for c in columns if _may_count(c)]
    candidates = [column for column in columns if _may_label(column, bool(times or counts))]
    if not candidates:
        return []
    repeating, visible = [], [*dict.fromkeys([target, *times, *(c.name for c in columns)])]
    samples = whole_groups(table, [[column.name] for column in candidates])
    for column, sample in zip(candidates, samples, strict=True):
        frame = sample.frame[visible] if len(visible) < len(table.columns) else sample.frame
        frame = frame.filter(frame[column.name].is_not_null()) if column.missing else frame
        count = frame[column.name].n_unique()
        has_fractions = column.is_numeric and (frame[column.name].to_numpy() % 1).any()
        if count and len(frame) >= _FEWEST_ROWS_EACH * count and not has_fractions:
            repeating.append(_Candidate(column, frame, count, _restarting(frame, column, counts)))
    # Of two numbers that restart within each other, the one with fewer values is the occasion.
    within = {each.column.name: each for each in repeating if each.count >= FEWEST_SUBJECTS}
    occasions = {
        name
        for each in within.values()
        for name in each.places
        if not ((own := within.get(name)) and own.count > each.count and own.places)
    }
    # Copies are no further evidence, and may differ in a running number.
    compared = [target, *times, *(c.name for c in columns if not _may_number_rows(c))]
    labels: list[Label] = []
    for each in sorted(repeating, key=lambda each: each.precedence):
        # Whatever is measured once for each subject looks like a second label for it.
        is_new = all(each.rows_each < 0.95 * label.rows_each for label in labels)
        if each.column.name not in occasions and (
            _is_named(each.column)
            or (
                is_new
                and each.count >= FEWEST_SUBJECTS
                and _acts_as_subject(each, target, times, compared)
            )
        ):
            labels.append(Label(each.column.name, each.count, each.rows_each))
    return sorted(labels, key=lambda label: -label.count)


@dataclass(frozen=True)
class _Candidate:
    column: ColumnProfile
    frame: pl.DataFrame
    """Every row of some of its values."""
    count: int
    restarting: Sequence[ColumnProfile]
    """The columns that run 1, 2, 3 within each of its values."""

    @property
    def rows_each(self) -> float:
        return len(self.frame) / self.count

    @property
    def places(self) -> list[str]:
        """The restarting columns that end at all sorts of numbers, as a birth order does."""
        return [c.name for c in self.restarting if self.rows_each < _RAGGED * (_span(c) + 1)]

    @property
    def is_serial(self) -> bool:
        """Whether it uses most of the numbers in its range."""
        return 2 * self.column.present > self.rows_each * _span(self.column)

    @property
    def precedence(self) -> tuple[bool, bool, bool, float]:
        column = self.column
        return not _is_named(column), column.is_numeric, not self.is_serial, self.rows_each


def _is_occasion(column: ColumnProfile) -> bool:
    return bool(time_unit(column) or _OCCASION.fullmatch(_words(column)))


def _is_whole(column: ColumnProfile) -> bool:
    low, high = column.min or 0.0, column.max or 0.0
    return column.reading.kind == "number" and low >= 0 and not (low % 1 or high % 1)


def _span(column: ColumnProfile) -> float:
    return (column.max or 0) - (column.min or 0)


def _may_number_rows(column: ColumnProfile) -> bool:
    return column.role == "identifier" or (
        _is_whole(column) and _span(column) >= column.present - 1
    )


def _may_count(column: ColumnProfile) -> bool:
    is_short = 1 < (column.max or 0) <= column.present / FEWEST_SUBJECTS
    return _is_whole(column) and column.min in (0, 1) and is_short and not column.missing


def _may_label(column: ColumnProfile, has_occasions: bool) -> bool:
    if column.is_declared or column.is_unnamed or _is_occasion(column):
        return False
    if column.reading.kind == "label":
        are_many = not column.levels or len(column.levels) >= FEWEST_SUBJECTS
        is_likely = are_many and (has_occasions or _is_countable(column))
        return column.role != "text" and (is_likely or _is_named(column))
    return _is_whole(column) and _span(column) >= (2 if _is_named(column) else FEWEST_SUBJECTS - 1)


def _is_countable(column: ColumnProfile) -> bool:
    return bool(re.fullmatch(_COUNTABLE, _words(column)))


def _is_named(column: ColumnProfile) -> bool:
    """A place that is named by text is an ordinary category; one that is numbered is a label."""
    things = f"{_BEINGS}|{_PLACES}" if column.is_numeric else _BEINGS
    pattern = f"nr|{things}|({things}|{_COUNTABLE}) ?({_NUMBER_WORDS})|({_BEINGS}) name"
    return id_likeness(column.name) == "id" or bool(re.fullmatch(pattern, _words(column)))


def _words(column: ColumnProfile) -> str:
    return "" if re.search(r"\d", column.name) else words_of(column)


def _restarting(
    frame: pl.DataFrame, column: ColumnProfile, counts: Sequence[ColumnProfile]
) -> list[ColumnProfile]:
    """Those of `counts` that run 1, 2, 3 within each value of a column, with few gaps."""
    if not counts:
        return []
    sizes = frame[column.name].unique_counts().to_numpy().astype(float)
    gapless_mean = sizes @ (sizes + 1) / 2 / len(frame)
    return [
        c
        for c in counts
        if sizes.max() <= _span(c) + 1
        and (c.mean or 0) - (c.min or 0) + 1 < 1.3 * gapless_mean
        and row_keys(frame, [column.name, c.name]).n_unique() == len(frame)
    ]


def _acts_as_subject(
    candidate: _Candidate, target: str, times: Sequence[str], telling_apart: Sequence[str]
) -> bool:
    """Its values are laid out as subjects are, and a number's size says little."""
    column, name, frame = candidate.column, candidate.column.name, candidate.frame
    occasions = [*times, *(c.name for c in candidate.restarting)]
    frame = frame.filter(row_keys(frame, [name, *telling_apart]).is_first_distinct())
    groups = _codes(frame[name])
    sizes = np.bincount(groups)
    if sizes.mean() < 2:
        return False
    crossed = [
        time
        for time in occasions
        if (time not in times or 4 * sizes.mean() >= frame[time].n_unique())
        and row_keys(frame, [name, time]).n_unique() == len(frame)
    ]
    traits, varying = _traits(frame, [n for n in frame.columns if n not in (name, target)], groups)
    are_many = len(sizes) >= _MANY_SUBJECTS
    is_counted_out = are_many and bool(candidate.places)
    if not column.is_numeric:
        is_described = len(traits) >= 2 and bool(crossed or _is_countable(column))
        return bool({*crossed} & {*times}) or is_counted_out or is_described
    # If nothing else varies within a value, its rows are replicates.
    is_balanced = np.mean(sizes == np.median(sizes)) >= 0.7 and np.median(sizes) >= 3 and varying
    is_key = (candidate.is_serial or (are_many and frame[name].is_sorted())) and bool(
        crossed or (len(traits) >= 2 and varying and _any_is_unordered(frame[traits], groups))
    )
    if not (is_key or crossed or is_balanced or _is_countable(column)):
        return False
    # Growth over time hides how subjects differ.
    when = _codes(frame[crossed[0]]) if crossed else np.zeros_like(groups)

    def means_of(values: Floats) -> _Means:
        return _Means(groups, less_means(ranks(values), when))

    means = means_of(frame[target].to_numpy())
    if means.differ and means.likeness() <= _UNRELATED:
        return True
    if is_key and is_counted_out and not means.differ:
        return True
    if (crossed or is_key) and means.are_jagged:
        # Subjects are often numbered arm by arm, or region by region.
        arms = [_codes(frame[trait]) for trait in traits[:_MOST_COMPARED]]
        arms = [arm for arm in arms if _SUBJECTS_IN_ARM * (arm.max() + 1) <= len(sizes)]
        if min(map(means.likeness, [None, *arms])) <= _LOOSELY_RELATED:
            return True
    telling = [other for other in (*traits, *varying) if other not in crossed][:_MOST_COMPARED]
    if not (is_key and telling):
        return False
    return any(
        own.are_jagged and own.likeness() <= _UNRELATED
        for own in map(means_of, as_numbers(frame[telling]).T)
    )


def _traits(frame: pl.DataFrame, names: Sequence[str], groups: Ints) -> tuple[list[str], list[str]]:
    """The columns that are constant within groups, and not by chance; and those that vary."""
    if not names:
        return [], []
    last = np.empty(groups.max() + 1, np.int64)
    last[groups] = np.arange(len(groups))
    rows = np.flatnonzero(last[groups] != np.arange(len(groups)))
    rows = rows[:: 1 + len(rows) // _PAIRS]
    cells = as_numbers(frame[np.append(rows, last[groups[rows]])][list(names)])
    one, other = np.split(np.nan_to_num(cells, nan=-np.inf), 2)
    varies = (one != other).any(axis=0)
    is_trait = ~varies & ((one != np.roll(other, len(rows) // 2, axis=0)).sum(axis=0) >= 10)
    return list(compress(names, is_trait)), list(compress(names, varies))


def _any_is_unordered(traits: pl.DataFrame, groups: Ints) -> bool:
    """Whether one goes up and down from group to group, as no square, log or bracket does."""
    steps = np.diff(as_numbers(traits[np.unique(groups, return_index=True)[1]]), axis=0)
    return bool(np.minimum(np.sum(steps > 0, axis=0), np.sum(steps < 0, axis=0)).max() >= 3)


def _codes(values: pl.Series) -> Ints:
    """From 0, in the order of the values, with gaps last."""
    return (values.rank("dense").fill_null(values.n_unique()) - 1).to_numpy().astype(np.int64)


class _Means:
    """A column's mean at each value of a number, in the order of those values."""

    def __init__(self, groups: Ints, y: Floats) -> None:
        self._groups, self._sizes = groups, np.bincount(groups)
        self._means, count = np.bincount(groups, y) / self._sizes, len(self._sizes)
        self._within = np.sum((y - self._means[groups]) ** 2) / (len(y) - count)
        self._between = self._sizes @ self._means**2 / (count - 1)
        self._margin = _STRONG_EVIDENCE * np.sqrt(2 / (count - 1) + 2 / (len(y) - count))

    @property
    def differ(self) -> bool:
        return bool(self._between > self._within * (1 + self._margin))

    @property
    def are_jagged(self) -> bool:
        """Most lie off the line through their neighbours, by more than noise or a curve would."""
        steps = np.diff(self._means)
        bends = np.diff(steps) ** 2
        noise = self._within * np.convolve(1 / self._sizes, [1, 4, 1], "valid")
        # The median of a squared normal is 0.455, and it is half as sure as the mean.
        is_real = np.median(bends - 0.455 * (1 + 2 * self._margin) * noise) > 1e-9
        return self.differ and bool(is_real and np.median(bends) > 0.5 * np.median(steps**2))

    def likeness(self, arms: Ints | None = None) -> float:
        """The correlation of neighbours, net of noise and of the arms that rows are in."""
        arms = np.zeros_like(self._groups) if arms is None else arms
        own = np.bincount(self._groups, less_means(self._means[self._groups], arms)) / self._sizes
        in_arm = np.diff(np.bincount(self._groups, arms) / self._sizes) == 0
        spread = self._means.var() * (1 - self._within / self._between)
        return float(np.mean(own[1:] * own[:-1], where=in_arm) / spread) if in_arm.any() else 1.0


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
