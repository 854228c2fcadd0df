"""Says what a formula found, and in how many folds the same thing was found."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fitline.models.terms.effects import TermEffect
from fitline.models.terms.factors import STEPS, Term, is_linear
from fitline.models.terms.formula import Formula
from fitline.models.terms.naming import TermNames
from fitline.wording import listed, number

_SAME_THRESHOLD = 0.1
"""Steps this close, as a share of the column's range, are the same finding."""
_MOST_FINDINGS = 4


def sentences(
    formula: Formula,
    effects: Sequence[TermEffect],
    named: Sequence[Term],
    folds: Sequence[Formula],
    names: TermNames,
    target: str,
) -> tuple[str, ...]:
    def recurrence(holds: Callable[[Sequence[Term]], bool]) -> str:
        return _in_folds(sum(holds(fold.terms) for fold in folds), len(folds))

    said = []
    for effect in effects:
        shows = partial(_shows, effect, names)
        if shows(named):
            said.append(f"{_sentence(effect, names, target)} (your term).")
        elif 2 * sum(shows(fold.terms) for fold in folds) >= len(folds):
            said.append(f"{_sentence(effect, names, target)}{recurrence(shows)}.")
    del said[_MOST_FINDINGS:]
    if effects and not said:
        said.append("No curve, step or product recurred in half of the folds: read none as a fact.")
    scale = formula.response.scale
    if scale != "own":
        alike = sum(fold.response.scale == scale for fold in folds)
        said.append(_scale(formula, target, _in_folds(alike, len(folds), "also chosen ")))
    if said:
        return (*said, *_outside(formula, names))
    if named:
        return ()
    if formula.terms:
        straight = recurrence(lambda terms: all(map(is_linear, terms)))
        return (f"No curve, step or product improves on straight lines{straight}.",)
    return (f"No term predicts {target} better than its mean{recurrence(lambda ts: not ts)}.",)


def _in_folds(count: int, folds: int, lead: str = "") -> str:
    return f" ({lead}in {count} of {folds} folds)" if folds > 1 else ""


def _shows(effect: TermEffect, names: TermNames, terms: Sequence[Term]) -> bool:
    return any(_is_same(term, effect, names) for term in terms)


def _is_same(term: Term, effect: TermEffect, names: TermNames) -> bool:
    """Whether a term is the same finding. Any level of a category stands for the category."""
    sources = {names.blocks[factor.column].source for factor in term}
    if is_linear(term) or sources != {names.blocks[column].source for column in effect.columns}:
        return False
    if effect.kind != "jump":
        return True
    block = names.blocks[effect.columns[0]]
    return any(
        factor.column == effect.columns[0]
        and factor.shape in STEPS
        and abs(factor.at - effect.places[0]) <= _SAME_THRESHOLD * (block.high - block.low)
        for factor in term
    )


def _outside(formula: Formula, names: TermNames) -> tuple[str, ...]:
    """What becomes of the curves past the training range."""
    limited = np.isfinite(formula.expansion.limits) & ~names.is_level[formula.expansion.columns]
    if formula.is_named or formula.edges is None or not limited.any():
        return ()
    onward = [
        f"{('below', 'above')[side]} the range of {names.columns[formula.expansion.columns[place]]}"
        for side, place in np.argwhere(np.isfinite(formula.edges) & limited)
    ]
    if not onward:
        return ("A little outside the training range, curves and products are held level.",)
    held = "; elsewhere outside the range they are held level" * (len(onward) < int(limited.sum()))
    return (f"Curves go on as written {listed(onward)}{held}.",)


def _sentence(effect: TermEffect, names: TermNames, target: str) -> str:
    subject, *others = (names.columns[column] for column in effect.columns)
    if effect.kind == "joint":
        return f"The effect of {subject} " + (f"depends on {listed(others)}" if others else "bends")
    about = effect.columns[-1 if effect.kind == "product" else 0]
    places = [names.value(about, place, 3) for place in effect.places]
    if effect.kind == "jump":
        conditions = listed([names.condition(factor) for factor in effect.conditions])
        verb = "jumps" if effect.sizes[0] > 0 else "drops"
        size = _rough(abs(effect.sizes[0]))
        jump = f"{target} {verb} by about {size} as {subject} passes {places[0]}"
        return f"Where {conditions}, {jump}" if conditions else jump
    if effect.kind in ("peak", "trough"):
        extreme = "highest" if effect.kind == "peak" else "lowest"
        return f"Other things equal, {target} is {extreme} where {subject} is near {places[0]}"
    step = effect.step
    low, high = (size * step for size in effect.sizes)
    if effect.kind == "curve":
        first, second = (
            f"from {names.value(about, start, 6)} to {names.value(about, start + step, 6)}"
            for start in effect.places
        )
        return (
            f"The effect of {subject} {_bend(low, high)}: a step {first} goes with {_signed(low)} "
            f"in {target}, and {second} with {_signed(high)}"
        )
    lead = f"The effect of {subject} depends on {others[0]}"
    where = [f"where {others[0]} is near {place}" for place in places]
    if names.is_level[about]:
        lead = f"The effect of {subject} depends on {names.blocks[about].source}"
        where = [f"where {names.level(about, holds)}" for holds in (False, True)]
    more = "one more unit" if step == 1 else f"{step:,.12g} more"
    return (
        f"{lead}: {more} goes with {_signed(low)} in {target} {where[0]}, and "
        f"{_signed(high)} {where[1]}"
    )


def _bend(low: float, high: float) -> str:
    if low * high < 0:
        return "turns"
    return "flattens" if abs(low) > abs(high) else "steepens"


def _scale(formula: Formula, target: str, recurrence: str) -> str:
    scale, correction = formula.response.scale, formula.response.correction
    shift = f"{'-' if correction < 0 else '+'} {number(abs(correction))}"
    back = f"exp(formula {shift})" if scale == "log" else f"formula^2 {shift}"
    return (
        f"The formula is for {scale}({target}), which here predicts {target} itself better"
        f"{recurrence}. The prediction is {back}."
    )


def _rough(value: float) -> str:
    return number(float(f"{value:.3g}"), 3)


def _signed(value: float) -> str:
    return f"{'+' if value > 0 else ''}{_rough(value)}"
