"""Learns how much each column should count in the distance.

A smooth stand-in for kNN predicts each held-out row from a fixed list of its neighbours, weighted
by `exp(-squared distance)`. Gradient steps on the logarithms of the squared scales lower its error.
The lists are found again after each round of steps.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.neighbors.gaps import squared_gaps

LISTED = 32
_STEPS = 8
_RATE = 0.3
_PRIOR = 0.25
_SHARP = 3.0
_FAINTEST = 2.0**-5


@dataclass(frozen=True)
class Pairs:
    """Held-out rows and their lists."""

    rows: Ints
    neighbors: Ints


def rounded_scales(logs: Floats) -> Floats:
    """Scales with 1 as the largest, on a grid so coarse that rounding errors do not show."""
    scales: Floats = np.round(2 ** (np.round((logs - logs.max()) / np.log(2) * 4) / 8), 3)
    return scales * (scales >= _FAINTEST)


def improved(
    logs: Floats, x: Floats, y: Floats, weights: Floats | None, groups: Ints, pairs: Pairs
) -> Floats:
    """One round of steps from `logs`, which has an entry for each group of columns."""
    count, listed = pairs.neighbors.shape
    gaps = np.zeros((count, listed, len(logs)), np.float32)
    squared_gaps(x, pairs.rows, pairs.neighbors, groups, gaps)
    flat = gaps.reshape(-1, len(logs))
    # Measured against its own list's reach, a row in a thin region keeps as many neighbours.
    relative = np.exp(logs - logs.max())
    reach = (flat @ relative.astype(np.float32)).reshape(count, listed).mean(axis=1, keepdims=True)
    sharpness = -1 / np.maximum(reach, np.float32(1e-4 * reach.mean() + 1e-20))
    targets = ((y[pairs.neighbors] - y[pairs.rows, None]) / (y.std() or 1)).astype(np.float32)
    shares = np.ones(count) if weights is None else weights[pairs.rows]
    shares = (shares / shares.sum()).astype(np.float32)
    repeats = (
        None if weights is None else (weights / weights.max())[pairs.neighbors].astype(np.float32)
    )
    top = logs.max()

    def gradient(logs: Floats) -> Floats:
        squares = np.exp(logs)
        pull: Array = (flat @ squares.astype(np.float32)).reshape(count, listed)
        pull *= sharpness
        pull -= pull.max(axis=1, keepdims=True)
        np.exp(np.maximum(pull, -30, out=pull), out=pull)
        if repeats is not None:
            pull *= repeats
        pull /= pull.sum(axis=1, keepdims=True)
        errors = np.einsum("ij,ij->i", pull, targets)
        pull *= targets - errors[:, None]
        pull *= sharpness * (shares * errors)[:, None]
        slope = squares * (pull.ravel() @ flat) / (shares @ errors**2 + 1e-20)
        result: Floats = count * slope + _PRIOR * (logs - logs.mean())
        return result

    logs = logs - top + max(top, 0)
    velocity, energy = np.zeros(len(logs)), np.zeros(len(logs))
    for step in range(1, _STEPS + 1):
        slope = gradient(logs)
        velocity = 0.5 * velocity + 0.5 * slope
        energy += (slope**2 - energy) / step
        logs = logs - _RATE * velocity / (np.sqrt(energy) + _SOFT)
    return logs


_SOFT = 1.0
