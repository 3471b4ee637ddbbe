"""Raw values to one-byte codes."""

import cupy as cp
import numpy as np

from gputree.backends.arrays import to_host
from gputree.backends.cuda.entries import OnCard
from gputree.backends.cuda.launch import blocks, i32, i64, kernel
from gputree.backends.cuda.transfer import raw_arguments, send, upload
from gputree.backends.numpy.encode import sample_keys as sample_host_keys
from gputree.backends.records import Array, Bins, Coded, Table

#: Codes are stored and loaded this many at a time.
WORD = 16
THREADS = 256
#: Enough that loading the edges is a small part of a block's work.
BLOCK_ROWS = 8 * THREADS


def sample_keys(context: None, table: Table, rows: Array) -> Array:
    if isinstance(table.values, np.ndarray):
        return sample_host_keys(context, table, to_host(rows))
    raw = raw_arguments(table.values[cp.asarray(rows)], table.kinds)
    keys = cp.empty((len(table.kinds), len(rows)), np.int64)
    args = *raw, i64(len(rows)), i64(len(table.kinds)), keys
    kernel("encode", "sample_keys")(blocks(keys.size, THREADS), (THREADS,), args)
    return keys


def encode(context: None, table: Table, bins: Bins, scratch: int) -> Coded:
    n_rows, on_host = len(table.values), isinstance(table.values, np.ndarray)
    values = cp.empty(table.values.shape, table.values.dtype) if on_host else table.values
    raw, edges = raw_arguments(values, table.kinds), send(bins.edges)
    n_words = -(-len(bins.edges) // WORD)
    codes = cp.empty((n_rows, n_words * WORD), np.uint8)
    for span in upload(table.values, values) if on_host else [slice(0, n_rows)]:
        (n_blocks,) = blocks(span.stop - span.start, BLOCK_ROWS)
        rows = i64(span.start), i64(span.stop), i64(BLOCK_ROWS)
        args = *raw, edges, *map(i32, bins.edges.shape), *rows, codes
        if n_words:
            kernel("encode", "encode")((n_blocks * n_words,), (THREADS,), args)
    on_card = OnCard(raw, values.itemsize <= 4, codes, edges, cp.asarray(bins.divisible))
    return Coded(table, bins, on_card)
