"""Values to try for a parameter, as users write them: `9`, `1,3,9`, `1:70`, `1:70:5`."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.models.settings import Parameter
from fitline.tables.values.names import quoted

Values: TypeAlias = str | float | Iterable[float]

MAX_VALUES = 10_000
_VALUES_IN_A_RANGE = 50
_WHOLE_FORMS = "whole numbers of 1 or more, such as 1:8, 5:100:5 or 1,3,9"
_OTHER_FORMS = "numbers of 0 or more, such as 0,0.1,1, or a range above 0, such as 0.001:10"


def parse_values(parameter: Parameter, given: Values) -> Floats:
    """Rising, each once. Ranges include both ends. Unless whole, they are on a log scale."""
    try:
        if isinstance(given, str):
            items: Iterable[float] = (v for part in given.split(",") for v in _run(parameter, part))
        else:
            items = given if isinstance(given, Iterable) else [given]
        values = np.array([float(item) for item in islice(items, MAX_VALUES + 1)])
    except (TypeError, ValueError, OverflowError):
        values = np.empty(0)
    if len(values) > MAX_VALUES:
        raise FitlineError(f"{parameter.flag} takes at most {MAX_VALUES:,} values. Give fewer.")
    allowed = (values >= 1) & (values == values.round()) if parameter.is_whole else values >= 0
    if not (len(values) and np.isfinite(values).all() and allowed.all()):
        forms = _WHOLE_FORMS if parameter.is_whole else _OTHER_FORMS
        raise FitlineError(f"{parameter.flag} needs {forms}, not {quoted(str(given))}.")
    return np.unique(values)


def _run(parameter: Parameter, text: str) -> Iterable[float]:
    """A third number is the step, or on a log scale how many values to take."""
    numbers = text.replace("..", ":").split(":")
    if len(numbers) == 1:
        return [float(text)]
    low, high, *third = map(int if parameter.is_whole else float, numbers)
    if len(third) > 1 or not (0 < low <= high < math.inf and min(third, default=1) >= 1):
        raise ValueError(text)
    if parameter.is_whole:
        return range(int(low), int(high) + 1, *map(int, third))
    count = int(min(third[0], MAX_VALUES + 1)) if third else _VALUES_IN_A_RANGE
    return map(float, np.geomspace(low, high, count))
