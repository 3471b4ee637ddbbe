"""Sends many rows of a narrow table of float32 down a tree that cuts only at thresholds.

A block of rows is first turned into keys, in vector instructions: once with missing values above
all others, and once with them below. A step is then one comparison, with no case to tell apart.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.compiling import at, inline, kernel
from gputree.backends.records import Routes, Table

#: Rows in a block, and the steps that each takes before those that have arrived are dropped.
_ROWS, _STEPS = 64, 4
#: In a wider table, most keys would never be read.
_MOST_COLUMNS = 64
_HIGHEST, _INFINITY = 2**31 - 1, 0x7F800000


class Forks(NamedTuple):
    values: np.ndarray  #: the table's bits, flat
    n_cols: int
    nodes: np.ndarray  #: [n_nodes * 4] int32: a key's place, its limit, and the children's places


def suits(table: Table, routes: Routes) -> bool:
    values = table.values
    narrow = values.shape[1] <= _MOST_COLUMNS and values.flags.c_contiguous
    return narrow and values.dtype == np.float32 and not len(routes.levels)


def blank_forks(table: Table, n_nodes: int) -> Forks:
    values = np.asarray(table.values).view(np.int32).reshape(-1)
    values.flags.writeable = False  # One compiled form serves both.
    return Forks(values, table.values.shape[1], np.empty(4 * n_nodes, np.int32))


@kernel
def lay_out(forks: Forks, routes: np.ndarray, first: int, first_leaf: int) -> None:
    """Fill in a tree whose routes are numbered from `first`. Leaves that have none come last."""
    nodes = forks.nodes
    for index, route in enumerate(routes):
        nodes[4 * index] = route.column + (route.missing == route.left) * _ROWS * forks.n_cols
        nodes[4 * index + 1] = max(min(route.key, _HIGHEST - 1), -_HIGHEST)
        for side, link in enumerate((route.left, route.right)):
            place = link - first if link >= 0 else ~link - first_leaf + len(routes)
            nodes[4 * index + 2 + side] = 4 * place
    for leaf in range(4 * len(routes), len(nodes), 4):
        nodes[leaf], nodes[leaf + 1], nodes[leaf + 2], nodes[leaf + 3] = 0, 0, leaf, leaf


def forks_of(table: Table, routes: Routes) -> Forks | None:
    """Return None where this way is not open, or would not repay its set-up."""
    nodes = routes.nodes
    if len(table.values) < len(nodes) or not suits(table, routes):
        return None
    if not ((nodes["missing"] == nodes["left"]) | (nodes["missing"] == nodes["right"])).all():
        return None
    lay_out(forks := blank_forks(table, len(nodes)), nodes, 0, 0)
    return forks


@inline
def _fill(values: np.ndarray, high: np.ndarray, low: np.ndarray) -> None:
    for index in range(len(values)):
        sign, magnitude = np.int32(values[index] >> 31), np.int32(values[index] & _HIGHEST)
        key = np.int32((magnitude ^ sign) - sign)
        high[index] = np.int32(_HIGHEST) if magnitude > _INFINITY else key
        low[index] = np.int32(-_HIGHEST) if magnitude > _INFINITY else key


@kernel
def _descend(
    forks: Forks, start: int, stop: int, keys: np.ndarray, moving: np.ndarray, ends: np.ndarray
) -> None:
    nodes, n_cols, items, heres = forks.nodes, forks.n_cols, moving[:_ROWS], moving[_ROWS:]
    for first in range(start, stop, _ROWS):
        count = min(_ROWS, stop - first)
        _fill(forks.values[first * n_cols : (first + count) * n_cols], keys, keys[_ROWS * n_cols :])
        for item in range(count):
            items[item], heres[item] = item, 0
        while count:
            for _ in range(_STEPS):  # Rows step abreast, so that their reads overlap.
                for index in range(count):
                    here = at(heres[index])
                    key = keys[at(items[index] * n_cols + nodes[here])]
                    heres[index] = nodes[here + at(2 + (key > nodes[here + at(1)]))]
            still = 0
            for index in range(count):
                item, node = items[index], heres[index]
                ends[at(first - start + item)], items[at(still)], heres[at(still)] = (
                    node >> 2,
                    item,
                    node,
                )
                still += nodes[at(node + 2)] != node
            count = still


def descend(forks: Forks, rows: slice, ends: np.ndarray) -> None:
    """Fill `ends` with the node at which each of `rows` stops."""
    keys, moving = np.empty(2 * _ROWS * forks.n_cols, np.int32), np.empty(2 * _ROWS, np.int64)
    _descend(forks, rows.start, rows.stop, keys, moving, ends)
