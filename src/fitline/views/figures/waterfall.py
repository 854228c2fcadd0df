"""Why one row got its prediction."""

import numpy as np
from matplotlib.axes import Axes

from fitline.predicting.explain.explainer import Explanation
from fitline.views.figures.canvas import BLUE, GREY, INK, RED, beside, finished, names_down
from fitline.wording import number, signed

_THICKNESS = 0.6


def explanation(ax: Axes, shown: Explanation) -> Axes:
    names, effects = [name for name, _ in shown.effects], [size for _, size in shown.effects]
    stops = np.cumsum([shown.baseline, *effects])
    rows = np.arange(len(stops))
    colours = [BLUE if effect >= 0 else RED for effect in effects]
    ax.barh(rows[1:], effects, _THICKNESS, stops[:-1], color=colours, zorder=2)
    ax.vlines(stops, rows, rows + 1, GREY, linewidth=0.8, zorder=1)
    ax.plot([shown.baseline, shown.prediction], [0, len(stops)], "o", color=INK)
    sizes = (signed(effect).replace("-", "−", int(effect < 0)) for effect in effects)
    labels = [number(shown.baseline), *sizes, number(shown.prediction)]
    rights = [stops[0], *np.maximum(stops[:-1], stops[1:]), stops[-1]]
    for row, (label, right) in enumerate(zip(labels, rights, strict=True)):
        beside(ax, label, right, row)
    width = float(np.ptp(stops)) or abs(shown.baseline) or 1.0
    ax.set_xlim(stops.min() - 0.05 * width, stops.max() + 0.25 * width)
    names_down(ax, ["baseline", *names, "prediction"])
    for end in 0, -1:
        ax.get_yticklabels()[end].set_fontweight("bold")
    return finished(ax, "Prediction", "", notes=["the baseline is the average row's prediction"])
