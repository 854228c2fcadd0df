"""What the cells of a column show about how they are to be read, gathered over every row."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fitline.arrays import Array, Floats, Ints
from fitline.tables.chunks import Column, Text, duration_seconds
from fitline.tables.options import DATE_ORDERS
from fitline.tables.values import dates, durations
from fitline.tables.values.cells import Marks, by_shape, level_key, truth
from fitline.tables.values.numbers import Affixes, NumberForm, number_form, parse_numbers

FEW = 12
"""Up to this many distinct cells, a word among numbers may well be one more level."""
BARE = Affixes()
_ENOUGH_WORDS = 2000
_SAMPLE = 200
"""The distinct cells of a batch that are looked at one by one."""
_NUMBERED_DATES = "day number", "packed", "packed month"


@dataclass
class Evidence:
    """How many of a column's cells can be read in each way. It merges."""

    counts: Counter[str] = field(default_factory=Counter)
    """Of the cells that are "present", those that are:

    - a "truth", a "time" of day, a "duration", or a date in the order "dmy", "mdy" or "ymd";
    - a number with "." or "," alone, or "annotated ." and "annotated ," if it is like <0.5;
    - a number that reads "two ways", or one but 0 that reads "one way";
    - like 850 ("hundreds"), 1234 ("ungrouped"), 12,345 ("few thousands"), 1,200 ("round") or 1,2
      ("ascending");
    - like 43924 ("day number"), 202004031800 ("packed") or 20200403 ("packed day" too);
    - like 202004 ("packed month");
    - a duration like 5:35 ("pair", and "unpadded" for its lone 5) or 1:05:35 ("with seconds"), or a
      "typed duration";
    - like 03/04/2020 18:00 ("stamps").
    """
    affixes: Counter[Affixes] = field(default_factory=Counter)
    """Numbers, by what stands around their digits."""
    offsets: Counter[int | str] = field(default_factory=Counter)
    """Moments, by their minutes east of UTC or their named zone."""
    largest: Counter[str] = field(default_factory=Counter)
    """The seconds in the longest "duration", and in the longest "pair" taken as mm:ss."""
    examples: dict[str, str] = field(default_factory=dict)
    """For each ambiguity, the first cell that shows it."""
    triples: set[int] = field(default_factory=set)
    """Each date like 03/04/2020 as the number 03042020, whichever field is the day."""
    years: set[int] = field(default_factory=set)
    """Those of the other dates, as written: with two digits or four."""
    distinct: set[float] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    """Both sets stop growing soon after `FEW`."""

    def merge(self, later: "Evidence") -> "Evidence":
        return Evidence(
            self.counts + later.counts,
            self.affixes + later.affixes,
            self.offsets + later.offsets,
            self.largest | later.largest,
            later.examples | self.examples,
            self.triples | later.triples,
            self.years | later.years,
            self.distinct if len(self.distinct) > FEW else self.distinct | later.distinct,
            self.words if len(self.words) > FEW else self.words | later.words,
        )

    @property
    def numbers(self) -> int:
        return sum(count for affixes, count in self.affixes.items() if not affixes.is_code)

    @property
    def decimal(self) -> str | None:
        """The mark that more of the cells can be read with."""
        return self._leader(".", ",")

    @property
    def annotated_decimal(self) -> str | None:
        """The same for cells such as <0.5, which a model in format 1 does not look at."""
        mark = self._leader("annotated .", "annotated ,")
        return mark and mark[-1]

    @property
    def date_order(self) -> str | None:
        """The order in which more of the cells are dates."""
        return self._leader("dmy", "mdy")

    def _leader(self, *choices: str) -> str | None:
        one, other = map(self.counts.__getitem__, choices)
        return None if one == other else choices[one < other]


def gather(column: Column, marks: Marks) -> Evidence:
    if isinstance(column, Text):
        return _gather_text(column.values.to_list(), column.counts(), marks)
    zone = None
    if isinstance(column, pl.Series):
        if column.dtype == pl.Duration:
            found = _gather_seconds(duration_seconds(column))
            found.counts["typed duration"] = found.counts["present"]
            return found
        zone, column = getattr(column.dtype, "time_zone", None), column.to_numpy()
    if column.dtype == dates.TIME:
        found = _gather_seconds(column / np.timedelta64(1, "s"))
        found.counts["time"] = found.counts["present"]
        return found
    present = column[~np.isnan(column)]
    found = Evidence(Counter(present=len(present)))
    if not len(present):
        return found
    if column.dtype.kind == "M":
        found.counts.update(dict.fromkeys(DATE_ORDERS, len(present)))
        found.offsets.update({zone: len(present)} if zone else {})
        ends = np.array([present.min(), present.max()], "datetime64[Y]")
        found.years.update((1970 + ends.astype(int)).tolist())
    else:
        _gather_floats(present, found)
    return found


def _gather_seconds(seconds: Floats) -> Evidence:
    present = np.abs(seconds[~np.isnan(seconds)])
    counts = Counter(present=len(present), duration=len(present))
    counts["with seconds"] = int(np.count_nonzero(present % 60))
    return Evidence(counts, largest=Counter(duration=int(present.max(initial=0))))


