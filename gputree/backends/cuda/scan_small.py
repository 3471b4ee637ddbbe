"""Finds the best cut of a small node, without histograms or sorting."""

import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import Grid, threads_for
from gputree.backends.cuda.scan_bins import CardBatch
from gputree.backends.cuda.transfer import empty_records, fetch
from gputree.backends.records import CUT, Array, NodeBatch

_MAX_THREADS = 128


def queue_scan_small(entries: Entries, batch: CardBatch, mean_size: float) -> Array:
    """Return each node's best CUT among its allowed columns, on the card."""
    cuts = empty_records(batch.n_nodes, CUT)
    entries.launch(
        "scan_small",
        "scan_small",
        Grid((batch.n_nodes,), threads_for(mean_size * entries.n_cols, _MAX_THREADS)),
        edges=entries.table.edges,
        nodes=batch.nodes,
        totals=batch.totals,
        allowed=batch.allowed,
        exact=entries.table.bins.exact,
        cuts=cuts,
    )
    return cuts


def scan_small(entries: Entries, batch: NodeBatch) -> np.ndarray:
    """As `queue_scan_small`, from and to the host."""
    card_batch = CardBatch.of(entries, batch)
    return fetch(queue_scan_small(entries, card_batch, batch.nodes["size"].mean()), CUT)
