"""Collects the entries of candidate bins, with their keys and codes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Int32s, Int64s, Records, Uint8s, Uint16s, Uint32s
from gputree.backends.numba.compiler import kernel, signed, unsigned
from gputree.backends.numba.entries import PIECE_SIZE, TILE_SIZE, Codes, Entries, code_of
from gputree.backends.numba.intrinsics import atomic_add, prefetch
from gputree.backends.numba.keys import RawTable, read_column
from gputree.backends.numba.linking import KernelCall
from gputree.backends.ranges import range_views
from gputree.backends.records import GatheredEntries
from gputree.backends.work_lists import pair_pieces


class Gathered(NamedTuple):
    """Entries in their pairs' ranges, unsorted. `scan_rows` uses the arrays as its own scratch."""

    places: Uint32s  #: in the buffer of entries
    keys: Int64s
    codes: Uint16s  #: wide enough for the sub-bins that `scan_rows` puts in their place

    @classmethod
    def empty(cls, size: int) -> "Gathered":
        return cls(np.empty(size, np.uint32), np.empty(size, np.int64), np.empty(size, np.uint16))


class Wanted(NamedTuple):
    """Which entries to gather."""

    pairs: Records
    marks: Uint8s  #: [n_pairs, n_codes]: 1 for the codes of candidate bins, else 0
    pair_bounds: Int64s  #: [n_nodes + 1]: where each node's pairs start and stop


@kernel
def _gather(
    raw: RawTable,
    codes: Codes,
    rows: Int32s,
    wanted: Wanted,
    pieces: Records,
    cursors: Int64s,
    hits: Int64s,
    gathered: Gathered,
) -> None:
    """Append the pieces' marked entries at their pairs' `cursors`. `hits` has room for a tile.

    All of a node's pairs take a tile in turn, while its codes and raw rows are cached. Raw values
    are prefetched at once but read a turn later, so the wait for memory is spent on that turn.
    Until then, an entry's row number stands where its key will.
    """
    pending_keys = gathered.keys[:0]
    pending_column = 0
    for piece in pieces:
        for start in range(piece.start, piece.start + piece.size, TILE_SIZE):
            stop = min(start + TILE_SIZE, piece.start + piece.size)
            for pair in range(wanted.pair_bounds[piece.node], wanted.pair_bounds[piece.node + 1]):
                column = wanted.pairs[pair].column
                marks = wanted.marks[pair]
                next_codes = signed(codes.flat.ctypes.data) + TILE_SIZE * codes.stride + column
                n_hits = 0
                for entry in range(start, stop):  # Always written, but kept only if marked.
                    prefetch(next_codes + entry * codes.stride)
                    hits[unsigned(n_hits)] = entry
                    n_hits += marks[unsigned(code_of(codes, entry, column))]

                first = atomic_add(cursors, pair, n_hits)
                column_address = raw.address + column * raw.column_stride
                for hit in range(n_hits):
                    entry = hits[hit]
                    row = rows[unsigned(entry)]
                    gathered.places[unsigned(first + hit)] = entry
                    gathered.codes[unsigned(first + hit)] = code_of(codes, entry, column)
                    gathered.keys[unsigned(first + hit)] = row
                    prefetch(column_address + row * raw.row_stride)

                read_column(raw, pending_keys, pending_column, pending_keys)
                pending_keys = gathered.keys[first : first + n_hits]
                pending_column = column
    read_column(raw, pending_keys, pending_column, pending_keys)


def gather_call(
    entries: Entries, wanted: Wanted, pieces: np.ndarray, cursors: np.ndarray, gathered: Gathered
) -> KernelCall:
    hits = np.empty(TILE_SIZE, np.int64)
    return partial(
        _gather, entries.raw, entries.codes, entries.rows, wanted, pieces, cursors, hits, gathered
    )


def gather(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray, gathered: Gathered
) -> np.ndarray:
    """Put the entries that have `marks` [n_pairs, n_codes] in each pair's range, and count them."""
    pieces, pair_bounds = pair_pieces(nodes, pairs, PIECE_SIZE)
    wanted = Wanted(pairs, marks.view(np.uint8), pair_bounds)
    cursors = pairs["start"].copy()

    def task(span: slice) -> None:
        gather_call(entries, wanted, pieces[span], cursors, gathered)()

    hits_per_entry = np.bincount(pairs["node"], pairs["size"], len(nodes)) / nodes["size"]
    cost_per_entry = 2 + np.diff(pair_bounds) + 10 * hits_per_entry
    entries.threads.run(task, pieces["size"] * cost_per_entry[pieces["node"]])
    return cursors - pairs["start"]


def copy_gathered(
    entries: Entries, gathered: Gathered, starts: np.ndarray, counts: np.ndarray
) -> GatheredEntries:
    """Return the filled part of each pair's range, with targets, in a form that needs no buffer."""

    def filled(values: np.ndarray) -> np.ndarray:
        return np.concatenate(range_views(values, starts, counts))

    places = filled(gathered.places)
    return GatheredEntries(
        counts=counts,
        keys=filled(gathered.keys),
        codes=filled(gathered.codes).astype(np.uint8),
        targets=entries.target_values().take(places, axis=0),
        weights=entries.targets.weights.take(places) if entries.objective.weighted else None,
    )
