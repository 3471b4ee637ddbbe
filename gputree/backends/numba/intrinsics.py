"""Machine operations that Numba has no name for.

An intrinsic is called while compiling, with the Numba types of its arguments. It returns its
signature, and a function that writes the LLVM instructions.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

#: The LLVM values of a call's arguments.
Arguments = Sequence[ir.Value]
#: What an intrinsic returns.
Definition = tuple[Signature, Callable[[BaseContext, ir.IRBuilder, Signature, Arguments], Any]]

#: The elements that `count_below` compares at once.
COUNT_BELOW_WIDTH = 16

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)


def element_pointer(
    context: BaseContext,
    builder: ir.IRBuilder,
    array_type: types.Array,
    array: ir.Value,
    index: ir.Value,
) -> ir.Value:
    """Write the instructions that find an array's element by its flat index."""
    array_struct = context.make_array(array_type)(context, builder, array)
    return builder.gep(array_struct.data, [index])


@intrinsic
def load(_: Context, address: types.Integer, dtype: types.NumberClass) -> Definition:
    """Read a number of `dtype` from an address, which need not be aligned."""
    number_type = dtype.instance_type

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        pointer_type = context.get_data_type(number_type).as_pointer()
        return builder.load(builder.inttoptr(args[0], pointer_type), align=1)

    return number_type(types.int64, dtype), generate


@intrinsic
def prefetch(_: Context, address: types.Integer) -> Definition:
    """Start to bring memory into the cache, and do not wait for it."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        pointer_type = ir.IntType(8).as_pointer()
        function_type = ir.FunctionType(ir.VoidType(), [pointer_type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer_type], function_type)
        pointer = builder.inttoptr(args[0], pointer_type)
        for_reading = _INT32(0)
        into_every_cache = _INT32(3)
        as_data = _INT32(1)
        builder.call(function, [pointer, for_reading, into_every_cache, as_data])

    return types.none(types.int64), generate


@intrinsic
def reinterpret(_: Context, value: types.Number, dtype: types.NumberClass) -> Definition:
    """Read a number's bits as another type of the same size."""
    number_type = dtype.instance_type

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        return builder.bitcast(args[0], context.get_value_type(number_type))

    return number_type(value, dtype), generate


@intrinsic
def lowest_bit(_: Context, bits: types.Integer) -> Definition:
    """Return the position of the lowest set bit of an int64 that has one."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        is_never_zero = ir.IntType(1)(1)
        return builder.cttz(args[0], is_never_zero)

    return types.int64(types.int64), generate


@intrinsic
def bit_length(_: Context, bits: types.Integer) -> Definition:
    """Return the number of bits of an int64 that is read as unsigned."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        is_never_zero = ir.IntType(1)(0)
        return builder.sub(_INT64(64), builder.ctlz(args[0], is_never_zero))

    return types.int64(types.int64), generate


@intrinsic
def polynomial(_: Context, x: types.Float, coefficients: types.UniTuple) -> Definition:
    """Evaluate by Horner's rule, highest power first. A loop would keep its caller's scalar."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        result = builder.extract_value(args[1], 0)
        for index in range(1, len(coefficients)):
            coefficient = builder.extract_value(args[1], index)
            result = builder.fadd(builder.fmul(result, args[0]), coefficient)
        return result

    return types.float64(types.float64, coefficients), generate


def _extreme(comparison: str) -> Callable[[float, float], float]:
    """Return `min` or `max` for floats that are never NaN, and whose zeros' signs do not matter.

    Only with that promise may a loop find its least or greatest value in vector instructions.
    """

    @intrinsic
    def choose(_: Context, one: types.Float, other: types.Float) -> Definition:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments
        ) -> Any:
            promises = ("nnan", "nsz")
            is_first = builder.fcmp_ordered(comparison, *args, flags=promises)
            return builder.select(is_first, *args, flags=promises)

        return types.float64(types.float64, types.float64), generate

    return choose


lesser_of = _extreme("<")
greater_of = _extreme(">")


def _atomic(operation: str, ordering: str = "monotonic") -> Callable[..., int]:
    """Return `update(array, flat_index, value)`, which gives the element's old value."""

    @intrinsic
    def update(
        _: Context, array: types.Array, index: types.Integer, value: types.Integer
    ) -> Definition:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments
        ) -> Any:
            pointer = element_pointer(context, builder, array, args[0], args[1])
            return builder.atomic_rmw(operation, pointer, args[2], ordering)

        return array.dtype(array, types.int64, array.dtype), generate

    return update


