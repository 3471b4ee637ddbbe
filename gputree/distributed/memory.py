"""How much a cluster's workers can take, and how much memory the client scores in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gputree.backends.protocol import Tuning
from gputree.grow.problem import Problem
from gputree.shards.memory import (
    N_MEMORY_SHARES,
    WorkerCapacity,
    limit_too_low,
    tally_bytes_per_row,
)
from gputree.shards.worker import Worker

#: Subtrees may take this share of a process's memory. Dask starts to spill shards at 0.6.
_SHARE_OF_PROCESS = 0.25
#: The client scores in at most this many bytes: enough for a whole depth, so that rounds are few.
_MAX_SCORING_MEMORY = 768 << 20


class Process(NamedTuple):
    """A Dask worker, as the scheduler describes it. Each of its threads is one of our workers."""

    first_worker: int
    n_threads: int
    memory_limit: int | None  #: Dask's, in bytes on the host; 0 or None if there is none


class ProcessDevice(NamedTuple):
    """The device that a process has chosen."""

    backend: str
    free_memory: int
    tuning: Tuning


def describe_device(worker: Worker) -> ProcessDevice:
    """A task that reports on the worker's device."""
    backend = worker.backend
    return ProcessDevice(backend.device.backend, backend.free_memory(), backend.tuning())


def plan_cluster(
    processes: Sequence[Process],
    devices: Sequence[ProcessDevice],
    bounds: np.ndarray,
    problem: Problem,
    row_bytes: int,
    limit: int | None,
) -> tuple[WorkerCapacity, int]:
    """Return the smallest worker's capacity, and the bytes for the client to score in.

    `bounds` are the shards', and `limit` is the estimator's `memory_limit`, for each process.
    """
    entry_limits = []
    memories = []
    for process, device in zip(processes, devices, strict=True):
        if limit is not None:
            _check_limit(limit, process, device, bounds, problem, row_bytes)
        max_entries, memory = _plan_worker(process, device, problem, row_bytes, limit)
        entry_limits.append(max_entries)
        memories.append(memory)
    max_entries = min(entry_limits)
    memory = min(memories)

    n_rows = int(bounds[-1])
    max_rows = 2 * max_entries  # No other subtrees are under way, so one may take a double share.
    if problem.needs_sorting and n_rows > max_rows:
        raise MemoryError(
            f"Absolute error needs all {n_rows:,} rows on one worker, but one has room for only "
            f"{max_rows:,}. Give the workers more memory, or use another criterion."
        )
    default_memory = min(device.tuning.memory for device in devices)
    capacity = WorkerCapacity(max_entries, min(memory, default_memory), row_bytes)
    return capacity, min(memory, _MAX_SCORING_MEMORY)


def _check_limit(
    limit: int,
    process: Process,
    device: ProcessDevice,
    bounds: np.ndarray,
    problem: Problem,
    row_bytes: int,
) -> None:
    """Refuse a limit within which the process's threads cannot each load the largest shard."""
    footprint = problem.footprint(device.tuning, row_bytes)
    shard_bytes = (footprint.row + footprint.entry) * int(np.diff(bounds).max())
    # Shards get half of the limit.
    thread_bytes = N_MEMORY_SHARES * problem.least_memory + 2 * shard_bytes
    tally_bytes = tally_bytes_per_row(problem) * int(bounds[-1])
    needed = max(process.n_threads * thread_bytes, tally_bytes)
    if limit < needed:
        error = limit_too_low(limit, needed)
        error.add_note("On Dask the limit is each worker's. Smaller partitions need less.")
        raise error


def _plan_worker(
    process: Process, device: ProcessDevice, problem: Problem, row_bytes: int, limit: int | None
) -> tuple[int, int]:
    """Return the entries of a subtree that one thread can finish, and its working memory."""
    process_memory = process.memory_limit or device.free_memory
    on_host = int(_SHARE_OF_PROCESS * process_memory) // process.n_threads
    on_device = (limit or device.free_memory) // 2 // process.n_threads

    footprint = problem.footprint(device.tuning, row_bytes)
    loaded_bytes = footprint.row + footprint.entry
    # A subtree's rows arrive in one part from each shard, and are copied to join them.
    copy_bytes = 2 * (row_bytes + footprint.target)
    if device.tuning.on_host:
        max_entries = min(on_host, on_device) // (loaded_bytes + copy_bytes)
    else:
        max_entries = min(on_host // copy_bytes, on_device // loaded_bytes)
    memory = max(min(on_host, on_device // 2), problem.least_memory)
    return max_entries, memory
