"""What a forecast has to beat: each series' last value, and its last season."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats
from fitline.models.forecast.history import SeriesIndex, TimeReader, history_of, with_average
from fitline.models.method import Chosen, Fitted, Method
from fitline.models.settings import Settings
from fitline.tables.design.design import Design
from fitline.training.training_set import TrainingSet


@dataclass(frozen=True)
class FittedRepeat(Fitted):
    index: SeriesIndex
    values: Floats
    """A row for each series and one for a new one, and a column for each step of the season."""

    def predict(self, x: Floats) -> Floats:
        series, steps = self.index.place(x)
        return self.values[series, np.mod(steps.round(), self.values.shape[1]).astype(np.int64)]

    def settings(self, design: Design) -> Chosen:
        period = self.values.shape[1]
        return {"steps": period} if period > 1 else {}


class Repeat(Method):
    fitted = FittedRepeat
    needs_timeline = is_baseline = True

    def __init__(self, title: str, is_seasonal: bool) -> None:
        self.title, self._is_seasonal = title, is_seasonal

    def applies(self, training: TrainingSet) -> bool:
        return super().applies(training) and (not self._is_seasonal or _period(training) > 1)

    def fit(self, training: TrainingSet, settings: Settings) -> FittedRepeat:
        history = history_of(training)
        period, y = _period(training) if self._is_seasonal else 1, history.means(history.rows.y)
        values = np.repeat(y[history.starts[1:] - 1, None], period, axis=1)
        places = history.series[history.firsts] * period + history.steps % period
        latest = len(places) - 1 - np.unique(places[::-1], return_index=True)[1]
        values.flat[places[latest]] = y[latest]
        return FittedRepeat(history.index, with_average(values))


def _period(training: TrainingSet) -> int:
    """The same in every fold: it follows from the span of the whole table's times."""
    reader = TimeReader.of(training.design)
    ends = [np.array([block.low, block.high]) + block.origin for block in reader.time_blocks]
    span = float(np.ptp(reader.timeline.times(ends))) / reader.timeline.step
    return 1 if reader.timeline.units[0] == "step" else reader.period(span, 2)


METHODS: dict[str, Method] = {
    "last_value": Repeat("the last value", False),
    "last_season": Repeat("the last season again", True),
}
