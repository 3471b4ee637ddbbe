"""`max_features`: draws the columns that each node may be split by.

Draws are hashes of the node's path from the root, so they do not depend on the order of work.
"""

from collections.abc import Callable

import numpy as np

from gputree.backends.constants import DRAW_STEP
from gputree.backends.hashing import mix
from gputree.backends.records import NO_CUT, NodeBatch

#: Above any hash of 63 bits, so that a column with this is drawn last.
_ALREADY_DRAWN = 2**63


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
        return search(NodeBatch(nodes, totals, np.ones((len(nodes), n_cols), bool)))
    drawn = _first_draw(nodes["path"], n_cols, max_columns)
    candidates = search(NodeBatch(nodes, totals, drawn))
    n_drawn = max_columns
    while n_drawn < n_cols:
        unlucky = np.flatnonzero(candidates["score"] == NO_CUT)
        if not len(unlucky):
            break
        n_more = min(n_drawn, n_cols - n_drawn)
        more = _further_draw(nodes["path"][unlucky], drawn[unlucky], n_more)
        candidates.put(unlucky, search(NodeBatch(nodes.take(unlucky), totals[unlucky], more)))
        drawn[unlucky] |= more
        n_drawn += n_more
    return candidates


def _first_draw(paths: np.ndarray, n_cols: int, count: int) -> np.ndarray:
    """Return a mask [n_nodes, n_cols] with `count` columns in each row, by Floyd's method.

    Each turn picks one of the columns up to `last`, or `last` itself if the pick is already taken.
    So the work grows with `count`, not with `n_cols`.
    """
    drawn = np.zeros(len(paths) * n_cols, bool)
    row_starts = np.arange(len(paths)) * n_cols
    for turn, last in enumerate(range(n_cols - count, n_cols)):
        if turn % 2 == 0:  # Each hash gives two turns 32 bits each.
            hashes = mix(paths + np.uint64((turn + 1) * DRAW_STEP % 2**64))
            bits = hashes & 0xFFFFFFFF
        else:
            bits = hashes >> 32
        picked_columns = (bits * np.uint64(last + 1)) >> 32
        picks = row_starts + picked_columns.view(np.int64)
        drawn[row_starts + last] = drawn[picks]
        drawn[picks] = True
    return drawn.reshape(-1, n_cols)


def _further_draw(paths: np.ndarray, drawn: np.ndarray, count: int) -> np.ndarray:
    """Return a mask of `count` columns in each row that are not yet `drawn`."""
    column_hashes = mix(np.arange(drawn.shape[1], dtype=np.uint64))
    priorities = mix(paths[:, None] ^ column_hashes) >> 1
    priorities[drawn] = _ALREADY_DRAWN
    picks = np.argpartition(priorities, count - 1)[:, :count]
    more = np.zeros_like(drawn)
    np.put_along_axis(more, picks, True, axis=1)
    return more
