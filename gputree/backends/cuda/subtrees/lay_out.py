"""Brings grown nodes to the host, in depth-first order."""

import cupy as cp
import numpy as np

from gputree.backends.cuda.launch import launch
from gputree.backends.cuda.subtrees.search import thread_for_each_node
from gputree.backends.cuda.transfer import Results
from gputree.backends.records import Array, BinarySplits, NodeStatistics, Subtrees

_INT = np.dtype(np.int64)
_FLOAT = np.dtype(np.float64)
_BOOL = np.dtype(bool)

#: The kernel's parameters for the fields of `BinarySplits`, in their order but for the last.
_SPLIT_FIELDS = {
    "n_left_nodes": _INT,
    "n_subtree_nodes": _INT,
    "column": _INT,
    "highest_left": _INT,
    "lowest_right": _INT,
    "decrease": _FLOAT,
    "saw_missing": _BOOL,
    "missing_left": _BOOL,
}


def lay_out(
    n_values: int,
    grown: Array,
    leaf_values: Array,
    n_grown: int,
    n_subtrees: int,
    n_splits: int,
    n_entries: int,
) -> Subtrees:
    """`grown` starts with `n_grown` GROWN records, the first of which are the subtrees' roots.

    Those that have not been dropped have `n_splits` splits in all.
    """
    grid = thread_for_each_node(n_grown)
    leaf_ends = cp.zeros(n_entries + 1, np.int32)
    launch("lay_out", "mark_leaf_ends", grid, grown=grown, n_nodes=n_grown, leaf_ends=leaf_ends)

    n_nodes = 2 * n_splits + n_subtrees
    shapes = {
        "n_splits": (n_subtrees, _INT),
        "is_split": (n_nodes, _BOOL),
        "size": (n_nodes, _INT),
        "weight": (n_nodes, _FLOAT),
        "impurity": (n_nodes, _FLOAT),
        "value": (n_nodes * n_values, _FLOAT),
    } | {name: (n_splits, dtype) for name, dtype in _SPLIT_FIELDS.items()}
    results = Results(*shapes.values())
    launch(
        "lay_out",
        "lay_out",
        grid,
        grown=grown,
        leaf_values=leaf_values,
        leaves_before=cp.cumsum(leaf_ends, dtype=np.int32),
        n_nodes=n_grown,
        n_subtrees=n_subtrees,
        n_all_splits=n_splits,
        n_values=n_values,
        **dict(zip(shapes, results.on_card, strict=True)),
    )

    splits_per_subtree, is_split, size, weight, impurity, value, *split_fields = results.fetch()
    statistics = size, weight, impurity, value.reshape(n_nodes, 1, n_values)
    return Subtrees(
        n_splits=splits_per_subtree,
        is_split=is_split,
        splits=BinarySplits._make([*split_fields, np.zeros(n_splits, np.int64)]),
        at_splits=NodeStatistics._make(field[:n_splits] for field in statistics),
        at_leaves=NodeStatistics._make(field[n_splits:] for field in statistics),
        levels=np.empty(0, np.int64),
    )
