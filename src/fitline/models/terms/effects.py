"""Measures what the curves, steps and products of a formula amount to, in the target's units.

Every figure is an average of what the whole formula predicts, over the real rows nearest to where
it applies. So it stays true however the terms share the work, and rests on no impossible row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.models.terms.factors import STEPS, Factor, Term, evaluate, is_linear
from fitline.models.terms.formula import Formula

EffectKind: TypeAlias = Literal["jump", "peak", "trough", "curve", "product", "joint"]
Predict: TypeAlias = Callable[[Floats], Floats]

_PROBES = np.linspace(0.05, 0.95, 19)
_TURN = 0.1
"""A peak or trough must stand out from both ends by this share of the whole rise."""
_CLEAR_BEND = 1.15
"""Slopes whose ratio is below this are not worth telling apart."""
_NEAR_SHARE, _FEWEST_NEAR = 0.15, 10
_STRETCHES = 12
_MOST_EFFECTS = 10


@dataclass(frozen=True)
class TermEffect:
    """One finding, about `columns[0]` and how the other columns change its effect.

    A jump has its threshold in `places` and its size in `sizes`, on the rows that meet
    `conditions`. A peak or trough has its place. A curve has the mean slopes over a `step` from a
    low and a high value of the column; a product has those over a `step` from each row's own
    value, in the rows with a low and with a high value of the second column.
    """

    kind: EffectKind
    columns: tuple[int, ...]
    places: tuple[float, ...] = ()
    sizes: tuple[float, ...] = ()
    conditions: Term = ()
    step: float = 1.0


def main_effects(
    formula: Formula, x: Floats, is_level: Bools, bounds: tuple[float, float]
) -> tuple[TermEffect, ...]:
    """An effect for each set of columns that is not a straight line, the least like one first."""

    def predict(rows: Floats) -> Floats:
        return formula.predict(rows).clip(*bounds)

    losses = formula.losses(x, formula.expansion.columns)
    leaders: dict[frozenset[int], Term] = {}
    for term in (formula.terms[i] for i in np.argsort(-losses, kind="stable") if losses[i]):
        if not is_linear(term) and (len(term) > 1 or not is_level[term[0].column]):
            leaders.setdefault(frozenset(factor.column for factor in term), term)
    found = (_effect(predict, term, x, is_level) for term in [*leaders.values()][:_MOST_EFFECTS])
    return tuple(e for e in found if e.kind not in ("curve", "product") or _differ(*e.sizes))


def _differ(one: float, other: float) -> bool:
    smaller, larger = sorted([abs(one), abs(other)])
    return one * other < 0 or larger > _CLEAR_BEND * smaller


def _effect(predict: Predict, term: Term, x: Floats, is_level: Bools) -> TermEffect:
    def is_switch(factor: Factor) -> bool:
        return factor.shape in STEPS or bool(is_level[factor.column])

    # The subject comes first: a number before a step, and a step before a level.
    subject, *others = sorted(term, key=lambda f: (is_switch(f), bool(is_level[f.column])))
    columns = tuple(dict.fromkeys(factor.column for factor in (subject, *others)))
    if subject.shape in STEPS and len(rows := x[evaluate([tuple(others)], x)[:, 0] != 0]):
        size = _rise(predict, rows, subject.column, *np.nextafter(subject.at, [-np.inf, np.inf]))
        return TermEffect("jump", columns, (subject.at,), (size,), tuple(others))
    if is_switch(subject) or len(columns) > 2:
        return TermEffect("joint", columns)
    if len(columns) == 1:
        return _curve(predict, x, subject.column)
    return _product(predict, x, subject.column, others[-1])


def _change(
    predict: Predict, x: Floats, column: int, start: float | Floats, end: float | Floats
) -> float:
    """In the rows' mean prediction."""
    before, after = x.copy(order="F"), x.copy(order="F")
    before[:, column], after[:, column] = start, end
    return float(predict(after).mean() - predict(before).mean())


def _rise(predict: Predict, x: Floats, column: int, start: float, end: float) -> float:
    """The mean change as a column goes from `start` to `end`, in the rows that are near there."""
    distances = np.abs(x[:, column] - (start + end) / 2)
    near = x[np.argsort(distances, kind="stable")[: max(_FEWEST_NEAR, int(_NEAR_SHARE * len(x)))]]
    return _change(predict, near, column, start, end)


def _curve(predict: Predict, x: Floats, column: int) -> TermEffect:
    values = x[:, column]
    if not np.ptp(values):
        return TermEffect("curve", (column,), sizes=(0.0, 0.0))
    probes = np.unique(np.quantile(values, _PROBES, method="nearest"))
    if len(probes) < 3:
        probes = np.linspace(values.min(), values.max(), 5)
    means = np.cumsum([0, *(_rise(predict, x, column, *ends) for ends in pairwise(probes))])
    for kind, heights in (("peak", means), ("trough", -means)):
        if heights.max() - heights[[0, -1]].max() > _TURN * np.ptp(means):
            place = float(probes[heights.argmax()])
            return TermEffect("peak" if kind == "peak" else "trough", (column,), (place,))
    step = _round_step(values, float(np.ptp(probes)))
    for low, high in probes[[0, -1]], (values.min(), values.max()):  # It may bend only at an end.
        # On a grid, so that the sentence gives the very values that were used.
        unit = 1.0 if _is_whole(values) else step / 10
        first, last = math.ceil(low / unit - 1e-9), math.floor((high - step) / unit + 1e-9)
        starts = np.unique(np.linspace(first, max(first, last), _STRETCHES).round()) * unit
        slopes = np.array([_rise(predict, x, column, at, at + step) / step for at in starts])
        pair = [0, -1] if _differ(*slopes[[0, -1]]) else sorted([slopes.argmin(), slopes.argmax()])
        if _differ(*slopes[pair]):
            break
    places, sizes = tuple(starts[pair].tolist()), tuple(slopes[pair].tolist())
    return TermEffect("curve", (column,), places, sizes, step=step)


def _is_whole(values: Floats) -> bool:
    return not (values % 1).any()


def _round_step(values: Floats, span: float) -> float:
    """A step that occurs in the data: a power of ten that fits in the span at least four times."""
    step = 10.0 ** math.floor(math.log10(span / 4))
    return max(step, 1.0) if _is_whole(values) else step


def _product(predict: Predict, x: Floats, column: int, other: Factor) -> TermEffect:
    values = x[:, other.column]
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    groups = values <= low, values >= high
    if other.shape in STEPS:
        groups = values <= other.at, values > other.at
    elif low == high:
        is_low = values <= low if low < values.max() else values < low
        groups = is_low, ~is_low
    if not all(group.any() for group in groups) or not np.ptp(x[:, column]):
        return TermEffect("joint", (column, other.column))
    places = tuple(float(np.median(values[group])) for group in groups)
    # One step for both, so that they compare, and small enough to be usual in both.
    own = x[:, column]
    spans = (float(np.ptp(np.quantile(own[group], _PROBES))) for group in groups)
    step = _round_step(own, min(filter(None, spans), default=float(np.ptp(own))))
    starts = np.minimum(own, own.max() - step)
    slopes = tuple(
        _change(predict, x[g], column, starts[g], starts[g] + step) / step for g in groups
    )
    return TermEffect("product", (column, other.column), places, slopes, step=step)
