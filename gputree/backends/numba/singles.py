"""Sends many rows of a narrow table of float32 down a tree that cuts only at thresholds.

A block of rows is first turned into keys, in vector instructions: once with missing values above
all others, and once with them below. A step is then one comparison, with no case to tell apart.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.compiling import at, inline, kernel
from gputree.backends.numba.threads import Threads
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


def forks_of(table: Table, routes: Routes) -> Forks | None:
    """Return None where this way is not open, or would not repay its set-up."""
    (n_rows, n_cols), nodes = table.values.shape, routes.nodes
    if table.values.dtype != np.float32 or not table.values.flags.c_contiguous:
        return None
    if n_cols > _MOST_COLUMNS or n_rows < len(nodes) or len(routes.levels):
        return None
    to_left = nodes["missing"] == nodes["left"]
    if not (to_left | (nodes["missing"] == nodes["right"])).all():
        return None
    places, limits = nodes["column"] + to_left * _ROWS * n_cols, nodes["key"]
    fields = places, limits.clip(-_HIGHEST, _HIGHEST - 1), 4 * nodes["left"], 4 * nodes["right"]
    values = np.asarray(table.values).view(np.int32).reshape(-1)
    values.flags.writeable = False  # One compiled form serves both.
    return Forks(values, n_cols, np.stack(fields, axis=1, dtype=np.int32).reshape(-1))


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
                ends[at(first + item)], items[at(still)], heres[at(still)] = node >> 2, item, node
                still += nodes[at(node + 2)] != node
            count = still


def descend(context: Threads, forks: Forks) -> np.ndarray:
    ends = np.empty(len(forks.values) // forks.n_cols, np.int64)

    def task(span: slice) -> None:
        keys, moving = np.empty(2 * _ROWS * forks.n_cols, np.int32), np.empty(2 * _ROWS, np.int64)
        _descend(forks, span.start, span.stop, keys, moving, ends)

    context.over_range(task, len(ends), 25)
    return ends
