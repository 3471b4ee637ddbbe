"""Raw values to one-byte codes."""

import cupy as cp
import numpy as np

from gputree.backends import sources
from gputree.backends.arrays import to_host
from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.launch import blocks, i32, i64, kernel
from gputree.backends.cuda.transfer import raw_arguments, send, upload
from gputree.backends.numpy.encode import sample_keys as sample_host_keys
from gputree.backends.records import Array, Bins, Objective, Table, Targets

#: Codes are stored and loaded this many at a time.
WORD = 16
THREADS = 256
#: Enough that loading the edges is a small part of a block's work.
BLOCK_ROWS = 8 * THREADS


def sample_keys(table: Table, rows: Array) -> Array:
    if isinstance(table.values, np.ndarray):
        return sample_host_keys(table, to_host(rows))
    raw = raw_arguments(table.values[cp.asarray(rows)], table.kinds)
    keys = cp.empty((len(table.kinds), len(rows)), np.int64)
    args = *raw, i64(len(rows)), i64(len(table.kinds)), keys
    kernel("encode", "sample_keys")(blocks(keys.size, THREADS), (THREADS,), args)
    return keys


def _doubled(values: Array) -> Array:
    buffer = cp.empty(2 * len(values), values.dtype)
    if isinstance(values, np.ndarray):  # `asarray` would pin a whole copy, and CuPy keep that.
        buffer[: len(values)].set(np.ascontiguousarray(values))
    else:
        buffer[: len(values)] = values
    return buffer


def encode(
    context: None, table: Table, targets: Targets, bins: Bins, objective: Objective, scratch: int
) -> Entries:
    (n_rows, n_cols), on_host = table.values.shape, isinstance(table.values, np.ndarray)
    values = cp.empty((n_rows, n_cols), table.values.dtype) if on_host else table.values
    raw, edges = raw_arguments(values, table.kinds), send(bins.edges)
    n_words = -(-n_cols // WORD)
    codes = cp.empty((n_rows, n_words * WORD), np.uint8)
    for span in upload(table.values, values) if on_host else [slice(0, n_rows)]:
        (n_blocks,) = blocks(span.stop - span.start, BLOCK_ROWS)
        rows = i64(span.start), i64(span.stop), i64(BLOCK_ROWS)
        args = *raw, edges, *map(i32, bins.edges.shape), *rows, codes
        kernel("encode", "encode")((n_blocks * n_words,), (THREADS,), args)
    return Entries(
        raw=raw,
        narrow=values.itemsize <= 4,
        codes=codes,
        rows=_doubled(targets.rows),
        targets=_doubled(targets.values),
        weights=cp.empty(1, np.float64) if targets.weights is None else _doubled(targets.weights),
        edges=edges,
        divisible=cp.asarray(bins.divisible),
        bins=bins,
        objective=objective,
        options=sources.options(objective.criterion, targets.weights is not None),
    )
