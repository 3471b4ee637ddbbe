"""The buffer of entries, and the integers that each entry adds to a sum."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gputree.backends.criterion import Addend, NodeFields, Objective
from gputree.backends.ranges import lengthened, ranges, spans
from gputree.backends.records import Bins, Table
from gputree.backends.work_lists import cut_pieces

#: No stage has more than this many bytes of temporary arrays for each element of a chunk.
_BYTES_PER_ELEMENT = 256
#: And this many for each further output.
_BYTES_PER_OUTPUT = 32
#: Longer temporary arrays fall out of the cache.
MAX_CHUNK = 1 << 16


class Entries(NamedTuple):
    """An encoded table and a buffer of its entries, which every stage takes first.

    Codes stay in the order of the table's rows. An entry's row number, target and weight move with
    it, between the two halves of the buffer.
    """

    table: Table
    bins: Bins
    objective: Objective
    codes: np.ndarray  #: [n_cols, n_rows] uint8
    rows: np.ndarray  #: [capacity] int32
    targets: np.ndarray  #: [capacity] or [capacity, n_outputs]: int32 classes, or float64
    weights: np.ndarray | None  #: [capacity] float64
    chunk_size: int  #: the most elements that a temporary array should have

    def with_capacity(self, capacity: int) -> "Entries":
        """Return a copy of the entries in a longer buffer."""
        return self._replace(
            rows=lengthened(self.rows, capacity),
            targets=lengthened(self.targets, capacity),
            weights=None if self.weights is None else lengthened(self.weights, capacity),
        )

    def copy(self, sources: np.ndarray, destinations: np.ndarray) -> None:
        """Copy entries within the buffer."""
        for buffer in (self.rows, self.targets, self.weights):
            if buffer is not None:
                buffer[destinations] = buffer.take(sources, axis=0)

    def addends(self, places: np.ndarray, nodes: np.ndarray, pieces: np.ndarray) -> list[Addend]:
        """As `entry_addends`, for the entries at `places` of the buffer."""
        weights = None if self.weights is None else self.weights.take(places)
        return entry_addends(
            self.objective, self.targets.take(places, axis=0), weights, nodes, pieces
        )


def chunk_size_for(scratch: int, n_outputs: int) -> int:
    """Return the `chunk_size` that keeps temporary arrays within `scratch` bytes."""
    element_bytes = _BYTES_PER_ELEMENT + _BYTES_PER_OUTPUT * (n_outputs - 1)
    return max(min(MAX_CHUNK, scratch // element_bytes), 2)


class Chunk(NamedTuple):
    """Entries of several nodes, or of a part of one. No node has two pieces in a chunk."""

    pieces: np.ndarray  #: PIECE
    places: np.ndarray  #: [n]: the entries' places in the buffer, piece after piece
    rows: np.ndarray  #: [n]: their rows of the table

    def per_entry(self, per_node: np.ndarray) -> np.ndarray:
        """Give each entry its node's value."""
        return np.repeat(per_node[self.pieces["node"]], self.pieces["size"])


def chunks(entries: Entries, nodes: np.ndarray) -> Iterator[Chunk]:
    """Yield all entries of the nodes, in chunks that fit the cache."""
    pieces = cut_pieces(nodes, entries.chunk_size)
    for span in spans(pieces["size"], entries.chunk_size):
        chunk_pieces = pieces[span]
        places = ranges(chunk_pieces["start"], chunk_pieces["size"])
        yield Chunk(chunk_pieces, places, entries.rows.take(places).astype(np.intp))


class _EntryNodes(NodeFields):
    """Gives each entry its node's fields. Repeating them is quicker than indexing."""

    def __init__(self, nodes: np.ndarray, pieces: np.ndarray) -> None:
        super().__init__(nodes, pieces["node"])
        self._sizes = pieces["size"]

    def __getattr__(self, name: str) -> np.ndarray:
        values = np.repeat(super().__getattr__(name), self._sizes)
        setattr(self, name, values)
        return values


def entry_addends(
    objective: Objective,
    targets: np.ndarray,
    weights: np.ndarray | None,
    nodes: np.ndarray,
    pieces: np.ndarray,
) -> list[Addend]:
    """Quantise entries as their nodes say, and return what they add to each statistic.

    The entries come piece after piece. `pieces` may be any records with a `node` and a `size`.
    """
    node = _EntryNodes(nodes, pieces)
    if objective.counts_only:
        return objective.criterion.addends(node, targets, 1)

    scaled_weights = node.weight_scale
    if weights is not None:
        scaled_weights = np.maximum(np.rint(weights * scaled_weights), 1.0)
    quantised_weights = scaled_weights.astype(np.int64)

    addends = []
    for output, values in enumerate(by_output(targets)):
        if objective.output_classes:
            node = _EntryNodes(nodes["outputs"][:, output], pieces)
        if not objective.n_classes:
            values = (values - node.target_centre) * node.target_scale
        first = output * objective.block_size
        for stat, amount in objective.criterion.addends(node, values, quantised_weights):
            addends.append((stat + first if first else stat, amount))
    return [*addends, (objective.n_stats - 2, quantised_weights), (objective.n_stats - 1, 1)]


def by_output(targets: np.ndarray) -> np.ndarray:
    """View targets [n] or [n, n_outputs] as [n_outputs, n]."""
    return np.atleast_2d(targets.T)


def add_at(sums: np.ndarray, index: np.ndarray, amount: np.ndarray | int) -> None:
    """Add integers to a flat array: an amount for each index, or else 1.

    `bincount` is quicker where the array is short, but it would take amounts through floats.
    """
    if not isinstance(amount, int):
        np.add.at(sums, index, amount)
    elif len(sums) <= 4 * len(index):
        sums += np.bincount(index, minlength=len(sums))
    else:
        np.add.at(sums, index, sums.dtype.type(amount))
