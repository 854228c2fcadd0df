"""The top of the report: what a reader who stops there needs to know."""

from collections.abc import Iterator
from functools import partial

from fitline.comparing.dependence import Giveaway
from fitline.diagnostics.report_data import ReportData
from fitline.models import registry
from fitline.views.document import bullets
from fitline.views.figures import fits
from fitline.views.report.drivers import effect_sentence, ranking_sentence
from fitline.views.report.parts import Headline, Picture, SectionContent, Verdict, without_commands
from fitline.views.report.trust import CHECK_NAMES
from fitline.wording import counted, listed, number

_MOST_DESCRIBED = 3
_FEW_ROWS = 50


def answer(report: ReportData) -> SectionContent:
    comparison, best = report.comparison, report.best
    target, score = comparison.target, best.held_out
    miss = f"off by {number(score.mae, 3)} on average"
    if score.r2 is None:
        yield f"{target} is the same in every row tested, so there is nothing to predict."
    elif comparison.entries.keys() == {"mean"}:
        yield f"Always guessing the average of {target} is {miss}. No other model was tried."
    elif report.standing.is_unbeaten_baseline:
        yield (
            f"No model tried here forecasts {target} clearly better than {best.predictor.title}, "
            f"which{_reach(report)} is {miss}.{_ahead(report)}"
        )
        yield from _picture(report)
    elif report.standing.skill == "none":
        yield (
            f"No model tried here predicts {target} clearly better than always guessing its "
            f"average. On rows that it had not seen, the best was {miss}."
        )
        caution = " Trust a coefficient below only as far as its own interval allows."
        has_coefficients = report.equation is not None and comparison.best != "mean"
        yield "Other columns or more rows could change that." + caution * has_coefficients
        yield from _picture(report)
    else:
        yield f"{_subject(report)} are {miss}{_yardstick(report)}."
        for notice in comparison.notices:
            if isinstance(notice, Giveaway):
                yield Verdict("flagged", "Too good to be true?", without_commands(notice))
        yield _winner(report)
        yield Headline(number(score.mae, 3), "the average miss")
        yield Headline(f"± {number(report.usual_miss, 3)}", "covers 9 in 10 misses")
        if score.r2 > 0:
            yield Headline(_share(score.r2), "of the variation explained (R²)")
        if report.drivers:
            yield ranking_sentence(report)
        yield from bullets([effect_sentence(each) for each in report.shapes[:_MOST_DESCRIBED]])
        yield from _picture(report)
        yield " ".join(_cautions(report))


def _reach(report: ReportData) -> str:
    series = report.series
    return f", up to {counted(series.reach, series.step)} ahead," if series else ""


def _subject(report: ReportData) -> str:
    target, subjects = report.comparison.target, report.best.predictor.subjects
    if report.series:
        return f"Forecasts of {target}{_reach(report)}"
    return f"Predictions of {target}" + (f" for a new {subjects.block.source}" if subjects else "")


def _yardstick(report: ReportData) -> str:
    """The best of the guesses that need no model."""
    comparison = report.comparison
    for name, entry in comparison.entries.items():
        if name != comparison.best and (name == "mean" or registry.method(name).is_baseline):
            guess = f"simply taking {entry.predictor.title}"
            guess = "always guessing the average" if name == "mean" else guess
            against = f", against {number(entry.held_out.mae, 3)} for {guess}"
            if entry.held_out.mae < report.best.held_out.mae:
                against += ", whose large misses are worse" * (entry.gap.rmse > 0)
            return against
    return ""


def _winner(report: ReportData) -> str:
    comparison, predictor = report.comparison, report.best.predictor
    entries, best = comparison.entries, comparison.best
    title = predictor.title + f" ({best})" * (best not in predictor.title.lower().split())
    among = f", chosen from {len(entries)} models and" if len(entries) > 1 else ","
    sentence = f"They come from {title}{among} tested on rows that it had not seen."
    if (known := predictor.card.known_subjects) and predictor.subjects:
        sentence += (
            f" For a {predictor.subjects.block.source} that is already in the data, they are off "
            f"by {number(known.mae, 3)}."
        )
    sentence += _ahead(report)
    if close := [name for name in report.standing.close if name not in report.standing.ahead]:
        sentence += f" On this data, {listed(close)} may be just as good."
    return sentence


def _ahead(report: ReportData) -> str:
    if not (ahead := report.standing.ahead):
        return ""
    lowest, own = report.comparison.entries[ahead[0]].held_out, report.best.held_out
    return (
        f" {listed(ahead)} scored better (RMSE {'down to ' * (len(ahead) > 1)}"
        f"{number(lowest.rmse, 3)}, against {number(own.rmse, 3)}), but that could be luck."
    )


def _share(share: float) -> str:
    return f"{share:.0%}" if share < 0.99 else f"{share:.1%}" if share < 0.9995 else "> 99.9%"


def _picture(report: ReportData) -> SectionContent:
    """A series with its forecasts, or a lone predictor with its curve."""
    target = report.comparison.target
    if series := report.series:
        which = f" It is the largest of {series.count:,} series." * (series.count > 1)
        which += " It is drawn from a sample of the rows." * series.is_sample
        which += " Rows that share a time are averaged." * series.is_averaged
        yield Picture(
            f"{target} in time{f' ({series.which})' if series.which else ''}",
            "Each forecast starts at a dashed line, and learned only from the rows before "
            f"it.{which}",
            f"Line chart of {target} by {series.times.name}, with held-out forecasts of "
            f"{counted(len(series.forecasts), 'period')}.",
            partial(fits.forecasts, found=series),
            is_wide=True,
        )
    elif (shown := report.main_pairs) and len(report.comparison.features) == 1:
        traced = report.shapes[0]
        if traced.effect.label == shown.x.name and not traced.effect.is_date:
            reading = "The dots are the rows, and the line is what the model predicts."
            draw = partial(fits.fitted_curve, pairs=shown, found=traced.effect)
            title = f"{target} by {shown.x.name}"
            yield Picture(title, reading, effect_sentence(traced), draw, is_wide=True)


def _cautions(report: ReportData) -> Iterator[str]:
    if report.series and not report.shapes:
        yield "Forecasts assume that the series goes on as it has."
    else:
        yield "These are associations in past data, not proof of cause."
    if report.series and report.drivers:
        yield "The errors hold only if the drivers are known for the time forecast."
    if report.standing.skill == "unsure":
        yield "The lead over guessing the average is too uneven to rule out luck."
    elif report.standing.skill == "slight":
        yield "The model is only slightly better than guessing the average."
    if (rows := report.comparison.rows_scored) < _FEW_ROWS:
        yield f"With only {counted(rows, 'row')} to test on, every figure is rough."
    own = report.checks_of(report.best)
    if flagged := dict.fromkeys(CHECK_NAMES[check.kind].lower() for check in own if check.material):
        yield f"Before relying on the model, see the checks on {listed(list(flagged))}."
    elif own:
        yield "The checks below found no clear problem in this model."
