"""Learns how much each group of columns should count in the distance.

A smooth stand-in for kNN predicts each held-out row from a fixed list of its neighbours, weighted
by `exp(-squared distance)`. Gradient steps on `logs`, the logarithms of the squared scales, lower
its error. The caller finds the lists again after each round of steps.
"""

from statistics import median

import numpy as np

from fitline.arrays import Array, Floats, Ints, weights_or_ones
from fitline.kernels.neighbors.gaps import squared_gaps

LISTED = 32
_STEPS = 8
_RATE = 0.3
_SHARPNESS = 3.0
"""A round starts with this as the mean exponent in each list."""
_FAINTEST = 2.0**-7
_FEW_GROUPS = 20


def rounded_scales(logs: Floats) -> Floats:
    """Scales with 1 as the largest, on a grid so coarse that rounding errors do not show."""
    scales: Floats = np.round(2 ** (np.round((logs - logs.max()) / np.log(2) * 4) / 8), 3)
    return scales * (scales >= _FAINTEST)


def improved(
    logs: Floats,
    x: Floats,
    y: Floats,
    weights: Floats | None,
    groups: Ints,
    steps: Floats,
    rows: Ints,
    neighbors: Ints,
) -> Floats:
    """One round of steps, for held-out `rows` and their lists of `neighbors`.

    The last columns are codes, of which any two are their column's entry in `steps` apart.
    """
    largest = np.append(np.full(len(groups) - len(steps), np.inf), steps)
    gaps = np.zeros((neighbors.size, len(logs)), np.float32)
    squared_gaps(x, rows, neighbors, groups, largest, gaps.reshape(*neighbors.shape, -1))

    def squared_distances(logs: Floats) -> Array:
        distances: Array = gaps @ np.exp(logs, dtype=np.float32)
        return distances.reshape(neighbors.shape)

    # Measured against its own list's reach, a row in a thin region keeps as many neighbours.
    logs = logs - logs.max()
    reach = squared_distances(logs).mean(axis=1, keepdims=True)
    decay = -_SHARPNESS / np.maximum(reach, 1e-4 * reach.mean() + 1e-20)
    misses = ((y[neighbors] - y[rows, None]) / (y.std() or 1)).astype(np.float32)
    weights = weights_or_ones(weights, len(y))
    repeats = np.maximum(weights / weights.max(), 1e-15)
    shares, repeats = repeats[rows].astype(np.float32), repeats[neighbors].astype(np.float32)

    def likelihood_slope(logs: Floats) -> Floats:
        """Of `rows / 2` times the logarithm of the mean squared error."""
        pull = squared_distances(logs) * decay
        pull = np.exp(np.maximum(pull - pull.max(axis=1, keepdims=True), -30)) * repeats
        pull /= pull.sum(axis=1, keepdims=True)
        errors = np.einsum("ij,ij->i", pull, misses)
        pull *= (misses - errors[:, None]) * (decay * (shares * errors)[:, None])
        slope: Floats = len(rows) * np.exp(logs) * (pull.ravel() @ gaps)
        slope /= shares @ errors**2 + 1e-20
        return slope

    # Among very many groups, even one that matters starts with a tiny share of the distance.
    gain = max(1, len(logs) / _FEW_GROUPS)
    velocity, energy = np.zeros(len(logs)), np.zeros(len(logs))
    for step in range(1, _STEPS + 1):
        # A bounded pull to the middle: chance moves no scale far, and evidence is not held back.
        slope = gain * likelihood_slope(logs) + np.tanh(logs - median(logs.tolist()))
        velocity += (slope - velocity) / 2
        energy += (slope**2 - energy) / step
        logs = logs - _RATE * velocity / (np.sqrt(energy) + 1)
    return np.asarray(logs)
