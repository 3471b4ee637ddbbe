"""Finds each node's best cut in a sparse table, by sorting only the values that are stored."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import Grid, ceil_div, thread_for_each, threads_for, unused
from gputree.backends.cuda.sorting import sort_order
from gputree.backends.cuda.transfer import binning_arguments, empty_records, fetch, send_together
from gputree.backends.ranges import join_records, spans
from gputree.backends.records import CUT, Array, Bins, NodeBatch, best_cuts, new_cuts
from gputree.backends.work_lists import cut_pieces

#: A warp takes an entry at a time, so a block's piece is short.
_PIECE_SIZE = 64
_THREADS = 256
#: Blocks share a node's items until there are about this many blocks in all.
_SCORING_BLOCKS = 1024
#: With this many statistics, an item takes the memory of two gathered entries.
_STATS_PER_GATHERED = 6


class _Items(NamedTuple):
    """The parameters of these names, on the card."""

    item_pairs: Array
    item_keys: Array
    item_places: Array


def _list_items(entries: Entries, batch: NodeBatch, common: dict[str, Array]) -> _Items:
    """Return the items by pair and then key."""
    pieces = cut_pieces(batch.nodes, _PIECE_SIZE)
    card_pieces, columns = send_together(pieces, batch.columns)

    def list_into(items: _Items) -> Array:
        count = cp.zeros(1, np.int64)
        entries.launch(
            "scan_sparse",
            "list_stored",
            Grid((len(pieces),), threads_for(32 * pieces["size"].mean(), _THREADS)),
            pieces=card_pieces,
            columns=columns,
            n_lists=batch.columns.shape[0],
            n_listed=batch.columns.shape[1],
            n_items=len(items.item_keys),
            count=count,
            **items._asdict(),
            **common,
        )
        return count

    n_items = int(list_into(_Items._make([unused(np.int64)] * 3)).get()[0])
    items = _Items._make(cp.empty(n_items, np.int64) for _ in _Items._fields)
    if not n_items:
        return items
    list_into(items)
    order = sort_order(items.item_pairs, items.item_keys)
    return _Items._make(field[order] for field in items)


def _scan_nodes(
    entries: Entries, batch: NodeBatch, random_cuts: bool, common: dict[str, Array]
) -> np.ndarray:
    n_nodes = len(batch.nodes)
    items = _list_items(entries, batch, common)
    n_items = len(items.item_keys)
    if not n_items:
        return new_cuts(n_nodes)

    nodes, totals = send_together(batch.nodes, batch.totals)
    addends = cp.zeros(entries.objective.n_stats * (n_items + 1), np.int64)
    entries.launch(
        "scan_sparse",
        "list_addends",
        thread_for_each(n_items, _THREADS),
        nodes=nodes,
        item_pairs=items.item_pairs,
        item_places=items.item_places,
        n_items=n_items,
        n_table_cols=common["n_table_cols"],
        addends=addends,
    )

    threads = threads_for(n_items / n_nodes, _THREADS)
    blocks_per_node = min(ceil_div(_SCORING_BLOCKS, n_nodes), ceil_div(n_items, n_nodes * threads))
    cuts = empty_records(n_nodes * blocks_per_node, CUT)
    entries.launch(
        "scan_sparse",
        "score_stored",
        Grid((n_nodes, blocks_per_node), threads),
        nodes=nodes,
        totals=totals,
        item_pairs=items.item_pairs,
        item_keys=items.item_keys,
        running_sums=cp.cumsum(addends),
        n_items=n_items,
        random_cuts=random_cuts,
        cuts=cuts,
        **common,
    )
    return best_cuts(fetch(cuts, CUT), np.arange(n_nodes).repeat(blocks_per_node), n_nodes)


def scan_sparse(
    entries: Entries, batch: NodeBatch, bins: Bins, random_cuts: bool, max_gathered: int
) -> np.ndarray:
    """Return each node's best CUT: of all, or of one that is drawn in each of its columns."""
    n_cols = len(entries.table.raw.kinds)
    common = {"n_table_cols": n_cols, **binning_arguments(bins)}
    items_per_entry = entries.table.mean_row_size * batch.columns.shape[1] / n_cols
    cost_per_entry = items_per_entry * (1 + entries.objective.n_stats / _STATS_PER_GATHERED)
    parts = spans(batch.nodes["size"] * cost_per_entry, max_gathered)
    return join_records([_scan_nodes(entries, batch.part(p), random_cuts, common) for p in parts])
