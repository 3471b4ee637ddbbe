"""Grows trees on one worker from all shards, where the search needs a node's columns whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gputree.backends.records import Table, Targets
from gputree.grow.dataset import Dataset, TreeSample
from gputree.grow.problem import Problem
from gputree.grow.trainer import Trainer
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker
from gputree.tree.packed import PackedTree
from gputree.tree.tree import Tree


def join_shards(worker: Worker, *shards: Shard) -> Table:
    """A task that makes one table of all shards."""
    values = np.concatenate([shard.table.values for shard in shards])
    return Table(values, shards[0].table.kinds)


@dataclass(frozen=True)
class GrowGroupTask:
    """`Trainer.grow_group`, on a table that `join_shards` has made."""

    problem: Problem
    targets: Targets  #: of the whole dataset
    samples: Sequence[TreeSample]
    memory: int | None

    def __call__(self, worker: Worker, table: Table) -> Sequence[Tree | PackedTree]:
        dataset = Dataset(table, self.targets, unit=1.0)  # The samples have the real units.
        trainer = Trainer(worker.backend, dataset, self.problem, self.memory)
        return trainer.grow_group(self.samples, keep_codes=False)
