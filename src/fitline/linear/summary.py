"""The count, means and centred cross-products of some rows. Summaries merge."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.linear.maps import LinearMap


class Rows(NamedTuple):
    """The rows of positive weight: `x` (n, p), `y` (n, t) and `weights` (n,) or `None`."""

    x: Any
    y: Floats
    weights: Floats | None


@dataclass(frozen=True)
class Summary:
    count: int
    weight: float
    x_mean: Floats
    y_mean: Floats
    xx: Floats
    xy: Floats
    yy: Floats
    exact: bool
    rows: Rows | None

    @property
    def columns(self) -> int:
        return len(self.x_mean)

    @property
    def x_squares(self) -> Floats:
        return self.xx.diagonal()

    @property
    def x_sd(self) -> Floats:
        return np.sqrt(self.x_squares / (self.weight - 1 if self.weight > 1 else np.inf))

    def merge(self, other: "Summary") -> "Summary":
        if not (self.count and other.count):
            return self if self.count else other
        if self.rows and other.rows:
            x, y, w = zip(self.rows, other.rows, strict=True)
            weights = None if w[0] is None else np.concatenate(w)
            return summarize(np.vstack(x), np.vstack(y), weights, wide=True)
        weight = self.weight + other.weight
        share = other.weight / weight
        dx, dy, c = other.x_mean - self.x_mean, other.y_mean - self.y_mean, share * self.weight
        return Summary(
            self.count + other.count, weight, self.x_mean + share * dx, self.y_mean + share * dy,
            self.xx + other.xx + c * np.outer(dx, dx), self.xy + other.xy + c * np.outer(dx, dy),
            self.yy + other.yy + c * dy * dy, self.exact, None,
        )  # fmt: skip

    def mapped(self, change: LinearMap) -> "Summary":
        if self.rows:
            return summarize(change.apply(self.rows.x), *self.rows[1:], wide=True)
        a = np.zeros((change.inputs, change.outputs))
        np.add.at(a, (change.sources, change.targets), change.factors)
        return Summary(
            self.count, self.weight, self.x_mean @ a + change.offset, self.y_mean,
            a.T @ self.xx @ a, a.T @ self.xy, self.yy, self.exact, None,
        )  # fmt: skip

    def squared_errors(self, intercepts: Floats, coefficients: Floats, target: int = 0) -> Floats:
        b = coefficients
        spread = self.yy[target] - 2 * b @ self.xy[:, target] + ((b @ self.xx) * b).sum(axis=1)
        bias = self.y_mean[target] - intercepts - b @ self.x_mean
        errors: Floats = np.maximum(spread, 0) + self.weight * bias**2
        return errors


def summarize(
    x: Any, y: Any, weights: Floats | None = None, *,
    exact: bool = False, wide: bool = False, n_jobs: int | None = None,
) -> Summary:  # fmt: skip
    x = np.asarray(x.toarray() if hasattr(x, "toarray") else x, dtype=float)
    y = np.asarray(y[:, None] if y.ndim == 1 else y, dtype=float)
    z, p = np.hstack([x, y]), x.shape[1]
    if not np.isfinite(z).all():
        raise FitlineError("The input contains NaN or infinity. Drop or fill those values.")
    w = np.ones(len(z)) if weights is None else weights
    z, w = z[w > 0], w[w > 0]
    mean = z[0] + w @ (z - z[0]) / w.sum() if len(z) else np.zeros(z.shape[1])
    g = ((z - mean).T * w) @ (z - mean)
    rows = Rows(z[:, :p], z[:, p:], None if weights is None else w) if wide else None
    return Summary(
        len(z), float(w.sum()), mean[:p], mean[p:], g[:p, :p].copy(), g[:p, p:].copy(),
        g.diagonal()[p:].copy(), exact, rows,
    )  # fmt: skip


def summarize_groups(
    x: Any, y: Any, groups: Ints, count: int, weights: Floats | None = None, *,
    exact: bool = False, wide: bool = False, n_jobs: int | None = None,
) -> list[Summary]:  # fmt: skip
    masks = [groups == group for group in range(count)]
    return [
        summarize(x[m], y[m], None if weights is None else weights[m], exact=exact, wide=wide)
        for m in masks
    ]


def merged(summaries: Iterable[Summary]) -> Summary:
    return reduce(Summary.merge, summaries)


def needs_care(summary: Summary) -> bool:
    return False


def care_is_free(rows: int, columns: int) -> bool:
    return rows * (columns + 4) ** 2 <= 400_000


def is_wide(rows: int, columns: int) -> bool:
    return columns > max(rows, 200)
