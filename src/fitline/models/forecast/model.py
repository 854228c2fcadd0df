"""The forecast: a level that follows each series, its trend, its seasons, and the other columns.

A positive target is followed twice, as it is and in logs, since growth and seasons may add or
multiply. The two count by how well each foretold the latest training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints, runs_of
from fitline.budgets.memory import CENTRED_BLOCK_VALUES
from fitline.models.forecast.history import SeriesIndex, SeriesRows, history_of
from fitline.models.forecast.regression import Cycle, Regression, regress
from fitline.models.forecast.states import States, follow
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.settings import Settings
from fitline.models.terms.formula import Response, Scale
from fitline.tables.design.design import Design
from fitline.tables.design.powers import LARGEST
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed, number, signed

_TRIAL_ORIGINS, _TRIAL_REACH = (0.15, 0.3, 0.45), 0.15
"""As shares of the span: how far back each trial forecast starts, and how far it looks."""
_SHARPNESS = 2.0
"""A scale's weight is the mean squared error of its trials to minus this power."""
_SLIGHT = 0.1
_MOST_COLUMNS = 150
"""Choosing the harmonics factors the columns some hundreds of times."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class Course:
    """The forecast on one scale of the target."""

    response: Response
    slopes: Floats
    cycles: tuple[Cycle, ...]
    states: States
    weight: float = 1.0
    latest: Floats | None = None
    """What the other columns add in each series' last row. Only `findings` needs it."""

    def predict(self, x: Floats, series: Ints, steps: Floats) -> Floats:
        explained = _explained(x, steps, self.slopes, self.cycles)
        return self.response.back(explained + self.states.at(series, steps))

    def outlook(self, steps: Floats) -> Floats:
        """Its share of the series' average forecast, with the other columns as they last were."""
        assert self.latest is not None
        count, means = len(self.latest), np.empty(len(steps))
        for run in runs_of(len(steps), CENTRED_BLOCK_VALUES // count):
            own = steps[run]
            states = self.states.at(np.tile(np.arange(count), len(own)), np.repeat(own, count))
            seasons = sum((cycle.at(own) for cycle in self.cycles), np.zeros(len(own)))
            sums = states.reshape(-1, count) + self.latest + seasons[:, None]
            means[run] = self.response.back(sums).mean(axis=1)
        return self.weight * means

    def shifted(self, level: float, change: float) -> float:
        """What a `change` on its scale does to forecasts whose share averages `level`."""
        is_log = self.response.scale == "log"
        return float(level * np.expm1(change) if is_log else self.weight * change)


@dataclass(frozen=True)
class FittedForecast(Fitted):
    index: SeriesIndex
    columns: Ints
    centres: Floats
    spreads: Floats
    """These two are of the design's `columns`."""
    courses: tuple[Course, ...]
    """The heaviest first."""

    def predict(self, x: Floats) -> Floats:
        own, place = np.asarray(x[:, self.columns]) - self.centres, self.index.place(x)
        return np.asarray(sum(c.weight * c.predict(own, *place) for c in self.courses))

    def settings(self, design: Design) -> Chosen:
        chosen: Chosen = {}
        if cycles := self.courses[0].cycles:
            chosen["seasons"] = " and ".join(cycle.name for cycle in cycles)
        logged = sum(course.weight for course in self.courses if course.response.scale == "log")
        return chosen | ({"log share": round(logged, 2)} if logged else {})

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        """Every figure is read off real forecasts."""
        courses, count = self.courses, len(self.index.keys)
        states, unit = courses[0].states, self.index.reader.timeline.step_name
        periods = {k.name: round(k.period) for course in courses for k in course.cycles}
        patterns = [c.states.profiles.shape[1] for c in courses if c.states.profiles.any()]
        season = max([1, *periods.values(), *patterns])
        steps = np.arange(1.0, season + 1)
        lead = season * max(1, round(-states.start / 10 / season))
        soon = np.array([course.outlook(steps) for course in courses])
        later = sum(course.outlook(steps + lead).mean() for course in courses)
        whose = f"the average of the {count:,} series" if count > 1 else "the series"
        held = ", with the other columns at their latest values" * bool(len(self.columns))
        span = f"over the next {counted(season, unit)}" if season > 1 else f"for the next {unit}"
        sentences = [
            f"Forecasts put {whose} at a level of {number(soon.sum() / season, 3)} {span} "
            f"and, {counted(lead, unit)} later, at {number(later, 3)}{held}."
        ]
        for cycle in courses[0].cycles:
            path = soon.sum(axis=0)[: periods[cycle.name]]
            sentences.append(
                f"There is a {cycle.name} cycle: the next {counted(len(path), unit)} span "
                f"{number(np.ptp(path), 3)}, from a trough of {number(path.min(), 3)} to a peak of "
                f"{number(path.max(), 3)}."
            )
        if states.profiles.any():
            period = counted(states.profiles.shape[1], unit)
            sentences.append(f"The pattern over {period} follows each series' latest seasons.")
        effects = []
        for place in np.argsort(-np.abs(courses[0].slopes * self.spreads))[:_MOST_NAMED]:
            column = self.columns[place]
            name, is_number = design.names[column], design.is_number[column]
            step = float(f"{self.spreads[place]:.1g}") if is_number else 1.0
            levels = zip(courses, soon.mean(axis=1).tolist(), strict=True)
            change = sum(c.shifted(level, step * c.slopes[place]) for c, level in levels)
            if is_number or design.owners[column].kind == "boolean":
                cause = f"{step:g} more {name}" if is_number else name
                effects.append(f"{signed(change, 2)} with {cause}")
        if effects:
            sentences.append(f"At a given time, the forecast changes by {listed(effects)}.")
        return tuple(sentences)


def _explained(x: Floats, steps: Floats, slopes: Floats, cycles: Sequence[Cycle]) -> Floats:
    return sum((cycle.at(steps) for cycle in cycles), x @ slopes)


class Forecast(Method):
    title = "a level, trend and seasons, with the other columns"
    fitted = FittedForecast
    learns_from_sample = True
    needs_timeline = True

    def fit(self, training: TrainingSet, settings: Settings) -> FittedForecast:
        history, columns = history_of(training), _other_columns(training)
        centres, spreads = training.summary.x_mean[columns], training.summary.x_sd[columns]
        x, y = np.asarray(history.rows.x[:, columns]) - centres, history.rows.y
        scales: tuple[Scale, ...] = ("own", "log") if y.min() > 0 else ("own",)
        responses = [Response(scale, 1 / LARGEST, LARGEST) for scale in scales]
        targets = np.column_stack([response.forward(y) for response in responses])
        fits = list(zip(responses, regress(history, x, targets), strict=True))
        weights = np.ones(1)
        if len(fits) > 1:
            losses = np.array([_trial_loss(history, x, *fit) for fit in fits])
            weights = np.exp(-_SHARPNESS * (losses - losses.min()))
            weights *= weights > _SLIGHT * weights.sum()
        courses = (
            replace(_course(history, x, *fits[place]), weight=float(weights[place] / weights.sum()))
            for place in np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        )
        return FittedForecast(history.index, columns, centres, spreads, tuple(courses))


def _course(history: SeriesRows, x: Floats, response: Response, fit: Regression) -> Course:
    reader, steps = history.index.reader, history.row_steps.astype(float)
    left = response.forward(history.rows.y) - _explained(x, steps, fit.slopes, fit.cycles)
    if reader.timeline.units[0] == "step":
        period = max((round(cycle.period) for cycle in fit.cycles), default=1)
    else:
        period = reader.period(history.span, repeats=3)
    if response.scale == "log":  # From the median to the mean.
        response = replace(response, correction=fit.variance / 2)
    states = follow(history, history.means(left), period)
    latest = history.means(x @ fit.slopes)[history.starts[1:] - 1]
    return Course(response, fit.slopes, fit.cycles, states, latest=latest)


def _trial_loss(history: SeriesRows, x: Floats, response: Response, fit: Regression) -> float:
    """The mean log of the squared errors of forecasts that start within the training rows."""
    steps, y, losses = history.row_steps, history.rows.y, [0.0]
    for share in _TRIAL_ORIGINS:
        earlier = steps <= -share * history.span
        known, series = np.unique(history.series[earlier], return_inverse=True)
        later = ~earlier & (steps <= (_TRIAL_REACH - share) * history.span + 1)
        later &= np.isin(history.series, known)
        if later.any() and earlier.sum() > 2 * len(known):
            index = replace(history.index, keys=history.index.keys[known])
            before = SeriesRows(index, history.rows.take(earlier), series, steps[earlier])
            place = np.searchsorted(known, history.series[later]), steps[later].astype(float)
            errors = _course(before, x[earlier], response, fit).predict(x[later], *place) - y[later]
            losses.append(float(np.log(np.mean(np.minimum(errors, LARGEST) ** 2) + 1e-300)))
    return sum(losses) / max(len(losses) - 1, 1)


def _other_columns(training: TrainingSet) -> Ints:
    """Those that vary and tell neither time nor series. Of very many, the closest to the target."""
    design, summary = training.design, training.summary
    assert design.timeline
    taken = {*design.timeline.columns, *design.timeline.series}
    columns = [c for c in design.plain_columns if design.owners[c].source not in taken]
    columns = [column for column in columns if summary.x_sd[column] > 0]
    if len(columns) > _MOST_COLUMNS:
        rows = training.sample(2_000)
        pulls = np.abs((rows.y - rows.y.mean()) @ rows.x)[columns] / summary.x_sd[columns]
        columns = sorted(np.array(columns)[np.argsort(-pulls)[:_MOST_COLUMNS]])
    return np.array(columns, np.int64)


METHODS: dict[str, Method] = {"forecast": Forecast()}
