"""Stacks of four float64 vectors that work as one, for blocks of dot products."""

from collections.abc import Sequence
from typing import Any

from fitline.kernels import llvm
from fitline.kernels.llvm.compiler import instruction
from fitline.kernels.llvm.processor import REGISTER_BYTES
from fitline.kernels.llvm.simd import llvm_pointer

LANES = REGISTER_BYTES // 8
STACK = 4 * LANES


def pick_lanes(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    mask = llvm.ir.VectorType(llvm.LANE, len(lanes))(list(lanes))
    return builder.shuffle_vector(first, second, mask)


def doubles(lanes: int) -> Any:
    """Numba's type for a vector of float64."""
    return llvm.Vector(llvm.types.float64, lanes)


def _joined(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    halves = [pick_lanes(builder, x, y, range(2 * LANES)) for x, y in ((a, b), (c, d))]
    return pick_lanes(builder, halves[0], halves[1], range(STACK))


def _stacker(lines: tuple[int, ...]) -> Any:
    @instruction(lambda matrix, *_: doubles(STACK)(matrix, llvm.types.intp, llvm.types.intp))
    def stack(builder: Any, matrix: Any, line: Any, position: Any) -> Any:
        starts = [[builder.add(line, llvm.WORD(further)), position] for further in lines]
        places = [llvm_pointer(builder, matrix, start, LANES) for start in starts]
        return _joined(builder, *(builder.load(place, align=8) for place in places))

    return stack


four_lines = _stacker((0, 1, 2, 3))
"""The vectors at one position of four lines in a row, of a matrix in C order."""
one_line = _stacker((0, 0, 0, 0))
"""The vector at one position of one line, four times."""
stacked = instruction(lambda *vectors: doubles(STACK)(*vectors))(_joined)
"""Four vectors as one stack."""


@instruction(lambda stack: doubles(4)(stack))
def totals(builder: Any, sums: Any) -> Any:
    """The sum of each vector in a stack, as a vector of four."""
    while (count := sums.type.count) > 4:
        sums = builder.fadd(*(pick_lanes(builder, sums, sums, range(i, count, 2)) for i in (0, 1)))
    return sums
