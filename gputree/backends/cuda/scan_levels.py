"""Finds the best way to divide a tally's lines in two."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import Grid, ceil_div, threads_for, unused
from gputree.backends.cuda.sorting import sort_order
from gputree.backends.cuda.transfer import fetch, send_together, zeroed_records
from gputree.backends.ranges import first_best, offsets
from gputree.backends.records import ANY_SUBSET, BY_SHARE, LEVEL_CUT, Array, NodeBatch, Tally
from gputree.backends.work_lists import cut_pieces

#: Near C4.5's root a launch has few scans, each with a line for each row. So blocks share a scan,
#: in pieces of at least this many lines.
MIN_PIECE_SIZE = 4096
#: A block adds up all pieces before its own, so a scan has at most this many.
_MAX_PIECES = 512
#: A scan's running sums are the rows and the weight, and then each output's statistics.
_RUNNING_BEFORE_TERMS = 2

#: A thread gets about the first in a scan of the mean size, and about the second in the longest.
_MEAN_ITEMS_PER_THREAD = 2
_MAX_ITEMS_PER_THREAD = 64
_MAX_THREADS = 512


def block_for_each_scan(n_items: np.ndarray) -> Grid:
    """Return a grid with a block for each scan, given the lines or subsets that each one has."""
    wanted = max(n_items.mean() / _MEAN_ITEMS_PER_THREAD, n_items.max() / _MAX_ITEMS_PER_THREAD)
    return Grid((len(n_items),), threads_for(wanted, _MAX_THREADS))


def _order_by_share(
    entries: Entries, tally: Tally, sizes: np.ndarray, card_scans: Array, list_starts: Array
) -> Array:
    """List the lines of scans of these `sizes`, and return the list's order by scan and share."""
    n_listed = int(sizes.sum())
    keys = cp.empty(n_listed, np.int64)
    groups = cp.empty(n_listed, np.int32)
    entries.launch(
        "scan_levels",
        "list_shares",
        block_for_each_scan(sizes),
        line_sums=tally.sums,
        scans=card_scans,
        list_starts=list_starts,
        keys=keys,
        groups=groups,
    )
    return sort_order(groups, keys)


def _best_of_pieces(piece_cuts: np.ndarray, scan_of_piece: np.ndarray) -> np.ndarray:
    """Return each scan's LEVEL_CUT, given those of its pieces."""
    best = piece_cuts.take(first_best(piece_cuts["score"], scan_of_piece))
    first_pieces = scan_of_piece.searchsorted(np.arange(len(best)))
    best["n_admissible"] = np.add.reduceat(piece_cuts["n_admissible"], first_pieces)
    return best


def _scan_prefixes(
    entries: Entries, tally: Tally, batch: NodeBatch, scans: np.ndarray, by_share: bool
) -> np.ndarray:
    """Try the cut after each line, in the order of their keys or of their shares."""
    sizes = scans["size"]
    piece_size = max(MIN_PIECE_SIZE, ceil_div(sizes.max(), _MAX_PIECES))
    pieces = cut_pieces(scans, piece_size)
    nodes, totals, card_scans, card_pieces, list_starts = send_together(
        batch.nodes, batch.totals, scans, pieces, offsets(sizes)
    )
    if by_share:
        order = _order_by_share(entries, tally, sizes, card_scans, list_starts)
    else:
        order = unused(np.int64)

    grid = block_for_each_scan(pieces["size"])
    objective = entries.objective
    running_shape = len(pieces), _RUNNING_BEFORE_TERMS + objective.n_outputs * objective.block_size
    common = {
        "line_sums": tally.sums,
        "scans": card_scans,
        "pieces": card_pieces,
        "list_starts": list_starts,
        "order": order,
        "by_share": by_share,
        "piece_sums": cp.empty(running_shape, np.int64),
    }
    blocks_share_scans = len(pieces) > len(scans)
    if blocks_share_scans:
        entries.launch("scan_levels", "sum_pieces", grid, **common)
    cuts = zeroed_records(len(pieces), LEVEL_CUT)
    entries.launch(
        "scan_levels",
        "scan_level_cuts",
        grid,
        nodes=nodes,
        totals=totals,
        piece_size=piece_size,
        carries=cp.empty(running_shape, np.int64),
        cuts=cuts,
        **common,
    )

    piece_cuts = fetch(cuts, LEVEL_CUT)
    return _best_of_pieces(piece_cuts, pieces["node"]) if blocks_share_scans else piece_cuts


def _scan_subsets(
    entries: Entries, tally: Tally, batch: NodeBatch, scans: np.ndarray
) -> np.ndarray:
    """Try every subset of all lines but the last."""
    n_subsets = 1 << (scans["size"] - 1)
    nodes, totals, card_scans = send_together(batch.nodes, batch.totals, scans)
    cuts = zeroed_records(len(scans), LEVEL_CUT)
    entries.launch(
        "scan_levels",
        "scan_level_subsets",
        block_for_each_scan(n_subsets),
        line_sums=tally.sums,
        nodes=nodes,
        totals=totals,
        scans=card_scans,
        cuts=cuts,
    )
    return fetch(cuts, LEVEL_CUT)


def scan_levels(
    entries: Entries, tally: Tally, batch: NodeBatch, scans: np.ndarray, rule: int
) -> np.ndarray:
    """Return the best LEVEL_CUT of each LEVEL_SCAN."""
    if rule == ANY_SUBSET:
        return _scan_subsets(entries, tally, batch, scans)
    return _scan_prefixes(entries, tally, batch, scans, by_share=rule == BY_SHARE)
