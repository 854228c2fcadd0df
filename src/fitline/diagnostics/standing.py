"""How the picked model stands against guessing the mean, and against the other models."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.comparing.comparison import LEAST_SKILL, Comparison, Entry
from fitline.evaluation.metrics import errors
from fitline.evaluation.ranking import Gap, Ranking
from fitline.models import registry

Skill: TypeAlias = Literal["clear", "unsure", "slight", "none"]
"""A lead over the mean: beyond doubt; large but perhaps luck; sure but tiny; or neither."""

LARGE_SHARE = 0.1
"""A gap above this share of the RMSE matters to anybody."""
_TIED_SHARE = 1e-3
"""Of the RMSE. A smaller gap barely shows in the four digits on screen."""
_CLOSE_SHARE = 0.05
_ROUNDING = 1e-7
"""Of the mean's RMSE."""


@dataclass(frozen=True)
class Standing:
    skill: Skill
    mean_rmse: float
    """Of predicting each held-out row by the mean of its training rows."""
    beaten: tuple[str, ...]
    """The models that the pick leads beyond the gap's uncertainty, or by much and steadily."""
    tied: tuple[str, ...]
    """The models that score all but the same."""
    close: tuple[str, ...]
    """Those, and any whose gap is both small and within its uncertainty."""
    ahead: tuple[str, ...]
    """The models that score materially better, though not beyond doubt. The best is first."""
    useful: tuple[str, ...]
    """The models that are ahead of the mean and of every baseline, best first."""
    is_unbeaten_baseline: bool
    """The pick only repeats the series, and no other model is clearly ahead of that."""
    is_exact: bool
    """Its errors are those of rounding."""


def standing(comparison: Comparison) -> Standing:
    entries, best = comparison.sound_entries, comparison.best
    rmse = entries[best].held_out.rmse
    means, picked = _training_means(comparison), comparison.pick.predictions
    gap = entries["mean"].gap if "mean" in entries else _gap(comparison, means, picked)

    def is_led(gap: Gap, predictions: Floats) -> bool:
        return _is_a_lead(comparison, gap, comparison.pick, predictions)

    skill: Skill = "none"
    if is_led(gap, means):
        skill = "clear" if gap.rmse > LEAST_SKILL * rmse else "slight"
    elif gap.material and gap.rmse > LARGE_SHARE * rmse:
        skill = "unsure"
    others = {name: entry.gap for name, entry in entries.items() if name != best}
    beaten = tuple(name for name, own in others.items() if is_led(own, entries[name].predictions))
    mean_rmse = rmse + gap.rmse
    tie, is_exact = max(_TIED_SHARE * rmse, _ROUNDING * mean_rmse), rmse < _ROUNDING * mean_rmse
    tied = tuple(name for name, own in others.items() if abs(own.rmse) <= tie)
    near = {n for n, own in others.items() if not own.clear and own.rmse < _CLOSE_SHARE * rmse}
    close = tuple(name for name in others if name in tied or name in near)
    ahead = tuple(n for n, own in others.items() if own.rmse < 0 and own.material and not own.clear)
    baselines = [e.held_out.rmse for n, e in entries.items() if registry.method(n).is_baseline]
    bar = min([mean_rmse, *baselines]) * (1 - LEAST_SKILL)
    useful = tuple(name for name, entry in entries.items() if entry.held_out.rmse < bar)
    is_behind = any(own.rmse < 0 and own.clear for own in others.values())
    is_unbeaten = registry.method(best).is_baseline and bool(others) and not is_behind
    return Standing(skill, mean_rmse, beaten, tied, close, ahead, useful, is_unbeaten, is_exact)


def leads(comparison: Comparison, entry: Entry, other: Entry) -> bool:
    """Whether one model is ahead of another, as the pick is of those that it has `beaten`."""
    gap = _gap(comparison, other.predictions, entry.predictions)
    return _is_a_lead(comparison, gap, entry, other.predictions)


def _is_a_lead(comparison: Comparison, gap: Gap, entry: Entry, others: Floats) -> bool:
    is_large = gap.material and gap.rmse > LARGE_SHARE * entry.held_out.rmse
    is_clear = gap.rmse > 0 and gap.clear
    return is_clear or (is_large and _is_steady(comparison, entry.predictions, others))


def _training_means(comparison: Comparison) -> Floats:
    """For each scored row. R² is no substitute, as it knows the held-out rows' own mean."""
    dataset, rows = comparison.dataset, comparison.scored
    means = np.zeros(len(rows))
    for split in dataset.plan.splits:
        parts = [dataset.summaries[part] for part in split.train]
        total = sum(part.weight * part.y_mean[0] for part in parts if part.count)
        means[rows.among(split.test)] = total / (dataset.weight_in(split.train) or 1)
    return means


def _gap(comparison: Comparison, predictions: Floats, own: Floats) -> Gap:
    rows = comparison.scored
    both = np.array([predictions, own])
    tests = (rows.among(split.test) for split in comparison.dataset.plan.splits)
    folds = [errors(rows.y[test], both[:, test], rows.each_weight[test]) for test in tests]
    return Ranking(folds, rows.y - both, rows.weights).gap(0, 1)


def _is_steady(comparison: Comparison, own: Floats, predictions: Floats) -> bool:
    """Whether `own` miss by less than `predictions` do, across rows and across folds.

    Each gain counts in proportion to its own errors. One huge row or period leaves the size of a
    gap in doubt, but need not leave its sign so.
    """
    rows = comparison.scored
    by_row = (rows.y - np.array([own, predictions])) ** 2 * rows.each_weight
    by_fold = [by_row @ rows.among(split.test) for split in comparison.dataset.plan.splits]
    for lower, higher in by_row, np.transpose(by_fold):
        gains = (higher - lower) / np.maximum(higher + lower, np.finfo(float).tiny)
        if gains.mean() <= 2 * gains.std() / np.sqrt(max(len(gains) - 1, 1)):
            return False
    return True
