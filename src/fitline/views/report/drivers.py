"""What drives the prediction: the columns that matter, their effects, and the coefficients."""

import math
from datetime import date, timedelta
from functools import partial
from itertools import pairwise

import numpy as np

from fitline.arrays import Floats
from fitline.comparing.comparison import Entry
from fitline.diagnostics.effects import Effect, companions
from fitline.diagnostics.report_data import ReportData
from fitline.diagnostics.shapes import EffectShape
from fitline.diagnostics.slopes import Slopes
from fitline.models.part_records import PartEffect
from fitline.predicting.model import Predictor
from fitline.views.document import Document, Grid, Heading, Lines
from fitline.views.figures import drivers as figures
from fitline.views.figures import parts, points
from fitline.views.figures.canvas import MOST_ROWS
from fitline.views.report.parts import (
    Folded,
    Picture,
    SectionContent,
    reader_bullets,
    without_commands,
)
from fitline.views.text.comparison import (
    equation_heading,
    main_terms,
    own_findings,
    tangled_sentence,
)
from fitline.views.text.inference import (
    brief_document,
    coefficients_document,
    number_cells,
    term_grid,
)
from fitline.views.text.parts import parts_document, shape
from fitline.wording import counted, listed, number

_OPEN_TERMS = 25
_YEARS = 1500, 2200
_MOST_JUMPS = 4
_PLOTTED_PARTS = 4


def drivers(report: ReportData) -> SectionContent:
    if len(ranked := report.importances) > 1:
        opening = f"What the {report.comparison.best} model makes of each column."
        if any(each.columns[1:] for each in ranked):
            opening += " Columns that move together count as one, since they seldom change apart."
        if not report.drivers:
            opening += " No column's own part is beyond doubt."
        yield opening
        yield Picture(
            "Which columns matter",
            "A bar is how much worse the predictions get when that column is shuffled. If its "
            "line reaches zero, the column may not matter.",
            f"Bar chart of importance, in falling order: {listed([e.name for e in ranked])}.",
            partial(figures.importance, found=ranked),
            min(len(ranked), MOST_ROWS),
        )
    yield from _effect_pictures(report)
    if findings := reader_bullets(own_findings(report)):
        yield from (Heading(f"What {report.comparison.best} found"), *findings)
    if report.equation and report.comparison.best != "mean":
        yield from _equation(report, report.equation)


def _effect_pictures(report: ReportData) -> SectionContent:
    """A straight line or two levels say no more than their sentence; the rows do."""
    target, shown = report.comparison.target, report.main_pairs
    if len(report.comparison.features) == 1 and shown and not shown.x.is_date:
        return  # The answer has it.
    own = {part.name for part in _drawn_parts(report) if report.equation is report.best}
    for traced in report.shapes:
        effect = traced.effect
        if effect.label in own and not effect.along:  # Its own curve follows the equation.
            continue
        if len(effect.values) > 2 and (effect.levels or not traced.is_straight):
            yield Picture(
                f"Effect of {effect.label}",
                _effect_reading(effect),
                effect_sentence(traced),
                partial(figures.effect, found=effect, target=target),
                len(effect.levels or ()),
            )
        elif shown and traced is report.shapes[0]:
            yield Picture(
                f"{target} by {shown.x.name}",
                "The rows themselves, with their local average. Unlike the model's effect, "
                "this holds no other column fixed.",
                f"Scatter plot of {target} by {shown.x.name}, over {len(shown):,} rows.",
                partial(points.against, pairs=shown),
            )


def _effect_reading(effect: Effect) -> str:
    rest = f"{_along(effect) or ','} and all else as it is."
    if effect.levels:
        base = "" if effect.has_heights else " Each is measured from the average of all rows."
        return f"The average prediction for each level in turn{rest}{base}"
    height = "The curve is drawn at the height of the average prediction."
    if not effect.has_heights:
        height = "They are measured from their average, and are not predictions."
    return (
        f"How the prediction changes with {effect.label}{rest} The changes of the rows near each "
        f"value are added up (accumulated local effects). {height}"
    )


def _equation(report: ReportData, entry: Entry) -> SectionContent:
    predictor, card = entry.predictor, entry.predictor.card
    yield equation_heading(entry, report.best)
    yield Lines([card.formula]) if card.formula else main_terms(report.comparison, entry)
    table = _slopes_table(report.slopes) if report.slopes else coefficient_table(entry)
    table += parts_document(predictor)
    if table and isinstance(grid := table[0], Grid) and len(grid.rows) > _OPEN_TERMS:
        every = counted(len(grid.rows), "part" if predictor.parts else "coefficient")
        yield Folded(f"All {every}", table)
    else:
        yield from table
    yield from map(tangled_sentence, report.tangled_parts)
    yield from reader_bullets(card.findings)
    yield from (_part_picture(predictor, part) for part in _drawn_parts(report))


def _drawn_parts(report: ReportData) -> list[PartEffect]:
    """The largest that can be read alone, and say more than their line in the table."""
    tangled = {name for group in report.tangled_parts for name in group}
    found = report.equation.predictor.parts if report.equation else ()
    return [p for p in found if p.name not in tangled and p.effect.size > 2][:_PLOTTED_PARTS]


