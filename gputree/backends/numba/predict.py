"""Sends rows down a fitted tree."""

import numpy as np

from gputree.backends.keys import F32
from gputree.backends.numba.compiling import at, inline, kernel, signed
from gputree.backends.numba.keys import Raw, find, is_missing, key_at, raw_of
from gputree.backends.numba.singles import descend, forks_of
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Routes, Starts, Table

#: Rows that step down together, so that their reads overlap instead of waiting for each other.
ABREAST = 64


@inline
def step(raw: Raw, routes: Routes, row: int, here: int, singles: bool) -> int:
    """Return where a row goes from the node `here`. `singles`: whether all columns are float32."""
    route = routes.nodes[at(here)]
    kind = F32 if singles else raw.kinds[at(route.column)]
    key = key_at(raw.address + row * raw.row_stride + route.column * raw.column_stride, kind)
    child = route.right + ((route.left - route.right) & -signed(key <= route.key))
    if not singles and route.set_size:
        place = at(find(routes.levels, signed(route.set_start), signed(route.set_size), key))
        child = routes.children[place] if routes.levels[place] == key else route.missing
    return route.missing if is_missing(key, kind) else child


@inline
def _walk(
    raw: Raw, routes: Routes, rows: np.ndarray, moving: np.ndarray, ends: np.ndarray, singles: bool
) -> None:
    count = len(moving)
    while count:
        still = 0
        for item in moving[:count]:
            here = ends[at(item)]
            child = step(raw, routes, rows[at(item)] if len(rows) else item, here, singles)
            ends[at(item)], moving[at(still)] = child, item
            still += child != here
        count = still


@kernel
def _predict(
    raw: Raw,
    singles: bool,
    routes: Routes,
    rows: np.ndarray,
    start: int,
    stop: int,
    moving: np.ndarray,
    ends: np.ndarray,
) -> None:
    for first in range(start, stop, ABREAST):
        items = moving[: min(ABREAST, stop - first)]
        for index in range(len(items)):
            items[index] = first + index
        if singles:
            _walk(raw, routes, rows, items, ends, True)
        else:
            _walk(raw, routes, rows, items, ends, False)


def predict(context: Threads, table: Table, routes: Routes, starts: Starts | None) -> np.ndarray:
    if starts is None and (forks := forks_of(table, routes)):
        ends = np.empty(len(table.values), np.int64)
        context.over_range(lambda rows: descend(forks, rows, ends[rows]), len(ends), 25)
        return ends
    raw, rows = raw_of(table), np.empty(0, np.int64) if starts is None else starts.rows
    ends = np.zeros(len(table.values), np.int64) if starts is None else starts.nodes.copy()
    singles = bool((table.kinds == F32).all())

    def task(span: slice) -> None:
        _predict(
            raw, singles, routes, rows, span.start, span.stop, np.empty(ABREAST, np.int64), ends
        )

    context.over_range(task, len(ends), 60)
    return ends
