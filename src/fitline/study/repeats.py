"""Tells copies and replicates, which must share a fold, from rows that coincide by chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.study.sampling import row_keys, whole_groups
from fitline.tables.table import Table

_LEAST_COPIES, _LEAST_REPLICATES = 0.01, 0.1
"""Shares of the rows. Fewer move no score by as much as its rounding."""
_BEYOND_CHANCE = 10
_TELLING_COLUMNS = 3
"""Columns move together, so only the most varied few are counted on to tell rows apart."""
_FEWEST_VALUES = 5
"""A number with fewer values is a setting, which new rows will share."""
_LARGEST_GROUP, _MANY_GROUPS = 10, 20
_FEWEST_COPIED = 5
_NEAR_COPIES = 0.3
_MOST_LEFT_OUT = 30


@dataclass(frozen=True)
class Repeats:
    columns: tuple[str, ...]
    """Rows that agree in all of these belong together."""
    share: float
    """Of the rows, that repeat an earlier one."""
    are_copies: bool
    """They agree in the target too."""


def find_repeats(table: Table, predictors: Sequence[str], target: str) -> Repeats | None:
    (sample,) = whole_groups(table, [predictors])
    if not len(sample.frame):
        return None
    whole, rows = [*predictors, target], len(sample.frame)
    repeated = 1 - row_keys(sample.frame, predictors).n_unique() / rows
    if repeated < _LEAST_COPIES:
        # A number that no name gives away as an identifier may be all that tells copies apart.
        rest = [name for name in predictors if not _is_serial(sample.frame[name])]
        found = find_repeats(table, rest, target) if 0 < len(rest) < len(predictors) else None
        return found if found and found.are_copies else None
    copied = 1 - row_keys(sample.frame, whole).n_unique() / rows
    if repeated - copied >= _LEAST_REPLICATES and _are_replicates(table, sample.frame, predictors):
        return Repeats(tuple(predictors), repeated, False)
    if copied >= _LEAST_COPIES and _are_copies(table, sample.frame, whole, copied):
        return Repeats(tuple(whole), copied, True)
    return None


def _is_serial(column: pl.Series) -> bool:
    """Whether it has a different whole number in every row."""
    if not column.dtype.is_numeric() or (column.head(_MANY_GROUPS).to_numpy() % 1).any():
        return False
    return column.n_unique() == len(column)


def _are_replicates(table: Table, frame: pl.DataFrame, predictors: Sequence[str]) -> bool:
    """Repeats at values of a continuous number, by design or too often for chance."""
    keys = row_keys(frame, predictors)
    sizes = keys.unique_counts().to_numpy()
    distinct = frame.filter(keys.is_first_distinct())
    numbers = [_gaps(distinct[name]) for name in predictors if table.profile(name).is_numeric]
    numbers = [gaps for gaps in numbers if len(gaps) >= _FEWEST_VALUES - 1]
    if not _few_to_a_group(len(frame), len(sizes)) or all((gaps == 1).all() for gaps in numbers):
        return False
    usual = np.bincount(sizes).argmax()
    if usual > 1 and np.mean(sizes == usual) >= 0.8:
        return True
    return _BEYOND_CHANCE * _chance(distinct, predictors, table.rows) < 1 - len(sizes) / len(frame)


def _are_copies(table: Table, frame: pl.DataFrame, columns: Sequence[str], share: float) -> bool:
    keys = row_keys(frame, columns)
    distinct, extra = frame.filter(keys.is_first_distinct()), keys.unique_counts().to_numpy() - 1
    # One common row, such as all zeros, is a mass and no copy.
    if not _few_to_a_group(len(frame), len(distinct)) or np.sum(extra > 0) < _FEWEST_COPIED:
        return False
    # Where rows agree in everything by chance, many more agree in all but one column.
    tried = columns[:: 1 + len(columns) // _MOST_LEFT_OUT]
    others = ([name for name in columns if name != left_out] for left_out in tried)
    near = [(len(distinct) - row_keys(distinct, names).n_unique()) for names in others]
    is_alone = np.array(near) < _NEAR_COPIES * np.sum(extra > 0)
    if _BEYOND_CHANCE * _chance(distinct, columns, table.rows) < share:
        return bool(is_alone.mean() >= 0.5)
    return len(columns) > 2 * _TELLING_COLUMNS and bool(is_alone.all())


def _few_to_a_group(rows: int, groups: int) -> bool:
    return groups >= _MANY_GROUPS or (groups >= _FEWEST_VALUES and rows <= _LARGEST_GROUP * groups)


def _chance(distinct: pl.DataFrame, columns: Sequence[str], rows: int) -> float:
    """The share of so many rows that would repeat another by chance."""
    chances = []
    for name in columns:
        counts = distinct[name].unique_counts().to_numpy().astype(float)
        agree = float(counts @ (counts - 1)) / (len(distinct) * (len(distinct) - 1))
        # Taking out the repeats hides how often a coarse column agrees.
        chances.append(max(agree, _coarseness(distinct[name])))
    return -math.expm1(-rows / 2 * math.prod(sorted(chances)[:_TELLING_COLUMNS]))


def _gaps(numbers: pl.Series) -> Floats:
    return np.diff(np.unique(numbers.drop_nulls().to_numpy()))


def _coarseness(column: pl.Series) -> float:
    """How often two values would agree if spread evenly, as finely as the column is rounded."""
    if not column.dtype.is_numeric() or not len(gaps := _gaps(column)):
        return 1 / column.n_unique()
    low, high = np.quantile(np.cumsum(np.append(0, gaps)), [0.25, 0.75])
    return float(min(gaps.min() / (2 * (high - low)), 1 / (len(gaps) + 1)))
