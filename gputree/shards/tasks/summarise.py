"""Sums over each node's entries."""

from dataclasses import dataclass

import numpy as np

from gputree.backends.criterion import Objective
from gputree.backends.records import NodeSums
from gputree.shards.node_ranges import NodeRanges
from gputree.shards.shard import Shard, TreeSetup
from gputree.shards.worker import Worker

#: This stage reads no column, but an encoded table must have one.
_ANY_COLUMN = np.zeros(1, np.int64)


@dataclass(frozen=True)
class SummariseTask:
    """One shard's part of `Stages.summarise`."""

    setup: TreeSetup
    nodes: np.ndarray

    def __call__(self, worker: Worker, shard: Shard, node_ranges: NodeRanges) -> NodeSums:
        sums = empty_node_sums(self.setup.objective, len(self.nodes))
        present = node_ranges.find(self.nodes)
        if not len(present.places):
            return sums
        with shard.load(worker, self.setup, node_ranges, present, _ANY_COLUMN) as loaded:
            local_sums = loaded.stages.summarise(loaded.local_nodes(self.nodes, present))
        sums.totals[present.places] = local_sums.totals
        sums.target_range[present.places] = local_sums.target_range
        return sums


def empty_node_sums(objective: Objective, n_nodes: int) -> NodeSums:
    """Return the sums of nodes without entries, which change nothing when they are added."""
    return NodeSums.empty(n_nodes, objective.n_stats, objective.n_outputs)


def add_node_sums(one: NodeSums, other: NodeSums) -> NodeSums:
    both = NodeSums(one.totals + other.totals, np.empty_like(one.target_range))
    np.minimum(one.lowest, other.lowest, out=both.lowest)
    np.maximum(one.highest, other.highest, out=both.highest)
    return both
