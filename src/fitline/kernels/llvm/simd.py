"""Short vectors for kernels, where the compiler would not find them itself.

A vector may have any number of lanes: LLVM splits it over the registers that the processor has.
`+`, `-` and `*` work lane by lane, and are never reordered or fused. Lane counts are constants.
"""

from collections.abc import Callable
from typing import Any

from fitline.kernels import llvm
from fitline.kernels.llvm.compiler import instruction


def llvm_call(builder: Any, name: str, *arguments: Any, result: Any = None, **flags: Any) -> Any:
    """Call `llvm.<name>` on floats or vectors. By default the result is like the last argument."""
    kind = arguments[-1].type
    lane = getattr(kind, "element", kind)
    suffix = lane.intrinsic_name if lane is kind else f"v{kind.count}{lane.intrinsic_name}"
    signature = llvm.ir.FunctionType(result or kind, [argument.type for argument in arguments])
    function = llvm.cgutils.get_or_insert_function(
        builder.module, signature, f"llvm.{name}.{suffix}"
    )
    return builder.call(function, arguments, **flags)


def llvm_larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def llvm_splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(llvm.ir.VectorType(value.type, lanes)(None), value, llvm.LANE(0))
    return builder.shuffle_vector(first, first, llvm.ir.VectorType(llvm.LANE, lanes)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    several = isinstance(index_type, llvm.types.BaseTuple)
    indices = llvm.cgutils.unpack_tuple(builder, values[1]) if several else [values[1]]
    kinds = index_type if several else [index_type]
    indices = [
        context.cast(builder, i, t, llvm.types.intp) for i, t in zip(indices, kinds, strict=True)
    ]
    pointer = llvm.cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


@instruction
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` entries that lie in memory from `array[index]` on. Bounds are not checked."""
    if not isinstance(lanes, llvm.types.IntegerLiteral):
        return None
    vector = llvm.Vector(array.dtype, lanes.literal_value)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return vector(array, index, lanes), code


@instruction
def load_padded(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`load` from a flat array of floats, as float64, and with zeros for what is past its end."""
    if not isinstance(lanes, llvm.types.IntegerLiteral):
        return None
    count = lanes.literal_value
    own, doubles = llvm.Vector(array.dtype, count), llvm.Vector(llvm.types.float64, count)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, own)
        if count == 1:
            return builder.fpext(builder.load(address, align=1), context.get_value_type(doubles))
        left = builder.sub(context.make_array(array)(context, builder, values[0]).nitems, values[1])
        places = llvm.ir.VectorType(llvm.WORD, count)(list(range(count)))
        is_within = builder.icmp_signed("<", places, llvm_splat(builder, left, count))
        zeros = context.get_value_type(own)(None)
        read = llvm_call(builder, "masked.load", address, llvm.LANE(1), is_within, zeros)
        return builder.fpext(read, context.get_value_type(doubles))

    return doubles(array, llvm.types.intp, lanes), code


@instruction
def lanes_unless(typing: Any, indices: Any, lanes: Any) -> Any:
    """The constant `lanes` if `indices` is `None`, and 1 for entries that they scatter."""
    if not isinstance(lanes, llvm.types.IntegerLiteral):
        return None
    count = lanes.literal_value if indices == llvm.types.none else 1
    return llvm.types.IntegerLiteral(count)(indices, lanes), lambda *_: llvm.WORD(count)


@instruction
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    if vector.dtype != array.dtype:
        return None

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return llvm.types.none(array, index, vector), code


@instruction
def add_to(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """`array[index] += vector`, for the entries that `store` would write."""
    if vector.dtype != array.dtype:
        return None

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, vector)
        builder.store(builder.fadd(builder.load(address, align=1), values[2]), address, align=1)

    return llvm.types.none(array, index, vector), code


@instruction
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """`value` in every lane."""
    if not isinstance(lanes, llvm.types.IntegerLiteral):
        return None

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return llvm_splat(builder, values[0], lanes.literal_value)

    return llvm.Vector(value, lanes.literal_value)(value, lanes), code


@instruction
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in the quickest way, on vectors or floats."""
    return a(a, a, a), lambda _, builder, __, values: llvm_call(builder, "fmuladd", *values)


@instruction
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with a single rounding on every processor, on vectors or floats."""
    return a(a, a, a), lambda _, builder, __, values: llvm_call(builder, "fma", *values)


@instruction
def larger(typing: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, values: llvm_larger(builder, *values)


@instruction
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in any order."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lane = values[0].type.element
        return llvm_call(
            builder, "vector.reduce.fadd", lane(-0.0), *values, result=lane, fastmath=("reassoc",)
        )

    return vector.dtype(vector), code


@instruction
def not_above(typing: Any, vector: Any, bound: Any) -> Any:
    """An integer with a bit set for each lane that is at most `bound`, or is NaN."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.fcmp_unordered(
            "<=", values[0], llvm_splat(builder, values[1], vector.lanes)
        )
        return builder.zext(builder.bitcast(lanes, llvm.ir.IntType(vector.lanes)), llvm.WORD)

    return llvm.types.int64(vector, vector.dtype), code


@instruction
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return llvm.types.int64(llvm.types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], llvm.cgutils.true_bit
    )


@instruction
def count_bits(typing: Any, bits: Any) -> Any:
    return llvm.types.int64(llvm.types.int64), lambda _, builder, __, values: builder.ctpop(
        values[0]
    )


@instruction
def never_inline(typing: Any) -> Any:
    """Keeps the function that calls this out of its callers' inner loops."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.function.attributes.add("noinline")

    return llvm.types.none(), code


@instruction
def smaller(typing: Any, a: Any, b: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return a(a, a), code


def _extreme_lane(name: str) -> Callable[..., Any]:
    def extreme(typing: Any, vector: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lane = values[0].type.element
            return llvm_call(builder, name, *values, result=lane, fastmath=("nnan", "nsz"))

        return vector.dtype(vector), code

    return instruction(extreme)


# Of a vector without NaN.
smallest_lane = _extreme_lane("vector.reduce.fmin")
largest_lane = _extreme_lane("vector.reduce.fmax")
