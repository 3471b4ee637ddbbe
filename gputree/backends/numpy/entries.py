"""The encoded table, and the integers that each entry adds to a sum."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.backends.records import Bins, Objective, Table
from gputree.backends.work import cut_pieces, ranges, spans

#: (statistic, amount) pairs, each per entry or the same for all.
Addends = list[tuple[np.ndarray | int, np.ndarray | int]]


class Entries(NamedTuple):
    table: Table
    bins: Bins
    objective: Objective
    codes: np.ndarray  #: [n_cols, n_rows] uint8, by row
    targets: np.ndarray  #: [n_rows], by row
    weights: np.ndarray | None  #: [n_rows], by row
    rows: np.ndarray  #: [2 * n_entries] int32: the buffer of entries
    chunk: int  #: elements in a temporary array


class Chunk(NamedTuple):
    """Entries of several nodes, or a part of one. No node has two pieces here."""

    pieces: np.ndarray
    rows: np.ndarray

    def spread(self, per_node: np.ndarray) -> np.ndarray:
        """Give each entry its node's value."""
        return np.repeat(per_node[self.pieces["node"]], self.pieces["size"])


def chunks(entries: Entries, nodes: np.ndarray) -> Iterator[Chunk]:
    pieces = cut_pieces(nodes, entries.chunk)
    for span in spans(pieces["size"], entries.chunk):
        some = pieces[span]
        yield Chunk(some, entries.rows.take(ranges(some["start"], some["size"])).astype(np.intp))


def addends(entries: Entries, rows: np.ndarray, nodes: np.ndarray, runs: np.ndarray) -> Addends:
    """Return what `rows` add to the sums. They come in `runs` of one node each."""

    def grid(field: str) -> np.ndarray:
        return np.repeat(nodes[field][runs["node"]], runs["size"])

    objective, targets = entries.objective, entries.targets.take(rows)
    if objective.counted:
        return [(targets, 1)]
    weight = grid("weight_scale")
    if entries.weights is not None:
        weight = np.maximum(np.rint(entries.weights.take(rows) * weight), 1.0)
    whole = weight.astype(np.int64)
    last: Addends = [(objective.n_stats - 2, whole), (objective.n_stats - 1, 1)]
    if objective.n_classes:
        return [(targets, whole), *last]
    z = (targets - grid("centre")) * grid("scale")
    amount = weight * z
    return [(0, np.rint(amount).astype(np.int64)), (1, np.rint(amount * z).astype(np.int64)), *last]


def add_at(sums: np.ndarray, index: np.ndarray, amount: np.ndarray | int) -> None:
    """Add integers to a flat array. `bincount` would take weights through floats."""
    if isinstance(amount, int) and len(sums) <= 4 * len(index):
        sums += np.bincount(index, minlength=len(sums))
    else:
        np.add.at(sums, index, sums.dtype.type(amount) if isinstance(amount, int) else amount)
