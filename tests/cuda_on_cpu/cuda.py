"""The stand-in for `cupy.cuda`: one card, its streams and its memory pools."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from . import device

_local = threading.local()


class CUDARuntimeError(RuntimeError):
    pass


class OutOfMemoryError(MemoryError):
    pass


class Device(AbstractContextManager):
    def __init__(self, number: int | None = None) -> None:
        if number:
            raise CUDARuntimeError("cudaErrorInvalidDevice")
        self.id = 0

    def __exit__(self, *details: object) -> None:
        pass


class Stream:
    """Work is done at once, but a copy's source must stay as it is until someone has waited."""

    _pointers = count(100)

    def __init__(self, non_blocking: bool = False) -> None:
        self.ptr, self.busy = next(self._pointers), False
        self._reads: list[list[np.ndarray]] = []

    def read_later(self, source: np.ndarray) -> None:
        self._reads.append([source, source.copy()])

    def record(self) -> Any:
        reads = list(self._reads)
        return SimpleNamespace(synchronize=lambda: self._finish(reads))

    def synchronize(self) -> None:
        self.busy, reads, self._reads = False, self._reads, []
        self._finish(reads)

    @property
    def done(self) -> bool:
        return not self.busy

    @staticmethod
    def _finish(reads: list[list[np.ndarray]]) -> None:
        device.waits += 1
        for read in reads:
            if read and read[0].tobytes() != read[1].tobytes():
                raise RuntimeError("a host buffer changed before its copy was waited for")
            read.clear()

    def __enter__(self) -> "Stream":
        self._outer, _local.stream = get_current_stream(), self
        return self

    def __exit__(self, *details: object) -> None:
        _local.stream = self._outer


def get_current_stream() -> Stream:
    if not hasattr(_local, "stream"):
        _local.stream = Stream()
        _local.stream.ptr = 0
    return _local.stream


class Memory:
    """Asks the driver for room. The pool that asked keeps the count."""

    def __init__(self, n_bytes: int) -> None:
        if n_bytes > _memory_info()[0]:
            raise CUDARuntimeError("cudaErrorMemoryAllocation")


class MemoryPointer(NamedTuple):
    mem: Memory
    offset: int


class MemoryPool:
    """Counts bytes. As in CuPy, a freed array's block stays in the pool."""

    def __init__(self, allocator: Callable[[int], Any] = Memory) -> None:
        self._allocator, self._used, self._total = allocator, 0, 0
        _pools.add(self)

    def malloc(self, n_bytes: int) -> Callable[[], None]:
        growth = max(self._used + n_bytes - self._total, 0)
        try:
            self._allocator(growth)
        except CUDARuntimeError:
            raise OutOfMemoryError(f"Out of memory allocating {n_bytes:,} bytes") from None
        self._used, self._total = self._used + n_bytes, self._total + growth

        def free() -> None:
            self._used -= n_bytes

        return free

    def used_bytes(self) -> int:
        return self._used

    def free_bytes(self) -> int:
        return self._total - self._used

    def total_bytes(self) -> int:
        return self._total

    def free_all_blocks(self) -> None:
        self._total = self._used


_pools: weakref.WeakSet[MemoryPool] = weakref.WeakSet()
default_pool = MemoryPool()


def _memory_info() -> tuple[int, int]:
    return device.capacity - sum(pool.total_bytes() for pool in list(_pools)), device.capacity


def allocate(memory: np.ndarray, n_bytes: int) -> None:
    """Charge the current allocator for as long as `memory` lives."""
    weakref.finalize(memory, getattr(_local, "malloc", default_pool.malloc)(n_bytes))


@contextmanager
def using_allocator(malloc: Callable[[int], Any]) -> Iterator[None]:
    outer, _local.malloc = getattr(_local, "malloc", default_pool.malloc), malloc
    try:
        yield
    finally:
        _local.malloc = outer


def alloc_pinned_memory(n_bytes: int) -> bytearray:
    return bytearray([device.poison()]) * n_bytes


memory = SimpleNamespace(OutOfMemoryError=OutOfMemoryError)
runtime = SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    getDeviceCount=lambda: 1,
    getDeviceProperties=lambda card: {"name": b"emulated card"},
    pointerGetAttributes=lambda pointer: SimpleNamespace(device=0),
    memGetInfo=_memory_info,
)
