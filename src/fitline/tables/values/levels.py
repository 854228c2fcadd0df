"""The levels of a column of labels: which spellings are one level, and in what order they come."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.tables import limits
from fitline.tables.chunks import FEW_CELLS, Column, Text, as_text
from fitline.tables.profiles import Tally
from fitline.tables.values.cells import Marks, level_key, level_order, truth
from fitline.tables.values.names import quoted, tidy
from fitline.tables.values.readings import Reading

_REGIONS = {"EU", "AF", "OC", "EMEA", "APAC", "LATAM", "ZA"}
"""Codes beside which NA is North America or Namibia."""
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1 ?)+")
_LEAST_ROWS = 3
"""A rarer spelling is a slip, unless the table is tiny."""


@dataclass(frozen=True)
class Spellings:
    """How often each distinct cell of a column occurs. It merges."""

    counts: Counter[str] | None
    """`None` past the limit on levels."""
    blanks: int = 0
    order: tuple[str, ...] = ()
    """That of the levels, if the column's type has one."""

    @classmethod
    def of(cls, column: Column) -> "Spellings":
        text = as_text(column)
        if len(text.values) > limits.MAX_LEVELS:
            return cls(None)
        counts = Counter(dict(zip(text.values.to_list(), text.counts().tolist(), strict=True)))
        return cls(counts, len(text.codes) - counts.total(), text.order)

    def merge(self, later: "Spellings") -> "Spellings":
        if self.counts is None or later.counts is None:
            return Spellings(None)
        both = self.counts.copy()
        both.update(later.counts)
        order = tuple(dict.fromkeys(self.order + later.order))
        is_within_limit = len(both) <= limits.MAX_LEVELS
        return Spellings(both if is_within_limit else None, self.blanks + later.blanks, order)

    def na_is_level(self) -> bool:
        """Whether NA is a code like the others: one of regions, or where missing is left blank."""
        if not self.counts or "NA" not in self.counts:
            return False
        others = {tidy(cell) for cell in self.counts if not Marks().hides_level(level_key(cell))}
        codes = [code for code in others if code.isupper() and truth(code.lower()) is None]
        are_codes = sum(2 <= len(code) <= 5 for code in codes) > 0.8 * len(others)
        return "NA" in self.order or bool(others & _REGIONS) or (are_codes and self.blanks > 0)

    def case_variants(self) -> list[list[str]]:
        """The common spellings of each short code that comes in several cases, as `Aa` and `aa`.

        Case never tells words apart, so those are not listed.
        """
        groups: dict[str, list[str]] = {}
        counts = self.counts or Counter()
        least = min(_LEAST_ROWS, counts.total() / 10)
        for cell, rows in counts.items():
            if rows >= least and len(cell) <= 12:
                groups.setdefault(cell.strip().lower(), []).append(cell)
        return [
            sorted(cells)
            for key, cells in sorted(groups.items())
            if len(set(map(str.strip, cells))) > 1
            and (
                len(key) <= 2
                or len(set(key)) == 1
                or _GENOTYPE.fullmatch(key)
                or any(map(_is_oddly_cased, cells))
            )
            and truth(key) is None
            and not Marks().hides_level(key)
        ]

    def case_is_notation(self, variants: Sequence[Sequence[str]]) -> bool:
        """Whether case is all that the column says, or is that of genotypes."""
        counts = self.counts or Counter()
        if len({cell.strip().lower() for cell in counts} - {"", "na"}) == 1:
            return True
        return any(
            _GENOTYPE.fullmatch(cell.strip().lower()) and cell not in (cell.lower(), cell.upper())
            for cells in variants
            for cell in cells
            if counts[cell] >= sum(map(counts.__getitem__, cells)) / 10
        )


def _is_oddly_cased(cell: str) -> bool:
    return cell not in (cell.lower(), cell.upper(), cell.title(), cell.capitalize())


def spelling_moments(column: Column, cells: Sequence[str], numbers: Iterable[Floats]) -> Floats:
    """For each column of numbers and each of these cells: the count, sum and sum of squares."""
    text, places = as_text(column), {cell: place for place, cell in enumerate(cells, 1)}
    groups = text.spread(np.array([places.get(c, 0) for c in text.values.to_list()], int), 0)
    moments = []
    for values in numbers:
        steps = np.diff(values)
        # Row numbers would only show that a second typist took over.
        is_counter = len(steps) > 0 and bool((steps == steps[0]).all())
        usable = (np.abs(values) < 1e100) & (not is_counter)
        powers = (values[usable] ** power for power in range(3))
        moments.append([np.bincount(groups[usable], w, len(cells) + 1)[1:] for w in powers])
    return np.array(moments, float).reshape(-1, 3, len(cells))


