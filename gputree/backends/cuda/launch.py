"""Compiles kernels, and launches them with arguments that are given by name.

CuPy checks neither the number, the order nor the types of a kernel's arguments. So they are matched
here to the parameters that the kernel's source declares.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import cupy as cp
import numpy as np

from gputree.backends import cuda_sources
from gputree.backends.cuda_sources import TABLE_PARAMETERS, Program, Variant
from gputree.backends.records import Array

WARP_SIZE = 32
#: The shared memory that every card gives a block unasked.
SHARED_BYTES = 48 << 10
#: In the blocks of kernels that give each warp a task of its own.
_WARPS_PER_BLOCK = 4
#: What a launch converts a Python or NumPy number to, by the parameter's C type. CuPy passes a
#: Python int as 64 bits.
_SCALAR_TYPES: dict[str, Callable[[Any], Any]] = {"int": np.int32, "i64": int, "double": float}

_launched: set[str] = set()


class Grid(NamedTuple):
    """How many blocks and threads run a kernel."""

    blocks: tuple[int, ...]  #: along x, and perhaps y
    threads: int  #: in each block; whole warps
    shared_bytes: int = 0  #: of each block's dynamic shared memory


def ceil_div(count: int, each: int) -> int:
    """Return how many groups of `each` it takes to hold `count`."""
    return int(-(-count // each))


def threads_for(n_items: float, max_threads: int) -> int:
    """Return a power of two of threads above `n_items`, but from one warp to `max_threads`."""
    return min(max(1 << int(n_items).bit_length(), WARP_SIZE), max_threads)


def thread_for_each(n_items: int, threads: int) -> Grid:
    """Return a grid that has a thread for each item, in blocks of `threads`."""
    return Grid((ceil_div(n_items, threads),), threads)


def warp_for_each(n_items: int) -> Grid:
    """Return a grid that has a warp for each item."""
    return thread_for_each(n_items * WARP_SIZE, _WARPS_PER_BLOCK * WARP_SIZE)


def block_for_each(pieces: np.ndarray, entries_per_thread: int, max_threads: int) -> Grid:
    """Return a grid that has a block for each PIECE, with threads to suit their mean size."""
    threads = threads_for(pieces["size"].mean() / entries_per_thread, max_threads)
    return Grid((len(pieces),), threads)


def unused(dtype: type[np.generic]) -> Array:
    """Return the argument for a pointer that a launch does not follow. It takes no memory."""
    return cp.empty(0, dtype)


class Kernel:
    """A compiled kernel, with the parameters that its source declares."""

    def __init__(self, stage: str, name: str, program: Program) -> None:
        self.name = name
        parameters = cuda_sources.kernels(stage)[name]
        self._parameter_names = [parameter.name for parameter in parameters]
        self._known_names = set(self._parameter_names)
        self._conversions = [
            (place, _SCALAR_TYPES[c_type])
            for place, (_, c_type) in enumerate(parameters)
            if c_type in _SCALAR_TYPES
        ]
        #: A table, if there is one, comes first, and stands for several parameters.
        self._takes_table = parameters[0].c_type == TABLE_PARAMETERS
        self._function = _module(program).get_function(name)

    def launch(
        self, grid: Grid, arguments: Mapping[str, Array], defaults: Mapping[str, Array]
    ) -> None:
        """Queue the kernel on the current stream. `defaults` may hold more than it declares."""
        if not arguments.keys() <= self._known_names:
            unknown = sorted(arguments.keys() - self._known_names)
            raise TypeError(f"The kernel {self.name} has no parameter {unknown[0]!r}.")

        given = {**defaults, **arguments}
        try:
            values = [given[name] for name in self._parameter_names]
        except KeyError as missing:
            raise TypeError(f"The kernel {self.name} needs the argument {missing}.") from None
        for place, convert in self._conversions:
            values[place] = convert(values[place])
        if self._takes_table:
            values[:1] = values[0]

        self._function(grid.blocks, (grid.threads,), tuple(values), shared_mem=grid.shared_bytes)
        _launched.add(self.name)


@cache
def kernel(stage: str, name: str, variant: Variant | None = None) -> Kernel:
    """Return a kernel of `kernels/<stage>.cu`.

    CuPy compiles it for each card that it is launched on, and keeps the result on disk.
    """
    return _kernel_of_program(stage, name, cuda_sources.program(stage, variant))


@cache
def _kernel_of_program(stage: str, name: str, program: Program) -> Kernel:
    return Kernel(stage, name, program)


@cache
def _module(program: Program) -> cp.RawModule:
    return cp.RawModule(code=program.code, options=program.options)


def launch(stage: str, name: str, grid: Grid, /, **arguments: Array) -> None:
    """Launch a kernel that reads no entries. `Entries.launch` is for the others."""
    kernel(stage, name).launch(grid, arguments, defaults={})


def launched_kernels() -> frozenset[str]:
    """Return the names of the kernels that this process has launched, for a check of coverage."""
    return frozenset(_launched)
