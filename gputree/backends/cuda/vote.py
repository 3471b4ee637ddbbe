"""Sends rows down all trees of a forest."""

import cupy as cp
import numpy as np

from gputree.backends.arrays import card_of
from gputree.backends.cuda.launch import launch, thread_for_each, unused
from gputree.backends.cuda.predict import HOST_CHUNK_BYTES, THREADS
from gputree.backends.cuda.transfer import RawTable, row_bytes, send_together
from gputree.backends.ranges import slices
from gputree.backends.records import Array, FlatForest, Routes, Table


def _send_forest(forest: FlatForest) -> FlatForest:
    *routes, roots = send_together(*forest.routes, forest.roots)
    return FlatForest(Routes(*routes), roots, cp.asarray(forest.values))


def _vote_on_card(raw: RawTable, n_rows: int, card_forest: FlatForest, leaves: bool) -> Array:
    """As `vote`, for a table and a forest that are on the card."""
    n_trees = len(card_forest.roots)
    width = card_forest.values.shape[1]
    # Rows are the last axis, so that neighbouring threads write neighbouring addresses.
    if leaves:
        result = cp.empty((n_trees, n_rows), np.int64)
    else:
        result = cp.zeros((width, n_rows), np.float64)
    launch(
        "vote",
        "vote",
        thread_for_each(n_rows, THREADS),
        table=raw,
        routes=card_forest.routes.nodes,
        levels=card_forest.routes.levels,
        children=card_forest.routes.children,
        roots=card_forest.roots,
        leaf_values=card_forest.values,
        n_rows=n_rows,
        n_trees=n_trees,
        width=width,
        wants_leaves=leaves,
        sums=unused(np.float64) if leaves else result,
        leaves=result if leaves else unused(np.int64),
    )
    return result.T


def vote(table: Table, forest: FlatForest, leaves: bool) -> Array:
    """Return the sums [n_rows, width] of the leaves' values, or the `leaves` [n_rows, n_trees]."""
    card_forest = _send_forest(forest)
    n_rows = len(table.values)
    if card_of(table.values) is not None:
        return _vote_on_card(RawTable.of(table.values, table.kinds), n_rows, card_forest, leaves)

    width = len(forest.roots) if leaves else forest.values.shape[1]
    result = np.empty((n_rows, width), np.int64 if leaves else np.float64)
    for rows in slices(n_rows, HOST_CHUNK_BYTES // (row_bytes(table.values) + result[0].nbytes)):
        raw = RawTable.from_host(table.values[rows], table.kinds)
        result[rows] = _vote_on_card(raw, rows.stop - rows.start, card_forest, leaves).get()
    return result
