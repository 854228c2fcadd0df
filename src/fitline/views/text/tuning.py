"""The screen that `tune` prints, and its JSON."""

import math
from collections.abc import Iterable

import numpy as np

from fitline.arrays import Floats
from fitline.models.settings import DEGREE, Parameter
from fitline.tuning.curves import NEAR_BEST, Tuning
from fitline.views.document import Document, Grid, Heading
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
    best = int(np.searchsorted(values, tuning.best))
    places = shown_places(parameter, values, best)
    rows = [
        [
            f"{'*' if place == best else ' '} {value_text(parameter, values[place])}",
            number(tuning.training_mse[place]),
            number(tuning.held_out_mse[place]),
        ]
        for place in places
    ]
    some = f"; {len(places)} of {len(values):,} values, --json has all" * (
        len(places) < len(values)
    )
    return [
        Heading(f"Error against {parameter.symbol} ({validation}{some})"),
        Grid([f"  {parameter.symbol}", "Training MSE", "Held-out MSE"], rows),
        " ".join(tuning_sentences(tuning)),
        "This is a tuning score: the rows that gave it also chose the value, so it flatters. "
        "For an honest error use fitline fit, which never scores on rows that it tuned on. "
        f"{parameter.caveat}".rstrip(),
    ]


def tuning_sentences(tuning: Tuning) -> list[str]:
    """The best value, how flat the curve is there, and how far the choice moves."""
    parameter, values, others = tuning.parameter, tuning.values, tuning.other_bests
    lowest = float(tuning.held_out_mse[np.searchsorted(values, tuning.best)])

    def span(low: float, high: float) -> str:
        return f"{value_text(parameter, low)} to {value_text(parameter, high)}"

    sentences = [
        f"Best: {setting_text(parameter, tuning.best)}, with a held-out MSE of {number(lowest)} "
        f"(RMSE {number(math.sqrt(lowest))})."
    ]
    if len(values) == 1:
        return sentences
    low, high = tuning.near_best
    if low < high:
        sentences.append(f"Anything from {span(low, high)} is within {NEAR_BEST:.0%} of that.")
    if len(others):
        splits = counted(len(others), "other split") if tuning.reshuffled else "single folds"
        if others.min() < others.max():
            sentences.append(
                f"On {splits} the best ranges from {span(others.min(), others.max())}."
            )
        else:
            sentences.append(f"On {splits} the best is always {value_text(parameter, others[0])}.")
    smallest = int(parameter.is_whole)
    if tuning.best == values[-1] == low or tuning.best == values[0] == high > smallest:
        sentences.append("That is at the edge of the values tried, so the best may lie beyond.")
    return sentences


def tuning_record(tuning: Tuning) -> dict[str, object]:
    parameter = tuning.parameter
    return {
        "model": tuning.model,
        "parameter": parameter.name,
        "values": exact_values(parameter, tuning.values),
        "held_out_mse": tuning.held_out_mse,
        "training_mse": tuning.training_mse,
        "standard_error": tuning.standard_error,
        "best": exact_values(parameter, [tuning.best])[0],
        "near_best": exact_values(parameter, tuning.near_best),
        "best_on_other_splits": exact_values(parameter, tuning.other_bests),
        "score": "tuning score",
    }
