"""Random choices as hashes, so that they do not depend on the order of work."""

import numpy as np


def mix(x: np.ndarray) -> np.ndarray:
    """Scramble uint64s, by the SplitMix64 function."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> 27)) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> 31)


def child_paths(paths: np.ndarray) -> np.ndarray:
    """Return the hashes of each node's left and right child, in turn."""
    return mix(paths[:, None] ^ np.array([1, 2], np.uint64)).ravel()


def column_order(paths: np.ndarray, n_cols: int) -> np.ndarray:
    """Return [n_nodes, n_cols]: the order in which each node draws its columns."""
    return np.argsort(mix(paths[:, None] ^ mix(np.arange(n_cols, dtype=np.uint64))), axis=1)
