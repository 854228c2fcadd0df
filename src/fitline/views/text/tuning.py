"""The screen that `tune` prints, and its JSON."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.models.settings import DEGREE, Parameter
from fitline.tuning.curves import NEAR_BEST, Tuning
from fitline.views.document import Document, Grid, Heading, starred
from fitline.wording import counted, number

_MOST_ROWS = 14


def value_text(parameter: Parameter, value: float) -> str:
    return f"{value:.0f}" if parameter.is_whole else f"{float(f'{value:.3g}'):.10g}"


def setting_text(parameter: Parameter, value: float) -> str:
    return f"{parameter.symbol}{' =' * (parameter is not DEGREE)} {value_text(parameter, value)}"


def exact_values(parameter: Parameter, values: Iterable[float]) -> list[float]:
    return list(map(parameter.exact, values))


def shown_places(parameter: Parameter | None, values: Floats, *always: int) -> list[int]:
    """Few enough values for a screen. Small counts differ most, so they are closer together."""
    count = len(values)
    if count <= _MOST_ROWS + 2:
        return list(range(count))
    spacing = np.geomspace if parameter and parameter.is_whole else np.linspace
    return sorted({*np.round(spacing(1, count, _MOST_ROWS) - 1).astype(int).tolist(), *always})


def tuning_document(tuning: Tuning, validation: str) -> Document:
    parameter, values = tuning.parameter, tuning.values
    places, errors = shown_places(parameter, values, tuning.place), tuning.held_out_mse
    names = (starred(value_text(parameter, values[at]), at == tuning.place) for at in places)
    columns = (map(number, each[places]) for each in (tuning.training_mse, errors))
    rows = list(zip(names, *columns, strict=True))
    some = f"; {len(rows)} of {len(values):,} values, --json has all" * (len(rows) < len(values))
    return [
        Heading(f"Error against {parameter.symbol} ({validation}{some})"),
        Grid([f"  {parameter.symbol}", "Training MSE", "Held-out MSE"], rows),
        " ".join(tuning_sentences(tuning)),
        "This is a tuning score: the rows that gave it also chose the value, so it flatters. "
        "For an honest error use fitline fit, which never scores on rows that it tuned on. "
        f"{parameter.caveat}".rstrip(),
    ]


def tuning_sentences(tuning: Tuning) -> Iterator[str]:
    """The best value, how flat the curve is there, and how far the choice moves."""
    parameter, values, others = tuning.parameter, tuning.values, tuning.other_bests
    lowest, (low, high) = float(tuning.held_out_mse[tuning.place]), tuning.near_best
    text = partial(value_text, parameter)
    yield (
        f"Best: {setting_text(parameter, tuning.best)}, with a held-out MSE of {number(lowest)} "
        f"(RMSE {number(math.sqrt(lowest))})."
    )
    if len(values) == 1:
        return
    if low < high:
        yield f"Anything from {text(low)} to {text(high)} is within {NEAR_BEST:.0%} of that."
    splits = counted(len(others), "other split") if tuning.reshuffled else "single folds"
    if len(set(others)) > 1:
        yield f"On {splits} the best ranges from {text(others.min())} to {text(others.max())}."
    elif len(others):
        yield f"On {splits} the best is always {text(others[0])}."
    smallest = int(parameter.is_whole)
    if tuning.best == values[-1] == low or tuning.best == values[0] == high > smallest:
        yield "That is at the edge of the values tried, so the best may lie beyond."


def tuning_record(tuning: Tuning) -> dict[str, object]:
    parameter = tuning.parameter
    return {
        "model": tuning.model,
        "parameter": parameter.name,
        "values": exact_values(parameter, tuning.values),
        "held_out_mse": tuning.held_out_mse,
        "training_mse": tuning.training_mse,
        "standard_error": tuning.standard_error,
        "best": parameter.exact(tuning.best),
        "near_best": exact_values(parameter, tuning.near_best),
        "best_on_other_splits": exact_values(parameter, tuning.other_bests),
        "score": "tuning score",
    }
