"""A linear model that learns one row at a time: `w ← w - η (w·x - y) x`."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Array, Bools, Floats, Ints, cache_aligned
from fitline.budgets import descent as budget
from fitline.errors import FitlineError
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.online import layout as at
from fitline.kernels.online.running_stats import read_model
from fitline.kernels.online.steps import has_diverged, learn_rows, mean_loss
from fitline.linear.descent.history import divergence
from fitline.linear.descent.newton import review
from fitline.linear.fits import LinearFit
from fitline.linear.summary.centring import mostly_filled, with_columns_stored

LOSSES = {
    "squared_error": at.SQUARED,
    "huber": at.HUBER,
    "epsilon_insensitive": at.INSENSITIVE,
    "squared_epsilon_insensitive": at.SQUARED_INSENSITIVE,
}
_RULES = {"auto": at.AUTOMATIC, "pa1": at.PASSIVE_1, "pa2": at.PASSIVE_2}
_NO_WEIGHTS, _NO_PREDICTIONS = read_only(np.empty(0)), np.empty(0)


@dataclass(frozen=True)
class Rule:
    """How to step. The penalty is `l1 ‖w‖₁ + l2 ‖w‖₂² / 2`."""

    schedule: str = "auto"
    """"auto" standardises as it goes, and picks the rate. The others are scikit-learn's."""
    rate: float = 0.01
    power: float = 0.25
    """Of the step's number, by which "invscaling" divides the rate."""
    delay: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    loss: str = "squared_error"
    epsilon: float = 0.1
    fit_intercept: bool = True
    average_from: int | None = None
    half_life: float | None = None
    """With the automatic rate, the rows after which an old row counts half."""


