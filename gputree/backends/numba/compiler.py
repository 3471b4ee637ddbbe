"""How functions are compiled and cached.

A *kernel* is a compiled function that Python calls. Everything that it calls in turn is an `inline`
helper, so a helper costs no call, and a constant argument removes the branches that test it.
Kernels allocate nothing: their callers pass them scratch arrays.
"""

from collections.abc import Callable
from typing import Any, SupportsInt, TypeVar

import numpy as np
from numba import njit, types
from numba.extending import intrinsic, overload, register_jitable

from gputree.backends.numba.caching import KernelCache
from gputree.backends.numba.pipelines import HelperCompiler, KernelCompiler

_Function = TypeVar("_Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",  # Division does not test for zero.
    "_nrt": False,  # No reference counts, which are atomic and slow, and so no allocation.
    "no_cfunc_wrapper": True,
}
_INLINE_OPTIONS = {
    **_OPTIONS,
    "forceinline": True,
    "no_cpython_wrapper": True,
    "pipeline_class": HelperCompiler,
}

#: Makes an index unsigned, which spares Numba's test for a negative one. Also for logical shifts.
unsigned: Callable[[SupportsInt], Any] = np.uint64
#: Widens a code or a flag. Numba would mix an unsigned one with an int64 in floating point.
signed: Callable[[SupportsInt], Any] = np.int64


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, when it is first called, and keep the code on disk."""
    compiled = njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    compiled._cache = KernelCache(function)
    return compiled


def inline(function: _Function) -> _Function:
    """Compile a helper into its callers."""
    return register_jitable(**_INLINE_OPTIONS)(function)


def function_by_type(choose: Callable[[types.Type], Callable[..., Any]]) -> Callable[..., Any]:
    """Return a helper that is the `inline` function which `choose` picks while compiling.

    `choose` gets the Numba type of the call's first argument. Functions that it does not pick are
    never compiled, unlike the dead branch of an `if`.
    """

    def chosen(*arguments: object) -> None:
        raise TypeError("Only compiled code can call a function that is chosen by type.")

    @overload(chosen, jit_options=_INLINE_OPTIONS, strict=False)
    def implement(*argument_types: types.Type) -> Callable[..., Any]:
        return choose(argument_types[0])

    return chosen


def flag_by_type(decide: Callable[[types.Type], bool]) -> Callable[[Any], bool]:
    """Return a helper that gives `decide` of its argument's Numba type, as a constant."""

    @intrinsic
    def flag(typing_context: Any, argument_type: types.Type) -> Any:
        answer = decide(argument_type)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return context.get_constant(types.boolean, answer)

        return types.boolean(argument_type), generate

    return flag
