"""The matrices that solvers read in place: arrays, sparse ones and the columns of a frame."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.budgets.threads import VALUES_FOR_A_THREAD
from fitline.errors import FitlineError
from fitline.execution.threads import even_slices, parallel_map
from fitline.kernels.llvm.reading import READABLE
from fitline.linear.categories.matrix import CodedMatrix


@dataclass(frozen=True)
class Columns:
    """Matrices of equal height, side by side. `np.asarray` joins them, which is a copy."""

    blocks: tuple[Array, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.blocks[0]), sum(block.shape[1] for block in self.blocks)

    def __getitem__(self, rows: Any) -> "Columns":
        return Columns(tuple(block[rows] for block in self.blocks))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        joined = np.empty(self.shape, dtype or np.float64, order="F")
        return np.concatenate(self.blocks, axis=1, out=joined)


def is_sparse(x: Any) -> bool:
    """Known without importing SciPy."""
    return hasattr(x, "tocsr")


def blocks_of(x: Any) -> tuple[Array, ...]:
    return x.blocks if isinstance(x, Columns) else (x,)


def reads_in_place(x: Any) -> bool:
    """Whether kernels can read the matrix as it lies in memory."""
    return all(isinstance(block, np.ndarray) and block.dtype in READABLE for block in blocks_of(x))


def dense_rows(x: Any, rows: slice, columns: Ints | None = None) -> Floats:
    """Some rows, and some rising columns, of any kind of matrix. A copy only if it must be."""
    if isinstance(x, CodedMatrix) and columns is not None:
        return np.asarray(x[rows, columns])
    block = np.asarray(x[rows].toarray() if is_sparse(x) else x[rows], dtype=np.float64)
    return block if columns is None or len(columns) == block.shape[1] else block[:, columns]


def check_finite(x: Any, name: str) -> None:
    for values in [x.data] if is_sparse(x) else blocks_of(x):
        if not _is_finite(values):
            found = "NaN" if np.isnan(values).any() else "infinity"
            raise FitlineError(f"Input {name} contains {found}. Drop or fill those values.")


def refuse_overflow(x: Any, y: Floats) -> NoReturn:
    """Name the reason why sums of these values were not finite."""
    check_finite(x, "X")
    check_finite(y, "y")
    raise FitlineError(
        "Some values are so large (past about 1e150) that their squares overflow. "
        "Rescale those columns."
    )


def _is_finite(values: Array) -> bool:
    """A large array is looked at in runs, on all threads and with little memory."""

    def holds(part: Array) -> bool:
        return bool(np.count_nonzero(np.isfinite(part)) == part.size)

    if values.size <= VALUES_FOR_A_THREAD:
        return holds(values)
    lines = values.ravel("K") if values.flags.forc else values
    runs = even_slices(len(lines), values.size // VALUES_FOR_A_THREAD)
    return all(parallel_map(holds, [lines[run] for run in runs]))
