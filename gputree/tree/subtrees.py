"""Turns the subtrees that a back end has grown into packed trees, without laying nodes out."""

import numpy as np

from gputree.backends.ranges import offsets
from gputree.backends.records import NodeStatistics, Subtrees
from gputree.tree.packed import PackedTree
from gputree.tree.thresholds import split_thresholds
from gputree.tree.tree import AT_LEAVES, UNDEFINED, Missing


def pack_subtrees(subtrees: Subtrees, kinds: np.ndarray, n_levels: np.ndarray) -> list[PackedTree]:
    """Return each subtree as a tree that is yet to be narrowed, given the columns' kinds."""
    at_splits = _split_arrays(subtrees, kinds, n_levels) | _statistics(subtrees.at_splits)
    at_leaves = _statistics(subtrees.at_leaves)
    at_every_leaf = {
        name: np.array([value], at_splits[name].dtype)
        for name, value in (AT_LEAVES | {"subtree_end": 1}).items()
    }

    trees = []
    first_level = 0
    for index, first_split in enumerate(offsets(subtrees.n_splits).tolist()):
        n_splits = int(subtrees.n_splits[index])
        first_leaf = first_split + index
        first_node = first_split + first_leaf
        splits = slice(first_split, first_split + n_splits)
        leaves = slice(first_leaf, first_leaf + n_splits + 1)
        is_split = subtrees.is_split[first_node : first_node + 2 * n_splits + 1]

        tree_splits = {name: values[splits] for name, values in at_splits.items()}
        tree_leaves = {name: values[leaves] for name, values in at_leaves.items()}
        level_children = _level_children(is_split, tree_splits)
        whole = {
            "n_features": len(kinds),
            "missing": Missing.ONE_SIDE,
            "levels": subtrees.levels[first_level : first_level + len(level_children)],
            "level_children": level_children,
        }
        first_level += len(level_children)
        trees.append(PackedTree.of_parts(is_split, whole, tree_splits, tree_leaves | at_every_leaf))
    return trees


def _statistics(nodes: NodeStatistics) -> dict[str, np.ndarray]:
    return {
        "n_node_samples": nodes.size,
        "weighted_n_node_samples": nodes.weight,
        "impurity": nodes.impurity,
        "value": nodes.value,
    }


def _split_arrays(
    subtrees: Subtrees, kinds: np.ndarray, n_levels: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the arrays of `Tree` that describe splits, with links as distances."""
    splits = subtrees.splits
    threshold, residual, margin = split_thresholds(
        splits.highest_left, splits.lowest_right, kinds.take(splits.column)
    )
    if n_levels.any():
        of_categories = np.flatnonzero(n_levels.take(splits.column))
        threshold[of_categories] = UNDEFINED
        residual[of_categories] = 0.0
        margin[of_categories] = 0.0
    return {
        "children_left": np.ones(len(threshold), np.int64),
        "children_right": splits.n_left_nodes + 1,
        "subtree_end": splits.n_nodes,
        "feature": splits.column,
        "threshold": threshold,
        "threshold_residual": residual,
        "margin": margin,
        "missing_go_to_left": splits.missing_left.view(np.uint8),
        "saw_missing": splits.saw_missing,
        "decrease": splits.decrease,
        "n_listed": splits.n_listed,
    }


def _level_children(is_split: np.ndarray, at_splits: dict[str, np.ndarray]) -> np.ndarray:
    """Return the child of each listed level, which is the one that missing values avoid."""
    n_listed = at_splits["n_listed"]
    if not n_listed.any():
        return np.empty(0, np.int64)
    distances = np.where(at_splits["missing_go_to_left"], at_splits["children_right"], 1)
    return np.repeat(np.flatnonzero(is_split) + distances, n_listed)
