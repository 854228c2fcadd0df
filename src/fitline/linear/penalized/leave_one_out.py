"""Ridge's leave-one-out residuals for many penalties at once: `residual / (1 − leverage)`.

Both parts are computed as their least-squares value plus what the penalty adds, so that neither
cancels when a leverage is near 1.
"""

from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats, weights_at, weights_or_ones
from fitline.budgets.memory import TILE_ROWS
from fitline.budgets.threads import VALUES_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map, serial_blas
from fitline.linear.penalized.spectrum import Spectrum
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import WeightedRows

_NO_FREEDOM = 1e-9
"""A row whose least-squares leverage is this near 1 is fitted exactly."""


def squared_errors(spectrum: Spectrum, rows: WeightedRows, l2: Floats) -> Floats:
    """(targets, penalties): the weighted sums of squares. `rows` may be a part of the problem's."""

    def total(part: slice) -> Floats:
        sums = np.zeros((rows.y.shape[1], len(l2)))
        for _, target, scaled in _tiles(spectrum, rows, l2, part):
            sums[target] += np.vecdot(scaled, scaled)
        return sums * spectrum.problem.weight

    with serial_blas():
        runs = 1 + len(rows.y) * len(spectrum.values) // VALUES_FOR_A_THREAD
        sums: Floats = np.sum(parallel_map(total, even_slices(len(rows.y), runs)), axis=0)
    return sums


def residuals(spectrum: Spectrum, rows: WeightedRows, l2: Floats) -> Floats:
    """(rows, targets, penalties); zero for a row without weight."""
    result = np.empty((*rows.y.shape, len(l2)))
    for tile, target, scaled in _tiles(spectrum, rows, l2, slice(0, len(rows.y))):
        roots = _root_weights(spectrum, rows, tile)
        result[tile, target] = (scaled / np.where(roots > 0, roots, np.inf)).T
    return result


def _root_weights(spectrum: Spectrum, rows: WeightedRows, tile: slice) -> Floats:
    weights = weights_or_ones(weights_at(rows.weights, tile), tile.stop - tile.start)
    return np.sqrt(weights / spectrum.problem.weight)


def _tiles(
    spectrum: Spectrum, rows: WeightedRows, l2: Floats, part: slice
) -> Iterator[tuple[slice, int, Floats]]:
    """(penalties, rows) residuals, each times the root of its row's share of the weight."""
    x_rows = rows.x.tocsr() if is_sparse(rows.x) and spectrum.left is None else rows.x
    problem, rank = spectrum.problem, len(spectrum.values)
    saturated = rank >= problem.count - problem.centred
    lost = np.ones((len(l2), rank + 1))
    lost[:, :rank] = l2[:, None] / (spectrum.values + l2[:, None])
    unfitted = [lost * np.append(projections, 1) for projections in spectrum.projections.T]
    if spectrum.right is not None:
        whiten = np.ascontiguousarray((spectrum.right / np.sqrt(spectrum.values)).T)
    for start in range(part.start, part.stop, TILE_ROWS):
        tile = slice(start, min(start + TILE_ROWS, part.stop))
        roots, y = _root_weights(spectrum, rows, tile), rows.y[tile] - problem.y_mean
        # The last row carries the least-squares part through the same products.
        both = np.empty((rank + 1, len(y)))
        left = both[:rank]
        if spectrum.left is not None:
            left[:] = spectrum.left[tile].T
        else:
            x = x_rows[tile]
            x = (x.toarray() if is_sparse(x) else np.asarray(x)) - problem.x_mean
            np.matmul(whiten, x.T, out=left)
            left *= roots
        squares = np.empty_like(both)
        free = 1 - problem.centred * roots**2 - np.square(left, out=squares[:rank]).sum(axis=0)
        has_freedom = free > (1 - 1e-9 if saturated else _NO_FREEDOM)
        squares[rank] = free * has_freedom
        freedom = lost @ squares
        for target, shares in enumerate(unfitted):
            both[rank] = has_freedom * (
                y[:, target] * roots - spectrum.projections[:, target] @ left
            )
            scaled = shares @ both
            scaled /= freedom
            yield tile, target, scaled
