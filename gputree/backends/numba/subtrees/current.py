"""The node that a walk is at, in the arrays that the stages' kernels have been linked to."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Cut, Int64s, Records
from gputree.backends.numba.compiler import inline
from gputree.backends.numba.entries import Entries
from gputree.backends.records import CUT, MAX_BINS, NO_CUT, NODE, PIECE, NodeBatch
from gputree.backends.records.table import MAX_KEY, MIN_KEY


class Current(NamedTuple):
    """A batch of one node."""

    nodes: Records  #: [1] NODE
    totals: Int64s  #: [1, n_stats]
    columns: Int64s  #: [1, n_cols]: those that it has drawn
    pieces: Records  #: [1] PIECE: the whole node
    cuts: Records  #: [1] CUT: its best candidate so far

    @classmethod
    def new(cls, entries: Entries) -> "Current":
        return cls(
            nodes=np.zeros(1, NODE),
            totals=np.zeros((1, entries.objective.n_stats), np.int64),
            columns=np.arange(len(entries.table.kinds))[None].copy(),
            pieces=np.zeros(1, PIECE),
            cuts=np.zeros(1, CUT),
        )

    def batch(self, columns: np.ndarray) -> NodeBatch:
        return NodeBatch(self.nodes, self.totals, columns)


@inline
def clear_cut(cut: Cut) -> None:
    """Set the fields as `new_cuts` does."""
    cut.score = NO_CUT
    cut.column = 0
    cut.key = 0
    cut.missing_left = 0
    cut.first_code = 1
    cut.last_code = MAX_BINS
    cut.highest_left = MIN_KEY
    cut.lowest_right = MAX_KEY
