"""The stand-in for `cupy.cuda`: one card, its streams and its memory pools."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from types import SimpleNamespace
from typing import NamedTuple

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


class _PendingCopy:
    """A copy from the host that nobody has waited for, so its source must stay as it is."""

    def __init__(self, source: np.ndarray) -> None:
        self._source: np.ndarray | None = source
        self._queued_bytes = source.tobytes()

    def finish(self) -> None:
        source = self._source
        self._source = None
        if source is not None and source.tobytes() != self._queued_bytes:
            raise RuntimeError("a host buffer changed before its copy was waited for")


class Event:
    """A point in a stream, after the copies that were queued before it."""

    def __init__(self, copies: list[_PendingCopy]) -> None:
        self._copies = copies

    def synchronize(self) -> None:
        device.waits += 1
        for copy in self._copies:
            copy.finish()


class Stream:
    """Work is done at once, but a copy's source must stay as it is until someone has waited."""

    _pointers = count(100)

    def __init__(self, non_blocking: bool = False) -> None:
        self.ptr = next(self._pointers)
        #: Whether no kernel has been launched since the last wait.
        self.done = True
        self._copies: list[_PendingCopy] = []

    def read_later(self, source: np.ndarray) -> None:
        self._copies.append(_PendingCopy(source))

    def record(self) -> Event:
        return Event(list(self._copies))

    def synchronize(self) -> None:
        end = self.record()
        self._copies.clear()
        self.done = True
        end.synchronize()

    def __enter__(self) -> "Stream":
        self._outer = get_current_stream()
        _local.stream = self
        return self

    def __exit__(self, *details: object) -> None:
        _local.stream = self._outer


def get_current_stream() -> Stream:
    if not hasattr(_local, "stream"):
        _local.stream = Stream()
        _local.stream.ptr = 0
    return _local.stream


class Memory:
    """An allocation of the driver's, which takes room on the card for as long as it lives."""

    def __init__(self, size: int) -> None:
        free_bytes, _ = _memory_info()
        if size > free_bytes:
            raise CUDARuntimeError("cudaErrorMemoryAllocation")
        self.size = size
        _driver_allocations.add(self)


class PooledMemory:
    """A block of a pool."""

    def __init__(self, size: int) -> None:
        self.size = size


class MemoryPointer(NamedTuple):
    mem: Memory | PooledMemory
    offset: int


Allocator = Callable[[int], MemoryPointer]


def _from_driver(n_bytes: int) -> MemoryPointer:
    return MemoryPointer(Memory(n_bytes), 0)


class MemoryPool:
    """Counts bytes. As in CuPy, a freed array's block stays in the pool."""

    def __init__(self, allocator: Allocator = _from_driver) -> None:
        self._allocator = allocator
        self._used = 0
        self._total = 0
        _pools.add(self)

    def malloc(self, n_bytes: int) -> MemoryPointer:
        growth = max(self._used + n_bytes - self._total, 0)
        try:
            self._allocator(growth)  # Only asks whether there is room: `_total` keeps the count.
        except CUDARuntimeError:
            raise OutOfMemoryError(f"Out of memory allocating {n_bytes:,} bytes") from None
        self._used += n_bytes
        self._total += growth
        block = PooledMemory(n_bytes)
        weakref.finalize(block, self._free, n_bytes)
        return MemoryPointer(block, 0)

    def _free(self, n_bytes: int) -> None:
        self._used -= n_bytes

    def used_bytes(self) -> int:
        return self._used

    def free_bytes(self) -> int:
        return self._total - self._used

    def total_bytes(self) -> int:
        return self._total

    def free_all_blocks(self) -> None:
        self._total = self._used


_driver_allocations: weakref.WeakSet[Memory] = weakref.WeakSet()
_pools: weakref.WeakSet[MemoryPool] = weakref.WeakSet()
default_pool = MemoryPool()
#: The allocation that each live device buffer stands for, by the buffer's `id`.
_allocations: dict[int, MemoryPointer] = {}


def _memory_info() -> tuple[int, int]:
    in_pools = sum(pool.total_bytes() for pool in list(_pools))
    outside_pools = sum(memory.size for memory in list(_driver_allocations))
    return device.capacity - in_pools - outside_pools, device.capacity


def get_allocator() -> Allocator:
    return getattr(_local, "allocator", default_pool.malloc)


def allocate(buffer: np.ndarray, n_bytes: int) -> None:
    """Charge the current allocator for as long as `buffer` lives."""
    _allocations[id(buffer)] = get_allocator()(n_bytes)
    weakref.finalize(buffer, _allocations.pop, id(buffer))


def allocation_of(buffer: np.ndarray) -> MemoryPointer:
    return _allocations[id(buffer)]


@contextmanager
def using_allocator(allocator: Allocator) -> Iterator[None]:
    outer = get_allocator()
    _local.allocator = allocator
    try:
        yield
    finally:
        _local.allocator = outer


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
