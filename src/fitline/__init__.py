"""Regression for Python and the command line.

Names load on first use, so that importing fitline costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.version import __version__

if TYPE_CHECKING:
    pass

_HOMES = {
    "api.estimators.least_squares": ["LinearRegression", "MeanRegressor"],
    "api.estimators.ridge": ["Ridge", "RidgeCV"],
    "api.estimators.lasso": ["Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"],
    "api.estimators.descent": ["GradientDescentRegressor", "SGDRegressor"],
    "api.estimators.huber": ["HuberRegressor"],
    "api.estimators.neighbors": ["KNeighborsRegressor", "KNeighborsRegressorCV"],
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = ["FitlineError", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'fitline' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fitline.{_HOME_OF[name]}"), name)
    return globals()[name]
