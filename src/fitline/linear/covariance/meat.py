"""The meat of a sandwich estimator, `bread @ meat @ bread.T`, for clusters and for time series.

It is made from scores alone, so least squares and the generalised linear models share it. The
small-sample factor is fixest's, `(n − 1) / (n − k) × g / (g − 1)`, and tests have `g − 1` degrees
of freedom, where `g` counts the clusters (of two ways, the fewer) or the periods.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.covariance.totals import KeyedScores, Runs


@dataclass(frozen=True)
class Meat:
    matrix: Floats
    """The variance of the sum of the scores, with the small-sample factor."""
    counts: tuple[int, ...]
    """The clusters of each way, or the periods."""

    @property
    def df(self) -> int:
        return min(self.counts) - 1

    def positive(self) -> "Meat":
        """Without the negative eigenvalues that clustering two ways can leave."""
        values, vectors = np.linalg.eigh(self.matrix)
        return replace(self, matrix=(vectors * np.maximum(values, 0)) @ vectors.T)


def dependent_meat(
    choice: ErrorChoice, runs: Runs, rows: int, parameters: int
) -> tuple[Meat, ErrorChoice]:
    """The meat from `KeyTotals.runs`, and the choice with its lags settled.

    The keys are the one or two clusters, or for Newey-West the series and then the time.
    """
    if choice.kind == "cluster":
        meat = _clustered(runs())
    else:
        lags = _chosen_lags(runs()) if choice.lags is None else choice.lags
        meat = _newey_west(runs(), lags, is_panel=bool(choice.clusters))
        choice = replace(choice, lags=lags)
    if meat.df < 1:
        name = choice.time if choice.kind == "hac" else choice.clusters[np.argmin(meat.counts)]
        raise FitlineError(
            f"Every row has the same {name}, so there are no {choice.name} standard errors. "
            "Name another column, or use --errors hc3."
        )
    factor = (rows - 1) / (rows - parameters) if rows > parameters else math.nan
    return replace(meat, matrix=meat.matrix * factor * (meat.df + 1) / meat.df), choice


def _clustered(runs: Iterable[KeyedScores]) -> Meat:
    """`Σ total × total'` over the clusters. Two ways add up, less the same sum over the cells that
    they share (Cameron, Gelbach and Miller, 2011)."""
    cells: Floats = np.zeros(())
    count, ways = 0, list[KeyedScores]()
    for run in runs:
        cells, count = cells + run.values.T @ run.values, count + len(run)
        if run.keys.shape[1] == 2:
            earlier = ways or [run.by(0).take(slice(0))] * 2
            ways = [found.joined(run.by(way)).summed() for way, found in enumerate(earlier)]
    if not ways:
        return Meat(cells, (count,))
    first, second = (way.values.T @ way.values for way in ways)
    return Meat(first + second - cells, tuple(map(len, ways)))


def _newey_west(runs: Iterable[KeyedScores], lags: int, is_panel: bool) -> Meat:
    """`Σ (1 − |t − u| / (lags + 1)) × s_t × s_u'` over the periods t and u of each series that are
    at most `lags` apart (Newey and West, 1987).

    The rows of one period count together, which for a panel without named series is the
    estimator of Driscoll and Kraay (1998).
    """
    matrix: Floats = np.zeros(())
    tail: KeyedScores | None = None
    periods, count = np.empty(0, np.int64), 0
    for run in runs:
        # Earlier periods come along only to be paired with these.
        both = run if tail is None else tail.joined(run)
        past = _weighted_past(both, lags)[len(both) - len(run) :]
        lagged = run.values.T @ past
        matrix = matrix + run.values.T @ run.values + lagged + lagged.T
        tail, count = both.take(slice(max(len(both) - lags, 0), None)), count + len(run)
        if is_panel:
            periods = np.union1d(periods, run.keys[:, 1])
    return Meat(matrix, (len(periods) or count,))


def _weighted_past(scores: KeyedScores, lags: int) -> Floats:
    """For each period, `Σ (1 − lag / (lags + 1)) × s[t − lag]` over the earlier ones of its series.

    From one period to the next, each score within reach loses one step of its weight. So running
    sums give it, at a cost that does not grow with the lags.
    """
    starts = _series_starts(scores.keys[:, 0])
    first = np.maximum(np.arange(len(scores)) - lags, starts)
    past = np.empty(scores.values.shape, order="F")
    for column, out in zip(scores.values.T, past.T, strict=True):
        before = np.append(0, np.cumsum(column[:-1]))
        steps = lags * column - (before - before[first])
        out[:] = np.append(0, np.cumsum(steps[:-1]))
        out -= out[starts]
    return past / (lags + 1)


def _series_starts(series: Ints) -> Ints:
    """For each of these sorted keys, where the first that equals it is."""
    changes = np.append(True, series[1:] != series[:-1])
    return np.maximum.accumulate(np.where(changes, np.arange(len(series)), 0))


def _chosen_lags(runs: Iterable[KeyedScores]) -> int:
    """Andrews's (1991) bandwidth for the most persistent score, taken as AR(1).

    It is at least the usual rule of thumb, which ignores the data, and at most a quarter of a
    lone series, past which the estimate shrinks towards 0.
    """
    squares = products = np.zeros(())
    lengths, last = Counter[int](), None
    for run in runs:
        series, values = run.keys[:, 0], run.values
        follows = series[1:] == series[:-1]
        squares = squares + np.einsum("nk,nk->k", values, values)
        products = products + np.einsum("nk,nk,n->k", values[1:], values[:-1], follows)
        if last is not None and last.keys[0, 0] == series[0]:
            products += last.values[0] * values[0]
        names, counts = np.unique(series, return_counts=True)
        lengths.update(dict(zip(names.tolist(), counts.tolist(), strict=True)))
        last = run.take(np.array([-1]))
    count, longest = lengths.total(), max(lengths.values())
    products = products * count / max(count - len(lengths), 1)
    rho = min(float(np.max(products / np.where(squares > 0, squares, np.inf), initial=0)), 0.97)
    wanted = int(1.1447 * (count * (2 * rho / (1 - rho**2)) ** 2) ** (1 / 3))
    if len(lengths) == 1:
        return max(min(wanted, longest // 4), int(4 * (longest / 100) ** (2 / 9)))
    return min(max(wanted, int(longest**0.25)), longest - 1)
