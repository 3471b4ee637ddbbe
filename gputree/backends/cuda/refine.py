"""Finds each node's best cut, from its histogram and the entries of its candidate bins."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import (
    SHARED_BYTES,
    Grid,
    thread_for_each,
    threads_for,
    warp_for_each,
)
from gputree.backends.cuda.pieces import CardPieces, Extent, sent_pieces
from gputree.backends.cuda.scan_bins import CardBatch, allowed_mask, best_edges, mark_candidates
from gputree.backends.cuda.transfer import empty_records, fetch, send_together
from gputree.backends.records import CUT, Array, NodeBatch
from gputree.backends.work_lists import cut_pieces

#: The entries in a block's piece, for gathering.
PIECE_SIZE = 4096
_MAX_THREADS = 256
#: Blocks take candidate bins in turn. This many fill the largest cards.
_SEARCH_BLOCKS = 2048
#: A small batch gets this many for each column of each node, which seldom has more candidates.
_BLOCKS_PER_PAIR = 16
#: With too many classes for shared memory, their histograms may take this much in all.
_MAX_SCRATCH_BYTES = 8 << 20
#: Of a block's shared memory, this much is left to the kernel's own arrays.
_STATIC_SHARED_BYTES = 4 << 10
#: A gathered entry has its place and its key.
GATHERED_BYTES = 12
#: The kernels number a batch's bins in 31 bits.
MAX_BINS_AT_ONCE = 2**31 - 1


class Refinement:
    """The exact search of a batch of large nodes, which is queued without waiting for the card.

    How many entries are candidates is known only once it has run. They are gathered a *window* at
    a time, and the first window is nearly always the only one.

    Parameters
    ----------
    counts : Array
        Starts with two zeroed int64s. The first comes to hold the number of candidate entries.
    """

    def __init__(
        self,
        entries: Entries,
        pool: Array,
        batch: CardBatch,
        extent: Extent,
        pieces: CardPieces,
        counts: Array,
        max_gathered: int,
    ) -> None:
        self._entries = entries
        self._pool = pool
        self._batch = batch
        self._extent = extent
        self._pieces = pieces
        self._counts = counts
        self._window = max(min(max_gathered, extent.max_entries * entries.n_cols), 1)
        #: The candidate entries that `cuts` takes account of, if there are so many.
        self.n_searched = 0
        #: [n_nodes] CUT, on the card.
        self.cuts = empty_records(batch.n_nodes, CUT)

        n_pairs = batch.n_nodes * entries.n_cols
        self._edge_cuts = best_edges(entries, pool, batch)
        self._marks, sizes = mark_candidates(entries, pool, batch, self._edge_cuts)
        self._pair_starts = cp.empty(n_pairs, np.int64)
        self._bins = cp.empty(n_pairs * entries.n_codes, np.int32)
        self._cursors = cp.empty(n_pairs * entries.n_codes, np.int64)
        self._inner_bests = cp.empty(n_pairs, np.int64)
        self._floors = cp.empty(batch.n_nodes, np.int64)
        entries.launch(
            "refine",
            "list_candidates",
            thread_for_each(n_pairs, threads=128),
            pool=pool,
            nodes=batch.nodes,
            edge_cuts=self._edge_cuts,
            marks=self._marks,
            sizes=sizes,
            n_nodes=batch.n_nodes,
            counts=counts,
            pair_starts=self._pair_starts,
            bins=self._bins,
            cursors=self._cursors,
            inner_bests=self._inner_bests,
            floors=self._floors,
        )
        self.search_up_to(1)

    def search_up_to(self, n_candidates: int) -> None:
        """Queue the windows that so many candidate entries need, and bring `cuts` up to date."""
        while self.n_searched < n_candidates:
            self._search_window(self.n_searched, self.n_searched + self._window)
            self.n_searched += self._window
        table = self._entries.table
        self._entries.launch(
            "refine",
            "pick_best_cuts",
            warp_for_each(self._batch.n_nodes),
            edge_cuts=self._edge_cuts,
            inner_bests=self._inner_bests,
            cursors=self._cursors,
            edges=table.edges,
            divisible=table.divisible,
            n_nodes=self._batch.n_nodes,
            cuts=self.cuts,
        )

    def _search_window(self, start: int, stop: int) -> None:
        entries = self._entries
        capacity = self._window + self._extent.max_size  # The last pair may start at the very end.
        shared = {
            "pair_starts": self._pair_starts,
            "cursors": self._cursors,
            "window_start": start,
            "window_stop": stop,
            "places": cp.empty(capacity, np.uint32),
            "keys": cp.empty(capacity, np.int64),
        }
        entries.launch(
            "refine",
            "gather_candidates",
            self._pieces.grid(threads_for(self._pieces.mean_size / 2, _MAX_THREADS)),
            pieces=self._pieces.records,
            marks=self._marks,
            **shared,
        )

        objective = entries.objective
        threads = threads_for(self._extent.mean_size / entries.n_codes, _MAX_THREADS)
        n_sums = objective.n_stats * threads
        n_bytes = n_sums * objective.dtype.itemsize
        use_shared = n_bytes <= SHARED_BYTES - _STATIC_SHARED_BYTES
        n_blocks = min(_SEARCH_BLOCKS, self._batch.n_nodes * entries.n_cols * _BLOCKS_PER_PAIR)
        if not use_shared:
            n_blocks = min(n_blocks, max(_MAX_SCRATCH_BYTES // n_bytes, 1))
        entries.launch(
            "refine",
            "search_candidates",
            Grid((n_blocks,), threads, shared_bytes=n_bytes if use_shared else 0),
            pool=self._pool,
            nodes=self._batch.nodes,
            totals=self._batch.totals,
            counts=self._counts,
            bins=self._bins,
            use_shared=use_shared,
            scratch=cp.empty(0 if use_shared else n_blocks * n_sums, objective.dtype),
            inner_bests=self._inner_bests,
            floors=self._floors,
            **shared,
        )


def refine(entries: Entries, pool: Array, batch: NodeBatch, max_gathered: int) -> np.ndarray:
    """Return the best CUT of each of the host's nodes."""
    sizes = batch.nodes["size"]
    pieces = cut_pieces(batch.nodes, PIECE_SIZE)
    *card_batch, card_pieces, counts = send_together(
        batch.nodes, batch.totals, allowed_mask(entries, batch), pieces, np.zeros(2, np.int64)
    )
    refinement = Refinement(
        entries,
        pool,
        CardBatch(len(sizes), *card_batch),
        Extent(len(sizes), int(sizes.sum()), int(sizes.max()), sizes.mean()),
        sent_pieces(card_pieces, pieces),
        counts,
        max_gathered,
    )
    n_candidates = int(counts.get()[0])
    if n_candidates > refinement.n_searched:
        refinement.search_up_to(n_candidates)
    return fetch(refinement.cuts, CUT)
