"""What is read off the sorted lists: the mean target for every k, or the nearest rows."""

import math

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import vector_kernel
from fitline.kernels.neighbors.candidates import SIZE, Lists
from fitline.kernels.neighbors.distances import fetch_row, raised


@vector_kernel
def average_targets(
    lists: Lists,
    weights: Floats,
    targets: Floats,
    ks: Floats,
    falloff: float,
    rows: Ints,
    means: Floats,
    radii: Floats,
) -> None:
    """`means[row, i]` averages the `ks[i]` nearest, each counted as `distance ** -falloff`.

    `ks` rise. A point fills as many places as its weight, and points at the last distance share the
    places that are left. `radii` receives that distance. It and `weights` may be empty.
    """
    for query in range(len(rows)):
        distances, size = lists.distances[query], lists.counts[query, SIZE]
        for i in range(lists.counts[query + 2, SIZE] if query + 2 < len(rows) else 0):
            fetch_row(targets, lists.points[query + 2, i])
        for target in range(targets.shape[1]):
            filled = mass = total = weight = weighted = 0.0
            nearest, slot = -1.0, 0
            for i in range(size):
                point, distance = lists.points[query, i], distances[i]
                repeats = weights[point] if len(weights) else 1.0
                weight += repeats
                weighted += repeats * targets[point, target]
                if i + 1 < size and (distances[i + 1] == distance or weight == 0):
                    continue
                nearest = distance if nearest < 0 else nearest
                # Relative to the nearest, so that an exact match takes all the weight.
                pull = (
                    raised(nearest / distance, falloff) if falloff and distance > nearest else 1.0
                )
                while slot < len(ks) and (ks[slot] <= filled + weight or i + 1 == size):
                    share = (
                        pull * (ks[slot] - filled) / weight if ks[slot] < filled + weight else pull
                    )
                    mean = (total + share * weighted) / (mass + share * weight)
                    means[rows[query], slot, target] = mean
                    if len(radii):
                        radii[rows[query], slot] = distance
                    slot += 1
                filled += weight
                mass += pull * weight
                total += pull * weighted
                weight = weighted = 0.0


@vector_kernel
def list_members(
    lists: Lists,
    starts: Ints,
    members: Ints,
    skipped: Ints,
    rows: Ints,
    distances: Floats,
    nearest: Ints,
) -> None:
    """The nearest training rows, earlier ones first among equals, without each `skipped` row.

    A point's rows are `members[starts[point]:starts[point + 1]]`, or without `starts` just its own.
    """
    wanted = nearest.shape[1]
    for query in range(len(rows)):
        row, filled = rows[query], 0
        distances[row, wanted - 1] = math.inf
        for i in range(lists.counts[query, SIZE]):
            point, distance = lists.points[query, i], lists.distances[query, i]
            if distance > distances[row, wanted - 1]:
                break
            first, last = (starts[point], starts[point + 1]) if len(starts) else (point, point + 1)
            for position in range(first, last):
                member = members[position] if len(starts) else position
                if len(skipped) and member == skipped[row]:
                    continue
                if filled == wanted and member > nearest[row, wanted - 1]:
                    break
                filled += filled < wanted
                place = filled - 1
                distances[row, place] = distance
                while (
                    place
                    and distances[row, place - 1] == distance
                    and nearest[row, place - 1] > member
                ):
                    nearest[row, place] = nearest[row, place - 1]
                    place -= 1
                nearest[row, place] = member
