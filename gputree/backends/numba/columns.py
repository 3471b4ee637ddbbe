"""Reads a batch's lists of columns."""

from gputree.backends.numba.annotations import Int64s
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.records import NO_COLUMN, NodeBatch


@inline
def up_to_padding(columns: Int64s) -> Int64s:
    """Return a list without its padding. One that has any is read only up to the first."""
    if not len(columns) or columns[unsigned(len(columns) - 1)] != NO_COLUMN:
        return columns
    count = 0
    while columns[unsigned(count)] != NO_COLUMN:
        count += 1
    return columns[:count]


@inline
def columns_of(batch: NodeBatch, index: int) -> Int64s:
    """Return the columns that a node of the batch may be cut by."""
    return up_to_padding(batch.columns[unsigned(min(index, len(batch.columns) - 1))])


@inline
def end_list(columns: Int64s, count: int) -> None:
    """Make `up_to_padding` stop after `count` columns, without padding all the rest."""
    if count < len(columns):
        columns[unsigned(count)] = NO_COLUMN
        columns[unsigned(len(columns) - 1)] = NO_COLUMN
