"""Lets one kernel call another by its address, so that each is compiled and cached only once.

Numba's own way copies the callee's code into the caller, and compiles it again there. The callee's
arguments wait in memory, as int64 *words*, so they do not add to the caller's time to compile.
"""

import hashlib
from collections.abc import Hashable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from gputree.backends.numba.compiler import inline, kernel
from gputree.backends.numba.intrinsics import Arguments, Definition
from gputree.backends.numba.tags import Tag, meaning_of, tag_for

#: A kernel that returns nothing, with all its arguments. Python can call it as it is.
KernelCall = partial[None]

_INT64 = ir.IntType(64)

#: Numba's types take longer to make, and to hash, than a small fit does. So a call's tag and the
#: address of its code are remembered by `_type_key`.
_RESOLVED: dict[Hashable, tuple[Tag, int]] = {}


class LinkedCall(NamedTuple):
    """A `KernelCall` that compiled code can `run`. To vary the call, write to its arrays."""

    words_address: int  #: the first word is the address of the code, and the arguments follow
    argument_types: Tag


class Linker:
    """Makes linked calls, and keeps their memory alive. It must outlive every run of them."""

    def __init__(self) -> None:
        self._kept: list[object] = []

    def link(self, call: KernelCall, *, is_needed: bool = True) -> LinkedCall:
        """Compile the kernel, or load it from the cache. One that is not needed must never run."""
        key = (call.func, is_needed, _type_key(call.args))
        if key not in _RESOLVED:
            argument_types = tuple(typeof(argument) for argument in call.args)
            code_address = _code_address(call.func, argument_types) if is_needed else 0
            _RESOLVED[key] = (_tag_of(argument_types), code_address)
        tag, code_address = _RESOLVED[key]
        listed = [code_address]
        if is_needed:
            _append_words(call.args, listed)
        words = np.array(listed, np.int64)
        self._kept += [call, words]
        return LinkedCall(words.ctypes.data, tag)

    def link_untyped(self, call: KernelCall) -> int:
        """Return a number by which `run_untyped` makes the call, whatever its arguments' types."""
        return self.link(partial(_run_linked, self.link(call))).words_address


def _type_key(value: Any) -> Any:
    """Return all that the Numba type of an argument depends on."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_type_key, value)
    return type(value)


def _code_address(kernel: Any, argument_types: tuple[types.Type, ...]) -> int:
    if argument_types not in kernel.overloads:
        kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def _tag_of(argument_types: tuple[types.Type, ...]) -> Tag:
    digest = hashlib.sha256(repr([each.name for each in argument_types]).encode())
    return tag_for(argument_types, f"arguments_{digest.hexdigest()[:16]}")


def _append_words(values: tuple[Any, ...], words: list[int]) -> None:
    """Append the words of arrays, integers, flags, and tuples of such."""
    for value in values:
        if isinstance(value, np.ndarray):
            words += (value.ctypes.data, *value.shape, *value.strides)
        elif isinstance(value, tuple):
            _append_words(value, words)
        else:
            words.append(value)


def _from_words(
    context: BaseContext, builder: ir.IRBuilder, value_type: types.Type, words: Iterator[ir.Value]
) -> ir.Value:
    """Write the instructions that undo `_append_words`."""
    if isinstance(value_type, types.Array):
        array = context.make_array(value_type)(context, builder)
        context.populate_array(
            array,
            data=builder.inttoptr(next(words), array.data.type),
            shape=[next(words) for _ in range(value_type.ndim)],
            strides=[next(words) for _ in range(value_type.ndim)],
            itemsize=context.get_abi_sizeof(context.get_data_type(value_type.dtype)),
            meminfo=None,
        )
        return array._getvalue()
    if isinstance(value_type, types.BaseTuple):
        fields = [_from_words(context, builder, field, words) for field in value_type]
        return context.make_tuple(builder, value_type, fields)
    return context.cast(builder, next(words), types.int64, value_type)


@intrinsic
def run(_: Context, call: types.NamedTuple) -> Definition:
    """Make a `LinkedCall`."""
    argument_types = meaning_of(call, "argument_types")

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        first_word = builder.inttoptr(builder.extract_value(args[0], 0), _INT64.as_pointer())
        words = (builder.load(builder.gep(first_word, [_INT64(index)])) for index in count())
        convention = context.call_conv
        function_type = convention.get_function_type(types.none, argument_types)
        function = builder.inttoptr(next(words), function_type.as_pointer())
        values = [_from_words(context, builder, each, words) for each in argument_types]
        status, _result = convention.call_function(
            builder, function, types.none, argument_types, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.none(call), generate


@kernel
def _run_linked(call: LinkedCall) -> None:
    run(call)


#: A tag has no fields, so every `_run_linked` takes one integer in machine code.
_ONE_INTEGER = _tag_of((types.int64,))


@inline
def run_untyped(words_address: int) -> None:
    """Make a call that `Linker.link_untyped` has prepared."""
    run(LinkedCall(words_address, _ONE_INTEGER))
