"""A table whose rows have scores, wherever they lie."""

from collections.abc import Callable, Sequence
from functools import partial
from math import frexp, ldexp
from typing import Any

import numpy as np

from gputree.backends.arrays import sum_scales
from gputree.backends.protocol import Backend
from gputree.backends.ranges import offsets
from gputree.backends.records import Table, Targets
from gputree.backends.records.boosting import Loss, LossSum
from gputree.backends.sparse import SparseRows
from gputree.boosting import parts
from gputree.boosting.parts import Group, HostRows, Part
from gputree.boosting.sampling import Draw, apportion, derived_seed
from gputree.grow.dataset import targets_on_host
from gputree.shards.entries import select
from gputree.shards.executor import (
    Executor,
    Handle,
    LocalHandle,
    Result,
    ShardTask,
    StreamingExecutor,
    by_shard,
)
from gputree.shards.shard import Shard
from gputree.shards.tasks.roots import all_rows
from gputree.shards.trainer import ShardedTargets
from gputree.shards.worker import Worker
from gputree.tree.tree import Tree

#: The scale of losses moves in steps of this many bits, so that the last round's mostly serves.
#: Losses of about 1 lie midway between two steps.
_SCALE_STEP = 8


def on_device(backend: Backend, table: Table) -> Table:
    """Move a table to the device, where it can be read in every round. A sparse one stays."""
    if isinstance(table.values, SparseRows):
        return table
    return Table(backend.boosting.place(table.values), table.kinds)


def _part_of_entries(
    entries: Targets, n_rows: int, n_scores: int, worker: Worker, values: Any = None
) -> Part:
    """A task that makes a shard's first part, of `entries` or else of all its targets' `values`."""
    entries = entries if values is None else all_rows(values)
    return parts.new_part(worker.backend.host.boosting, entries, n_rows, n_scores)


