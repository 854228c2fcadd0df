"""The model `blend`: a weighted average of a few other models. See docs/kernel.md."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.budgets import samples
from fitline.models import registry
from fitline.models.combination import Combination, FittedCombination, HeldOutErrors
from fitline.models.kernel.model import FittedKernel
from fitline.models.knn import FittedNeighbors
from fitline.models.method import Chosen, Fitted
from fitline.models.penalized import FittedPenalized
from fitline.models.scoring import FoldModels
from fitline.models.settings import Settings
from fitline.models.smooth.model import FittedSmooth
from fitline.models.terms.model import FittedTerms
from fitline.tables.design.design import Design
from fitline.training.training_set import TrainingSet
from fitline.wording import listed

_CANDIDATES = "lasso", "ridge", "terms", "smooth", "knn", "kernel"
_MOST_MEMBERS = 3
_LEAST_WEIGHT = 0.05
_EVENING_ROWS = 8.0
"""Weights are pulled together as if so many more rows had shown the members' errors unrelated."""
_OWN_SPLITS = 2
"""Inner splits that it holds out itself, when no folds lie within its training rows."""


@dataclass(frozen=True)
class FittedBlend(FittedCombination):
    weights: dict[str, float]
    """By the member's name, largest first. They are positive, and add up to 1."""
    lasso: FittedPenalized | None = None
    ridge: FittedPenalized | None = None
    terms: FittedTerms | None = None
    smooth: FittedSmooth | None = None
    knn: FittedNeighbors | None = None
    kernel: FittedKernel | None = None

    def __post_init__(self) -> None:
        if (
            self.weights.keys() != {name for name in _CANDIDATES if getattr(self, name)}
            or not math.isclose(sum(self.weights.values()), 1)
            or min(self.weights.values()) <= 0
        ):
            raise ValueError("the blend's weights do not match its members")

    @classmethod
    def of(cls, weights: dict[str, float], fits: Mapping[str, Any]) -> "FittedBlend":
        return cls(weights, **{name: fits[name] for name in weights})

    def members(self) -> list[tuple[float, Fitted]]:
        return [(weight, getattr(self, name)) for name, weight in self.weights.items()]

    def refitted(self, training: TrainingSet, settings: Settings) -> "FittedBlend":
        return self.of(self.weights, _fit_each(list(self.weights), training, settings))

    def extremes(self, x: Floats) -> Floats:
        courses = np.zeros((2, len(x)))
        for weight, fit in self.members():
            own = fit.extremes(x)
            courses += weight * (fit.predict(x) if own is None else own)
        return courses

    def held(self, x: Floats) -> Bools:
        return np.asarray(np.any([fit.held(x) for _, fit in self.members()], axis=0))

    def settings(self, design: Design) -> Chosen:
        return dict(self.weights)

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        shares = [f"{weight:.0%} {name}" for name, weight in self.weights.items()]
        return (f"A prediction is {listed(shares)}.",)

    def notices(self) -> tuple[str, ...]:
        return tuple(notice for _, fit in self.members() for notice in fit.notices())

    def scoring_limit(self) -> int | None:
        return min(filter(None, (fit.scoring_limit() for _, fit in self.members())), default=None)

    def stored_rows(self) -> int:
        return max(fit.stored_rows() for _, fit in self.members())

    def for_saving(self) -> Fitted:
        return self.of(self.weights, {n: getattr(self, n).for_saving() for n in self.weights})


class Blend(Combination):
    title = "a weighted average of models"
    fitted = FittedBlend
    learns_from_sample = True
    only_if_clearly_best = True

    def members(self, training: TrainingSet) -> list[str]:
        return [name for name in _CANDIDATES if not registry.method(name).objection(training)]

    def fit(self, training: TrainingSet, settings: Settings) -> FittedBlend:
        weights = _weights(self.members(training), training, settings, ())
        return FittedBlend.of(weights, _fit_each(list(weights), training, settings))

    def combine(
        self,
        training: TrainingSet,
        settings: Settings,
        fits: Mapping[str, Fitted],
        held_out: Sequence[HeldOutErrors],
    ) -> FittedBlend:
        return FittedBlend.of(_weights(list(fits), training, settings, held_out), fits)


def _fit_each(names: list[str], training: TrainingSet, settings: Settings) -> dict[str, Fitted]:
    settings = replace(settings, every_row=False)
    return {name: registry.method(name).fit(training, settings) for name in names}


def _weights(
    names: list[str], training: TrainingSet, settings: Settings, held_out: Sequence[HeldOutErrors]
) -> dict[str, float]:
    held_out = held_out or _own_errors(names, training, settings)
    if not held_out:
        return {names[0]: 1.0}
    errors, row_weights = (np.concatenate(parts, axis=-1) for parts in zip(*held_out, strict=True))
    weights = best_weights(errors, row_weights)
    return {names[m]: float(weights[m]) for m in np.argsort(-weights, kind="stable") if weights[m]}


def _own_errors(names: list[str], training: TrainingSet, settings: Settings) -> list[HeldOutErrors]:
    dataset, found = training.dataset, list[HeldOutErrors]()
    for split in training.splits()[::-1][:_OWN_SPLITS]:
        if sum(len(each.weights) for each in found) < samples.BLENDING_ROWS:
            inner = TrainingSet(dataset, split.train)
            fits = tuple(_fit_each(names, inner, settings).values())
            found += FoldModels(inner.preparation, fits, split.test).held_out_errors(dataset)
    return found


def best_weights(errors: Floats, row_weights: Floats) -> Floats:
    """For the rows of `errors`, the few positive weights with a sum of 1 whose mix errs least.

    With `C` the mean products of some models' errors, their best weights are in proportion to
    `C⁻¹1`, and the mix has a mean squared error of `1 / 1'C⁻¹1` (Bates and Granger, 1969).
    """
    usable = np.flatnonzero(np.isfinite(errors).all(axis=1))
    weights, shares = np.zeros(len(errors)), row_weights / row_weights.sum()
    scaled = errors[usable] / (np.abs(errors[usable]).max(initial=0) or 1)
    products = (scaled * shares) @ scaled.T
    products += np.diag(_EVENING_ROWS * (shares @ shares) * products.diagonal() + 1e-30)
    best: tuple[float, Any, Any] = 0.0, 0, 1.0
    for count in range(1, _MOST_MEMBERS + 1):
        for chosen in map(list, combinations(range(len(usable)), count)):
            solved = np.linalg.solve(products[np.ix_(chosen, chosen)], np.ones(count))
            if solved.sum() > best[0] and solved.min() >= _LEAST_WEIGHT * solved.sum():
                best = solved.sum(), usable[chosen], solved / solved.sum()
    weights[best[1]] = best[2]
    return weights


METHODS = {"blend": Blend()}
