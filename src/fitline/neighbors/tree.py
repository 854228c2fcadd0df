"""The search for a few columns: a k-d tree, built on all threads."""

from functools import partial

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets.memory import TRANSPOSED_BLOCK_VALUES
from fitline.budgets.threads import TREE_POINTS_FOR_A_THREAD
from fitline.execution.threads import even_slices, parallel_map, thread_count
from fitline.kernels.llvm.compiler import read_only
from fitline.kernels.neighbors import tree
from fitline.kernels.neighbors.candidates import Lists, Places
from fitline.kernels.neighbors.distances import Metric
from fitline.kernels.neighbors.tree import CHILD, LANES, START, STOP, Nodes
from fitline.neighbors.finder import Scan

_LEAF = 2 * LANES


def by_column(points: Array, chosen: Ints | slice, n_jobs: int | None) -> Floats:
    """The chosen columns as padded rows, followed by a row of the points' numbers."""
    size, width = len(points), points[:1, chosen].shape[1]
    columns = np.empty((width + 1, size + LANES))
    columns[:, size:] = 0

    def copy(share: slice) -> None:
        step = max(8, TRANSPOSED_BLOCK_VALUES // width)
        for start in range(share.start, share.stop, step):
            stop = min(start + step, share.stop)
            columns[:width, start:stop] = points[start:stop, chosen].T
            columns[width, start:stop] = np.arange(start, stop, dtype=np.float64)

    parallel_map(copy, even_slices(size, min(_threads(size, n_jobs), size)), n_jobs)
    return columns


def _threads(size: int, n_jobs: int | None) -> int:
    shares = size // TREE_POINTS_FOR_A_THREAD
    return min(thread_count(n_jobs), shares) if shares > 1 else 1


def grown(columns: Floats, leaf: int, n_jobs: int | None) -> tuple[Places, Floats]:
    """Reorder `columns` into leaves, and give the tree's links and cuts.

    The top is split in rounds, until there are subtrees enough to keep every thread busy.
    """
    size = columns.shape[1] - LANES
    links, cuts = np.array([[0, size, 0, 0]], np.uint32), np.zeros(1)
    threads, goal = _threads(size, n_jobs), size
    while True:
        goal = int(goal * 0.6) if threads > 1 and goal > size / (1.5 * threads) else 0
        goal = max(goal, leaf)
        large = (links[:, CHILD] == 0) & (links[:, STOP] - links[:, START] > goal)
        roots = large.nonzero()[0].tolist()
        tasks = [(columns, links[root], goal) for root in roots]
        subtrees = parallel_map(lambda task: _subtree(*task), tasks, n_jobs)
        count = len(links)
        for root, (below, their_cuts) in zip(roots, subtrees, strict=True):
            below[:, CHILD] += (below[:, CHILD] > 0) * np.uint32(count - 1)
            links[root], cuts[root] = below[0], their_cuts[0]
            count += len(below) - 1
        links = np.concatenate([links, *(below[1:] for below, _ in subtrees)])
        cuts = np.concatenate([cuts, *(their_cuts[1:] for _, their_cuts in subtrees)])
        if goal == leaf:
            return links, cuts


def _subtree(columns: Floats, root: Places, leaf: int) -> tuple[Places, Floats]:
    size = int(root[STOP] - root[START])
    # Room for the worst case, of which only the part in use is ever touched.
    links, cuts = np.empty((2 * size, 4), np.uint32), np.empty(2 * size)
    links[0] = root
    stack, wrong = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    count = tree.grow(columns, links, cuts, leaf, stack, wrong)
    return links[:count].copy(), cuts[:count].copy()


class Partitioned(Scan):
    """A search whose points lie in the leaves of a tree."""

    def _set_nodes(self, links: Places, cuts: Floats) -> None:
        boxes = np.empty((len(links), 2, self.points.shape[1]))
        self.nodes = Nodes(links, cuts, boxes, np.empty(len(links), np.uint32))

    def homes(self, queries: Floats) -> Places:
        homes = np.empty(len(queries), np.uint32)
        tree.find_homes(self.nodes, read_only(queries), homes)
        return homes

    def order(self, queries: Floats, n_jobs: int | None) -> Ints:
        bits, starts = len(queries).bit_length(), self.nodes.links[:, START].astype(np.int64)
        keys = np.arange(len(queries))

        def add_homes(run: slice) -> None:
            keys[run] |= starts.take(self.homes(queries[run])) << bits

        runs = even_slices(len(keys), len(keys) // TREE_POINTS_FOR_A_THREAD)
        parallel_map(add_homes, runs, n_jobs)
        keys.sort()
        keys &= (1 << bits) - 1
        return keys


class Tree(Partitioned):
    def __init__(self, points: Array, metric: Metric, grains: Floats, n_jobs: int | None) -> None:
        super().__init__(points, metric, grains)
        self._columns = by_column(points, slice(None), n_jobs)
        links, cuts = grown(self._columns, _LEAF, n_jobs)
        self._set_nodes(links, cuts)
        leaves = (links[:, CHILD] == 0).nonzero()[0]
        shares = even_slices(len(leaves), _threads(self.size, n_jobs))
        enclose = partial(tree.enclose_points, self.nodes, self._columns)
        parallel_map(enclose, [leaves[share] for share in shares], n_jobs)
        tree.enclose_children(self.nodes)

    def cost(self) -> float:
        return min(100.0 * len(self.grains), self.size)

    def collect(self, lists: Lists, queries: Floats) -> None:
        nodes, homes = self.nodes, self.homes(queries)
        scratch = np.empty(len(nodes.cuts) + 1, np.uint32), np.empty(LANES)
        tree.search_tree(
            lists, self.metric, nodes, self._columns, self.points, queries, homes, *scratch
        )
