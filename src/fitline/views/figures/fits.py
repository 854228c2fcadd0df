"""Fits on one predictor: neighbours, a line, a curve, forecasts, a loss and the way down."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fitline.diagnostics.effects import Effect
from fitline.diagnostics.one_predictor import Line, NeighborCurves, Surface
from fitline.diagnostics.pairs import Pairs
from fitline.diagnostics.series import SeriesForecasts
from fitline.linear.descent.history import History
from fitline.views.figures import canvas
from fitline.views.figures.canvas import BLUE, GREEN, INK, PALE, RED, SERIES, SKY, finished, guide
from fitline.views.figures.points import MOST_POINTS, cloud, coverage, dots, labelled, scaled_for
from fitline.wording import number

_MOST_SEGMENTS = 300
_FEW_FORECASTS = 6
_MOST_MARKED_STEPS = 200
_MOST_GRID_DOTS = 2500
_CONTOURS = np.linspace(0, 1, 11)[1:] ** 2.5


def neighbors(ax: Axes, pairs: Pairs, found: NeighborCurves) -> Axes:
    pairs = pairs.sampled(MOST_POINTS)
    dots(ax, pairs.x.values, pairs.y.values, "#999999")
    colours, key = (SKY, RED, BLUE, *SERIES[2:5]) if len(found.curves) > 1 else (RED,), []
    for place, (k, curve) in enumerate(found.curves.items()):
        width = min(1 + 0.7 * place, 2.4) if len(found.curves) > 1 else 1.6
        (drawn,) = ax.plot(found.x, curve, color=colours[place % len(colours)], linewidth=width)
        key.append((drawn, f"k = {k:,}"))
    ends = found.x[[0, -1]]
    (line,) = ax.plot(ends, found.line.at(ends), "--", color=INK, linewidth=1.2)
    (mean,) = ax.plot(ends, [found.mean] * 2, ":", color=INK, linewidth=1.4)
    key += [(line, "line"), (mean, "mean")]
    return labelled(ax, pairs, key)


def line(ax: Axes, pairs: Pairs, found: Line) -> Axes:
    ends = np.array([pairs.x.values.min(), pairs.x.values.max()])
    pairs = pairs.sampled(_MOST_SEGMENTS)
    x, y = pairs.x.values, pairs.y.values
    ax.vlines(x, found.at(x), y, color=RED, linewidth=0.8, alpha=0.6)
    dots(ax, x, y)
    (drawn,) = ax.plot(ends, found.at(ends), color=INK, linewidth=1.8)
    sign = "−" if found.slope < 0 else "+"
    equation = f"{number(found.intercept)} {sign} {number(abs(found.slope))} x"
    segment = Line2D([], [], color=RED, marker="|", markersize=10, linestyle="")
    key = [(drawn, equation), (segment, f"residuals: MSE {number(found.mse)}")]
    return labelled(ax, pairs, key)


def fitted_curve(ax: Axes, pairs: Pairs, found: Effect) -> Axes:
    key = cloud(ax, pairs.x.values, pairs.y.values)
    key.append((ax.plot(found.values, found.mean, color=RED, linewidth=2)[0], "prediction"))
    return labelled(ax, pairs, key)


def forecasts(ax: Axes, found: SeriesForecasts) -> Axes:
    key = [(ax.plot(found.times.values, found.actual.values, color=BLUE, lw=1.1)[0], "actual")]
    for times, predictions in found.forecasts:
        guide(ax, x=times[0])
        marker = "." if len(times) < _FEW_FORECASTS else ""
        key[1:] = [(ax.plot(times, predictions, marker=marker, color=RED, lw=1.5)[0], "forecast")]
    scaled_for(ax, found.times.values, found.times.is_date)
    return finished(ax, found.times.name, found.actual.name, key)


def surface(ax: Axes, pairs: Pairs, found: Surface) -> Axes:
    losses = found.losses
    levels = losses.min() + np.ptp(losses) * _CONTOURS
    lines = ax.contour(found.slopes, found.intercepts, losses, levels, colors=SKY, linewidths=1)
    ax.clabel(lines, levels[::2], fmt=lambda loss: number(loss, 2), fontsize="small", colors=BLUE)
    intercepts, slopes = np.meshgrid(*found.grid)
    if slopes.size <= _MOST_GRID_DOTS:
        ax.plot(slopes.ravel(), intercepts.ravel(), ".", color=PALE, markersize=2, zorder=1)
    marker = "." if len(found.path) <= _MOST_MARKED_STEPS else ""
    (path,) = ax.plot(*found.path.T[::-1], marker=marker, color=RED, linewidth=1.2, markersize=5)
    (start,) = ax.plot(*found.path[0, ::-1], "o", color=RED)
    (brute,) = ax.plot(*found.brute[::-1], "s", color=GREEN, markersize=10, fillstyle="none", mew=2)
    (exact,) = ax.plot(*found.exact[::-1], "*", color=INK, markersize=10)
    key = [(start, "start"), (path, "descent"), (brute, "best on the grid"), (exact, "exact")]
    slope = f"Slope of {'standardised ' * found.standardised}{pairs.x.name}"
    return finished(ax, slope, "Intercept", key, ["contours of the loss", *coverage(pairs)])


def losses(ax: Axes, histories: dict[str, History]) -> Axes:
    key = []
    for place, (name, history) in enumerate(histories.items()):
        style = {"color": SERIES[place % len(SERIES)], "linestyle": ("-", "--", ":")[place % 3]}
        marker = "." if len(history.steps) <= 40 else ""
        key.append((ax.plot(history.steps, history.losses, marker=marker, **style)[0], name))  # type: ignore[arg-type]
    values = np.concatenate([history.losses for history in histories.values()])
    if 0 < 8 * np.nanmin(values) < np.nanmax(values):
        canvas.logarithmic(ax, "y")
    canvas.whole_numbers(ax.xaxis)
    return finished(ax, "Step", "Loss", [entry for entry in key if entry[1]])
