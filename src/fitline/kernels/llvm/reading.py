"""Reads numbers of several types by their address, so that one compiled kernel takes any array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fitline.arrays import Array, Ints
from fitline.kernels import llvm
from fitline.kernels.llvm.compiler import instruction
from fitline.kernels.llvm.stacks import LANES, pick_lanes

READABLE = tuple(np.dtype(code) for code in ("f8", "f4", "i8", "i4", "u1", "?"))
"""The types that need no conversion. A `kind` is a place in this list."""


def block_table(blocks: Sequence[Array]) -> Ints:
    """For each matrix its address, two strides, width, kind and item size.

    The table does not keep the matrices alive.
    """
    return np.array(
        [
            (b.ctypes.data, *b.strides, b.shape[1], READABLE.index(b.dtype), b.itemsize)
            for b in blocks
        ]
    )


def _doubles(*arguments: Any) -> Any:
    """The signature of an instruction that gives a vector of float64."""
    return llvm.Vector(llvm.types.float64, LANES)(*arguments)


def _read(builder: Any, address: Any, dtype: np.dtype[Any], lanes: int = 0) -> Any:
    item = llvm.ir.IntType(8 * dtype.itemsize)
    if dtype.kind == "f":
        item = llvm.ir.DoubleType() if dtype.itemsize == 8 else llvm.ir.FloatType()
    kind = llvm.ir.VectorType(item, lanes) if lanes else item
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _by_kind(builder: Any, kind: Any, read: Callable[[np.dtype[Any]], list[Any]]) -> list[Any]:
    """Branch on `kind`, and convert the vectors that `read` gives for that type to float64."""
    doubles = llvm.ir.VectorType(llvm.ir.DoubleType(), LANES)
    branches = [builder.append_basic_block() for _ in READABLE]
    done, switch, found = builder.append_basic_block(), builder.switch(kind, branches[0]), []
    for number, (dtype, branch) in enumerate(zip(READABLE, branches, strict=True)):
        switch.add_case(number, branch)
        builder.position_at_end(branch)
        convert = {"f": builder.fpext, "i": builder.sitofp}.get(dtype.kind, builder.uitofp)
        found.append([convert(vector, doubles) for vector in read(dtype)])
        builder.branch(done)
    builder.position_at_end(done)
    results = [builder.phi(doubles) for _ in found[0]]
    for vectors, branch in zip(found, branches, strict=True):
        for result, vector in zip(results, vectors, strict=True):
            result.add_incoming(vector, branch)
    return results


def _places(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    _, address, stride, rows, first = values[:5]
    start = builder.gep(context.make_array(signature.args[3])(context, builder, rows).data, [first])
    chosen = [builder.load(builder.gep(start, [llvm.LANE(lane)])) for lane in range(LANES)]
    return [builder.add(address, builder.mul(stride, row)) for row in chosen]


@instruction
def read_run(typing: Any, kind: Any, address: Any) -> Any:
    """A vector of the values that lie side by side from `address` on."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _by_kind(builder, values[0], lambda t: [_read(builder, values[1], t, LANES)])[0]

    return _doubles(llvm.types.intp, llvm.types.intp), code


@instruction
def gather(typing: Any, kind: Any, address: Any, stride: Any, rows: Any, first: Any) -> Any:
    """A vector of the values at `address + stride * rows[first + lane]`."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        places = _places(context, builder, signature, values)

        def read(dtype: np.dtype[Any]) -> list[Any]:
            items = [_read(builder, place, dtype) for place in places]
            vector = llvm.ir.VectorType(items[0].type, LANES)(None)
            for lane, item in enumerate(items):
                vector = builder.insert_element(vector, item, llvm.LANE(lane))
            return [vector]

        return _by_kind(builder, values[0], read)[0]

    return _doubles(llvm.types.intp, llvm.types.intp, llvm.types.intp, rows, llvm.types.intp), code


@instruction
def copy_square(
    typing: Any,
    kind: Any,
    address: Any,
    stride: Any,
    rows: Any,
    first: Any,
    tile: Any,
    line: Any,
    count: Any,
) -> Any:
    """`gather` for `count` columns that lie side by side, into `tile[line:, first:]`.

    It reads a whole vector from each row, however few columns are wanted, and transposes them.
    """

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        places = _places(context, builder, signature, values)
        vectors = _by_kind(
            builder, values[0], lambda t: [_read(builder, p, t, LANES) for p in places]
        )
        for size in (1, 2, 4)[: LANES.bit_length() - 1]:  # Swap ever larger off-diagonal blocks.
            lower = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
            upper = [lane + size for lane in lower]
            vectors = [
                pick_lanes(
                    builder, vectors[i & ~size], vectors[i | size], upper if i & size else lower
                )
                for i in range(LANES)
            ]
        array = context.make_array(tile)(context, builder, values[5])
        for i, vector in enumerate(vectors):
            further = values[6].type(i)
            with builder.if_then(builder.icmp_signed("<", further, values[7])):
                index = [builder.add(values[6], further), values[4]]
                place = llvm.cgutils.get_item_pointer(context, builder, tile, array, index)
                builder.store(vector, builder.bitcast(place, vector.type.as_pointer()), align=8)

    integer = llvm.types.intp
    return llvm.types.none(integer, integer, integer, rows, integer, tile, integer, integer), code


@instruction
def prefetch(typing: Any, address: Any) -> Any:
    """Start to bring memory into the second-level cache. Any address is safe."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = llvm.ir.FunctionType(
            llvm.ir.VoidType(), [llvm.cgutils.voidptr_t, llvm.LANE, llvm.LANE, llvm.LANE]
        )
        function = llvm.cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(values[0], llvm.cgutils.voidptr_t)
        builder.call(function, [pointer, llvm.LANE(0), llvm.LANE(2), llvm.LANE(1)])

    return llvm.types.none(llvm.types.intp), code
