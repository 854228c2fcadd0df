"""Plots of data, fits and checks. Each draws on `ax`, or on a new figure, and returns the axes.

    from fitline import plots

    result = fitline.fit("houses.csv", "price")
    plots.save(plots.residuals(result), "residuals.png")

A new figure needs no screen and is unknown to pyplot; for a window, pass `ax=plt.gca()`.
`model` names one of a result's models, and is by default the best. See docs/plots.md.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.api.comparing import Result
from fitline.diagnostics import effects, influence, one_predictor, pairs
from fitline.errors import FitlineError
from fitline.execution.files import PathLike
from fitline.plots.records import (
    Plottable,
    bias_variance_of,
    comparison_of,
    error_curve_of,
    history_of,
    name_of,
    pairs_of,
    predictions_of,
    slopes_of,
    tuning_of,
    whatif_of,
    with_rows,
)
from fitline.study.options import check_whole
from fitline.views.figures import changes, curves, drivers, fits, points
from fitline.views.figures.canvas import MOST_ROWS, new_axes
from fitline.views.figures.saving import save_figure

__all__ = [
    "bias_variance", "coefficients", "distribution", "effect", "importance", "learning_curve",
    "leverage", "line", "loss", "loss_surface", "models", "neighbors", "paths", "predictions",
    "qq", "residuals", "save", "split", "target", "tuning", "whatif",
]  # fmt: skip


def save(ax: Axes | Figure, path: PathLike, *, dpi: float | None = None) -> None:
    """Write the figure of `ax` to a .png, .svg or .pdf file, which appears whole or not at all."""
    figure = ax.get_figure(root=True)
    assert figure
    save_figure(figure, path, dpi)


def target(data: Plottable, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The target against a predictor, with its local average or its spread in each level."""
    shown = pairs_of(data, column)
    return points.against(_on(ax), shown)


def distribution(result: Result, *, ax: Axes | None = None) -> Axes:
    """A histogram of the target."""
    comparison = comparison_of(result)
    values = pairs.Variable(comparison.target, comparison.dataset.sample.y)
    return points.distribution(_on(ax), values, comparison.rows_used)


def split(result: Result, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The training rows and the held-out ones. Of several folds, the last."""
    folds = len(comparison_of(result).dataset.plan.splits)
    shown = pairs_of(result, column, numbers=True)
    return points.split(_on(ax), shown, f"fold {folds} of {folds}" * (folds > 1))


def neighbors(
    data: Plottable,
    column: str | None = None,
    *,
    k: int | Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """kNN on one predictor for each `k` (by default 1, 10 and 70), with the mean and the line."""
    shown = pairs_of(data, column, numbers=True, training=True)
    found = one_predictor.neighbor_curves(shown, None if k is None else np.ravel(k).tolist())
    return fits.neighbors(_on(ax), shown, found)


def line(
    data: Plottable,
    column: str | None = None,
    *,
    intercept: float | None = None,
    slope: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A line on one predictor, with a segment for each residual. By default, the best line."""
    shown = pairs_of(data, column, numbers=True, training=True)
    return fits.line(_on(ax), shown, one_predictor.line_through(shown, intercept, slope))


def loss_surface(
    data: Plottable,
    column: str | None = None,
    *,
    descent: Any = None,
    intercepts: Sequence[float] | None = None,
    slopes: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The loss of every line, with the best on a grid, the exact best, and the path of descent.

    `descent` is a `GradientDescentRegressor` or `SGDRegressor` fitted to the same two columns.
    `intercepts` and `slopes` are the grid to try, in the data's units.
    """
    shown = pairs_of(data, column, numbers=True, training=True)
    path = None if descent is None else history_of(descent).weights
    standardised = getattr(descent, "standardize", "auto") not in ("auto", False)
    found = one_predictor.surface(shown, path, standardised, (intercepts, slopes))
    return fits.surface(_on(ax), shown, found)


def loss(descent: Any, *, ax: Axes | None = None) -> Axes:
    """The loss by step of a fitted descent estimator, or of several in a dict by label."""
    named = descent if isinstance(descent, Mapping) and descent else {"": descent}
    histories = {str(label): history_of(estimator) for label, estimator in named.items()}
    return fits.losses(_on(ax), histories)


def models(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each model's held-out and training error."""
    return drivers.models(_on(ax), comparison_of(result))


def tuning(tuned: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Error against k, λ or the degree: from `tune`, `fit` or an estimator that tunes itself."""
    return curves.tuning(_on(ax), error_curve_of(tuned, model))


def paths(tuned: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Standardised coefficients against λ, from `tune` or `fit`."""
    return curves.paths(_on(ax), tuning_of(tuned, model, "lambda"))


def bias_variance(found: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """The parts of the error across k, λ or the degree, from `bias_variance` or `fit`."""
    return curves.bias_variance(_on(ax), bias_variance_of(found, model))


def learning_curve(found: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Error against the number of training rows, from `bias_variance` or `fit`."""
    return curves.learning(_on(ax), bias_variance_of(found, model).learning)


def coefficients(
    fitted: Any,
    *,
    model: str | None = None,
    standardize: bool = True,
    most: int = MOST_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """The `most` largest coefficients of a result, a model or a linear estimator, with intervals.

    With `standardize` each is for one standard deviation of its term, where that is known.
    """
    check_whole("most", most, 1)
    slopes = slopes_of(fitted, model, standardize)
    return drivers.coefficients(_on(ax, min(most, len(slopes.names))), slopes, most)


def importance(
    result: Result, *, model: str | None = None, most: int = MOST_ROWS, ax: Axes | None = None
) -> Axes:
    """How much held-out error rises when each original column is shuffled, for any model."""
    check_whole("most", most, 1)
    found = effects.importances(comparison_of(result), name_of(result, model))
    return drivers.importance(_on(ax, min(most, len(found))), found, most)


def effect(
    result: Result, column: str | None = None, *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """The average prediction as one original column varies, for any model."""
    comparison, name = comparison_of(result), name_of(result, model)
    found, *_ = effects.effects(comparison, [pairs_of(result, column).x.name], name)
    return drivers.effect(_on(ax), found, comparison.target)


def predictions(data: Plottable, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Actual against predicted: a result's held-out rows, or a pair `(actual, predicted)`."""
    return points.predictions(_on(ax), predictions_of(data, model))


def residuals(
    data: Plottable, column: str | None = None, *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Residuals against the prediction, or against the predictor `column`."""
    predicted = predictions_of(data, model)
    if column is None:
        shown = pairs.residual_pairs(predicted)
    else:
        shown = with_rows(pairs.residuals_by(comparison_of(data), predicted, column))
    return points.against(_on(ax), shown, residuals=True)


def qq(data: Plottable, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """The quantiles of the residuals against those of a normal distribution."""
    shown = pairs.residual_pairs(predictions_of(data, model))
    return points.quantiles(_on(ax), pairs.normal_quantiles(shown.y.values), shown)


def leverage(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each row's least-squares residual against its leverage, naming the most influential."""
    comparison = comparison_of(result)
    found = influence.leverage(comparison)
    if found is None:
        raise FitlineError("Least squares passes through every row here, so none stands out.")
    return drivers.leverage(_on(ax), found, comparison.rows_used)


def whatif(answer: Any, *, ax: Axes | None = None) -> Axes:
    """Each row's change in prediction, from `whatif`, marking those outside the training range."""
    return changes.whatif(_on(ax), whatif_of(answer))


def _on(ax: Axes | None, rows: int = 0) -> Axes:
    return new_axes(rows=rows)[0] if ax is None else ax
