"""Collects the entries of the bins in doubt, sorted by key."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.compiling import at, atomic_add, kernel
from gputree.backends.numba.entries import PIECE_SIZE, TILE, Data, Entries
from gputree.backends.numba.keys import read_key
from gputree.backends.numba.sorting import sort, work_size
from gputree.backends.records import Batch, Doubts
from gputree.backends.work import pair_pieces


class Gathered(NamedTuple):
    """By pair, then by key."""

    entries: np.ndarray
    keys: np.ndarray


@kernel
def _collect(
    data: Data,
    marks: np.ndarray,
    pairs: np.ndarray,
    bounds: np.ndarray,
    pieces: np.ndarray,
    cursors: np.ndarray,
    hits: np.ndarray,
    found: np.ndarray,
) -> None:
    for piece in pieces:
        for start in range(piece.start, piece.start + piece.size, TILE):
            stop = min(start + TILE, piece.start + piece.size)
            for pair in range(bounds[piece.node], bounds[piece.node + 1]):
                column, count = pairs[pair].column, 0
                marked = marks[pair]
                for entry in range(start, stop):
                    hits[at(count)] = entry
                    count += marked[data.codes[at(entry * data.stride + column)]]
                place = atomic_add(cursors, pair, count)
                for hit in range(count):
                    found[at(place + hit)] = hits[hit]


@kernel
def _sort_pairs(
    data: Data,
    pairs: np.ndarray,
    gathered: Gathered,
    read: bool,
    spare: np.ndarray,
    work: np.ndarray,
) -> None:
    # All reads come first, in short loops, so that many cache misses are under way at once.
    for pair in pairs[: len(pairs) * read]:
        for place in range(pair.start, pair.start + pair.size):
            gathered.keys[at(place)] = data.rows[gathered.entries[at(place)]]
    for pair in pairs[: len(pairs) * read]:
        for place in range(pair.start, pair.start + pair.size):
            gathered.keys[at(place)] = read_key(data.raw, gathered.keys[at(place)], pair.column)
    for pair in pairs:
        stop = pair.start + pair.size
        keys, members = gathered.keys[pair.start : stop], gathered.entries[pair.start : stop]
        sort(keys, members, data.raw.kinds[pair.column], spare, work)


def collect(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the places of the entries that have `marks`, from each pair's start to its end."""
    found, ends = np.empty(pairs["size"].sum(), np.uint32), pairs["start"].copy()
    pieces, bounds = pair_pieces(nodes, pairs, PIECE_SIZE)

    def task(span: slice) -> None:
        hits = np.empty(TILE, np.uint32)
        _collect(entries.data, marks, pairs, bounds, pieces[span], ends, hits, found)

    entries.threads.run(task, pieces["size"] * (2 + np.diff(bounds)[pieces["node"]]))
    return found, ends


def sort_pairs(entries: Entries, pairs: np.ndarray, gathered: Gathered, read: bool) -> Gathered:
    """Sort each pair's entries in place. Their keys are first `read`, unless they are known."""

    def task(span: slice) -> None:
        longest = pairs["size"][span].max()
        spare, work = np.empty((longest, 2), np.int64), np.empty(work_size(longest), np.int64)
        _sort_pairs(entries.data, pairs[span], gathered, read, spare, work)

    entries.threads.run(task, 30 * pairs["size"])
    return gathered


def gather(entries: Entries, batch: Batch, doubts: Doubts, pairs: np.ndarray) -> Gathered:
    found, _ = collect(entries, batch.nodes, pairs, doubts.marks[pairs["node"], pairs["column"]])
    return sort_pairs(entries, pairs, Gathered(found, np.empty(len(found), np.int64)), True)
