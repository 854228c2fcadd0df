"""Plots of data, fits and checks. Each draws on `ax`, or on a new figure, and returns the axes.

A new figure needs no screen and is unknown to pyplot; for a window, pass `ax=plt.gca()`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fitline.api.comparing import Result
from fitline.api.docstrings import documenting
from fitline.api.scenarios import WhatIfResult
from fitline.diagnostics import effects, influence, one_predictor, pairs
from fitline.errors import FitlineError
from fitline.execution.files import PathLike
from fitline.models.settings import whole_number
from fitline.plots import records
from fitline.plots.records import Plottable, comparison_of, name_of, pairs_of, predictions_of
from fitline.views.figures import changes, curves, drivers, fits, points, waterfall
from fitline.views.figures import parts as part_figures
from fitline.views.figures.canvas import MOST_ROWS, new_axes
from fitline.views.figures.saving import save_figure

__all__ = [
    "bias_variance", "coefficients", "distribution", "effect", "explanation", "importance",
    "learning_curve", "leverage", "line", "loss", "loss_surface", "models", "neighbors", "part",
    "parts", "paths", "predictions", "qq", "residuals", "save", "split", "target", "tuning",
    "whatif",
]  # fmt: skip

_documented = documenting("""
result : Result
    The result of `fit`.
data : Result or tuple
    The result of `fit`, or a pair of arrays ``(x, y)``.
column : str, optional
    The result's predictor to plot. It may be left out when there is only one.
model : str, optional
    Which of a result's models. By default, the best.
most : int, default 15
    How many to show, largest first.
ax : matplotlib.axes.Axes, optional
    The axes to draw on, which are returned. By default, those of a new figure.
""")


@_documented
def save(ax: Axes | Figure, path: PathLike, *, dpi: float | None = None) -> None:
    """Write the figure of `ax` to a .png, .svg or .pdf file, which appears whole or not at all.

    Parameters
    ----------
    ax : matplotlib.axes.Axes or matplotlib.figure.Figure
        What a plot returned, or a whole figure.
    path : path
        The file to write. Its ending decides the format.
    dpi : float, optional
        The dots per inch of a PNG.

    Examples
    --------
    $ads
    >>> fitline.plots.save(fitline.plots.line((tv, sales)), "line.png")
    """
    figure = ax.get_figure(root=True)
    assert figure
    save_figure(figure, path, dpi)


@_documented
def target(data: Plottable, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The target against a predictor, with its local average or its spread in each level.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.target(result, "tv")
    """
    shown = pairs_of(data, column)
    return points.against(_on(ax), shown)


@_documented
def distribution(result: Result, *, ax: Axes | None = None) -> Axes:
    """A histogram of the target.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.distribution(result)
    """
    comparison = comparison_of(result)
    values = pairs.Variable(comparison.target, comparison.dataset.sample.y)
    return points.distribution(_on(ax), values, comparison.rows_used)


