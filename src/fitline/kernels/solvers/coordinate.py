"""Lays a working set's columns one after another, and runs coordinate descent on them."""

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.kernels.llvm.compiler import vector_kernel
from fitline.kernels.llvm.reading import prefetch


@vector_kernel
def sweep(
    data: Floats,
    rows: Array | None,
    starts: Ints,
    means: Floats,
    squares: Floats,
    visit: Ints,
    l1: float,
    l2: float,
    positive: bool,
    w: Floats,
    residuals: Floats,
    shift: float,
) -> float:
    """Update each coefficient in `visit` once. `rows` is `None` for dense columns.

    `residuals` ignore the columns' means; `shift` is `means @ w`, and is returned up to date.
    """
    for j in visit:
        start, stop = np.uint64(starts[j]), np.uint64(starts[j + 1])
        pull = squares[j] * w[j] + means[j] * shift
        for i in range(start, stop):
            if rows is None:
                pull += data[i] * residuals[i - start]
            else:
                pull += data[i] * residuals[rows[i]]
        new = 0.0
        if pull > l1:
            new = (pull - l1) / (squares[j] + l2)
        elif pull < -l1 and not positive:
            new = (pull + l1) / (squares[j] + l2)
        change = new - w[j]
        if change != 0:
            w[j] = new
            shift += means[j] * change
            for i in range(start, stop):
                if rows is None:
                    residuals[i - start] -= change * data[i]
                else:
                    residuals[rows[i]] -= change * data[i]
    return shift


@vector_kernel
def centred_columns(
    x: Floats,
    columns: Ints,
    origins: Floats,
    shares: Floats,
    roots: Floats,
    scale: Floats,
    out: Floats,
) -> None:
    """Copy columns into the rows of `out`, less `origins` and their mean by `shares`, scaled."""
    rows = len(x)
    for start in range(0, rows, 16):
        for j in range(len(columns)):
            column = np.uint64(columns[j])
            # The processor does not foresee reads that are a long row apart.
            ahead = x.ctypes.data + 16 * x.strides[0] + columns[j] * x.strides[1]
            for i in range(np.uint64(start), np.uint64(min(start + 16, rows))):
                prefetch(ahead + np.int64(i) * x.strides[0])
                out[j, i] = x[i, column] - origins[j]
    for j in range(len(columns)):
        mean = 0.0
        for i in range(rows):
            mean += shares[i] * out[j, i]
        for i in range(rows):
            out[j, i] = (out[j, i] - mean) * roots[i] * scale[j]
