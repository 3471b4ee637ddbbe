"""Sends rows down a fitted tree. `predict_float32.py` is a quicker way for the commonest tables."""

import numpy as np

from gputree.backends.keys import F32
from gputree.backends.numba import predict_float32
from gputree.backends.numba.annotations import Int64s
from gputree.backends.numba.compiler import inline, kernel, signed, unsigned
from gputree.backends.numba.keys import (
    RawTable,
    find,
    is_missing,
    is_sparse,
    key_at,
    raw_table,
    sparse_key,
)
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Routes, Starts, Table

#: Rows that step down together, so that their reads overlap instead of waiting for each other.
BLOCK_ROWS = 64


def is_all_float32(table: Table) -> bool:
    """Say whether a table has only float32, and therefore no categories, and is dense."""
    return isinstance(table.values, np.ndarray) and bool((table.kinds == F32).all())


@inline
def next_node(raw: RawTable, routes: Routes, row: int, node: int, all_float32: bool) -> int:
    """Return where a row goes from a node. A constant `all_float32` removes most branches."""
    route = routes.nodes[unsigned(node)]
    kind = F32 if all_float32 else raw.kinds[unsigned(route.column)]
    if not all_float32 and is_sparse(raw):
        key = sparse_key(raw, row, route.column)
    else:
        key = key_at(raw.address + row * raw.row_stride + route.column * raw.column_stride, kind)
    left_mask = -signed(key <= route.key)  # All bits or none, since a branch would be a guess.
    child = route.right + ((route.left - route.right) & left_mask)
    if not all_float32 and route.n_levels:
        place = find(routes.levels, signed(route.first_level), signed(route.n_levels), key)
        is_listed = routes.levels[unsigned(place)] == key
        child = routes.children[unsigned(place)] if is_listed else route.missing
    return route.missing if is_missing(key, kind) else child


@inline
def _walk(
    raw: RawTable, routes: Routes, rows: Int64s, moving: Int64s, nodes: Int64s, all_float32: bool
) -> None:
    """Advance the elements of `nodes` that `moving` lists until they stop."""
    n_moving = len(moving)
    while n_moving:
        n_kept = 0
        for item in moving[:n_moving]:  # Always copied, but kept only if it has moved.
            row = rows[unsigned(item)] if len(rows) else item
            node = nodes[unsigned(item)]
            child = next_node(raw, routes, row, node, all_float32)
            nodes[unsigned(item)] = child
            moving[unsigned(n_kept)] = item
            n_kept += child != node
        n_moving = n_kept


@kernel
def _predict(
    raw: RawTable,
    all_float32: bool,
    routes: Routes,
    rows: Int64s,
    start: int,
    stop: int,
    scratch: Int64s,
    nodes: Int64s,
) -> None:
    """Advance `nodes[start:stop]` to where their `rows` stop. Empty `rows` stand for all rows."""
    for first in range(start, stop, BLOCK_ROWS):
        moving = scratch[: min(BLOCK_ROWS, stop - first)]
        for index in range(len(moving)):
            moving[index] = first + index
        if all_float32:
            _walk(raw, routes, rows, moving, nodes, True)
        else:
            _walk(raw, routes, rows, moving, nodes, False)


def _predict_float32(threads: Threads, table: Table, routes: Routes) -> np.ndarray:
    tree = predict_float32.compact_tree(table, routes.nodes, len(routes.nodes))
    nodes = np.empty(len(table.values), np.int64)

    def task(rows: slice) -> None:
        predict_float32.descend(table, tree, rows, nodes[rows])

    threads.over_range(task, len(nodes), cost=25)
    return nodes


def predict(threads: Threads, table: Table, routes: Routes, starts: Starts | None) -> np.ndarray:
    """Return the node at which each row stops."""
    if starts is not None:
        rows = starts.rows
        nodes = starts.nodes.copy()
    elif predict_float32.suits_tree(table, routes):
        return _predict_float32(threads, table, routes)
    else:
        rows = np.empty(0, np.int64)
        nodes = np.zeros(len(table.values), np.int64)
    raw = raw_table(table)
    all_float32 = is_all_float32(table)

    def task(span: slice) -> None:
        scratch = np.empty(BLOCK_ROWS, np.int64)
        _predict(raw, all_float32, routes, rows, span.start, span.stop, scratch, nodes)

    threads.over_range(task, len(nodes), cost=60)
    return nodes
