"""Queues the search of a batch whose nodes are on the card."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.constants import MAX_ORDERED_COLUMNS
from gputree.backends.cuda import histogram, refine, scan_random
from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.histogram import HistogramTasks, Listing, sum_histograms
from gputree.backends.cuda.launch import Grid, launch, thread_for_each, unused
from gputree.backends.cuda.pieces import CardPieces, Extent
from gputree.backends.cuda.refine import Refinement
from gputree.backends.cuda.scan_bins import CardBatch, best_edges
from gputree.backends.cuda.scan_random import queue_scan_random
from gputree.backends.cuda.scan_small import queue_scan_small
from gputree.backends.cuda.transfer import empty_records
from gputree.backends.records import NODE, Array, GrowthRules

_THREADS = 128
#: An array that lasts is made this many times as long as a batch needs, since batches double.
_SPARE_ROOM = 16


def thread_for_each_node(n_nodes: int) -> Grid:
    return thread_for_each(n_nodes, _THREADS)


class Searched(NamedTuple):
    """A batch, and each of its nodes' best CUT."""

    extent: Extent
    nodes: Array
    cuts: Array
    refinement: Refinement | None = None  #: that fills `cuts`, if there is one


class Searcher:
    """Searches batches of large or small nodes, as `grow/binary_splitter.py` does.

    Where histograms are subtracted, rounds take the two halves of the pool in turn, so that a
    parent's histogram lasts until its children have theirs.
    """

    def __init__(
        self, entries: Entries, rules: GrowthRules, grown: Array, n_slots: int, max_gathered: int
    ) -> None:
        self._entries = entries
        self._rules = rules
        #: The GROWN records, which their owner may move.
        self.grown = grown
        self._max_gathered = max_gathered
        self._pool = histogram.new_pool(entries, n_slots)
        self._subtracts = n_slots > 1 and not rules.sums_drawn_columns
        self._first_slot = 0
        #: The most nodes in a batch that has histograms.
        self.max_large = n_slots // 2 if self._subtracts else n_slots
        #: The most columns that any node may be searched in at once.
        self.n_listed = rules.max_columns
        self._all_allowed = unused(np.bool_)

    def allow_further_draws(self, n_drawn: int) -> None:
        """Make room for the next draw of nodes that have drawn up to so many columns in vain."""
        n_cols = self._entries.n_cols
        takes_all = n_cols > MAX_ORDERED_COLUMNS and 2 * n_drawn >= n_cols
        self.n_listed = max(self.n_listed, n_cols if takes_all else min(n_drawn, n_cols // 2))

    def search_small(self, nodes: Array, totals: Array, extent: Extent) -> Searched:
        batch, listing = self._draw_columns(nodes, totals, extent.n_nodes)
        if self._rules.random_cuts:
            return self._search_randomly(batch, listing, extent)
        return Searched(extent, nodes, queue_scan_small(self._entries, batch, extent.mean_size))

    def search_large(
        self, nodes: Array, totals: Array, extent: Extent, n_new: int, counts: Array
    ) -> Searched:
        """The last `n_new` nodes have been made in the last round. `counts` is this one's ROUND."""
        entries = self._entries
        batch, listing = self._draw_columns(nodes, totals, extent.n_nodes)
        if self._rules.random_cuts:
            return self._search_randomly(batch, listing, extent)

        batch = batch._replace(nodes=self._provide_histograms(nodes, extent, n_new, listing))
        if not entries.table.bins.exact:
            return Searched(extent, batch.nodes, best_edges(entries, self._pool, batch))
        pieces = _list_pieces(batch.nodes, extent, refine.PIECE_SIZE)
        refinement = Refinement(
            entries, self._pool, batch, extent, pieces, counts, self._max_gathered
        )
        return Searched(extent, batch.nodes, refinement.cuts, refinement)

    def _search_randomly(self, batch: CardBatch, listing: Listing, extent: Extent) -> Searched:
        pieces = _list_pieces(batch.nodes, extent, scan_random.PIECE_SIZE)
        cuts = queue_scan_random(
            self._entries, batch.nodes, batch.totals, extent.n_nodes, listing, pieces
        )
        return Searched(extent, batch.nodes, cuts)

    def _draw_columns(self, nodes: Array, totals: Array, n_nodes: int) -> tuple[CardBatch, Listing]:
        """Return the batch with its allowed columns, and their list if the search takes one."""
        rules = self._rules
        n_cols = self._entries.n_cols
        if rules.max_columns >= n_cols and not rules.random_cuts:
            if len(self._all_allowed) < n_nodes * n_cols:
                self._all_allowed = cp.ones(_SPARE_ROOM * n_nodes * n_cols, bool)
            return CardBatch(n_nodes, nodes, totals, self._all_allowed), Listing.of_all()

        n_listed = self.n_listed if rules.random_cuts or rules.sums_drawn_columns else 0
        listing = Listing(cp.empty(n_nodes * n_listed, np.int64), n_listed)
        allowed = cp.empty(n_nodes * n_cols, bool)
        launch(
            "plan_search",
            "draw_columns",
            thread_for_each_node(n_nodes),
            nodes=nodes,
            grown=self.grown,
            n_nodes=n_nodes,
            n_cols=n_cols,
            max_columns=rules.max_columns,
            allowed=allowed,
            **listing._asdict(),
        )
        return CardBatch(n_nodes, nodes, totals, allowed), listing

    def _provide_histograms(
        self, waiting: Array, extent: Extent, n_new: int, listing: Listing
    ) -> Array:
        """Return a copy of the nodes, each with a slot that is filled."""
        n_nodes = extent.n_nodes
        if self._subtracts:
            self._first_slot = self.max_large - self._first_slot
        piece_list, pieces = extent.piece_list(histogram.PIECE_SIZE)
        nodes = empty_records(n_nodes, NODE)
        tasks = HistogramTasks(
            n_nodes=n_nodes,
            nodes=empty_records(n_nodes, NODE),
            pieces=pieces,
            parent_slots=cp.empty(n_nodes, np.int64),
            difference_slots=cp.empty(n_nodes, np.int64),
        )
        launch(
            "plan_search",
            "plan_histograms",
            thread_for_each_node(n_nodes),
            waiting=waiting,
            grown=self.grown,
            n_nodes=n_nodes,
            first_new=max(n_nodes - n_new, 0) if self._subtracts else n_nodes,
            first_slot=self._first_slot,
            piece_size=histogram.PIECE_SIZE,
            nodes=nodes,
            summed=tasks.nodes,
            parent_slots=tasks.parent_slots,
            difference_slots=tasks.difference_slots,
            pieces=piece_list,
        )
        sum_histograms(self._entries, self._pool, tasks, listing)
        return nodes


def _list_pieces(nodes: Array, extent: Extent, piece_size: int) -> CardPieces:
    piece_list, pieces = extent.piece_list(piece_size)
    launch(
        "plan_search",
        "list_pieces",
        thread_for_each_node(extent.n_nodes),
        nodes=nodes,
        n_nodes=extent.n_nodes,
        piece_size=piece_size,
        pieces=piece_list,
    )
    return pieces
