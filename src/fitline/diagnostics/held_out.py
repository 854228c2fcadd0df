"""A model's held-out errors as evidence: copies count once, and related rows count as one."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.comparing.comparison import Comparison
from fitline.models.forecast.history import TimeReader
from fitline.training.rows import Rows


@dataclass(frozen=True)
class HeldOut:
    rows: Rows
    predictions: Floats
    units: Ints | None
    """Where errors run together: for each row its subject, or its stretch of a series."""

    @property
    def residuals(self) -> Floats:
        return self.rows.y - self.predictions


def held_out(comparison: Comparison, model: str, limit: int) -> HeldOut:
    rows, predictions = comparison.held_out_sample(model, limit)
    plan = comparison.dataset.plan
    if plan.is_shuffled or not len(rows):
        return HeldOut(rows, predictions, None)
    if plan.in_time_order:
        return HeldOut(rows, predictions, _stretches(comparison, rows, rows.y - predictions))
    distinct = rows.first_copies()
    rows, predictions = rows.take(distinct), predictions[distinct]
    return HeldOut(rows, predictions, rows.units)


def _stretches(comparison: Comparison, rows: Rows, residuals: Floats) -> Ints | None:
    """Runs of each series, as long as it takes an autoregressive error to be forgotten."""
    order, design = np.arange(len(rows)), comparison.dataset.design
    if design.timeline:
        reader = TimeReader.of(design)
        series = reader.keys(rows.x)
        order = np.lexsort((reader.steps(rows.x), series.imag, series.real))
    centred = residuals[order] - residuals.mean()
    memory = min(float(centred[1:] @ centred[:-1] / (centred @ centred or 1)), 0.999)
    length = round((1 + memory) / (1 - memory))
    return np.argsort(order) // length if length > 1 else None


def steps_ahead(comparison: Comparison, rows: Rows) -> Floats:
    """How far each held-out row of a timeline lies past the rows that it was predicted from."""
    dataset = comparison.dataset
    steps = TimeReader.of(dataset.design).steps
    ahead, known = steps(rows.x), steps(dataset.sample.x)
    for split in dataset.plan.splits:
        end = np.nanmax(known[dataset.sample.among(split.train)], initial=-np.inf)
        ahead[rows.among(split.test)] -= end
    return np.nan_to_num(ahead, posinf=0)
