"""Gives a shard its first node ranges: its entries of each root."""

from dataclasses import dataclass

import numpy as np

from gputree.backends.records import Targets
from gputree.shards.node_ranges import NewNodes, NodeRanges
from gputree.shards.shard import Shard
from gputree.shards.worker import Worker


def all_rows(values: np.ndarray) -> Targets:
    """Return an unweighted entry for each of these targets."""
    return Targets(np.arange(len(values), dtype=np.int32), values, None)


@dataclass(frozen=True)
class AllRowsTask:
    """Makes one root of all the shard's rows, from the targets that lie beside it."""

    tree_id: str

    def __call__(self, worker: Worker, shard: Shard, values: np.ndarray) -> NodeRanges:
        return OwnEntriesTask(self.tree_id)(worker, shard, all_rows(values))


@dataclass(frozen=True)
class OwnEntriesTask:
    """Makes one root of entries that lie beside the shard."""

    tree_id: str

    def __call__(self, worker: Worker, shard: Shard, entries: Targets) -> NodeRanges:
        root = NewNodes(np.zeros(1, np.int64), np.array([len(entries.rows)]), entries)
        return NodeRanges.of_roots(self.tree_id, root)


@dataclass(frozen=True)
class GivenRootsTask:
    """Brings a shard the entries of its roots."""

    tree_id: str
    roots: NewNodes

    def __call__(self, worker: Worker) -> NodeRanges:
        return NodeRanges.of_roots(self.tree_id, self.roots)
