"""The main job: `fit`, and the `Result` that it gives."""

from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

from fitline.api.options import FitKeywords, Names, job_from
from fitline.api.predicting import Model
from fitline.api.shown import Shown
from fitline.comparing.comparison import Comparison, compare
from fitline.comparing.uncertainty import with_uncertainty
from fitline.diagnostics.checks import Check, checks
from fitline.errors import FitlineError
from fitline.execution.files import PathLike, check_output, check_outputs_differ
from fitline.study.split_table import open_study
from fitline.views.document import Document
from fitline.views.text import comparison as view


class Result(Shown):
    """A comparison of models. It displays itself; `to_dict()` gives every number."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @cached_property
    def models(self) -> dict[str, Model]:
        """By name, lowest held-out error first."""
        comparison = self.comparison
        return {
            name: Model(
                entry.predictor, comparison.files, partial(with_uncertainty, comparison, name)
            )
            for name, entry in comparison.entries.items()
        }

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        """Curvature, spread, outliers, influence and collinearity; see each one's `material`."""
        return checks(self.comparison)

    @property
    def best(self) -> Model:
        return self.models[self.comparison.best]

    @property
    def notices(self) -> tuple[str, ...]:
        return self.comparison.notices

    def report(self, path: PathLike) -> None:
        """Write one HTML file that explains the result, with figures, and works offline."""
        from fitline.diagnostics.report_data import report_data
        from fitline.views.report.page import write_report

        _check_report(path)
        check_output(path, self.comparison.files)
        write_report(report_data(self.comparison, self.checks), path)

    def document(self) -> Document:
        return view.comparison_document(self.comparison, self.checks)

    def _record(self) -> dict[str, object]:
        return view.comparison_record(self.comparison, self.checks)


def fit(
    data: Any,
    target: str,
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

    `data` is a path, several paths, a folder, or a pandas, Polars, Arrow or Dask table. The
    keywords are the options of `fitline fit`; those that repeat are lists:

        fit("houses.csv", "price", exclude=["agent"], models=["ols", "lasso"], holdout=0.2)

    `cluster` is "local", a Dask scheduler's address, or a Dask client.
    """
    job = job_from(target, {**options, "models": models, "k": k, "lambda_": lambda_})
    outputs = [path for path in (save, report) if path is not None]
    check_outputs_differ(outputs)
    _check_report(report)
    with open_study(data, job, cluster) as study:
        for path in outputs:
            check_output(path, study.table.files)
        comparison = compare(study)
        if isinstance(cluster, str):  # The connection ends with this block.
            comparison = comparison.gathered()
    return _written(Result(comparison), save, report)


def demo(*, save: PathLike | None = None, report: PathLike | None = None) -> Result:
    """`fit` on the diabetes study of Efron, Hastie, Johnstone and Tibshirani (2004)."""
    from fitline.api.estimators.diabetes import diabetes_table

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
