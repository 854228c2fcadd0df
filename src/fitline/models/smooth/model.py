"""Ridge regression on curves, levels and surfaces, with the smoothness learned from the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.budgets import smooth as budgets
from fitline.execution.threads import serial_blas
from fitline.models.expression import Equation, Expression, Sum, Summand, call
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.settings import Option, Parameter, Settings, number_that, whole_number
from fitline.models.smooth.describing import part_effect, special_days_sentence
from fitline.models.smooth.fitting import SmoothEstimate, fit_to_source, runs, total
from fitline.models.smooth.parts import FittedPart
from fitline.models.smooth.products import Located
from fitline.models.smooth.search import MOST_PAIRS, PartSearch
from fitline.models.smooth.targets import possible_targets
from fitline.models.terms.formula import Response
from fitline.tables.design.design import Design
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet

SMOOTHING = Parameter(
    "smoothing",
    "--smoothing",
    number_that(lambda value: value >= 0, "a number, 0 or more"),
    symbol="smoothing",
    meaning="a factor on the penalties that the rows call for",
    axis="Smoothing (higher is smoother)",
    is_whole=False,
    smooths=True,
)
PAIRS = Option("pairs", "--pairs", partial(whole_number, low=0, high=60))
_ONWARD_REACH, _TREND_REACH = 1.5, 10.0
"""On a log or a root, how many times past the targets seen a curve or a trend may lead."""


@dataclass(frozen=True)
class FittedSmooth(Fitted):
    intercept: float
    parts: tuple[FittedPart, ...]
    """Largest first."""
    response: Response
    floor: float | None = None
    ceiling: float | None = None
    """Of the prediction, where many training rows lay at one."""
    smoothing: float = 1.0
    searched_rows: int = 0
    """How many chose the parts, if they were a sample."""

    def predict(self, x: Floats) -> Floats:
        return self.back(self.summed(x))

    def back(self, sums: Floats) -> Floats:
        """From the fitted scale to the target's units."""
        return np.asarray(np.clip(self.response.back(sums), *self._bounds))

    @property
    def _bounds(self) -> tuple[float, float]:
        return (
            -np.inf if self.floor is None else self.floor,
            np.inf if self.ceiling is None else self.ceiling,
        )

    def summed(self, x: Floats, *, onward: bool | None = None) -> Floats:
        """On the fitted scale. Curves go on where that is supported, or else as `onward` says."""
        sums = np.full(len(x), self.intercept)
        for run in runs(len(x)):
            rows = Located(x[run])
            sums[run] += total(self.parts, rows)
            for part in self.parts if onward is not False else ():
                sums[run] += part.onward(rows, regardless=bool(onward))
        return sums

    def settings(self, design: Design) -> Chosen:
        pairs = sum(len(part.axes) == 2 for part in self.parts)
        chosen: Chosen = {"parts": len(self.parts), "pairs": pairs}
        if self.response.scale != "own":
            back = {"correction": self.response.correction}
            chosen |= {"target scale": self.response.scale, "back": back}
        return chosen | ({"smoothing": self.smoothing} if self.smoothing != 1 else {})

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression:
        terms = (Summand(part.label, 1.0, part.expression(columns)) for part in self.parts)
        found = self.response.expression(Sum(self.intercept, tuple(terms)))
        return found if self.floor is self.ceiling is None else call("bound", found, *self._bounds)

    def equation(self) -> Equation:
        parts = tuple(map(part_effect, self.parts))
        return Equation(self.intercept, {}, self._left_side, self.floor, self.ceiling, parts)

    @property
    def _left_side(self) -> str:
        return "{}" if self.response.scale == "own" else f"{self.response.scale}({{}})"

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        special = (p for p in self.parts if len(p.axes) == 1 and p.axes[0].covariate.rules)
        return tuple(special_days_sentence(p, self._left_side.format(target)) for p in special)

    def extremes(self, x: Floats) -> Floats:
        return np.array([self.back(self.summed(x, onward=way)) for way in (False, True)])

    def held(self, x: Floats) -> Bools:
        rows, found = Located(x), np.zeros(len(x), bool)
        for part in self.parts:
            found |= part.held(rows)
        if (response := self.response).scale != "own":
            sums = self.summed(x)
            low, high = response.forward(np.array([response.lowest, response.highest]))
            found |= (sums > high) | (sums < low) & (response.lowest > 0)
        return found

    def notices(self) -> tuple[str, ...]:
        if not self.searched_rows:
            return ()
        return (
            f"The parts of smooth were chosen on a sample of {self.searched_rows:,} rows, and then "
            "fitted on all of them.",
        )


