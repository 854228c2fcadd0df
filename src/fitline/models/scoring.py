"""The one pass that scores every model, on held-out rows and on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.evaluation.folds import FoldParts
from fitline.evaluation.metrics import Errors, errors
from fitline.execution.source import Source
from fitline.linear.summary.maps import LinearMap
from fitline.models.combination import HeldOutErrors, predict_once
from fitline.models.method import Fitted
from fitline.training.dataset import Dataset
from fitline.training.rows import Rows

Bounds: TypeAlias = tuple[float, float]
"""The floor and the ceiling of predictions."""
UNBOUNDED: Bounds = -np.inf, np.inf


@dataclass(frozen=True)
class FoldModels:
    """Models fitted to one training set, and the parts that they are scored on."""

    preparation: LinearMap
    fits: tuple[Fitted, ...]
    parts: FoldParts = ()
    bounds: Bounds = UNBOUNDED

    def only(self, models: Sequence[int]) -> "FoldModels":
        return replace(self, fits=tuple(self.fits[model] for model in models))

    def predict(self, x: Floats) -> Floats:
        """A row of predictions for each model, from unprepared rows."""
        predictions = np.empty((len(self.fits), len(x)))
        lines = {
            index: self.preparation.pull_back(line)
            for index, fit in enumerate(self.fits)
            if (line := fit.as_linear())
        }
        if lines:  # One product serves them all, and the rows need no preparing.
            products = np.array([line.coefficients for line in lines.values()]) @ x.T
            for (index, line), product in zip(lines.items(), products, strict=True):
                np.add(product, line.intercept, out=predictions[index])
        if len(x) and len(lines) < len(self.fits):
            prepared, known = self.preparation.apply(x), dict[int, Floats]()
            for index, fit in enumerate(self.fits):
                if index not in lines:
                    predictions[index] = predict_once(fit, prepared, known)
        return predictions if self.bounds == UNBOUNDED else predictions.clip(*self.bounds)

    def score(self, rows: Rows) -> tuple[Errors, Floats]:
        """The totals and the predictions for those of the rows that are in its own parts."""
        rows = rows.take(rows.among(self.parts))
        predictions = self.predict(rows.x)
        return errors(rows.y, predictions, rows.weights), predictions

    def score_sample(self, rows: Rows, dataset: Dataset) -> tuple[Errors, Floats]:
        """The same. Of a large dataset, all the folds' search indexes would take too much room."""
        scores = self.score(rows)
        for fit in self.fits if dataset.sample.x.size > samples.INDEXED_VALUES else ():
            fit.drop_caches()
        return scores

    def held_out_errors(self, dataset: Dataset) -> list[HeldOutErrors]:
        """On a sample of its own parts, if they have any rows."""
        rows = dataset.thinned(dataset.rows_in(self.parts), samples.BLENDING_ROWS)
        if not len(rows):
            return []
        return [HeldOutErrors(rows.y - self.score_sample(rows, dataset)[1], rows.each_weight)]


def score_source(folds: Sequence[FoldModels], source: Source[Rows]) -> list[Errors]:
    return source.reduce(
        lambda rows: [fold.score(rows)[0] for fold in folds],
        lambda earlier, later: list(map(Errors.merge, earlier, later)),
        "Scoring",
    )
