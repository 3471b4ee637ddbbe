"""Finds each node's best cut in a sparse table, by sorting only the values that are stored.

An *item* is one stored value in one column of a node. All that node's zeros there are one more
item, whose sums are whatever the others leave of the node's.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import MIN_KEY, binned_keys, is_missing, to_keys
from gputree.backends.numpy.entries import Entries, add_at
from gputree.backends.numpy.scan_random import random_cuts
from gputree.backends.numpy.scan_small import best_in_pairs
from gputree.backends.numpy.score import score_cuts
from gputree.backends.numpy.sorted_runs import Stats, entry_sums
from gputree.backends.ranges import join_records, offsets, range_numbers, ranges, sort_order, spans
from gputree.backends.records import NO_COLUMN, PAIR, Bins, NodeBatch, best_cuts, new_cuts

#: The place in the buffer of the item that stands for zeros.
_ZEROS = -1
#: Nodes are listed together while they have as many stored values as this many chunks' elements.
_CHUNKS_LISTED = 8


class _Items(NamedTuple):
    """Items by pair and then key."""

    pairs: np.ndarray  #: PAIR, with their ranges of the items
    places: np.ndarray
    keys: np.ndarray

    def part(self, span: slice) -> "_Items":
        pairs = self.pairs[span].copy()
        items = slice(pairs["start"][0], pairs["start"][-1] + pairs["size"][-1])
        pairs["start"] -= items.start
        return _Items(pairs, self.places[items], self.keys[items])


def _is_drawn(batch: NodeBatch, n_cols: int, nodes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the places in `nodes` and `columns` at which the node may be cut by the column."""
    drawn_by_any = np.zeros(n_cols + 1, bool)  # The last is for NO_COLUMN.
    drawn_by_any[batch.columns] = True
    places = np.flatnonzero(drawn_by_any.take(columns))
    if len(batch.columns) == 1:
        return places
    drawn = (np.arange(len(batch.nodes))[:, None] * n_cols + batch.columns)[
        batch.columns != NO_COLUMN
    ]
    wanted = nodes.take(places) * n_cols + columns.take(places)
    return places[drawn.take(drawn.searchsorted(wanted), mode="clip") == wanted]


def _list_items(entries: Entries, batch: NodeBatch, bins: Bins) -> _Items:
    """A pair that stores no value is left out, as it has no cut."""
    nodes = batch.nodes
    matrix = entries.table.values.matrix
    n_cols = matrix.shape[1]
    places = ranges(nodes["start"], nodes["size"])
    rows = entries.rows.take(places)
    row_starts = matrix.indptr.take(rows).astype(np.int64)
    row_sizes = matrix.indptr.take(rows + 1) - row_starts
    stored = ranges(row_starts, row_sizes)
    columns = matrix.indices.take(stored)
    node_of_stored = range_numbers(np.add.reduceat(row_sizes, offsets(nodes["size"])))

    kept = _is_drawn(batch, n_cols, node_of_stored, columns)
    places = places.take(np.cumsum(row_sizes).searchsorted(kept, "right"))
    pair_numbers = node_of_stored.take(kept) * n_cols + columns.take(kept)
    pair_numbers, pair_of, sizes = np.unique(pair_numbers, return_inverse=True, return_counts=True)
    pairs = np.empty(len(sizes), PAIR)
    pairs["node"], pairs["column"] = np.divmod(pair_numbers, n_cols)

    has_zeros = sizes < nodes["size"][pairs["node"]]
    pairs["size"] = sizes + has_zeros
    pairs["start"] = offsets(pairs["size"])
    with_zeros = np.flatnonzero(has_zeros)
    pair_of = np.concatenate([pair_of, with_zeros])
    places = np.concatenate([places, np.full(len(with_zeros), _ZEROS)])
    values = np.concatenate([matrix.data[stored[kept]], np.zeros(len(with_zeros), matrix.dtype)])
    keys = binned_keys(bins, entries.table.kinds, pairs["column"][pair_of], to_keys(values))
    order = sort_order(pair_of, keys)
    return _Items(pairs, places.take(order), keys.take(order))


