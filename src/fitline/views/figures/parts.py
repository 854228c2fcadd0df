"""The parts of a model that is a sum of curves: their sizes, and each one as it was fitted."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fitline.arrays import Floats
from fitline.models.part_records import PartAxis, PartEffect
from fitline.tables.design.design import CALENDAR_LABELS
from fitline.views.figures import canvas
from fitline.views.figures.canvas import BLUE, MOST_ROWS, SERIES, SKY, Key, finished, guide
from fitline.views.figures.lettering import ShortNumbers, fitted, keep_literal
from fitline.views.figures.points import scaled_for

_MONTH_TICKS = (0, 59, 120, 181, 243, 304), CALENDAR_LABELS["month"][::2]
_STYLES = ("-", "--")
_MOST_LINES = 7
_WIDEST_LEVEL = 14


def sizes(ax: Axes, parts: Sequence[PartEffect], response: str, most: int = MOST_ROWS) -> Axes:
    shown = parts[:most]
    ax.barh(range(len(shown)), [part.size for part in shown], min(0.65, len(shown) / 6), color=SKY)
    canvas.names_down(ax, [part.name for part in shown])
    notes = canvas.largest_note(len(shown), len(parts))
    return finished(ax, f"Size (SD) in {response}", "", notes=notes)


def rows_of(part: PartEffect) -> int:
    """How many names run down the side of its plot."""
    has_names = all(axis.kind == "levels" for axis in part.axes)
    return min(len(part.effect), MOST_ROWS) if has_names else 0


def part(ax: Axes, found: PartEffect, response: str) -> Axes:
    kinds, added = [axis.kind == "levels" for axis in found.axes], f"Added to {response}"
    if len(kinds) == 1:
        return (_levels if kinds[0] else _curve)(ax, found, added)
    return (_curves_by_level if kinds == [True, False] else _surface)(ax, found, added)


def _curve(ax: Axes, found: PartEffect, added: str) -> Axes:
    (axis,), key = found.axes, Key()
    knots = np.asarray(axis.values)
    guide(ax, y=0)
    ax.plot(knots, found.effect, color=BLUE, linewidth=2, zorder=3)
    if found.lower is not None and found.upper is not None:
        band = ax.fill_between(knots, found.lower, found.upper, color=SKY, alpha=0.35, linewidth=0)
        key.append((band, "95% band"))
    if axis.kind == "number":
        key.append((canvas.rug(ax, knots), "knots"))
    ax.margins(y=0.1)
    _along(ax, axis)
    return finished(ax, axis.name, added, key)


def _levels(ax: Axes, found: PartEffect, added: str) -> Axes:
    (axis,), key = found.axes, Key()
    names = list(map(str, axis.values))
    is_calendar = any({*names} <= {*own} for own in CALENDAR_LABELS.values())
    guide(ax, x=0)
    shown = canvas.levels_down(ax, names, found.effect, is_calendar, 5)
    if found.lower is not None and found.upper is not None:
        ends = found.lower[shown], found.upper[shown]
        key.append((ax.hlines(range(len(shown)), *ends, color=SKY, lw=3), "95% band"))
    notes = [f"the highest and lowest of {len(names):,} levels"] * (len(shown) < len(names))
    return finished(ax, added, axis.name, key, notes)


def _curves_by_level(ax: Axes, found: PartEffect, added: str) -> Axes:
    (levels, axis), key = found.axes, Key()
    shown = _strongest(found.effect, _MOST_LINES)
    guide(ax, y=0)
    for turn, place in enumerate(shown):
        style, color = _STYLES[turn // len(SERIES)], SERIES[turn % len(SERIES)]
        (line,) = ax.plot(np.asarray(axis.values), found.effect[place], style, color=color, lw=1.8)
        key.append((line, fitted(str(levels.values[place]), 2 * _WIDEST_LEVEL)))
    _along(ax, axis)
    notes = [levels.name, *canvas.largest_note(len(shown), len(levels.values))]
    return finished(ax, axis.name, added, key, notes)


def _surface(ax: Axes, found: PartEffect, added: str) -> Axes:
    (down, across), effect, notes = found.axes, found.effect, []
    reach = float(abs(effect).max()) or 1.0
    if down.kind != "levels" and across.kind != "levels":
        if down.kind != "number":  # Time runs across.
            down, across, effect = across, down, effect.T
        knots = np.asarray(across.values), np.asarray(down.values)
        steps = np.linspace(-reach, reach, 16)
        colours = ax.contourf(*knots, effect, steps, cmap="RdBu_r")
        bar = ax.figure.colorbar(colours, ax=ax, ticks=[-reach, 0, reach], format="{x:.3g}")
        _along(ax, across)
        if down.kind == "date":
            ax.yaxis_date()
        elif down.kind == "day of year":
            ax.set_yticks(*_MONTH_TICKS)
    else:
        rows, columns = _strongest(effect, MOST_ROWS), _strongest(effect.T, MOST_ROWS)
        cells = effect[np.ix_(rows, columns)]
        image = ax.imshow(cells, "RdBu_r", aspect="auto", vmin=-reach, vmax=reach)
        bar = ax.figure.colorbar(image, ax=ax, format=ShortNumbers())
        canvas.names_down(ax, [str(down.values[place]) for place in rows])
        names = [fitted(str(across.values[place]), _WIDEST_LEVEL) for place in columns]
        ax.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
        keep_literal(ax.get_xticklabels())
        notes = ["the levels that matter most"] * (cells.size < effect.size)
    bar.set_label(fitted(added, canvas.letters(ax)[1] - 6))
    keep_literal([bar.ax.yaxis.label])
    return finished(ax, across.name, down.name, notes=notes)


def _strongest(effect: Floats, most: int) -> list[int]:
    """The lines of a pair's table with the largest effects, in their own order."""
    return sorted(np.argsort(-abs(effect).mean(axis=1), kind="stable")[:most].tolist())


def _along(ax: Axes, axis: PartAxis) -> None:
    if axis.kind == "day of year":
        ax.set_xticks(*_MONTH_TICKS)
    else:
        scaled_for(ax, np.asarray(axis.values), axis.kind == "date")
