"""Finds the card, and holds it and its memory for a fit."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import cupy as cp

from gputree.backends.protocol import Device, Tuning
from gputree.backends.records import Objective

#: Room for the histograms of a whole level of 10,000 nodes; more would only take longer to get.
_MOST_MEMORY = 2 << 30

_started_in: int | None = None


def card_problem(card: int) -> str | None:
    """Return why a card cannot be used, or None if it can."""
    global _started_in
    if _started_in not in (None, os.getpid()):
        return (
            "CUDA was started before this process was forked, and does not survive a fork. "
            "Start workers with the 'spawn' method."
        )
    try:
        count = cp.cuda.runtime.getDeviceCount()
    except cp.cuda.runtime.CUDARuntimeError as error:
        return f"no NVIDIA card with a working driver was found ({error}). See `nvidia-smi`."
    _started_in = os.getpid()
    if card >= count:
        return f"there is no card {card}: this machine has {count}, numbered from 0."
    try:
        cp.cuda.nvrtc.getVersion()
    except (RuntimeError, OSError) as error:
        return f"CUDA's compiler NVRTC is missing ({error}). The extras cuda12 and cuda13 bring it."
    return None


def card_name(card: int) -> str:
    return cp.cuda.runtime.getDeviceProperties(card)["name"].decode()


@contextmanager
def activate(device: Device, fitting: bool) -> Iterator[None]:
    """A fit allocates from a pool of its own, and gives all of it back to the driver at its end."""
    with cp.cuda.Device(device.card), ExitStack() as stack:
        if fitting:
            pool = cp.cuda.MemoryPool()
            stack.callback(pool.free_all_blocks)
            stack.enter_context(cp.cuda.using_allocator(pool.malloc))
        # The caller may free or overwrite its arrays, on any stream, as soon as we return.
        stack.callback(cp.cuda.get_current_stream().synchronize)
        try:
            yield
        except cp.cuda.memory.OutOfMemoryError as error:
            raise MemoryError(
                f"Card {device.card} has too little free memory for this table ({error}). "
                "Lower memory_limit, free the card, or use device='cpu'."
            ) from None


def tuning(objective: Objective) -> Tuning:
    free, _ = cp.cuda.runtime.memGetInfo()
    # From counts of instructions, `scan_small` and a histogram should cost the same about here.
    return Tuning(small_node=96, memory=min(free // 4, _MOST_MEMORY))
