"""The search for many columns: float32 tiles in the cells of a coarse tree."""

from functools import partial

import numpy as np

from fitline.arrays import Array, Floats, cache_aligned
from fitline.budgets.threads import GATHERED_VALUES_FOR_A_THREAD
from fitline.execution.threads import parallel_map
from fitline.kernels.neighbors import tiles
from fitline.kernels.neighbors.candidates import Lists
from fitline.kernels.neighbors.distances import Metric
from fitline.kernels.neighbors.tiles import LANES, TEAM, Group, TreeCells
from fitline.kernels.neighbors.tree import CHILD, COLUMN, START, STOP, enclose_children
from fitline.neighbors.tree import Partitioned, by_column, grown

_CUT_COLUMNS = 24


class Tiles(Partitioned):
    def __init__(self, points: Array, metric: Metric, grains: Floats, n_jobs: int | None) -> None:
        super().__init__(points, metric, grains)
        width = points.shape[1]
        error = (width + 8) * 2.0**-23
        self.margin = max(5 * error, 2.0**-11)
        self.batch = min(max(2**18 // width, 16 * TEAM), 2048) // TEAM * TEAM

        spreads = points[:: 1 + self.size // 200].std(axis=0, dtype=np.float64)
        widest = np.sort(np.argsort(-spreads)[:_CUT_COLUMNS])
        columns = by_column(points, widest, n_jobs)
        links, cuts = grown(columns, 512 if width <= 10 else 1024 if width <= 32 else 2048, n_jobs)
        links[:, COLUMN] = widest[links[:, COLUMN]]
        self._set_nodes(links, cuts)

        sizes = (links[:, STOP] - links[:, START]).astype(np.int64) * (links[:, CHILD] == 0)
        blocks = -(-sizes // LANES)
        self._cells = TreeCells(
            points=points,
            panels=cache_aligned((blocks.sum(), width + 1, LANES), np.float32),
            firsts=blocks.cumsum() - blocks,
            order=columns[-1, : self.size].astype(np.uint32),
            centres=np.empty((len(links), width)),
            scales=np.empty((len(links), 2)),
            error=error,
        )
        pack = partial(tiles.pack_cell, metric, self.nodes, self._cells)
        is_large = points.size > GATHERED_VALUES_FOR_A_THREAD
        parallel_map(pack, blocks.nonzero()[0].tolist(), n_jobs if is_large else 1)
        enclose_children(self.nodes)

    def cost(self) -> float:
        return self.size * (len(self.grains) + 8) / 100

    def collect(self, lists: Lists, queries: Floats) -> None:
        count, width = queries.shape
        group = Group(
            queries=queries,
            members=np.empty(count + 1, np.uint32),
            packed=np.zeros((count + TEAM, width), np.float32),
            norms=np.empty(count),
            thresholds=np.empty(count + TEAM, np.float32),
            sums=cache_aligned((TEAM, LANES), np.float32),
        )
        nodes, homes = self.nodes, self.homes(queries)
        scratch = np.empty(count, np.uint32), np.empty((len(nodes.cuts) + 1, 2), np.uint32)
        tiles.search_cells(lists, self.metric, nodes, self._cells, group, homes, *scratch)
