"""The matrices that solvers read in place: arrays, sparse ones and the columns of a frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fitline.arrays import Array, Floats, Ints
from fitline.errors import FitlineError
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
        # A sum is the quickest pass, and needs no memory; it may also overflow.
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(values.sum()) or np.isfinite(values).all():
                continue
        found = "NaN" if np.isnan(values).any() else "infinity"
        raise FitlineError(f"Input {name} contains {found}. Drop or fill those values.")