class Smooth(Method):
    title = "a sum of smooth curves"
    fitted = FittedSmooth
    options = (SMOOTHING, PAIRS)
    parameter = SMOOTHING

    def fit(self, training: TrainingSet, settings: Settings) -> FittedSmooth:
        smoothing = 1.0 if (given := settings[SMOOTHING]) is None else given
        pairs = MOST_PAIRS if (most := settings[PAIRS]) is None else most
        with serial_blas():
            estimate = training.shared(f"smooth {pairs}", lambda: _solve(training, pairs))
            key = f"smooth {pairs} {smoothing}"
            return training.shared(key, lambda: _fitted(training, estimate, smoothing))

    def objection(self, training: TrainingSet) -> str | None:
        if len(training.design.numbers) <= budgets.DEFAULT_NUMBERS:
            return None
        return (
            f"smooth was left out, as it is slow with over {budgets.DEFAULT_NUMBERS:,} columns of "
            "numbers. --model smooth runs it."
        )

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        return np.logspace(-3, 3, 13)


def _sample(training: TrainingSet) -> Rows:
    return training.sample(budgets.SEARCH_SAMPLE.rows(len(training.design.blocks)))


def _ends(rows: Rows) -> Floats:
    return np.array([-rows.y.min(initial=np.inf), rows.y.max(initial=-np.inf)])


def _solve(training: TrainingSet, most_pairs: int) -> SmoothEstimate | None:
    rows = _sample(training)
    is_whole = len(rows) == training.count
    ends: Floats = training.source().reduce(_ends, np.maximum)
    targets = possible_targets(rows.y, -float(ends[0]), float(ends[1]))
    estimate = PartSearch(training.without_copies(rows), training.design, targets).run(most_pairs)
    if estimate and (estimate.plan.offsets or not is_whole):
        return fit_to_source(estimate, training.source(), training.count)
    return estimate


def _fitted(
    training: TrainingSet, estimate: SmoothEstimate | None, smoothing: float
) -> FittedSmooth:
    rows = _sample(training)
    if estimate is None:
        return FittedSmooth(float(training.summary.y_mean[0]), (), Response.of("own", rows.y))
    intercept, parts = estimate.exact(smoothing).parts(with_errors=training.final)
    located = Located(rows.x)
    parts = tuple(part.averaging_new_levels(located) for part in parts)
    target = estimate.plan.targets[estimate.target]
    # The fit knows each size only on the rows that it counted: not copies, nor those past a bound.
    if training.final and (target.is_bounded or training.dataset.plan.has_copies):
        measured = (part.sized_on(located, rows.each_weight) for part in parts)
        parts = tuple(sorted(measured, key=lambda part: -part.size))
    response = target.response
    if response.scale != "own":
        onward = [part.axes[0].covariate for part in parts if any(e.goes_on for e in part.edges)]
        reach = max((_TREND_REACH if v.is_trend else _ONWARD_REACH for v in onward), default=1)
        response = replace(
            response, lowest=response.lowest / reach, highest=response.highest * reach
        )
        fitted = FittedSmooth(intercept, parts, response).summed(rows.x)
        response = response.corrected(fitted, rows.y, rows.weights)
    floor, ceiling = (end if np.isfinite(end) else None for end in target.bounds)
    searched_rows = len(rows) if len(rows) < training.count else 0
    return FittedSmooth(intercept, parts, response, floor, ceiling, smoothing, searched_rows)


METHODS: dict[str, Method] = {"smooth": Smooth()}
