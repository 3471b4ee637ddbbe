"""Finds the best of one random cut for each column, as extremely randomised trees do."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.histogram import Listing
from gputree.backends.cuda.launch import thread_for_each, threads_for, warp_for_each
from gputree.backends.cuda.pieces import CardPieces, sent_pieces
from gputree.backends.cuda.transfer import empty_records, fetch, send_together, zeroed_records
from gputree.backends.ranges import join_records, slices
from gputree.backends.records import CUT, Array, NodeBatch
from gputree.backends.work_lists import cut_pieces

#: Few enough rows that they stay in the first cache from one column to the next.
PIECE_SIZE = 1024
_ENTRIES_PER_THREAD = 4
_MAX_THREADS = 256
#: A batch is sized for its columns plus its classes, but the sums take their product.
MAX_SUM_BYTES = 128 << 20

#: The struct `Trial` of the kernels, which only they read.
TRIAL = np.dtype(
    [
        ("flipped_lowest", "u8"),
        ("flipped_highest", "u8"),
        ("warps_with_missing", "i8"),
        ("key", "i8"),
        ("missing_left", "i8"),
    ]
)


def most_nodes(entries: Entries, n_listed: int) -> int:
    """Return how many nodes' sums fit at once."""
    node_sum_bytes = n_listed * entries.objective.n_stats * np.dtype(np.int64).itemsize
    return max(MAX_SUM_BYTES // node_sum_bytes, 1)


def scan_random(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """Return each node's best CUT, of one drawn in each allowed column."""
    columns = batch.columns_by_node()
    spans = slices(len(columns), most_nodes(entries, columns.shape[1]))
    return join_records([_scan_nodes(entries, batch.part(span), columns[span]) for span in spans])


def _scan_nodes(entries: Entries, batch: NodeBatch, columns: np.ndarray) -> np.ndarray:
    """As `scan_random`, for nodes with the listed `columns` whose sums fit at once."""
    pieces = cut_pieces(batch.nodes, PIECE_SIZE)
    nodes, totals, card_pieces, card_columns = send_together(
        batch.nodes, batch.totals, pieces, columns
    )
    n_nodes, n_listed = columns.shape
    listing = Listing(card_columns, n_listed)
    sent = sent_pieces(card_pieces, pieces)
    return fetch(queue_scan_random(entries, nodes, totals, n_nodes, listing, sent), CUT)


def queue_scan_random(
    entries: Entries,
    nodes: Array,
    totals: Array,
    n_nodes: int,
    listing: Listing,
    pieces: CardPieces,
) -> Array:
    """As `scan_random`, on the card."""
    n_pairs = n_nodes * listing.n_listed
    piece_grid = pieces.grid(threads_for(pieces.mean_size / _ENTRIES_PER_THREAD, _MAX_THREADS))
    trials = zeroed_records(n_pairs, TRIAL)
    left_sums = cp.zeros((n_pairs, entries.objective.n_stats), np.int64)
    cuts = empty_records(n_nodes, CUT)
    common = {**listing._asdict(), "trials": trials}

    entries.launch("scan_random", "find_key_ranges", piece_grid, pieces=pieces.records, **common)
    entries.launch(
        "scan_random",
        "draw_cuts",
        thread_for_each(n_pairs, threads=128),
        kinds=entries.table.raw.kinds,
        nodes=nodes,
        n_pairs=n_pairs,
        **common,
    )
    entries.launch(
        "scan_random",
        "sum_left_sides",
        piece_grid,
        nodes=nodes,
        pieces=pieces.records,
        left_sums=left_sums,
        **common,
    )
    entries.launch(
        "scan_random",
        "pick_random_cuts",
        warp_for_each(n_nodes),
        nodes=nodes,
        totals=totals,
        n_nodes=n_nodes,
        left_sums=left_sums,
        cuts=cuts,
        **common,
    )
    return cuts
