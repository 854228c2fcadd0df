"""One loop for dense and sparse rows: eight columns at a time, or one entry at a time.

Each function takes the column numbers of a sparse matrix, or `None` for a dense one, and is
compiled for that case alone.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fitline.kernels.llvm.simd import Vector, instruction, llvm_splat

LANES = 8
"""Tables that go with dense rows are padded to a multiple of this."""
_WORD, _INT = ir.IntType(64), ir.IntType(32)
_AHEAD = 512  # Values that are asked of memory before they are needed.


def _vector(columns: Any) -> Vector:
    return Vector(types.float64, LANES if columns == types.none else 1)


def _pointer(context: Any, builder: Any, signature: Any, values: Any, *indices: Any) -> Any:
    """The place in the array that is the second argument."""
    array = context.make_array(signature.args[1])(context, builder, values[1])
    pointer = cgutils.get_item_pointer(context, builder, signature.args[1], array, list(indices))
    return builder.bitcast(pointer, context.get_value_type(_vector(signature.args[0])).as_pointer())


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


@instruction
def lanes(typing: Any, columns: Any) -> Any:
    return types.int64(columns), lambda *_: _WORD(_vector(columns).lanes)


@instruction
def column_of(typing: Any, columns: Any, start: Any, k: Any) -> Any:
    """The column of the k-th entry in the row that begins at `start`."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if columns == types.none:
            return values[2]
        data = context.make_array(columns)(context, builder, values[0]).data
        return builder.zext(builder.load(builder.gep(data, [builder.add(*values[1:])])), _WORD)

    return types.uint64(columns, types.int64, types.int64), code


@instruction
def entries(typing: Any, columns: Any, array: Any, at: Any, left: Any) -> Any:
    """The values from `array[at]` on, with zeros past the `left` that the row still has."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _pointer(context, builder, signature, values, values[2])
        if columns != types.none:
            return builder.load(pointer, align=8)
        ahead = builder.gep(pointer, [_WORD(_AHEAD // LANES)])
        ahead = builder.bitcast(ahead, ir.IntType(8).as_pointer())
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), ahead, _INT(0), _INT(3), _INT(1))
        places = ir.VectorType(_WORD, LANES)(list(range(LANES)))
        mask = builder.icmp_signed("<", places, llvm_splat(builder, values[3], LANES))
        kind = ir.VectorType(ir.DoubleType(), LANES)
        name = f"llvm.masked.load.v{LANES}f64.p0"
        return _call(builder, name, kind, pointer, _INT(8), mask, kind(None))

    return _vector(columns)(columns, array, types.int64, types.int64), code


@instruction
def get(typing: Any, columns: Any, table: Any, row: Any, j: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, values, *values[2:]), align=8)

    return _vector(columns)(columns, table, types.int64, types.uint64), code


@instruction
def add(typing: Any, columns: Any, table: Any, row: Any, j: Any, change: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _pointer(context, builder, signature, values, *values[2:4])
        changed = builder.fadd(builder.load(pointer, align=8), values[4], flags=("contract",))
        builder.store(changed, pointer, align=8)

    return types.none(columns, table, types.int64, types.uint64, change), code


@instruction
def each(typing: Any, columns: Any, value: Any) -> Any:
    """`value` in every lane."""
    vector = _vector(columns)
    return vector(columns, types.float64), lambda _, builder, __, values: llvm_splat(
        builder, values[1], vector.lanes
    )


@instruction
def divide(typing: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, values: builder.fdiv(*values)


@instruction
def by_sign(typing: Any, vector: Any, if_positive: Any, if_negative: Any) -> Any:
    """Lane by lane; zero where `vector` is zero."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = values[0].type(None)
        otherwise = builder.select(builder.fcmp_ordered("<", values[0], zero), values[2], zero)
        return builder.select(builder.fcmp_ordered(">", values[0], zero), values[1], otherwise)

    return vector(vector, vector, vector), code


@instruction
def exceeds(typing: Any, vector: Any, bounds: Any) -> Any:
    """Whether any lane is NaN, or larger in size than its bound."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = _call(builder, f"llvm.fabs.v{vector.lanes}f64", values[0].type, values[0])
        beyond = builder.fcmp_unordered(">", size, values[1])
        bits = builder.bitcast(beyond, ir.IntType(vector.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector, vector), code


@instruction
def floats_in(typing: Any, packed: Any) -> Any:
    """`np.frombuffer` for a kernel that counts no references."""
    kind = types.Array(types.float64, 1, "C", readonly=True)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(packed)(context, builder, values[0])
        array, size = context.make_array(kind)(context, builder), _WORD(8)
        data = builder.bitcast(source.data, array.data.type)
        count = builder.udiv(source.nitems, size)
        context.populate_array(
            array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()

    return kind(packed), code
