"""Copies entries to the branches of multiway splits."""

import numpy as np

from gputree.backends.numba.compiling import at, inline, kernel
from gputree.backends.numba.entries import Data, Entries
from gputree.backends.numba.keys import find, is_missing, read_key
from gputree.backends.records import LEAST_WEIGHT


@inline
def _copy(data: Data, entry: int, cursors: np.ndarray, child: int, share: float) -> None:
    if child >= 0:
        target = cursors[at(child)]
        cursors[at(child)] = target + 1
        data.rows[at(target)], data.targets[at(target)] = (
            data.rows[at(entry)],
            data.targets[at(entry)],
        )
        if len(data.weights):
            data.weights[at(target)] = max(data.weights[at(entry)] * share, LEAST_WEIGHT)


@kernel
def _fan_out(
    data: Data,
    nodes: np.ndarray,
    cuts: np.ndarray,
    keys: np.ndarray,
    children: np.ndarray,
    shares: np.ndarray,
    cursors: np.ndarray,
) -> None:
    for index, node in enumerate(nodes):
        cut = cuts[index]
        column, first, count, kind = (
            cut.column,
            cut.set_start,
            cut.set_size,
            data.raw.kinds[cut.column],
        )
        for entry in range(node.start, node.start + node.size):
            key = read_key(data.raw, data.rows[at(entry)], column)
            if is_missing(key, kind) and cut.missing_left:
                for branch in range(first, first + count):
                    _copy(data, entry, cursors, children[at(branch)], shares[at(branch)])
            else:
                _copy(data, entry, cursors, children[at(find(keys, first, count, key))], 1.0)


def fan_out(
    entries: Entries, nodes: np.ndarray, cuts: np.ndarray, branches: np.ndarray, starts: np.ndarray
) -> None:
    lists = *(branches[name].copy() for name in ("key", "child", "share")), starts.copy()
    entries.threads.run(
        lambda span: _fan_out(entries.data, nodes[span], cuts[span], *lists), 8 * nodes["size"] + 20
    )
