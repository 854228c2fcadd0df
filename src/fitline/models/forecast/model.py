"""The forecast: a level that follows each series, its trend, its seasons, and the other columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.models.forecast.history import SeriesIndex, history_of
from fitline.models.forecast.regression import Cycle, regress
from fitline.models.forecast.states import States, follow
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.settings import Settings
from fitline.models.terms.formula import Response, Scale
from fitline.tables.design.design import LARGEST, Design
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed, number

_SCALE_PRICE = 4.0
"""The deviance that a log or a root must save, since either bends the trend."""
_MOST_COLUMNS = 150
"""Choosing the harmonics factors the columns some hundreds of times."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class FittedForecast(Fitted):
    index: SeriesIndex
    response: Response
    columns: Ints
    slopes: Floats
    centres: Floats
    spreads: Floats
    """These three are for the design's `columns`."""
    cycles: tuple[Cycle, ...]
    states: States

    def predict(self, x: Floats) -> Floats:
        series, steps = self.index.place(x)
        explained = _explained(
            np.asarray(x[:, self.columns]) - self.centres, steps, self.slopes, self.cycles
        )
        return self.response.back(explained + self.states.at(series, steps))

    def settings(self, design: Design) -> Chosen:
        chosen: Chosen = {}
        if self.cycles:
            chosen["seasons"] = " and ".join(cycle.name for cycle in self.cycles)
        return chosen | (
            {} if self.response.scale == "own" else {"target scale": self.response.scale}
        )

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        """All in the target's units, at the level where the average series ends."""
        states, count, unit = (
            self.states,
            len(self.index.keys),
            self.index.reader.timeline.step_name,
        )
        lead, now = max(1, round(-states.start / 10)), states.levels[-1]

        def level(change: float) -> float:
            return float(self.response.back(np.array([now + change]))[0])

        trend = states.level_at(np.array([count]), states.ends[-1:] + lead)[0] - now
        whose = f"the average of the {count:,} series" if count > 1 else "the series"
        sentences = [
            f"Forecasts start from where {whose} has got to, a level of {number(level(0), 3)}. "
            f"In {counted(lead, unit)} they expect a level of {number(level(trend), 3)}."
        ]
        for cycle in self.cycles:
            heights = cycle.at(np.arange(np.ceil(cycle.period), dtype=float))
            size = number(level(heights.max()) - level(heights.min()), 2)
            sentences.append(f"The {cycle.name} cycle now spans {size}, from trough to peak.")
        if states.profiles.any():
            period = counted(states.profiles.shape[1], unit)
            sentences.append(
                f"The pattern over {period} follows the latest seasons of each series."
            )
        effects = []
        for place in np.argsort(-np.abs(self.slopes * self.spreads))[:_MOST_NAMED]:
            name, is_number = (
                design.names[self.columns[place]],
                design.is_number[self.columns[place]],
            )
            step = float(f"{self.spreads[place]:.1g}") if is_number else 1.0
            change = level(step * self.slopes[place]) - level(0)
            cause = f"{step:g} more {name}" if is_number else name
            if is_number or design.owners[self.columns[place]].kind == "boolean":
                effects.append(f"{'+' * (change > 0)}{number(change, 2)} with {cause}")
        if effects:
            sentences.append(f"At a given time, {target} changes by {listed(effects)}.")
        return tuple(sentences)


def _explained(x: Floats, steps: Floats, slopes: Floats, cycles: Sequence[Cycle]) -> Floats:
    return sum((cycle.at(steps) for cycle in cycles), x @ slopes)


class Forecast(Method):
    title = "a level, trend and seasons, with the other columns"
    fitted = FittedForecast
    learns_from_sample = True
    needs_timeline = True

    def fit(self, training: TrainingSet, settings: Settings) -> FittedForecast:
        history = history_of(training)
        rows, columns = history.rows, _other_columns(training)
        centres, spreads = training.summary.x_mean[columns], training.summary.x_sd[columns]
        x, lowest = np.asarray(rows.x[:, columns]) - centres, float(rows.y.min())
        scales: tuple[Scale, ...] = ("own", "sqrt", "log") if lowest > 0 else ("own",)
        responses = [Response(scale, lowest / 1e6, LARGEST) for scale in scales]
        targets = np.column_stack([response.forward(rows.y) for response in responses])
        fits = regress(history, x, targets)
        # Each scale's likelihood is of the target itself: it gains the log of the scale's slope.
        logs = (
            np.log(rows.y[~np.isin(history.entries, history.starts)]) if lowest > 0 else np.zeros(1)
        )
        prices = 0, _SCALE_PRICE + np.sum(logs + np.log(4)), _SCALE_PRICE + 2 * logs.sum()
        best = int(
            np.argmin([fit.deviance + price for fit, price in zip(fits, prices, strict=False)])
        )
        fit, steps = fits[best], history.row_steps.astype(float)
        left = history.means(targets[:, best] - _explained(x, steps, fit.slopes, fit.cycles))
        periods = [round(cycle.period) for cycle in fit.cycles] or [1]
        reader = history.index.reader
        period = (
            max(periods) if reader.timeline.units[0] == "step" else reader.period(history.span, 3)
        )
        correction = {"own": 0, "sqrt": 1, "log": 0.5}[scales[best]] * fit.variance
        response = Response(scales[best], lowest / 1e6, LARGEST, correction)
        states = follow(history, left, period)
        return FittedForecast(
            history.index, response, columns, fit.slopes, centres, spreads, fit.cycles, states
        )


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
