"""A model on new rows: `predict` and `evaluate`."""

import sys
from typing import Any, Unpack

import polars as pl

from fitline.api.docstrings import documented
from fitline.api.model import Model, show, warn
from fitline.api.options import ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.execution.cluster import engine_for
from fitline.execution.files import PathLike, check_output
from fitline.models.settings import whole_number
from fitline.predicting.explain.explainer import Explainer
from fitline.predicting.explain.nearest import NearestRows
from fitline.predicting.model import Predictor
from fitline.predicting.prediction import Predictions, Score, score_new_rows
from fitline.study.options import check_share
from fitline.tables.write import check_format, is_csv, write_table
from fitline.views.document import Document, printable
from fitline.views.text import model as view


@documented
class Evaluation(Shown):
    """A model's five metrics on new rows, as `evaluate` returns them.

    Attributes
    ----------
    metrics : Metrics
        `mse`, `rmse`, `mae`, `max_error` and `r2`, which is ``None`` on a constant target.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> evaluation = fitline.evaluate(model, ads)
    >>> round(evaluation.metrics.r2, 2)
    1.0
    """

    def __init__(self, predictor: Predictor, score: Score) -> None:
        self.metrics = score.metrics
        self._predictor, self._score = predictor, score

    @property
    def notices(self) -> tuple[str, ...]:
        return self._score.notices

    def document(self) -> Document:
        return view.score_document(self._predictor, self._score)

    def _record(self) -> dict[str, object]:
        card, score = self._predictor.card, self._score
        rows = {"read": score.rows_read, "used": score.rows_used}
        return {"model": card.name, "target": card.target, "rows": rows, "metrics": score.metrics}


@documented
def predict(
    model: Model | PathLike,
    data: Any,
    *,
    output: PathLike | None = None,
    interval: float | None = None,
    explain: bool = False,
    nearest: int | None = None,
    cluster: Any = None,
    **reading: Unpack[ReadKeywords],
) -> pl.DataFrame | None:
    """Give every row of `data`, in order, with its prediction.

    Parameters
    ----------
    output : path, optional
        Stream the rows to this .csv, .tsv, .parquet or .xlsx file, or for ``"-"`` to standard
        output.
    interval : float, optional
        The level of a prediction interval for each row, such as 0.95.
    explain : bool, default False
        Add ``baseline``, the prediction for the average row, and ``effect: COLUMN`` for each
        predictor. They add up to the prediction.
    nearest : int, optional
        For kNN, add ``nearest rows``: the numbers of this many training rows, closest first.

    Returns
    -------
    polars.DataFrame or None
        The rows with ``prediction`` and, given `interval`, ``lower`` and ``upper``. With `output`,
        nothing.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> new = pl.DataFrame({"tv": [2.0, 6.0], "radio": [5.0, 5.0]})
    >>> fitline.predict(model, new, interval=0.95).columns
    ['tv', 'radio', 'prediction', 'lower', 'upper']
    >>> fitline.predict(model, new, explain=True).columns[2:]
    ['prediction', 'baseline', 'effect: tv', 'effect: radio']
    """
    check_share("--interval", interval, example=0.95)
    path = None if output == "-" else output
    check_format(path)
    is_terminal = output == "-" and sys.stdout.isatty()
    predictor = show(model).predictor if interval is None else show(model).with_intervals
    explainer = Explainer(predictor) if explain else None
    near = None if nearest is None else NearestRows(predictor, whole_number("--nearest", nearest))
    with engine_for(cluster, in_runs=False) as engine:
        predictions = Predictions(
            predictor,
            data,
            read_options(reading),
            engine,
            interval,
            with_cells=True,
            explainer=explainer,
            nearest=near,
            for_csv=output is not None and is_csv(path) and not is_terminal,
        )
        if path is not None:
            models = [] if isinstance(model, Model) else [model]
            check_output(path, [*predictions.table.files, *models])
        rows = pl.concat(predictions.frames()) if output is None else None
        if rows is None:
            frames = predictions.frames()
            if is_terminal:
                frames = map(_for_terminal, frames)
            write_table(frames, path, from_text=predictions.table.is_text)
    warn(predictions.notices)
    return rows


def _for_terminal(frame: pl.DataFrame) -> pl.DataFrame:
    cells = pl.col(pl.String, pl.Categorical).cast(pl.String).map_elements(printable, pl.String)
    return frame.with_columns(cells).rename(printable)


@documented
def evaluate(
    model: Model | PathLike, data: Any, *, cluster: Any = None, **reading: Unpack[ReadKeywords]
) -> Evaluation:
    """Score a model on rows whose target is known.

    Returns
    -------
    Evaluation
        The five metrics.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads[:60], "sales", models="ols").best
    >>> fitline.evaluate(model, ads[60:]).metrics.rmse < 1
    True
    """
    predictor = show(model).predictor
    with engine_for(cluster) as engine:
        return Evaluation(predictor, score_new_rows(predictor, data, read_options(reading), engine))
