"""Sends rows down a fitted tree, a depth at a time."""

import numpy as np

from gputree.backends.keys import is_missing, read_keys
from gputree.backends.numpy.encode import MAX_CHUNK
from gputree.backends.records import Table
from gputree.backends.work import slices


def predict(context: None, table: Table, routes: np.ndarray) -> np.ndarray:
    leaves = np.zeros(len(table.values), np.int64)
    for span in slices(len(leaves), MAX_CHUNK):
        rows = np.arange(span.start, span.stop)
        while len(rows):
            here = leaves[rows]
            route = routes.take(here)
            keys = read_keys(table, rows, route["column"])
            child = np.where(keys <= route["key"], route["left"], route["right"])
            missing = is_missing(keys, table.kinds[route["column"]])
            leaves[rows] = child = np.where(missing, route["missing"], child)
            rows = rows[child != here]
    return leaves
