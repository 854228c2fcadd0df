"""Sums by bin, from which the search for terms scores every candidate at once."""

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import vector_kernel


@vector_kernel
def add_by_bin(
    starts: Ints, bins: Ints, places: Floats, vector: Floats, matrix: Floats, sums: Floats
) -> None:
    """For each entry of each row, add `vector[row] * matrix[row] * place**d` to `sums[bin, d]`.

    A row's entries are `starts[row]:starts[row + 1]`.
    """
    for row in range(len(vector)):
        if vector[row] == 0.0:
            continue
        for entry in range(starts[row], starts[row + 1]):
            slot, place, scale = bins[entry], places[entry], vector[row]
            for degree in range(sums.shape[1]):
                for column in range(matrix.shape[1]):
                    sums[slot, degree, column] += scale * matrix[row, column]
                if place == 0.0:
                    break
                scale *= place
