"""The count, means and centred cross-products of some rows. Summaries merge."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fitline.arrays import Floats, Ints, weights_at, weights_or_ones
from fitline.budgets.solvers import FREE_DOUBLE_DOUBLE_WORK, WIDE_FROM_COLUMNS
from fitline.budgets.threads import VALUES_FOR_A_THREAD
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.kernels.doubled import add_outer, add_product, add_rows, add_scaled, divide
from fitline.kernels.llvm.compiler import read_only
from fitline.linear.ols.factorization import factorize
from fitline.linear.summary.accumulation import Moments, SumTask, accumulate
from fitline.linear.summary.columns import Columns, is_sparse
from fitline.linear.summary.maps import LinearMap

T = TypeVar("T")

_ZERO, _ONE = (0.0, 0.0), (1.0, 0.0)


class WeightedRows(NamedTuple):
    """The rows of positive weight: `x` (n, p), `y` (n, t) and `weights` (n,) or `None`."""

    x: Any
    y: Floats
    weights: Floats | None


@dataclass(frozen=True)
class Summary:
    """Weighted moments of `columns` predictors and some targets, from `summarize`.

    An exact summary holds its products in double-double. A wide one holds its `rows` instead, and
    makes the products only when they are asked for.
    """

    stored: Moments
    columns: int
    rows: WeightedRows | None = None

    @property
    def count(self) -> int:
        """The rows of positive weight."""
        return self.stored.count

    @property
    def weight(self) -> float:
        return self.stored.weight[0]

    @property
    def exact(self) -> bool:
        return bool(self.stored.products.shape[1] == 2)

    @property
    def x_mean(self) -> Floats:
        return self.stored.means[0, : self.columns]

    @property
    def y_mean(self) -> Floats:
        return self.stored.means[0, self.columns :]

    @property
    def x_squares(self) -> Floats:
        """The diagonal of `xx`. It is exactly 0 for a constant column, whatever its offset."""
        return self.stored.squares[0, : self.columns]

    @property
    def yy(self) -> Floats:
        return self.stored.squares[0, self.columns :]

    @property
    def x_sd(self) -> Floats:
        """With the divisor `weight - 1`, or `weight` itself when that is at most 1."""
        divisor = self.weight - 1 if self.weight > 1 else self.weight or 1
        return np.sqrt(self.x_squares / divisor)

    @property
    def xx(self) -> Floats:
        return np.ascontiguousarray(self.moments.products[: self.columns, 0])

    @property
    def xy(self) -> Floats:
        return np.ascontiguousarray(self.moments.products[self.columns :, 0].T)

    @cached_property
    def moments(self) -> Moments:
        """The moments with their products, which a wide summary first has to make."""
        return self.stored if self.rows is None else summarize(*self.rows, exact=self.exact).stored

    def merge(self, other: "Summary") -> "Summary":
        """The summary of both sets of rows. It is exact, or wide, only if both are."""
        if not (self.count and other.count):
            return self if self.count else other
        if self.rows and other.rows:
            return merged([self, other])
        return Summary(_merge(self.moments, other.moments), self.columns)

    def packed(self) -> "Summary":
        """For storage only: half the size, since the predictors' products are symmetric."""
        products = self.stored.products.transpose(0, 2, 1)
        lower = np.tri(*products.shape[:2], dtype=np.bool_)
        return replace(self, stored=replace(self.stored, products=products[lower]))

    def unpacked(self) -> "Summary":
        """The summary that was `packed`."""
        lines, paired = self.stored.means.shape[1], 0 if self.rows else self.columns
        products = np.empty((lines, self.stored.products.shape[1], paired))
        pairs, lower = products.transpose(0, 2, 1), np.tri(lines, paired, dtype=np.bool_)
        pairs[lower] = self.stored.products
        pairs[:paired].swapaxes(0, 1)[lower[:paired]] = pairs[:paired][lower[:paired]]
        return replace(self, stored=replace(self.stored, products=products))

    def mapped(self, change: LinearMap) -> "Summary":
        """The summary that the rows would have after a linear change of their columns."""
        if change.inputs != self.columns:
            raise ValueError(f"the map takes {change.inputs} columns, not {self.columns}")
        if change.is_identity:
            return self
        if self.rows:
            x, y, weights = self.rows
            return summarize(change.apply(x), y, weights, exact=self.exact, wide=True)
        return Summary(_map(self.stored, change), change.outputs)

    def squared_errors(self, intercepts: Floats, coefficients: Floats, target: int = 0) -> Floats:
        """The weighted sum of squared residuals of each of m models, given (m,) and (m, p)."""
        if self.rows:
            x, y, weights = self.rows
            squares = (y[:, [target]] - intercepts - x @ coefficients.T) ** 2
            return np.asarray(weights_or_ones(weights, len(y)) @ squares)
        xy, yy = self.stored.products[self.columns + target, 0], self.yy[target]
        spread = yy + np.einsum("mp,mp->m", coefficients @ self.xx - 2 * xy, coefficients)
        bias = self.y_mean[target] - intercepts - coefficients @ self.x_mean
        if self.exact:
            size = yy + coefficients**2 @ self.x_squares
            for i in np.flatnonzero(spread < 1e-6 * size):
                spread[i] = self._exact_spread(coefficients[i], target)
        return np.asarray(np.maximum(spread, 0) + self.weight * bias**2)

    def _exact_spread(self, coefficients: Floats, target: int) -> float:
        own = self.columns + target
        products, squares = self.stored.products, self.stored.squares
        used = np.flatnonzero(coefficients)
        into_one = np.zeros(len(used), np.int64), used, -coefficients[used]
        pulls = 2 * products[[own]]
        add_rows(pulls, products, *into_one)
        spread = squares[None, :, [own]].copy()
        add_rows(spread, pulls.T.copy(), *into_one)
        return float(spread[0, 0, 0])


