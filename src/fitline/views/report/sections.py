"""The body of the report, section by section."""

from functools import partial

from fitline.diagnostics import pairs
from fitline.diagnostics.report_data import ReportData
from fitline.models import registry
from fitline.tables.overview import column_facts
from fitline.tuning.curves import Tuning
from fitline.views.document import Bullets, Document, Grid, Heading
from fitline.views.figures import curves, drivers, fits, parts, points
from fitline.views.figures.canvas import MOST_ROWS
from fitline.views.report.answer import CHECK_NAMES, answer, effect_sentence
from fitline.views.report.parts import Folded, Picture, Section, SectionContent, Verdict
from fitline.views.report.recipe import recipe
from fitline.views.text.bias_variance import verdict_sentences
from fitline.views.text.comparison import (
    equation_entry,
    explanation,
    introduction,
    ranking_grid,
    verdict,
)
from fitline.views.text.describe import column_grids
from fitline.views.text.model import settings_text
from fitline.views.text.parts import shape
from fitline.views.text.tuning import setting_text, tuning_sentences
from fitline.wording import listed, number

_OPEN_COLUMNS, _FOLDED_COLUMNS = 10, 500
_OPEN_TERMS = 25
_PLOTTED_COLUMNS = 3
_PLOTTED_PARTS = 6


def sections(report: ReportData) -> list[Section]:
    return [
        Section("The answer", answer(report)),
        Section("The data", _data(report)),
        Section("Model comparison", _comparison(report)),
        Section("Tuning", _tuning(report)),
        Section("Drivers", _drivers(report)),
        Section("Checks", _checks(report)),
        Section("Bias and variance", _bias_variance(report)),
        Section("How to reproduce this", recipe(report.comparison)),
    ]


def _data(report: ReportData) -> SectionContent:
    comparison, target = report.comparison, report.comparison.target
    names = [target, *report.columns]
    opened = len(names) if len(names) < _OPEN_COLUMNS * 1.5 else _OPEN_COLUMNS + 1
    content: SectionContent = [introduction(comparison), *_column_grids(report, names[:opened])]
    if others := names[opened:][:_FOLDED_COLUMNS]:
        content += [
            f"Those are the target and the {_OPEN_COLUMNS} columns that matter most.",
            Folded(f"The next {len(others)} columns", _column_grids(report, others)),
        ]
    values, profile = (
        pairs.Variable(target, comparison.dataset.sample.y),
        comparison.profiles[target],
    )
    content.append(
        Picture(
            f"Distribution of {target}",
            "Taller bars are more common values. Those far from the rest are hard to predict.",
            f"Histogram of {target}, from {number(profile.min, 3)} to {number(profile.max, 3)}.",
            partial(points.distribution, values=values, total=comparison.rows_used),
        )
    )
    for shown in report.target_pairs[:_PLOTTED_COLUMNS]:
        reading = (
            "Each line covers the rows of one level. The less they overlap, the more it tells."
            if shown.x.levels
            else "The line follows the average. Where it is flat, the column alone tells little."
        )
        content.append(_against(f"{target} by {shown.x.name}", reading, shown))
    if comparison.notices:
        content += [Heading("Notes on reading and fitting"), Bullets(comparison.notices)]
    return content


def _column_grids(report: ReportData, names: list[str]) -> Document:
    facts = [column_facts(report.comparison.profiles[name]) for name in names]
    return [_without(p, "Role", "SD") for p in column_grids(facts) if isinstance(p, Grid)]


def _without(grid: Grid, *names: str) -> Grid:
    """Narrow enough for a phone."""
    kept = [column for column, name in enumerate(grid.header) if name not in names]
    header, *rows = ([row[column] for column in kept] for row in [grid.header, *grid.rows])
    return Grid(header, rows, tuple(kept.index(c) for c in grid.left if c in kept))


def _against(title: str, reading: str, shown: pairs.Pairs, residuals: bool = False) -> Picture:
    kind = "Median and spread" if shown.x.levels else "Scatter plot"
    alt = f"{kind} of {shown.y.name} by {shown.x.name}, over {len(shown):,} rows."
    draw = partial(points.against, pairs=shown, residuals=residuals)
    return Picture(title, reading, alt, draw, len(shown.x.levels))


def _numeric_pairs(report: ReportData) -> pairs.Pairs | None:
    return next((each for each in report.target_pairs if not each.x.levels), None)


