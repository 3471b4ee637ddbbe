"""The keys of some rows, from which bins are chosen."""

import numpy as np

from gputree.backends.numba.compiling import kernel
from gputree.backends.numba.entries import TILE
from gputree.backends.numba.keys import Raw, raw_of, read_column
from gputree.backends.records import Table


@kernel
def _sample(raw: Raw, rows: np.ndarray, keys: np.ndarray) -> None:
    for start in range(0, len(rows), TILE):
        for column in range(len(keys)):
            read_column(raw, rows[start:], column, keys[column][start : start + TILE])


def sample_keys(table: Table, rows: np.ndarray) -> np.ndarray:
    keys = np.empty((len(table.kinds), len(rows)), np.int64)
    _sample(raw_of(table), rows.astype(np.int64), keys)
    return keys
