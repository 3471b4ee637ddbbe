"""Raw values to one-byte codes."""

import numpy as np

from gputree.backends.keys import DTYPES, is_missing, read_keys, to_keys
from gputree.backends.numpy.entries import Entries
from gputree.backends.records import MISSING_CODE, Bins, Objective, Table, Targets
from gputree.backends.work import slices

#: No stage has more than this many bytes of temporary arrays per element of a chunk.
BYTES_PER_ELEMENT = 256
#: Longer temporary arrays fall out of the cache.
MAX_CHUNK = 1 << 16


def sample_keys(table: Table, rows: np.ndarray) -> np.ndarray:
    return read_keys(table, rows[None, :], np.arange(len(table.kinds))[:, None])


def _search(edges: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the first code whose edge is not below each key.

    Bisecting all keys in step has no branch to mispredict, unlike `searchsorted`.
    """
    step = 1 << (len(edges) - 1).bit_length() - 1
    below = np.zeros(len(keys), np.intp)
    while step:
        below += (edges[step:].take(below, mode="clip") < keys) * step
        step //= 2
    return below + 1


def encode(
    context: None, table: Table, targets: Targets, bins: Bins, objective: Objective, scratch: int
) -> Entries:
    n_rows, n_cols = table.values.shape
    chunk = min(MAX_CHUNK, scratch // BYTES_PER_ELEMENT)
    codes = np.empty((n_cols, n_rows), np.uint8)
    for span in slices(n_rows, chunk // 4):
        for column, kind in enumerate(table.kinds):
            keys = to_keys(np.ascontiguousarray(table.values[span, column]).view(DTYPES[kind]))
            found = _search(bins.edges[column], keys)
            found[is_missing(keys, kind)] = MISSING_CODE
            codes[column, span] = found

    def by_row(values: np.ndarray) -> np.ndarray:
        if len(values) == n_rows:
            return values
        spread = np.zeros(n_rows, values.dtype)
        spread[targets.rows] = values
        return spread

    weights = None if targets.weights is None else by_row(targets.weights)
    rows = np.tile(targets.rows, 2)
    return Entries(table, bins, objective, codes, by_row(targets.values), weights, rows, chunk)
