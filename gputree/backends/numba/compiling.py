"""How functions are compiled, and the machine operations that Numba has no name for."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

# Kernels allocate nothing, so they do without reference counts, which are atomic and slow.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

# Numba's cache notices an edit only in a kernel's own file, not in the helpers that it inlines.
_HERE = Path(__file__).parent
_SOURCES = sorted([*_HERE.parent.glob("*.py"), *_HERE.parent.glob("num*/*.py")])
_VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:8]

#: Makes an index unsigned, which spares the test for a negative one.
at: Any = np.uint64
#: Widens a code or a flag. Numba would mix an unsigned one with an int64 in floating point.
signed: Any = np.int64


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep the code on disk."""
    function.__qualname__ += f"_{_VERSION}"
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled.enable_caching()
    return compiled


def inline(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@intrinsic
def load(_: Any, address: Any, dtype: Any) -> Any:
    """Read a number from memory."""
    result = dtype.instance_type

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = context.get_data_type(result).as_pointer()
        return builder.load(builder.inttoptr(args[0], pointer), align=1)

    return result(types.int64, dtype), generate


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start to bring memory into the cache, and do not wait for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, whole = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, whole, whole, whole])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(args[0], pointer), whole(0), whole(3), whole(1)])

    return types.none(types.int64), generate


@intrinsic
def reinterpret(_: Any, value: Any, dtype: Any) -> Any:
    """Read a number's bits as another type of the same size."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return dtype.instance_type(value, dtype), generate


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the place of the lowest set bit of an int64 that has one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


def address_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


def _atomic(operation: str) -> Any:
    """Return f(array, flat index, value), which gives the old value."""

    @intrinsic
    def update(_: Any, array: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointer = address_of(context, builder, signature, args)
            return builder.atomic_rmw(operation, pointer, args[2], "monotonic")

        return array.dtype(array, types.int64, array.dtype), generate

    return update


atomic_add, atomic_max = map(_atomic, ("add", "max"))


@intrinsic
def add_vector(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Add a tuple to neighbouring elements, from a flat index on, in one vector operation."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        element = context.get_data_type(array.dtype)
        vector = ir.VectorType(element, len(values))(ir.Undefined)
        for lane, source in enumerate(values):
            value = context.cast(builder, builder.extract_value(args[2], lane), source, array.dtype)
            vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
        pointer = builder.bitcast(
            address_of(context, builder, signature, args), vector.type.as_pointer()
        )
        builder.store(builder.add(builder.load(pointer, align=4), vector), pointer, align=4)

    return types.none(array, types.int64, values), generate


@intrinsic
def swap_words(_: Any, array: Any, one: Any, other: Any) -> Any:
    """Swap 16 bytes within an array, between flat indices."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = ir.VectorType(ir.IntType(64), 2).as_pointer()
        places = [
            builder.bitcast(address_of(context, builder, signature, (args[0], index)), pointer)
            for index in args[1:]
        ]
        words = [builder.load(place, align=1) for place in places]
        for word, place in zip(words, reversed(places), strict=True):
            builder.store(word, place, align=1)

    return types.none(array, types.int64, types.int64), generate


#: Elements that `count_below` takes.
LANES = 16


@intrinsic
def count_below(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Count the integers below `value` among neighbouring elements, from a flat index on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = (ir.VectorType(own, LANES) for own in (args[2].type, ir.IntType(32)))
        place = builder.bitcast(address_of(context, builder, signature, args), vector.as_pointer())
        single = builder.insert_element(vector(ir.Undefined), args[2], ir.IntType(32)(0))
        spread = builder.shuffle_vector(single, single, lanes([0] * LANES))
        below = builder.icmp_signed("<", builder.load(place, align=4), spread)
        bits = builder.bitcast(below, ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(array, types.int64, array.dtype), generate
