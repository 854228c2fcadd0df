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


def llvm_pointer(builder: Any, array: Any, index: Any, lanes: int) -> Any:
    """To the vector that lies in memory from `array[index]` on."""
    indices = index if isinstance(index, list) else [index]
    item = llvm.cgutils.get_item_pointer(array._context, builder, array._fe_type, array, indices)
    return builder.bitcast(item, llvm.ir.VectorType(item.type.pointee, lanes).as_pointer())


def _vector(dtype: Any, lanes: Any) -> Any:
    return llvm.Vector(dtype, lanes.literal_value)


def _index(index: Any) -> Any:
    several = isinstance(index, llvm.types.BaseTuple)
    return llvm.types.UniTuple(llvm.types.intp, len(index)) if several else llvm.types.intp


def _writing(array: Any, index: Any, vector: Any) -> Any:
    return llvm.types.none(array, _index(index), vector) if vector.dtype == array.dtype else None


def _of_one_type(first: Any, *others: Any) -> Any:
    return first(first, *[first] * len(others))


@instruction(lambda array, index, lanes: _vector(array.dtype, lanes)(array, _index(index), lanes))
def load(builder: Any, array: Any, index: Any, lanes: int) -> Any:
    """The `lanes` entries that lie in memory from `array[index]` on. Bounds are not checked."""
    return builder.load(llvm_pointer(builder, array, index, lanes), align=1)


@instruction(lambda array, at, lanes: _vector(llvm.types.float64, lanes)(array, _index(at), lanes))
def load_padded(builder: Any, array: Any, index: Any, lanes: int) -> Any:
    """`load` from a flat array of floats, as float64, and with zeros for what is past its end."""
    address = llvm_pointer(builder, array, index, lanes)
    doubles = llvm.ir.VectorType(llvm.ir.DoubleType(), lanes)
    if lanes == 1:
        return builder.fpext(builder.load(address, align=1), doubles)
    left = llvm_splat(builder, builder.sub(array.nitems, index), lanes)
    is_within = builder.icmp_signed("<", left.type(list(range(lanes))), left)
    zeros = address.type.pointee(None)
    read = llvm_call(builder, "masked.load", address, llvm.LANE(1), is_within, zeros)
    return builder.fpext(read, doubles)


def _lanes_unless(indices: Any, lanes: Any) -> Any:
    return (lanes if indices == llvm.types.none else llvm.types.IntegerLiteral(1))(indices, lanes)


@instruction(_lanes_unless)
def lanes_unless(builder: Any, indices: Any, lanes: int) -> Any:
    """The constant `lanes` if `indices` is `None`, and 1 for entries that they scatter."""
    return llvm.WORD(lanes if indices is None else 1)


@instruction(_writing)
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, llvm_pointer(builder, array, index, vector.type.count), align=1)


@instruction(_writing)
def add_to(builder: Any, array: Any, index: Any, vector: Any) -> None:
    """`array[index] += vector`, for the entries that `store` would write."""
    address = llvm_pointer(builder, array, index, vector.type.count)
    builder.store(builder.fadd(builder.load(address, align=1), vector), address, align=1)


@instruction(lambda value, lanes: _vector(value, lanes)(value, lanes))
def splat(builder: Any, value: Any, lanes: int) -> Any:
    """`value` in every lane."""
    return llvm_splat(builder, value, lanes)


@instruction(_of_one_type)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in the quickest way, on vectors or floats."""
    return llvm_call(builder, "fmuladd", a, b, c)


@instruction(_of_one_type)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with a single rounding on every processor, on vectors or floats."""
    return llvm_call(builder, "fma", a, b, c)


larger = instruction(_of_one_type)(llvm_larger)


@instruction(_of_one_type)
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _reduction(name: str, *flags: str) -> Callable[..., Any]:
    @instruction(lambda vector: vector.dtype(vector))
    def reduce(builder: Any, vector: Any) -> Any:
        lane = vector.type.element
        operands = (lane(-0.0), vector) if name == "fadd" else (vector,)
        return llvm_call(builder, f"vector.reduce.{name}", *operands, result=lane, fastmath=flags)

    return reduce


total = _reduction("fadd", "reassoc")
"""The sum of the lanes, in any order."""
# Of a vector without NaN.
smallest_lane = _reduction("fmin", "nnan", "nsz")
largest_lane = _reduction("fmax", "nnan", "nsz")


@instruction(lambda vector, bound: llvm.types.int64(vector, vector.dtype))
def not_above(builder: Any, vector: Any, bound: Any) -> Any:
    """An integer with a bit set for each lane that is at most `bound`, or is NaN."""
    lanes = builder.fcmp_unordered("<=", vector, llvm_splat(builder, bound, vector.type.count))
    return builder.zext(builder.bitcast(lanes, llvm.ir.IntType(vector.type.count)), llvm.WORD)


@instruction(lambda bits: llvm.types.int64(llvm.types.int64))
def lowest_bit(builder: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return builder.cttz(bits, llvm.cgutils.true_bit)


@instruction(lambda bits: llvm.types.int64(llvm.types.int64))
def count_bits(builder: Any, bits: Any) -> Any:
    return builder.ctpop(bits)


@instruction(lambda: llvm.types.none())
def never_inline(builder: Any) -> None:
    """Keeps the function that calls this out of its callers' inner loops."""
    builder.function.attributes.add("noinline")
