"""Chooses the columns that the search looks at, in an order that owes nothing to their names."""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.samples import PAIRING_WORK
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.categories.summary import summarize_coded
from fitline.models.terms.search.prices import LINEAR, entry_price
from fitline.models.terms.search.projection import INDEPENDENT, Projection

_MOST_LEVELS = 24
"""Twice the terms of a formula. The linear models do better with more."""


def standardized(x: Floats, weights: Floats) -> Floats:
    centred: Floats = x - weights @ x / weights.sum()
    centred /= np.abs(centred).max(axis=0)  # So that squares neither overflow nor vanish.
    centred /= np.sqrt(np.einsum("i,ij,ij->j", weights, centred, centred))
    return centred


def shortlist(x: Floats, y: Floats, weights: Floats, lines: int, spares: int) -> tuple[Ints, int]:
    """The columns worth searching, strongest first, and how many they were chosen from.

    Of many, it keeps up to `lines` for their straight effects, and `spares` for bends and products.
    No column may be constant.
    """
    count, root = x.shape[1], np.sqrt(weights)
    z = standardized(x, weights)
    fit = Projection.start(root, root * (y - y[0]))
    slopes = ((root * fit.target) @ z).round(9)
    # Of a category's two levels, the rarer comes first.
    skews = np.einsum("i,ij,ij,ij->j", weights, z, z, z).round(9)
    columns = np.lexsort((-slopes, -skews, -np.abs(slopes)))
    z = z[:, columns]
    if count > lines + spares:
        kept = _promising(z, root, fit, lines, spares)
        columns, z = columns[kept], z[:, kept]
    repeats = np.triu(np.abs(z.T @ (z * weights[:, None])) > 1 - 1e-12, 1).any(axis=0)
    return columns[~repeats], count - int(repeats.sum())


def weak_levels(x: CodedMatrix, y: Floats, weights: Floats | None) -> Ints:
    """The coded levels that are not worth a column, judged by how far their rows' mean is out."""
    summary, levels = summarize_coded(x, y, weights), x.layout.level_columns
    squares = summary.x_squares[levels]
    gains = summary.xy[levels, 0] ** 2 / np.where(squares > 0, squares, np.inf)
    shares = (gains / (summary.yy[0] or 1)).round(12)
    return levels[np.argsort(-shares, kind="stable")[_MOST_LEVELS:]]


def pair_scores(z: Floats, residuals: Floats) -> Floats:
    """Evidence for the product of each two standardised columns, given weighted residuals."""
    left = z * residuals[:, None]
    scores: Floats = (left.T @ z) ** 2 / ((left**2).T @ z**2 + 1e-300)
    return scores.round(6)


def _promising(z: Floats, root: Floats, fit: Projection, lines: int, spares: int) -> Ints:
    """The columns of a forward linear fit, and those that best explain what it leaves."""
    chosen: list[int] = []
    outside = np.ones(z.shape[1])
    inner = (root * fit.residuals) @ z
    while len(chosen) < min(lines, len(z) // 3):
        shares = inner**2 / np.where(outside > INDEPENDENT, outside, np.inf) / fit.unexplained
        best = int(shares.round(9).argmax())
        price = LINEAR + entry_price(z.shape[1], len(chosen))
        if fit.freedom * shares[best] < 0.75 * price:
            break
        chosen.append(best)
        fit, direction = fit.add(root * z[:, best])
        along = (root * direction) @ z
        outside -= along**2
        inner -= (direction @ fit.target) * along
    residuals = root * fit.residuals
    bends = np.abs(z)
    bends -= bends.mean(axis=0)
    scores = np.maximum(_alone(z, residuals), _alone(bends, residuals))
    scores[chosen] = np.inf
    paired = np.argsort(-scores, kind="stable")[: min(1500, int(np.sqrt(PAIRING_WORK / len(z))))]
    in_pairs = pair_scores(z[:, paired], residuals).max(axis=0) - 2 * np.log(len(paired))
    scores[paired] = np.maximum(scores[paired], in_pairs)
    return np.sort(np.argsort(-scores, kind="stable")[: len(chosen) + spares])


def _alone(z: Floats, residuals: Floats) -> Floats:
    scores: Floats = (residuals @ z) ** 2 / (np.einsum("i,ij,ij->j", residuals**2, z, z) + 1e-300)
    return scores.round(6)
