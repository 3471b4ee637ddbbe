"""Sums entries for each node, column and code, cumulative over codes."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.cuda.encode import CODES_PER_LOAD
from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import (
    SHARED_BYTES,
    Grid,
    ceil_div,
    threads_for,
    unused,
    warp_for_each,
)
from gputree.backends.cuda.pieces import CardPieces, sent_pieces
from gputree.backends.cuda.transfer import send_together
from gputree.backends.records import Array
from gputree.backends.work_lists import cut_pieces

#: Entries in a block's piece: 16 for each of a column's 512 counters, with two classes.
PIECE_SIZE = 8192
_ENTRIES_PER_THREAD = 2
#: Even the block of a small piece has to clear and to add up all of its shared memory.
_MIN_THREADS = 128
_MAX_THREADS = 512

# To clear a node's histogram, a block is added for each so many sums.
_CLEARED_PER_BLOCK = 4096
_MAX_CLEARING_BLOCKS = 1024
_CLEARING_THREADS = 256


class Listing(NamedTuple):
    """Each node's columns, on the card."""

    columns: Array  #: [n_nodes, n_listed] int64, padded with NO_COLUMN
    n_listed: int  #: 0 stands for all columns

    @classmethod
    def of_all(cls) -> "Listing":
        return cls(unused(np.int64), 0)


class HistogramTasks(NamedTuple):
    """What to sum, on the card. The arrays are [n_nodes]."""

    n_nodes: int
    nodes: Array
    pieces: CardPieces
    parent_slots: Array  #: to subtract each node's sums from, or NO_SLOT
    difference_slots: Array  #: where the results of that go


def new_pool(entries: Entries, n_slots: int) -> Array:
    """Return room for histograms, as [n_slots, n_cols, n_stats, n_codes]."""
    objective = entries.objective
    return cp.empty((n_slots, entries.n_cols, objective.n_stats, entries.n_codes), objective.dtype)


def _columns_per_block(column_bytes: int, are_listed: bool) -> int:
    """Return how many columns a block sums at once: if one fits shared memory, all that do."""
    n_fitting = min(SHARED_BYTES // column_bytes, CODES_PER_LOAD)
    if n_fitting == 0:
        return CODES_PER_LOAD
    if are_listed:
        return n_fitting
    return 1 << (n_fitting.bit_length() - 1)  # A power of two, whose codes come in one load.


def histogram(
    entries: Entries,
    pool: Array,
    nodes: np.ndarray,
    parent_slots: np.ndarray,
    columns: np.ndarray | None,
) -> None:
    """Fill the nodes' slots, for all columns or for `columns`, and subtract from their parents'."""
    listed = np.empty((len(nodes), 0), np.int64) if columns is None else columns
    pieces = cut_pieces(nodes, PIECE_SIZE)
    card_nodes, card_pieces, card_slots, card_listed = send_together(
        nodes, pieces, parent_slots, listed
    )
    sent = sent_pieces(card_pieces, pieces)
    tasks = HistogramTasks(len(nodes), card_nodes, sent, card_slots, card_slots)
    sum_histograms(entries, pool, tasks, Listing(card_listed, listed.shape[1]))


def sum_histograms(entries: Entries, pool: Array, tasks: HistogramTasks, listed: Listing) -> None:
    """As `histogram`, on the card."""
    n_stats = entries.objective.n_stats
    sums_per_column = n_stats * entries.n_codes
    n_filled = listed.n_listed or entries.n_cols
    listing = listed._asdict()

    wanted_blocks = ceil_div(n_filled * sums_per_column, _CLEARED_PER_BLOCK)
    blocks_per_node = min(wanted_blocks, n_filled, _MAX_CLEARING_BLOCKS)
    entries.launch(
        "histogram",
        "clear_histograms",
        Grid((tasks.n_nodes, blocks_per_node), _CLEARING_THREADS),
        nodes=tasks.nodes,
        sums_per_column=sums_per_column,
        pool=pool,
        **listing,
    )

    column_bytes = sums_per_column * pool.itemsize
    use_shared = column_bytes <= SHARED_BYTES
    group_size = _columns_per_block(column_bytes, are_listed=listed.n_listed > 0)
    threads = threads_for(tasks.pieces.mean_size / _ENTRIES_PER_THREAD, _MAX_THREADS)
    grid = Grid(
        blocks=(tasks.pieces.length * ceil_div(n_filled, group_size),),
        threads=max(threads, _MIN_THREADS),
        shared_bytes=min(group_size, n_filled) * column_bytes if use_shared else 0,
    )
    summing = {
        "nodes": tasks.nodes,
        "pieces": tasks.pieces.records,
        "group_size": group_size,
        "use_shared": use_shared,
        "pool": pool,
    }
    if not listed.n_listed:
        entries.launch("histogram", "sum_all_columns", grid, **summing)
    else:
        entries.launch("histogram", "sum_listed_columns", grid, **summing, **listing)

    entries.launch(
        "histogram",
        "accumulate_histograms",
        warp_for_each(tasks.n_nodes * n_filled * n_stats),
        nodes=tasks.nodes,
        parent_slots=tasks.parent_slots,
        difference_slots=tasks.difference_slots,
        n_nodes=tasks.n_nodes,
        pool=pool,
        **listing,
    )
