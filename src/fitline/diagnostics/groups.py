"""Columns that move together. Changing one of them alone would make rows that cannot exist."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.memory import CORRELATED_COLUMNS
from fitline.study import sampling
from fitline.tables.design.design import Block, Design
from fitline.training.rows import Rows

_CLOSE = 0.8
"""A rank correlation. Below it, a shuffled column still gives mostly plausible rows."""
_DETERMINED = 0.9
"""The share of a column's variation that a category, or other numbers, must account for."""
_BEYOND_CHANCE = 4.5
"""Standard errors of a correlation, since there may be thousands of pairs."""
_ROWS_PER_COLUMN = 5
_MOST_CATEGORIES = 60


def column_groups(design: Design, rows: Rows, apart: Collection[str]) -> list[tuple[str, ...]]:
    """Every source, in one group. The number that follows the target most closely leads it.

    The sources `apart` join only each other: all that trends moves with time, and all that is
    fixed for a subject goes with the subject, which is no reason to rank it with them.
    """
    places = {source: place for place, source in enumerate(design.sources)}
    labels = np.arange(len(places))

    def link(first: Block, *others: Block) -> None:
        alike = [b for b in others if (b.source in apart) == (first.source in apart)]
        own = labels[[places[block.source] for block in (first, *alike)]]
        labels[np.isin(labels, own)] = own.min()

    numbers = [block for block in design.blocks if block.kind != "levels"]
    values = np.asarray(rows.x[:, [block.start for block in numbers]])
    ranks = _unit(np.apply_along_axis(sampling.ranks, 0, values)) if numbers else values
    for side in False, True:  # A link that rests on a column of the other side is none.
        own = np.flatnonzero([(block.source in apart) == side for block in numbers])
        for first, others in _correlated(_unit(values[:, own]), ranks[:, own]):
            link(numbers[own[first]], *(numbers[other] for other in own[others]))
    categories = design.categories[:_MOST_CATEGORIES]
    codes = [np.unique(block.observed(rows.x), return_inverse=True)[1] for block in categories]
    for category, levels in zip(categories, codes, strict=True):
        for place in np.flatnonzero(_share_of_numbers(levels, ranks) > _DETERMINED):
            link(category, numbers[place])
    for (one, own), (other, theirs) in combinations(zip(categories, codes, strict=True), 2):
        if max(_share_of_levels(own, theirs), _share_of_levels(theirs, own)) > _DETERMINED:
            link(one, other)

    closeness = np.abs(_unit(rows.y[:, None])[:, 0] @ _unit(values))
    leads = {b.source: size for b, size in zip(numbers, closeness, strict=True) if not b.part}
    groups: dict[int, list[str]] = {label: [] for label in labels.tolist()}
    for source in sorted(places, key=lambda source: -leads.get(source, -1)):
        groups[labels[places[source]]].append(source)
    return [tuple(group) for group in groups.values()]


def _unit(values: Floats) -> Floats:
    centred = values - values[:1]  # Exactly zero for a constant, which a mean would not give.
    centred = centred - centred.mean(axis=0)
    lengths = np.hypot.reduce(centred, axis=0)
    return np.asarray(centred / np.where(lengths > 0, lengths, 1))


def _correlated(values: Floats, ranks: Floats) -> list[tuple[int, Ints]]:
    """Each number that has close companions, with them: directly, or given the other numbers."""
    count, width = ranks.shape
    least = max(_CLOSE, np.tanh(_BEYOND_CHANCE / np.sqrt(max(count - 3, 1))))
    found = []
    for start in range(0, width, CORRELATED_COLUMNS):
        close = np.abs(ranks[:, start : start + CORRELATED_COLUMNS].T @ ranks) >= least
        if width <= min(CORRELATED_COLUMNS, count / _ROWS_PER_COLUMN):
            # A total follows from its parts, though from none of them alone.
            inverse = np.linalg.inv(values.T @ values + 1e-9 * np.eye(width))
            close |= inverse**2 > _DETERMINED * np.outer(inverse.diagonal(), inverse.diagonal())
        found += [(start + j, np.flatnonzero(row)) for j, row in enumerate(close) if row.sum() > 1]
    return found


def _adjusted(share: Floats, codes: Ints) -> Floats:
    """As R² is adjusted, since a level for every row accounts for anything."""
    spare = len(codes) - codes.max() - 1
    return 1 - (1 - share) * (len(codes) - 1) / spare if 2 * spare >= len(codes) else 0 * share


def _share_of_numbers(codes: Ints, ranks: Floats) -> Floats:
    counts = np.bincount(codes)
    sums = np.add.reduceat(ranks[np.argsort(codes)], np.cumsum(counts) - counts)
    return _adjusted((sums**2 / counts[:, None]).sum(axis=0), codes)


def _share_of_levels(codes: Ints, others: Ints) -> float:
    """Goodman and Kruskal's tau: how much `codes` lessen the error in guessing `others`."""
    width = others.max() + 1
    pairs, counts = np.unique(codes * width + others, return_counts=True)
    given = np.sum(counts**2 / np.bincount(codes)[pairs // width]) / len(codes)
    blind = np.sum((np.bincount(others) / len(codes)) ** 2)
    return float(_adjusted((given - blind) / (1 - blind), codes)) if blind < 1 else 0.0
