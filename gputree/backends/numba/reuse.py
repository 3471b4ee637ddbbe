"""What it takes for one buffer of entries to serve tree after tree. See `InPlaceStages`."""

import numpy as np

from gputree.backends.numba.annotations import Int32s, Int64s, Uint8s
from gputree.backends.numba.compiler import kernel, unsigned
from gputree.backends.numba.entries import Codes, Entries, code_of
from gputree.backends.numba.keys import RawTable, find, read_key
from gputree.backends.records import MISSING_CODE


@kernel
def _mark_leaves(rows: Int32s, leaves: Int64s, sizes: Int64s, nodes: Int64s) -> None:
    start = 0
    for index in range(len(leaves)):
        leaf = leaves[index]
        for row in rows[start : start + sizes[index]]:
            nodes[unsigned(row)] = leaf
        start += sizes[index]


def mark_leaves(entries: Entries, leaves: np.ndarray, sizes: np.ndarray, nodes: np.ndarray) -> None:
    """See `InPlaceStages.mark_leaves`."""
    # One thread does it all. Neighbouring rows lie in different leaves, so two would fight for
    # every cache line of `nodes`.
    _mark_leaves(entries.rows, leaves, sizes, nodes)


@kernel
def _restore_codes(
    raw: RawTable, edges: Int64s, codes: Codes, rows: Int32s, ranked: Uint8s, entries: Int64s
) -> None:
    for entry in entries:
        for column in range(len(edges)):
            is_rank = (ranked[entry, column >> 3] >> (column & 7)) & 1
            if is_rank and code_of(codes, entry, column) != MISSING_CODE:
                key = read_key(raw, rows[entry], column)
                code = find(edges[column], 1, edges.shape[1] - 1, key)
                codes.flat[unsigned(entry * codes.stride + column)] = code
        ranked[entry].fill(0)


def restore_codes(entries: Entries) -> None:
    """Put codes back where small nodes have left ranks, see `ranks.py`."""
    if entries.bins.exact and entries.codes.stride:
        flagged = np.flatnonzero(entries.ranked != 0) // entries.ranked.shape[1]
        _restore_codes(
            entries.raw,
            entries.bins.edges,
            entries.codes,
            entries.rows,
            entries.ranked,
            flagged[np.diff(flagged, prepend=-1) > 0],
        )