def _comparison(report: ReportData) -> SectionContent:
    comparison, target = report.comparison, report.comparison.target
    entries = comparison.entries
    scores = [f"{name} {number(entry.held_out.rmse, 3)}" for name, entry in entries.items()]
    names = [
        f"{name}: {entry.predictor.title}. {settings_text(entry.predictor.settings)}"
        for name, entry in entries.items()
    ]
    content: SectionContent = [
        f"Every model was scored on rows that it had not learned from ({comparison.validation}). "
        + verdict(comparison),
        _without(ranking_grid(comparison), "Settings"),
        f"The star marks the pick. MAE is the average miss and RMSE an average that weighs large "
        f"misses more, both in the units of {target}; Largest is the worst miss. R² is 1 for "
        "perfect predictions and 0 for guessing the average.",
        Bullets(names),
        Picture(
            "Error of each model",
            "Shorter is better. A diamond far left of its bar's end marks a model that does much "
            "better on rows it has seen than on new ones.",
            f"Bar chart of held-out RMSE: {', '.join(scores)}.",
            partial(drivers.models, comparison=comparison),
        ),
    ]
    if shown := _numeric_pairs(report):
        others = len(comparison.dataset.plan.splits) - 1
        content.append(
            Picture(
                "Rows to learn from, and rows to test on",
                "Models learn from the dots and are scored on the triangles."
                + f" This is one of {others + 1} such splits." * bool(others),
                f"Scatter plot of {target} by {shown.x.name}, with held-out rows marked.",
                partial(points.split, pairs=shown),
            )
        )
    return content


def _tuning(report: ReportData) -> SectionContent:
    if not report.tunings:
        return ["No model here has a setting to vary, such as kNN's k or a penalty's λ."]
    content: SectionContent = [
        "A setting makes a model smoother or more flexible. These curves show how much it matters. "
        "The comparison chose its settings from training rows alone, so they can differ from the "
        "best here, and its scores are the ones to quote.",
    ]
    for found in report.tunings:
        content += _tuning_text(report, found)
        content.append(
            Picture(
                f"{found.model}: error by {found.parameter.symbol}",
                "The low point of the solid line is best. Where the dashed line is far below it, "
                "the model is memorising its rows.",
                f"Held-out and training error of {found.model}; the best is "
                f"{setting_text(found.parameter, found.best)}.",
                partial(curves.tuning, curve=found),
            )
        )
        if found.coefficients:
            content.append(
                Picture(
                    f"{found.model}: coefficients by {found.parameter.symbol}",
                    "The penalty pulls coefficients towards zero. Those that hold out longest "
                    "carry the most signal.",
                    f"Paths of {len(found.coefficients):,} coefficients as the penalty grows.",
                    partial(curves.paths, curve=found),
                )
            )
        elif found.parameter.counts_rows and report.neighbor_fits:
            shown, by_k = report.neighbor_fits
            content.append(
                Picture(
                    f"What k does, on {shown.x.name} alone",
                    "A small k chases every row. A large k is smooth, and nears the mean.",
                    f"kNN fits of {shown.y.name} on {shown.x.name}, with a line and the mean.",
                    partial(fits.neighbors, pairs=shown, found=by_k),
                )
            )
    return content


def _tuning_text(report: ReportData, found: Tuning) -> SectionContent:
    sentences, entry = tuning_sentences(found), report.comparison.entries.get(found.model)
    if entry and entry.predictor.settings.keys() & {"scales", "weighting"}:
        sentences.append("This is plain kNN; in the comparison it also weighs columns or rows.")
    return [
        Heading(f"{found.model}: {found.parameter.symbol}, {found.parameter.meaning}"),
        " ".join(sentences),
    ]


def _drivers(report: ReportData) -> SectionContent:
    comparison, target, ranked = report.comparison, report.comparison.target, report.importances
    if not ranked:
        return list(explanation(comparison))
    content: SectionContent = [
        f"What the {comparison.best} model makes of each column. Columns that overlap share their "
        "credit, so a low rank does not show that a column is unrelated to the target.",
        Picture(
            "Which columns matter",
            "A bar is how much worse the predictions get when that column is shuffled. If its "
            "line reaches zero, the column may not matter.",
            f"Bar chart of importance, in falling order: {listed(report.columns)}.",
            partial(drivers.importance, found=ranked),
            min(len(ranked), MOST_ROWS),
        ),
    ]
    if report.slopes:
        name, slopes = report.slopes
        content.append(
            Picture(
                f"Straight-line effects ({name})",
                f"Right of zero goes with higher {target}, for a typical step (one standard "
                "deviation) with the others fixed. A line across zero leaves the sign open.",
                f"The largest standardised coefficients of {registry.method(name).title}.",
                partial(drivers.coefficients, slopes=slopes),
                min(len(slopes.names), MOST_ROWS),
            )
        )
    content += [
        Picture(
            f"Effect of {effect.label}",
            f"The average prediction with {effect.label} set to each value and all else as it is."
            + " A band shows how the slope differs between rows." * drivers.has_band(effect),
            effect_sentence(effect),
            partial(drivers.effect, found=effect, target=target),
            len(effect.levels or ()),
        )
        for effect in report.effects
    ]
    equation = report.best.predictor.equation
    if equation and sum(map(bool, equation.coefficients.values())) > _OPEN_TERMS:
        return [*content, Folded("The equation, and what it says", explanation(comparison))]
    return [*content, *explanation(comparison), *_parts(report)]


