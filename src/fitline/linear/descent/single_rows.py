"""Hands a learner one row at a time, as a sequence or a dict, in about a microsecond."""

import math
import struct
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any

import numpy as np

from fitline.arrays import Array, Floats
from fitline.errors import FitlineError
from fitline.kernels.online import layout as at
from fitline.kernels.online.running_stats import predict_entries, predict_row
from fitline.kernels.online.steps import learn_row
from fitline.linear.descent.online import Learner, check_usable, unusable_value


class SingleRows:
    """`names` are the columns' keys, if they have any. When `open`, a dict may bring new keys, and
    a key that it leaves out counts as zero."""

    def __init__(self, learner: Learner, names: Sequence[Any] | None, open: bool) -> None:
        self.learner, self.open = learner, open
        self.places = {name: place for place, name in enumerate(() if names is None else names)}
        self._always = list(compress(self.places, learner.centred)) if open else []
        # The quick way is for rows that hold exactly the columns there are now.
        self._width, self.has_grown = learner.columns, False
        self._pack = struct.Struct(f"{self._width + 2}d").pack
        self._values = itemgetter(*self.places) if len(self.places) > 1 else self._listed

    def __reduce__(self) -> tuple[Any, ...]:
        return SingleRows, (self.learner, list(self.places), self.open)

    def learn(self, x: Any, y: float, given: float | None) -> None:
        learner, weight = self.learner, 1.0 if given is None else given
        if given is not None or learner.weighted_rows:
            if not 0 <= weight < math.inf:
                raise FitlineError(f"A weight cannot be {weight}. Use 0 to leave a row out.")
            weight = learner.relative(weight)
        row = self._packed(x, y, weight)
        if row is None:
            self._learn_sparse(x, y, weight)
        elif not learn_row(learner.state, learner.table, learner.moments, row):
            learner.check_divergence(1)
            if not learner.review_if_due():
                raise unusable_value()

    def predict(self, x: Any) -> float:
        learner, row = self.learner, self._packed(x, 0.0, 0.0)
        if row is None:
            prediction = predict_entries(learner.state, learner.table, *self._entries(x, False))
        else:
            prediction = predict_row(learner.state, learner.table, row)
        if prediction - prediction:
            raise unusable_value()
        return prediction

    def _listed(self, x: Mapping[Any, Any]) -> list[Any]:
        return [x[name] for name in self.places]

    def _packed(self, x: Any, y: float, weight: float) -> Any:
        """The row's bytes, or `None` unless it has a number for each column."""
        try:
            if len(x) != self._width:
                return None
            kind = type(x)
            if kind is dict:
                return self._pack(*self._values(x), y, weight)
            if kind is np.ndarray:
                return self._pack(*x.tolist(), y, weight)
            return self._pack(*(self._values(dict(x)) if hasattr(x, "keys") else x), y, weight)
        except (KeyError, TypeError, struct.error):
            return None

    def _learn_sparse(self, x: Any, y: float, weight: float) -> None:
        target, learner = _numbers([y]), self.learner
        values, columns = self._entries(x, True)
        learner.state[at.REBOUND] = 0
        learner.learn_flat(values, np.array([0, len(values)]), columns, target, np.array([weight]))
        learner.check_divergence(1)

    def _entries(self, x: Any, grow: bool) -> tuple[Floats, Array]:
        """The values and columns of a row that the quick way could not take."""
        places = self.places
        if not hasattr(x, "keys"):
            values = _numbers(x)
            if len(values) != self.learner.columns:
                raise FitlineError(
                    f"The row has {len(values)} values, but the model has {self.learner.columns}."
                )
            return values, np.arange(len(values), dtype=np.int32)
        x = dict.fromkeys(self._always, 0.0) | dict(x)
        if not (self.open or places):
            raise FitlineError("The model's columns have no names, so give the row as a sequence.")
        if not self.open and x.keys() != places.keys():
            odd = sorted(map(str, x.keys() ^ places.keys()))
            raise FitlineError(f"The row and the model differ in the columns {', '.join(odd)}.")
        values, new = _numbers(list(x.values())), [name for name in x if name not in places]
        if grow and new:
            places.update({name: place for place, name in enumerate(new, len(places))})
            self.learner.add_columns(len(new))
            self._width, self.has_grown = -1, True
        columns = np.array([places.get(name, -1) for name in x], np.int32)
        return values[columns >= 0], columns[columns >= 0]


def _numbers(values: Any) -> Floats:
    try:
        numbers = np.frombuffer(struct.pack(f"{len(values)}d", *values))
    except (TypeError, struct.error):
        raise FitlineError(
            "A row and its target must be plain numbers. Give a category as a key with the "
            'value 1, such as {"city=Oslo": 1}.'
        ) from None
    check_usable(numbers)
    return numbers