atomic_add = _atomic("add")
atomic_max = _atomic("max")
#: This and the next two also make all earlier writes visible to a thread that sees their result.
ordered_add = _atomic("add", "seq_cst")


@intrinsic
def ordered_load(_: Context, array: types.Array, index: types.Integer) -> Definition:
    """Read an int64 that another thread may write at any moment."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        pointer = element_pointer(context, builder, array, args[0], args[1])
        return builder.load_atomic(pointer, "seq_cst", align=8)

    return types.int64(array, types.int64), generate


@intrinsic
def replace_if(
    _: Context, array: types.Array, index: types.Integer, old: types.Integer, new: types.Integer
) -> Definition:
    """Set an int64 to `new` if it is still `old`, and say whether it was."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        pointer = element_pointer(context, builder, array, args[0], args[1])
        return builder.extract_value(builder.cmpxchg(pointer, args[2], args[3], "seq_cst"), 1)

    return types.boolean(array, types.int64, types.int64, types.int64), generate


@intrinsic
def add_vector(
    _: Context, array: types.Array, index: types.Integer, values: types.BaseTuple
) -> Definition:
    """Add a tuple to neighbouring elements, from a flat index on, in one vector operation."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        vector_type = ir.VectorType(context.get_data_type(array.dtype), len(values))
        vector = vector_type(ir.Undefined)
        for lane, value_type in enumerate(values):
            value = builder.extract_value(args[2], lane)
            value = context.cast(builder, value, value_type, array.dtype)
            vector = builder.insert_element(vector, value, _INT32(lane))
        pointer = element_pointer(context, builder, array, args[0], args[1])
        pointer = builder.bitcast(pointer, vector_type.as_pointer())
        builder.store(builder.add(builder.load(pointer, align=4), vector), pointer, align=4)

    return types.none(array, types.int64, values), generate


@intrinsic
def load_four(_: Context, array: types.Array, index: types.Integer) -> Definition:
    """Read four neighbouring elements as a tuple, which `add_vector` can keep in one register."""
    tuple_type = types.UniTuple(array.dtype, 4)

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        vector_type = ir.VectorType(context.get_data_type(array.dtype), 4)
        pointer = element_pointer(context, builder, array, args[0], args[1])
        vector = builder.load(builder.bitcast(pointer, vector_type.as_pointer()), align=8)
        lanes = [builder.extract_element(vector, _INT32(lane)) for lane in range(4)]
        return context.make_tuple(builder, tuple_type, lanes)

    return tuple_type(array, types.int64), generate


@intrinsic
def count_below(
    _: Context, array: types.Array, index: types.Integer, value: types.Integer
) -> Definition:
    """Count the integers below `value` among COUNT_BELOW_WIDTH elements, from a flat index on."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        vector_type = ir.VectorType(args[2].type, COUNT_BELOW_WIDTH)
        pointer = element_pointer(context, builder, array, args[0], args[1])
        elements = builder.load(builder.bitcast(pointer, vector_type.as_pointer()), align=4)

        in_first_lane = builder.insert_element(vector_type(ir.Undefined), args[2], _INT32(0))
        first_lane_only = ir.VectorType(_INT32, COUNT_BELOW_WIDTH)([0] * COUNT_BELOW_WIDTH)
        in_every_lane = builder.shuffle_vector(in_first_lane, in_first_lane, first_lane_only)

        is_below = builder.icmp_signed("<", elements, in_every_lane)
        bits = builder.bitcast(is_below, ir.IntType(COUNT_BELOW_WIDTH))
        return builder.ctpop(builder.zext(bits, _INT64))

    return types.int64(array, types.int64, array.dtype), generate