def _part_picture(predictor: Predictor, part: PartEffect) -> Picture:
    """One curve of a model that is a sum of them, with its band."""
    response = predictor.response
    return Picture(
        f"{predictor.card.name}: {part.name}",
        f"What the two add to {response} together, beyond their own parts. Where few rows lie, "
        "it is a guess."
        if len(part.axes) > 1
        else f"What it adds to {response}, with the other columns held fixed. The band shows "
        "how sure that is.",
        f"The part {part.name} ({shape(part)}), of size {number(part.size, 3)}.",
        partial(parts.part, found=part, response=response),
        parts.rows_of(part),
    )


def coefficient_table(entry: Entry) -> Document:
    """Every term with its interval and its test, for a model that has them."""
    if not (inference := entry.predictor.fitted.inference):
        return []
    if inference.layout.is_written:
        table = coefficients_document(inference)
    else:
        table = brief_document(inference, len(inference.names))
    return [without_commands(part) if isinstance(part, str) else part for part in table]


def _slopes_table(slopes: Slopes) -> Document:
    columns = {"Estimate": number_cells(slopes.estimates, 5)}
    if slopes.bounds is not None:
        columns["95% from"], columns["to"] = (number_cells(end, 4) for end in slopes.bounds)
    return [term_grid(slopes.names, columns), slopes.meaning]


def ranking_sentence(report: ReportData) -> str:
    first, *others = report.drivers
    if len(report.comparison.features) == 1:
        return f"The only predictor is {first.name}."
    if len(first.columns) == len(report.comparison.features):
        every = f"All {len(first.columns):,}" if len(first.columns) > 2 else "The two"
        return f"{every} predictors move together, so none can be ranked alone."
    sentence = f"Apart from {listed(report.series.given)}, the" if report.series else "The"
    sentence += f" column that matters most is {first.name}"
    sentence += f", followed by {listed([each.name for each in others[:3]])}." if others else "."
    if idle := report.idle:
        names = listed(idle, "or") if len(idle) <= 3 else f"any one of {len(idle):,} columns"
        sentence += f" Given the rest, the model gains little from {names}."
    return sentence


def _along(effect: Effect) -> str:
    return f", with {companions(effect.along)} moving along," if effect.along else ""


def effect_sentence(traced: EffectShape) -> str:
    effect, top, bottom = traced.effect, traced.highest, traced.lowest
    heights, size = _rounded(effect.mean), number(float(np.ptp(effect.mean)), 3)
    if effect.levels:
        high, low = effect.levels[top], effect.levels[bottom]
        lead = "Among the common levels, the" if effect.is_partial else "The"
        if not effect.has_heights:
            return (
                f"{lead} prediction is {size} higher where {effect.label} is {high} than where it "
                f"is {low}."
            )
        return (
            f"{lead} prediction is highest where {effect.label} is {high} ({heights[top]}), and "
            f"lowest where it is {low} ({heights[bottom]})."
        )
    places, stops = _places(effect), [0, *traced.turns, len(effect.values) - 1]
    legs = []
    for start, end in pairwise(stops):
        change = float(effect.mean[end] - effect.mean[start])
        verb, near = "rises" if change > 0 else "falls", f" near {places[end]}" * (end < stops[-1])
        origin = f" from {heights[start]}" * (start == 0)
        to, by = f"{origin} to {heights[end]}", f" by {number(abs(change), 3)}"
        legs.append(f"{verb}{to if effect.has_heights else by}{near}")
    sentence = (
        f"As {effect.label} goes from {places[0]} to {places[-1]}{_along(effect) or ','} the "
        f"prediction {', then '.join(legs)}"
    )
    if jumps := traced.jumps:
        where = listed([places[place] for place in jumps], most=_MOST_JUMPS)
        sentence += f", mostly in {'steps' if len(jumps) > 1 else 'one step'} near {where}"
    if not (effect.has_heights or traced.is_straight):
        sentence += " (adding up the changes of the rows near each value)"
    return f"{sentence}."


def _places(effect: Effect) -> list[str]:
    if effect.is_date:
        return [str(date(1970, 1, 1) + timedelta(int(days))) for days in effect.values]
    places = _rounded(effect.values)
    if _YEARS[0] < effect.values[0] < effect.values[-1] < _YEARS[1]:
        return [place.replace(",", "") for place in places]
    return places


def _rounded(values: Floats) -> list[str]:
    """To three digits of their range, however far they all are from zero, and two of their own."""
    decimals = 2 - math.floor(math.log10(np.ptp(values) or 1))
    if abs(decimals) > 8:
        return [number(value, 4) for value in values]

    def text(value: float) -> str:
        own = min(1 - math.floor(math.log10(abs(value) or 1)), decimals + 3)
        digits = max(decimals, own)
        found = f"{round(value, digits):z,.{max(digits, 0)}f}"
        return found.rstrip("0").rstrip(".") if digits > 0 else found

    return [text(value) for value in values.tolist()]
