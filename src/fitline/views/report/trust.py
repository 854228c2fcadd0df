"""How far to trust the answer: how it was tested, and what the checks found."""

from collections.abc import Iterator
from functools import partial

from fitline.diagnostics.report_data import ReportData
from fitline.views.document import Grid, Heading
from fitline.views.figures import drivers, points
from fitline.views.report.parts import Picture, SectionContent, Verdict
from fitline.views.text.model import METRIC_NAMES, metric_cells

CHECK_NAMES = {
    "curvature": "Curvature",
    "spread": "Uneven errors",
    "outliers": "Large misses",
    "influence": "Influential rows",
    "collinearity": "Overlapping columns",
}
_MEANINGS = {
    "curvature": "In some ranges its predictions are steadily too high, and in others too low.",
    "spread": "So the average miss flatters some predictions, and undersells others.",
    "outliers": "Such rows may be mistakes, or cases that no column marks.",
    "influence": "If such a row is a mistake, so is the slope.",
    "collinearity": "That does the predictions no harm, but makes each slope hard to read alone.",
}


def trust(report: ReportData) -> SectionContent:
    yield from (Heading("How it was tested"), _split(report), *_errors(report))
    if verdicts := sorted(_verdicts(report), key=lambda verdict: verdict.kind != "flagged"):
        yield Heading("Checks")
        yield from verdicts
    yield from _pictures(report)


def _split(report: ReportData) -> str:
    comparison = report.comparison
    plan = comparison.dataset.plan
    why = "Each row was dealt on its own, so the errors hold for new rows like these."
    if plan.in_time_order:
        why = "No model saw anything later than what it predicted, as in real forecasting."
    elif not plan.is_shuffled:
        why = "Related rows were held out together, so none could give another away."
    return (
        "The errors quoted are on rows that the model had not learned from: "
        f"{comparison.validation}. {comparison.split_reason or why}"
    )


def _errors(report: ReportData) -> SectionContent:
    predictor = report.best.predictor
    if predictor.subjects and (known := predictor.card.known_subjects):
        subject = predictor.subjects.block.source
        scores = {"new": report.best.held_out, "known": known}
        rows = [[f"A {kind} {subject}", *metric_cells(own)] for kind, own in scores.items()]
        yield Grid(["Predicting for", *METRIC_NAMES], rows)
        own = ", and its own effect is added" * bool(predictor.subjects.effects.any())
        which = "earlier" if report.comparison.known_are_later else "other"
        yield f"For a known {subject}, the model has learned from its {which} rows{own}."


def _verdicts(report: ReportData) -> Iterator[Verdict]:
    """Of the pick and of the equation shown. A fault of another model is no reason for doubt."""
    own = report.checks_of(report.best)
    for check in dict.fromkeys([*own, *report.checks_of(report.equation or report.best)]):
        name, text = CHECK_NAMES[check.kind], f"{check.finding} {_MEANINGS[check.kind]}"
        if not check.material:
            text = f"{check.finding} {check.remedy}".rstrip()
            yield Verdict("fine", f"{name}: no clear problem.", text)
        elif check in own:
            yield Verdict("flagged", f"{name}: take care.", text)
        else:
            yield Verdict("aside", f"{name}: concerns the equation.", text)


def _pictures(report: ReportData) -> SectionContent:
    comparison = report.comparison
    if report.predicted and not report.series:
        yield Picture(
            "Actual against predicted",
            "Each row was predicted without being seen. Above the line the prediction was too "
            "low, and below it too high.",
            f"Scatter plot of actual against predicted {comparison.target}, with a diagonal.",
            partial(points.predictions, pairs=report.predicted),
        )
    if shown := report.residuals:
        kind = "Median and spread" if shown.x.levels else "Scatter plot"
        yield Picture(
            f"Misses (residuals) by {shown.x.name.replace('Predicted ', 'predicted ', 1)}",
            "Look for an even band around zero. A bend is a missed pattern; a funnel means "
            "that some predictions are less sure than others.",
            f"{kind} of {shown.y.name} by {shown.x.name}, over {len(shown):,} rows.",
            partial(points.against, pairs=shown, residuals=True),
            len(shown.x.levels),
        )
    if report.leverage:
        yield Picture(
            "Rows that pull on a straight-line fit",
            "A row far to the right is unusual, and one far from zero is badly fitted. One "
            "that is both can move the line.",
            "Scatter plot of studentised residuals against leverage, naming the most "
            "influential rows.",
            partial(drivers.leverage, found=report.leverage, total=comparison.rows_used),
        )
