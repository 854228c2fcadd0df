"""The components that a table's rows could have: how fine each is, and which may be paired."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.models.smooth import basis
from fitline.models.smooth.basis import Component
from fitline.models.smooth.covariates import (
    YEAR,
    Axis,
    Covariate,
    covariates_of,
    landmarks,
    level_axis,
    number_axis,
)
from fitline.models.smooth.products import Located
from fitline.models.smooth.screening import Screen
from fitline.tables.design.design import Design

_KNOTS = 1.5
"""A curve's knots, over the cube root of the rows: 7 for 100 rows, and 32 for 10,000."""
_FEWEST_KNOTS = 10
_COARSE = 2.2
"""A surface's knots each way, over the sixth root of the rows: 5 for 100, and 10 for 10,000."""
_SURFACE = 1.2
"""A surface's columns, over the root of the rows."""
_FEW = 9
"""A table with no more covariates can afford to give each twice the detail."""
_PAIRED_LEVELS, _ROWS_OF_A_PAIRED_LEVEL = 12, 5
_CYCLE_YEARS, _SPECIAL_YEARS = 1.25, 1.9
"""A cycle must be seen to come round, and a special day to come twice."""
_DAILY = 0.5
"""The share of its days that a table must have, for single days to be told apart."""


class Repertoire:
    """Of the covariates that vary in these rows. Each has a coarse axis, which pairs use."""

    def __init__(self, design: Design, rows: Located) -> None:
        self._rows, self.screen = rows, Screen(rows)
        self._marks: dict[tuple[object, ...], Floats] = {}
        self._detail = max(_FEW / max(len(design.blocks), _FEW / 2), 1)
        self.coarse: list[Axis] = []
        self.numbers: list[Axis] = []
        self.cycles: list[Axis] = []
        self.categories: list[Axis] = []
        """With every level, as rows beyond these may have any."""
        self.daily: list[Covariate] = []
        """The dates that could show special days."""
        for covariate in covariates_of(design):
            if covariate.block.part == "month" and self._has_cycle(covariate.block.source):
                continue
            if covariate.has_levels:
                self.categories += self.add_levels(covariate)
            elif found := self._add_number(covariate):
                self.numbers += found
                if covariate.is_trend:
                    self._add_calendar(covariate)

    def add_levels(self, covariate: Covariate) -> list[Axis]:
        """The axis with every level, if the rows have two."""
        width = len(covariate.rules or covariate.block.names)
        places = np.fmin(self._rows.values(covariate), width).astype(np.int64)
        counts = np.bincount(places, minlength=width + 1)
        if np.count_nonzero(counts) < 2:
            return []
        frequent = np.count_nonzero(counts[:-1] >= _ROWS_OF_A_PAIRED_LEVEL)
        # Every hour of the day may have a weekend of its own.
        most = width if covariate.block.part == "hour" else _PAIRED_LEVELS * self._detail**2
        self.coarse.append(level_axis(covariate, counts[:-1], int(np.clip(frequent, 1, most))))
        return [Axis(covariate, np.arange(width, dtype=float))]

    def curves(self, coarse: Sequence[Axis]) -> list[Component]:
        fine = (self._finer(axis.covariate) for axis in coarse)
        return [basis.curve(axis, self._rows.position(axis)) for axis in fine if axis.size > 2]

    def surface(self, *pair: Axis) -> Component:
        first, second = sorted(pair, key=lambda axis: not axis.covariate.has_levels)
        one, other = first.covariate, second.covariate
        most = max(round(_SURFACE * self._detail * len(self._rows) ** 0.5), 8)
        if other.has_levels and one.block.source == other.block.source:
            most = first.size * second.size  # The whole week, hour by hour.
        elif not other.has_levels and (one.has_levels or min(first.size, second.size) == 2):
            if second.size == 2 and not one.has_levels:
                first, second = second, first
            most = max(most, 2 * first.size)  # At least a slope and a bend for each level.
            if (each := most // max(first.size - 2, 1)) > second.size:
                second = self._finer(second.covariate, each)
        columns = self.screen.columns(first), self.screen.columns(second)
        return basis.surface((first, second), *columns, most)

    def _finer(self, covariate: Covariate, most: float = np.inf) -> Axis:
        # Time has more detail than other numbers.
        detail = 4 if covariate.is_trend else 2 if covariate.block.part else self._detail
        knots = detail * max(_KNOTS * len(self._rows) ** (1 / 3), _FEWEST_KNOTS)
        return number_axis(covariate, self._marks[covariate.key], round(min(knots, most)))

    def _add_number(self, covariate: Covariate) -> list[Axis]:
        marks = landmarks(self._rows.values(covariate))
        if not marks[-1] - marks[0] > max(1e-13 * abs(marks[0]), 1e-150):  # More than rounding.
            return []
        most = _COARSE * self._detail**0.5 * len(self._rows) ** (1 / 6)
        axis = number_axis(covariate, marks, max(round(most), 4))
        self.coarse.append(axis)
        self._marks[covariate.key] = marks
        return [axis]

    def _has_cycle(self, source: str) -> bool:
        views = ((axis.covariate.block.source, axis.covariate.aspect) for axis in self.cycles)
        return (source, "time of year") in views

    def _add_calendar(self, trend: Covariate) -> None:
        days = np.unique(trend.days(self._rows.values(trend)))
        years = (days[-1] - days[0]) / YEAR
        is_daily = len(days) > _DAILY * (days[-1] - days[0])
        # Monthly rows have the months' levels, and yearly ones have no season.
        if years > _CYCLE_YEARS and len(days) > 13 * years + 1:
            self.cycles += self._add_number(replace(trend, aspect="time of year"))
        if is_daily and years > 0.5:
            self.cycles += self._add_number(replace(trend, aspect="day of month"))
        if is_daily and years > _SPECIAL_YEARS:
            self.daily.append(trend)


def may_pair(first: Axis, second: Axis) -> bool:
    """A number and its own gaps make no pair."""
    one, other = first.covariate, second.covariate
    return one.block is not other.block or "missing" not in (one.aspect, other.aspect)