def _parts(report: ReportData) -> SectionContent:
    """The largest curves of the model whose equation is shown, if it has any."""
    entry = equation_entry(report.comparison)
    if not (entry and (equation := entry.predictor.equation)):
        return []
    response = equation.response.replace("{}", report.comparison.target)
    return [
        Picture(
            f"{entry.predictor.card.name}: {part.name}",
            f"What the two add to {response} together, beyond their own parts. Where few rows lie, "
            "it is a guess."
            if len(part.axes) > 1
            else f"What it adds to {response}, whatever the other columns hold. The band shows how "
            "sure that is.",
            f"The part {part.name} ({shape(part)}), of size {number(part.size, 3)}.",
            partial(parts.part, found=part, response=response),
            parts.rows_of(part),
        )
        for part in equation.parts[:_PLOTTED_PARTS]
    ]


def _checks(report: ReportData) -> SectionContent:
    comparison, target = report.comparison, report.comparison.target
    predicted = report.predicted
    residuals = pairs.residual_pairs(predicted)
    content: SectionContent = [
        "A residual is the actual value less the predicted one. A sound model leaves residuals "
        "with no pattern.",
        *_verdicts(report),
        Picture(
            "Actual against predicted",
            "Each row was predicted without being seen. Above the line the prediction was too "
            "low, and below it too high.",
            f"Scatter plot of actual against predicted {target}, with a diagonal.",
            partial(points.predictions, pairs=predicted),
        ),
        _against(
            "Residuals by prediction",
            "Look for an even band around zero. A bend is a missed pattern; a funnel means that "
            "some predictions are less sure than others.",
            residuals,
            residuals=True,
        ),
    ]
    for column, shown in report.residuals_by.items():
        if len(shown):
            reading = f"A drift away from zero shows where the model has {column} wrong."
            content.append(_against(f"Residuals by {column}", reading, shown, residuals=True))
    content.append(
        Picture(
            "Shape of the residuals (Q-Q plot)",
            "Points on the line follow a bell curve. Ends that peel away from it show that large "
            "misses are more common, or rarer, than that.",
            "Quantiles of the residuals against those of a normal distribution.",
            partial(points.quantiles, found=report.quantiles, pairs=residuals),
        )
    )
    if report.leverage:
        content.append(
            Picture(
                "Rows that pull on a straight-line fit",
                "A row far to the right is unusual, and one far from zero is badly fitted. One "
                "that is both can move the line, so check it for errors.",
                "Scatter plot of studentised residuals against leverage, naming the most "
                "influential rows.",
                partial(drivers.leverage, found=report.leverage, total=comparison.rows_used),
            )
        )
    return content


def _verdicts(report: ReportData) -> list[Verdict]:
    """A fault of some other model is no reason to doubt the pick."""
    verdicts = []
    for check in report.checks:
        name, text = CHECK_NAMES[check.kind], f"{check.finding} {check.remedy}"
        if not check.material:
            verdicts.append(Verdict("fine", f"{name}: fine.", text))
        elif check.model == report.comparison.best:
            verdicts.append(Verdict("flagged", f"{name}: take care.", text))
        else:
            verdicts.append(
                Verdict("aside", f"{name}: concerns {check.model}, not the pick.", text)
            )
    return sorted(verdicts, key=lambda verdict: verdict.kind != "flagged")


def _bias_variance(report: ReportData) -> SectionContent:
    found, best = report.bias_variance, report.comparison.best
    if isinstance(found, str):
        return [found]
    opening = (
        "Bias is error from a model too rigid for the pattern. Variance is error from one so "
        "flexible that it follows the accidents of its rows. Noise is what no model can predict."
    )
    sentences = verdict_sentences(found)
    if found.model != best:
        sentences.pop()  # The remedy would be to use the model that was picked.
        opening += (
            f" Telling them apart takes many refits, which are slow for {best} on a table of this "
            f"size, so this section examines {registry.method(found.model).title}."
        )
    parts, learning, place = found.decomposition, found.learning, found.current
    return [
        opening,
        " ".join(sentences),
        Picture(
            f"Where the error of {found.model} comes from",
            "Variance shrinks with more rows or a smoother model. Bias needs a more flexible "
            "model, and noise needs better columns.",
            f"Squared error in two parts: bias and noise {number(parts.bias_and_noise[place], 3)}, "
            f"variance {number(parts.variance[place], 3)}.",
            partial(curves.bias_variance, found=found),
        ),
        Picture(
            "Would more rows help? (learning curve)",
            "If the solid line is still falling at the right edge, more rows would help. If the "
            "two lines have met, they would not.",
            f"Held-out error goes from {number(learning.held_out_mse[0], 3)} with "
            f"{learning.rows[0]:,} rows to {number(learning.held_out_mse[-1], 3)} with "
            f"{learning.rows[-1]:,}.",
            partial(curves.learning, curve=learning),
        ),
    ]
