"""Spares Numba the work that kernels made of inlined helpers do not need.

Numba optimises every helper and makes machine code of it, and then does both again in each caller.
Here a helper stays as it is written until it is part of a kernel. Apart from `caching.py`, this is
the only file that relies on Numba's private names.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from gputree.backends.numba.interrupts import heeding_interrupts

#: Starts the name of the code that unpacks Python's arguments. It is long, and runs once a call.
_WRAPPER_PREFIX = "_ZN7cpython"


class _KernelLibrary(JITCodeLibrary):
    """Code that is optimised once, as a whole."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if function.name.startswith(_WRAPPER_PREFIX):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    """Code that is only ever linked into a kernel's."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Compiler(Compiler):
    """Numba's own passes, which write to a `library_class`."""

    library_class: type[JITCodeLibrary]

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__name__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(_Compiler):
    """The `pipeline_class` of a helper."""

    library_class = _HelperLibrary


class KernelCompiler(_Compiler):
    """The `pipeline_class` of a kernel."""

    library_class = _KernelLibrary

    def compile_extra(self, function: Any) -> Any:
        """Compiling makes millions of objects that last, which the collector would scan in vain."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with heeding_interrupts():
                return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()
