"""One model: its equation, its coefficient table, its settings and its scores."""

from collections.abc import Mapping

from fitline.evaluation.metrics import Metrics
from fitline.models.method import Chosen
from fitline.predicting.model import Predictor
from fitline.predicting.prediction import Score
from fitline.views.document import Document, Grid, Heading, Lines, bullets
from fitline.views.text.inference import inference_document, inference_record
from fitline.views.text.parts import parts_document
from fitline.wording import counted, listed, number

METRIC_NAMES = ("RMSE", "MAE", "Largest", "R²")
_LINE_WIDTH = 90
_ROUNDING = 1e-10
_SYMBOLS = {"lambda": "λ"}


def metric_cells(metrics: Metrics) -> list[str]:
    r2 = metrics.r2
    share = number(r2, 3) if r2 is None or r2 < -100 else f"{r2:z.3f}"
    return [number(metrics.rmse), number(metrics.mae), number(metrics.max_error), share]


def settings_text(settings: Chosen, width: int = 100) -> str:
    """Those that fit in `width`; the JSON has them all."""
    shown = [
        f"{_SYMBOLS.get(name, name)} = {f'{value:.3g}' if isinstance(value, float) else value}"
        for name, value in settings.items()
        if value is not None and not isinstance(value, dict)
    ]
    while len(", ".join(shown)) > width and len(shown) > 2:
        shown[-2:] = ["…"]
    return ", ".join(shown)


def equation_lines(
    model: Predictor, digits: int, most: int = 0, sizes: Mapping[str, float] | None = None
) -> Lines:
    """With `most`, only that many terms: those of the largest `sizes`, or else the first."""
    equation = model.equation
    assert equation
    terms = {name: value for name, value in equation.coefficients.items() if value}
    shown = list(terms)
    if most and len(terms) > most + 1:
        size = {name: (sizes or {}).get(name, 0) for name in terms}
        least = _ROUNDING * max(size.values())  # An exact fit leaves crumbs in the other terms.
        shown = sorted((n for n in terms if size[n] >= least), key=lambda n: -size[n])[:most]
    start = f"{model.response} = {number(equation.intercept, digits)}"
    parts = [
        f"{'-' if terms[name] < 0 else '+'} {number(abs(terms[name]), digits)} × {name}"
        for name in shown
    ]
    if len(shown) < len(terms):
        kind = "smaller term" if sizes else "more term"
        parts.append(f"+ {counted(len(terms) - len(shown), kind)}")
    if equation.parts:
        parts.append(f"+ {counted(len(equation.parts), 'part')}")
    line = " ".join([start, *parts])
    lines = [line] if len(line) <= _LINE_WIDTH else [start, *(f"    {p}" for p in parts)]
    ends = {"floor": equation.floor, "ceiling": equation.ceiling}
    if equation.response != "{}" and not equation.ceiling:
        ends = {}  # The way back from a log or a root stays above zero.
    limits = [f"a {name} of {end:g}" for name, end in ends.items() if end is not None]
    if limits and parts:
        lines.append(f"    with {' and '.join(limits)}")
    return Lines(lines)


def model_document(predictor: Predictor) -> Document:
    card, equation = predictor.card, predictor.equation
    document: Document = [
        f"The model {card.name} ({predictor.title}) predicts {card.target} from "
        f"{listed(predictor.design.sources)}. It learned from {counted(card.rows, 'row')}"
        f"{f', weighted by {card.weights}' if card.weights else ''}."
    ]
    if card.formula:
        document.append(Lines([card.formula]))
    elif equation:
        document += [equation_lines(predictor, digits=7), *parts_document(predictor)]
    if equation and predictor.subjects and predictor.subjects.effects.any():
        document.append(f"To that, a known {predictor.subjects.block.source} adds its own effect.")
    if inference := predictor.fitted.inference:
        document += [Heading("Coefficients"), *inference_document(inference)]
    if settings := settings_text(predictor.settings):
        document.append(f"Settings: {settings}.")
    document += bullets(card.findings)
    scores = {
        f"Held out ({card.validation})": card.held_out,
        "Known subjects": card.known_subjects,
        "Training": card.training,
    }
    if rows := [[name, *metric_cells(metrics)] for name, metrics in scores.items() if metrics]:
        document += [Heading("Error"), Grid(["Rows", *METRIC_NAMES], rows)]
    return document


def model_record(predictor: Predictor) -> dict[str, object]:
    card, equation = predictor.card, predictor.equation
    inference, sums = predictor.fitted.inference, predictor.fitted.deviances
    return {
        "held_out": card.held_out,
        "known_subjects": card.known_subjects,
        "training": card.training,
        "settings": predictor.settings,
        "formula": card.formula,
        "response": equation and predictor.response,
        "intercept": equation and equation.intercept,
        "coefficients": equation and equation.coefficients,
        "parts": equation and equation.parts,
        "floor": equation and equation.floor,
        "ceiling": equation and equation.ceiling,
        "inference": inference and inference_record(inference),
        "deviance": sums and sums.deviance,
        "null_deviance": sums and sums.null_deviance,
        "findings": card.findings,
    }


def score_document(predictor: Predictor, score: Score) -> Document:
    card = predictor.card
    scores = {"These rows": score.metrics, "Held out when fitted": card.held_out}
    rows = [[name, number(m.mse), *metric_cells(m)] for name, m in scores.items() if m]
    used = counted(score.rows_used, "row")
    return [
        f"{score.origin}: {card.name} predicting {card.target} on {used}.",
        Grid(["", "MSE", *METRIC_NAMES], rows),
    ]
