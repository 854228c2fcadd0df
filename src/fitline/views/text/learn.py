"""How a model that learns online is doing, beside the running mean."""

from collections.abc import Iterator

from fitline.evaluation.metrics import Errors
from fitline.online.learner import Learning
from fitline.online.run import Learned
from fitline.predicting.model import Predictor
from fitline.tables.design.design import Design
from fitline.views.document import Document, Grid, Heading
from fitline.views.text.model import METRIC_NAMES, equation_lines, metric_cells, model_record
from fitline.wording import counted, listed, number

_MOST_TERMS = 12


def status_line(learning: Learning) -> str:
    line, lately = counted(learning.used, "row"), learning.recent_scores()
    if lately.count:
        model, mean, recent, recent_mean = (
            number(scores.metrics(which).rmse)
            for scores in (learning.scores, lately)
            for which in (0, 1)
        )
        line += f": RMSE {model} (running mean {mean}), lately {recent} ({recent_mean})"
    return line + (f", {counted(learning.bad, 'bad line')}" if learning.bad else "")


def learned_document(learned: Learned, predictor: Predictor) -> Document:
    learning, target = learned.learning, predictor.card.target
    rows = counted(learning.used, "row")
    if learned.used_before:
        rows += f" ({learning.used - learned.used_before:,} of them new)"
    fading = f" A row counts half after {learning.half_life:,g} more." if learning.half_life else ""
    sources = listed(predictor.design.sources) or "no column yet"
    document: Document = [
        f"Learned {target} from {sources} on {rows}, by {predictor.title}.{fading}"
    ]
    lately = learning.recent_scores()
    if lately.count:
        spans = {"All": learning.scores, f"Last {lately.count:,}": lately}
        cells = [
            [span, name, *metric_cells(scores.metrics(which))]
            for span, scores in spans.items()
            for which, name in enumerate([learning.model_name, "running mean"])
        ]
        document += [
            Heading("Error on each row, predicted before it was learned"),
            Grid(["Rows", "Model", *METRIC_NAMES], cells, left=(0, 1)),
        ]
    if equation := predictor.equation:
        terms = zip(predictor.design.names, _spreads(predictor.design), strict=True)
        sizes = {name: abs(equation.coefficients.get(name, 0)) * spread for name, spread in terms}
        document += [Heading("Its equation"), equation_lines(predictor, 4, _MOST_TERMS, sizes)]
    return document


def _spreads(design: Design) -> Iterator[float]:
    """Rough standard deviations of the columns, to tell which terms matter."""
    for column, block in enumerate(design.owners):
        is_level, width = block.kind == "levels", (block.high - block.low) * (column < block.stop)
        yield design.defaults[column] ** 0.5 if is_level else width / 6


def learned_record(learned: Learned, predictor: Predictor) -> dict[str, object]:
    learning, record = learned.learning, model_record(predictor)
    return {
        "target": predictor.card.target,
        "features": predictor.design.sources,
        "model": learning.model_name,
        "rows": {
            "read": learning.used + learning.bad,
            "used": learning.used,
            "bad": learning.bad,
            "new": learning.used - learned.used_before,
        },
        "running": _scores_record(learning.scores),
        "recent": _scores_record(learning.recent_scores()),
        **{key: record[key] for key in ("settings", "intercept", "coefficients")},
        "interrupted": learned.interrupted,
    }


def _scores_record(e: Errors) -> dict[str, object] | None:
    return {"rows": e.count, "model": e.metrics(0), "mean": e.metrics(1)} if e.count else None