class ScoredTable:
    """A `Part` for each shard of an executor. Only sums and trees' nodes come and go.

    Attributes
    ----------
    executor : Executor
        Holds the shards. A table on one device is a single shard.
    parts : list of Handle[Part]
        Each shard's latest.
    n_rows : dict of Group to int
        The size of each group.
    """

    def __init__(
        self,
        executor: Executor,
        first_parts: list[Handle[Part]],
        kinds: np.ndarray,
        targets: Targets,
    ) -> None:
        self.executor = executor
        self.parts = first_parts
        self.kinds = kinds
        self.is_weighted = targets.weights is not None
        n_entries = len(targets.rows)
        self.n_rows = dict.fromkeys(Group, 0) | {Group.TRAINING: n_entries, Group.IN_BAG: n_entries}
        self._in_place = isinstance(executor, StreamingExecutor)
        self._loss_scales = dict.fromkeys(Group, 1.0)
        self._rank_rows()

    @classmethod
    def whole(
        cls, backend: Backend, table: Table, targets: Targets, n_scores: int
    ) -> "ScoredTable":
        """Keep the scores on the device. `table` has been through `on_device`."""
        n_rows = len(table.values)
        executor = StreamingExecutor(Worker(backend, 0), [Shard(table)], np.array([0, n_rows]))
        part = parts.new_part(backend.boosting, targets, n_rows, n_scores)
        return cls(executor, [LocalHandle(part)], table.kinds, targets)

    @classmethod
    def in_shards(
        cls, executor: Executor, kinds: np.ndarray, targets: Targets, n_scores: int
    ) -> "ScoredTable":
        """Keep the scores on the host of each shard."""
        sizes = np.diff(executor.bounds).tolist()
        first_parts = []
        if isinstance(targets.values, ShardedTargets):
            no_entries = all_rows(np.empty(0))
            for number, worker in enumerate(executor.shard_workers):
                task = partial(_part_of_entries, no_entries, sizes[number], n_scores)
                first_parts.append(executor.start(worker, task, targets.values.parts[number]))
        else:
            targets = targets_on_host(targets)
            for number, places in enumerate(by_shard(executor.bounds, targets.rows)):
                entries = select(targets, places)
                entries = entries._replace(rows=entries.rows - int(executor.bounds[number]))
                task = partial(_part_of_entries, entries, sizes[number], n_scores)
                first_parts.append(executor.start(executor.shard_workers[number], task))
        return cls(executor, first_parts, kinds, targets)

    def map(self, task: ShardTask[Part, Result]) -> list[Handle[Result]]:
        """Start a task on each part."""
        return self.executor.map_shards(task, self.parts)

    def _start_each(self, tasks: Sequence[Callable[..., Result]]) -> list[Handle[Result]]:
        """Start each part's own task, which does not get the shard."""
        executor = self.executor
        return [
            executor.start(worker, task, part)
            for worker, task, part in zip(executor.shard_workers, tasks, self.parts, strict=True)
        ]

    # Groups of rows.

    def _rank_rows(self) -> None:
        counts = np.array(self.executor.results(self.map(parts.count_training_rows)))
        tasks = [partial(parts.with_first_rank, rank) for rank in offsets(counts).tolist()]
        self.parts = self._start_each(tasks)

    def hold_out(self, count: int, n_classes: int, seed: int) -> None:
        """Hold about `count` rows out, in proportion from each class. Regression has one class."""
        counts = np.array(self.executor.results(self.map(partial(parts.count_classes, n_classes))))
        sizes = counts.sum(axis=0)
        n_drawn = apportion(count, sizes)
        draws = [
            Draw.of(int(sizes[index]), int(n_drawn[index]), derived_seed(seed, index))
            for index in range(n_classes)
        ]
        first_ranks = np.cumsum(counts, axis=0) - counts
        self.parts = self._start_each([partial(parts.hold_out, draws, row) for row in first_ranks])
        self.n_rows[Group.HELD_OUT] = int(n_drawn.sum())
        self.n_rows[Group.TRAINING] -= self.n_rows[Group.HELD_OUT]
        self.n_rows[Group.IN_BAG] = self.n_rows[Group.TRAINING]
        self._rank_rows()

    def draw_bag(self, share: float, seed: int) -> None:
        """Draw the training rows that the next trees grow from."""
        n_rows = self.n_rows[Group.TRAINING]
        count = max(1, int(share * n_rows))
        self.parts = self.map(partial(parts.draw_bag, Draw.of(n_rows, count, seed)))
        self.n_rows[Group.IN_BAG] = count
        self.n_rows[Group.OUT_OF_BAG] = n_rows - count

    def draw_watched(self, most_rows: int, seed: int) -> None:
        """Draw the training rows that stand for all."""
        n_rows = self.n_rows[Group.TRAINING]
        count = self.n_rows[Group.WATCHED] = min(n_rows, most_rows)
        self.parts = self.map(partial(parts.draw_watched, Draw.of(n_rows, count, seed)))

    def read_rows(self, group: Group) -> np.ndarray:
        """Return a group's numbers in the whole table."""
        by_part = self.executor.results(self.map(partial(parts.read_rows, group)))
        firsts = self.executor.bounds[:-1].tolist()
        return np.concatenate([rows + first for rows, first in zip(by_part, firsts, strict=True)])

    # Scores.

    def start_at(self, scores: np.ndarray) -> None:
        """Set the scores to [n_rows, n_scores], or all to the same [n_scores]."""
        bounds = self.executor.bounds.tolist()
        if scores.ndim == 1:
            by_part = [scores[:, None]] * len(self.parts)
        else:
            by_part = np.split(scores.T, bounds[1:-1], axis=1)
        self.parts = self._start_each([partial(parts.start_at, each) for each in by_part])

    def locate(self, tree: Tree) -> None:
        """Find each row's leaf by sending it down the tree."""
        self.parts = self.map(partial(parts.locate, tree.routes(self.kinds)))

    def add_values(self, score: int, values: np.ndarray) -> None:
        """Add to one score of each row the value of its leaf, by `values` [n_nodes]."""
        self.parts = self.map(partial(parts.add_values, score, values, self._in_place))

    def normalise(self) -> None:
        """See `BoostingStages.normalise`."""
        self.parts = self.map(partial(parts.normalise, self._in_place))

    def read(self, rows: np.ndarray) -> HostRows:
        """Bring some rows, in rising order, to this process."""
        bounds = self.executor.bounds
        tasks = [
            partial(parts.read, rows[places] - first)
            for places, first in zip(by_shard(bounds, rows), bounds[:-1].tolist(), strict=True)
        ]
        by_part = self.executor.results(self._start_each(tasks))
        return HostRows._make(map(np.concatenate, zip(*by_part, strict=True)))

    def total_loss(self, loss: Loss, group: Group) -> float:
        """Return a group's weighted loss, which does not depend on the order of its rows."""
        while True:
            scale = self._loss_scales[group]
            task = partial(parts.sum_losses, loss, group, scale)
            loss_sum = self.executor.reduce_shards(task, LossSum.joined, self.parts)
            _, exponent = frexp(loss_sum.largest)
            bound = ldexp(0.5, exponent + (_SCALE_STEP // 2 - exponent) % _SCALE_STEP)
            self._loss_scales[group] = float(sum_scales(np.array(bound), self.n_rows[group]))
            if self._loss_scales[group] == scale:
                return loss_sum.total / scale
