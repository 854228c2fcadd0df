"""Reads numbers of several types by their address, so that one compiled kernel takes any array."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from fitline.arrays import Array, Ints
from fitline.kernels.simd import Vector, instruction
from fitline.kernels.stacks import LANES

READABLE = tuple(np.dtype(code) for code in ("f8", "f4", "i8", "i4", "u1", "?"))
"""The types that need no conversion. A `kind` is a place in this list."""

_LANE = ir.IntType(32)
_DOUBLES = Vector(types.float64, LANES)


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


def _read(builder: Any, address: Any, dtype: np.dtype[Any], lanes: int = 0) -> Any:
    item = ir.IntType(8 * dtype.itemsize)
    if dtype.kind == "f":
        item = ir.DoubleType() if dtype.itemsize == 8 else ir.FloatType()
    kind = ir.VectorType(item, lanes) if lanes else item
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _by_kind(builder: Any, kind: Any, read: Callable[[np.dtype[Any]], Any]) -> Any:
    """Branch on `kind`, and convert what `read` gives for that type to float64."""
    doubles = ir.VectorType(ir.DoubleType(), LANES)
    result = cgutils.alloca_once(builder, doubles)
    done = builder.append_basic_block()
    switch = builder.switch(kind, done)
    for number, dtype in enumerate(READABLE):
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(number, builder.block)
        convert = {"f": builder.fpext, "i": builder.sitofp}.get(dtype.kind, builder.uitofp)
        builder.store(convert(read(dtype), doubles), result)
        builder.branch(done)
    builder.position_at_end(done)
    return builder.load(result)


@instruction
def read_run(typing: Any, kind: Any, address: Any) -> Any:
    """A vector of the values that lie side by side from `address` on."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _by_kind(builder, values[0], lambda dtype: _read(builder, values[1], dtype, LANES))

    return _DOUBLES(types.intp, types.intp), code


@instruction
def gather(typing: Any, kind: Any, address: Any, stride: Any, rows: Any, first: Any) -> Any:
    """A vector of the values at `address + stride * rows[first + lane]`."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.gep(context.make_array(rows)(context, builder, values[3]).data, values[4:])
        chosen = [builder.load(builder.gep(start, [_LANE(lane)])) for lane in range(LANES)]
        places = [builder.add(values[1], builder.mul(values[2], row)) for row in chosen]

        def read(dtype: np.dtype[Any]) -> Any:
            items = [_read(builder, place, dtype) for place in places]
            vector = ir.VectorType(items[0].type, LANES)(None)
            for lane, item in enumerate(items):
                vector = builder.insert_element(vector, item, _LANE(lane))
            return vector

        return _by_kind(builder, values[0], read)

    return _DOUBLES(types.intp, types.intp, types.intp, rows, types.intp), code


@instruction
def prefetch(typing: Any, address: Any) -> Any:
    """Start to bring memory into the second-level cache. Any address is safe."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        pointer = builder.inttoptr(values[0], cgutils.voidptr_t)
        builder.call(function, [pointer, _LANE(0), _LANE(2), _LANE(1)])

    return types.none(types.intp), code
