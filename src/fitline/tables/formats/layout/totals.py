"""Rows that add up other rows, found by arithmetic, so that their language does not matter.

Sums also agree by accident, often so among small counts. Each agreement therefore gets a rough
chance of being one, and rows are totals only if that chance is negligible.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fitline.arrays import Array, Floats, Ints
from fitline.budgets import reading
from fitline.tables.chunks import Text
from fitline.tables.values.numbers import parse_numbers

TOTAL_WORDS = (
    r"(?:sub-?|sous-)?(?:total[set]?|totaal)|sum|(?:zwischen)?summe|(?:ins)?gesamt\w*|"
    r"[合小总總][计計]"
)
"""They only lend weight to a sum that is too small to convince alone."""
_TOTAL_WORD = re.compile(rf"\b(?:{TOTAL_WORDS})\b", re.IGNORECASE)

_NEGLIGIBLE = 1e-4
"""The chance of an accident, over all that was tried, below which rows are totals."""
_PLAUSIBLE = 0.05
"""The chance below which one sum may join others in a run of subtotals."""
_WORD_ODDS, _BLANK_ODDS, _MISMATCH_ODDS = 1e-4, 0.1, 100.0
"""What a word such as Total, an empty label, or a large number that is no sum does to a chance."""
_MOST_MISSES = 4
"""Groups without a subtotal after which the search ends, plus one for each subtotal found."""
_SHORT_GROUP = 48
_MOST_DEPTH = 4
_MOST_DECIMALS = 9


def numbers_and_labels(frame: pl.DataFrame, places: Sequence[int]) -> pl.DataFrame:
    """The columns at `places` as floats, and a few of the others as text."""
    columns = frame.get_columns()[: reading.SEEN_COLUMNS]
    numbers = [_floats(columns[at]) for at in places if at < len(columns)]
    labels = [c.cast(pl.String) for at, c in enumerate(columns) if at not in places]
    return pl.DataFrame([*numbers, *labels[: reading.TOTALS_LABELS]])


def _floats(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64, strict=False)
    text = Text.of(cells)
    values = text.values.to_list()
    # If the point can mark thousands in every cell, then taking it so keeps sums right either way.
    is_grouped = not text.values.str.contains(r"\.(\d{0,2}|\d{4,})(\D|$)|,\d{3}(\D|$)").any()
    return pl.Series(cells.name, text.spread(parse_numbers(values, ".,"[is_grouped]), np.nan))


def may_have_totals(ends: pl.DataFrame) -> bool:
    """Whether a long table is worth searching, given its first and last rows."""
    sizes = np.abs(_matrix(ends))
    towers = len(sizes) > 2 and (2 * sizes.max(axis=0) > sizes.sum(axis=0)).any()
    return bool(towers) or len(find_totals(ends)) > 0


def find_totals(frame: pl.DataFrame) -> Ints:
    """The places of the totals and subtotals among the rows of `numbers_and_labels`."""
    x = _matrix(frame)
    labels = [Text.of(cells) for cells in frame.get_columns() if cells.dtype == pl.String]
    left = np.flatnonzero(x.any(axis=1))
    is_total = np.zeros(len(x), bool)
    for _ in range(_MOST_DEPTH):  # Totals of subtotals show once those are gone.
        if len(left) < 3:
            break
        own = [Text(text.values, text.codes[left]) for text in labels]
        forward = _SummedRows.of(x if len(left) == len(x) else x[left], own)
        found = forward.subtotals() or forward.shares()
        if not found:
            found = [len(left) - 1 - at for at in forward.reversed().subtotals()]
        if not found:
            break
        is_total[left[found]] = True
        left = np.delete(left, found)
    return np.flatnonzero(is_total)


def _matrix(frame: pl.DataFrame) -> Floats:
    """The columns that could have been added up, with zero for what is missing."""
    floats = [cells for cells in frame.get_columns() if cells.dtype == pl.Float64]
    columns = np.array([cells.to_numpy() for cells in floats[: reading.TOTALS_COLUMNS]])
    columns = columns.reshape(-1, frame.height) if columns.size else np.zeros((0, frame.height))
    columns[~(np.abs(columns) < 1e150)] = 0
    # A constant, a row number or an even grid holds no totals.
    is_apt = [_is_uneven(values[:9]) or _is_uneven(values) for values in columns]
    return np.asarray(columns if all(is_apt) else columns[is_apt]).T


def _is_uneven(values: Floats) -> bool:
    bends = values[2:] - 2 * values[1:-1] + values[:-2]
    return bool((np.abs(bends) > 1e-12 * np.abs(values[2:])).any())


def _resolution(x: Floats) -> Floats:
    """The last decimal place that each column shows, or 0 if it is not rounded."""
    scales = 10.0 ** np.arange(_MOST_DECIMALS + 1)
    scaled = x[:: len(x) // 32 + 1, :, None] * scales
    is_whole = (np.abs(scaled - np.rint(scaled)) <= 1e-14 * np.abs(scaled)).all(axis=0)
    return np.asarray(np.where(is_whole.any(axis=1), 1 / scales[is_whole.argmax(axis=1)], 0))


@dataclass(frozen=True)
class _SummedRows:
    x: Floats
    labels: Sequence[Text]
    resolution: Floats
    largest: Floats

    @classmethod
    def of(cls, x: Floats, labels: Sequence[Text]) -> "_SummedRows":
        return cls(x, labels, _resolution(x), np.maximum(x.max(axis=0), -x.min(axis=0)))

    def reversed(self) -> "_SummedRows":
        labels = [Text(text.values, text.codes[::-1]) for text in self.labels]
        return replace(self, x=self.x[::-1], labels=labels)

    def _agree(self, total: Floats, parts: Floats, terms: Array | int) -> Array:
        """Equal but for rounding: 3.5 standard deviations of that of so many terms."""
        slack = self.resolution * np.sqrt(terms) + 1e-11 * np.abs(total)
        return np.asarray((np.abs(total - parts) <= slack) & (total != 0))

    @cached_property
    def _steps(self) -> Floats:
        """The least by which two sums can differ: 50, where all numbers are multiples of it."""
        some = self.x[:: len(self.x) // reading.TYPED_ROWS + 1]
        units = np.divide(some, self.resolution, np.zeros_like(some), where=self.resolution > 0)
        whole = np.rint(np.clip(units, -(2**53), 2**53)).astype(np.int64)
        return np.asarray(np.gcd.reduce(whole) * self.resolution)

    def _chance(self, totals: Ints, parts: Ints) -> float:
        """Roughly how likely ordinary rows are to add up as well as these do."""
        top, rest = self.x[totals], self.x[parts]
        total, summed, terms = top.sum(axis=0), rest.sum(axis=0), len(totals) + len(parts)
        agree, miss = self._agree(total, summed, terms), np.abs(total - summed)
        counts = np.count_nonzero(rest, axis=0) / len(totals)
        odds, share = self._label_odds(totals, parts), len(totals) / len(parts)
        towers = (2 * np.abs(summed) > np.abs(rest).sum(axis=0))[agree].any()
        # Differences and lags add up by their nature, in a few columns of an ordinary row.
        is_partial = 2 * np.count_nonzero(agree) < np.count_nonzero(total)
        if is_partial and odds == 1 and not (towers and share < 0.25):
            return 1.0
        # Any column might have been the one to agree. One row is seldom as large as many together,
        # unless they cancel.
        chance = odds * (1 if agree.all() else len(agree)) * (share if towers else _MISMATCH_ODDS)
        witnesses: list[tuple[float, Floats]] = []
        for at in np.flatnonzero(agree & (counts > 1.5)):
            size = np.sqrt(np.square(top[:, at]).sum())
            own = (2 * miss[at] + self._steps[at]) / size + 1e-11
            # A value that other rows have too is no rarer than they are.
            own = max(own, (np.count_nonzero(self.x[:, at] == top[0, at]) - 1) / len(self.x))
            # In a doubling series, each term is nearly the sum of those before it.
            largest = np.sort(rest[:, at])[-2:] / total[at]
            if len(parts) < 3 or np.abs(largest - [0.25, 0.5]).max() > 0.02:
                witnesses.append((min(own, 1), rest[:, at] / total[at]))
        # Columns in proportion agree or fail together, so only the weakest of them counts.
        counted: list[Floats] = []
        for own, shares in sorted(witnesses, key=lambda witness: -witness[0]):
            if all(np.abs(shares - other).sum() > 0.005 for other in counted):
                counted.append(shares)
                chance *= own
        # Beside its sums a total has blanks or averages. An ordinary large row has large numbers.
        is_large = total > (summed + summed * share) / 2
        mismatches = np.count_nonzero(~agree & is_large & (rest >= 0).all(axis=0) & (counts > 1.5))
        return float(chance * _MISMATCH_ODDS**mismatches) if counted else 1.0

    def _label_odds(self, totals: Ints, parts: Ints) -> float:
        odds = 1.0
        for text in self.labels:
            if (code := int(text.codes[totals[0]])) not in text.codes[parts]:
                if code < 0:
                    odds = min(odds, _BLANK_ODDS)
                elif _TOTAL_WORD.search(text.values[code]):
                    odds = _WORD_ODDS
        return odds

    def subtotals(self) -> list[int]:
        """Rows that each add up the run of rows above them."""
        links: list[tuple[int, int, float]] = []
        start, tries, misses = 0, 1, 0
        while start < len(self.x) - 1 and misses <= _MOST_MISSES + len(links):
            if link := self._next_subtotal(start, is_running=bool(links) and tries == 1):
                links.append((start, link[0], min(1, link[1] * tries)))
                start, tries = link[0] + 1, 1
            else:
                start, tries, misses = self._next_group(start, tries), tries + 1, misses + 1
        covered = sum(end + 1 - start for start, end, _ in links)
        if 2 * covered > len(self.x) and np.prod([link[2] for link in links]) < _NEGLIGIBLE:
            return [end for _, end, _ in links]
        # One sum among ordinary rows could have been anywhere. Three rows add up in any series.
        sure = _NEGLIGIBLE / len(self.x)
        return [end for start, end, chance in links if chance < sure and end - start > 3]

    def _next_subtotal(self, start: int, is_running: bool) -> tuple[int, float] | None:
        window = self.x[start : start + reading.TOTALS_GROUP_ROWS]
        is_relabelled = any(text.codes[start] != text.codes[start + 1] for text in self.labels)
        if is_running and is_relabelled and (window[0] == window[1]).all():  # A group of one row.
            return start + 1, 1.0
        # Most groups are short, and a sum soon outgrows any row that could be its total.
        short = min(_SHORT_GROUP, len(window))
        may_be_long = (np.abs(window[: short - 1].sum(axis=0)) <= self.largest).any()
        for size in dict.fromkeys([short, len(window) if may_be_long else short]):
            terms = np.arange(3, size + 1)[:, None]
            agree = self._agree(window[2:size], window[: size - 1].cumsum(axis=0)[1:], terms)
            hits = agree.sum(axis=1)
            # Those that agree in most columns first, and only a few: in small counts many do.
            best = np.flatnonzero(hits)
            for end in best[np.argsort(-hits[best], kind="stable")][:3] + start + 2:
                chance = self._chance(np.array([end]), np.arange(start, end))
                if chance * (end - start) < _PLAUSIBLE:
                    return int(end), chance * (1 if end == len(self.x) - 1 else end - start)
        return None

    def _next_group(self, start: int, tries: int) -> int:
        """Where to try again: past a total of subtotals, and then where a label changes."""
        if tries < 3:
            return start + 1
        for text in self.labels:
            changes = np.flatnonzero(text.codes[start:] != text.codes[start])
            if len(changes) and changes[0] > 1:
                return start + int(changes[0])
        return len(self.x)

    def shares(self) -> list[int]:
        """One row, the rows at one end or those of one label, that add up to all the others."""
        x, whole, rows = self.x, self.x.sum(axis=0), np.arange(len(self.x))
        is_half = np.abs(whole) <= 2.1 * self.largest
        largest = np.unique(np.abs(x[:, is_half]).argmax(axis=0))
        largest = largest[self._agree(x[largest], whole - x[largest], len(x)).any(axis=1)]
        trials = [(rows == at, 2 if at in (0, len(x) - 1) else len(x)) for at in largest]
        some = min(len(x) // 3, _SHORT_GROUP)
        for ends in rows[:some], rows[::-1][:some]:  # Such as the years below their months.
            sums = x[ends].cumsum(axis=0)
            counts = np.flatnonzero(self._agree(sums, whole - sums, len(x)).any(axis=1)) + 1
            trials += [(np.isin(rows, ends[:count]), 2 * some) for count in counts[:2]]
        for text in self.labels:
            sizes = np.bincount(codes := text.codes + 1)
            # A total stands for at least two other rows, but for a few that are missing.
            if (is_apt := (sizes > 1) & (sizes < 0.4 * len(x))).any():
                sums = np.array([np.bincount(codes, column) for column in x.T], float).T
                is_apt &= self._agree(sums, whole - sums, len(x)).any(axis=1)
                levels = int(np.count_nonzero(sizes))
                trials += [(codes == code, levels) for code in np.flatnonzero(is_apt)[:3]]
        for chosen, tries in trials:
            if self._chance(rows[chosen], rows[~chosen]) * tries < _NEGLIGIBLE:
                return rows[chosen].tolist()  # type: ignore[no-any-return]
        return []
