"""All that the classes take from scikit-learn's private parts.

Nothing public does these jobs, so `pyproject.toml` pins scikit-learn to the minor version that is
tested. Check this file before raising that pin.
"""

from inspect import signature
from typing import Any

from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

__all__ = ["Interval", "StrOptions", "check_constraints", "takes_sample_weight"]


def check_constraints(estimator: Any, constraints: dict[str, Any]) -> None:
    """Raise scikit-learn's own error for a parameter outside its constraints."""
    parameters = estimator.get_params(deep=False)
    validate_parameter_constraints(constraints, parameters, type(estimator).__name__)


def takes_sample_weight(scorer: Any) -> bool:
    """A scorer from `make_scorer` always takes weights, but the metric inside it may not."""
    return "sample_weight" in signature(getattr(scorer, "_score_func", scorer)).parameters
