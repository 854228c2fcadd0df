"""The training rows behind a prediction of kNN."""

import numpy as np
import polars as pl

from fitline.arrays import Array, Ints
from fitline.budgets.explaining import MOST_NEAREST_ROWS
from fitline.errors import FitlineError
from fitline.linear.categories.matrix import Matrix
from fitline.predicting.explain.average import encoded_average
from fitline.predicting.model import Predictor


class NearestRows:
    """Names the training rows that are closest to each new one."""

    def __init__(self, predictor: Predictor, count: int) -> None:
        if not 1 <= count <= MOST_NEAREST_ROWS:
            raise FitlineError(f"--nearest must be from 1 to {MOST_NEAREST_ROWS}, not {count}.")
        self._predictor, self._count = predictor, count
        if self._positions(encoded_average(predictor)) is None:
            raise FitlineError(
                f"This {predictor.card.name} model does not know its nearest training rows. "
                "--nearest needs a knn or terms_knn model that holds rows, from after 0.1.0."
            )

    def _positions(self, x: Matrix) -> Ints | None:
        predictor = self._predictor
        return predictor.fitted.nearest_rows(predictor.preparation.apply(x), self._count)

    def columns(self, frame: pl.DataFrame) -> dict[str, Array]:
        positions = self._positions(self._predictor.design.encode(frame)) if len(frame) else None
        numbers = [] if positions is None else (positions + 1).tolist()
        return {"nearest rows": np.array([", ".join(map(str, row)) for row in numbers], str)}
