"""The main job: `fit`, and the `Result` that it gives."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

from fitline.api.diabetes import diabetes_table
from fitline.api.docstrings import documented
from fitline.api.first_run import compiling_ahead
from fitline.api.model import Model
from fitline.api.options import FitKeywords, Names, fit_options
from fitline.api.shown import Shown
from fitline.comparing.comparison import Comparison, compare
from fitline.comparing.uncertainty import with_uncertainty
from fitline.diagnostics.assessment import assess
from fitline.diagnostics.checks import Check, checks
from fitline.errors import FitlineError
from fitline.execution.files import PathLike, check_output, check_outputs_differ
from fitline.study.split_table import open_study
from fitline.views.document import Document
from fitline.views.text import comparison as view


@documented
class Result(Shown):
    """A comparison of models, as `fit` returns it.

    It displays itself in a terminal or notebook, and `to_dict` gives every number.

    Attributes
    ----------
    comparison : Comparison
        The record behind the result. It is for fitline's own use, and may change.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> list(result.models)
    ['ols', 'mean']
    >>> round(result.best.held_out.r2, 2)
    1.0
    >>> result.to_dict()["rows"]["used"]
    80
    """

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @cached_property
    def models(self) -> dict[str, Model]:
        """Every `Model` by name, fitted and ready for use, lowest held-out error first."""
        comparison = self.comparison
        return {
            name: Model(
                entry.predictor, comparison.files, partial(with_uncertainty, comparison, name)
            )
            for name, entry in comparison.entries.items()
        }

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """The checks for curvature, spread, outliers, influence and collinearity.

        Each has its `kind`, the `model` examined, the problem's `size`, whether that is `material`
        (large enough to act on), a `finding` and a `remedy` in words, and the `columns` and `rows`
        concerned. Rows count from 1.
        """
        return checks(self.comparison)

    @property
    def best(self) -> Model:
        """The `Model` with the lowest held-out RMSE, or a simpler one that is as good."""
        return self.models[self.comparison.best]

    @property
    def notices(self) -> tuple[str, ...]:
        return self.comparison.notices

    @documented
    def report(self, path: PathLike) -> None:
        """Write one HTML file that explains the result, with figures, and works offline.

        Parameters
        ----------
        path : path
            The .html file to write.

        Examples
        --------
        $ads
        >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
        >>> result.report("sales.html")
        """
        from fitline.diagnostics.report_data import report_data
        from fitline.views.report.page import write_report

        _check_report(path)
        check_output(path, self.comparison.files)
        write_report(report_data(self.comparison, self.checks), path)

    def document(self) -> Document:
        return view.comparison_document(assess(self.comparison, self.checks))

    def _record(self) -> dict[str, object]:
        return view.comparison_record(assess(self.comparison, self.checks))


@documented
def fit(
    data: Any,
    target: str | None = None,
    *,
    models: Names | None = None,
    k: int | None = None,
    lambda_: float | None = None,
    save: PathLike | None = None,
    report: PathLike | None = None,
    cluster: Any = None,
    **options: Unpack[FitKeywords],
) -> Result:
    """Compare models of `target` on rows that they have not seen, and fit them for use.

    Filling, scaling, tuning and the search for terms all happen inside the training rows, so a
    held-out score is never a tuning score. The keywords are the options of ``fitline fit``.

    Parameters
    ----------
    target : str, optional
        The column to predict. A `formula` names its own.
    models : str or list of str, optional
        The models to compare, such as ``["ols", "lasso", "knn"]``. By default, a standard set from
        the mean to nearest neighbours. An option that none of the models uses is an error.
    k : int, optional
        Make ``knn`` the textbook method with this many neighbours. By default it is tuned.
    lambda_ : float, optional
        The penalty of ``ridge``, ``lasso`` and ``elasticnet``. By default it is tuned.

    Returns
    -------
    Result
        The comparison, with the winner in `best` and all the models in `models`.

    Raises
    ------
    FitlineError
        If the data or an option cannot be used. The message names the cause and the way out.

    Examples
    --------
    $ads
    >>> result = fitline.fit(ads, "sales", models=["mean", "ols"])
    >>> result.best.name
    'ols'
    >>> {name: round(slope, 1) for name, slope in result.best.coefficients.items()}
    {'tv': 3.0, 'radio': 2.0}
    """
    asked = fit_options(target, {**options, "models": models, "k": k, "lambda_": lambda_})
    outputs = [path for path in (save, report) if path is not None]
    check_outputs_differ(outputs)
    _check_report(report)
    with compiling_ahead({**options, "models": models}), open_study(data, asked, cluster) as study:
        for path in outputs:
            check_output(path, study.table.files)
        comparison = compare(study)
        if isinstance(cluster, str):  # The connection ends with this block.
            comparison = comparison.gathered()
    return _written(Result(comparison), save, report)


@documented
def demo(*, save: PathLike | None = None, report: PathLike | None = None) -> Result:
    """Run `fit` on the diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004).

    Returns
    -------
    Result
        The comparison of the default models.

    Examples
    --------
    >>> import fitline
    >>> fitline.demo().best.target
    'progression'
    """
    check_outputs_differ([path for path in (save, report) if path is not None])
    comparison = fit(diabetes_table(), "progression").comparison
    origin = "The diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004)"
    return _written(Result(replace(comparison, origin=origin)), save, report)


def _check_report(path: PathLike | None) -> None:
    if path is not None and Path(path).suffix.lower() not in ("", ".html", ".htm"):
        raise FitlineError(
            f"The report is a web page, so end the name {path} in .html. "
            "A browser can print it to PDF."
        )


def _written(result: Result, save: PathLike | None, report: PathLike | None) -> Result:
    if save is not None:
        result.best.save(save)
    if report is not None:
        result.report(report)
    return result
