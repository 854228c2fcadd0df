"""Stacks of four float64 vectors that work as one, for blocks of dot products."""

from collections.abc import Sequence
from typing import Any

from fitline.kernels import llvm
from fitline.kernels.llvm.compiler import instruction
from fitline.kernels.llvm.processor import REGISTER_BYTES

LANES = REGISTER_BYTES // 8
STACK = 4 * LANES


def pick_lanes(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    mask = llvm.ir.Constant(llvm.ir.VectorType(llvm.ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, mask)


def _joined(builder: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    halves = (
        pick_lanes(builder, a, b, range(2 * LANES)),
        pick_lanes(builder, c, d, range(2 * LANES)),
    )
    return pick_lanes(builder, *halves, range(STACK))


def _stacker(lines: tuple[int, ...]) -> Any:
    def stack(typing: Any, matrix: Any, line: Any, position: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array = context.make_array(matrix)(context, builder, values[0])
            width = builder.extract_value(array.shape, 1)
            pointer = llvm.ir.VectorType(llvm.ir.DoubleType(), LANES).as_pointer()
            vectors = []
            for further in lines:
                start = builder.mul(builder.add(values[1], width.type(further)), width)
                place = builder.gep(array.data, [builder.add(start, values[2])])
                vectors.append(builder.load(builder.bitcast(place, pointer), align=8))
            return _joined(builder, *vectors)

        return llvm.Vector(llvm.types.float64, STACK)(
            matrix, llvm.types.intp, llvm.types.intp
        ), code

    return instruction(stack)


four_lines = _stacker((0, 1, 2, 3))
"""The vectors at one position of four lines in a row, of a matrix in C order."""
one_line = _stacker((0, 0, 0, 0))
"""The vector at one position of one line, four times."""


@instruction
def stacked(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    signature = llvm.Vector(llvm.types.float64, STACK)(a, b, c, d)
    return signature, lambda _, builder, __, values: _joined(builder, *values)


@instruction
def totals(typing: Any, stack: Any) -> Any:
    """The sum of each vector in a stack, as a vector of four."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while (count := sums.type.count) > 4:
            sums = builder.fadd(
                *(pick_lanes(builder, sums, sums, range(i, count, 2)) for i in (0, 1))
            )
        return sums

    return llvm.Vector(llvm.types.float64, 4)(stack), code
