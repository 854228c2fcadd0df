"""Makes `58%` and 0.58 agree, whichever of them a column mostly holds or a model learned."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fitline.arrays import Floats
from fitline.tables.chunks import Column, Text, without_marks
from fitline.tables.values.cells import Marks
from fitline.tables.values.numbers import parse_numbers
from fitline.tables.values.readings import Reading

_LARGEST_FRACTION = 1.5
"""A share may pass 1, as of a target that was beaten, but seldom by much."""
_SAMPLE = 2000
_NAMES_PERCENT = re.compile("%|percent|pct", re.IGNORECASE)


@dataclass(frozen=True)
class PercentSizes:
    """The sizes of a column's numbers as written, with a % sign and without. It merges."""

    signed: Floats
    """Of the first rows that have the sign."""
    signed_rows: int
    bare_rows: int
    largest_bare: float

    @classmethod
    def of(cls, column: Column, reading: Reading, marks: Marks) -> "PercentSizes":
        signed, count, decimal = np.zeros(0), 0, reading.decimal or "."
        if isinstance(column, Text):
            has_sign = column.values.str.contains("[%％]").to_numpy()
            rows = column.codes[column.spread(has_sign, False)]
            cells, count = column.values.gather(rows[:_SAMPLE]).to_list(), len(rows)
            signed = np.abs(parse_numbers(cells, decimal, lambda affixes: 0))
            values = np.full(len(has_sign), np.nan)
            values[~has_sign] = parse_numbers(column.values.filter(~has_sign).to_list(), decimal)
            column = column.spread(values, np.nan)
        bare = column if isinstance(column, np.ndarray) and column.dtype == float else np.zeros(0)
        bare = np.abs(without_marks(bare, marks.numbers + reading.missing_codes))
        return cls(
            signed[signed > 0],
            count,
            int((bare >= 0).sum()),
            float(np.fmax.reduce(bare, initial=0)),
        )

    def merge(self, later: "PercentSizes") -> "PercentSizes":
        return PercentSizes(
            np.append(self.signed, later.signed)[:_SAMPLE],
            self.signed_rows + later.signed_rows,
            self.bare_rows + later.bare_rows,
            max(self.largest_bare, later.largest_bare),
        )

    def fraction_limit(self) -> float:
        """The size under which these percentages lie as fractions, and hardly ever as they are."""
        largest = self.signed.max(initial=0)
        limits = [_LARGEST_FRACTION * largest / 100]
        limits += [1.0] * bool(largest > 10)
        rare = [limit for limit in limits if (self.signed <= limit).sum() < len(self.signed) / 10]
        return float(max(rare, default=0))


def is_in_percent(reading: Reading) -> bool:
    """Whether 58% is read as 58, which leaves in doubt what a bare 0.58 means."""
    return "%" in reading.units and not reading.percent_power


def for_bare_numbers(reading: Reading, name: str, size: float) -> Reading:
    """Where a column's bare numbers, of up to this size, are fractions, a later 58% is 0.58."""
    are_fractions = size <= _LARGEST_FRACTION and not _NAMES_PERCENT.search(name)
    return _in_fractions(reading) if are_fractions and "%" not in reading.units else reading


@lru_cache(maxsize=64)
def _in_fractions(reading: Reading) -> Reading:
    """Thousands of columns may share one reading."""
    return replace(reading, percent_power=-2)


def learned_percents(reading: Reading, sizes: PercentSizes) -> tuple[Reading, tuple[str, ...]]:
    """The reading of a training column that has % signs, and a note if only some cells do."""
    limit, bare = sizes.fraction_limit(), sizes.largest_bare
    if 0 < bare <= (_LARGEST_FRACTION if sizes.bare_rows > sizes.signed_rows else limit):
        note = "only some cells have a % sign. The others are fractions, so 58% was read as 0.58."
        return _in_fractions(reading), (note,)
    notes = ("only some cells have a % sign. 58% was read as 58, as were the others.",) * (bare > 0)
    return replace(reading, fraction_limit=limit), notes


def new_percents(
    reading: Reading, sizes: PercentSizes, largest: float
) -> tuple[Reading, tuple[str, ...]]:
    """The reading of new rows, for a model that learned 58% as 58 and values up to `largest`."""
    if 0 < sizes.largest_bare <= reading.fraction_limit:
        note = "the model learned percentages, so a fraction such as 0.58 was read as 58%."
        return replace(reading, bare_power=2), (note,)
    if 0 < sizes.largest_bare <= 1 < largest and not sizes.signed_rows:
        return reading, (
            "the model learned 58% as 58, but no value here is above 1. If these are fractions, "
            "multiply them by 100, or the predictions are wrong.",
        )
    return reading, ()
