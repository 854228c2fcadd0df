"""The forecast: a level that follows each series, its trend, its seasons, and the other columns.

A positive target is followed twice, as it is and in logs, since growth and seasons may add or
multiply. The two count by how well each foretold the latest training rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.models.forecast.history import SeriesIndex, SeriesRows, history_of
from fitline.models.forecast.regression import Cycle, Regression, regress
from fitline.models.forecast.states import States, follow
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.settings import Settings
from fitline.models.terms.formula import Response, Scale
from fitline.tables.design.design import Design
from fitline.tables.design.powers import LARGEST
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed, number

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

    def predict(self, x: Floats, series: Ints, steps: Floats) -> Floats:
        explained = _explained(x, steps, self.slopes, self.cycles)
        return self.response.back(explained + self.states.at(series, steps))

    def level(self, change: float = 0.0) -> float:
        """In the target's units, where the series end on average."""
        return self.weight * float(self.response.back(self.states.levels[:-1] + change).mean())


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
        courses, count = self.courses, len(self.index.keys)
        states, unit = courses[0].states, self.index.reader.timeline.step_name
        lead, now = max(1, round(-states.start / 10)), sum(c.level() for c in courses)
        at = np.array([count]), states.ends[-1:] + lead
        later = sum(c.level(c.states.level_at(*at)[0] - c.states.levels[-1]) for c in courses)
        whose = f"the average of the {count:,} series" if count > 1 else "the series"
        sentences = [
            f"Forecasts start from where {whose} has got to, a level of {number(now, 3)}. "
            f"In {counted(lead, unit)} they expect a level of {number(later, 3)}."
        ]
        for name in (cycle.name for cycle in courses[0].cycles):
            size = 0.0
            for course, cycle in ((c, k) for c in courses for k in c.cycles if k.name == name):
                heights = cycle.at(np.arange(np.ceil(cycle.period), dtype=float))
                size += course.level(heights.max()) - course.level(heights.min())
            sentences.append(f"The {name} cycle now spans {number(size, 2)}, from trough to peak.")
        if states.profiles.any():
            period = counted(states.profiles.shape[1], unit)
            sentences.append(f"The pattern over {period} follows each series' latest seasons.")
        effects = []
        for place in np.argsort(-np.abs(courses[0].slopes * self.spreads))[:_MOST_NAMED]:
            column = self.columns[place]
            name, is_number = design.names[column], design.is_number[column]
            step = float(f"{self.spreads[place]:.1g}") if is_number else 1.0
            change = sum(course.level(step * course.slopes[place]) for course in courses) - now
            if is_number or design.owners[column].kind == "boolean":
                cause = f"{step:g} more {name}" if is_number else name
                effects.append(f"{'+' * (change > 0)}{number(change, 2)} with {cause}")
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
    return Course(response, fit.slopes, fit.cycles, follow(history, history.means(left), period))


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
