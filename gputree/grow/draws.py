"""Random choices as hashes, so that they do not depend on the order of work."""

from collections.abc import Callable

import numpy as np

from gputree.backends.records import NO_CUT, Batch, no_cuts


def mix(x: np.ndarray) -> np.ndarray:
    """Scramble uint64s, by the SplitMix64 function."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)


def child_paths(paths: np.ndarray, branches: np.ndarray) -> np.ndarray:
    """Return the hashes of children, from their parents' and the numbers of their branches."""
    return mix(paths ^ (branches + 1).astype(np.uint64))


def column_order(paths: np.ndarray, n_cols: int) -> np.ndarray:
    """Return [n_nodes, n_cols]: the order in which each node draws its columns."""
    return np.argsort(mix(paths[:, None] ^ mix(np.arange(n_cols, dtype=np.uint64))), axis=1)


def best_among_drawn(
    search: Callable[[Batch], np.ndarray],
    nodes: np.ndarray,
    totals: np.ndarray,
    n_cols: int,
    count: int,
) -> np.ndarray:
    """Return each node's cut among `count` columns drawn for it.

    A node whose columns offer no cut draws as many again as it has drawn so far.
    """
    if count >= n_cols:
        return search(Batch(nodes, totals, np.ones((len(nodes), n_cols), bool)))
    cuts, order = no_cuts(len(nodes)), column_order(nodes["path"], n_cols)
    waiting, drawn = np.arange(len(nodes)), 0
    while len(waiting) and drawn < n_cols:
        allowed = np.zeros((len(waiting), n_cols), bool)
        draw = order[waiting, drawn : (drawn := max(count, 2 * drawn))]
        np.put_along_axis(allowed, draw, True, axis=1)
        found = search(Batch(nodes.take(waiting), totals[waiting], allowed))
        cuts.put(waiting, found)
        waiting = waiting[found["score"] == NO_CUT]
    return cuts
