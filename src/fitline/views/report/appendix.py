"""For the analyst: every model's score, the tuning of those that matter, and the data."""

from functools import partial

from fitline.diagnostics.report_data import ReportData
from fitline.tables.overview import ColumnFacts
from fitline.views.document import Bullets, Document, Grid, Heading
from fitline.views.figures import curves
from fitline.views.report.drivers import coefficient_table
from fitline.views.report.parts import Folded, Picture, SectionContent, reader_bullets
from fitline.views.report.recipe import recipe
from fitline.views.text.bias_variance import evidence_sentences, more_rows_sentence
from fitline.views.text.comparison import introduction, ranking_grid, verdict
from fitline.views.text.describe import column_grids
from fitline.views.text.model import settings_text
from fitline.views.text.tuning import setting_text, tuning_sentences
from fitline.wording import counted, number

_OPEN_COLUMNS = 12


def appendix(report: ReportData) -> SectionContent:
    for section in _comparison, _tuning, _bias_variance, _data:
        yield from section(report)
    yield Heading("How this was made")
    yield from recipe(report.comparison)


def _comparison(report: ReportData) -> SectionContent:
    comparison, entries = report.comparison, report.comparison.entries
    names = [
        f"{name}: {entry.predictor.title}. {settings_text(entry.predictor.settings)}"
        for name, entry in entries.items()
    ]
    yield Heading("Model comparison")
    yield verdict(comparison, report.standing)
    yield _without(ranking_grid(comparison), "Settings")
    yield (
        f"The star marks the pick. MAE is the average miss and RMSE an average that weighs large "
        f"misses more, both in the units of {comparison.target}; Largest is the worst miss. R² is "
        "1 for perfect predictions, and 0 for guessing the average of the rows tested."
    )
    yield Folded("What each model is", [Bullets(names)])
    for name, entry in entries.items():
        if entry is not report.equation and (table := coefficient_table(entry)):
            yield Folded(f"The coefficients of {name}, with their intervals", table)


def _tuning(report: ReportData) -> SectionContent:
    for found in report.tunings:
        model, parameter, sentences = found.model, found.parameter, [*tuning_sentences(found)]
        if "weighting" in report.comparison.entries[model].predictor.settings:
            sentences.append("This is plain kNN; in the comparison, nearer rows count for more.")
        yield Heading(f"Tuning {model}: {parameter.symbol}, {parameter.meaning}")
        yield (
            f"{' '.join(sentences)} The comparison chose from training rows alone, so its setting "
            "can differ, and its score is the one to quote."
        )
        yield Picture(
            f"{model}: error by {parameter.symbol}",
            "The low point of the solid line is best. Where the dashed line is far below it, "
            "the model is memorising its rows.",
            f"Held-out and training error of {model}; the best is "
            f"{setting_text(parameter, found.best)}.",
            partial(curves.tuning, curve=found),
        )


def _bias_variance(report: ReportData) -> SectionContent:
    """On a timeline, the training error is no forecast's, and fewer rows are no shorter history."""
    best, found = report.best, report.bias_variance
    if report.comparison.dataset.plan.in_time_order or not report.predicted:
        return
    text = (
        f"The RMSE of {report.comparison.best} is {number(best.training.rmse)} on the rows that it "
        f"learned from, and {number(best.held_out.rmse)} on others. Following the accidents of its "
        "rows (variance) widens that gap; being too rigid (bias) and noise raise both."
    )
    evidence = [*evidence_sentences(found), more_rows_sentence(found)] if found else []
    yield from (Heading("Bias and variance"), " ".join([text, *evidence]))
    if found and len((learning := found.learning).rows) > 2:
        yield Picture(
            "Would more rows help? (learning curve)",
            "If the solid line is still falling at the right edge, more rows would help. If "
            "the two lines have met, they would not.",
            f"Held-out error goes from {number(learning.held_out_mse[0], 3)} with "
            f"{learning.rows[0]:,} rows to {number(learning.held_out_mse[-1], 3)} with "
            f"{learning.rows[-1]:,}.",
            partial(curves.learning, curve=learning),
        )


def _data(report: ReportData) -> SectionContent:
    yield from (Heading("The data"), introduction(report.comparison))
    yield from _column_grids(report.columns[:_OPEN_COLUMNS])
    if others := report.columns[_OPEN_COLUMNS:]:
        yield Folded(f"The next {counted(len(others), 'column')}", _column_grids(others))
    if notices := reader_bullets(report.comparison.notices):
        yield from (Heading("Notes on reading and fitting"), *notices)


def _column_grids(facts: list[ColumnFacts]) -> Document:
    return [_without(p, "Role", "SD") for p in column_grids(facts) if isinstance(p, Grid)]


def _without(grid: Grid, *names: str) -> Grid:
    """Narrow enough for a phone."""
    kept = [column for column, name in enumerate(grid.header) if name not in names]
    header, *rows = ([row[column] for column in kept] for row in [grid.header, *grid.rows])
    return Grid(header, rows, tuple(kept.index(c) for c in grid.left if c in kept))
