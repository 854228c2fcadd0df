"""Linear prediction that also checks its input."""

from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError


def predict_rows(x: Any, coefficients: Floats, intercept: Any, n_jobs: int | None = None) -> Floats:
    predicted: Floats = x @ coefficients.T + intercept
    if not np.isfinite(predicted).all():
        raise FitlineError("Input X contains NaN or infinity. Drop or fill those values.")
    return predicted
