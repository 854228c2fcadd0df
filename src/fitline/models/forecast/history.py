"""Rows placed in time: each has a series, and a step along it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.tables.design.design import Block, Design
from fitline.tables.design.timeline import DAYS_IN, Timeline, named_periods
from fitline.training.rows import Rows, joined
from fitline.training.training_set import TrainingSet

_USUAL_PERIODS = 4, 7, 12, 24, 52
"""Tried where the unit of time is not known."""
_LONGEST_PROFILE = 700
"""Steps. A week of quarter-hours has 672."""


@dataclass(frozen=True)
class TimeReader:
    """Reads the time and the series of encoded rows."""

    timeline: Timeline
    time_blocks: tuple[Block, ...]
    series_blocks: tuple[Block, ...]

    @classmethod
    def of(cls, design: Design) -> "TimeReader":
        if (timeline := design.timeline) is None:
            raise FitlineError(
                "This model needs a timeline among the predictors. Name its column with --time."
            )
        times, series = (
            tuple(design.blocks_of(name)[0] for name in names)
            for names in (timeline.columns, timeline.series)
        )
        return cls(timeline, times, series)

    def steps(self, x: Floats) -> Floats:
        """Time in the timeline's steps, or NaN where a row has none."""
        values = [
            named_periods(block.level_labels, block.observed(x))
            if block.kind == "levels"
            else block.observed(x) + block.origin
            for block in self.time_blocks
        ]
        return self.timeline.times(values) / self.timeline.step

    def keys(self, x: Floats) -> Array:
        """A number for each row's series. Complex numbers hold two columns, and can be sorted."""
        keys = np.zeros(len(x), complex)
        for block, unit in zip(self.series_blocks, (1, 1j), strict=False):
            keys += unit * np.nan_to_num(block.observed(x), nan=-1.5)
        return keys

    def cycles(self) -> dict[str, float]:
        """The seasons that there could be, by name, with their length in steps."""
        if self.timeline.units[0] == "step":
            return {f"{period}-step": period for period in _USUAL_PERIODS}
        names = {"daily": "day", "weekly": "week", "yearly": "year"}
        lengths = {name: DAYS_IN[unit] / self.timeline.step for name, unit in names.items()}
        return {name: length for name, length in lengths.items() if length > 1.9}

    def period(self, span: float, repeats: float) -> int:
        """The longest season, in whole steps, that a `span` of steps holds so many times; or 1."""
        lengths = map(round, self.cycles().values())
        most = min(span / repeats, 60 if self.timeline.step >= 1 else _LONGEST_PROFILE)
        return max((length for length in lengths if length <= most), default=1)


@dataclass(frozen=True)
class SeriesIndex:
    """The series and the last step of a training set, by which other rows are placed."""

    reader: TimeReader
    keys: Floats
    """A row for each series: the real and imaginary part of its key, in order."""
    end: float

    def place(self, x: Floats) -> tuple[Ints, Floats]:
        """Each row's series, with one past the last for a new one; its steps after the end."""
        known, keys = self.keys @ np.array([1, 1j]), self.reader.keys(x)
        series = np.searchsorted(known, keys).clip(max=len(known) - 1)
        steps = np.nan_to_num(self.reader.steps(x) - self.end)
        return np.where(known[series] == keys, series, len(known)), steps


@dataclass(frozen=True)
class SeriesRows:
    """Training rows in order of series and time. Those of one series and step are an entry."""

    index: SeriesIndex
    rows: Rows
    series: Ints
    row_steps: Ints
    """Counted from the end, so never above 0."""

    @classmethod
    def of(cls, training: TrainingSet) -> "SeriesRows":
        reader = TimeReader.of(training.design)
        rows = _with_latest(training, reader)
        rows = rows.take(~np.isnan(reader.steps(rows.x)))
        if not len(rows):
            raise FitlineError("No training row has a time, so there is nothing to forecast from.")
        keys, series = np.unique(reader.keys(rows.x), return_inverse=True)
        steps = reader.steps(rows.x)
        index = SeriesIndex(reader, np.column_stack([keys.real, keys.imag]), float(steps.max()))
        whole = np.round(steps - index.end).astype(np.int64)
        order = np.lexsort([rows.y, whole, series])
        return cls(index, rows.take(order), series[order], whole[order])

    @cached_property
    def firsts(self) -> Ints:
        """The first row of each entry."""
        changes = (np.diff(self.series) != 0) | (np.diff(self.row_steps) != 0)
        return np.flatnonzero(np.append(True, changes))

    @cached_property
    def entries(self) -> Ints:
        """The entry of each row."""
        return np.repeat(np.arange(len(self.firsts)), np.diff(self.firsts, append=len(self.rows)))

    @cached_property
    def steps(self) -> Ints:
        """Of each entry."""
        return self.row_steps[self.firsts]

    @cached_property
    def starts(self) -> Ints:
        """The first entry of each series, and then the number of entries."""
        return np.searchsorted(self.series[self.firsts], np.arange(len(self.index.keys) + 1))

    @property
    def span(self) -> int:
        return 1 - int(self.row_steps.min())

    def means(self, values: Floats) -> Floats:
        """Of each entry's rows, along the first axis."""
        if len(self.firsts) == len(values):
            return np.ascontiguousarray(values)
        weights = self.rows.each_weight
        sums = np.add.reduceat(values.T * weights, self.firsts, axis=-1)
        return np.ascontiguousarray((sums / np.add.reduceat(weights, self.firsts)).T)


def history_of(training: TrainingSet) -> SeriesRows:
    return training.shared("history", lambda: SeriesRows.of(training))


def _with_latest(training: TrainingSet, reader: TimeReader) -> Rows:
    """Every row or, of very many, a sample for the seasons and the latest for the level."""
    most = samples.FORECAST.rows(training.design.width)
    sample = training.sample(most)
    if len(sample) == training.count:
        return sample

    def steps(rows: Rows) -> Floats:
        return np.nan_to_num(reader.steps(rows.x), nan=-np.inf)

    def latest(batches: list[Rows]) -> Rows:
        rows = joined(batches)
        return rows.take(np.sort(np.lexsort([rows.positions, steps(rows)])[-most:]))

    def merge(earlier: list[Rows], later: list[Rows]) -> list[Rows]:
        both = earlier + later
        return both if sum(map(len, both)) <= 2 * most else [latest(both)]

    # The sample shows where the latest rows begin, to within a few times this count's root.
    expected = most * len(sample) / training.count
    first = np.sort(steps(sample))[-round(expected + 6 * expected**0.5 + 6) :][0]
    late = training.source().reduce(
        lambda rows: [rows.take(steps(rows) >= first)], merge, "Finding the end"
    )
    last = latest(late)
    return joined([sample.take(~np.isin(sample.positions, last.positions)), last])


def with_average(states: Floats) -> Floats:
    """A row for each series, and then their mean, which stands for a new series."""
    return np.concatenate([states, states.mean(axis=0, keepdims=True)])