def _best_thresholds(entries: Entries, batch: NodeBatch, items: _Items) -> np.ndarray:
    """Return each pair's best CUT."""
    objective = entries.objective
    pairs = items.pairs
    pair_of = range_numbers(pairs["size"])
    zeros = np.flatnonzero(items.places == _ZEROS)
    zero_nodes = pairs["node"][pair_of[zeros]]
    addends = entries.addends(_any_place_for_zeros(batch, items), batch.nodes, pairs)

    def sums(stats: Stats) -> np.ndarray:
        amounts = entry_sums(objective, addends, stats, len(items.keys))
        amounts[:, zeros + 1] = 0
        of_stored = np.add.reduceat(amounts, pairs["start"] + 1, axis=1)[:, pair_of[zeros]]
        totals = batch.nodes["size"][None] if stats is None else batch.totals.T[stats]
        amounts[:, zeros + 1] = totals[:, zero_nodes] - of_stored
        return amounts

    missing = is_missing(items.keys, entries.table.kinds[pairs["column"]][pair_of])
    return best_in_pairs(entries, batch, pairs, items.keys, missing, sums)


def _any_place_for_zeros(batch: NodeBatch, items: _Items) -> np.ndarray:
    """Return the items' places, where zeros have one that their node can quantise."""
    node_starts = np.repeat(batch.nodes["start"][items.pairs["node"]], items.pairs["size"])
    return np.where(items.places == _ZEROS, node_starts, items.places)


def _random_thresholds(entries: Entries, batch: NodeBatch, items: _Items) -> np.ndarray:
    """Return the CUT that is drawn for each pair, with its score."""
    objective = entries.objective
    pairs, places, keys = items
    pair_of = range_numbers(pairs["size"])
    kinds = entries.table.kinds[pairs["column"]]
    missing = is_missing(keys, kinds[pair_of])
    low = keys[pairs["start"]]
    high = np.maximum.reduceat(np.where(missing, MIN_KEY, keys), pairs["start"])
    paths = batch.nodes["path"][pairs["node"]]
    cut_keys, missing_left = random_cuts(paths, pairs["column"], low, high, kinds)
    missing_left[~(np.logical_or.reduceat(missing, pairs["start"]) & (low < high))] = 0
    goes_left = np.where(missing, missing_left[pair_of] > 0, keys <= cut_keys[pair_of])

    # The side without the zeros is summed.
    zeros_left = np.zeros(len(pairs), bool)
    zeros_left[pair_of[goes_left & (places == _ZEROS)]] = True
    is_summed = (goes_left != zeros_left[pair_of]) & (places != _ZEROS)
    summed = pairs.copy()
    summed["size"] = np.bincount(pair_of[is_summed], minlength=len(pairs))
    sums = np.zeros((objective.n_stats, len(pairs)), np.int64)
    for stat, amount in entries.addends(places[is_summed], batch.nodes, summed):
        add_at(sums.reshape(-1), stat * np.int64(len(pairs)) + pair_of[is_summed], amount)
    left = np.where(zeros_left, batch.totals[pairs["node"]].T - sums, sums)

    cuts = new_cuts(len(pairs))
    cuts["score"] = score_cuts(objective, batch, pairs["node"], pairs["column"], left)
    cuts["column"] = pairs["column"]
    cuts["key"] = cut_keys
    cuts["missing_left"] = missing_left
    return cuts


def scan_sparse(entries: Entries, batch: NodeBatch, bins: Bins, at_random: bool) -> np.ndarray:
    """Return each node's best CUT: of all, or of one that is drawn in each of its columns."""
    scan = _random_thresholds if at_random else _best_thresholds
    n_stored = batch.nodes["size"] * entries.table.values.mean_row_size
    best = []
    for node_span in spans(n_stored, _CHUNKS_LISTED * entries.chunk_size):
        part = batch.part(node_span)
        items = _list_items(entries, part, bins)
        costs = items.pairs["size"] + at_random * entries.objective.n_stats
        cuts = [scan(entries, part, items.part(span)) for span in spans(costs, entries.chunk_size)]
        all_cuts = join_records(cuts) if cuts else new_cuts(0)
        best.append(best_cuts(all_cuts, items.pairs["node"], len(part.nodes)))
    return join_records(best)
