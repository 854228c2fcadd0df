"""What each group of columns adds to the squared distance between rows and their neighbours."""

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import vector_kernel


@vector_kernel
def squared_gaps(
    x: Floats, rows: Ints, neighbors: Ints, groups: Ints, largest: Floats, gaps: Array
) -> None:
    """Add to the zeroed `gaps[row, neighbour, group]`. No column's gap passes its `largest`."""
    for i in range(len(rows)):
        row = x[rows[i]]
        for place in range(neighbors.shape[1]):
            other, sums = x[neighbors[i, place]], gaps[i, place]
            for j in range(len(groups)):
                gap = min(abs(row[j] - other[j]), largest[j])
                if gap:
                    sums[groups[j]] += gap * gap
