"""kNN by its definition. Ties are exact, so use it on whole numbers or on continuous data."""

import numpy as np
from scipy.spatial.distance import cdist


def distances_between(queries, x, power=2):
    return cdist(queries, x, "minkowski", p=power)


def direct_mean(distances, y, k, weights=None, falloff=0):
    """The prediction for one query, from its distance to every row."""
    weights = np.ones(len(y)) if weights is None else weights
    order = np.argsort(distances)
    last = distances[order][np.argmax(np.cumsum(weights[order]) >= k - 1e-9)]
    nearer, tied = distances < last, distances == last
    shares = weights * (nearer + tied * (k - weights[nearer].sum()) / weights[tied].sum())
    if falloff:
        matches = shares * (distances == 0)
        shares = matches if matches.any() else shares / np.where(shares, distances, 1) ** falloff
    return shares @ y / shares.sum()


def direct_predictions(x, y, queries, k, weights=None, power=2, falloff=0):
    rows = distances_between(queries, x, power)
    return np.array([direct_mean(row, y, k, weights, falloff) for row in rows])
