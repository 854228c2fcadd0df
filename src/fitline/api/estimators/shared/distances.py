"""What scikit-learn's `metric`, `p` and `metric_params` stand for."""

import math
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances

from fitline.arrays import Array
from fitline.errors import FitlineError
from fitline.neighbors.index import Distance

_POWERS = {
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1.0),
    **dict.fromkeys(["euclidean", "l2"], 2.0),
    **dict.fromkeys(["chebyshev", "infinity"], math.inf),
}
_NAMES = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}


def is_precomputed(metric: object) -> bool:
    return isinstance(metric, str) and metric == "precomputed"


def _looked_up(queries: Array, points: Array) -> Array:
    return queries[:, points[:, -1].astype(np.int64)]


def distance_of(
    metric: Any, p: float | None, parameters: dict[str, Any] | None
) -> tuple[Distance, Any, dict[str, Any]]:
    """The distance, then the metric and its parameters as scikit-learn reports them."""
    parameters = {name: value for name, value in (parameters or {}).items() if value is not None}
    name = metric if isinstance(metric, str) else None
    if name in ("minkowski", "p"):
        metric, power = "minkowski", parameters.setdefault("p", p)
        if power is None or not power > 0:
            raise FitlineError(f"The Minkowski distance needs p above 0, not {power}.")
        if len(parameters) == 1:
            name = _NAMES.get(power)
            return float(power), name or metric, {} if name else parameters
    elif name in _POWERS and not parameters:
        return _POWERS[name], name, parameters
    elif name == "precomputed":
        return _looked_up, name, parameters
    elif hasattr(metric, "pairwise"):
        return metric.pairwise, metric, parameters
    elif not callable(metric):
        from sklearn.neighbors import VALID_METRICS

        if name not in VALID_METRICS["brute"]:
            known = ", ".join(sorted(VALID_METRICS["brute"]))
            raise FitlineError(
                f"There is no metric {metric!r}. Give a function, or one of {known}."
            )
    return partial(pairwise_distances, metric=metric, **parameters), metric, parameters