def case_matters(variants: Sequence[Sequence[str]], moments: Floats) -> bool:
    """Whether some column of numbers differs between the spellings of a code, far beyond chance.

    The test is that of the likelihood ratio, against a bar that chance passes in under one table in
    10,000.
    """
    starts = np.cumsum([0, *map(len, variants)])[:-1]
    merged = np.add.reduceat(moments, starts, axis=2)
    apart, together = (
        (m[:, 2] - m[:, 1] ** 2 / np.maximum(m[:, 0], 1)).sum(axis=1) for m in (moments, merged)
    )
    rounding = 1e-12 * moments[:, 2].sum(axis=1) + 1e-300
    freedom = moments[:, 0].sum(axis=1) - moments.shape[2]
    ratio = freedom * np.log(np.maximum(together, rounding) / np.maximum(apart, rounding))
    extra = moments.shape[2] - len(variants)
    return bool((ratio > 14 + 3 * extra + 2 * np.log(max(len(moments), 1))).any())


@dataclass(frozen=True)
class Levels:
    """Each level under its commonest spelling, in an order that the rows do not affect."""

    labels: pl.Series
    """As an Enum, with a null last."""
    places: Mapping[str, int]
    """The level of every spelling but those that mean missing."""
    merged: tuple[str, str] | None
    """Two spellings of one level that differ in more than spaces."""
    tally: Tally

    @classmethod
    def of(
        cls, counts: Counter[str], order: Sequence[str], reading: Reading, marks: Marks
    ) -> "Levels":
        keys = {cell: key for cell in counts if (key := reading.level(cell, marks)) is not None}
        labels: dict[str, str] = {}
        merged = None
        for cell in sorted(sorted(keys), key=counts.__getitem__, reverse=True):
            label = labels.setdefault(keys[cell], cell)
            if not merged and label != cell and tidy(label) != tidy(cell):
                merged = tidy(label), tidy(cell)
        given = [keys[cell] for cell in order if cell in keys]
        rest = sorted(labels, key=lambda key: (level_order(key.lower()), key))
        places = {key: place for place, key in enumerate(dict.fromkeys([*given, *rest]))}
        shown = [tidy(labels[key]) for key in places]
        by_cell = {cell: places[key] for cell, key in keys.items()}
        rows = np.bincount(np.array([*by_cell.values()], int), [counts[cell] for cell in by_cell])
        tally = Tally(dtype := pl.Enum(shown), int(rows.sum()), counts={"levels": rows})
        return cls(pl.Series([*shown, None], dtype=pl.String).cast(dtype), by_cell, merged, tally)

    def series(self, text: Text) -> pl.Series:
        """Each row's level."""
        gap = len(self.labels) - 1
        places = [self.places.get(cell, gap) for cell in text.values.to_list()]
        return self.labels[pl.Series(text.spread(np.array(places, np.uint32), gap))]

    def notes(self, reading: Reading) -> tuple[str, ...]:
        notes = []
        if self.merged:
            pair = " and ".join(map(quoted, self.merged))
            notes.append(f"spellings of one level were merged, such as {pair}.")
        if reading.keeps_case:
            notes.append("labels that differ only in case are different levels.")
        if reading.na_is_level and "NA" in self.places:
            notes.append("NA is a level like the others. If it means missing, add --na NA.")
        return tuple(notes)


def label_strings(text: Text, reading: Reading, marks: Marks) -> pl.Series:
    """Each row's cell, or null if it is missing, for a column that has no `Levels`."""
    cells = text.values
    if len(cells) <= FEW_CELLS:
        kept = [None if reading.level(cell, marks) is None else cell for cell in cells.to_list()]
        if len(text.codes) <= FEW_CELLS:
            rows = [None if code < 0 else kept[code] for code in text.codes.tolist()]
            return pl.Series(rows, dtype=pl.String)
        cells = pl.Series(kept, dtype=pl.String)
    else:
        stripped = cells.str.strip_chars()
        hidden = stripped.str.to_lowercase().is_in(marks.level_marks())
        if reading.level("NA", marks):
            hidden &= stripped != "NA"
        cells = cells.set(hidden, None) if hidden.any() else cells
    if len(cells) == len(text.codes) and np.array_equal(text.codes, np.arange(len(cells))):
        return cells
    return cells.clone().extend_constant(None, 1).gather(text.codes)
