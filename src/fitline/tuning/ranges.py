"""Values to try for k, λ or the degree, as users write them: `9`, `1,3,9`, `1:70`, `1:70:5`."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.tables.values.names import quoted
from fitline.tuning.grids import Parameter

Values: TypeAlias = str | float | Iterable[float]

MAX_VALUES = 10_000
_PENALTIES_IN_A_RANGE = 50
_FORMS = {
    "k": "whole numbers of 1 or more, such as 1:70, 5:100:5 or 1,3,9",
    "degree": "whole numbers of 1 or more, such as 1:8 or 1,2,5",
    "lambda": "numbers of 0 or more, such as 0,0.1,1, or a range above 0, such as 0.001:10",
}


def parse_values(parameter: Parameter, given: Values) -> Floats:
    """Rising, each once. Ranges include both ends, and those of λ are on a log scale."""
    try:
        if isinstance(given, str):
            items: Iterable[float] = (v for part in given.split(",") for v in _run(parameter, part))
        else:
            items = given if isinstance(given, Iterable) else [given]
        values = np.array([float(item) for item in islice(items, MAX_VALUES + 1)])
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if len(values) > MAX_VALUES:
        raise FitlineError(f"--{parameter} takes at most {MAX_VALUES:,} values. Give fewer.")
    allowed = values >= 0 if parameter == "lambda" else (values >= 1) & (values == values.round())
    if not (len(values) and np.isfinite(values).all() and allowed.all()):
        raise FitlineError(f"--{parameter} needs {_FORMS[parameter]}, not {quoted(str(given))}.")
    return np.unique(values)


def _run(parameter: Parameter, text: str) -> Iterable[float]:
    """A third number is the step, or for λ how many values to take."""
    numbers = text.replace("..", ":").split(":")
    if len(numbers) == 1:
        return [float(text)]
    low, high, *third = map(float if parameter == "lambda" else int, numbers)
    if len(third) > 1 or not (0 < low <= high < math.inf and min(third, default=1) >= 1):
        raise ValueError(text)
    if parameter != "lambda":
        return range(int(low), int(high) + 1, *map(int, third))
    count = int(min(third[0], MAX_VALUES + 1)) if third else _PENALTIES_IN_A_RANGE
    return map(float, np.geomspace(low, high, count))
