"""The search for one column."""

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets.solvers import KNN_SHORTCUTS_FROM_ROWS
from fitline.kernels.neighbors.candidates import Lists
from fitline.kernels.neighbors.distances import Metric
from fitline.kernels.neighbors.line import search_line
from fitline.neighbors.finder import Scan


def sorting_order(values: Floats) -> Ints:
    """`argsort`, several times sooner: each value carries its place in its last bits."""
    if len(values) < KNN_SHORTCUTS_FROM_ROWS:
        return values.argsort()
    mask = (1 << len(values).bit_length()) - 1
    keys = np.abs(values - values.min()).view(np.int64)
    keys &= ~mask
    keys |= np.arange(len(values))
    keys.sort()
    order: Ints = keys & mask
    keys -= order
    alike = np.flatnonzero(keys[1:] == keys[:-1])
    if len(alike):
        unsure = np.zeros(len(values), bool)
        unsure[alike] = unsure[alike + 1] = True
        rest = order[unsure]
        order[unsure] = rest[values[rest].argsort()]
    return order


class SortedLine(Scan):
    def __init__(self, points: Array, metric: Metric, grains: Floats) -> None:
        super().__init__(points, metric, grains)
        values = points[:, 0].astype(np.float64, copy=False)
        order = sorting_order(values)
        self._order = order.astype(np.uint32)
        self._values = np.empty(self.size + 2)
        self._values[0], self._values[-1] = -np.inf, np.inf
        values.take(order, out=self._values[1:-1], mode="clip")

    def cost(self) -> float:
        return 20

    def order(self, queries: Floats, n_jobs: int | None) -> Ints:
        return sorting_order(queries[:, 0])

    def collect(self, lists: Lists, queries: Floats) -> None:
        places = self._values[1:-1].searchsorted(queries[:, 0]) + 1
        search_line(lists, self._values, self._order, queries, places)

    def sort(self, lists: Lists) -> None:
        """They are collected in order."""
