"""What a model adds for a subject that it has seen, such as a person with earlier rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.evaluation.intervals import Calibration
from fitline.tables.design.design import Block


@dataclass(frozen=True)
class KnownSubjects:
    block: Block
    """The column, with the subjects as its levels. It is no part of the design."""
    effects: Floats
    """For each subject, added to the model's prediction."""
    calibration: Calibration
    """Of the errors on further rows of known subjects."""

    def __post_init__(self) -> None:
        if self.effects.shape != (len(self.block.levels),):
            raise ValueError("each subject needs one effect")

    def places(self, frame: pl.DataFrame) -> Ints:
        """Each row's subject; negative for a new one, and for all if the column is left out."""
        if self.block.source not in frame.columns:
            return np.full(len(frame), -1)
        return self.block.places(frame[self.block.source])


def shrunken_means(counts: Floats, sums: Floats, squares: float) -> Floats:
    """The best linear predictor of each subject's effect, from the totals of its residuals.

    The variances between and within subjects are those of a one-way analysis of variance.
    """
    seen, total = counts > 0, counts.sum()
    explained, groups = float(np.sum(sums[seen] ** 2 / counts[seen])), int(seen.sum())
    within = max(squares - explained, 0) / max(total - groups, 1)
    between = max(explained - groups * within, 0) / max(total, 1)
    return np.asarray(sums * between / np.maximum(counts * between + within, 1e-300))
