"""Where arrays on the card come from: a pool for fits, or straight from the driver for checks."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import cupy as cp


def _allocate_from_driver(n_bytes: int) -> cp.cuda.MemoryPointer:
    try:
        memory = cp.cuda.Memory(n_bytes)
    except cp.cuda.runtime.CUDARuntimeError:  # The caller's freed arrays may be in the way.
        cp.get_default_memory_pool().free_all_blocks()
        memory = cp.cuda.Memory(n_bytes)
    return cp.cuda.MemoryPointer(memory, 0)


#: Fits allocate here, so that they can give everything back without emptying the caller's pool.
FIT_POOL = cp.cuda.MemoryPool(_allocate_from_driver)

#: A reserved block has this much more, for the arrays that nobody counts.
_SMALL_ARRAYS_BYTES = 32 << 10

_separate = False


def give_back() -> None:
    """Return to the driver what fits have freed on the current card."""
    FIT_POOL.free_all_blocks()


def reserve(n_bytes: int) -> None:
    """Take one block from the driver, from which the fit's pool then cuts its next arrays."""
    if cp.cuda.get_allocator() == FIT_POOL.malloc and FIT_POOL.free_bytes() < n_bytes:
        with suppress(MemoryError):  # It is an upper bound, so the fit may do with less.
            FIT_POOL.malloc(n_bytes + _SMALL_ARRAYS_BYTES)


def free_memory() -> int:
    """Return the bytes that a fit could get on the current card."""
    free_in_driver, _ = cp.cuda.runtime.memGetInfo()
    return free_in_driver + cp.get_default_memory_pool().free_bytes()


@contextmanager
def allocating(fitting: bool) -> Iterator[None]:
    """Choose this thread's allocator for a fit, or for a prediction.

    A prediction's result outlives it, so it is left to the caller's allocator. So is a fit, if the
    caller has set an allocator, such as RMM's.
    """
    if _separate:
        with cp.cuda.using_allocator(_allocate_from_driver):
            yield
    elif fitting and cp.cuda.get_allocator() == cp.get_default_memory_pool().malloc:
        try:
            with cp.cuda.using_allocator(FIT_POOL.malloc):
                yield
        finally:
            give_back()
    else:
        yield


@contextmanager
def separate_allocations() -> Iterator[None]:
    """Make every array a driver allocation of its own exact size, for compute-sanitizer.

    That tool knows only the driver's allocations. It cannot see a kernel run over the end of an
    array into the rest of a pool's block, or into a table that shares its buffer. This is slow, and
    applies to fits and predictions on all threads, and to any array that the calling thread makes.
    """
    global _separate
    previous = _separate
    _separate = True
    try:
        with cp.cuda.using_allocator(_allocate_from_driver):
            yield
    finally:
        _separate = previous


def allocations_are_separate() -> bool:
    """Return whether `separate_allocations` is in force, so that no arrays may share a buffer."""
    return _separate
