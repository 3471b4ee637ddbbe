"""Lets one kernel call another by its address, so that each is compiled and cached only once.

Numba's own way copies the callee's code into the caller, and compiles it again there.
"""

from functools import partial
from typing import Any, NamedTuple

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from gputree.backends.numba.intrinsics import Arguments, Definition

#: A kernel that returns nothing, with all its arguments. Python can call it as it is.
KernelCall = partial[None]


class LinkedCall(NamedTuple):
    """A `KernelCall` that compiled code can `run`. To vary the call, write to its arrays."""

    address: int  #: of the kernel's code for the types of exactly these arguments
    arguments: tuple[Any, ...]


def link(call: KernelCall, *, is_needed: bool = True) -> LinkedCall:
    """Compile the kernel, or load it from the cache. One that is not needed must never be run."""
    if not is_needed:
        return LinkedCall(0, call.args)
    kernel: Any = call.func
    argument_types = tuple(typeof(argument) for argument in call.args)
    kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return LinkedCall(address, call.args)


@intrinsic
def run(_: Context, call: types.NamedTuple) -> Definition:
    """Make a `LinkedCall`."""
    argument_types = tuple(call[call.fields.index("arguments")])

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, args: Arguments) -> Any:
        address, arguments = cgutils.unpack_tuple(builder, args[0])
        convention = context.call_conv
        function_type = convention.get_function_type(types.none, argument_types)
        function = builder.inttoptr(address, function_type.as_pointer())
        values = cgutils.unpack_tuple(builder, arguments)
        status, _result = convention.call_function(
            builder, function, types.none, argument_types, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return types.none(call), generate