def summarize(
    x: Any,
    y: Any,
    weights: Floats | None = None,
    *,
    exact: bool = False,
    wide: bool = False,
    n_jobs: int | None = None,
) -> Summary:
    """One threaded pass over an array of any type and layout, `Columns` or a sparse matrix."""
    return summarize_groups(x, y, None, 1, weights, exact=exact, wide=wide, n_jobs=n_jobs)[0]


def summarize_groups(
    x: Any,
    y: Any,
    groups: Ints | None,
    count: int,
    weights: Floats | None = None,
    *,
    exact: bool = False,
    wide: bool = False,
    n_jobs: int | None = None,
) -> list[Summary]:
    """A summary for each of `count` groups, in one pass. Rows of group -1 are skipped."""
    rows, columns = x.shape
    y = np.asarray(y, np.float64)
    y = y[:, None] if y.ndim == 1 else y
    if weights is not None:
        weights = read_only(np.ascontiguousarray(weights, np.float64))
    if groups is not None:
        groups = read_only(np.ascontiguousarray(groups, np.int64))
        if rows and not -1 <= groups.min() <= groups.max() < count:
            raise ValueError(f"groups must lie between -1 and {count - 1}")
    for other in y, weights, groups:
        if other is not None and len(other) != rows:
            raise FitlineError(f"X has {rows} rows, but another input has {len(other)}.")
    runs = accumulate(SumTask(x, y, weights, groups, count, exact, 0 if wide else columns), n_jobs)
    summaries = []
    for group, parts in enumerate(zip(*runs, strict=True)):
        moments = reduce(_merge, [part for part in parts if part.count] or parts[:1])
        chosen = groups == group if wide and groups is not None else None
        summaries.append(
            Summary(moments, columns, kept_rows(x, y, weights, chosen) if wide else None)
        )
    return summaries


