"""Sends rows down a fitted tree."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.launch import blocks, i64, kernel
from gputree.backends.cuda.transfer import raw_arguments, send, upload
from gputree.backends.records import Array, Table
from gputree.backends.work import slices

THREADS = 256
#: At most this many bytes of a host table are on the card at once.
HOST_BLOCK_BYTES = 256 << 20


def _leaves(values: Array, kinds: np.ndarray, routes: Array) -> Array:
    leaves = cp.empty(len(values), np.int64)
    args = *raw_arguments(values, kinds), routes, i64(len(values)), leaves
    kernel("predict", "predict")(blocks(len(values), THREADS), (THREADS,), args)
    return leaves


def predict(context: None, table: Table, routes: np.ndarray) -> Array:
    on_card = send(routes)
    if not isinstance(table.values, np.ndarray):
        return _leaves(table.values, table.kinds, on_card)
    leaves = np.empty(len(table.values), np.int64)
    for span in slices(len(leaves), HOST_BLOCK_BYTES // table.values[0].nbytes):
        values = cp.empty(table.values[span].shape, table.values.dtype)
        for _ in upload(table.values[span], values):
            pass
        leaves[span] = _leaves(values, table.kinds, on_card).get()
    return leaves
