"""Reads numbers of several types by their address, so that one compiled kernel takes any array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fitline.arrays import Array, Ints
from fitline.kernels import llvm
from fitline.kernels.llvm.compiler import instruction
from fitline.kernels.llvm.simd import llvm_pointer
from fitline.kernels.llvm.stacks import LANES, doubles, pick_lanes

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


def _words(kinds: Sequence[Any]) -> list[Any]:
    """The types of some arguments, with every integer as wide as an address."""
    return [llvm.types.intp if isinstance(kind, llvm.types.Integer) else kind for kind in kinds]


def _read(builder: Any, address: Any, dtype: np.dtype[Any], lanes: int = 0) -> Any:
    item = llvm.ir.IntType(8 * dtype.itemsize)
    if dtype.kind == "f":
        item = llvm.ir.DoubleType() if dtype.itemsize == 8 else llvm.ir.FloatType()
    kind = llvm.ir.VectorType(item, lanes) if lanes else item
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _by_kind(builder: Any, kind: Any, read: Callable[[np.dtype[Any]], list[Any]]) -> list[Any]:
    """Branch on `kind`, and convert the vectors that `read` gives for that type to float64."""
    wide = llvm.ir.VectorType(llvm.ir.DoubleType(), LANES)
    branches = [builder.append_basic_block() for _ in READABLE]
    done, switch, found = builder.append_basic_block(), builder.switch(kind, branches[0]), []
    for number, (dtype, branch) in enumerate(zip(READABLE, branches, strict=True)):
        switch.add_case(number, branch)
        builder.position_at_end(branch)
        convert = {"f": builder.fpext, "i": builder.sitofp}.get(dtype.kind, builder.uitofp)
        found.append([convert(vector, wide) for vector in read(dtype)])
        builder.branch(done)
    builder.position_at_end(done)
    results = [builder.phi(wide) for _ in found[0]]
    for vectors, branch in zip(found, branches, strict=True):
        for result, vector in zip(results, vectors, strict=True):
            result.add_incoming(vector, branch)
    return results


def _places(builder: Any, address: Any, stride: Any, rows: Any, first: Any) -> list[Any]:
    start = builder.gep(rows.data, [first])
    chosen = [builder.load(builder.gep(start, [llvm.LANE(lane)])) for lane in range(LANES)]
    return [builder.add(address, builder.mul(stride, row)) for row in chosen]


@instruction(lambda *kinds: doubles(LANES)(*_words(kinds)))
def read_run(builder: Any, kind: Any, address: Any) -> Any:
    """A vector of the values that lie side by side from `address` on."""
    return _by_kind(builder, kind, lambda dtype: [_read(builder, address, dtype, LANES)])[0]


@instruction(lambda *kinds: doubles(LANES)(*_words(kinds)))
def gather(builder: Any, kind: Any, address: Any, stride: Any, rows: Any, first: Any) -> Any:
    """A vector of the values at `address + stride * rows[first + lane]`."""
    places = _places(builder, address, stride, rows, first)

    def read(dtype: np.dtype[Any]) -> list[Any]:
        items = [_read(builder, place, dtype) for place in places]
        vector = llvm.ir.VectorType(items[0].type, LANES)(None)
        for lane, item in enumerate(items):
            vector = builder.insert_element(vector, item, llvm.LANE(lane))
        return [vector]

    return _by_kind(builder, kind, read)[0]


@instruction(lambda *kinds: llvm.types.none(*_words(kinds)))
def copy_square(
    builder: Any, kind: Any, address: Any, stride: Any, rows: Any, first: Any,
    tile: Any, line: Any, count: Any,
) -> None:  # fmt: skip
    """`gather` for `count` columns that lie side by side, into `tile[line:, first:]`.

    It reads a whole vector from each row, however few columns are wanted, and transposes them.
    """
    places = _places(builder, address, stride, rows, first)
    vectors = _by_kind(
        builder, kind, lambda dtype: [_read(builder, p, dtype, LANES) for p in places]
    )
    for size in (1, 2, 4)[: LANES.bit_length() - 1]:  # Swap ever larger off-diagonal blocks.
        lower = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
        upper = [lane + size for lane in lower]
        vectors = [
            pick_lanes(builder, vectors[i & ~size], vectors[i | size], upper if i & size else lower)
            for i in range(LANES)
        ]
    for i, vector in enumerate(vectors):
        with builder.if_then(builder.icmp_signed("<", llvm.WORD(i), count)):
            index = [builder.add(line, llvm.WORD(i)), first]
            builder.store(vector, llvm_pointer(builder, tile, index, LANES), align=8)


@instruction(lambda packed: llvm.types.float64[::1](packed))
def as_floats(builder: Any, packed: Any) -> Any:
    """`np.frombuffer(packed)`, which Numba offers only to kernels that count references."""
    context, size = packed._context, llvm.WORD(8)
    array = context.make_array(llvm.types.float64[::1])(context, builder)
    data, shape = builder.bitcast(packed.data, array.data.type), [builder.udiv(packed.nitems, size)]
    context.populate_array(
        array, data=data, shape=shape, strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


@instruction(lambda address: llvm.types.none(llvm.types.intp))
def prefetch(builder: Any, address: Any) -> None:
    """Start to bring memory into the second-level cache. Any address is safe."""
    pointer = builder.inttoptr(address, llvm.cgutils.voidptr_t)
    kind = llvm.ir.FunctionType(llvm.ir.VoidType(), [pointer.type, *[llvm.LANE] * 3])
    function = llvm.cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, llvm.LANE(0), llvm.LANE(2), llvm.LANE(1)])
