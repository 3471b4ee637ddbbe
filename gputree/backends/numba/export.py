"""What a shard hands over, and how that is scored."""

import numpy as np

from gputree.backends.numba.entries import Entries
from gputree.backends.numba.gather import Gathered, collect, sort_pairs
from gputree.backends.numba.scan_rows import scan_rows
from gputree.backends.records import Batch, Targets
from gputree.backends.work import ranges


def buffers(entries: Entries) -> Targets:
    data = entries.data
    return Targets(data.rows, data.targets, data.weights if entries.objective.weighted else None)


def histograms(entries: Entries, pool: np.ndarray) -> np.ndarray:
    return pool.reshape(len(pool), *entries.bins.edges.shape, entries.objective.n_stats)


def sift(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    found, ends = collect(entries, nodes, pairs, marks.view(np.uint8))
    counts = ends - pairs["start"]
    return found[ranges(pairs["start"], counts)], counts


def scan_loose(
    entries: Entries,
    pool: np.ndarray,
    batch: Batch,
    pairs: np.ndarray,
    keys: np.ndarray,
    targets: Targets,
) -> np.ndarray:
    weights = np.empty(0) if targets.weights is None else targets.weights
    loose = entries._replace(data=entries.data._replace(targets=targets.values, weights=weights))
    gathered = Gathered(np.arange(len(keys), dtype=np.uint32), keys)
    return scan_rows(loose, pool, batch, pairs, sort_pairs(loose, pairs, gathered, False))
