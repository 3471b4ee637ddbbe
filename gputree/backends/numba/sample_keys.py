"""Reads the keys of a sample of rows, from which bins are chosen."""

import numpy as np

from gputree.backends.numba.annotations import Int64s
from gputree.backends.numba.compiler import kernel
from gputree.backends.numba.keys import RawTable, prefetch_rows, raw_table, read_any_column
from gputree.backends.numba.threads import Threads
from gputree.backends.records import Table

#: Rows that are read column by column, while the next so many are on their way to the cache.
_BLOCK_ROWS = 64


@kernel
def _sample_keys(raw: RawTable, rows: Int64s, start: int, stop: int, keys: Int64s) -> None:
    """Fill `keys` [n_cols, len(rows)] for `rows[start:stop]`."""
    for block_start in range(start, stop, _BLOCK_ROWS):
        block_stop = min(block_start + _BLOCK_ROWS, stop)
        prefetch_rows(raw, rows[block_stop : block_stop + _BLOCK_ROWS])
        block = rows[block_start:block_stop]
        for column in range(len(keys)):
            read_any_column(raw, block, column, keys[column][block_start:block_stop])


def sample_keys(threads: Threads, table: Table, rows: np.ndarray) -> np.ndarray:
    """Return the keys of `rows` as [n_cols, len(rows)]."""
    n_cols = len(table.kinds)
    keys = np.empty((n_cols, len(rows)), np.int64)
    raw = raw_table(table)
    rows = rows.astype(np.int64)

    def task(span: slice) -> None:
        _sample_keys(raw, rows, span.start, span.stop, keys)

    threads.over_range(task, len(rows), cost=50 + 2 * n_cols)
    return keys
