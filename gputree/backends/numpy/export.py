"""What a shard hands over, and how that is scored."""

import numpy as np

from gputree.backends.keys import find
from gputree.backends.numpy.entries import Entries
from gputree.backends.numpy.gather import Gathered, collect, sort_order
from gputree.backends.numpy.scan_rows import scan_rows
from gputree.backends.records import Batch, Targets


def buffers(entries: Entries) -> Targets:
    return Targets(entries.rows, entries.targets, entries.weights)


def histograms(entries: Entries, pool: np.ndarray) -> np.ndarray:
    return pool.swapaxes(2, 3)


def sift(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    places, groups = collect(entries, nodes, pairs, marks)
    return places[np.argsort(groups, kind="stable")], np.bincount(groups, minlength=len(pairs))


def scan_loose(
    entries: Entries,
    pool: np.ndarray,
    batch: Batch,
    pairs: np.ndarray,
    keys: np.ndarray,
    targets: Targets,
) -> np.ndarray:
    edges, groups = entries.bins.edges, np.repeat(np.arange(len(pairs)), pairs["size"])
    n_cols, n_codes = edges.shape
    firsts = pairs["column"][groups] * n_codes
    codes = find(edges.ravel(), firsts + 1, np.full(len(keys), n_codes - 1), keys) - firsts
    loose = entries._replace(
        codes=np.broadcast_to(codes, (n_cols, len(keys))),
        rows=np.arange(len(keys)),
        targets=targets.values,
        weights=targets.weights,
    )
    order = sort_order(groups, keys)
    return scan_rows(loose, pool, batch, pairs, Gathered(order, keys[order]))
