"""Error and coefficients against a parameter or the number of rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.evaluation.curve import ErrorCurve
from fitline.models.settings import Parameter
from fitline.tuning.bias_variance import BiasVariance
from fitline.tuning.curves import Tuning
from fitline.tuning.refits import LearningCurve
from fitline.views.figures import canvas
from fitline.views.figures.canvas import BLUE, INK, PALE, RED, SERIES, Key, finished, guide
from fitline.views.figures.lettering import fitted
from fitline.views.text.tuning import setting_text

_MOST_MARKERS = 25
_WIDE_RANGE = 12
_NAMED_PATHS = 6
_STYLES = "-", "--", "-.", ":"


def _along(ax: Axes, parameter: Parameter, values: Floats) -> str:
    """Scale the horizontal axis for the parameter, and give its label."""
    if values.min() > 0 and values.max() > (200 if parameter.is_whole else 10) * values.min():
        canvas.logarithmic(ax, "x")
    elif parameter.is_whole:
        canvas.whole_numbers(ax.xaxis)
    return parameter.axis


def _upward(ax: Axes, held_out: Floats, *others: Floats | None) -> None:
    """A logarithmic axis where a few huge errors would flatten all the others."""
    if not 0 < _WIDE_RANGE * np.nanmin(held_out) < np.nanmax(held_out):
        return
    canvas.logarithmic(ax, "y")
    values = np.concatenate([held_out, *(other for other in others if other is not None)])
    floor = max(np.nanmin(values), np.nanmin(held_out) / 100)
    ax.set_ylim(floor / 1.5, np.max(values[np.isfinite(values)]) * 1.5)


def _two_errors(ax: Axes, x: Floats, held_out: Floats, training: Floats | None) -> Key:
    few = len(x) <= _MOST_MARKERS
    key: Key = [(ax.plot(x, held_out, "o-" if few else "-", color=RED, ms=4)[0], "held out")]
    if training is not None:
        key.append((ax.plot(x, training, "s--" if few else "--", color=BLUE, ms=3)[0], "training"))
    _upward(ax, held_out, training)
    return key


def tuning(ax: Axes, curve: Tuning) -> Axes:
    return errors(ax, curve.parameter, curve.curve, curve.best, curve.training_mse)


def errors(
    ax: Axes, parameter: Parameter, curve: ErrorCurve, chosen: float, training: Floats | None
) -> Axes:
    values, held_out, error = curve.values, curve.mean, curve.standard_error
    key = _two_errors(ax, values, held_out, training)
    if error is not None:
        ends = held_out - error, held_out + error
        key.append((ax.fill_between(values, *ends, color=RED, alpha=0.15, lw=0), "± 1 SE"))
    guide(ax, x=chosen)
    (best,) = ax.plot(chosen, held_out[np.argmin(abs(values - chosen))], "o", color=INK, zorder=3)
    key.append((best, f"best: {setting_text(parameter, chosen)}"))
    return finished(ax, _along(ax, parameter, values), "Mean squared error", key)


def paths(ax: Axes, curve: Tuning) -> Axes:
    if curve.coefficients is None:
        raise FitlineError("Coefficient paths come from tuning λ: use ridge, lasso or elasticnet.")
    values, terms, best = curve.values, curve.coefficients, curve.place
    ranked = sorted(terms, key=lambda name: (-abs(terms[name][best]), -abs(terms[name]).max()))
    named, rest = ranked[:_NAMED_PATHS], ranked[_NAMED_PATHS:]
    key: Key = []
    for place, name in enumerate(named):
        (path,) = ax.plot(values, terms[name], _STYLES[place % 4], color=SERIES[place], lw=1.8)
        key.append((path, fitted(name, canvas.letters(ax)[0] // 2 - 5)))
    if rest:
        lines = [np.column_stack([values, terms[name]]) for name in rest]
        others = LineCollection(lines, color=PALE, lw=0.6, zorder=1, rasterized=len(rest) > 30)
        key.append((ax.add_collection(others), f"{len(rest):,} more"))
    ax.autoscale_view()
    key.append((guide(ax, x=curve.best), f"best: {setting_text(curve.parameter, curve.best)}"))
    return finished(ax, _along(ax, curve.parameter, values), "Coefficient × column's SD", key)


def bias_variance(ax: Axes, found: BiasVariance) -> Axes:
    parts = found.decomposition
    shares = {"bias² + noise": parts.bias_and_noise, "variance": parts.variance}
    if parts.bias_squared is not None and parts.noise is not None:
        noise = np.full(len(found.values), parts.noise)
        shares = {"bias²": parts.bias_squared, "variance": parts.variance, "noise": noise}
    notes = [f"refits on {parts.rows:,} rows each"]
    if found.parameter is None or len(found.values) == 1:
        sizes = [float(np.nan_to_num(share[0])) for share in shares.values()]
        bars = ax.barh(range(len(sizes)), sizes, 0.55, color=SERIES[: len(sizes)])
        ax.bar_label(bars, [f"{size / (sum(sizes) or 1):.0%}" for size in sizes], padding=3)
        ax.margins(x=0.15)
        canvas.names_down(ax, list(shares))
        return finished(ax, "Mean squared error", "", notes=notes)
    marker = "." if len(found.values) <= _MOST_MARKERS else ""
    key: Key = [(ax.plot(found.values, parts.total, marker=marker, color=INK, lw=2)[0], "total")]
    for (name, share), colour, style in zip(shares.items(), SERIES, _STYLES[1:], strict=False):
        key.append((ax.plot(found.values, share, style, marker=marker, color=colour)[0], name))
    _upward(ax, parts.total, *shares.values())
    current = float(found.values[found.current])
    key.append((guide(ax, x=current), setting_text(found.parameter, current)))
    return finished(ax, _along(ax, found.parameter, found.values), "Mean squared error", key, notes)


def learning(ax: Axes, curve: LearningCurve) -> Axes:
    key = _two_errors(ax, curve.rows.astype(float), curve.held_out_mse, curve.training_mse)
    if ax.get_yscale() == "linear":
        ax.set_ylim(bottom=0)
    canvas.whole_numbers(ax.xaxis)
    return finished(ax, "Rows to learn from", "Mean squared error", key)
