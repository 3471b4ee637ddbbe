"""Open nodes, and the sums over their entries."""

from functools import cache
from typing import NamedTuple

import numpy as np

#: The `slot` of a node that has no histogram.
NO_SLOT = -1
#: Pads a node's list of columns.
NO_COLUMN = -1
#: Brings a node's quantised weight near 1, where `x log x` rounds least.
WEIGHT_UNIT = 2.0**-57
#: Smaller weights, relative to the largest, count as this: `weight_scale` must stay finite.
LEAST_WEIGHT = 2.0**-800
#: Entries are numbered in 32 bits.
MAX_ENTRIES = 2**32 - 1

#: A node that may yet be split.
#:
#: Sums are integers, so each node quantises its entries. An entry's weight counts as
#: `max(1, rint(weight * weight_scale))`, and a numeric target as
#: `(target - target_centre) * target_scale`, which lies within [-1, 1].
NODE = np.dtype(
    [
        # Where its data is.
        ("start", "i8"),  # Its first entry in the back end's buffer.
        ("size", "i8"),  # Its number of entries.
        ("slot", "i8"),  # Its histogram's place in the pool, or NO_SLOT.
        # Its quantisation.
        ("weight_scale", "f8"),
        ("target_centre", "f8"),
        ("target_scale", "f8"),
        # With several outputs, where Numba's kernels find its OUTPUT records. Otherwise 0.
        ("outputs_address", "i8"),
        # What scoring a cut needs.
        ("weight", "i8"),  # Quantised.
        ("min_weight", "i8"),  # The least quantised weight that a child may have.
        ("loss", "f8"),  # Impurity times weight, in the criterion's `loss_unit`.
        ("score_factor", "f8"),  # A cut's score is its gain times this.
        ("slack", "f8"),  # Added to a ceiling, to cover the rounding of floats.
        ("lowest_value", "f8"),  # What it may predict, if any column is monotonic. Of two classes,
        ("highest_value", "f8"),  # the value is the second's share.
        ("l2", "f8"),  # Newton's penalty on a leaf's value, as a weight before quantising.
        # Its place in the tree.
        ("tree_loss", "f8"),  # Impurity times its share of the root's weight, at the root's scale.
        ("number", "i8"),  # In order of creation.
        ("parent", "i8"),  # The parent's number. A root is its own parent.
        ("depth", "i8"),
        ("tree", "i8"),  # The number of its root.
        ("path", "u8"),  # A hash of the seed and the branches taken, which seeds random choices.
    ]
)

#: One of a node's several outputs. Its first three fields stand in for the NODE's when the
#: criterion measures that output. The NODE's own say in what unit the outputs' impurities are
#: averaged.
OUTPUT = np.dtype(
    [
        ("target_centre", "f8"),
        ("target_scale", "f8"),
        ("loss", "f8"),
        ("gain_factor", "f8"),  # Turns its gain into a part of the node's. It is 0 if it is pure.
    ]
)

#: A range of one node's entries: the work of one thread on a CPU, or one block on a card.
PIECE = np.dtype(
    [
        ("node", "i8"),  # An index into the nodes that the stage was given.
        ("start", "i8"),
        ("size", "i8"),
    ]
)


@cache
def node_dtype(n_outputs: int) -> np.dtype:
    """Return NODE, and for several outputs with the further field `outputs`."""
    return NODE if n_outputs == 1 else np.dtype([*NODE.descr, ("outputs", OUTPUT, (n_outputs,))])


def outputs_of(nodes: np.ndarray) -> np.ndarray:
    """Return a view [n_nodes, n_outputs] of records that have each output's quantisation."""
    return nodes[:, None] if nodes.dtype == NODE else nodes["outputs"]


class NodeSums(NamedTuple):
    """Sums over whole nodes. `Objective` says what the statistics are."""

    totals: np.ndarray  #: [n_nodes, n_stats] int64
    #: [n_nodes, 2 * n_outputs] float64: each output's least and then its greatest target.
    #: Undefined for classes.
    target_range: np.ndarray

    @classmethod
    def empty(cls, n_nodes: int, n_stats: int, n_outputs: int) -> "NodeSums":
        """Return the sums of nodes without entries."""
        target_range = np.tile([np.inf, -np.inf], (n_nodes, n_outputs))
        return cls(np.zeros((n_nodes, n_stats), np.int64), target_range)

    @property
    def lowest(self) -> np.ndarray:
        """A view [n_nodes, n_outputs] of the least targets."""
        return self.target_range[:, 0::2]

    @property
    def highest(self) -> np.ndarray:
        return self.target_range[:, 1::2]


class NodeBatch(NamedTuple):
    """Nodes whose best cuts are wanted."""

    nodes: np.ndarray  #: [n_nodes] NODE
    totals: np.ndarray  #: [n_nodes, n_stats] int64
    #: [n_nodes, k] int64: the columns that each node may be cut by, in rising order and padded with
    #: NO_COLUMN. If all nodes have the same ones, it may be [1, k].
    columns: np.ndarray

    def part(self, index: slice | np.ndarray) -> "NodeBatch":
        columns = self.columns if len(self.columns) == 1 else self.columns[index]
        return NodeBatch(self.nodes[index], self.totals[index], columns)

    def columns_by_node(self) -> np.ndarray:
        """Return `columns` with a row for each node."""
        return np.ascontiguousarray(self._broadcast_columns())

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the node and the column of each column of each node."""
        columns = self._broadcast_columns()
        is_listed = columns != NO_COLUMN
        return np.nonzero(is_listed)[0], columns[is_listed]

    def among(self, is_wanted: np.ndarray) -> "NodeBatch":
        """Return the batch with only the columns that a mask [n_cols] or [n_nodes, n_cols] has."""
        if is_wanted.ndim == 1:
            columns = self.columns
            is_kept = is_wanted[columns]
        else:
            columns = self._broadcast_columns()
            is_kept = np.take_along_axis(is_wanted, columns, axis=1)
        is_kept &= columns != NO_COLUMN
        kept_first = np.argsort(~is_kept, axis=1, kind="stable")
        columns = np.where(is_kept, columns, NO_COLUMN)
        return self._replace(columns=np.take_along_axis(columns, kept_first, axis=1))

    def _broadcast_columns(self) -> np.ndarray:
        return np.broadcast_to(self.columns, (len(self.nodes), self.columns.shape[1]))


def grown_capacity(capacity: int, needed: int) -> int:
    """Return the new length of a buffer of entries that is too short. Doubling keeps copies few."""
    return min(max(int(needed), 2 * capacity), MAX_ENTRIES)
