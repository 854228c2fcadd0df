"""Broken lines through residuals, with corners at a column's quantiles."""

import numpy as np

from fitline.arrays import Floats, Ints

PREDICTION = -1
"""In place of a column's number: the prediction itself."""
_MOST_KNOTS = 9
_TAIL_ROWS = 12


def knots_of(values: Floats) -> Floats:
    """More with more rows, closer in rank toward the ends, and with some rows beyond each end."""
    count = len(values)
    tail = min(max(_TAIL_ROWS / count, 0.002), 0.1)
    reach = np.log(1 / tail - 1)
    shares = 1 / (1 + np.exp(np.linspace(reach, -reach, min(round(count**0.25), _MOST_KNOTS))))
    return np.unique(np.sort(values)[np.round(shares * (count - 1)).astype(np.int64)])


def hats(values: Floats, knots: Floats) -> Floats:
    """A column for each knot, such that `hats @ heights` is `np.interp(values, knots, heights)`."""
    places = np.interp(values, knots, np.arange(len(knots)))
    heights: Floats = np.maximum(1 - np.abs(places - np.arange(len(knots))[:, None]), 0)
    return heights.T


def coefficients_of(basis: Floats, targets: Floats) -> Floats:
    """Least squares on a few well-scaled columns, some of which may be redundant."""
    products = basis.T @ basis
    products.flat[:: len(products) + 1] += 1e-10 * products.trace() or 1
    return np.asarray(np.linalg.solve(products, basis.T @ targets), np.float64)


def score_statistic(basis: Floats, signal: Floats, units: Ints | None = None) -> float:
    """Wooldridge's, for whether a centred signal follows a centred basis. It is chi-squared even
    with an uneven spread or a wild row, and where the rows of each of `units` run together."""
    scores = basis * (signal / (np.linalg.norm(signal) or 1))[:, None]
    if units is not None:
        scores = np.column_stack([np.bincount(units, column) for column in scores.T])
    return float(scores.sum(axis=0) @ coefficients_of(scores, np.ones(len(scores))))


def promising(x: Floats, columns: Ints, signal: Floats, most: int) -> Ints:
    """The `most` columns along which `signal` most clearly slopes, bows or winds."""
    if len(columns) <= most:
        return columns
    values = x.T[columns]
    values -= values.mean(axis=1, keepdims=True)
    sizes = np.abs(values).mean(axis=1, keepdims=True)
    values /= np.where(sizes > 0, sizes, 1)
    np.clip(values, -3, 3, out=values)
    centred, scores = signal - signal.mean(), np.zeros(len(columns))
    for shape in values, np.abs(values), values * np.abs(np.abs(values) - 2):
        squares = np.einsum("ij,ij->i", shape, shape) - shape.sum(axis=1) ** 2 / len(signal)
        scores += (shape @ centred) ** 2 / np.maximum(squares, 1e-6)
    return columns[np.sort(np.argsort(-scores, kind="stable")[:most])]
