"""Sends many rows of a narrow table of float32 down a tree that has only thresholds.

A block of rows is first turned into int32 keys, in vector instructions, and twice: once with
missing values above all others, and once with them below. A node reads the copy in which they go
its way. A step is then one comparison, with no case to tell apart.
"""

import numpy as np

from gputree.backends.numba.annotations import Int32s, Int64s, Records
from gputree.backends.numba.compiler import inline, kernel, unsigned
from gputree.backends.numba.keys import INFINITY_32, MAGNITUDE_32
from gputree.backends.records import Routes, Table

#: The rows in a block. They step down together, so that their reads overlap.
_BLOCK_ROWS = 64
#: The steps that all of a block's rows take before those that have arrived are dropped.
_STEPS_PER_ROUND = 4
#: In a wider table, most keys would never be read.
_MAX_COLUMNS = 64
#: The key of missing values in the first copy. In the second it is negated.
_MISSING_KEY_32 = 2**31 - 1

# A *compact tree* is a flat array with these int32s for each node. Its links are offsets into that
# array, which spares each step a multiplication. A leaf links to itself.
_KEY_OFFSET = 0  # Where the key to compare is, from the start of its row in the first copy.
_THRESHOLD = 1
_LEFT = 2
_RIGHT = 3
_NODE_SIZE = 4


def suits_table(table: Table, routes: Routes) -> bool:
    """Say whether the table is narrow, of float32 and by rows, and no split lists levels."""
    values = table.values
    if not isinstance(values, np.ndarray):
        return False
    is_narrow = values.shape[1] <= _MAX_COLUMNS and values.flags.c_contiguous
    return is_narrow and values.dtype == np.float32 and not len(routes.levels)


def suits_tree(table: Table, routes: Routes) -> bool:
    """Say whether one tree can be walked this way, and has rows enough to repay the set-up."""
    nodes = routes.nodes
    if len(table.values) < len(nodes) or not suits_table(table, routes):
        return False
    missing_take_a_side = (nodes["missing"] == nodes["left"]) | (nodes["missing"] == nodes["right"])
    return bool(missing_take_a_side.all())


@inline
def _compact_link(link: int, n_routes: int, first_route: int, first_leaf: int) -> int:
    if link >= 0:
        return _NODE_SIZE * (link - first_route)
    return _NODE_SIZE * (n_routes + ~link - first_leaf)


@kernel
def _fill_compact_tree(
    routes: Records, n_cols: int, first_route: int, first_leaf: int, tree: Int32s
) -> None:
    n_routes = len(routes)
    for index in range(n_routes):
        route = routes[index]
        node = _NODE_SIZE * index
        copy_offset = _BLOCK_ROWS * n_cols if route.missing == route.left else 0
        tree[node + _KEY_OFFSET] = copy_offset + route.column
        tree[node + _THRESHOLD] = max(min(route.key, _MISSING_KEY_32 - 1), -_MISSING_KEY_32)
        tree[node + _LEFT] = _compact_link(route.left, n_routes, first_route, first_leaf)
        tree[node + _RIGHT] = _compact_link(route.right, n_routes, first_route, first_leaf)
    for leaf in range(_NODE_SIZE * n_routes, len(tree), _NODE_SIZE):
        tree[leaf + _KEY_OFFSET] = 0
        tree[leaf + _THRESHOLD] = 0
        tree[leaf + _LEFT] = leaf
        tree[leaf + _RIGHT] = leaf


def compact_tree(
    table: Table, routes: np.ndarray, n_nodes: int, first_route: int = 0, first_leaf: int = 0
) -> np.ndarray:
    """Return the compact tree of some ROUTE records, for tables of this width.

    A forest's tree has routes that are numbered from `first_route`, and leaves without routes that
    are numbered from `first_leaf`. Those come after the routes, to make up `n_nodes`.
    """
    tree = np.empty(_NODE_SIZE * n_nodes, np.int32)
    _fill_compact_tree(routes, table.values.shape[1], first_route, first_leaf, tree)
    return tree


@inline
def _fill_keys(bits: Int32s, missing_high: Int32s, missing_low: Int32s) -> None:
    """Every result is narrowed to 32 bits, or the vectors would hold half as many."""
    for index in range(len(bits)):
        sign = np.int32(bits[index] >> 31)
        magnitude = np.int32(bits[index] & MAGNITUDE_32)
        key = np.int32((magnitude ^ sign) - sign)
        is_nan = magnitude > INFINITY_32
        missing_high[index] = np.int32(_MISSING_KEY_32) if is_nan else key
        missing_low[index] = np.int32(-_MISSING_KEY_32) if is_nan else key


@kernel
def _descend(
    bits: Int32s, n_cols: int, tree: Int32s, keys: Int32s, moving: Int64s, stops: Int64s
) -> None:
    """Fill `stops` [n_rows] from the flat `bits` of as many rows."""
    moving_rows = moving[0]  # Counted from the start of the block.
    moving_nodes = moving[1]
    for first in range(0, len(stops), _BLOCK_ROWS):
        n_moving = min(_BLOCK_ROWS, len(stops) - first)
        block = bits[first * n_cols : (first + n_moving) * n_cols]
        _fill_keys(block, keys, keys[_BLOCK_ROWS * n_cols :])
        for row in range(n_moving):
            moving_rows[row] = row
            moving_nodes[row] = 0

        while n_moving:
            for _ in range(_STEPS_PER_ROUND):
                for index in range(n_moving):
                    node = unsigned(moving_nodes[index])
                    key_offset = tree[node + unsigned(_KEY_OFFSET)]
                    key = keys[unsigned(moving_rows[index] * n_cols + key_offset)]
                    # The comparison picks the link, since a branch on it would be a guess.
                    goes_right = key > tree[node + unsigned(_THRESHOLD)]
                    moving_nodes[index] = tree[node + unsigned(_LEFT + goes_right)]
            n_kept = 0
            for index in range(n_moving):  # Always copied, but kept only if not at a leaf.
                row = moving_rows[index]
                reached = moving_nodes[index]
                stops[unsigned(first + row)] = unsigned(reached) // unsigned(_NODE_SIZE)
                moving_rows[unsigned(n_kept)] = row
                moving_nodes[unsigned(n_kept)] = reached
                n_kept += tree[unsigned(reached + _LEFT)] != reached
            n_moving = n_kept


def descend(table: Table, tree: np.ndarray, rows: slice, stops: np.ndarray) -> None:
    """Fill `stops` with the node of a compact tree at which each of `rows` stops."""
    n_cols = table.values.shape[1]
    bits = np.asarray(table.values)[rows].view(np.int32).reshape(-1)
    bits.flags.writeable = False  # So that read-only tables need no kernel of their own.
    keys = np.empty(2 * _BLOCK_ROWS * n_cols, np.int32)
    moving = np.empty((2, _BLOCK_ROWS), np.int64)
    _descend(bits, n_cols, tree, keys, moving, stops)
