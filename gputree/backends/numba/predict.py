"""Sends rows down a fitted tree."""

import numpy as np

from gputree.backends.numba.compiling import at, kernel, signed
from gputree.backends.numba.keys import Raw, find, is_missing, raw_of, read_key
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Routes, Starts, Table

#: Rows that step down together, so that their reads overlap instead of waiting for each other.
_ABREAST = 64


@kernel
def _predict(
    raw: Raw,
    routes: Routes,
    rows: np.ndarray,
    start: int,
    stop: int,
    moving: np.ndarray,
    ends: np.ndarray,
) -> None:
    for first in range(start, stop, _ABREAST):
        count = min(_ABREAST, stop - first)
        for index in range(count):
            moving[index] = first + index
        while count:
            still = 0
            for item in moving[:count]:
                here = ends[at(item)]
                route = routes.nodes[at(here)]
                key = read_key(raw, rows[at(item)] if len(rows) else item, signed(route.column))
                child = route.right + ((route.left - route.right) & -signed(key <= route.key))
                if route.set_size:
                    place = at(
                        find(routes.levels, signed(route.set_start), signed(route.set_size), key)
                    )
                    child = routes.children[place] if routes.levels[place] == key else route.missing
                if is_missing(key, raw.kinds[at(route.column)]):
                    child = route.missing
                ends[at(item)], moving[at(still)] = child, item
                still += child != here
            count = still


def predict(context: Threads, table: Table, routes: Routes, starts: Starts | None) -> np.ndarray:
    raw, rows = raw_of(table), np.empty(0, np.int64) if starts is None else starts.rows
    ends = np.zeros(len(table.values), np.int64) if starts is None else starts.nodes.copy()

    def task(span: slice) -> None:
        _predict(raw, routes, rows, span.start, span.stop, np.empty(_ABREAST, np.int64), ends)

    context.over_range(task, len(ends), 60)
    return ends
