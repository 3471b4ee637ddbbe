"""The keys of some rows, from which bins are chosen."""

import numpy as np

from gputree.backends.numba.compiling import kernel
from gputree.backends.numba.keys import Raw, prefetch_rows, raw_of, read_column
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Table

_ROWS = 64


@kernel
def _sample(raw: Raw, rows: np.ndarray, first: int, keys: np.ndarray) -> None:
    for start in range(0, len(rows), _ROWS):
        some = rows[start : start + _ROWS]
        prefetch_rows(raw, rows[start + _ROWS : start + 2 * _ROWS])
        for column in range(len(keys)):
            read_column(raw, some, column, keys[column][first + start : first + start + len(some)])


def sample_keys(context: Threads, table: Table, rows: np.ndarray) -> np.ndarray:
    keys = np.empty((len(table.kinds), len(rows)), np.int64)
    raw, rows = raw_of(table), rows.astype(np.int64)
    context.over_range(
        lambda s: _sample(raw, rows[s], s.start, keys), len(rows), 50 + 2 * len(keys)
    )
    return keys
