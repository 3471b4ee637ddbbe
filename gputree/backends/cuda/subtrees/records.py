"""The records of `kernels/growth.cuh`."""

import numpy as np

#: All that is kept of a node. A NODE's `number` is an index into these.
GROWN = np.dtype(
    [
        ("start", "i8"),  # The entries to its left, if the subtrees are laid end to end.
        ("size", "i8"),
        ("subtree", "i8"),
        ("n_left_turns", "i8"),  # On the way down from its subtree's root.
        ("n_drawn", "i8"),  # The columns that it has been searched in, without finding a cut.
        # As in `NodeStatistics`.
        ("weight", "f8"),
        ("impurity", "f8"),
        ("n_left", "i8"),  # The entries that go left, or 0 at a leaf.
        # As in `BinarySplits`.
        ("column", "i8"),
        ("highest_left", "i8"),
        ("lowest_right", "i8"),
        ("decrease", "f8"),
        ("saw_missing", "i4"),
        ("missing_left", "i4"),
        # For `max_leaves`, see `kernels/best_first.cu`.
        ("left_child", "i8"),  # Its number, or 0 if it has not been made.
        ("priority", "i8"),  # Of its split, or 0 if it has none.
        ("is_reached", "i4"),  # Whether all the splits above it are admitted.
        ("is_admitted", "i4"),
    ]
)

#: What the kernels of one round count, from zero.
ROUND = np.dtype(
    [
        ("n_candidate_entries", "i8"),  # These two are the `counts` of a `Refinement`.
        ("n_candidate_bins", "i8"),
        ("n_children", "i8"),
        ("n_new_pairs", "i8"),  # Of nodes to describe: siblings, or a node that draws again.
        ("n_carried_pairs", "i8"),  # Of nodes to describe again in the next round.
        ("n_large", "i8"),  # The nodes that have been put on each stack.
        ("n_small", "i8"),
        ("n_large_entries", "i8"),  # In those large nodes.
        ("n_entries_done", "i8"),  # In new leaves.
        ("most_drawn", "i8"),  # The highest `n_drawn` of those nodes.
        ("n_admitted", "i8"),  # Under `max_leaves`, the splits that the whole tree now has.
    ]
)
