"""Collects the entries of a shard's candidate bins, with their keys, for the host."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import block_for_each
from gputree.backends.cuda.scan_bins import MARK_WORDS
from gputree.backends.cuda.transfer import send, send_together
from gputree.backends.ranges import ranges
from gputree.backends.records import Array, GatheredEntries
from gputree.backends.work_lists import pair_pieces

_PIECE_SIZE = 4096


def _send_marks(entries: Entries, n_nodes: int, pairs: np.ndarray, marks: np.ndarray) -> Array:
    """Put the pairs' `marks` [n_pairs, n_codes] on the card as bits, as `scan_bins` leaves them."""
    words = np.zeros((n_nodes, entries.n_cols, MARK_WORDS), np.uint32)
    packed = np.packbits(marks, axis=1, bitorder="little")
    words.view(np.uint8)[pairs["node"], pairs["column"], : packed.shape[1]] = packed
    return send(words)


def gather_to_host(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> GatheredEntries:
    """Return each pair's entries whose codes have `marks` [n_pairs, n_codes]."""
    pieces, bounds = pair_pieces(nodes, pairs, _PIECE_SIZE)
    card_pairs, card_bounds, card_pieces = send_together(pairs, bounds, pieces)
    capacity = int(pairs["size"].sum())
    card_counts = cp.zeros(len(pairs), np.int32)
    all_places = cp.empty(capacity, np.uint32)
    keys = cp.empty(capacity, np.int64)
    entries.launch(
        "gather",
        "gather",
        block_for_each(pieces, entries_per_thread=2, max_threads=256),
        marks=_send_marks(entries, len(nodes), pairs, marks),
        pairs=card_pairs,
        pair_bounds=card_bounds,
        pieces=card_pieces,
        counts=card_counts,
        places=all_places,
        keys=keys,
    )

    counts = card_counts.get().astype(np.int64)
    filled, columns = send_together(
        ranges(pairs["start"], counts), np.repeat(pairs["column"], counts)
    )
    places = all_places[filled]
    rows, targets, weights = entries.buffer
    codes = entries.table.codes
    code_offsets = rows[places].astype(np.int64) * codes.shape[1] + columns
    return GatheredEntries(
        counts=counts,
        keys=keys[filled].get(),
        codes=codes.ravel()[code_offsets].get(),
        targets=targets.take(places, axis=0).get(),
        weights=None if weights is None else weights[places].get(),
    )
