"""Models side by side, and what one makes of each column and each row."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from fitline.comparing.comparison import Comparison
from fitline.comparing.suspects import LARGE_COOKS_DISTANCE
from fitline.diagnostics.effects import Effect, Importance, companions
from fitline.diagnostics.influence import Leverage
from fitline.diagnostics.slopes import Slopes
from fitline.views.figures import canvas
from fitline.views.figures.canvas import BLUE, INK, MOST_ROWS, PALE, RED, SKY, Key, finished, guide
from fitline.views.figures.points import cloud, dots, scaled_for
from fitline.wording import number

_FEWEST_SLOTS = 4
_FEW_VALUES = 12
_RUG_MARKS = 100
_NAMED_ROWS = 3


def _thickness(bars: int) -> float:
    return 0.65 * min(1, bars / _FEWEST_SLOTS)


def models(ax: Axes, comparison: Comparison) -> Axes:
    entries = comparison.entries
    held_out = [entry.held_out.rmse for entry in entries.values()]
    training = [entry.training.rmse for entry in entries.values()]
    heights, best = range(len(entries)), list(entries).index(comparison.best)
    bars = ax.barh(heights, held_out, _thickness(len(entries)), color=SKY)
    bars[best].set_color(BLUE)
    (marks,) = ax.plot(training, heights, "D", color="white", mec=INK, ms=5, clip_on=False)
    for height, ends in enumerate(zip(held_out, training, strict=True)):
        canvas.beside(ax, number(ends[0], 3), max(ends), height)
    ax.set_xlim(0, 1.25 * max(*held_out, *training) or 1)
    canvas.names_down(ax, list(entries))
    ax.get_yticklabels()[best].set_fontweight("bold")
    key = [(bars[best], "held out"), (marks, "training")]
    return finished(ax, f"Error (RMSE) in {comparison.target}", "", key)


def _short_name(found: Importance) -> str:
    others = found.columns[1:]
    return " + ".join([found.column, *(others if len(others) < 2 else [f"{len(others)} more"])])


def importance(ax: Axes, found: Sequence[Importance], most: int = MOST_ROWS) -> Axes:
    shown = found[:most]
    sizes, margins = np.reshape([(each.increase, each.uncertainty) for each in shown], (-1, 2)).T
    heights = range(len(shown))
    ax.barh(heights, sizes, _thickness(len(shown)), color=SKY)
    lines = ax.hlines(heights, sizes - margins, sizes + margins, color=INK, linewidth=1.2)
    guide(ax, x=0)
    canvas.names_down(ax, [_short_name(each) for each in shown])
    noun = "columns or groups" if any(each.columns[1:] for each in found) else "columns"
    notes = canvas.largest_note(len(shown), len(found), noun)
    return finished(ax, "Rise in RMSE when shuffled", "", [(lines, "uncertainty")], notes)


def coefficients(ax: Axes, slopes: Slopes, most: int = MOST_ROWS) -> Axes:
    # A term with no interval rests on one row or on other terms, and its size means little.
    unsure = np.zeros(len(slopes.names)) if slopes.bounds is None else np.isnan(slopes.bounds[0])
    shown = np.lexsort((-abs(slopes.estimates), unsure))[:most]
    heights, key = range(len(shown)), Key()
    guide(ax, x=0)
    if slopes.bounds is not None:
        lower, upper = slopes.bounds[:, shown]
        key.append((ax.hlines(heights, lower, upper, color=BLUE, linewidth=2), slopes.meaning))
    ax.plot(slopes.estimates[shown], heights, "o", color=INK, markersize=4.5, zorder=3)
    canvas.names_down(ax, [slopes.names[place] for place in shown])
    label = f"{slopes.target}, per {'SD' if slopes.standardised else 'unit'}"
    return finished(ax, label, "", key, canvas.largest_note(len(shown), len(unsure), "terms"))


def effect(ax: Axes, found: Effect, target: str) -> Axes:
    values, predicted = found.values, f"Predicted {target}"
    if not found.has_heights:
        predicted = f"Change in predicted {target}"
        guide(ax, x=0) if found.levels else guide(ax, y=0)
    notes = [f"with {companions(found.along)}"] * bool(found.along)
    if (levels := found.levels) is not None:
        ax.grid(axis="y", color=PALE, linewidth=0.5)
        is_calendar = found.label != found.column
        if len(canvas.levels_down(ax, levels, found.mean, is_calendar, 7)) < len(levels):
            notes.append(f"the highest and lowest of {len(levels)} common levels")
        return finished(ax, predicted, found.label, notes=notes)
    ax.plot(values, found.mean, "o-" if len(values) < _FEW_VALUES else "-", color=BLUE, lw=2)
    marks = np.sort(found.observed)[:: max(1, len(found.observed) // _RUG_MARKS)]
    key = [(canvas.rug(ax, marks[(values[0] <= marks) & (marks <= values[-1])]), "the data")]
    ax.margins(y=0.1)
    scaled_for(ax, values, found.is_date)
    return finished(ax, found.label, predicted, key, notes)


def leverage(ax: Axes, found: Leverage, total: int) -> Axes:
    known = np.isfinite(found.studentized) & np.isfinite(found.cooks_distance)
    pulls, misses = found.leverage[known], found.studentized[known]
    distances, positions = found.cooks_distance[known], found.positions[known]
    key = cloud(ax, pulls, misses)
    guide(ax, y=0)
    worst = np.argsort(-distances)[:_NAMED_ROWS]
    marked = dots(ax, pulls[worst], misses[worst], RED, "D")
    key.append((marked, "most influential"))
    ax.margins(0.1)
    left, right = ax.get_xlim()
    bottom, top = ax.get_ylim()
    last = -np.inf
    for row in worst[np.argsort(misses[worst])]:
        # Labels of rows at nearly one height are moved apart, and all point inwards.
        last = max(misses[row], last + (top - bottom) / 16)
        side = -1 if pulls[row] > (left + right) / 2 else 1
        place = pulls[row] + side * (right - left) / 50, last
        align = "left" if side > 0 else "right"
        ax.text(*place, f"row {positions[row] + 1:,}", ha=align, va="center", fontsize="small")
    edge = np.linspace(max(right / 100, left), min(right, 0.999), 100)
    limit = np.sqrt(LARGE_COOKS_DISTANCE * found.parameters * (1 - edge) / edge)
    if limit[-1] < max(top, -bottom):
        line, _ = ax.plot(edge, np.c_[limit, -limit], ":", color=RED, scalex=False, scaley=False)
        key.append((line, f"Cook's distance {LARGE_COOKS_DISTANCE}"))
    notes = [f"{len(pulls):,} of {total:,} rows"] * (len(pulls) < total)
    across = "Leverage (how unusual the predictors are)"
    return finished(ax, across, "Studentised residual", key, notes)
