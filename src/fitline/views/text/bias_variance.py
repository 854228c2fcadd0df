"""The screen that `bias-variance` prints, and its JSON."""

import math
from collections.abc import Iterator

from fitline.tuning.bias_variance import Alternative, BiasVariance
from fitline.views.document import Document, Grid, Heading, starred
from fitline.views.text.tuning import exact_values, setting_text, shown_places, value_text
from fitline.wording import counted, listed, number

_WORTH_MORE_ROWS = 0.05
_MEANINGS = {
    "underfitting": ": it is too rigid for the pattern",
    "overfitting": ": it follows the noise of its training rows",
}


def bias_variance_document(found: BiasVariance) -> Document:
    parts, parameter, curve = found.decomposition, found.parameter, found.learning
    columns = {"Bias² + noise": parts.bias_and_noise}
    if parts.bias_squared is not None:
        columns = {"Bias²": parts.bias_squared, "Noise": parts.bias_and_noise - parts.bias_squared}
    columns |= {"Variance": parts.variance, "Total": parts.total}
    rows = []
    for place in shown_places(parameter, found.values, found.current, int(parts.total.argmin())):
        name = value_text(parameter, found.values[place]) if parameter else found.model
        cells = (_cell(column[place]) for column in columns.values())
        rows.append([starred(name, place == found.current), *cells])
    points = zip(curve.rows, curve.training_mse, curve.held_out_mse, strict=True)
    return [
        " ".join(verdict_sentences(found)),
        Heading(
            f"Squared error on unseen rows, over {parts.refits:,} refits on "
            f"{counted(parts.rows, 'row')} each"
        ),
        Grid([f"  {parameter.symbol if parameter else 'Model'}", *columns], rows),
        Heading(f"Learning curve of {_subject(found)}"),
        Grid(
            ["Training rows", "Training MSE", "Held-out MSE"],
            [[f"{size:,}", number(seen, 3), number(unseen, 3)] for size, seen, unseen in points],
            left=(),
        ),
    ]


def _cell(value: float) -> str:
    return "too noisy" if math.isnan(value) else number(value, 3)


def verdict_sentences(found: BiasVariance) -> Iterator[str]:
    """The verdict, the evidence for it, and the remedy."""
    yield f"Verdict: {_subject(found)} is {found.verdict}{_MEANINGS.get(found.verdict, '')}."
    if not found.better:
        error = number(found.held_out_mse[found.current], 3)
        yield f"Nothing tried does clearly better than its held-out MSE of {error}."
    yield from (*evidence_sentences(found), remedy(found))


def evidence_sentences(found: BiasVariance) -> Iterator[str]:
    parts, place = found.decomposition, found.current
    if others := [f"{_name(found, b)} gets {number(b.held_out_mse, 3)}" for b in found.better]:
        yield f"Its held-out MSE is {number(found.held_out_mse[place], 3)}, where {listed(others)}."
    if (total := parts.total[place]) > 0:
        rows, share = counted(parts.rows, "row"), parts.variance[place] / total
        yield f"Refitted on {rows} at a time, it owes {share:.0%} of its error to variance."


def remedy(found: BiasVariance) -> str:
    if not found.better:
        return more_rows_sentence(found)
    option = " or, better, ".join(_option(found, other) for other in found.better)
    if found.verdict == "overfitting":
        return f"Use {option}, or bring more rows or fewer columns."
    return f"Use {option}{'; more rows will not help' * (_still_falls(found) is False)}."


def _still_falls(found: BiasVariance) -> bool | None:
    """`None` where the learning curve cannot say what more rows would do."""
    errors = found.learning.held_out_mse
    if len(errors) < 3 or found.in_time_order:
        return None
    return bool(errors[-1] < errors[-3] * (1 - _WORTH_MORE_ROWS))


def more_rows_sentence(found: BiasVariance) -> str:
    if found.in_time_order:
        return "The learning curve thins the same periods, so it says nothing of a longer history."
    if (falls := _still_falls(found)) is None:
        return "There are too few rows to tell whether more would help."
    more = f"more rows than the {found.rows:,} sampled" if found.is_sample else "more rows"
    if falls:
        return f"The learning curve is still falling, so {more} would help."
    return (
        f"{more.capitalize()} would add little; a lower error needs new columns or another model."
    )


def _name(found: BiasVariance, other: Alternative) -> str:
    if other.value is None or not found.parameter:
        return other.model + ", with all its settings tuned," * (other.model == found.model)
    return setting_text(found.parameter, other.value)


def _option(found: BiasVariance, other: Alternative) -> str:
    if other.value is None or not found.parameter:
        return f"{'fitline fit ' * (other.model == found.model)}--model {other.model}"
    return f"{found.parameter.flag} {value_text(found.parameter, other.value)}"


def _subject(found: BiasVariance) -> str:
    if not found.parameter:
        return found.model
    return f"{found.model} at {setting_text(found.parameter, found.values[found.current])}"


def bias_variance_record(found: BiasVariance) -> dict[str, object]:
    parts = found.decomposition
    values = exact_values(found.parameter, found.values) if found.parameter else [None]
    return {
        "model": found.model,
        "parameter": found.parameter and found.parameter.name,
        "values": values,
        "current": values[found.current],
        "bias_squared_plus_noise": parts.bias_and_noise,
        "bias_squared": parts.bias_squared,
        "noise": parts.noise,
        "variance": parts.variance,
        "total": parts.total,
        "refits": {"count": parts.refits, "rows": parts.rows},
        "held_out_mse": found.held_out_mse,
        "learning_curve": found.learning,
        "verdict": found.verdict,
        "better": found.better,
        "remedy": remedy(found),
    }
