"""Decides how many subtrees grow on the card at once, so that the most they could need fits."""

from collections.abc import Callable

import numpy as np

from gputree.backends.cuda.entries import Entries
from gputree.backends.cuda.memory import free_memory, reserve
from gputree.backends.cuda.refine import GATHERED_BYTES, MAX_BINS_AT_ONCE
from gputree.backends.cuda.subtrees.records import GROWN
from gputree.backends.cuda.subtrees.rounds import Room, Rounds
from gputree.backends.protocol import StageMemory
from gputree.backends.ranges import spans
from gputree.backends.records import MAX_ENTRIES, NODE, GrowthRules, Subtrees, join_subtrees

#: Grown nodes may take this many times the bytes of a temporary array. No batch is on the host
#: then, and gathered entries take far less than their share.
_NODE_MEMORY_PER_SCRATCH = 2
#: Entries are numbered in 32 bits, so no depth is wider than a full tree is at this one.
_WIDEST_DEPTH = 32
#: Under `max_leaves`, room is made at first for this many times as many: splits fall out again.
_TRIED_PER_LEAF = 4

# The bytes that a round takes for a node of its batch,
_BATCH_NODE_BYTES = 1600
_BATCH_STAT_BYTES = 16  # for each statistic,
_BATCH_COLUMN_BYTES = 64  # and for each column.
#: For each bin of a large node, besides its sums.
_BIN_BYTES = 12


class CudaSubtreeGrower:
    """Implements `SubtreeGrower`, for tables without categories."""

    def __init__(
        self,
        entries: Entries,
        rules: GrowthRules,
        n_slots: int,
        memory: StageMemory,
        release_batches: Callable[[], None],
    ) -> None:
        self._entries = entries
        self._rules = rules
        self._n_slots = n_slots
        self._memory = memory
        self._release_batches = release_batches

        # A leaf comes with a split, each once as it grows and once laid out, and with half a place
        # on a stack.
        objective = entries.objective
        node_bytes = GROWN.itemsize + 8 * objective.n_terms
        self._stacked_bytes = NODE.itemsize + 8 * objective.n_stats
        self._leaf_bytes = 3 * node_bytes + self._stacked_bytes // 2
        node_memory = min(_NODE_MEMORY_PER_SCRATCH * memory.scratch, free_memory() // 4)
        self._max_leaves = max(node_memory // self._leaf_bytes, 2)
        is_shallow = 1 << min(rules.max_depth, _WIDEST_DEPTH) <= self._max_leaves
        is_shallow |= rules.max_leaves > 0  # Such a tree is taken whole or not at all.
        self.max_size = MAX_ENTRIES if is_shallow else self._max_leaves * objective.min_rows

    def grow(self, nodes: np.ndarray, report: Callable[[float], None]) -> Subtrees:
        self._release_batches()
        depths_left = np.minimum(self._rules.max_depth - nodes["depth"], _WIDEST_DEPTH)
        max_leaves = np.minimum(nodes["size"] // self._entries.objective.min_rows, 1 << depths_left)
        if self._rules.max_leaves:
            max_leaves = np.minimum(max_leaves, _TRIED_PER_LEAF * self._rules.max_leaves)
        n_entries = int(nodes["size"].sum())
        parts = []
        n_done = 0

        def report_entries(n_more: int) -> None:
            report((n_done + n_more) / n_entries)

        for span in spans(max_leaves, self._max_leaves):
            roots = nodes[span]
            room = self._make_room(roots, int(max_leaves[span].sum()))
            parts.append(Rounds(self._entries, self._rules, roots, room).grow(report_entries))
            n_done += int(roots["size"].sum())
        return join_subtrees(parts)

    def _make_room(self, roots: np.ndarray, max_leaves: int) -> Room:
        """Work out the arrays' sizes, and take memory for them all from the driver at once."""
        entries = self._entries
        objective = entries.objective
        n_entries = int(roots["size"].sum())
        max_open = max_leaves // 2 + 1
        n_large = min(max_open, n_entries // (self._rules.small_node + 1))
        n_bins = entries.n_cols * entries.n_codes
        n_halves = 1 if self._rules.sums_drawn_columns else 2
        n_slots = min(self._n_slots, n_halves * n_large, MAX_BINS_AT_ONCE // n_bins)

        batch_node_bytes = (
            _BATCH_NODE_BYTES
            + _BATCH_STAT_BYTES * objective.n_stats
            + _BATCH_COLUMN_BYTES * entries.n_cols
        )
        batch_nodes = min(max(self._memory.scratch // (2 * batch_node_bytes), 1), max_open)
        max_gathered = min(self._memory.max_gathered, n_entries * entries.n_cols)

        n_bytes = max_leaves * self._leaf_bytes + n_large * self._stacked_bytes
        n_bytes += 2 * batch_nodes * batch_node_bytes
        n_bytes += n_slots * n_bins * objective.n_stats * objective.dtype.itemsize
        if n_slots and entries.table.bins.exact:
            n_bytes += n_slots // n_halves * n_bins * _BIN_BYTES
            n_bytes += (max_gathered + int(roots["size"].max())) * GATHERED_BYTES
        reserve(n_bytes)
        return Room(2 * max_leaves, n_large, max_open, n_slots, batch_nodes, max_gathered)
