"""Collects the entries of the bins in doubt, sorted by key."""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import read_keys
from gputree.backends.numpy.entries import Entries, chunks
from gputree.backends.records import Batch, Doubts


class Gathered(NamedTuple):
    """Entries by pair, then by key."""

    places: np.ndarray
    keys: np.ndarray


def sort_order(groups: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the order by group, then key. Two plain sorts take a fraction of `lexsort`'s time."""
    by_key = np.argsort(keys)
    ranked = (groups.take(by_key) << 32) | np.arange(len(keys))
    ranked.sort()
    return by_key.take(ranked & 0xFFFFFFFF)


def gather(entries: Entries, batch: Batch, doubts: Doubts, pairs: np.ndarray) -> Gathered:
    _, n_cols, n_codes = doubts.marks.shape
    pair_of = np.full((len(batch.nodes), n_cols), -1)
    pair_of[pairs["node"], pairs["column"]] = np.arange(len(pairs))
    owners = np.unique(pairs["node"])
    found_places, found_pairs = [], []
    for chunk in chunks(entries, batch.nodes.take(owners)):
        nodes, sizes = owners[chunk.pieces["node"]], chunk.pieces["size"]
        node_of = chunk.spread(owners)
        first_cells = node_of * (n_cols * n_codes)
        wanted = pair_of[nodes] >= 0
        for column in np.flatnonzero(wanted.any(axis=0)):
            some = slice(None) if wanted[:, column].all() else np.repeat(wanted[:, column], sizes)
            rows, cells = chunk.rows[some], first_cells[some]
            marks = doubts.marks.reshape(-1)[column * n_codes :]
            hits = np.flatnonzero(marks.take(cells + entries.codes[column].take(rows)))
            found_places.append(chunk.places[some][hits])
            found_pairs.append(pair_of[cells[hits] // (n_cols * n_codes), column])
    places, groups = np.concatenate(found_places), np.concatenate(found_pairs)
    keys = read_keys(entries.table, entries.rows[places], pairs["column"][groups])
    order = sort_order(groups, keys)
    return Gathered(places.take(order), keys.take(order))
