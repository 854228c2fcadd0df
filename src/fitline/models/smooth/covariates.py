"""What the parts of the model vary with, and where a row falls among their knots or levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.models.expression import BrokenLine, ByLevel, Expression, call
from fitline.models.smooth.special_days import SpecialDay, matches, month_days
from fitline.tables.design.design import Block, Design

YEAR = 365.2425
_FARTHEST_DAY = 1e7
_MOST_QUANTILES = 512
_BY_RANK = 0.75
"""Knots follow the rows, but this far only, so that a long tail gets a few of its own."""


@dataclass(frozen=True)
class Covariate:
    """A block's own number or level, whether it is missing, or something read off its date."""

    block: Block
    aspect: Literal["value", "missing", "time of year", "day of month", "special days"] = "value"
    rules: tuple[SpecialDay, ...] = ()
    """A day belongs to the first that it matches."""

    @property
    def key(self) -> tuple[object, ...]:
        """Tells covariates apart, without hashing every level's name."""
        return self.block.start, self.aspect, self.rules

    @property
    def has_levels(self) -> bool:
        return self.block.kind == "levels" or self.aspect == "special days"

    @property
    def is_trend(self) -> bool:
        return self.block.part == "days" and self.aspect == "value"

    @property
    def is_open_ended(self) -> bool:
        """Whether new rows can lie past the training range."""
        return self.block.kind == "number" and self.aspect == "value"

    @property
    def label(self) -> str:
        if self.aspect == "value" and not self.is_trend:
            return self.block.label
        return f"{self.block.source} ({'trend' if self.is_trend else self.aspect})"

    @property
    def level_labels(self) -> tuple[str, ...]:
        return tuple(rule.label for rule in self.rules) or self.block.level_labels

    def values(self, x: Floats) -> Floats:
        """From prepared rows: a number, or a level's place, which is NaN where there is none."""
        block = self.block
        if block.kind == "levels":
            return block.observed(x)
        own = np.ascontiguousarray(x[:, block.stop if self.aspect == "missing" else block.start])
        if self.aspect in ("value", "missing"):
            return own
        if self.aspect == "time of year":
            return (own + block.origin) % YEAR
        days, day_of_row = np.unique(self.days(own), return_inverse=True)
        if self.aspect == "day of month":
            return np.asarray(month_days(days)[day_of_row] % 100, float)
        found = matches(self.rules, days)
        return np.where(found.any(axis=0), found.argmax(axis=0), np.nan)[day_of_row]

    def days(self, trend: Floats) -> Ints:
        """Whole days since 1970."""
        days = np.floor(trend + self.block.origin)
        return np.clip(days, -_FARTHEST_DAY, _FARTHEST_DAY).astype(np.int64)

    def expression(self, columns: Sequence[Expression]) -> Expression:
        """The same as `values`, but for special days: 0, or a rule's place from the last as 1."""
        own = columns[self.block.stop if self.aspect == "missing" else self.block.start]
        if self.aspect in ("value", "missing"):
            return own
        time = call("add", own, float(self.block.origin))
        if self.aspect == "time of year":
            return call("mod", time, YEAR)
        day = call("floor", time)
        if self.aspect == "day of month":
            return call("mod", call("month_day", day), 100.0)
        ranked = enumerate(reversed(self.rules), 1)
        return call("max", 0.0, *(call("multiply", float(n), r.expression(day)) for n, r in ranked))


def covariates_of(design: Design) -> list[Covariate]:
    """Those that need no look at the rows."""
    own = [Covariate(block) for block in design.blocks]
    return own + [replace(v, aspect="missing") for v in own if v.block.indicator is not None]


class Position(NamedTuple):
    """For each row, a knot or level, and the share of the way to the next knot."""

    places: Array
    shares: Floats | None


@dataclass(frozen=True, eq=False)
class Axis:
    covariate: Covariate
    knots: Floats
    """Rising. Of levels, the places of those that have an effect; all others share one more."""

    def __post_init__(self) -> None:
        """An axis may come from a file."""
        knots = self.knots
        if knots.ndim != 1 or knots.dtype != float or self.size < 2 or (np.diff(knots) <= 0).any():
            raise ValueError("the knots do not rise")

    @property
    def size(self) -> int:
        return len(self.knots) + self.covariate.has_levels

    def position(self, values: Floats) -> Position:
        if self.covariate.has_levels:
            beyond = int(self.knots[-1]) + 1
            places = np.full(beyond + 1, len(self.knots), np.int32)
            places[self.knots.astype(np.int64)] = np.arange(len(self.knots))
            return Position(places[np.fmin(values, beyond).astype(np.int64)], None)
        along = np.interp(values, self.knots, np.arange(self.size))
        places = np.fmin(along, self.size - 2).astype(np.int32)
        return Position(places, along - places)

    def expression(self, heights: Floats, columns: Sequence[Expression]) -> Expression:
        """The function with these heights at the knots or levels."""
        covariate = self.covariate
        if not covariate.has_levels:
            value = covariate.expression(columns)
            return BrokenLine(value, tuple(self.knots.tolist()), tuple(heights.tolist()))
        rest = float(heights[-1])
        effects = np.full(len(covariate.rules or covariate.block.names), rest)
        effects[self.knots.astype(np.int64)] = heights[:-1]
        if not covariate.rules:
            return ByLevel(covariate.block, tuple(effects.tolist()), rest)
        ranks = tuple(map(float, range(len(effects) + 1)))
        return BrokenLine(covariate.expression(columns), ranks, (rest, *effects[::-1].tolist()))


def landmarks(values: Floats) -> Floats:
    """Distinct values that stand for all: every one if they are few, else evenly spread ranks."""
    ordered = np.sort(values)
    distinct: Floats = ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]
    if len(distinct) <= _MOST_QUANTILES:
        return distinct
    return distinct[np.linspace(0, len(distinct) - 1, _MOST_QUANTILES).round().astype(np.int64)]


def number_axis(covariate: Covariate, marks: Floats, most: int) -> Axis:
    """With at most this many knots, chosen from the covariate's `landmarks`."""
    if covariate.aspect == "time of year":
        return Axis(covariate, np.linspace(0, YEAR, min(most, len(marks) + 1)))
    if len(marks) <= most:
        return Axis(covariate, marks)
    ranks, lengths = np.arange(len(marks)) / (len(marks) - 1), marks - marks[0]
    along = _BY_RANK * ranks + (1 - _BY_RANK) * lengths / lengths[-1]
    chosen = np.searchsorted((along[1:] + along[:-1]) / 2, np.arange(most) / (most - 1))
    return Axis(covariate, marks[np.unique(chosen)])


def level_axis(covariate: Covariate, counts: Array, most: int) -> Axis:
    """With the most frequent of the levels that occur."""
    frequent = np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]
    return Axis(covariate, np.sort(frequent).astype(float))