@_documented
def split(result: Result, column: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The training rows and the held-out ones. Of several folds, the last.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.split(result, "tv")
    """
    folds = len(comparison_of(result).dataset.plan.splits)
    shown = pairs_of(result, column, numbers=True)
    return points.split(_on(ax), shown, f"fold {folds} of {folds}" * (folds > 1))


@_documented
def neighbors(
    data: Plottable,
    column: str | None = None,
    *,
    k: int | Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """kNN on one predictor for each `k` (by default 1, 10 and 70), with the mean and the line.

    Parameters
    ----------
    k : int or list of int, optional
        The numbers of neighbours to draw a curve for.

    Examples
    --------
    $ads
    >>> ax = fitline.plots.neighbors((tv, sales), k=[1, 10])
    """
    shown = pairs_of(data, column, numbers=True, training=True)
    found = one_predictor.neighbor_curves(shown, None if k is None else np.ravel(k).tolist())
    return fits.neighbors(_on(ax), shown, found)


@_documented
def line(
    data: Plottable,
    column: str | None = None,
    *,
    intercept: float | None = None,
    slope: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A line on one predictor, with a segment for each residual. By default, the best line.

    Parameters
    ----------
    intercept : float, optional
        The line's height at 0.
    slope : float, optional
        The line's slope.

    Examples
    --------
    $ads
    >>> ax = fitline.plots.line((tv, sales), intercept=10, slope=4)
    """
    shown = pairs_of(data, column, numbers=True, training=True)
    return fits.line(_on(ax), shown, one_predictor.line_through(shown, intercept, slope))


@_documented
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

    Parameters
    ----------
    descent : GradientDescentRegressor or SGDRegressor, optional
        An estimator fitted to the same two columns, whose path is drawn.
    intercepts : list of float, optional
        The intercepts of the grid, in the data's units.
    slopes : list of float, optional
        The slopes of the grid, in the data's units.

    Examples
    --------
    $ads
    >>> descent = fitline.GradientDescentRegressor().fit(tv[:, None], sales)
    >>> ax = fitline.plots.loss_surface((tv, sales), descent=descent)
    """
    shown = pairs_of(data, column, numbers=True, training=True)
    path = None if descent is None else records.history_of(descent).weights
    standardised = getattr(descent, "standardize", "auto") not in ("auto", False)
    found = one_predictor.surface(shown, path, standardised, (intercepts, slopes))
    return fits.surface(_on(ax), shown, found)


@_documented
def loss(descent: Any, *, ax: Axes | None = None) -> Axes:
    """The loss by step of a fitted descent estimator, or of several in a dict by label.

    Parameters
    ----------
    descent : estimator or dict
        A fitted `GradientDescentRegressor` or `SGDRegressor`, or several by label.

    Examples
    --------
    $ads
    >>> descent = fitline.GradientDescentRegressor().fit(tv[:, None], sales)
    >>> ax = fitline.plots.loss(descent)
    """
    named = descent if isinstance(descent, Mapping) and descent else {"": descent}
    histories = {str(label): records.history_of(estimator) for label, estimator in named.items()}
    return fits.losses(_on(ax), histories)


@_documented
def models(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each model's held-out and training error.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.models(result)
    """
    return drivers.models(_on(ax), comparison_of(result))


@_documented
def tuning(tuned: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Error against k, λ or the degree: from `tune`, `fit` or an estimator that tunes itself.

    Parameters
    ----------
    tuned : TuningResult, Result or estimator
        The result of `tune` or `fit`, or a fitted `KNeighborsRegressorCV`, `LassoCV` or
        `ElasticNetCV`.
    model : str, optional
        Which of a result's models. By default, the best that has a parameter to tune.

    Examples
    --------
    $ads
    >>> tuned = fitline.tune(ads, "sales", "ridge")
    >>> ax = fitline.plots.tuning(tuned)
    """
    return curves.errors(_on(ax), *records.error_curve_of(tuned, model))


@_documented
def paths(tuned: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Standardised coefficients against λ, from `tune` or `fit`.

    Parameters
    ----------
    tuned : TuningResult or Result
        The result of `tune` or `fit`.
    model : str, optional
        Which of a result's models. By default, the best that has a penalty.

    Examples
    --------
    $ads
    >>> tuned = fitline.tune(ads, "sales", "ridge")
    >>> ax = fitline.plots.paths(tuned)
    """
    return curves.paths(_on(ax), records.tuning_of(tuned, model, paths=True))


@_documented
def bias_variance(found: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """The parts of the error across k, λ or the degree, from `bias_variance` or `fit`.

    Parameters
    ----------
    found : BiasVarianceResult or Result
        The result of `fitline.bias_variance` or of `fit`.

    Examples
    --------
    $ads
    >>> found = fitline.bias_variance(ads, "sales", "knn", k=[1, 5, 30])
    >>> ax = fitline.plots.bias_variance(found)
    """
    return curves.bias_variance(_on(ax), records.bias_variance_of(found, model))


@_documented
def learning_curve(found: Any, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Error against the number of training rows, from `bias_variance` or `fit`.

    Parameters
    ----------
    found : BiasVarianceResult or Result
        The result of `fitline.bias_variance` or of `fit`.

    Examples
    --------
    $ads
    >>> found = fitline.bias_variance(ads, "sales", "knn", k=[1, 5, 30])
    >>> ax = fitline.plots.learning_curve(found)
    """
    return curves.learning(_on(ax), records.bias_variance_of(found, model).learning)


@_documented
def coefficients(
    fitted: Any,
    *,
    model: str | None = None,
    standardize: bool = True,
    most: int = MOST_ROWS,
    ax: Axes | None = None,
) -> Axes:
    """The largest coefficients of a result, a model or a linear estimator, with intervals.

    Parameters
    ----------
    fitted : Result, Model, Statistics or estimator
        What holds the coefficients.
    model : str, optional
        Which of a result's models. By default least squares or, past 40 terms, the best line.
    standardize : bool, default True
        Show each for one standard deviation of its term, where that is known.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.coefficients(result, standardize=False)
    """
    whole_number("most", most)
    slopes = records.slopes_of(fitted, model, standardize)
    return drivers.coefficients(_on(ax, min(most, len(slopes.names))), slopes, most)


@_documented
def importance(
    result: Result, *, model: str | None = None, most: int = MOST_ROWS, ax: Axes | None = None
) -> Axes:
    """How much held-out error rises when each original column is shuffled, for any model.

    Columns that move together are shuffled together, and share one bar.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.importance(result)
    """
    whole_number("most", most)
    found = effects.importances(comparison_of(result), name_of(result, model))
    return drivers.importance(_on(ax, min(most, len(found))), found, most)


@_documented
def effect(
    result: Result, column: str | None = None, *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """How the prediction changes as one original column varies, for any model.

    It is traced by the rows that lie near each value, and columns that move with it go along.
    A curve that leaves the range of the predictions is drawn as the change from their average.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.effect(result, "tv")
    """
    comparison, name = comparison_of(result), name_of(result, model)
    column = pairs_of(result, column).x.name
    if not (found := effects.effects(comparison, [column], name)):
        raise FitlineError(f"{column} has only one value here, so it has no effect to draw.")
    return drivers.effect(_on(ax), found[0], comparison.target)


@_documented
def parts(
    fitted: Any, *, model: str | None = None, most: int = MOST_ROWS, ax: Axes | None = None
) -> Axes:
    """The parts of the model ``smooth``, by size.

    Parameters
    ----------
    fitted : Result or Model
        The result of `fit`, or a model, which may be a saved one.
    model : str, optional
        Which of a result's models. By default, the one that has parts.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["smooth"])
    >>> ax = fitline.plots.parts(result)
    """
    whole_number("most", most)
    found, response = records.parts_of(fitted, model)
    return part_figures.sizes(_on(ax, min(most, len(found))), [*found.values()], response, most)


@_documented
def part(
    fitted: Any, name: str | None = None, *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """One part of the model ``smooth``: a curve or levels with their band, or a pair's surface.

    Parameters
    ----------
    fitted : Result or Model
        The result of `fit`, or a model, which may be a saved one.
    name : str, optional
        A column, or a pair such as ``"tv × radio"`` or ``"tv * radio"``. By default, the largest.
    model : str, optional
        Which of a result's models. By default, the one that has parts.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["smooth"])
    >>> ax = fitline.plots.part(result, "tv")
    """
    found, response = records.parts_of(fitted, model)
    shown = records.part_named(found, name)
    return part_figures.part(_on(ax, part_figures.rows_of(shown)), shown, response)


@_documented
def predictions(data: Plottable, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """Actual against predicted: a result's held-out rows, or a pair `(actual, predicted)`.

    Parameters
    ----------
    data : Result or tuple
        The result of `fit`, or a pair of arrays ``(actual, predicted)``.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.predictions(result)
    """
    return points.predictions(_on(ax), predictions_of(data, model))


@_documented
def residuals(
    data: Plottable, column: str | None = None, *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """Residuals against the prediction, or against the predictor `column`.

    Parameters
    ----------
    data : Result or tuple
        The result of `fit`, or a pair of arrays ``(actual, predicted)``.
    column : str, optional
        A predictor of the result, to put on the x axis in place of the prediction.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.residuals(result, "tv")
    """
    predicted = predictions_of(data, model)
    if column is None:
        shown = pairs.residual_pairs(predicted)
    else:
        shown = records.with_rows(pairs.residuals_by(comparison_of(data), predicted, column))
    return points.against(_on(ax), shown, residuals=True)


@_documented
def qq(data: Plottable, *, model: str | None = None, ax: Axes | None = None) -> Axes:
    """The quantiles of the residuals against those of a normal distribution.

    Parameters
    ----------
    data : Result or tuple
        The result of `fit`, or a pair of arrays ``(actual, predicted)``.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.qq(result)
    """
    shown = pairs.residual_pairs(predictions_of(data, model))
    return points.quantiles(_on(ax), pairs.normal_quantiles(shown.y.values), shown)


@_documented
def leverage(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each row's least-squares residual against its leverage, naming the most influential.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> ax = fitline.plots.leverage(result)
    """
    comparison = comparison_of(result)
    found = influence.leverage(comparison)
    if found is None:
        raise FitlineError("Least squares passes through every row here, so none stands out.")
    return drivers.leverage(_on(ax), found, comparison.rows_used)


@_documented
def whatif(answer: Any, *, ax: Axes | None = None) -> Axes:
    """Each row's change in prediction, from `whatif`, marking those outside the training range.

    Parameters
    ----------
    answer : WhatIfResult
        The result of `fitline.whatif`.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> answer = fitline.whatif(model, ads, "tv*=1.5")
    >>> ax = fitline.plots.whatif(answer)
    """
    return changes.whatif(_on(ax), records.needed(answer, WhatIfResult, "fitline.whatif").answer)


@_documented
def explanation(rows: Any, row: int = 0, *, most: int = MOST_ROWS, ax: Axes | None = None) -> Axes:
    """One row's way from the baseline to its prediction, with a bar for each column's effect.

    Parameters
    ----------
    rows : polars.DataFrame
        What `fitline.predict` returned with ``explain=True``.
    row : int, default 0
        Which of them, counted from 0.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> ax = fitline.plots.explanation(fitline.predict(model, ads, explain=True), 3)
    """
    shown = records.explanation_of(rows, row).largest(whole_number("most", most))
    return waterfall.explanation(_on(ax, len(shown.effects) + 2), shown)


def _on(ax: Axes | None, rows: int = 0) -> Axes:
    return new_axes(rows=rows)[0] if ax is None else ax