class Learner:
    """Its whole state is three arrays, laid out in `kernels.online.layout`."""

    def __init__(self, rule: Rule, columns: int, start: LinearFit | None = None) -> None:
        self.state, self.table = np.zeros(at.STATE_SIZE), np.empty((at.TABLE_SIZE, 0))
        self.columns, self._given_weight, self.weighted_rows = 0, 0.0, 0
        self.state[[at.L2_KEPT, at.PACE, at.RATE]] = 1
        self.state[at.WINDOW] = budget.window_rows(columns)
        self.state[at.FROM_SCRATCH] = start is None
        self.follow(rule)
        self.add_columns(columns, centred=rule.fit_intercept)
        self._sample_columns(np.full(columns, self.is_automatic))
        if start is not None:
            self.state[at.INTERCEPT] = start.intercept
            self.table[at.WEIGHT, :columns] = start.coefficients

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # The arrays may be another learner's, or come read-only from joblib.
        vars(self).update(saved, state=np.array(saved["state"]), moments=np.array(saved["moments"]))
        self.table = _table(saved["table"].shape[1])
        self.table[:] = saved["table"]

    def _sample_columns(self, wanted: Bools) -> None:
        """Begin the sample behind Newton's step, for these columns."""
        chosen = np.flatnonzero(wanted)[: budget.NEWTON_COLUMNS]
        size = len(chosen) + 1
        self.table[at.PLACE] = 0
        self.table[at.PLACE, chosen] = np.arange(1, size)
        self.moments = np.zeros((at.PRODUCTS + size, size))
        self.state[[at.SAMPLED, at.SAMPLED_WEIGHT, at.IS_COLLINEAR]], self.state[at.STRIDE] = 0, 1
        self.state[at.NEXT_SAMPLE] = 0 if len(chosen) > 1 else math.inf
        self.state[at.NEXT_REVIEW] = budget.rows_to_judge(len(chosen))

    def review_if_due(self) -> bool:
        is_due = bool(self.state[at.SAMPLED] >= self.state[at.NEXT_REVIEW])
        if is_due:
            review(self.state, self.table, self.moments)
        return is_due

    def catch_up(self) -> None:
        """If Newton's steps are being taken, take one on all the rows so far."""
        if self.state[at.IS_COLLINEAR]:
            review(self.state, self.table, self.moments)

    def move_to(self, fit: LinearFit) -> None:
        """Go on from this model."""
        state, table = self.state, self.table[:, : self.columns]
        table[at.WEIGHT], table[at.LAG], table[at.L2_SETTLED] = fit.coefficients, 0, 1
        state[at.INTERCEPT], state[at.INTERCEPT_LAG] = fit.predict(self.centres), 0
        state[at.L2_KEPT], state[at.FROM_SCRATCH] = 1, False
        self._sample_columns(self.table[at.PLACE] > 0)

    def follow(self, rule: Rule) -> None:
        """Take the next steps by this rule."""
        state, automatic = self.state, rule.schedule == "auto"
        if self.steps and automatic != self.is_automatic:
            raise FitlineError("The rate cannot change to or from automatic part-way. Fit anew.")
        state[at.RULE] = _RULES.get(rule.schedule, at.SCHEDULED)
        state[at.LOSS], state[at.EPSILON] = LOSSES[rule.loss], rule.epsilon
        state[at.L1], state[at.L2] = rule.l1, rule.l2
        state[at.HAS_INTERCEPT] = rule.fit_intercept
        state[at.MEMORY] = rule.half_life / math.log(2) if rule.half_life else 1e300
        first = rule.average_from or math.inf
        if self.steps <= first or state[at.AVERAGE_IS_FREE] or not state[at.USE_AVERAGE]:
            # Until the average that was asked for begins, all is as it would be without one.
            state[at.AVERAGE_FROM], state[at.AVERAGE_IS_FREE] = first, automatic
            state[at.USE_AVERAGE] *= automatic
        if not automatic:
            state[at.RATE], state[at.DELAY] = rule.rate, rule.delay
            state[at.POWER] = rule.power if rule.schedule == "invscaling" else 0

    @property
    def steps(self) -> int:
        return int(self.state[at.STEPS])

    @property
    def is_automatic(self) -> bool:
        return bool(self.state[at.RULE] == at.AUTOMATIC)

    @property
    def rate(self) -> float:
        return float(self.state[at.RATE])

    @rate.setter
    def rate(self, rate: float) -> None:
        self.state[at.RATE] = rate

    @property
    def centred(self) -> Bools:
        """The columns that every sparse row must hold."""
        return self.table[at.IS_CENTRED, : self.columns] > 0

    @property
    def centres(self) -> Floats:
        return self.table[at.CENTRE, : self.columns]

    def add_columns(self, count: int, *, centred: bool | Bools = False) -> None:
        first, self.columns = self.columns, self.columns + count
        if self.columns > self.table.shape[1]:
            table = _table(max(self.columns, 2 * first))
            table[at.L2_SETTLED] = 1
            table[:, :first] = self.table[:, :first]
            self.table = table
        added = self.table[:, first : self.columns]
        added[at.GAIN], added[at.REACH] = (0, -1) if self.is_automatic else (1, at.LARGEST)
        added[at.IS_CENTRED] = centred & self.is_automatic

    def standardise(self, centres: Floats, scales: Floats) -> None:
        """Before any step, make a given rate refer to `(x - centres) / scales`."""
        self.state[at.IS_SCALED], table = True, self.table[:, : self.columns]
        self.state[at.INTERCEPT] += table[at.WEIGHT] @ centres
        table[at.CENTRE], table[at.GAIN] = centres, scales**-2.0
        table[at.IS_CENTRED] = centres != 0

    def model(self) -> LinearFit:
        coefficients = np.empty(self.columns)
        return LinearFit(read_model(self.state, self.table, coefficients), coefficients)

    def loss(self, errors: Floats, weights: Floats | None) -> float:
        return mean_loss(self.state, errors, _NO_WEIGHTS if weights is None else _flat(weights))

    def penalty(self, coefficients: Floats) -> float:
        l1, l2 = self.state[at.L1], self.state[at.L2]
        return float(
            (l1 and l1 * abs(coefficients).sum()) + (l2 and l2 / 2 * coefficients @ coefficients)
        )

    def relative(self, weights: Any) -> Any:
        """Weights over the mean of all those given so far, so that their unit does not matter."""
        is_array = isinstance(weights, np.ndarray)
        if not self.weighted_rows:  # Earlier rows had a weight of 1.
            self._given_weight = self.weighted_rows = self.steps
        self._given_weight += weights.sum() if is_array else weights
        self.weighted_rows += int(np.count_nonzero(weights) if is_array else weights > 0)
        return weights * (self.weighted_rows / (self._given_weight or 1))

    def arranged(self, x: Any) -> Any:
        """An array as it is, or a sparse matrix in the form that `learn` takes."""
        if isinstance(x, np.ndarray):
            return x
        if self.columns <= budget.DENSE_COLUMNS:
            return x.tocsr()
        if self.is_automatic and not self.steps:
            filled = mostly_filled(x)
            self.table[at.IS_CENTRED, : self.columns] *= filled
            self._sample_columns(filled | (self.columns <= budget.NEWTON_SPARSE_COLUMNS))
        return with_columns_stored(x, self.centred)

    def learn(
        self, x: Any, y: Floats, weights: Floats | None = None, order: Ints | None = None
    ) -> float:
        """Step through the rows, or those in `order`. Returns their mean loss before each step."""
        state, is_array = self.state, isinstance(x, np.ndarray)
        state[at.LOSS_SUM] = state[at.WEIGHT_SUM] = state[at.REBOUND] = 0
        by_rows = is_array and x.flags.c_contiguous
        stays_sparse = not is_array and self.columns > budget.DENSE_COLUMNS
        size = 1 + budget.COPIED_BLOCK_VALUES // max(self.columns, 1)
        if not is_array or (by_rows and order is None):
            size = budget.BLOCK_ROWS
        for first in range(0, len(y) if order is None else len(order), size):
            rows = slice(first, first + size) if order is None else order[first : first + size]
            shares = None if weights is None else weights[rows]
            if stays_sparse and order is None:
                starts = x.indptr[first : first + size + 1]
                held = slice(starts[0], starts[-1])
                self.learn_flat(x.data[held], starts - starts[0], x.indices[held], y[rows], shares)
                continue
            block = x.take(rows, axis=0) if by_rows and order is not None else x[rows]
            if stays_sparse:
                self.learn_flat(block.data, block.indptr, block.indices, y[rows], shares)
            else:
                self.learn_flat(block if is_array else block.toarray(), None, None, y[rows], shares)
        return float(state[at.LOSS_SUM]) / (float(state[at.WEIGHT_SUM]) or 1)

    def learn_flat(
        self, values: Array, starts: Array | None, columns: Array | None, y: Floats,
        weights: Floats | None = None, predictions: Floats = _NO_PREDICTIONS,
    ) -> None:  # fmt: skip
        """Learn dense rows, or the three arrays of CSR rows that hold every centred column."""
        rows = (
            _flat(values, np.float32 if values.dtype == np.float32 else np.float64),
            None if starts is None else _flat(starts, np.int64),
            None if columns is None else _flat(columns, np.int32),
            _flat(y),
            _NO_WEIGHTS if weights is None else _flat(weights),
        )
        done = 0
        while done < len(y):
            done = learn_rows(self.state, self.table, self.moments, *rows, predictions, done)
            if not self.review_if_due() and done < len(y):
                raise unusable_value()

    def check_divergence(self, rows: int) -> None:
        """Raise if the last `rows`, all learned in one call, threw the weights off."""
        if has_diverged(self.state, rows):
            curvature = 2 if self.state[at.LOSS] == at.SQUARED_INSENSITIVE else 1
            raise divergence(self.rate, 1 / (curvature * self.state[at.LONGEST_ROW]))


def check_usable(values: Array) -> None:
    if not float(abs(values).max(initial=0)) <= at.LARGEST:
        raise unusable_value()


def unusable_value() -> FitlineError:
    return FitlineError(
        f"The input contains NaN, infinity or a value beyond {at.LARGEST:g}. "
        "Drop or fill those values."
    )


def _table(columns: int) -> Floats:
    """Zeros whose rows are whole cache lines, as the steps read and write whole vectors."""
    return cache_aligned((at.TABLE_SIZE, 8 * math.ceil(columns / 8)), np.float64)


def _flat(array: Array, dtype: type = np.float64) -> Array:
    return read_only(np.ascontiguousarray(array, dtype).reshape(-1))
