"""Finds the rows that are the same."""

import numpy as np

from fitline.arrays import Array, Ints
from fitline.kernels.llvm.compiler import vector_kernel

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@vector_kernel
def label_rows(bits: Array, table: Array, labels: Ints, firsts: Ints) -> int:
    """Number the distinct rows of unsigned integers as they first appear, and count them.

    `table` is zeroed, longer than `bits`, and has a power of two as its length.
    """
    count, mask = 0, np.uint64(len(table) - 1)
    for row in range(len(bits)):
        slot = _MIXER
        for j in range(bits.shape[1]):
            slot = (slot ^ bits[row, j] ^ (bits[row, j] >> np.uint64(32))) * _MIXER
            slot ^= slot >> np.uint64(32)
        while True:
            slot &= mask
            if not table[slot]:
                firsts[count] = row
                count += 1
                table[slot] = count
                break
            first, same = firsts[table[slot] - 1], True
            for j in range(bits.shape[1]):
                same &= bits[row, j] == bits[first, j]
            if same:
                break
            slot += np.uint64(1)
        labels[row] = table[slot] - 1
    return count