def _gather_floats(values: Floats, found: Evidence) -> None:
    found.affixes[BARE], first = len(values), values[:_SAMPLE]
    found.counts["one way"] = int(np.count_nonzero(values))
    found.counts["hundreds"] = int(((first >= 100) & (first < 1000) & (first % 1 == 0)).sum())
    distinct = np.unique(first)
    found.distinct = set((distinct if len(distinct) > FEW else np.unique(values))[: FEW + 1])
    # Every value has to be a date, so the first ones rule most columns out.
    for sample in first, values:
        found.counts["day number"] = int(((sample > 2e4) & (sample < 6e4)).sum())
        found.counts["packed"] = int((~np.isnat(dates.packed_moments(sample))).sum())
        months = dates.packed_moments(np.where(sample < 1e6, sample * 100 + 1, 0))
        found.counts["packed month"] = int((~np.isnat(months) & (sample % 1 == 0)).sum())
        if sum(found.counts[form] for form in _NUMBERED_DATES) < len(sample):
            break
    found.counts["packed day"] = found.counts["packed"] and int((values < 1e8).sum())


def _gather_text(cells: list[str], counts: Ints, marks: Marks) -> Evidence:
    found, words = Evidence(Counter(present=int(counts.sum()))), 0
    for seen, (shape, places, alike) in enumerate(by_shape(cells)):
        rows, first = counts[places], alike[0]
        count, form = int(rows.sum()), number_form(shape, codes=True)
        may_be_timed = form.is_word if form else "9" in shape or "0" in shape
        is_timed = may_be_timed and _gather_timed(shape, alike, rows, found)
        is_date = is_timed and dates.date_fields(shape)  # 2020 Q1 is no number with a unit.
        if form and not form.affixes.is_code and not is_date:
            _gather_number(shape, form, alike, count, found)
        elif is_timed:
            continue
        elif marks.hides_value(first) or first.strip(" +-").lower() in ("inf", "infinity"):
            found.counts["present"] -= count
        else:
            key = level_key(first)
            if truth(key) is not None:
                found.counts["truth"] += count
            if len(found.words) <= FEW:
                found.words.add(key)
            if form:
                found.affixes[form.affixes] += count
            words += 1
            if words > max(_ENOUGH_WORDS, 0.9 * seen):
                break
    return found


def _gather_number(
    shape: str, form: NumberForm, cells: list[str], count: int, found: Evidence
) -> None:
    body, counts = shape[form.body], found.counts
    found.affixes[form.affixes] += count
    if len(found.distinct) <= FEW:
        found.distinct.update(parse_numbers(cells[: FEW + 1], ".", lambda a: a.power).tolist())
    if form.is_ambiguous:
        mark = "," if "," in body else "."
        found.examples.setdefault(mark, cells[0].strip())
        counts["two ways"] += count
        counts["few thousands"] += count * (len(body) < len("999,999"))
        is_round = all(cell[form.body].endswith("00") for cell in cells[:_SAMPLE])
        counts["round"] += count * is_round
        return
    counts["one way"] += count * any(cell[form.body].strip("0.,") for cell in cells[:2])
    if len(form.decimals) == 1:
        counts["annotated " * form.affixes.is_extended + form.decimals] += count
        if re.fullmatch(r"[09]{1,2},[09]{1,2}", shape.strip()):
            pairs = [cell.split(",") for cell in cells[:_SAMPLE]]
            counts["ascending"] += count * all(0 < int(a) < int(b) for a, b in pairs)
    elif body.isdigit() and len(body) >= 3:
        counts["hundreds" if len(body) == 3 else "ungrouped"] += count


def _gather_timed(shape: str, cells: list[str], rows: Ints, found: Evidence) -> bool:
    """Whether the shape is that of a date, a time of day or a duration. It may be two of them."""
    counts = found.counts
    as_time, as_duration = dates.time_fields(shape), durations.duration_fields(shape)
    if as_duration:
        fields = dates.Fields(cells, as_duration)
        seconds = np.abs(durations.seconds_of(fields))
        form = "pair" if durations.is_pair(fields) else "duration"
        counts["duration"] += _rows_with(seconds, rows)
        found.largest |= Counter({form: int(np.fmax.reduce(seconds, initial=0))})
        counts["unpadded"] += bool(re.match(r" *[09]:", shape))
        if form == "pair":
            counts["pair"] += int(rows.sum())
            as_time = None if "seconds_fraction" in fields.text else as_time
        else:
            counts["with seconds"] += bool((seconds % 60 > 0).any())
    if as_time:
        counts["time"] += _rows_with(dates.Fields(cells, as_time).times(), rows)
    if as_date := dates.date_fields(shape):
        _gather_dates(dates.Fields(cells, as_date), cells, rows, found)
    return bool(as_time or as_duration or as_date)


def _gather_dates(fields: dates.Fields, cells: list[str], rows: Ints, found: Evidence) -> None:
    day_first = fields.moments("dmy")
    valid = dict.fromkeys(DATE_ORDERS, _rows_with(day_first, rows))
    if "first" in fields.text:
        month_first, is_short = fields.moments("mdy"), len(fields.text["last"]) == 2
        valid["mdy"] = _rows_with(month_first, rows)
        valid["ymd"] = _rows_with(fields.moments("ymd"), rows) if is_short else 0
        triples = 10**6 * fields.number("first") + 10**4 * fields.number("middle")
        found.triples.update(np.unique(triples + fields.number("last")).tolist())
        for place in np.flatnonzero((day_first < month_first) | (day_first > month_first))[:1]:
            found.examples.setdefault("date", cells[place].strip())
        found.counts["stamps"] += len(cells) * ("hour" in fields.text)
    else:
        years = np.bincount(fields.number("year")[~np.isnat(day_first)])
        found.years.update(np.flatnonzero(years).tolist())
    found.counts.update(valid)
    if (offsets := fields.offsets()) is not None:
        for offset in np.unique(offsets).tolist():
            found.offsets[offset] += int(rows[offsets == offset].sum())


def _rows_with(values: Array, rows: Ints) -> int:
    return int(rows[~np.isnan(values)].sum())
