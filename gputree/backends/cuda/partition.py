"""Regroups each node's entries by child, in the other half of the buffer."""

import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import Grid, threads_for
from gputree.backends.cuda.transfer import fetch, send_together
from gputree.backends.records import SIDES, new_sides
from gputree.backends.work_lists import cut_pieces

#: As in the kernel, whose threads hold this many entries in registers.
ENTRIES_PER_THREAD = 8
_MAX_THREADS = 256


def block_shape(mean_size: float) -> tuple[int, int]:
    """Return a block's threads, and the most entries of its piece, for nodes of this mean size."""
    threads = threads_for(mean_size / ENTRIES_PER_THREAD, _MAX_THREADS)
    return threads, ENTRIES_PER_THREAD * threads


def partition(
    entries: Entries, nodes: np.ndarray, splits: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """Move the entries, and return each node's SIDES."""
    threads, piece_size = block_shape(nodes["size"].mean())
    pieces = cut_pieces(nodes, piece_size)
    sides = new_sides(len(nodes))
    sides["start"] = (nodes["start"] + entries.capacity // 2) % entries.capacity
    card_nodes, card_splits, card_levels, card_pieces, card_sides = send_together(
        nodes, splits, levels, pieces, sides
    )
    entries.launch(
        "partition",
        "partition",
        Grid((len(pieces),), threads),
        nodes=card_nodes,
        splits=card_splits,
        levels=card_levels,
        pieces=card_pieces,
        sides=card_sides,
    )
    return fetch(card_sides, SIDES)
