"""SHAP values by quadrature, as `numpy/shap.py` derives them."""

import cupy as cp
import numpy as np

from gputree.backends.arrays import card_of
from gputree.backends.cuda.launch import launch, thread_for_each
from gputree.backends.cuda.predict import HOST_CHUNK_BYTES
from gputree.backends.cuda.transfer import RawTable, row_bytes, send_together
from gputree.backends.ranges import slices
from gputree.backends.records import Array, ShapForest, Table

_THREADS = 128
#: A launch takes as many rows as have room for their paths in this many bytes.
_PATH_BYTES = 256 << 20


def _send_forest(forest: ShapForest) -> dict[str, Array]:
    """Return the kernel's arguments that describe the trees."""
    arrays = {
        "routes": forest.routes.nodes,
        "levels": forest.routes.levels,
        "children": forest.routes.children,
        "nodes": forest.nodes,
        "leaf_values": forest.values,
        "points": forest.points,
        "weights": forest.weights,
    }
    sizes = {
        "n_nodes": len(forest.nodes),
        "n_points": len(forest.points),
        "width": forest.values.shape[1],
    }
    return dict(zip(arrays, send_together(*arrays.values()), strict=True)) | sizes


def _shap_on_card(
    raw: RawTable, rows: slice, forest: ShapForest, card_forest: dict[str, Array]
) -> Array:
    """As `shap`, for some rows of a table that is on the card."""
    n_rows = rows.stop - rows.start
    width = forest.values.shape[1]
    n_threads = n_rows * width
    n_cols = len(raw.kinds)
    # Rows are the last axis, so that neighbouring threads use neighbouring addresses.
    totals = cp.zeros((width, n_cols, n_rows), np.float64)
    at_points = forest.n_depths, len(forest.points), n_threads
    launch(
        "shap",
        "shap",
        thread_for_each(n_threads, _THREADS),
        table=raw,
        **card_forest,
        first_row=rows.start,
        n_rows=n_rows,
        n_cols=n_cols,
        states=cp.empty((forest.n_depths, n_threads), np.int32),
        ways=cp.empty((forest.n_depths, n_threads), np.int32),
        products=cp.empty(at_points, np.float64),
        sums=cp.empty(at_points, np.float64),
        totals=totals,
    )
    return totals.T


def shap(table: Table, forest: ShapForest) -> Array:
    """Return the trees' summed SHAP values as [n_rows, n_cols, width], where the table is."""
    card_forest = _send_forest(forest)
    n_rows = len(table.values)
    n_cols = len(table.kinds)
    width = forest.values.shape[1]
    bytes_per_thread = 8 * (forest.n_depths * (1 + 2 * len(forest.points)) + n_cols)
    chunk_rows = _PATH_BYTES // (width * bytes_per_thread)

    if card_of(table.values) is not None:
        raw = RawTable.of(table.values, table.kinds)
        on_card = cp.empty((n_rows, n_cols, width), np.float64)
        for rows in slices(n_rows, chunk_rows):
            on_card[rows] = _shap_on_card(raw, rows, forest, card_forest)
        return on_card

    result = np.empty((n_rows, n_cols, width))
    for rows in slices(n_rows, min(chunk_rows, HOST_CHUNK_BYTES // row_bytes(table.values))):
        raw = RawTable.from_host(table.values[rows], table.kinds)
        whole_chunk = slice(0, rows.stop - rows.start)
        result[rows] = _shap_on_card(raw, whole_chunk, forest, card_forest).get()
    return result
