"""Finds each node's best cut at a bin edge, and the bins that could match or beat it."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import warp_for_each
from gputree.backends.cuda.transfer import empty_records, send_together
from gputree.backends.records import CUT, MAX_BINS, Array, NodeBatch

#: One column of one node has a bit for each code, in this many uint32s, as in `kernels/codes.cuh`.
MARK_WORDS = (MAX_BINS + 1) // 32


class CardBatch(NamedTuple):
    """A `NodeBatch` on the card, so that all stages of one search share one upload."""

    n_nodes: int
    nodes: Array
    totals: Array
    allowed: Array  #: [n_nodes, n_cols] bool

    @classmethod
    def of(cls, entries: Entries, batch: NodeBatch) -> "CardBatch":
        allowed = allowed_mask(entries, batch)
        return cls(len(batch.nodes), *send_together(batch.nodes, batch.totals, allowed))


def allowed_mask(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """Return the batch's columns as [n_nodes, n_cols] bool."""
    allowed = np.zeros((len(batch.nodes), entries.n_cols), bool)
    allowed[batch.pairs()] = True
    return allowed


def best_edges(entries: Entries, pool: Array, batch: CardBatch) -> Array:
    """Return each node's best CUT at a bin edge. Under `max_bins` that is the whole search."""
    cuts = empty_records(batch.n_nodes, CUT)
    n_pairs = batch.n_nodes * entries.n_cols
    column_bests = cp.empty(n_pairs, np.int64)
    entries.launch(
        "scan_bins",
        "score_edges",
        warp_for_each(n_pairs),
        pool=pool,
        nodes=batch.nodes,
        totals=batch.totals,
        allowed=batch.allowed,
        n_nodes=batch.n_nodes,
        column_bests=column_bests,
    )
    entries.launch(
        "scan_bins",
        "pick_edges",
        warp_for_each(batch.n_nodes),
        pool=pool,
        nodes=batch.nodes,
        edges=entries.table.edges,
        column_bests=column_bests,
        n_nodes=batch.n_nodes,
        cuts=cuts,
    )
    return cuts


def mark_candidates(
    entries: Entries, pool: Array, batch: CardBatch, edge_cuts: Array
) -> tuple[Array, Array]:
    """Return the bins whose ceilings reach their node's cut, and how many entries those have.

    The marks are [n_nodes, n_cols, MARK_WORDS] uint32, and the sizes [n_nodes, n_cols] int32.
    """
    n_pairs = batch.n_nodes * entries.n_cols
    marks = cp.empty(n_pairs * MARK_WORDS, np.uint32)
    sizes = cp.empty(n_pairs, np.int32)
    entries.launch(
        "scan_bins",
        "mark_candidates",
        warp_for_each(n_pairs),
        pool=pool,
        nodes=batch.nodes,
        totals=batch.totals,
        allowed=batch.allowed,
        divisible=entries.table.divisible,
        cuts=edge_cuts,
        n_nodes=batch.n_nodes,
        marks=marks,
        sizes=sizes,
    )
    return marks, sizes
