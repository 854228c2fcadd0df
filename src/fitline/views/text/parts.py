"""A model that is a sum of curves, as a table of its parts by size."""

from datetime import date, timedelta

import numpy as np

from fitline.models.part_records import PartAxis, PartEffect
from fitline.predicting.model import Predictor
from fitline.tables.design.design import CALENDAR_LABELS
from fitline.views.document import Document, Grid, shortened
from fitline.wording import counted, number, signed

_TURN, _BEND = 0.2, 0.05
"""The shares of its rise by which a curve must go back to turn, and leave a line to be bent."""
_WIDEST_LEVEL = 18


def parts_document(predictor: Predictor, most: int | None = None) -> Document:
    """What follows the equation of a model with curves."""
    if not (parts := predictor.parts):
        return []
    shown = parts if most is None or len(parts) <= most + 1 else parts[:most]
    rows = [[part.name, number(part.size, 3), shape(part), *_ends(part)] for part in shown]
    if len(shown) < len(parts):
        rows.append([counted(len(parts) - len(shown), "smaller part"), "", "", "", ""])
    return [
        Grid(["Part", "Size", "Shape", "Lowest", "Highest"], rows, left=(0, 2, 3, 4)),
        f"A part's size is its standard deviation over the training rows, in {predictor.response}.",
    ]


def shape(part: PartEffect) -> str:
    """In a word or two."""
    axis, effect = part.axes[0], part.effect
    if len(part.axes) > 1:
        return "pair"
    if axis.kind == "levels":
        return counted(len(effect), "level")
    if axis.kind == "day of year":
        return "cycle"
    rise, knots = effect[-1] - effect[0], np.asarray(axis.values)
    along = effect * np.sign(rise)
    if np.max(np.maximum.accumulate(along) - along) >= _TURN * abs(rise):
        return "turns"
    bend = abs(effect - np.interp(knots, knots[[0, -1]], effect[[0, -1]])).max()
    return ("rises" if rise > 0 else "falls") + (", bent" if bend > _BEND * abs(rise) else "")


def _ends(part: PartEffect) -> list[str]:
    """A pair has none, as its extremes are often where no row lies."""
    if len(part.axes) > 1:
        return ["", ""]
    ends = ((part.effect[at], int(at)) for at in (part.effect.argmin(), part.effect.argmax()))
    return [f"{signed(e)} at {_place(part.axes[0], at)}" for e, at in ends]


def _place(axis: PartAxis, at: int) -> str:
    value = axis.values[at]
    if isinstance(value, str):
        return shortened(value, _WIDEST_LEVEL)
    if axis.kind == "date":
        return str(np.datetime64(int(np.floor(value)), "D"))
    if axis.kind == "day of year":
        day = date(1970, 1, 1) + timedelta(int(value))
        return f"{CALENDAR_LABELS['month'][day.month - 1]} {day.day}"
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e9 else f"{value:.4g}"
