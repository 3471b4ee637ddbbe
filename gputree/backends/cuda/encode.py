"""Turns raw values into keys, and into one-byte codes."""

from typing import NamedTuple

import cupy as cp
import numpy as np

from gputree.backends.arrays import card_of, to_host
from gputree.backends.cuda.launch import Grid, ceil_div, launch, thread_for_each, unused
from gputree.backends.cuda.memory import reserve
from gputree.backends.cuda.transfer import RawTable, send, upload
from gputree.backends.numpy.encode import sample_keys as sample_host_keys
from gputree.backends.records import Array, Bins, Table
from gputree.backends.sparse import SparseRows

#: A row's codes are stored and loaded this many at a time, as in `kernels/codes.cuh`.
CODES_PER_LOAD = 16
_THREADS = 256
#: Enough that loading the edges is a small part of a block's work.
_BLOCK_ROWS = 8 * _THREADS
#: Of a value that is sampled to choose bins, with the temporary arrays of sorting it.
_SAMPLED_BYTES = 64
#: Of a row number and a class, in both halves of the buffer that is loaded next.
_LEAST_ENTRY_BYTES = 16


class CodedTable(NamedTuple):
    """A table on the card, with its codes and the bins that they stand for."""

    raw: RawTable
    codes: Array  #: [n_rows, n_cols rounded up to CODES_PER_LOAD] uint8
    bins: Bins  #: on the host
    edges: Array  #: `bins.edges` on the card
    divisible: Array  #: `bins.divisible` on the card
    mean_row_size: float = 0.0  #: of a sparse table: the values that a row stores


def sample_keys(table: Table, rows: Array) -> Array:
    """Return the keys of `rows` as [n_cols, len(rows)], where the table is."""
    if card_of(table.values) is None:
        return sample_host_keys(table, to_host(rows))
    n_cols = len(table.kinds)
    reserve(len(rows) * n_cols * _SAMPLED_BYTES)
    sample = RawTable.of(table.values[cp.asarray(rows)], table.kinds)
    keys = cp.empty((n_cols, len(rows)), np.int64)
    grid = thread_for_each(keys.size, _THREADS)
    launch("encode", "sample_keys", grid, table=sample, n_rows=len(rows), n_cols=n_cols, keys=keys)
    return keys


def encode(table: Table, bins: Bins) -> CodedTable:
    """Give every value its code. A host table is encoded chunk by chunk, as it arrives."""
    n_rows = len(table.values)
    n_cols, n_codes = bins.edges.shape
    if isinstance(table.values, SparseRows):  # It has no bins.
        raw = RawTable.from_host(table.values, table.kinds)
        no_codes = cp.empty((n_rows, 0), np.uint8)
        mean_row_size = table.values.mean_row_size
        return CodedTable(raw, no_codes, bins, unused(np.int64), unused(np.bool_), mean_row_size)
    n_groups = ceil_div(n_cols, CODES_PER_LOAD)
    is_on_host = isinstance(table.values, np.ndarray)
    row_bytes = n_groups * CODES_PER_LOAD + _LEAST_ENTRY_BYTES
    reserve(n_rows * row_bytes + is_on_host * table.values.nbytes + 2 * bins.edges.nbytes)
    values = cp.empty(table.values.shape, table.values.dtype) if is_on_host else table.values
    coded = CodedTable(
        raw=RawTable.of(values, table.kinds),
        codes=cp.empty((n_rows, n_groups * CODES_PER_LOAD), np.uint8),
        bins=bins,
        edges=send(bins.edges),
        divisible=send(bins.divisible),
    )

    chunks = upload(table.values, values) if is_on_host else [slice(0, n_rows)]
    for rows in chunks:
        if n_cols == 0:  # Without bins the table is only uploaded.
            continue
        n_blocks = ceil_div(rows.stop - rows.start, _BLOCK_ROWS) * n_groups
        launch(
            "encode",
            "encode",
            Grid((n_blocks,), _THREADS),
            table=coded.raw,
            edges=coded.edges,
            n_cols=n_cols,
            n_codes=n_codes,
            start_row=rows.start,
            stop_row=rows.stop,
            block_rows=_BLOCK_ROWS,
            codes=coded.codes,
        )
    return coded
