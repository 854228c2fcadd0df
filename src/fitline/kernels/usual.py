"""The kernels that a default fit of a small table needs, with the arguments that it gives them.

Run as a program, it compiles a share of them into the cache, where a fit that runs meanwhile finds
them. The fit compiles whatever it does not find, so this list bears only on how long that takes.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from fitline.kernels import doubled, llvm
from fitline.kernels.llvm.compiler import built, read_only
from fitline.kernels.models import segments, similarity, smoothing, terms
from fitline.kernels.neighbors import averages, candidates, distances, gaps, ties
from fitline.kernels.solvers import active_set, elimination, huber
from fitline.kernels.summary import centring

Call: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]


def batches() -> list[list[Call]]:
    """In the order in which one other process should take them.

    The first two take as long as the fit needs for the summary and the small kernels. The third
    has those backwards, for a process that can meet the fit half way, and then the rarer ones.
    """
    # An array is named for its type and its number of dimensions.
    f1, f2, f3 = (np.empty((1,) * ndim) for ndim in (1, 2, 3))
    s1, s2, s3 = (array.astype(np.float32) for array in (f1, f2, f3))
    i1, i2, b1 = np.empty(1, np.int64), np.empty((1, 1), np.int64), np.empty(1, bool)
    u2, single = np.empty((1, 1), np.uint32), np.float32(0)
    lists, metric = candidates.Lists(f2, u2, u2, f2, 0, 0.0), distances.minkowski(2, 1)
    basis = np.empty((1, 1), np.int32), f2, f2
    early: list[Call] = [
        (active_set.follow_path, (f2, f1, f1, f1, True, f1, f2, f2, f2, i1, f2)),
        (segments.add_heights, (*basis, f1, f1)),
        (segments.add_cross_products, (*basis, *basis, f2)),
        (segments.add_dense_products, (*basis, f2, f2)),
    ]
    late: list[Call] = [
        (candidates.scan_rows, (lists, metric, f2, f2, f1)),
        (candidates.sort_lists, (lists, metric, f1, u2)),
        (ties.mark_close_calls, (lists, 0.0, b1)),
        (averages.list_members, (lists, i1, i1, i1, i1, f2, i2)),
        (gaps.squared_gaps, (f2, i1, i2, i1, f1, s3)),
        (averages.average_targets, (lists, f1, f2, f1, 0.0, i1, f3, f2)),
        (similarity.fill_squared_distances, (s2, s2, s1, s2)),
        (similarity.turn_into_similarities, (s1, single)),
        (similarity.chain_to_distances, (s1, s1, single)),
        (ties.measure_slacks, (lists, metric, f2, f2, f1, b1, f2)),
        (ties.join_ties, (lists, f2, 0.0, b1)),
        (similarity.sum_where_codes_differ, (s2, s1)),
    ]
    others: list[Call] = [
        (terms.add_by_bin, (i1, i1, f1, f1, f2, f3)),
        (huber.solve_within, (f2, f1, 0.0, 0.0)),
        (huber.weigh_rows, (f1, f1, read_only(f1), 0.0, 0.0, 0.0, f1, f1)),
        (elimination.eliminate, (f3, f2, f2, b1, f2, 0, 0, 0, 0)),
        (doubled.add_rows, (f3, f3, i1, i1, f1)),
        (centring.centre, (f3, f1, f3, f3)),
        (smoothing.follow_trends, (f1, i1, i1, f2, i1, 0, f3, f3)),
        (smoothing.follow_season, (f1, i1, i1, f1, f2, f1)),
        (smoothing.earlier_levels, (f2, i1, 0.0, f2)),
    ]
    return [early, late, others]


def are_due() -> bool:
    """Whether no default fit has run yet. Every one searches for terms, late in its compiling."""
    return llvm.awaits_caching(built(terms.add_by_bin))


def _leave_with_parent() -> None:
    os.read(0, 1)  # The parent writes nothing, and its end closes the pipe.
    os._exit(0)


def _compile_share(share: int, shares: int) -> None:
    threading.Thread(target=_leave_with_parent, daemon=True).start()
    gc.disable()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # Numba would load its BLAS, unused.
    for batch in batches()[share::shares]:
        for kernel, arguments in batch:
            llvm.compile_quietly(built(kernel), arguments)


if __name__ == "__main__":
    _compile_share(*map(int, sys.argv[1:]))
