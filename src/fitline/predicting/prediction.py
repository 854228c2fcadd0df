"""A saved model on new rows: its predictions, and its errors where the target is known."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.evaluation.metrics import Errors, Metrics, errors
from fitline.execution.source import Engine
from fitline.predicting.explain.explainer import Explainer
from fitline.predicting.explain.nearest import NearestRows
from fitline.predicting.model import Predictor
from fitline.study.split_table import in_pieces
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.surprises import Surprises
from fitline.tables.frames import named
from fitline.tables.options import ReadOptions
from fitline.tables.table import Batch
from fitline.tables.values.names import distinct, name_key
from fitline.wording import counted


class Predictions:
    """One pass over new rows. `notices` is whole once the pass has ended."""

    def __init__(
        self,
        predictor: Predictor,
        data: Any,
        reading: ReadOptions,
        engine: Engine | None = None,
        interval: float | None = None,
        with_cells: bool = False,
        explainer: Explainer | None = None,
        nearest: NearestRows | None = None,
        for_csv: bool = False,
    ) -> None:
        """`frames` needs `with_cells`. With `for_csv`, they are of use only to `write_table`."""
        if interval is not None:
            predictor.calibrated(interval)  # Refused before a row is read or written.
        as_lines = for_csv and not nearest  # Its lists of rows need quotes.
        self.table = open_for_design(
            data, predictor.design, reading, engine=engine, with_cells=with_cells, as_lines=as_lines
        )
        self._predictor, self._interval, self._explainer = predictor, interval, explainer
        self._nearest, self._surprises = nearest, Surprises()

    @property
    def notices(self) -> tuple[str, ...]:
        method = self._explainer.notices if self._explainer else ()
        return (*self.table.notices, *self._surprises.notices(), *method)

    def batches(self) -> Iterator[tuple[dict[str, Floats], Any]]:
        """Each batch's new columns, `prediction` first, and its cells as they came."""
        predictor, interval, design = self._predictor, self._interval, self._predictor.design
        explainer, nearest = self._explainer, self._nearest

        def step(batch: Batch) -> tuple[dict[str, Floats], Any, Surprises]:
            columns, surprises = predictor.columns(batch.frame, interval)
            if explainer:
                columns |= explainer.columns(batch.frame, columns["prediction"])
            if nearest:
                columns |= nearest.columns(batch.frame)
            return columns, batch.original, surprises

        results = in_pieces(self.table, design).stream(step, "Predicting")
        for columns, original, surprises in results:
            self._surprises = self._surprises.merge(surprises)
            yield columns, original

    def frames(self) -> Iterator[pl.DataFrame]:
        """For each batch, the input's cells followed by the new columns."""
        for columns, original in self.batches():
            # An earlier prediction is kept, under another name.
            taken = set(map(name_key, columns))
            names = (f"{n} (input)" if name_key(n) in taken else n for n in original.columns)
            yield named(original, distinct(names)).hstack(pl.DataFrame(columns, nan_to_null=True))


@dataclass(frozen=True)
class Score:
    origin: str
    rows_read: int
    rows_used: int
    metrics: Metrics
    notices: tuple[str, ...]


def score_new_rows(
    predictor: Predictor, data: Any, reading: ReadOptions, engine: Engine | None = None
) -> Score:
    design, target = predictor.design, predictor.card.target
    table = open_for_design(data, design, reading, numbers=[target], engine=engine)

    def step(batch: Batch) -> tuple[Errors, Surprises]:
        frame = batch.frame.filter(batch.frame[target].is_not_null())
        columns, surprises = predictor.columns(frame)
        y, prediction = frame[target].to_numpy(), columns["prediction"]
        scored = ~np.isnan(prediction)
        return errors(y[scored], prediction[None, scored]), surprises

    total, surprises = in_pieces(table, design).reduce(
        step, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1])), "Scoring"
    )
    if not total.count:
        raise FitlineError(
            f"No row has a value in {target}, so there is nothing to score. "
            "For predictions alone, use fitline predict."
        )
    notices = [*table.notices, *surprises.notices()]
    if dropped := table.rows - total.count - surprises.undefined:
        notices.append(f"Dropped {counted(dropped, 'row')} with no value in {target}.")
    if predictor.card.weights:
        notices.append(f"Every row counts once here; {predictor.card.weights} weighted the fit.")
    return Score(table.origin, table.rows, total.count, total.metrics(), tuple(notices))