def products_of(x: Any) -> Floats:
    """`x.T @ x`, dense."""
    if is_sparse(x):
        return np.asarray((x.T @ x).toarray(order="C"))
    if len(x) < x.shape[1]:  # So few rows do not repay a summary's other work.
        is_large = x.size * x.shape[1] > 100 * VALUES_FOR_A_THREAD
        runs = even_slices(len(x), thread_count() if is_large else 1)
        return np.asarray(reduce(iadd, parallel_map(lambda run: x[run].T @ x[run], runs)))
    summary = summarize(x, np.empty((len(x), 0)))
    moments = summary.stored
    add_outer(moments.products, moments.squares, moments.means, moments.weight)
    return summary.xx


def merged(summaries: Iterable[Summary]) -> Summary:
    """The summary of all their rows."""
    everything = list(summaries)
    parts = [summary for summary in everything if summary.count] or everything[:1]
    rows = [summary.rows for summary in parts if summary.rows]
    if len(rows) == len(parts) > 1:  # Their rows are copied once, not at every step.
        moments = reduce(_merge, [summary.stored for summary in parts])
        return Summary(moments, parts[0].columns, _joined(rows))
    return reduce(lambda earlier, later: earlier.merge(later), parts)


def extended(earlier: Summary, later: Summary) -> Summary:
    """Add an exact summary to one whose rows are gone, keeping as many digits as possible.

    The rounding errors of well-conditioned rows stay harmless whatever is added to them.
    """
    if not (earlier.exact or earlier.rows):
        factor, products = factorize(earlier.stored), earlier.stored.products
        if factor.trusted and factor.kept.all():
            doubled = np.concatenate([products, np.zeros_like(products)], axis=1)
            earlier = Summary(replace(earlier.stored, products=doubled), earlier.columns)
    return earlier.merge(later)


def with_enough_precision(
    attempt: Callable[[bool], T], shape: tuple[int, int] | None, falls_short: Callable[[T], bool]
) -> T:
    """Summarise in float64, and again in double-double if that `falls_short`.

    `attempt(exact)` makes a summary, or something that holds one; of a bare summary,
    `needs_double_double` is the usual judge. `shape` is the rows and columns, if they are known:
    a small table is summed exactly at once.
    """
    exact = shape is not None and care_is_free(*shape)
    first = attempt(exact)
    return attempt(True) if not exact and falls_short(first) else first


def needs_double_double(summary: Summary, ridge: float | Floats = 0.0) -> bool:
    """Whether the rows should be summarised again with `exact=True`.

    That is so when they are ill-conditioned or fit nearly exactly, but not merely because some
    columns are exactly redundant.
    """
    if summary.exact or summary.rows or not summary.count:
        return False
    return not factorize(summary.stored, ridge=ridge).trusted


def care_is_free(rows: int, columns: int) -> bool:
    """Whether an exact summary costs less than finding out if one is needed."""
    return (rows + 4 * columns) * (columns + 6) ** 2 <= FREE_DOUBLE_DOUBLE_WORK


def is_wide(rows: int, columns: int) -> bool:
    """Whether the rows are better kept than their products."""
    return columns > max(rows, WIDE_FROM_COLUMNS)


def _merge(a: Moments, b: Moments) -> Moments:
    """The moments of two sets of rows together, by the update of Chan, Golub and LeVeque (1979).

    With weights `W`, means `m`, centred cross-products `S`, and the gap `d = m_b − m_a`:

        W = W_a + W_b
        m = m_a + d W_b / W
        S = S_a + S_b + d d' W_a W_b / W

    No raw moments are subtracted, so a large offset cancels no digits.
    """
    weight = add_product(a.weight, _ONE, b.weight)
    share = divide(b.weight, weight)
    gap_weight = add_product(_ZERO, a.weight, share)
    gap, means, squares = b.means.copy(), a.means.copy(), a.squares.copy()
    add_scaled(gap, a.means, (-1.0, 0.0))
    add_scaled(means, gap, share)
    add_scaled(squares, b.squares, _ONE)
    if a.products.shape[1] == b.products.shape[1] == 2:
        products, lines = a.products.copy(), np.arange(len(a.products))
        add_rows(products, b.products, lines, lines, np.ones(len(lines)))
    else:
        products = a.products[:, :1] + b.products[:, :1]
    add_outer(products, squares, gap, gap_weight)
    # Turned by an arbitrary angle, as batches may have drawn the same random numbers.
    cos, sin, root = math.cos(a.count), math.sin(a.count), math.sqrt(gap_weight[0])
    turn = np.array([[cos, -sin, root], [sin, cos, -root]])
    probes = a.probes + turn[:, :2] @ b.probes + turn[:, 2:] * gap[0]
    log_weight = a.log_weight + b.log_weight
    return Moments(a.count + b.count, weight, log_weight, means, squares, probes, products)


