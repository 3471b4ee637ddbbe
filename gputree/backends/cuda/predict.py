"""Sends rows down a fitted tree."""

import cupy as cp
import numpy as np

from gputree.backends.arrays import card_of
from gputree.backends.cuda.launch import launch, thread_for_each, unused
from gputree.backends.cuda.transfer import RawTable, row_bytes, send_together
from gputree.backends.ranges import slices
from gputree.backends.records import Array, Routes, Starts, Table

THREADS = 256
#: At most this many bytes of a host table are on the card at once.
HOST_CHUNK_BYTES = 256 << 20


def _predict_on_card(
    raw: RawTable, n_rows: int, card_routes: Routes, starts: Starts | None
) -> Array:
    """As `predict`, for a table and routes that are on the card."""
    if starts is None:
        start_rows = unused(np.int64)
        nodes = cp.empty(n_rows, np.int64)
    else:
        start_rows, nodes = send_together(starts.rows, starts.nodes)
    launch(
        "predict",
        "predict",
        thread_for_each(len(nodes), THREADS),
        table=raw,
        routes=card_routes.nodes,
        levels=card_routes.levels,
        children=card_routes.children,
        start_rows=start_rows,
        has_starts=starts is not None,
        n_rows=len(nodes),
        nodes=nodes,
    )
    return nodes


def predict(table: Table, routes: Routes, starts: Starts | None) -> Array:
    """Return the node at which each row stops: all rows from the root, or those of `starts`."""
    card_routes = Routes(*send_together(*routes))
    if card_of(table.values) is not None:
        raw = RawTable.of(table.values, table.kinds)
        return _predict_on_card(raw, len(table.values), card_routes, starts)

    stops = np.empty(len(table.values if starts is None else starts.rows), np.int64)
    for span in slices(len(stops), HOST_CHUNK_BYTES // row_bytes(table.values)):
        if starts is None:
            values = table.values[span]
            chunk_starts = None
        else:
            values = table.values[starts.rows[span]]
            chunk_starts = Starts(np.arange(len(values)), starts.nodes[span])
        raw = RawTable.from_host(values, table.kinds)
        stops[span] = _predict_on_card(raw, len(values), card_routes, chunk_starts).get()
    return stops
