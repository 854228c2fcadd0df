"""Ridge at one penalty: `Σ weight × residual² + alpha ‖w‖₂²`."""

import numpy as np

from fitline.arrays import Floats
from fitline.linear.problem import problem_of
from fitline.linear.spectrum import decompose
from fitline.linear.summary import Summary


def fit_ridge(
    summary: Summary, alpha: float, *, fit_intercept: bool = True, standardize: bool = False
) -> tuple[Floats, Floats]:
    spectrum = decompose(problem_of(summary, fit_intercept=fit_intercept, standardize=standardize))
    path = spectrum.solve(np.array([alpha / summary.weight]))
    return path.intercepts, path.coefficients
