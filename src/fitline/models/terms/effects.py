"""Measures what the curves, steps and products of a formula amount to, in the target's units.

Every figure is an average over real rows of what the whole formula predicts, so it stays true
however the terms share the work.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.models.terms.factors import STEPS, Factor, Term, evaluate, is_linear
from fitline.models.terms.formula import Formula, columns_of

EffectKind: TypeAlias = Literal["jump", "peak", "trough", "curve", "product", "joint"]

_PROBES = np.linspace(0.05, 0.95, 19)
_TURN = 0.1
"""A peak or trough must stand out from both ends by this share of the whole rise."""


@dataclass(frozen=True)
class TermEffect:
    """One finding, about `columns[0]` and how the other columns change its effect.

    A jump has its threshold in `places` and its size in `sizes`, on the rows that meet
    `conditions`. A peak or trough has its place. A curve has the slopes at a low and a high value
    of the column; a product has them at a low and a high value of the second column.
    """

    kind: EffectKind
    columns: tuple[int, ...]
    places: tuple[float, ...] = ()
    sizes: tuple[float, ...] = ()
    conditions: Term = ()


def main_effects(formula: Formula, x: Floats, is_level: Bools, most: int) -> tuple[TermEffect, ...]:
    """An effect for each set of columns that is not a straight line, the least like one first."""
    losses = formula.losses(x, columns_of(formula.terms))
    leaders: dict[frozenset[int], Term] = {}
    for term in (formula.terms[i] for i in np.argsort(-losses, kind="stable") if losses[i]):
        if not is_linear(term) and (len(term) > 1 or not is_level[term[0].column]):
            leaders.setdefault(frozenset(factor.column for factor in term), term)
    return tuple(_effect(formula, term, x, is_level) for term in list(leaders.values())[:most])


def _effect(formula: Formula, term: Term, x: Floats, is_level: Bools) -> TermEffect:
    def is_switch(factor: Factor) -> bool:
        return factor.shape in STEPS or bool(is_level[factor.column])

    # The subject comes first: a number before a step, and a step before a level.
    subject, *others = sorted(term, key=lambda f: (is_switch(f), bool(is_level[f.column])))
    columns = tuple(dict.fromkeys(factor.column for factor in (subject, *others)))
    if subject.shape in STEPS:
        rows = x[evaluate([tuple(others)], x)[:, 0] != 0]
        if len(rows):
            sides = np.nextafter(subject.at, [-np.inf, np.inf])
            before, after = (_mean_at(formula, rows, subject.column, side) for side in sides)
            return TermEffect("jump", columns, (subject.at,), (after - before,), tuple(others))
    if is_switch(subject) or len(columns) > 2:
        return TermEffect("joint", columns)
    if len(columns) == 1:
        return _curve(formula, x, subject.column)
    return _product(formula, x, subject.column, others[-1])


def _mean_at(formula: Formula, x: Floats, column: int, value: float | Floats) -> float:
    moved = x.copy(order="F")
    moved[:, column] = value
    return float(formula.predict(moved).mean())


def _curve(formula: Formula, x: Floats, column: int) -> TermEffect:
    values = x[:, column]
    probes = np.unique(np.quantile(values, _PROBES, method="nearest"))
    if len(probes) < 3:
        probes = np.linspace(values.min(), values.max(), 5)
    means = np.array([_mean_at(formula, x, column, probe) for probe in probes])
    for kind, heights in (("peak", means), ("trough", -means)):
        if heights.max() - heights[[0, -1]].max() > _TURN * np.ptp(means):
            place = float(probes[heights.argmax()])
            return TermEffect("peak" if kind == "peak" else "trough", (column,), (place,))
    span = max(1, len(probes) // 6)
    ends = np.array([[0, span], [-span - 1, -1]])
    slopes = np.diff(means[ends]) / np.diff(probes[ends])
    places = probes[ends].mean(axis=1)
    return TermEffect("curve", (column,), tuple(places.tolist()), tuple(slopes.ravel().tolist()))


def _product(formula: Formula, x: Floats, column: int, other: Factor) -> TermEffect:
    values = x[:, other.column]
    low, high = np.quantile(values, [0.25, 0.75], method="nearest")
    groups = values <= low, values >= high
    if other.shape in STEPS:
        groups = values <= other.at, values > other.at
    elif low == high:
        groups = (
            (values <= low, values > low) if low < values.max() else (values < low, values >= low)
        )
    if not all(group.any() for group in groups) or not np.ptp(x[:, column]):
        return TermEffect("joint", (column, other.column))
    places = tuple(float(np.median(values[group])) for group in groups)
    slopes = tuple(_slope(formula, x[group], column, x[:, column]) for group in groups)
    return TermEffect("product", (column, other.column), places, slopes)


def _slope(formula: Formula, rows: Floats, column: int, values: Floats) -> float:
    """The mean change in the prediction for each unit of a column, near each row's own value."""
    step = values.std() / 4
    below, above = np.clip(rows[:, column] + [[-step], [step]], values.min(), values.max())
    rise = _mean_at(formula, rows, column, above) - _mean_at(formula, rows, column, below)
    return rise / float((above - below).mean())
