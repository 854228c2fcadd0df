"""The columns that `predict --explain` adds, and one row of them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Floats, runs_of
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.models.combination import FittedCombination
from fitline.predicting.explain.shapley import ByPredicting
from fitline.predicting.explain.structure import ByStructure
from fitline.predicting.model import Predictor
from fitline.tables.values.names import name_key
from fitline.wording import counted

BASELINE, EFFECT = "baseline", "effect: "


def _by_member(predictor: Predictor) -> Iterator[tuple[float, ByStructure | ByPredicting]]:
    """How to explain each of the models that are added up, with its weight."""
    fitted = predictor.fitted
    members = fitted.members() if isinstance(fitted, FittedCombination) else [(1.0, fitted)]
    for weight, member in members:
        bare = Predictor(predictor.card, predictor.design, predictor.preparation, member)
        yield weight, ByStructure.of(bare) or ByPredicting(bare)


class Explainer:
    """Splits predictions. A row's effects do not depend on the other rows."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor, whole = predictor, ByStructure.of(predictor)
        self._is_whole = whole is not None
        """An expression has the bounds and the subjects in it. Otherwise they come afterwards."""
        self._methods = [(1.0, whole)] if whole else list(_by_member(predictor))
        self._start = sum(weight * method.baseline for weight, method in self._methods)
        if not math.isfinite(self._start):
            raise FitlineError(
                "The formula is undefined at the average row, so there is no baseline."
            )

    @property
    def notices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n for _, method in self._methods for n in method.notices))

    def columns(self, frame: pl.DataFrame, prediction: Floats) -> dict[str, Floats]:
        """`baseline`, and `effect: COLUMN` for each of the model's columns."""
        design, bounds = self._predictor.design, self._predictor.bounds
        sources = [*design.sources, *filter(None, [design.subject])]
        effects = np.zeros((len(sources), len(frame)))
        by_source = dict(zip(sources, effects, strict=True))
        for weight, method in self._methods:
            for rows in runs_of(len(frame), samples.PIECE_VALUES // method.values_per_row):
                for source, part in method.parts(frame[rows]):
                    by_source[source][rows] += weight * part
        baseline = float(np.clip(self._start, *bounds))
        if not self._is_whole:
            free = self._start + effects.sum(axis=0)
            held = free.clip(*bounds)
            is_held = ((held != free) | (baseline != self._start)) & (free != self._start)
            effects[:, is_held] *= (held - baseline)[is_held] / (free - self._start)[is_held]
            if (subjects := self._predictor.subjects) and design.subject:
                effects[-1] = (prediction - held) * (subjects.places(frame) >= 0)
        effects[:, np.isnan(prediction)] = np.nan
        named = {EFFECT + source: effect for source, effect in by_source.items()}
        return {BASELINE: np.full(len(frame), baseline), **named}


@dataclass(frozen=True)
class Explanation:
    """Of one row."""

    baseline: float
    prediction: float
    effects: tuple[tuple[str, float], ...]
    """Each column with its cell, such as "rooms = 4", and its effect. The largest come first."""

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Explanation":
        """From a row as `predict` writes it."""
        cells, names, effects = {name_key(name): row[name] for name in row}, list(row), []
        for name in (n for n in names[names.index(BASELINE) :] if n.startswith(EFFECT)):
            source = name.removeprefix(EFFECT)
            cell = cells.get(name_key(f"{source} (input)"), cells.get(name_key(source)))
            if cell is None or cell != cell or cell == "":
                effects.append((f"{source} is missing", row[name]))
            else:
                shown = f"{cell:.6g}" if isinstance(cell, float) else str(cell)
                effects.append((f"{source} = {shown.removesuffix(' 00:00:00')}", row[name]))
        effects.sort(key=lambda effect: -abs(effect[1]))
        return cls(row[BASELINE], row["prediction"], tuple(effects))

    def largest(self, most: int) -> "Explanation":
        """With no more than this many effects, the last of which may stand for all the rest."""
        if len(self.effects) <= most:
            return self
        kept, rest = self.effects[: most - 1], [size for _, size in self.effects[most - 1 :]]
        return replace(self, effects=(*kept, (counted(len(rest), "other column"), sum(rest))))
