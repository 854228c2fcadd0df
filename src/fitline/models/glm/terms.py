"""The columns that a generalised linear model is fitted on, and how its rows are read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fitline.arrays import Bools, Floats, Ints, weights_or_ones
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.categories.matrix import CodedLayout, Matrix
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import Family
from fitline.linear.glm.inference import GlmInference
from fitline.linear.glm.reweighting import Deviances, Observations
from fitline.models.method import Chosen, Fitted
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet

NO_CEILING = 300.0
"""On the linear predictor. It only keeps a prediction's square finite."""


class Estimate(NamedTuple):
    """What a fit found, on the columns of its `GlmTerms`. Only a final fit has the last three."""

    line: LinearFit
    chosen: Chosen
    ceiling: float
    rows: int
    """That took part."""
    deviances: Deviances | None
    inference: GlmInference | None
    warnings: tuple[str, ...]


class GlmTerms(ABC):
    """Those of a design, or of a formula. The exposure is not among them."""

    names: tuple[str, ...]
    layout: CodedLayout | None = None
    """Of the columns, if some are the levels of absorbed categories."""
    has_intercept = True
    is_written = False
    """The user wrote them, so that absorbed effects are counted as in fixest."""
    read: Callable[[Rows], Observations]
    """The columns, the target and any offset of some rows. It can travel to a cluster."""

    def __init__(self, training: TrainingSet, *, has_exposure: bool) -> None:
        design = training.design
        self.training, self.target, self.exposure = training, design.target, None
        if design.exposure and has_exposure:
            numbers = (b for b in design.blocks_of(design.exposure) if b.kind != "levels")
            self.exposure = next(numbers).start

    @abstractmethod
    def rows(self) -> Source[Rows]:
        """The training rows, in batches that `read` can afford."""

    @cached_property
    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The columns' means and standard deviations."""

    @abstractmethod
    def fitted(self, family: Family, estimate: Estimate) -> Fitted: ...

    @property
    def number_columns(self) -> Ints:
        """The columns that are not absorbed, and so have tests."""
        return self.layout.number_columns if self.layout else np.arange(len(self.names))


def exposures_in(x: Matrix, column: int) -> Floats:
    exposures: Floats = x[:, column]
    if (smallest := exposures.min(initial=0)) < 0:
        raise FitlineError(f"An exposure cannot be negative, but one is {smallest:g}.")
    return exposures


def observer(terms: GlmTerms, left_out: Bools | None) -> Callable[[Rows], Observations]:
    """Reads rows, and adds their weights and exposures. Rows that tell nothing get weight 0.

    `left_out` says for each column whether it is a level whose rows are left out.
    """
    # The result travels to a cluster, which the training set must not.
    read, exposure, unit = terms.read, terms.exposure, terms.training.design.weight_unit

    def observe(rows: Rows) -> Observations:
        x, y, _, offset = read(rows)
        weights = None if rows.weights is None else rows.weights * unit
        if left_out is not None:
            weights = weights_or_ones(weights, len(y)) * (x @ (1.0 * left_out) == 0)
        if exposure is None:
            return Observations(x, y, weights, offset)
        exposures = exposures_in(rows.x, exposure)
        if not exposures.all():
            if len(impossible := np.flatnonzero((exposures == 0) & (y != 0))):
                raise FitlineError(
                    f"Data row {rows.positions[impossible[0]] + 1} has an exposure of 0 but an "
                    f"outcome of {y[impossible[0]]:g}. Mend its exposure, or leave it out."
                )
            weights = weights_or_ones(weights, len(y)) * (exposures > 0)
        logs = np.log(np.where(exposures > 0, exposures, 1))
        return Observations(x, y, weights, logs if offset is None else logs + offset)

    return observe
