"""Ordinary least squares, solved from a summary."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.linear.fits import LinearFit
from fitline.linear.summary import Summary


@dataclass(frozen=True)
class Solution:
    intercepts: Floats
    coefficients: Floats
    rank: int
    redundant: Bools
    identified: Bools

    @property
    def fit(self) -> LinearFit:
        return LinearFit(float(self.intercepts[0]), self.coefficients[0])


def solve(summary: Summary, *, fit_intercept: bool = True) -> Solution:
    s, c = summary, 0 if fit_intercept else summary.weight
    xx, xy = s.xx + c * np.outer(s.x_mean, s.x_mean), s.xy + c * np.outer(s.x_mean, s.y_mean)
    scale = np.sqrt(np.where(xx.diagonal() > 0, xx.diagonal(), 1))[:, None]
    b, _, rank, _ = np.linalg.lstsq(xx / scale / scale.T, xy / scale, rcond=1e-13)
    b = (b / scale).T
    constant = xx.diagonal() == 0
    return Solution((s.y_mean - b @ s.x_mean) * fit_intercept, b, int(rank), constant, ~constant)
