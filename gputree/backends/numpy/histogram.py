"""Cumulative sums per node, column and code."""

import numpy as np

from gputree.backends.numpy.entries import Entries, add_at, addends, chunks
from gputree.backends.work import slices


def new_pool(entries: Entries, n_slots: int) -> np.ndarray:
    """Return [n_slots, n_cols, n_stats, n_codes]."""
    n_cols, n_codes = entries.bins.edges.shape
    return np.empty((n_slots, n_cols, entries.objective.n_stats, n_codes), entries.objective.dtype)


def histogram(entries: Entries, pool: np.ndarray, nodes: np.ndarray, parents: np.ndarray) -> None:
    _, n_cols, n_stats, n_codes = pool.shape
    for span in slices(len(nodes), 4 * entries.chunk // pool[0].size):
        some = nodes[span]
        sums = np.zeros((n_cols, len(some), n_stats, n_codes), pool.dtype)
        for chunk in chunks(entries, some):
            first_stats = chunk.spread(np.arange(len(some)) * n_stats)
            parts = addends(entries, chunk.places, some, chunk.pieces)
            cells = [((first_stats + stat) * n_codes, amount) for stat, amount in parts]
            for column in range(n_cols):
                codes = entries.codes[column].take(chunk.rows)
                for first_cell, amount in cells:
                    add_at(sums[column].reshape(-1), first_cell + codes, amount)
        sums = np.cumsum(sums, axis=-1, out=sums).swapaxes(0, 1)
        pool[some["slot"]] = sums
        has_parent = parents[span] >= 0
        pool[parents[span][has_parent]] -= sums[has_parent]
