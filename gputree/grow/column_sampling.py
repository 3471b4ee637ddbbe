"""`max_features`: draws the columns that each node may be split by.

Draws are hashes of the node's path from the root, so they do not depend on the order of work.
"""

from collections.abc import Callable

import numpy as np

from gputree.backends.constants import DRAW_STEP, MAX_ORDERED_COLUMNS
from gputree.backends.hashing import mix
from gputree.backends.ranges import slices
from gputree.backends.records import NO_CUT, NodeBatch

#: Above any hash of 63 bits, so that a column with this is drawn last.
_ALREADY_DRAWN = 2**63
#: Lists of columns with this many elements in all take too little memory to matter.
_SHORT_LISTS = 1 << 15


def sums_drawn_columns(max_columns: int, n_cols: int) -> bool:
    """Say whether it is less work to sum a node's few columns than to subtract whole histograms."""
    return 2 * max_columns <= n_cols


def search_sampled_columns(
    search: Callable[[NodeBatch], np.ndarray],
    nodes: np.ndarray,
    totals: np.ndarray,
    n_cols: int,
    max_columns: int,
) -> np.ndarray:
    """Return each node's candidate, as `search` finds it among `max_columns` drawn for the node.

    A node whose columns offer none draws as many again as it has drawn so far.
    """
    if max_columns >= n_cols:
        return search(NodeBatch(nodes, totals, np.arange(n_cols)[None]))
    first_draw = _draw(nodes["path"], n_cols, max_columns)
    candidates = search(NodeBatch(nodes, totals, first_draw))
    n_drawn = max_columns
    while n_drawn < n_cols:
        unlucky = np.flatnonzero(candidates["score"] == NO_CUT)
        # So many at a time that their lists are no longer than the first draw's, or are short.
        for span in slices(len(unlucky), max(first_draw.size, _SHORT_LISTS) // n_drawn):
            part = unlucky[span]
            columns = _further_draw(nodes["path"][part], first_draw[part], n_cols, n_drawn)
            candidates.put(part, search(NodeBatch(nodes.take(part), totals[part], columns)))
        n_drawn *= 2
    return candidates


def _draw(paths: np.ndarray, n_cols: int, count: int) -> np.ndarray:
    """Return [n_nodes, count] distinct columns in rising order, by Floyd's method.

    Each turn picks one of the columns up to its `last`, or `last` itself if the pick is already
    taken. So the work grows with `count`, not with `n_cols`.
    """
    turns = np.arange(count)
    lasts = n_cols - count + turns
    hashes = mix(paths[:, None] + (turns[::2] + 1).astype(np.uint64) * np.uint64(DRAW_STEP))
    bits = np.stack([hashes & 0xFFFFFFFF, hashes >> 32], axis=2)  # Each hash serves two turns.
    bits = bits.reshape(len(paths), -1)[:, :count]
    picks = ((bits * (lasts + 1).astype(np.uint64)) >> 32).view(np.int64)

    # A pick is taken if an earlier turn has picked it too,
    in_order = np.sort(picks << 32 | turns, axis=1)
    nodes, places = np.nonzero(in_order[:, 1:] >> 32 == in_order[:, :-1] >> 32)
    is_taken = np.zeros(picks.shape, bool)
    is_taken[nodes, in_order[nodes, places + 1] & 0xFFFFFFFF] = True
    # or if it is the `last` of an earlier turn whose own pick was taken.
    nodes, later = np.nonzero((picks >= lasts[0]) & (picks < lasts))
    earlier = picks[nodes, later] - lasts[0]
    while (is_new := is_taken[nodes, earlier] & ~is_taken[nodes, later]).any():
        is_taken[nodes[is_new], later[is_new]] = True
    return np.sort(np.where(is_taken, lasts, picks), axis=1)


def _further_draw(
    paths: np.ndarray, first_draw: np.ndarray, n_cols: int, n_drawn: int
) -> np.ndarray:
    """Return the next columns of nodes that have drawn `n_drawn` in vain.

    The columns that the first draw has left are taken in an order of their own. A very wide table
    draws afresh instead, and in the end takes all: a column that comes again offers no cut again.
    """
    if n_cols > MAX_ORDERED_COLUMNS:
        if 2 * n_drawn >= n_cols:
            return np.arange(n_cols)[None]
        return _draw(mix(paths + np.uint64(n_drawn)), n_cols, n_drawn)

    column_hashes = mix(np.arange(n_cols, dtype=np.uint64))
    first = n_drawn - first_draw.shape[1]
    stop = first + min(n_drawn, n_cols - n_drawn)
    parts = []
    for span in slices(len(paths), _SHORT_LISTS // n_cols):
        priorities = mix(paths[span, None] ^ column_hashes) >> 1
        np.put_along_axis(priorities, first_draw[span], np.uint64(_ALREADY_DRAWN), axis=1)
        parts.append(np.argpartition(priorities, [first, stop - 1])[:, first:stop].copy())
    return np.sort(np.concatenate(parts), axis=1)
