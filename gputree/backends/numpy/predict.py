"""Sends rows down a fitted tree, a depth at a time."""

import numpy as np

from gputree.backends.keys import find, is_missing, read_keys
from gputree.backends.numpy.entries import MAX_CHUNK
from gputree.backends.records import Routes, Starts, Table
from gputree.backends.work import slices


def step(table: Table, routes: Routes, rows: np.ndarray, here: np.ndarray) -> np.ndarray:
    """Return where each of `rows` goes from the node `here`."""
    route = routes.nodes.take(here)
    keys = read_keys(table, rows, route["column"])
    child = np.where(keys <= route["key"], route["left"], route["right"])
    if len(named := np.flatnonzero(route["set_size"])):
        at = find(routes.levels, route["set_start"][named], route["set_size"][named], keys[named])
        listed = routes.levels[at] == keys[named]
        child[named] = np.where(listed, routes.children[at], route["missing"][named])
    return np.where(is_missing(keys, table.kinds[route["column"]]), route["missing"], child)


def predict(context: None, table: Table, routes: Routes, starts: Starts | None) -> np.ndarray:
    ends = np.zeros(len(table.values), np.int64) if starts is None else starts.nodes.copy()
    for span in slices(len(ends), MAX_CHUNK):
        moving = np.arange(span.start, span.stop)
        while len(moving):
            here = ends[moving]
            rows = moving if starts is None else starts.rows[moving]
            ends[moving] = child = step(table, routes, rows, here)
            moving = moving[child != here]
    return ends
