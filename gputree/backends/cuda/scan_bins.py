"""The best cut at a bin edge, and the bins that could still beat it."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.cuda.entries import Entries, send_batch
from gputree.backends.cuda.launch import i64, launch_warps
from gputree.backends.cuda.transfer import empty_records, fetch
from gputree.backends.records import CUT, MAX_BINS, Array, Batch, Doubts


class Marks(NamedTuple):
    """The bins in doubt, and the batch that is already on the card."""

    bits: Array  #: [n_nodes, n_cols, 8] uint32
    nodes: Array
    totals: Array


def scan_bins(entries: Entries, pool: Array, batch: Batch) -> tuple[np.ndarray, Doubts]:
    n_nodes, n_cols = batch.allowed.shape
    nodes, totals, allowed = send_batch(batch)
    shape, min_rows = (i64(n_nodes), *entries.shape), i64(entries.objective.min_rows)
    bests, cuts = cp.empty(allowed.shape, np.int64), empty_records(n_nodes, CUT)

    def launch(name: str, n_warps: int, *args: object) -> None:
        launch_warps(entries.kernel("scan_bins", name), n_warps, pool, nodes, *args)

    launch("score_edges", bests.size, totals, allowed, *shape, min_rows, bests)
    launch("pick_edges", n_nodes, entries.table.edges, bests, *shape, cuts)
    if not entries.bins.exact:
        return fetch(cuts, CUT), Doubts(np.zeros(allowed.shape, np.int32), None)
    bits = cp.empty((n_nodes, n_cols, (MAX_BINS + 1) // 32), np.uint32)
    sizes = cp.empty(allowed.shape, np.int32)
    given = totals, allowed, entries.table.divisible, cuts
    launch("bound_bins", bests.size, *given, *shape, min_rows, bits, sizes)
    return fetch(cuts, CUT), Doubts(sizes.get(), Marks(bits, nodes, totals))
