"""Collects the entries of the bins in doubt, with their keys and codes."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.compiling import at, atomic_add, kernel
from gputree.backends.numba.entries import PIECE_SIZE, TILE, Data, Entries
from gputree.backends.numba.keys import read_column
from gputree.backends.records import Batch, Doubts
from gputree.backends.work import pair_pieces


class Gathered(NamedTuple):
    """By pair. `scan_rows` sorts only those that finer bounds leave in doubt."""

    entries: np.ndarray
    keys: np.ndarray
    codes: np.ndarray  #: uint16

    @classmethod
    def empty(cls, count: int) -> "Gathered":
        return cls._make(np.empty(count, dtype) for dtype in (np.uint32, np.int64, np.uint16))


@kernel
def _collect(
    data: Data,
    marks: np.ndarray,
    pairs: np.ndarray,
    bounds: np.ndarray,
    pieces: np.ndarray,
    cursors: np.ndarray,
    hits: np.ndarray,
    found: Gathered,
) -> None:
    """All of a node's pairs take a tile in turn, while its codes and raw rows are cached."""
    for piece in pieces:
        for start in range(piece.start, piece.start + piece.size, TILE):
            stop = min(start + TILE, piece.start + piece.size)
            for pair in range(bounds[piece.node], bounds[piece.node + 1]):
                column, marked, count = pairs[pair].column, marks[pair], 0
                for entry in range(start, stop):
                    hits[at(count)] = entry
                    count += marked[data.codes[at(entry * data.stride + column)]]
                place = atomic_add(cursors, pair, count)
                for hit in range(count):
                    found.entries[at(place + hit)] = entry = hits[hit]
                    found.codes[at(place + hit)] = data.codes[at(entry * data.stride + column)]
                    hits[hit] = data.rows[at(entry)]
                read_column(data.raw, hits, column, found.keys[place : place + count])


def collect(
    entries: Entries, nodes: np.ndarray, pairs: np.ndarray, marks: np.ndarray
) -> tuple[Gathered, np.ndarray]:
    """Return the entries that have `marks`, from each pair's start to its end."""
    found, ends = Gathered.empty(pairs["size"].sum()), pairs["start"].copy()
    pieces, bounds = pair_pieces(nodes, pairs, PIECE_SIZE)
    density = np.bincount(pairs["node"], pairs["size"], len(nodes)) / nodes["size"]

    def task(span: slice) -> None:
        hits = np.empty(TILE, np.int64)
        _collect(entries.data, marks, pairs, bounds, pieces[span], ends, hits, found)

    costs = 2 + np.diff(bounds) + 10 * density
    entries.threads.run(task, pieces["size"] * costs[pieces["node"]])
    return found, ends


def gather(entries: Entries, batch: Batch, doubts: Doubts, pairs: np.ndarray) -> Gathered:
    return collect(entries, batch.nodes, pairs, doubts.marks[pairs["node"], pairs["column"]])[0]
