"""Gives large nodes their histograms, as `grow/binary_splitter.py` does."""

from typing import NamedTuple

import numpy as np

from gputree.backends.numba.annotations import Int64s, Node, Records
from gputree.backends.numba.compiler import inline, unsigned
from gputree.backends.numba.entries import Entries
from gputree.backends.numba.histogram import listed_histogram_call
from gputree.backends.numba.linking import LinkedCall, Linker, run
from gputree.backends.numba.subtrees.calls import StageCalls
from gputree.backends.numba.subtrees.current import Current
from gputree.backends.records import MAX_ENTRIES, NO_SLOT, NODE, PIECE, GrowthRules


class Slots(NamedTuple):
    """The free places in one thread's pool."""

    free: Int64s  #: [n_slots]: a stack
    n_free: Int64s  #: [1]

    def free_all(self) -> None:
        self.free[:] = np.arange(len(self.free))
        self.n_free[0] = len(self.free)


class Histograms(NamedTuple):
    """Fills one thread's pool."""

    slots: Slots
    small_node: int  #: nodes of up to this many entries get no histogram
    sums_drawn_columns: bool  #: as in `GrowthRules`

    #: Sums all columns of `nodes[0]`, and subtracts them from `parent_slots[0]`.
    sum_all_columns: LinkedCall
    nodes: Records
    pieces: Records
    parent_slots: Int64s

    #: Sums the columns that the current node has drawn.
    sum_listed_columns: LinkedCall

    @classmethod
    def new(
        cls,
        linker: Linker,
        calls: StageCalls,
        entries: Entries,
        rules: GrowthRules,
        current: Current,
        pool: np.ndarray,
    ) -> "Histograms":
        """With an empty `pool`, no node gets a histogram."""
        n_slots = len(pool)
        nodes = np.zeros(1, NODE)
        pieces = np.zeros(1, PIECE)
        parent_slots = np.zeros(1, np.int64)
        sums_drawn_columns = rules.sums_drawn_columns
        return cls(
            slots=Slots(np.arange(n_slots), np.array([n_slots])),
            small_node=rules.small_node if n_slots else MAX_ENTRIES,
            sums_drawn_columns=sums_drawn_columns,
            sum_all_columns=linker.link(
                calls.histogram(entries, pool, nodes, parent_slots, pieces),
                is_needed=n_slots > 0 and not sums_drawn_columns,
            ),
            nodes=nodes,
            pieces=pieces,
            parent_slots=parent_slots,
            sum_listed_columns=linker.link(
                listed_histogram_call(entries, pool, current.nodes, current.columns),
                is_needed=n_slots > 0 and sums_drawn_columns,
            ),
        )


@inline
def _take_slot(slots: Slots) -> int:
    slots.n_free[0] -= 1
    return slots.free[unsigned(slots.n_free[0])]


@inline
def release_slot(slots: Slots, node: Node) -> None:
    """Take back the node's slot, if it has one."""
    if node.slot != NO_SLOT:
        slots.free[unsigned(slots.n_free[0])] = node.slot
        slots.n_free[0] += 1
        node.slot = NO_SLOT


@inline
def _sum_all_columns(histograms: Histograms, node: Node, parent_slot: int) -> None:
    histograms.nodes[0] = node
    histograms.pieces[0].start = node.start
    histograms.pieces[0].size = node.size
    histograms.parent_slots[0] = parent_slot
    run(histograms.sum_all_columns)


@inline
def provide_histogram(histograms: Histograms, node: Node) -> None:
    """If the current node is large, see that it has a slot with the sums of its columns."""
    if node.size <= histograms.small_node:
        return
    if node.slot == NO_SLOT:
        node.slot = _take_slot(histograms.slots)
        if not histograms.sums_drawn_columns:
            _sum_all_columns(histograms, node, NO_SLOT)
    if histograms.sums_drawn_columns:
        run(histograms.sum_listed_columns)


@inline
def subtract_histograms(histograms: Histograms, parent: Node, left: Node, right: Node) -> None:
    """Turn the parent's histogram into the larger child's, by summing the smaller, if that pays.

    One slot always stays free, for a node that comes to be searched without any.
    """
    smaller, larger = (left, right) if left.size < right.size else (right, left)
    is_useful = larger.size > histograms.small_node and not histograms.sums_drawn_columns
    if not is_useful or histograms.slots.n_free[0] < 2:
        return
    smaller.slot = _take_slot(histograms.slots)
    _sum_all_columns(histograms, smaller, parent.slot)
    larger.slot = parent.slot
    parent.slot = NO_SLOT
    if smaller.size <= histograms.small_node:
        release_slot(histograms.slots, smaller)
