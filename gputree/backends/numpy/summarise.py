"""Sums the entries of whole nodes."""

import numpy as np

from gputree.backends.numpy.entries import Entries, add_at, chunks
from gputree.backends.ranges import offsets
from gputree.backends.records import NodeSums


def summarise(entries: Entries, nodes: np.ndarray) -> NodeSums:
    """Return each node's totals and, for regression, the range of its targets."""
    objective = entries.objective
    sums = NodeSums.empty(len(nodes), objective.n_stats, objective.n_outputs)
    node_offsets = np.arange(len(nodes)) * objective.n_stats
    lowest = sums.lowest
    highest = sums.highest

    for chunk in chunks(entries, nodes):
        entry_offsets = chunk.per_entry(node_offsets)
        for stat, amount in entries.addends(chunk.places, nodes, chunk.pieces):
            add_at(sums.totals.reshape(-1), entry_offsets + stat, amount)
        if not objective.n_classes:
            targets = entries.targets.take(chunk.places, axis=0).reshape(len(chunk.places), -1)
            starts = offsets(chunk.pieces["size"])
            index = chunk.pieces["node"]
            lowest[index] = np.minimum(lowest[index], np.minimum.reduceat(targets, starts))
            highest[index] = np.maximum(highest[index], np.maximum.reduceat(targets, starts))
    return sums
