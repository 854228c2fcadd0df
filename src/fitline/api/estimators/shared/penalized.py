"""What the ridge and lasso classes share."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from fitline.api.estimators.shared.base import LinearRegressor
from fitline.api.estimators.shared.sklearn_private import Interval
from fitline.arrays import Floats
from fitline.errors import FitlineError


class PenalizedRegressor(LinearRegressor):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: ["boolean"] for name in ("fit_intercept", "copy_X", "positive")},
        "max_iter": [Interval(Integral, 1, None, closed="left"), None],
        "tol": [Interval(Real, 0, None, closed="left"), None],
        "random_state": ["random_state"],
    }
    fit_intercept: bool

    def _set_coefficients(self, coefficients: Floats, intercepts: Floats, *, flat: bool) -> None:
        """As in scikit-learn, one column of `y` gives 1-D coefficients and 1-D intercepts."""
        self.coef_ = coefficients[0] if len(coefficients) == 1 else coefficients
        self.intercept_ = intercepts[0] if flat else intercepts


class TunedRegressor(PenalizedRegressor):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}


def checked_strengths(values: Any, name: str) -> Floats:
    strengths = np.array(values, np.float64, ndmin=1)
    if strengths.ndim > 1 or not strengths.size:
        raise FitlineError(f"{name} must be a number or a flat list of at least one number.")
    wrong = strengths[~(np.isfinite(strengths) & (strengths >= 0))]
    if wrong.size:
        raise FitlineError(f"{name} must be finite and not negative, but has {wrong[0]:g}.")
    return strengths
