"""The top of the report: what a reader who stops there needs to know."""

import numpy as np

from fitline.views.comparison import beats_the_mean
from fitline.views.document import Bullets
from fitline.views.reporting.parts import Content, Headline
from fitline.wording import counted, listed, number
from fitline.workflow.effects import Effect
from fitline.workflow.review import Review

CHECK_NAMES = {
    "curvature": "Curvature",
    "spread": "Uneven spread",
    "outliers": "Outliers",
    "influence": "Influential rows",
    "collinearity": "Overlapping columns",
}
_MOST_DESCRIBED = 3
_FEW_ROWS = 50
_TURN = 0.25
"""A curve that goes back by this share of its height has a peak or a trough worth naming."""


def answer(review: Review) -> Content:
    comparison, best = review.comparison, review.best
    target, score, baseline = comparison.target, best.held_out, comparison.entries.get("mean")
    if score.r2 is None:
        return [f"{target} is the same in every row tested, so there is nothing to predict."]
    miss = f"off by {number(score.mae, 3)} on average"
    if not beats_the_mean(comparison):
        if comparison.entries.keys() == {"mean"}:
            return [f"Always guessing the average of {target} is {miss}. No other model was tried."]
        return [
            f"No model tried here predicts {target} clearly better than always guessing its "
            f"average. On rows that it had not seen, the best was {miss}.",
            "Do not base decisions on the patterns below: they may be chance. Other columns or "
            "more rows could change that.",
        ]
    count = len(comparison.entries)
    subject = f"The best of {count} models" if count > 1 else "The model"
    against = (
        f", against {number(baseline.held_out.mae, 3)} for always guessing the average"
        if baseline
        else ""
    )
    content: Content = [
        f"{subject} is {best.predictor.title} ({comparison.best}). On rows that it had not "
        f"seen, its predictions of {target} were {miss}{against}.",
        Headline(number(score.mae, 3), "the average miss"),
        Headline(f"± {number(review.usual_miss, 3)}", "covers 9 in 10 misses"),
        Headline(_share(score.r2), "of the variation explained (R²)"),
    ]
    if review.drivers:
        described = [effect for effect in review.effects if np.ptp(effect.mean)]
        content += [
            _drivers(review),
            Bullets([effect_sentence(effect, target) for effect in described[:_MOST_DESCRIBED]]),
        ]
    return [*content, _cautions(review)]


def _share(share: float) -> str:
    return f"{share:.0%}" if share < 0.99 else f"{share:.1%}" if share < 0.9995 else "> 99.9%"


def _drivers(review: Review) -> str:
    first, *others = review.drivers
    if len(review.columns) == 1:
        return f"The only predictor is {first}."
    sentence = f"The column that matters most is {first}"
    sentence += f", followed by {listed(others[:3])}." if others else "."
    if idle := [column for column in review.columns if column not in review.drivers]:
        names = listed(idle) if len(idle) <= 3 else f"the other {len(idle):,} columns"
        if len(idle) <= 3 or len(others) <= 3:
            sentence += (
                f" Given {'these' if others else 'that'}, the model gains little from {names}."
            )
    return sentence


def effect_sentence(effect: Effect, target: str) -> str:
    mean, top, bottom = effect.mean, int(effect.mean.argmax()), int(effect.mean.argmin())
    # Enough digits for the two ends to differ, however far both are from zero.
    digits = int(np.clip(np.log10((abs(mean).max() or 1) / (np.ptp(mean) or np.inf) + 1), 0, 9)) + 3
    heights = [number(height, digits) for height in mean]
    if effect.levels:
        return (
            f"By {effect.label}, predicted {target} is highest for {effect.levels[top]} "
            f"({heights[top]}) and lowest for {effect.levels[bottom]} ({heights[bottom]})."
        )
    places = [_place(value, effect) for value in effect.values]
    sentence = (
        f"As {effect.label} goes from {places[0]} to {places[-1]}, predicted {target} "
        f"{'rises' if mean[-1] > mean[0] else 'falls'} from {heights[0]} to {heights[-1]}"
    )
    for turn, name, end in (top, "peak", max(mean[[0, -1]])), (bottom, "low", min(mean[[0, -1]])):
        if abs(mean[turn] - end) > _TURN * np.ptp(mean):
            sentence += f", with a {name} of {heights[turn]} near {places[turn]}"
    return f"{sentence}."


def _place(value: float, effect: Effect) -> str:
    """Years have no comma."""
    if np.ptp(effect.values) > 100 or not value % 1:
        return (
            f"{value:.0f}"
            if 1000 < effect.values[0] < effect.values[-1] < 2200
            else f"{value:,.0f}"
        )
    return number(value, 3 + int(np.log10(abs(value) / (np.ptp(effect.values) or 1) + 1)))


def _cautions(review: Review) -> str:
    comparison = review.comparison
    sentences = ["These are associations in past data, not proof of cause."]
    if comparison.rows_scored < _FEW_ROWS:
        sentences.append(
            f"With only {counted(comparison.rows_scored, 'row')} to test on, every figure is rough."
        )
    own = [check for check in comparison.checks if check.model == comparison.best]
    if flagged := dict.fromkeys(CHECK_NAMES[check.kind].lower() for check in own if check.material):
        sentences.append(f"Before relying on the model, see the checks on {listed(list(flagged))}.")
    elif own:
        sentences.append("The checks of its errors found no material problem.")
    return " ".join(sentences)
