"""Chooses between holding an encoded table whole and streaming it through the device in shards."""

import numpy as np

from gputree.backends.arrays import card_of, to_host
from gputree.backends.protocol import Backend
from gputree.backends.ranges import slices
from gputree.backends.records import Table
from gputree.backends.sparse import SparseRows
from gputree.grow.dataset import Dataset, targets_on_host
from gputree.grow.problem import Problem
from gputree.grow.trainer import Trainer
from gputree.shards.executor import StreamingExecutor
from gputree.shards.memory import (
    N_MEMORY_SHARES,
    WorkerCapacity,
    limit_too_low,
    tally_bytes_per_row,
)
from gputree.shards.shard import Shard
from gputree.shards.trainer import ShardedTrainer
from gputree.shards.worker import Worker

#: Without a limit, this many bytes are taken to be free without asking.
_SURELY_FREE = 1 << 20
#: Without a limit, a fit takes at most this share of what is free.
_SHARE_OF_FREE = 0.75
#: Copies of each entry that the host holds during a streamed fit.
_ENTRY_COPIES = 2
#: Besides its scores, boosting holds a row's target, weight and leaf, and its gradient as that is
#: made and summed.
_SCORED_ROW_BYTES = 80


class _Budget:
    """What one fit takes on one device, whole or streamed. All amounts are bytes."""

    def __init__(self, backend: Backend, dataset: Dataset, problem: Problem) -> None:
        values = dataset.table.values
        self._problem = problem
        self._tuning = backend.tuning()
        self._n_rows, self._n_cols = values.shape
        self._n_entries = len(dataset.targets.rows)
        self._row_bytes = self._n_cols * values.dtype.itemsize
        if isinstance(values, SparseRows):
            self._row_bytes = values.row_bytes
        is_on_host = card_of(values) is None
        self._footprint = problem.footprint(self._tuning, self._row_bytes if is_on_host else 0)
        n_scores = problem.settings.n_scores
        self._score_bytes = (8 * n_scores + _SCORED_ROW_BYTES) * self._n_rows if n_scores else 0

    def whole_table(self, n_workers: int) -> int:
        """Return what the encoded table takes, with each worker's entries."""
        entries = self._footprint.entry * self._n_entries * n_workers
        return self._footprint.row * self._n_rows + entries + self._score_bytes

    @property
    def default_working_memory(self) -> float:
        """What the back end works in when it is given no limit."""
        tuning = self._tuning
        if self._problem.needs_sorting:
            return tuning.memory
        gathered = tuning.gathered_share * tuning.gathered_bytes * self._n_rows * self._n_cols
        return tuning.memory + gathered

    @property
    def _held_while_streaming(self) -> int:
        """What the host holds for all rows at once. On a card, the limit does not count it."""
        if not self._tuning.on_host:
            return 0
        entry_bytes = _ENTRY_COPIES * self._footprint.target + tally_bytes_per_row(self._problem)
        return entry_bytes * self._n_entries + self._score_bytes

    @property
    def least_limit(self) -> int:
        """The least that works, either way. What must be sorted cannot be streamed."""
        least_memory = self._problem.least_memory
        whole = self.whole_table(1) + least_memory
        if self._problem.needs_sorting:
            return whole
        return min(whole, self._held_while_streaming + N_MEMORY_SHARES * least_memory)

    def plan_streaming(self, limit: int) -> tuple[int, WorkerCapacity]:
        """Return the rows of a shard, and how large a subtree the device can finish."""
        share = (limit - self._held_while_streaming) // N_MEMORY_SHARES
        # Shards are taken from the host, wherever the table is now.
        footprint = self._problem.footprint(self._tuning, self._row_bytes)
        loaded_bytes = footprint.row + footprint.entry
        shard_rows = share // (loaded_bytes + footprint.target)

        # A subtree's rows are copied out of each shard, and again to join them.
        copy_bytes = 2 * (self._row_bytes + footprint.target) if self._tuning.on_host else 0
        max_entries = 2 * share // (loaded_bytes + copy_bytes)
        return shard_rows, WorkerCapacity(max_entries, share, self._row_bytes)


def trainer_for(
    backend: Backend, dataset: Dataset, problem: Problem, limit: int | None, n_workers: int
) -> Trainer:
    """Return a trainer that stays within `limit` bytes, or with None within what is free.

    It holds the table whole if it can, with fewer than `n_workers` if need be, and else streams it.
    """
    budget = _Budget(backend, dataset, problem)
    limit_is_given = limit is not None
    if limit is None:
        if budget.whole_table(n_workers) <= _SURELY_FREE:
            return Trainer(backend, dataset, problem, None, n_workers)
        limit = int(_SHARE_OF_FREE * backend.free_memory())

    for count in range(n_workers, 0, -1):
        spare = limit - budget.whole_table(count)
        if spare >= problem.least_memory * count:
            must_economise = limit_is_given or spare < budget.default_working_memory
            return Trainer(backend, dataset, problem, spare if must_economise else None, count)

    needed = budget.least_limit
    if limit < needed:
        if limit_is_given:
            raise limit_too_low(limit, needed)
        raise MemoryError(
            f"This table needs at least {needed:,} bytes, but only {limit:,} can be spared. Free "
            "some memory, or set memory_limit to take more."
        )
    shard_rows, capacity = budget.plan_streaming(limit)
    return streaming_trainer(backend, dataset, problem, shard_rows, capacity)


def streaming_trainer(
    backend: Backend, dataset: Dataset, problem: Problem, shard_rows: int, capacity: WorkerCapacity
) -> ShardedTrainer:
    """Return a trainer that takes `shard_rows` rows at a time from the host to the device."""
    table = Table(to_host(dataset.table.values), dataset.table.kinds)
    targets = targets_on_host(dataset.targets)
    spans = list(slices(len(table.values), shard_rows))
    shards = [Shard(Table(table.values[span], table.kinds)) for span in spans]
    bounds = np.array([0, *(span.stop for span in spans)])
    executor = StreamingExecutor(Worker(backend, cache_limit=0), shards, bounds)
    host_dataset = Dataset(table, targets, dataset.unit)
    return ShardedTrainer(backend, host_dataset, problem, capacity.memory, executor, capacity)
