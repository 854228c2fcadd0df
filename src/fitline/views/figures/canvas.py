"""What every plot shares: colours, new axes, labels and the legend."""

import io
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from fitline.arrays import Floats, Ints
from fitline.views.figures.lettering import ShortNumbers, fitted, keep_literal

# The palette of Okabe and Ito, whose colours stay apart in every kind of colour blindness.
SERIES = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = SERIES
INK, GREY, PALE = "#222222", "#777777", "#c4c4c4"
MOST_ROWS = 15
"""Of names down the side of a plot."""

Key: TypeAlias = list[tuple[Any, str]]
"""The entries of a legend: an artist and its label."""

_SIZE = 6.4, 4.2
_ROW_HEIGHT, _MARGINS = 0.19, 1.0
_LETTER_WIDTH = 0.56
"""As a share of the font's size."""
_KEY_HANDLE_LETTERS = 5


class _OwnAxes(Axes):
    """On a figure that pyplot does not know of, so it shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.figure.savefig(picture, format="png")  # type: ignore[union-attr]
        return picture.getvalue()


def new_axes(count: int = 1, size: tuple[float, float] = _SIZE, rows: int = 0) -> list[Axes]:
    """Side by side on a new figure, tall enough for `rows` names down the side."""
    height = max(size[1], _MARGINS + _ROW_HEIGHT * rows)
    figure = Figure((size[0] * count, height), layout="constrained")
    return [figure.add_subplot(1, count, place + 1, axes_class=_OwnAxes) for place in range(count)]


def letters(ax: Axes) -> tuple[int, int]:
    """About how many letters fit across and up the part of the figure that the axes have."""
    cell = ax.get_subplotspec()
    rows, columns = cell.get_gridspec().get_geometry() if cell else (1, 1)
    letter = _LETTER_WIDTH * float(ax.xaxis.label.get_fontsize())
    per_pixel = 72 / ax.figure.dpi / letter
    width, height = ax.figure.bbox.width * per_pixel, ax.figure.bbox.height * per_pixel
    return max(int(width / columns), 24), max(int(height / rows), 24)


def names_down(ax: Axes, names: Sequence[str]) -> None:
    """A row for each name, the first on top at height 0."""
    width = letters(ax)[0] * 2 // 5
    ax.set_yticks(range(len(names)), [fitted(name, width) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, pad=6)
    keep_literal(ax.get_yticklabels())


def levels_down(ax: Axes, names: Sequence[str], values: Floats, in_order: bool, size: int) -> Ints:
    """A dot for each level, highest first unless they are `in_order`. Gives those that it drew:
    of too many, the highest and the lowest."""
    shown = np.arange(len(names))
    if len(shown) > MOST_ROWS or not in_order:
        shown = np.argsort(-values, kind="stable")
    if len(shown) > MOST_ROWS:
        shown = np.delete(shown, slice(MOST_ROWS // 2 + 1, -(MOST_ROWS // 2)))
    ax.plot(values[shown], range(len(shown)), "o", color=BLUE, markersize=size, zorder=3)
    names_down(ax, [names[place] for place in shown.tolist()])
    return shown


def rug(ax: Axes, places: Floats) -> Artist:
    """Marks along the floor."""
    floor, edge = np.full(len(places), 0.02), ax.get_xaxis_transform()
    return ax.plot(places, floor, "|", color=INK, alpha=0.4, transform=edge)[0]


def beside(ax: Axes, text: str, x: float, y: float) -> None:
    ax.annotate(text, (x, y), (7, 0), textcoords="offset points", va="center")


def largest_note(shown: int, total: int, noun: str = "") -> list[str]:
    return [f"the {shown} largest of {total:,} {noun}".rstrip()] * (shown < total)


def logarithmic(ax: Axes, axis: str) -> None:
    ax.set(**{f"{axis}scale": "log"})
    ticks: Axis = getattr(ax, f"{axis}axis")
    low, high = ticks.get_data_interval()
    narrow = 0 < high < 200 * ticks.get_minpos() and low < high
    ticks.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,), numticks=7))
    ticks.set_major_formatter(lambda at, _: f"{at:,.0f}" if 1 <= at < 1e6 else f"{at:g}")
    ticks.set_minor_locator(NullLocator())


def whole_numbers(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, steps=(1, 2, 5, 10)))


def guide(ax: Axes, x: float | None = None, y: float | None = None) -> Artist:
    """A thin line for reference, at `x` or at `y`."""
    line, place = (ax.axhline, y) if x is None else (ax.axvline, x)
    return line(place or 0, color=GREY, linewidth=0.9, linestyle="--", zorder=2.1)


def finished(ax: Axes, x: str, y: str, key: Key | None = None, notes: Sequence[str] = ()) -> Axes:
    """Label the axes. The legend and the notes go above them, where they hide no data."""
    across, up = letters(ax)
    names = ax.get_yticklabels() if isinstance(ax.yaxis.get_major_locator(), FixedLocator) else []
    margin = 6 + max([4, *(len(name.get_text()) for name in names)])
    ax.set_xlabel(fitted(x, max(across - margin, 12)))
    ax.set_ylabel(fitted(y, up - 6))
    ax.spines[["top", "right"]].set_visible(False)
    for axis in ax.xaxis, ax.yaxis:
        if axis.isDefault_majfmt and axis.get_scale() == "linear" and not axis.have_units():
            axis.set_major_formatter(ShortNumbers())
            if axis.isDefault_majloc:
                axis.set_major_locator(MaxNLocator(6, steps=(1, 2, 2.5, 5, 10)))
    texts = [ax.xaxis.label, ax.yaxis.label, *ax.texts]
    notes = [fitted(note, across - 8) for note in notes if note]
    if key or notes:
        texts += _legend(ax, key or [], notes, across)
    keep_literal(texts)
    return ax


def _legend(ax: Axes, key: Key, notes: Sequence[str], across: int) -> list[Any]:
    labels = [fitted(label, across - 16) for _, label in key]
    widths = [len(label) + _KEY_HANDLE_LETTERS for label in labels]

    def fits(columns: int) -> bool:
        return bool(sum(part.max() for part in np.array_split(widths, columns)) <= across * 1.1)

    legend = ax.legend(
        [artist for artist, _ in key],
        labels,
        title=("; " if len("; ".join(notes)) <= across - 8 else "\n").join(notes) or None,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        alignment="right",
        ncols=next(filter(fits, range(len(key), 0, -1)), 1),
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        borderaxespad=0.1,
        borderpad=0.2,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.4,
        labelspacing=0.25,
    )
    for handle in legend.legend_handles:
        if isinstance(handle, Line2D):  # A crowd's points are too faint to read alone.
            handle.set(alpha=1, markersize=max(handle.get_markersize(), 5))
    legend.get_title().set(color=GREY, multialignment="right")
    return [legend.get_title(), *legend.get_texts()]
