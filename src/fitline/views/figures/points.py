"""Rows as points: the data, the split, predictions and residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.patches import Patch

from fitline.arrays import Array, Floats
from fitline.diagnostics.pairs import NormalQuantiles, Pairs, Variable, level_spreads, local_means
from fitline.views.figures import canvas
from fitline.views.figures.canvas import BLUE, GREY, INK, RED, Key, finished, guide
from fitline.wording import counted

MOST_POINTS = 5000
"""More rows are drawn as a density, or as a sample."""
_MOST_VECTOR_POINTS = 500
_DENSITY_CELLS = 90, 60
_DENSITY_COLOURS = LinearSegmentedColormap.from_list("density", ["#a9d3ee", BLUE, "#00223a"])
_FEWEST_FOR_TREND = 20
_BINS = 30


def dots(ax: Axes, x: Array, y: Array, colour: str = BLUE, marker: str = "o") -> Any:
    """The more there are, the smaller and fainter."""
    crowding = min(max(np.log10(max(len(x), 1)) - 1.7, 0), 2) / 2
    size, alpha, is_many = 5.5 - 3 * crowding, 0.8 - 0.45 * crowding, len(x) > _MOST_VECTOR_POINTS
    return ax.plot(x, y, marker, color=colour, ms=size, alpha=alpha, mew=0, rasterized=is_many)[0]


def cloud(ax: Axes, x: Floats, y: Floats) -> Key:
    if len(x) <= MOST_POINTS:
        dots(ax, x, y)
        return []
    (x_edges, columns), (y_edges, rows) = map(_cells, (x, y), _DENSITY_CELLS)
    across, up = _DENSITY_CELLS
    counts = np.bincount(rows * across + columns, minlength=across * up).reshape(up, across)
    ax.use_sticky_edges = False
    filled, shades = np.ma.masked_equal(counts, 0), LogNorm(1, max(counts.max(), 2))
    ax.pcolormesh(x_edges, y_edges, filled, cmap=_DENSITY_COLOURS, norm=shades, rasterized=True)
    return [(Patch(color=BLUE), "darker: more rows")]


def _cells(values: Floats, count: int) -> tuple[Floats, Array]:
    low, high = values.min(), values.max()
    if low == high:
        low, high = low - (abs(low) or 1) / 20, high + (abs(high) or 1) / 20
    places = ((values - low) / (high - low) * count).astype(np.int64)
    return np.linspace(low, high, count + 1), np.minimum(places, count - 1)


def coverage(pairs: Pairs) -> list[str]:
    """Says so where the rows drawn are not all the rows."""
    sample = f"a sample of {len(pairs):,} of {pairs.total:,} rows"
    missing = f"{pairs.missing:,} with no value left out"
    return [sample] * (len(pairs) < pairs.total) + [missing] * (pairs.missing > 0)


def scaled_for(ax: Axes, x: Floats, is_date: bool) -> None:
    if is_date:
        locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif len(x) and np.ptp(x) >= 1 and not (x % 1).any():
        canvas.whole_numbers(ax.xaxis)


def labelled(ax: Axes, pairs: Pairs, key: Key, note: str = "") -> Axes:
    """Finish a plot of the pairs' y against their x."""
    scaled_for(ax, pairs.x.values, pairs.x.is_date)
    return finished(ax, pairs.x.name, pairs.y.name, key, [note, *coverage(pairs)])


def against(ax: Axes, pairs: Pairs, *, residuals: bool = False) -> Axes:
    """y against x with its local average, or its spread within each level of x."""
    if pairs.x.levels:
        if residuals:
            guide(ax, x=0)
        return _by_level(ax, pairs)
    key = cloud(ax, pairs.x.values, pairs.y.values)
    if residuals:
        guide(ax, y=0)
    if len(pairs) >= _FEWEST_FOR_TREND:
        (trend,) = ax.plot(*local_means(pairs), ".-", color=RED, linewidth=1.8, zorder=3)
        key.append((trend, "local average"))
    return labelled(ax, pairs, key)


def _by_level(ax: Axes, pairs: Pairs) -> Axes:
    spreads, present = level_spreads(pairs, canvas.MOST_ROWS)
    heights = np.arange(len(spreads))
    lowest, low, median, high, highest = np.transpose([spread.quantiles for spread in spreads])
    most = ax.hlines(heights, lowest, highest, color=BLUE, linewidth=1.2)
    half = ax.hlines(heights, low, high, color=BLUE, linewidth=7)
    (middle,) = ax.plot(median, heights, "o", color="white", markeredgecolor=INK, markersize=6)
    canvas.names_down(ax, [f"{spread.name} ({spread.rows:,})" for spread in spreads])
    notes = coverage(pairs)
    if present > len(spreads):
        notes.append(f"the {len(spreads)} commonest of {present:,} levels")
    key = [(middle, "median"), (half, "middle half"), (most, "9 in 10 rows")]
    return finished(ax, pairs.y.name, f"{pairs.x.name} (rows)", key, notes)


def distribution(ax: Axes, values: Variable, total: int) -> Axes:
    numbers = values.values
    edges, places = _cells(numbers, min(_BINS, max(5, len(numbers) // 10)))
    if 1 <= np.ptp(numbers) <= 2 * _BINS and not (numbers % 1).any():
        places = (numbers - numbers.min()).astype(np.int64)
        edges = numbers.min() - 0.5 + np.arange(places.max() + 2)
    counts = np.bincount(places, minlength=len(edges) - 1)
    ax.stairs(counts, edges, fill=True, color=BLUE, alpha=0.85)
    canvas.whole_numbers(ax.yaxis)
    notes = coverage(Pairs(values, values, None, total))
    return finished(ax, values.name, "Rows", notes=notes)


def split(ax: Axes, pairs: Pairs, note: str = "") -> Axes:
    pairs = pairs.sampled(MOST_POINTS)
    assert pairs.held_out is not None
    key = []
    for held_out, name, colour, marker in (0, "training", BLUE, "o"), (1, "held out", RED, "^"):
        part = pairs.take(np.equal(pairs.held_out, held_out))
        drawn = dots(ax, part.x.values, part.y.values, colour, marker)
        key.append((drawn, f"{name} ({counted(len(part), 'row')})"))
    return labelled(ax, pairs, key, note)


def predictions(ax: Axes, pairs: Pairs) -> Axes:
    predicted, actual = pairs.x.values, pairs.y.values
    key = cloud(ax, predicted, actual)
    ends = min(predicted.min(), actual.min()), max(predicted.max(), actual.max())
    (perfect,) = ax.plot(ends, ends, "--", color=RED, linewidth=1.4)
    key.append((perfect, "perfect prediction"))
    return finished(ax, pairs.x.name, pairs.y.name, key, coverage(pairs))


def quantiles(ax: Axes, found: NormalQuantiles, pairs: Pairs) -> Axes:
    (line,) = ax.plot(found.expected, found.line, "--", color=GREY, linewidth=1.2)
    dots(ax, found.expected, found.observed)
    notes = coverage(pairs)
    if len(found.expected) < found.rows:
        notes.append(f"{len(found.expected)} quantiles")
    x = "Normal quantile (standard deviations)"
    return finished(ax, x, pairs.y.name, [(line, "a bell curve")], notes)
