"""Replaces the codes of a small node's entries by the ranks of their values within the node.

A rank is 1 plus the number of lower values, so equal values share one, and it fits a byte. Ranks
move with the entries as codes do, so no descendant reads a raw value in order to sort again.
A column is ranked when it is first searched, so that a forest ranks only those that it draws.
"""

from typing import NamedTuple

import numpy as np

from gputree.backends.keys import F32
from gputree.backends.numba.annotations import Int32s, Int64s, Node, Uint8s
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.entries import Codes
from gputree.backends.numba.intrinsics import COUNT_BELOW_WIDTH, count_below
from gputree.backends.numba.keys import RawTable, read_column
from gputree.backends.records import MAX_BINS, MISSING_CODE
from gputree.backends.records.table import MAX_KEY

_MAX_INT32 = 2**31 - 1


class RankScratch(NamedTuple):
    """One column of one node, padded to whole vectors with keys that are below no other."""

    keys: Int64s
    narrow_keys: Int32s  #: those of float32, of which a vector instruction compares twice as many

    @classmethod
    def new(cls) -> "RankScratch":
        size = MAX_BINS + COUNT_BELOW_WIDTH
        return cls(np.empty(size, np.int64), np.empty(size, np.int32))


@inline
def _write_ranks(codes: Codes, node: Node, column: int, keys: Int32s | Int64s) -> None:
    """Count the lower keys of each: quadratic, but in vector instructions and with no branches."""
    size = node.size
    first_place = node.start * codes.stride + column
    for index in range(size):
        rank = 1
        for first in range(0, size, COUNT_BELOW_WIDTH):
            rank += count_below(keys, first, keys[index])
        place = unsigned(first_place + index * codes.stride)
        codes.flat[place] = MISSING_CODE if codes.flat[place] == MISSING_CODE else rank


@inline
def holds_ranks(ranked: Uint8s, node: Node, column: int) -> bool:
    return (ranked[unsigned(node.start), unsigned(column >> 3)] >> (column & 7)) & 1 == 1


@inline
def rank_column(
    raw: RawTable,
    codes: Codes,
    rows: Int32s,
    ranked: Uint8s,
    node: Node,
    column: int,
    scratch: RankScratch,
) -> None:
    """Put ranks in one column of a node of at most MAX_BINS entries."""
    size = node.size
    for entry in range(node.start, node.start + size):
        ranked[unsigned(entry), unsigned(column >> 3)] |= 1 << (column & 7)

    keys, narrow_keys = scratch
    read_column(raw, rows[node.start :], column, keys[:size])
    if raw.kinds[column] == F32:
        for index in range(size):
            narrow_keys[index] = min(keys[index], _MAX_INT32)  # Lowers only MISSING_KEY.
        for index in range(size, size + COUNT_BELOW_WIDTH):
            narrow_keys[unsigned(index)] = _MAX_INT32
        _write_ranks(codes, node, column, narrow_keys)
    else:
        for index in range(size, size + COUNT_BELOW_WIDTH):
            keys[unsigned(index)] = MAX_KEY
        _write_ranks(codes, node, column, keys)
