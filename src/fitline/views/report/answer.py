"""The top of the report: what a reader who stops there needs to know."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.comparing.dependence import Giveaway
from fitline.diagnostics.effects import Effect
from fitline.diagnostics.report_data import ReportData
from fitline.diagnostics.standing import standing
from fitline.views.document import Bullets
from fitline.views.report.parts import Headline, SectionContent, Verdict
from fitline.wording import counted, listed, number

CHECK_NAMES = {
    "curvature": "Curvature",
    "spread": "Uneven spread",
    "outliers": "Outliers",
    "influence": "Influential rows",
    "collinearity": "Overlapping columns",
}
_MOST_DESCRIBED = 3
_FEW_ROWS = 50
_YEARS = 1500, 2200
_TURN = 0.25
"""A curve that goes back by this share of its height has a peak or a trough worth naming."""


def answer(report: ReportData) -> SectionContent:
    comparison, best = report.comparison, report.best
    target, score, baseline = comparison.target, best.held_out, comparison.entries.get("mean")
    if score.r2 is None:
        return [f"{target} is the same in every row tested, so there is nothing to predict."]
    miss = f"off by {number(score.mae, 3)} on average"
    if standing(comparison).skill == "none":
        if comparison.entries.keys() == {"mean"}:
            return [f"Always guessing the average of {target} is {miss}. No other model was tried."]
        return [
            f"No model tried here predicts {target} clearly better than always guessing its "
            f"average. On rows that it had not seen, the best was {miss}.",
            "Do not base decisions on the patterns below: they may be chance. Other columns or "
            "more rows could change that.",
        ]
    guess = ""
    if baseline:
        guess = f", against {number(baseline.held_out.mae, 3)} for always guessing the average"
    content: SectionContent = [
        f"Predictions of {target} are {miss}{guess}.",
        *(
            Verdict("flagged", "Too good to be true?", notice)
            for notice in comparison.notices
            if isinstance(notice, Giveaway)
        ),
        _winner(report),
        Headline(number(score.mae, 3), "the average miss"),
        Headline(f"± {number(report.usual_miss, 3)}", "covers 9 in 10 misses"),
        Headline(_share(score.r2), "of the variation explained (R²)"),
    ]
    if report.drivers:
        content += [
            _drivers(report),
            Bullets([effect_sentence(effect) for effect in report.effects[:_MOST_DESCRIBED]]),
        ]
    return [*content, _cautions(report)]


def _winner(report: ReportData) -> str:
    entries, best = report.comparison.entries, report.comparison.best
    among = f"the best of {len(entries)} models" if len(entries) > 1 else "one model"
    title = report.best.predictor.title
    title += f" ({best})" * (best not in title.lower().split())
    sentence = f"They come from {among}, {title}, tested on rows that it had not seen."
    if close := standing(report.comparison).close:
        sentence += f" On this data, {listed(close)} may be just as good."
    return sentence


def _share(share: float) -> str:
    return f"{share:.0%}" if share < 0.99 else f"{share:.1%}" if share < 0.9995 else "> 99.9%"


def _drivers(report: ReportData) -> str:
    first, *others = report.drivers
    if len(report.columns) == 1:
        return f"The only predictor is {first}."
    sentence = f"The column that matters most is {first}"
    sentence += f", followed by {listed(others[:3])}." if others else "."
    if idle := report.idle:
        names = listed(idle) if len(idle) <= 3 else f"{len(idle):,} of the columns"
        sentence += f" Given the rest, the model gains little from {names}."
    return sentence


def effect_sentence(effect: Effect) -> str:
    mean, top, bottom = effect.mean, int(effect.mean.argmax()), int(effect.mean.argmin())
    if not np.ptp(mean):
        return f"The prediction does not change with {effect.label}."
    heights = _rounded(mean)
    if effect.levels:
        return (
            f"The prediction is highest where {effect.label} is {effect.levels[top]} "
            f"({heights[top]}), and lowest where it is {effect.levels[bottom]} ({heights[bottom]})."
        )
    places = _rounded(effect.values)
    if _YEARS[0] < effect.values[0] < effect.values[-1] < _YEARS[1]:
        places = [place.replace(",", "") for place in places]
    sentence = (
        f"As {effect.label} goes from {places[0]} to {places[-1]}, the prediction "
        f"{'rises' if mean[-1] > mean[0] else 'falls'} from {heights[0]} to {heights[-1]}"
    )
    for turn, name, end in (top, "peak", max(mean[[0, -1]])), (bottom, "low", min(mean[[0, -1]])):
        if abs(mean[turn] - end) > _TURN * np.ptp(mean):
            sentence += f", with a {name} of {heights[turn]} near {places[turn]}"
    return f"{sentence}."


def _rounded(values: Floats) -> list[str]:
    """To three digits of their range, however far they all are from zero."""
    decimals = 2 - math.floor(math.log10(np.ptp(values) or 1))
    if abs(decimals) > 8:
        return [number(value, 4) for value in values]
    texts = [f"{round(value, decimals):z,.{max(decimals, 0)}f}" for value in values.tolist()]
    return [text.rstrip("0").rstrip(".") if decimals > 0 else text for text in texts]


def _cautions(report: ReportData) -> str:
    comparison = report.comparison
    sentences = ["These are associations in past data, not proof of cause."]
    if comparison.rows_scored < _FEW_ROWS:
        sentences.append(
            f"With only {counted(comparison.rows_scored, 'row')} to test on, every figure is rough."
        )
    own = [check for check in report.checks if check.model == comparison.best]
    if flagged := dict.fromkeys(CHECK_NAMES[check.kind].lower() for check in own if check.material):
        sentences.append(f"Before relying on the model, see the checks on {listed(list(flagged))}.")
    elif own:
        sentences.append("The checks of its errors found no material problem.")
    return " ".join(sentences)
