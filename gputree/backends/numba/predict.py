"""Sends rows down a fitted tree."""

import numpy as np

from gputree.backends.numba.compiling import at, kernel, signed
from gputree.backends.numba.keys import Raw, is_missing, raw_of, read_key
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Table

#: Rows that step down together, so that their reads overlap instead of waiting for each other.
_ABREAST = 64
_BLOCK = 64 * _ABREAST


@kernel
def _predict(
    raw: Raw, routes: np.ndarray, start: int, stop: int, moving: np.ndarray, leaves: np.ndarray
) -> None:
    for first in range(start, stop, _ABREAST):
        count = min(_ABREAST, stop - first)
        for index in range(count):
            moving[index], leaves[first + index] = first + index, 0
        while count:
            still = 0
            for row in moving[:count]:
                here = leaves[at(row)]
                route = routes[at(here)]
                key = read_key(raw, row, signed(route.column))
                child = route.right + ((route.left - route.right) & -signed(key <= route.key))
                if is_missing(key, raw.kinds[at(route.column)]):
                    child = route.missing
                leaves[at(row)], moving[at(still)] = child, row
                still += child != here
            count = still


def predict(context: Threads, table: Table, routes: np.ndarray) -> np.ndarray:
    raw, leaves = raw_of(table), np.empty(len(table.values), np.int64)

    def task(span: slice) -> None:
        stop = min(span.stop * _BLOCK, len(leaves))
        _predict(raw, routes, span.start * _BLOCK, stop, np.empty(_ABREAST, np.int64), leaves)

    context.run(task, np.full(-(-len(leaves) // _BLOCK), 60 * _BLOCK))
    return leaves
