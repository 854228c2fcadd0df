"""Three more ways to the least-squares line: batch descent, online descent and brute force."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.descent import DRAWN_VALUES, MOST_DRAWS
from fitline.errors import FitlineError
from fitline.linear.descent.brute import search_grid
from fitline.linear.descent.epochs import EarlyStopping, Feed, descend_online, feed_of
from fitline.linear.descent.gradient import MOST_STEPS, TOLERANCE, descend
from fitline.linear.descent.history import (
    Descended,
    History,
    as_fit,
    as_weights,
    centres_and_scales,
    in_data_units,
    unscaled,
)
from fitline.linear.descent.online import Learner, Rule
from fitline.linear.fits import LinearFit
from fitline.models.method import Chosen, Fitted, FittedLine, Method
from fitline.models.penalized import L1_RATIO, PENALTY, l1_ratio_of
from fitline.models.settings import Option, Settings, number_that, switch, whole_number
from fitline.training.rows import Rows, joined
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed

RATE = Option("rate", "--rate", number_that(lambda rate: rate > 0, "a number above 0"))
START = Option("start", "--start", lambda flag, values: tuple(map(float, values)))
STEPS = Option("steps", "--steps", whole_number)
RAW = Option("raw", "--raw", switch)


@dataclass(frozen=True)
class FittedDescent(FittedLine):
    history: History | None = None
    """Of the final fit. Its weights are on the columns that descent ran on."""
    warning: str | None = None

    def notices(self) -> tuple[str, ...]:
        return (self.warning,) if self.warning else ()


def _penalties(settings: Settings) -> tuple[float, float, Chosen]:
    """The factors of `‖w‖₁` and `‖w‖₂² / 2`, and the settings behind them."""
    strength, ratio = settings[PENALTY], l1_ratio_of(settings)
    if strength is None:
        return 0.0, 0.0, {}
    return strength * ratio, 2 * strength * (1 - ratio), {PENALTY.name: strength, "l1_ratio": ratio}


def _start(training: TrainingSet, settings: Settings) -> Floats | None:
    names, start = ["the intercept", *training.design.names], settings[START]
    if start is not None and len(start) != len(names):
        raise FitlineError(
            f"--start has {counted(len(start), 'value')}, but needs {len(names)}: {listed(names)}."
        )
    return None if start is None else np.array(start, float)


class _Descent(Method):
    fitted = FittedDescent
    options = (PENALTY, L1_RATIO, RATE, START, STEPS, RAW)

    def _kept(
        self, result: Descended, training: TrainingSet, settings: Settings, chosen: Chosen
    ) -> FittedDescent:
        warning = None
        if not result.converged and settings[STEPS] is None:
            warning = (
                f"{self.title.capitalize()} had not converged when it stopped. "
                "Raise --steps, or use --model ols for the exact answer."
            )
        chosen = {"rate": result.rate, "steps": result.passes, **chosen}
        return FittedDescent(
            result.fit, chosen, result.history if training.final else None, warning
        )


class BatchDescent(_Descent):
    title = "gradient descent"

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        l1, l2, chosen = _penalties(settings)
        scales = centres_and_scales(training.summary)[1] if settings[RAW] else 1.0
        result = descend(
            training.summary,
            rate=settings[RATE],
            start=_start(training, settings),
            scaling=unscaled(training.summary.columns) if settings[RAW] else None,
            l1=l1 * scales,
            l2=l2 * scales**2,
            steps=settings[STEPS] or MOST_STEPS,
            tolerance=None if settings[STEPS] else TOLERANCE,
        )
        return self._kept(result, training, settings, chosen)


class OnlineDescent(_Descent):
    """A given rate is constant, with the rows in their order. Otherwise they are shuffled."""

    title = "online descent"

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        l1, l2, chosen = _penalties(settings)
        centres, scales = centres_and_scales(training.summary)
        if settings[RAW]:
            if not settings[RATE]:
                raise FitlineError(
                    "Without --rate, sgd always standardises. Add one, or drop --raw."
                )
            if settings[PENALTY]:
                raise FitlineError(
                    "λ is for standardised columns, so sgd cannot take it with --raw."
                )
            centres, scales = unscaled(len(scales))
        start = _start(training, settings)
        rule = Rule("constant" if settings[RATE] else "auto", settings[RATE] or 0.0, l1=l1, l2=l2)
        learner = Learner(rule, len(scales), None if start is None else as_fit(start))
        stopping = EarlyStopping(steps, None) if (steps := settings[STEPS]) else EarlyStopping()
        feed = _feed(learner, training, centres, scales)
        result = descend_online(learner, feed, stopping)
        line = as_fit(in_data_units(result.history.weights[-1:], centres, scales)[0])
        kept = self._kept(replace(result, fit=line), training, settings, chosen)
        if (seen := learner.steps // result.passes) < training.count and not kept.warning:
            sample = counted(seen, "row")
            return replace(kept, warning=f"Each pass of online descent drew about {sample}.")
        return kept


def _feed(learner: Learner, training: TrainingSet, centres: Floats, scales: Floats) -> Feed:
    def standardised(rows: Rows) -> Rows:
        x = np.subtract(rows.x, centres, order="C")
        return rows.with_x(np.divide(x, scales, out=x))

    random = np.random.default_rng(training.seed) if learner.is_automatic else None
    mean_weight = training.summary.weight / training.count

    def feed_with(rows: Rows) -> Feed:
        weights = None if rows.weights is None else rows.weights / mean_weight
        return feed_of(learner, rows.x, rows.y, weights, random)

    # Standardising makes a column of every coded level.
    most = max(1, DRAWN_VALUES // training.summary.columns)
    if len(training.sample()) == training.count and (
        training.count <= most or not training.design.layout
    ):
        return feed_with(standardised(training.sample()))
    source = training.source()
    # A file may be sorted, so each shuffled run is drawn from the whole of it. As each draw reads
    # the file, a pass over a very large one is a sample.
    runs = 1 + training.count * training.summary.columns // DRAWN_VALUES

    def one_pass() -> Iterator[Rows]:
        if random is None:
            for rows in source.stream(lambda batch: batch, "Online descent"):
                for run in np.array_split(np.arange(len(rows)), 1 + len(rows) // most):
                    yield standardised(rows.take(run))
            return
        for run in random.permutation(runs)[:MOST_DRAWS]:
            drawn = source.stream(partial(_every, runs, run))
            yield standardised(joined(list(drawn)))

    def give(passes: int) -> float:
        parts = [(feed_with(rows).give(1), len(rows)) for _ in range(passes) for rows in one_pass()]
        return sum(loss * size for loss, size in parts) / sum(size for _, size in parts)

    def loss_of(fit: LinearFit) -> float:
        line, summary = in_data_units(as_weights(fit)[None], centres, scales), training.summary
        return float(summary.squared_errors(line[:, 0], line[:, 1:])[0]) / summary.weight / 2

    return Feed(training.count, give, loss_of)


def _every(step: int, first: int, rows: Rows) -> Rows:
    return rows.take(rows.positions % step == first)


class BruteForce(Method):
    title = "brute force"
    fitted = FittedLine
    options = (PENALTY, L1_RATIO)

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        names = training.design.names
        if len(names) != 1:
            raise FitlineError(
                f"Brute force searches a grid for one predictor, but there are {len(names)}: "
                f"{listed(names)}. Choose one number with --feature, and if it has gaps add "
                "--missing drop."
            )
        l1, l2, chosen = _penalties(settings)
        scale = centres_and_scales(training.summary)[1][0]
        return FittedLine(search_grid(training.summary, l1 * scale, l2 * scale**2), chosen)


METHODS: dict[str, Method] = {"gd": BatchDescent(), "sgd": OnlineDescent(), "brute": BruteForce()}
