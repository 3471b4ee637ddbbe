"""Copies entries to the branches of multiway splits."""

import numpy as np

from gputree.backends.keys import find, is_missing, read_keys
from gputree.backends.numpy.entries import Entries, chunks, copy_entries
from gputree.backends.records import LEAST_WEIGHT
from gputree.backends.work import ranges


def fan_out(
    entries: Entries, nodes: np.ndarray, cuts: np.ndarray, branches: np.ndarray, starts: np.ndarray
) -> None:
    cursors = starts.copy()
    for chunk in chunks(entries, nodes):
        columns, firsts, sizes = (
            chunk.spread(cuts[f]) for f in ("column", "set_start", "set_size")
        )
        keys = read_keys(entries.table, chunk.rows, columns)
        shared = is_missing(keys, entries.table.kinds[columns]) & chunk.spread(
            cuts["missing_left"] > 0
        )
        copies = np.where(shared, sizes, 1)
        taken = ranges(np.where(shared, firsts, find(branches["key"], firsts, sizes, keys)), copies)
        child = branches["child"][taken]
        order = np.flatnonzero(child >= 0)
        order = order[np.argsort(child[order], kind="stable")]
        source = np.repeat(np.arange(len(keys)), copies)[order]
        used, counts = np.unique(child[order], return_counts=True)
        to = ranges(cursors[used], counts)
        cursors[used] += counts
        copy_entries(entries, to, chunk.places[source])
        if entries.weights is not None:
            to, share = to[shared[source]], branches["share"][taken[order][shared[source]]]
            entries.weights[to] = np.maximum(entries.weights[to] * share, LEAST_WEIGHT)
