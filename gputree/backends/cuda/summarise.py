"""Sums the entries of whole nodes."""

import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import Grid, threads_for
from gputree.backends.cuda.transfer import send_together
from gputree.backends.keys import F64, to_floats
from gputree.backends.records import NodeSums
from gputree.backends.records.table import MAX_KEY, MIN_KEY
from gputree.backends.work_lists import cut_pieces

_MAX_THREADS = 256
#: A thread gets about the first in a node of the mean size, and at most the second in a large one.
_MEAN_ENTRIES_PER_THREAD = 4
_MAX_ENTRIES_PER_THREAD = 32


def block_shape(mean_size: float) -> tuple[int, int]:
    """Return a block's threads, and the most entries of its piece, for nodes of this mean size."""
    threads = threads_for(mean_size / _MEAN_ENTRIES_PER_THREAD, _MAX_THREADS)
    return threads, _MAX_ENTRIES_PER_THREAD * threads


def summarise(entries: Entries, nodes: np.ndarray) -> NodeSums:
    """Return each node's totals and, for regression, the range of its targets."""
    threads, piece_size = block_shape(nodes["size"].mean())
    pieces = cut_pieces(nodes, piece_size)

    # A summary has the statistics, and then the keys of each output's least and greatest target.
    n_stats = entries.objective.n_stats
    n_outputs = entries.objective.n_outputs
    blank = np.zeros((len(nodes), n_stats + 2 * n_outputs), np.int64)
    blank[:, n_stats:] = (MAX_KEY, MIN_KEY) * n_outputs
    card_nodes, card_pieces, card_summaries = send_together(nodes, pieces, blank)
    entries.launch(
        "summarise",
        "summarise",
        Grid((len(pieces), n_outputs), threads),
        nodes=card_nodes,
        pieces=card_pieces,
        summaries=card_summaries,
    )

    summaries = card_summaries.get().reshape(blank.shape)
    totals = summaries[:, :n_stats]
    if entries.objective.n_classes:
        return NodeSums(totals, np.zeros((len(nodes), 2 * n_outputs)))
    return NodeSums(totals, to_floats(summaries[:, n_stats:], F64))