def _map(moments: Moments, change: LinearMap) -> Moments:
    targets = np.arange(len(moments.products) - change.inputs)
    on_predictors = change.targets, change.sources, change.factors
    on_all = (
        np.append(change.targets, change.outputs + targets),
        np.append(change.sources, change.inputs + targets),
        np.append(change.factors, np.ones(len(targets))),
    )

    def turned(matrix: Floats, size: int, entries: tuple[Ints, Ints, Floats]) -> Floats:
        """The map applied to the last axis, which becomes the first."""
        result = np.zeros((size, *matrix.shape[-2::-1]))
        add_rows(result, matrix.T.copy(), *entries)
        return result

    def vector(values: Floats) -> Floats:
        return turned(values[None], lines, on_all)[:, :, 0].T.copy()

    outputs, lines = change.outputs, change.outputs + len(targets)
    products = turned(turned(moments.products, outputs, on_predictors), lines, on_all)
    means, shift = vector(moments.means), np.zeros((2, lines))
    shift[0, :outputs] = change.constants
    add_scaled(means, shift, _ONE)
    probes = np.vstack([vector(probe[None]) for probe in moments.probes])

    # Columns that cancel, as when a constant's gaps are filled, must leave an exact constant.
    lengths = np.sqrt(moments.squares[0]) * (1e-15 if products.shape[1] == 2 else 1e-7)
    sources = np.bincount(change.targets, minlength=outputs)
    noise = (sources > 1) * 4e-16 * math.sqrt(moments.weight[0]) * abs(means[0, :outputs])
    noise += np.bincount(change.targets, abs(change.factors) * lengths[change.sources], outputs)
    constant = np.flatnonzero(products[:, 0].diagonal() <= noise**2)
    products[constant] = products[:, :, constant] = probes[:, constant] = 0

    squares = np.zeros((2, lines))
    squares[: products.shape[1], :outputs] = products.diagonal(axis1=0, axis2=2)
    squares[:, outputs:] = moments.squares[:, change.inputs :]
    return Moments(
        moments.count, moments.weight, moments.log_weight, means, squares, probes, products
    )


def kept_rows(x: Any, y: Floats, weights: Floats | None, chosen: Any = None) -> WeightedRows:
    """The `chosen` rows of positive weight, as float64 in an array or CSR."""
    if weights is not None:
        chosen = weights > 0 if chosen is None else chosen & (weights > 0)
    if is_sparse(x):
        x = x.tocsr()
    elif isinstance(x, Columns):
        x = np.asarray(x)
    if chosen is not None and not chosen.all():
        x, y, weights = x[chosen], y[chosen], weights_at(weights, chosen)
    return WeightedRows(x.astype(np.float64, copy=False), y, weights)


def _joined(parts: list[WeightedRows]) -> WeightedRows:
    xs, weights = [part.x for part in parts], None
    if any(part.weights is not None for part in parts):
        weights = np.concatenate([weights_or_ones(w, len(y)) for _, y, w in parts])
    if any(map(is_sparse, xs)):
        from scipy import sparse

        x = sparse.vstack([sparse.csr_array(part) for part in xs], format="csr")
    else:
        x = np.concatenate(xs)
    return WeightedRows(x, np.concatenate([part.y for part in parts]), weights)
