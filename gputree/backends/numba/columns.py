"""Reads a batch's lists of columns."""

from gputree.backends.numba.annotations import Int64s
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.records import NO_COLUMN, NodeBatch


@inline
def count_listed(columns: Int64s) -> int:
    """Return a list's length without its padding. If it ends in any, the first is looked for."""
    if not len(columns) or columns[unsigned(len(columns) - 1)] != NO_COLUMN:
        return len(columns)
    count = 0
    while columns[unsigned(count)] != NO_COLUMN:
        count += 1
    return count


@inline
def own_columns(batch: NodeBatch, index: int) -> tuple[int, slice]:
    """Return where `batch.columns` lists a node's. Kernels cannot return views."""
    row = min(index, len(batch.columns) - 1)
    return row, slice(0, count_listed(batch.columns[row]))


@inline
def end_list(columns: Int64s, count: int) -> None:
    """Make `count_listed` stop after `count` columns, without padding all the rest."""
    if count < len(columns):
        columns[unsigned(count)] = NO_COLUMN
        columns[unsigned(len(columns) - 1)] = NO_COLUMN
